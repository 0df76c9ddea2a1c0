//! Progress reports.

use std::io::Cursor;

use okwire::{Body, ErrorKind, Transferred};
use okwire_testkit::Log;

use crate::{client, sample, serve};

const LENGTH: u64 = 1_000_000;

pub fn recorder() -> (Log<Transferred>, impl Fn(Transferred) + Send + Sync) {
    let log = Log::default();
    (log.clone(), move |so_far| _ = log.push(so_far))
}

/// Asserts that the reports rise in several steps to the whole.
#[track_caller]
pub fn assert_climbs(reports: &[Transferred], length: u64, is_declared: bool) {
    assert!(reports.len() > 2 && reports.is_sorted_by_key(|report| report.bytes), "{reports:?}");
    assert_eq!(reports[0].total, is_declared.then_some(length));
    assert_eq!(reports.last(), Some(&Transferred { bytes: length, total: Some(length) }));
}

#[test]
fn an_upload_is_reported_and_is_the_same_request() {
    let (server, data) = (serve(|exchange| exchange.ok("")), sample(LENGTH as usize, 1));
    let stream = Body::from_reader(Cursor::new(data.clone()));
    for (body, is_declared) in [(Body::from(data.clone()), true), (stream, false)] {
        let (log, record) = recorder();
        client().put(server.url("/")).on_upload_progress(record).body(body).send().unwrap();
        assert_climbs(&log.entries(), LENGTH, is_declared);
        let request = server.requests().pop().unwrap();
        assert!(request.body == data && request.header("content-length").is_some() == is_declared);
    }
    let request = client().put(server.url("/")).body(data).on_upload_progress(|_| panic!("a bug"));
    assert_eq!(request.send().unwrap_err().kind(), ErrorKind::Panic);
}

#[test]
fn only_the_final_response_is_reported() {
    let data = sample(LENGTH as usize, 1);
    let server = serve(move |exchange| match exchange.target() {
        "/plain" => exchange.ok(&data),
        "/coded" => exchange.reply(
            200,
            &[("content-encoding", "zstd")],
            zstd::encode_all(&data[..], 1).unwrap(),
        ),
        _ => exchange.reply(302, &[("location", "/plain")], "moved"),
    });
    for (path, is_declared) in [("/", true), ("/coded", false)] {
        let (log, record) = recorder();
        let response = client().get(server.url(path)).on_download_progress(record).send().unwrap();
        assert_eq!(log.count(), 0);
        assert_eq!(response.bytes().unwrap().len() as u64, LENGTH);
        assert_climbs(&log.entries(), LENGTH, is_declared);
    }
    let head = client().head(server.url("/plain")).on_download_progress(|_| {});
    assert_eq!(head.send().unwrap().bytes().unwrap(), "");
}
