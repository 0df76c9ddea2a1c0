//! Requests, responses and their parts, as every stage and transport sees them.

mod body;
#[cfg(feature = "compress")]
mod compress;
#[cfg_attr(not(feature = "wire"), path = "fields_ready.rs")]
pub(crate) mod fields;
pub mod headers;
#[cfg(feature = "multipart")]
mod multipart;
mod options;
#[cfg(feature = "progress")]
pub(crate) mod progress;
mod request;
mod response;
mod url;

pub use self::url::{IntoUrl, Url};
pub use body::{Body, End, Filter, Leaf, Part};
#[cfg(feature = "compress")]
pub use compress::Compression;
#[cfg(feature = "multipart")]
pub use multipart::MultipartLayout;
pub use options::{Nesting, Options, Tags};
#[cfg(feature = "progress")]
pub use progress::{Transferred, Watcher, Watchers};
pub use request::{Request, RequestBody, Source};
pub use response::{Connection, Followed, Response, Timings};
