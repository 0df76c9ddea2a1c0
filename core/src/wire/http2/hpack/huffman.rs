//! HPACK's Huffman code (RFC 7541 §5.2). The code is canonical, so all tables follow from its lengths.

/// RFC 7541 appendix B: the length in bits of each byte's code. The end marker has 30 ones.
#[rustfmt::skip]
const LENGTHS: [u8; 256] = [
    13, 23, 28, 28, 28, 28, 28, 28, 28, 24, 30, 28, 28, 30, 28, 28,
    28, 28, 28, 28, 28, 28, 30, 28, 28, 28, 28, 28, 28, 28, 28, 28,
     6, 10, 10, 12, 13,  6,  8, 11, 10, 10,  8, 11,  8,  6,  6,  6,
     5,  5,  5,  6,  6,  6,  6,  6,  6,  6,  7,  8, 15,  6, 12, 10,
    13,  6,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,
     7,  7,  7,  7,  7,  7,  7,  7,  8,  7,  8, 13, 19, 13, 14,  6,
    15,  5,  6,  5,  6,  5,  6,  6,  6,  5,  7,  7,  6,  6,  6,  5,
     6,  7,  6,  5,  5,  6,  7,  7,  7,  7,  7, 15, 11, 14, 13, 28,
    20, 22, 20, 20, 22, 22, 22, 23, 22, 23, 23, 23, 23, 23, 24, 23,
    24, 24, 22, 23, 24, 23, 23, 23, 23, 21, 22, 23, 22, 23, 23, 24,
    22, 21, 20, 22, 22, 23, 23, 21, 23, 22, 22, 24, 21, 22, 23, 23,
    21, 21, 22, 21, 23, 22, 23, 23, 20, 22, 22, 22, 23, 22, 22, 23,
    26, 26, 20, 19, 22, 23, 22, 25, 26, 26, 26, 27, 27, 26, 24, 25,
    19, 21, 26, 27, 27, 26, 27, 24, 21, 21, 26, 26, 28, 27, 27, 27,
    20, 24, 20, 21, 22, 21, 21, 23, 22, 22, 25, 25, 24, 24, 26, 23,
    26, 27, 26, 26, 27, 27, 27, 27, 27, 28, 27, 27, 27, 27, 27, 26,
];
const LONGEST: usize = 30;
/// Codes up to this long, which all common characters have, are decoded by one look-up.
const SHORT: usize = 11;

static CODE: Code = Code::build();

struct Code {
    of_byte: [u32; 256],
    /// By the next `SHORT` bits: a byte and the length of its code, or length 0 if the code is longer.
    short: [(u8, u8); 1 << SHORT],
    /// The bytes in the order of their codes.
    sorted: [u8; 256],
    /// By length: its first code, that code's place in `sorted`, and how many codes there are.
    ranks: [(u32, u32, u32); LONGEST + 1],
}

impl Code {
    const fn build() -> Self {
        let mut table = Self {
            of_byte: [0; 256],
            short: [(0, 0); 1 << SHORT],
            sorted: [0; 256],
            ranks: [(0, 0, 0); LONGEST + 1],
        };
        let (mut code, mut rank, mut length) = (0, 0, 1);
        while length <= LONGEST {
            table.ranks[length] = (code, rank, 0);
            let mut byte = 0;
            while byte < 256 {
                if LENGTHS[byte] as usize == length {
                    (table.of_byte[byte], table.sorted[rank as usize]) = (code, byte as u8);
                    table.ranks[length].2 += 1;
                    let mut rest = 0;
                    while length <= SHORT && rest < 1 << (SHORT - length) {
                        table.short[(code as usize) << (SHORT - length) | rest] =
                            (byte as u8, length as u8);
                        rest += 1;
                    }
                    (code, rank) = (code + 1, rank + 1);
                }
                byte += 1;
            }
            (code, length) = (code << 1, length + 1);
        }
        table
    }

    /// The byte whose code `bits` starts with, and the code's length. `None` for the end marker.
    fn find(&self, bits: u64) -> Option<(u8, usize)> {
        match self.short[(bits >> (64 - SHORT)) as usize] {
            (_, 0) => (SHORT + 1..=LONGEST).find_map(|length| {
                let (first, rank, count) = self.ranks[length];
                let offset = ((bits >> (64 - length)) as u32).wrapping_sub(first);
                (offset < count).then(|| (self.sorted[(rank + offset) as usize], length))
            }),
            (byte, length) => Some((byte, length.into())),
        }
    }
}

pub(super) fn encoded_length(text: &[u8]) -> usize {
    text.iter().map(|&byte| usize::from(LENGTHS[usize::from(byte)])).sum::<usize>().div_ceil(8)
}

pub(super) fn encode(text: &[u8], out: &mut Vec<u8>) {
    let (mut bits, mut count) = (0u64, 0);
    for byte in text.iter().map(|&byte| usize::from(byte)) {
        bits = bits << LENGTHS[byte] | u64::from(CODE.of_byte[byte]);
        count += usize::from(LENGTHS[byte]);
        if count >= 32 {
            count -= 32;
            out.extend_from_slice(&((bits >> count) as u32).to_be_bytes());
        }
    }
    let padded = (bits << 32 | u64::from(u32::MAX)) >> count;
    out.extend_from_slice(&(padded as u32).to_be_bytes()[..count.div_ceil(8)]);
}

/// `None` if the input holds the end marker, or is not padded with up to seven ones.
pub(super) fn decode(input: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (mut input, mut bits, mut count) = (input.iter(), 0u64, 0);
    loop {
        while count <= 56
            && let Some(&byte) = input.next()
        {
            bits |= u64::from(byte) << (56 - count);
            count += 8;
        }
        if count < 8 && bits.leading_ones() as usize == count {
            return Some(());
        }
        let (byte, length) = CODE.find(bits)?;
        (bits, count) = (bits << length, count.checked_sub(length)?);
        out.push(byte);
    }
}
