//! Bytes with their length before them, for the formats of a head and of a store.

use bytes::{Buf, BufMut, Bytes};

/// Appends a field.
pub fn put_field(out: &mut Vec<u8>, field: &[u8]) {
    out.put_u32_le(field.len() as u32);
    out.put_slice(field);
}

/// Splits off a field, unless the input ends within it.
pub fn take_field(input: &mut Bytes) -> Option<Bytes> {
    let length = input.try_get_u32_le().ok()? as usize;
    (length <= input.len()).then(|| input.split_to(length))
}
