//! The suite on smol.

pub(crate) use okwire_smol as adapter;
use smol::{block_on, spawn};

#[path = "asynchronous.rs"]
mod asynchronous;
