//! Cookies (RFC 6265bis).
//!
//! `cookie` reads and checks one; `jar` keeps many; `file` is curl's format for them; `cluster`
//! is a cluster's view of them; and `stage` moves them between a store and a call.

mod cluster;
mod cookie;
mod date;
mod file;
mod jar;
mod stage;

use std::time::Duration;

pub use cookie::Cookie;
pub use jar::Jar;
pub(crate) use stage::{KeepCookies, SendCookies};

use crate::Url;
use crate::portable::{MaybeSend, MaybeSync};

/// Where a client keeps its cookies. `now` is the time since the Unix epoch.
///
/// It is called inside the engine, as a [`Stage`](crate::pipeline::Stage) is, so it must not block
/// or use the client.
pub trait CookieStore: MaybeSend + MaybeSync + 'static {
    /// The cookies to send to `url`, in order. [`Cookie::matches`] says which may go there.
    fn cookies_for(&self, url: &Url, now: Duration) -> Vec<Cookie>;

    /// Takes a cookie that `url` was entitled to set. One that has expired deletes its namesake.
    fn store(&self, cookie: Cookie, url: &Url, now: Duration);
}
