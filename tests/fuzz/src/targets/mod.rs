//! The targets. Each has a file of the same name in `seeds/`.

mod addresses;
mod cache;
mod codings;
mod cookies;
mod follow_ups;
mod hpack;
mod http1;
mod http2;
mod nacos;
mod proxies;
mod redaction;
mod streams;

/// Feeds an input to one parser, and panics if what comes out is wrong.
pub type Part = fn(&[u8]);

pub fn named(name: &str) -> Option<&'static [Part]> {
    Some(match name {
        "addresses" => {
            &[addresses::url, addresses::reference, addresses::server_list, redaction::text]
        }
        "cache" => &[cache::headers, cache::head, cache::record],
        "cookies" => &[cookies::set_cookie, cookies::date, cookies::file],
        "follow_ups" => &[follow_ups::replies, follow_ups::download],
        "hpack" => &[hpack::decode, hpack::round_trip],
        "http1" => &[http1::reply, http1::chunked],
        "http2" => &[http2::bytes, http2::frames, http2::upload],
        "nacos" => &[nacos::reply, nacos::login],
        "proxies" => &[proxies::connect, proxies::socks, proxies::settings],
        "streams" => &[streams::websocket, streams::events, codings::decode, codings::round_trip],
        _ => return None,
    })
}
