//! The okwire HTTP client for Rust compiled to wasm, over `fetch`: in a page, in a worker or in Node.
//! It re-exports all of [`okwire`], and is empty on other targets.
//!
//! ```ignore
//! let client = okwire_fetch::client()?;
//! let user: User = client.get("/users/1").send().await?.json().await?;
//! ```

#![cfg(target_family = "wasm")]
#![allow(clippy::arc_with_non_send_sync, reason = "there is one thread")]

mod carrier;
mod exchange;
mod globals;
mod message;
mod platform;

use driver::Hub;
pub use message::SendCookies;
pub use okwire::*;

/// A client with the default settings.
pub fn client() -> Result<Client> {
    builder().build()
}

/// A builder for a client over `fetch`.
pub fn builder() -> Builder {
    Url::set_parser(globals::parse_url);
    Builder::new(|executor| {
        let seed = js_sys::Math::random().to_bits();
        Ok(Hub::new(seed, |hub| {
            let platform = platform::Shared(platform::Browser::new(hub.clone(), executor));
            (Box::new(platform), Box::new(carrier::Carrier::new(hub.clone())))
        }))
    })
}
