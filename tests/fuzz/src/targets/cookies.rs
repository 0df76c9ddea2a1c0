//! `Set-Cookie`, its dates, and the cookie file.

use std::time::{Duration, UNIX_EPOCH};

use okwire_core::Url;
use okwire_core::cookies::{Cookie, CookieStore, Jar};

use crate::host::EPOCH;
use crate::input::{sections, split};

/// Sections of: a URL, a line break and a `Set-Cookie` value.
pub fn set_cookie(input: &[u8]) {
    let jar = Jar::default();
    for (url, line) in sections(input).map(|section| split(section, b'\n')) {
        let url = Url::parse(&String::from_utf8_lossy(url)).ok().filter(|url| !url.is_path());
        let Some(url) = url else { continue };
        let Ok(cookie) = Cookie::parse(line, &url, EPOCH) else { continue };
        let below = url.host().strip_suffix(cookie.domain()).expect("it is for a stranger");
        assert!(below.is_empty() || (below.ends_with('.') && cookie.domain().contains('.')));
        http::HeaderValue::from_bytes(&[cookie.name(), cookie.value()].concat()).unwrap();
        jar.store(cookie, &url, EPOCH);
        assert!(jar.cookies_for(&url, EPOCH).iter().all(|cookie| cookie.matches(&url)));
    }
    check_round_trip(&jar);
}

/// Where a strict parser reads a date with its whole year, we read the same.
pub fn date(input: &[u8]) {
    let (url, line) = (Url::parse("http://a/").unwrap(), [b"a=b; expires=", input].concat());
    // A cookie's life is cut short, so each date is read as if it were the present.
    let expiry = |line: &[u8], now| Cookie::parse(line, &url, now).ok()?.expires();
    let text = String::from_utf8_lossy(input);
    if let Ok(strict) = httpdate::parse_http_date(&text)
        && httpdate::fmt_http_date(strict) == text
    {
        let strict = strict.duration_since(UNIX_EPOCH).unwrap();
        assert_eq!(expiry(&line, strict), Some(strict));
    }
    let far = Duration::from_secs(250_000_000_000);
    if let Some(lenient) = expiry(&line, far).filter(|&date| date < far) {
        let clean = format!("a=b; expires={}", httpdate::fmt_http_date(UNIX_EPOCH + lenient));
        assert_eq!(expiry(clean.as_bytes(), far), Some(lenient));
    }
}

pub fn file(input: &[u8]) {
    let jar = Jar::default();
    match jar.import(input, EPOCH) {
        Ok(()) => check_round_trip(&jar),
        Err(_) => assert_eq!(jar.cookies(EPOCH), []),
    }
}

/// A jar that is saved can be loaded, and is then the same.
fn check_round_trip(jar: &Jar) {
    let (saved, copy) = (jar.export(EPOCH), Jar::default());
    let shown = String::from_utf8_lossy(&saved);
    copy.import(&saved, EPOCH).unwrap_or_else(|error| panic!("{error}: {shown:?}"));
    assert_eq!(copy.cookies(EPOCH), jar.cookies(EPOCH), "{shown:?}");
}
