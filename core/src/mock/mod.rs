//! A transport that plays a script, for users' tests. The real pipeline runs above it.
//!
//! A [`Script`] says which [`Reply`] each request gets, and records the requests. [`Playback`]
//! carries it out for one engine, on whatever clock that is given.

mod playback;
mod reply;
mod script;

pub use playback::Playback;
pub use reply::Reply;
pub use script::{Recorded, Route, Script};
