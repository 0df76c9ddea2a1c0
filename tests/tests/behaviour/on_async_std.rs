//! The suite on async-std.

use async_std::task::{block_on, spawn};
pub(crate) use okwire_async_std as adapter;

#[path = "asynchronous.rs"]
mod asynchronous;
