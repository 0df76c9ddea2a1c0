//! Downloads to a file.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::{Either, select};
use okwire::{ErrorKind, RetryPolicy, StatusCode, Time};
use okwire_core::download::{Download, Verdict};
use okwire_testkit::{Nginx, RawServer};
use tempfile::TempDir;

use crate::progress::{assert_climbs, recorder};
use crate::{builder, client, sample, serve};

fn target() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file.bin");
    (folder, path)
}

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn offset_in(head: &str) -> Option<usize> {
    head.lines()
        .find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok())
}

/// Honours ranges, and cuts each body after `piece` bytes.
fn flaky(data: Vec<u8>, validator: &'static str, piece: Arc<Mutex<usize>>) -> RawServer {
    RawServer::start(None, move |peer| {
        let (offset, total) = (offset_in(&peer.read_head()?), data.len());
        let status = match offset {
            Some(first) => {
                format!("206 Partial\r\ncontent-range: bytes {first}-{}/{total}", total - 1)
            }
            None => "200 OK".into(),
        };
        let rest = &data[offset.unwrap_or(0)..];
        let length = rest.len();
        peer.send(format!("HTTP/1.1 {status}\r\n{validator}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"))?;
        peer.send(&rest[..length.min(*piece.lock().unwrap())])
    })
}

#[test]
fn a_broken_transfer_is_resumed_as_often_as_it_advances() {
    let data = sample(1_000_000, 1);
    let dated =
        "last-modified: Sun, 06 Nov 1994 08:49:37 GMT\r\ndate: Sun, 06 Nov 1994 08:49:38 GMT";
    for (validator, condition) in
        [("etag: \"1\"", "\"1\""), (dated, "Sun, 06 Nov 1994 08:49:37 GMT")]
    {
        let server = flaky(data.clone(), validator, Arc::new(150_000.into()));
        let ((folder, path), (log, record)) = (target(), recorder());
        let saved =
            client().get(server.url("/")).on_download_progress(record).download(&path).unwrap();
        assert_eq!((saved.length, saved.resumptions), (1_000_000, 6));
        assert!(fs::read(&path).unwrap() == data);
        assert_eq!(names(folder.path()), ["file.bin"]);
        assert_climbs(&log.entries(), 1_000_000, true);
        assert!(server.heads()[1].contains(&format!("if-range: {condition}\r\n")));
    }
}

#[test]
fn without_a_strong_validator_nothing_is_joined_and_the_old_file_stays() {
    let same_second =
        "last-modified: Sun, 06 Nov 1994 08:49:37 GMT\r\ndate: Sun, 06 Nov 1994 08:49:37 GMT";
    for validator in ["x: y", "etag: W/\"1\"", same_second] {
        let (server, (folder, path)) =
            (flaky(sample(100, 1), validator, Arc::new(50.into())), target());
        fs::write(&path, "old").unwrap();
        assert!(matches!(
            client().get(server.url("/")).download(&path).unwrap_err().kind(),
            ErrorKind::Peer(_)
        ));
        assert_eq!(
            server.heads().iter().map(|head| offset_in(head)).collect::<Vec<_>>(),
            [None; 3]
        );
        assert_eq!(
            (fs::read_to_string(&path).unwrap(), names(folder.path()).len()),
            ("old".into(), 1)
        );
    }
}

/// The server ignores `If-Range` too, so only its next 200 can tell that the file has changed.
#[test]
fn a_206_without_a_validator_is_kept_if_the_version_is_still_current_afterwards() {
    let dated =
        "date: Sun, 06 Nov 1994 09:00:00 GMT\r\nlast-modified: Sun, 06 Nov 1994 08:49:0# GMT";
    for (validator, changes) in [("etag: \"#\"", false), (dated, false), ("etag: \"#\"", true)] {
        let calls = AtomicUsize::new(0);
        let server = RawServer::start(None, move |peer| {
            let offset = offset_in(&peer.read_head()?);
            let is_first = calls.fetch_add(1, Relaxed) == 0;
            let version = if changes && !is_first { "2" } else { "1" };
            let status = match offset {
                Some(first) => format!("206 Partial\r\ncontent-range: bytes {first}-99/100"),
                None => format!("200 OK\r\n{}", validator.replace('#', version)),
            };
            let length = 100 - offset.unwrap_or(0);
            let body = version.repeat(if is_first { 40 } else { length });
            peer.send(format!(
                "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
            ))
        });
        let (_folder, path) = target();
        client().get(server.url("/")).download(&path).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), if changes { "2" } else { "1" }.repeat(100));
        let offsets: Vec<_> = server.heads().iter().map(|head| offset_in(head)).collect();
        assert_eq!(offsets, [None, Some(40), None]);
    }
}

#[test]
fn a_later_run_carries_on_unless_the_record_is_damaged() {
    let (data, piece) = (sample(1000, 1), Arc::new(Mutex::new(0)));
    let server = flaky(data.clone(), "etag: \"1\"", piece.clone());
    let once = builder().retry(RetryPolicy::never()).build().unwrap();
    for is_damaged in [false, true] {
        let (folder, path) = target();
        *piece.lock().unwrap() = 400;
        once.get(server.url("/?secret")).download(&path).unwrap_err();
        assert_eq!(names(folder.path()), ["file.bin.okwire-part", "file.bin.okwire-resume"]);
        let record = fs::read_to_string(path.with_added_extension("okwire-resume")).unwrap();
        assert!(!record.contains("secret"));
        if is_damaged {
            fs::write(path.with_added_extension("okwire-resume"), &record[..record.len() - 2])
                .unwrap();
        }
        *piece.lock().unwrap() = 1000;
        assert_eq!(
            once.get(server.url("/?secret")).download(&path).unwrap().resumptions,
            u32::from(!is_damaged)
        );
        assert_eq!(fs::read(&path).unwrap(), data);
    }
}

#[test]
fn nginx_resumes_a_dropped_download_unless_the_file_has_changed() {
    let Some(nginx) = Nginx::start("if ($http_range = '') { set $limit_rate $http_x_rate; }")
    else {
        return;
    };
    let client: okwire::Client = client().into_mode();
    for changes in [false, true] {
        let ((_folder, path), old) = (target(), sample(4_000_000, 1));
        nginx.publish("big", &old);
        smol::block_on(async {
            let has_begun = Box::pin(async {
                while fs::metadata(path.with_added_extension("okwire-part"))
                    .map_or(0, |it| it.len())
                    == 0
                {
                    client.sleep(Duration::from_millis(5)).await;
                }
            });
            let slow = client.get(nginx.url(true, "/big")).header("x-rate", "500k").download(&path);
            assert!(matches!(select(has_begun, slow).await, Either::Left(_)));
            let new = if changes { sample(3_999_999, 2) } else { old };
            if changes {
                nginx.publish("big", &new);
            }
            let saved = client.get(nginx.url(true, "/big")).download(&path).await.unwrap();
            assert_eq!(saved.resumptions, u32::from(!changes));
            assert!(fs::read(&path).unwrap() == new);
        });
    }
}

#[test]
fn a_refusal_or_a_bad_path_leaves_nothing_behind() {
    let server = serve(|exchange| match exchange.target() {
        "/empty" => exchange.ok(""),
        "/held" => exchange.wait_for_hang_up(),
        _ => exchange.reply(404, &[], "no"),
    });
    let (folder, path) = target();
    let download = |url, path: &Path| client().get(server.url(url)).download(path);
    assert_eq!(download("/", &path).unwrap_err().kind(), ErrorKind::Status(StatusCode::NOT_FOUND));
    assert_eq!(download("/empty", folder.path()).unwrap_err().kind(), ErrorKind::File);
    assert_eq!(download("/empty", &path.join("below")).unwrap_err().kind(), ErrorKind::File);
    assert_eq!(names(folder.path()), [""; 0]);
    assert_eq!(download("/empty", &path).unwrap().length, 0);

    let first =
        smol::spawn(okwire_smol::client().unwrap().get(server.url("/held")).download(&path));
    server.wait_for_requests(3);
    let error = download("/empty", &path).unwrap_err();
    assert!(error.to_string().contains("another download"), "{error}");
    drop(first);
}

/// The server changes the file, ignores `If-Range`, gives other ranges than were asked for and cuts
/// bodies, all at random.
#[test]
fn two_versions_are_never_joined() {
    let (mut finished, mut resumed) = (0, 0);
    for seed in 0..3000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let request = okwire::Request::get("http://a.test/").unwrap();
        let mut download = Download::new(Time::ZERO, &Default::default(), request, seed).unwrap();
        let (mut version, mut file) = (0u8, Vec::<(u8, u8)>::new());
        let contents =
            |version: u8| (0..100 + version % 3 / 2).map(|at| (version, at)).collect::<Vec<_>>();
        let mut step = || -> okwire::Result<bool> {
            version += u8::from(rng.u8(..4) == 0);
            let (request, whole) = (download.request(Time::ZERO), contents(version));
            let range = request.headers().get("range").filter(|_| rng.u8(..8) > 0);
            let asked =
                range.and_then(|range| offset_in(&format!("range: {}", range.to_str().unwrap())));
            let first =
                asked.map_or(0, |asked| (asked + rng.usize(..5) / 2).saturating_sub(1).min(99));
            let end = if asked.is_some() && rng.bool() {
                rng.usize(first + 1..=whole.len())
            } else {
                whole.len()
            };
            let mut response = okwire_core::Response::new(
                asked.map_or(StatusCode::OK, |_| StatusCode::PARTIAL_CONTENT),
            );
            for (name, value) in [
                ("etag", format!("\"{version}\"")),
                ("content-length", (end - first).to_string()),
                ("content-range", format!("bytes {first}-{}/{}", end - 1, whole.len())),
            ] {
                if rng.u8(..10) > 0 {
                    response.headers_mut().insert(name, value.parse().unwrap());
                }
            }
            match download.handle_head(Time::ZERO, Duration::ZERO, &response)? {
                Verdict::AskAgain(_) => return Ok(false),
                Verdict::Keep => return Ok(true),
                Verdict::Replace => file.clear(),
                Verdict::Append(offset) => {
                    file.truncate(offset as usize);
                    resumed += 1;
                }
            }
            let cut = if rng.u8(..3) > 0 { rng.usize(first..end) } else { end };
            file.extend(&whole[first..cut]);
            download.handle_data(cut - first)?;
            if cut < end {
                let lost = okwire::Error::new(ErrorKind::ConnectionLost, "cut");
                return download.handle_failure(Time::ZERO, lost).map(|_| false);
            }
            Ok(download.handle_end(Time::ZERO)?.is_none())
        };
        let outcome = (0..200).map(|_| step()).find(|outcome| !matches!(outcome, Ok(false)));
        if outcome.expect("it ends").is_ok() {
            assert_eq!(file, contents(version), "seed {seed}");
            finished += 1;
        }
    }
    assert!(finished > 1000 && resumed > 1000, "{finished} finished, {resumed} resumed");
}

#[test]
fn a_success_that_is_not_the_file_replaces_nothing() {
    let server = serve(|exchange| exchange.reply(exchange.target()[1..].parse().unwrap(), &[], ""));
    let (_folder, path) = target();
    fs::write(&path, "old").unwrap();
    for request in [
        client().get(server.url("/202")),
        client().get(server.url("/204")),
        client().head(server.url("/200")),
    ] {
        request.download(&path).unwrap_err();
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    }
}

#[cfg(unix)]
#[test]
fn the_side_files_follow_no_link_and_are_as_private_as_the_old_file() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let server = flaky(sample(100, 1), "etag: \"1\"", Arc::new(50.into()));
    for extension in ["okwire-part", "okwire-resume"] {
        let (folder, path) = target();
        fs::write(folder.path().join("other"), "kept").unwrap();
        symlink("other", path.with_added_extension(extension)).unwrap();
        assert_eq!(
            client().get(server.url("/")).download(&path).unwrap_err().kind(),
            ErrorKind::File
        );
        assert_eq!(fs::read_to_string(folder.path().join("other")).unwrap(), "kept");
    }
    let ((_folder, path), once) =
        (target(), builder().retry(RetryPolicy::never()).build().unwrap());
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    fs::write(&path, "key")
        .and_then(|()| fs::set_permissions(&path, PermissionsExt::from_mode(0o400)))
        .unwrap();
    once.get(server.url("/")).download(&path).unwrap_err();
    assert_eq!(mode(&path.with_added_extension("okwire-part")), 0o600);
    once.get(server.url("/")).download(&path).unwrap();
    assert_eq!(mode(&path), 0o400);
}
