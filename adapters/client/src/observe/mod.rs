//! Seeing what a client sends and gets: logs, curl commands, HAR files and, with the `tracing`
//! feature, spans. Each hides secrets unless it is given [`Redaction::none`].

mod attempts;
mod curl;
mod har;
mod log;
mod redaction;
mod scrub;
mod tap;
#[cfg(feature = "tracing")]
pub(crate) mod trace;

pub use curl::Curl;
pub use har::Har;
pub use log::{Level, Logger};
pub use redaction::Redaction;
