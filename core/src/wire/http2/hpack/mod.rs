//! Header compression (RFC 7541). Each direction of a connection has a table of its own.

mod decode;
mod encode;
mod huffman;
mod table;
#[cfg(test)]
mod tests;

pub(super) use decode::{Decoder, Field};
pub(super) use encode::{Encoder, Indexing};
