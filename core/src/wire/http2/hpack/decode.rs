//! Reads header blocks. A field that repeats is checked only once, when it enters the table.

use std::sync::LazyLock;

use super::huffman;
use super::table::{self, CAPACITY, STATIC, Table};

static STATIC_FIELDS: LazyLock<[Field; STATIC.len()]> = LazyLock::new(|| {
    STATIC.map(|(name, value)| Field {
        text: [name, value].concat().into(),
        name_length: name.len(),
        is_well_formed: true,
    })
});

#[derive(Default)]
pub(crate) struct Decoder {
    table: Table<Field>,
    /// The last field that was spelt out.
    literal: Field,
}

#[derive(Clone, Default)]
pub(crate) struct Field {
    /// The name, and then the value.
    text: Vec<u8>,
    name_length: usize,
    /// RFC 9113 §8.2.1: the name is a lower-case token, perhaps after a colon, and the value has no
    /// control character.
    pub(crate) is_well_formed: bool,
}

impl Field {
    pub(crate) fn name(&self) -> &[u8] {
        &self.text[..self.name_length]
    }

    pub(crate) fn value(&self) -> &[u8] {
        &self.text[self.name_length..]
    }

    pub(crate) fn size(&self) -> usize {
        table::size_of(self.name(), self.value())
    }

    fn check(&self) -> bool {
        let name = self.name().strip_prefix(b":").unwrap_or(self.name());
        let is_token = |byte: &u8| matches!(byte, b'^'..=b'z' | b'0'..=b'9' | b'#'..=b'\'' | b'-' | b'.' | b'!' | b'*' | b'+' | b'|' | b'~');
        !name.is_empty()
            && name.iter().all(is_token)
            && self.value().iter().all(|&byte| byte == b'\t' || !byte.is_ascii_control())
    }
}

impl Decoder {
    /// Shows `accept` each field of a whole block, until it declines. After `None` the table is out of step for good.
    pub(crate) fn decode(
        &mut self,
        mut block: &[u8],
        mut accept: impl FnMut(&Field) -> Option<()>,
    ) -> Option<()> {
        while let [0x20..0x40, ..] = block {
            self.table.resize(integer(&mut block, 5).filter(|&size| size <= CAPACITY)?);
        }
        while let Some(&tag) = block.first() {
            match tag {
                0x80.. => accept(find(&self.table, integer(&mut block, 7)?)?)?,
                0x40.. => {
                    accept(self.read_literal(&mut block, 6)?)?;
                    self.table.insert(self.literal.clone(), self.literal.size());
                }
                0x20.. => return None,
                _ => accept(self.read_literal(&mut block, 4)?)?,
            }
        }
        if self.literal.text.capacity() > CAPACITY {
            self.literal = Field::default();
        }
        Some(())
    }

    fn read_literal(&mut self, block: &mut &[u8], bits: u32) -> Option<&Field> {
        let field = &mut self.literal;
        field.text.clear();
        match integer(block, bits)? {
            0 => string(block, &mut field.text)?,
            index => field.text.extend_from_slice(find(&self.table, index)?.name()),
        }
        field.name_length = field.text.len();
        string(block, &mut field.text)?;
        field.is_well_formed = field.check();
        Some(field)
    }
}

fn find(table: &Table<Field>, index: usize) -> Option<&Field> {
    table.get(index).or_else(|| STATIC_FIELDS.get(index.checked_sub(1)?))
}

/// RFC 7541 §5.1. Nothing that we accept needs more than four further bytes.
fn integer(block: &mut &[u8], bits: u32) -> Option<usize> {
    let full = (1 << bits) - 1;
    let mut value = usize::from(*block.split_off_first()?) & full;
    if value < full {
        return Some(value);
    }
    for shift in [0, 7, 14, 21] {
        let byte = *block.split_off_first()?;
        value += usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn string(block: &mut &[u8], out: &mut Vec<u8>) -> Option<()> {
    let is_coded = *block.first()? >= 0x80;
    let length = integer(block, 7)?;
    let text = block.split_off(..length)?;
    if is_coded {
        return huffman::decode(text, out);
    }
    out.extend_from_slice(text);
    Some(())
}
