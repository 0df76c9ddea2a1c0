//! okwire.
