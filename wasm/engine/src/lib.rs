//! The okwire core as the npm package drives it.
//!
//! Bodies, `Response`s and most headers stay in JavaScript: the core carries them as opaque values.
//! JavaScript gives the [`Engine`] an input and then has it [`drain`](Engine::drain) into a `Host`.
//! Spans of time are milliseconds, and a number that is not set is `NaN`.

#![cfg(target_family = "wasm")]
#![allow(clippy::arc_with_non_send_sync, reason = "there is one thread")]
#![allow(clippy::too_many_arguments, reason = "arguments are the cheapest way across")]

#[cfg(feature = "cache")]
mod cache;
#[cfg(feature = "engine")]
mod config;
#[cfg(feature = "engine")]
mod engine;
#[cfg(feature = "events")]
mod events;
#[cfg(feature = "engine")]
mod host;
#[cfg(feature = "engine")]
mod message;
#[cfg(feature = "servers")]
mod servers;
#[cfg(feature = "engine")]
mod turn;
mod units;

#[cfg(feature = "engine")]
pub use {config::Config, engine::Engine, turn::Turn};

/// Smaller and faster than the default.
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();
