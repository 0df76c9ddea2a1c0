//! Header compression (RFC 7541). Each direction of a connection has a table of its own.
//!
//! It uses nothing else of the core, so that its tests and fuzz targets can compile it alone.

mod decode;
mod encode;
mod huffman;
mod table;

pub(super) use decode::{Decoder, Field};
pub(super) use encode::{Encoder, Indexing};
