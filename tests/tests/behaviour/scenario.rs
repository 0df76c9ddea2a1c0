//! Turns a scenario into one test for each transport that it applies to.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::{panic, thread};

use okwire_testkit::{PATIENCE, Protocol, Transport};

pub const HTTP1: Transport = Transport { protocol: Protocol::Http1, tls: false };
pub const HTTP1_TLS: Transport = Transport { protocol: Protocol::Http1, tls: true };
pub const HTTP2: Transport = Transport { protocol: Protocol::Http2, tls: false };
pub const HTTP2_TLS: Transport = Transport { protocol: Protocol::Http2, tls: true };

/// A scenario that holds in every protocol, with and without TLS.
macro_rules! everywhere {
    ($($scenario:tt)*) => { over!([http1: HTTP1, http1_tls: HTTP1_TLS, http2: HTTP2, http2_tls: HTTP2_TLS] $($scenario)*); };
}

/// A scenario about TLS, in every protocol.
macro_rules! over_tls {
    ($($scenario:tt)*) => { over!([http1_tls: HTTP1_TLS, http2_tls: HTTP2_TLS] $($scenario)*); };
}

/// A scenario that only HTTP/1 has, with and without TLS.
macro_rules! over_http1 {
    ($($scenario:tt)*) => { over!([http1: HTTP1, http1_tls: HTTP1_TLS] $($scenario)*); };
}

/// A scenario in which the transport plays no part.
macro_rules! once {
    ($($scenario:tt)*) => { over!([http1: HTTP1] $($scenario)*); };
}

macro_rules! over {
    ([$($test:ident: $transport:ident),+] $(#[$attribute:meta])* fn $name:ident $($rest:tt)*) => {
        $(#[$attribute])*
        fn $name $($rest)*

        mod $name {$(
            #[test]
            fn $test() {
                crate::scenario::run(|| super::$name(super::Setup(crate::scenario::$transport)));
            }
        )+}
    };
}

/// Runs a scenario on a thread of its own, so that a hang is a failure.
pub fn run(scenario: fn()) {
    let (running, ended) = mpsc::channel::<()>();
    let name = thread::current().name().unwrap_or("scenario").to_owned();
    let thread = thread::Builder::new().name(name).spawn(move || {
        let _running = running;
        scenario();
    });
    assert_ne!(ended.recv_timeout(3 * PATIENCE), Err(RecvTimeoutError::Timeout), "it hangs");
    thread.unwrap().join().unwrap_or_else(|cause| panic::resume_unwind(cause));
}
