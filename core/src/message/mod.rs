//! Requests, responses and their parts, as every stage and transport sees them.

mod body;
#[cfg(feature = "compress")]
mod compress;
#[cfg(feature = "wire")]
pub(crate) mod fields;
pub mod headers;
#[cfg(feature = "multipart")]
mod multipart;
mod options;
#[cfg(feature = "progress")]
pub(crate) mod progress;
mod request;
mod request_body;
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
pub use request::Request;
pub use request_body::{RequestBody, Source};
pub use response::{Connection, Followed, Response, Timings};
