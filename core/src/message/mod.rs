//! Requests, responses and their parts, as every stage and transport sees them.

mod body;
#[cfg_attr(not(feature = "wire"), path = "fields_ready.rs")]
pub(crate) mod fields;
pub mod headers;
mod options;
mod request;
mod response;
mod url;

pub use self::url::{IntoUrl, Url};
pub use body::{Body, End, Filter, Leaf, Part};
pub use options::{Nesting, Options, Tags};
pub use request::{Request, RequestBody, Source};
pub use response::{Connection, Response, Timings};
