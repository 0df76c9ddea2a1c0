//! What a client is asked to do.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Protocol {
    Http1,
    Http2,
}

/// The calls of a workload, wherever the server is.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub protocol: Protocol,
    pub tls: bool,
    pub in_flight: usize,
    /// Bytes in each reply, after decoding.
    pub reply: usize,
    /// Bytes to POST from memory; 0 makes the call a GET.
    pub upload: usize,
    /// Replies are read chunk by chunk, where otherwise they are collected into one buffer.
    pub streamed: bool,
    /// Requests carry [`REQUEST_HEADERS`] and replies [`REPLY_HEADERS`].
    pub many_headers: bool,
    pub gzip: bool,
    /// The server closes the connection after each reply.
    pub new_connections: bool,
    /// Calls go to this many addresses in turn.
    pub hosts: usize,
    /// Threads of the executor, and cores for them.
    pub threads: usize,
}

impl Shape {
    /// The plainest workload, from which the others differ in a field or two.
    pub const TINY: Self = Self {
        protocol: Protocol::Http1,
        tls: false,
        in_flight: 64,
        reply: 31,
        upload: 0,
        streamed: false,
        many_headers: false,
        gzip: false,
        new_connections: false,
        hosts: 1,
        threads: 1,
    };

    /// Whether anyone would give each of these calls a thread.
    pub fn suits_threads(&self) -> bool {
        self.in_flight <= 64
    }
}

/// A workload aimed at a running server.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub shape: Shape,
    pub addresses: Vec<SocketAddr>,
    pub path: String,
    /// The PEM file of the authority that signed the server's certificate.
    pub root_certificate: PathBuf,
    /// How long calls are timed, after the warm-up.
    pub duration: Duration,
}

impl Job {
    pub fn method(&self) -> Method {
        if self.shape.upload > 0 { Method::POST } else { Method::GET }
    }

    pub fn scheme(&self) -> &'static str {
        if self.shape.tls { "https" } else { "http" }
    }

    /// The URL for each host, parsed ahead of time into the type that the client likes best.
    pub fn urls<Url: std::str::FromStr>(&self) -> Result<Vec<Url>, Url::Err> {
        let url = |address| format!("{}://{address}{}", self.scheme(), self.path).parse();
        self.addresses.iter().map(url).collect()
    }

    pub fn header_fields(&self) -> &'static [(&'static str, &'static str)] {
        if self.shape.many_headers { &REQUEST_HEADERS } else { &[] }
    }

    pub fn headers(&self) -> HeaderMap {
        let field =
            |&(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value));
        self.header_fields().iter().map(field).collect()
    }

    pub fn body(&self) -> Bytes {
        vec![b'u'; self.shape.upload].into()
    }
}

/// What a browser's call has picked up by the time that it has crossed a gateway.
pub const REQUEST_HEADERS: [(&str, &str); 30] = [
    ("accept", "application/json, text/plain, */*"),
    ("accept-language", "en-GB,en;q=0.9,de;q=0.7"),
    ("authorization", "Bearer aGVhZGVyLW9mLWEtdG9rZW4.Y2xhaW1zLWFib3V0LWEtdXNlcg.c2lnbmF0dXJl"),
    ("baggage", "tenant=north,plan=team,release=2041"),
    ("cookie", "session=5d1c7e0b9a4f42c8b3e6; theme=dark; consent=essential; cart=81724"),
    ("dnt", "1"),
    ("forwarded", "for=192.0.2.60;proto=https;by=203.0.113.43"),
    ("origin", "https://shop.example"),
    ("priority", "u=1, i"),
    ("referer", "https://shop.example/catalogue/lamps?page=3&sort=price"),
    ("sec-ch-ua", "\"Chromium\";v=\"140\", \"Not.A/Brand\";v=\"24\""),
    ("sec-ch-ua-mobile", "?0"),
    ("sec-ch-ua-platform", "\"Linux\""),
    ("sec-fetch-dest", "empty"),
    ("sec-fetch-mode", "cors"),
    ("sec-fetch-site", "same-site"),
    ("traceparent", "00-7c1e5b3a9d2f48e6a0b4c8d2e6f0a1b3-5e9a1c3b7d2f4068-01"),
    ("tracestate", "edge=a41,mesh=77c"),
    ("user-agent", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0 Safari/537.36"),
    ("via", "1.1 gateway.example"),
    ("x-api-version", "2025-06-01"),
    ("x-client-version", "14.2.7"),
    ("x-correlation-id", "0b8f6c1e-3d5a-4f72-9c14-6e2a8d0b7f35"),
    ("x-csrf-token", "q8Zr2LmX0vT4nB7cK1sY5wH9"),
    ("x-forwarded-for", "192.0.2.60, 198.51.100.17"),
    ("x-forwarded-host", "shop.example"),
    ("x-forwarded-proto", "https"),
    ("x-real-ip", "192.0.2.60"),
    ("x-request-id", "c4a7e2d9-81b6-4e03-a5f8-2d9c6b1e7a40"),
    ("x-requested-with", "XMLHttpRequest"),
];

/// With the eight that nginx writes for any file, these make 30.
pub const REPLY_HEADERS: [(&str, &str); 22] = [
    ("access-control-allow-credentials", "true"),
    ("access-control-allow-origin", "https://shop.example"),
    ("access-control-expose-headers", "etag, link, x-request-id, x-ratelimit-remaining"),
    ("age", "0"),
    ("cache-control", "private, max-age=60, must-revalidate"),
    ("content-language", "en-GB"),
    ("content-security-policy", "default-src https://shop.example; img-src https: data:"),
    ("cross-origin-resource-policy", "same-site"),
    ("link", "<https://shop.example/api/lamps?page=4>; rel=next"),
    ("permissions-policy", "camera=(), geolocation=(), microphone=()"),
    ("referrer-policy", "strict-origin-when-cross-origin"),
    ("server-timing", "db;dur=3.1, app;dur=7.4"),
    ("set-cookie", "session=5d1c7e0b9a4f42c8b3e6; Path=/; HttpOnly; SameSite=Lax"),
    ("strict-transport-security", "max-age=31536000; includeSubDomains"),
    ("vary", "accept, authorization, origin"),
    ("x-cache", "MISS"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("x-ratelimit-limit", "5000"),
    ("x-ratelimit-remaining", "4871"),
    ("x-ratelimit-reset", "1767225600"),
    ("x-request-id", "c4a7e2d9-81b6-4e03-a5f8-2d9c6b1e7a40"),
];
