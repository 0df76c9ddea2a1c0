//! Writes header blocks.

use super::huffman;
use super::table::{self, CAPACITY, STATIC, Table};

#[derive(Default)]
pub(crate) struct Encoder {
    table: Table<Entry>,
    /// The smallest capacity since the last block, if the peer has changed it.
    shrunk_to: Option<usize>,
}

struct Entry {
    name: Box<str>,
    value: Box<[u8]>,
}

/// Whether a field may go into the table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Indexing {
    Worthwhile,
    /// Its value seldom repeats, and would only push others out.
    Wasteful,
    /// RFC 7541 §7.1: an indexed secret can be guessed from the size of later blocks.
    Never,
}

impl Encoder {
    /// Takes the peer's `SETTINGS_HEADER_TABLE_SIZE`.
    pub(crate) fn set_limit(&mut self, limit: usize) {
        let capacity = limit.min(CAPACITY);
        if capacity != self.table.capacity() {
            self.shrunk_to = Some(self.shrunk_to.unwrap_or(capacity).min(capacity));
            self.table.resize(capacity);
        }
    }

    /// RFC 7541 §4.2: a block starts with the smallest capacity since the last, then the present one.
    pub(crate) fn begin_block(&mut self, out: &mut Vec<u8>) {
        if let Some(smallest) = self.shrunk_to.take() {
            integer(0x20, 5, smallest, out);
            if smallest != self.table.capacity() {
                integer(0x20, 5, self.table.capacity(), out);
            }
        }
    }

    pub(crate) fn field(
        &mut self,
        name: &str,
        value: &[u8],
        indexing: Indexing,
        out: &mut Vec<u8>,
    ) {
        let size = table::size_of(name.as_bytes(), value);
        let is_same = |entry: &Entry| *entry.value == *value && *entry.name == *name;
        if indexing == Indexing::Worthwhile
            && let Some(index) = self.table.find(size, is_same)
        {
            return integer(0x80, 7, index, out);
        }
        let mut name_index = 0;
        let rows = (1..).zip(&STATIC).skip_while(|(_, row)| row.0 != name);
        for (index, row) in rows.take_while(|(_, row)| row.0 == name) {
            if row.1.as_bytes() == value && indexing != Indexing::Never {
                return integer(0x80, 7, index, out);
            }
            name_index = index;
        }
        match indexing {
            Indexing::Worthwhile if size <= self.table.capacity() / 2 => {
                self.table.insert(Entry { name: name.into(), value: value.into() }, size);
                integer(0x40, 6, name_index, out);
            }
            Indexing::Never => integer(0x10, 4, name_index, out),
            _ => integer(0x00, 4, name_index, out),
        }
        if name_index == 0 {
            string(name.as_bytes(), out);
        }
        string(value, out);
    }
}

/// RFC 7541 §5.1: `value` starts in the low `bits` of a byte whose high bits are `tag`.
fn integer(tag: u8, bits: u32, value: usize, out: &mut Vec<u8>) {
    let full = (1 << bits) - 1;
    out.push(tag | value.min(full) as u8);
    let Some(mut rest) = value.checked_sub(full) else { return };
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

fn string(text: &[u8], out: &mut Vec<u8>) {
    let coded = huffman::encoded_length(text);
    if coded < text.len() {
        integer(0x80, 7, coded, out);
        huffman::encode(text, out);
    } else {
        integer(0x00, 7, text.len(), out);
        out.extend_from_slice(text);
    }
}
