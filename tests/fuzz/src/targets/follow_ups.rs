//! Headers that lead to another request: `Location`, `Retry-After`, `Content-Range` and validators.

use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_RANGE, HeaderValue, RANGE};
use okwire_core::cookies::Jar;
use okwire_core::download::{Download, Verdict};
use okwire_core::pipeline::RetryPolicy;
use okwire_core::{Error, ErrorKind, Settings, Time};

use crate::host::{EPOCH, Host, get};
use crate::input::{self, framed, sections};

/// The heads of the replies to one call. Each request is well formed, keeps its secret at home, and
/// comes within the longest `Retry-After` that is waited out.
pub fn replies(input: &[u8]) {
    let (mut settings, mut request) = (Settings::default(), get());
    settings.retry = RetryPolicy::on_transient_statuses();
    settings.cookies = Some(Arc::new(Jar::default()));
    request.headers_mut().insert(AUTHORIZATION, HeaderValue::from_static("secret"));
    let mut host = Host::new(settings);
    host.start(request);
    for mut head in sections(input).map(input::head) {
        let since = host.now;
        while host.sent.is_empty() && host.last_call().end.is_none() {
            assert!(host.wait_for_timer(), "the call hangs");
        }
        if host.last_call().end.is_some() {
            break;
        }
        assert!(host.now - since <= Duration::from_secs(60));
        check_request(&std::mem::take(&mut host.sent));
        // So the next request is on the newest connection.
        head.headers_mut().insert("connection", HeaderValue::from_static("close"));
        host.receive(framed(&head, b""));
    }
    host.finish();
}

fn check_request(sent: &[u8]) {
    let mut headers = [httparse::EMPTY_HEADER; 8];
    let mut request = httparse::Request::new(&mut headers);
    assert_eq!(request.parse(sent).unwrap().unwrap(), sent.len());
    let value = |name| request.headers.iter().find(|it| it.name == name).map(|it| it.value);
    assert!(value("authorization") != Some(b"secret") || value("host") == Some(b"10.0.0.1"));
}

/// An earlier run's record, then turns of: a byte of how much body comes, and a head.
pub fn download(input: &[u8]) {
    let fresh = || Download::new(Time::ZERO, &Settings::default(), get(), 0).unwrap();
    let (mut sections, mut download) = (sections(input), fresh());
    download.restore(sections.next().unwrap(), 10);
    for section in sections {
        let [count, head @ ..] = section else { continue };
        let (head, had) = (input::head(head), download.so_far().bytes);
        let is_ranged = download.request(Time::ZERO).headers().contains_key(RANGE);
        match download.handle_head(Time::ZERO, EPOCH, &head) {
            Err(_) => return,
            Ok(Verdict::AskAgain(_)) => continue,
            Ok(Verdict::Keep) => {
                return assert!(head.status().is_success() && head.status() != 206);
            }
            Ok(Verdict::Replace) => assert!(head.status().is_success() && head.status() != 206),
            Ok(Verdict::Append(offset)) => {
                let stated = head.headers()[CONTENT_RANGE].to_str().unwrap();
                let mut numbers = stated.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse);
                assert!(is_ranged && offset <= had && numbers.next() == Some(offset));
            }
        }
        if download.handle_data(usize::from(count / 2)).is_err() {
            return;
        }
        let (so_far, mut later) = (download.so_far(), fresh());
        later.restore(&download.record(), so_far.bytes);
        assert_eq!(later.request(Time::ZERO).headers(), download.request(Time::ZERO).headers());
        let next = match count % 2 {
            0 => download.handle_end(Time::ZERO),
            _ => download.handle_failure(Time::ZERO, Error::new(ErrorKind::Connect, "")).map(Some),
        };
        match next {
            Ok(Some(wait)) => assert!(wait <= Duration::from_secs(60)),
            Ok(None) => return assert!(so_far.total.is_none_or(|total| total == so_far.bytes)),
            Err(_) => return,
        }
    }
}
