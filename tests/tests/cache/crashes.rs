//! Another process, which is this test program again, writes to the cache and comes to grief.
#![cfg(unix)]

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use okwire::cache::{CacheMode, CacheStatus};
use tempfile::tempdir;

use crate::{bytes_in, check, client_in, close, files, get, server};

const PATHS: [&str; 6] = ["/300", "/20000", "/40000", "/300000", "/700000/a", "/700000/b"];
/// Too small for them all, so that kills strike evictions too.
const SIZE: u64 = 1_600_000;

/// A command that runs one test of this program as a child, after some lines of shell.
fn child(test: &str, shell: &str, folder: &Path, base: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{shell} exec \"$0\" --exact --nocapture crashes::{test}")]);
    command.arg(env::current_exe().unwrap()).env("CHILD_FOLDER", folder).env("CHILD_BASE", base);
    command
}

fn as_child() -> Option<(String, String)> {
    env::var("CHILD_FOLDER").ok().zip(env::var("CHILD_BASE").ok())
}

#[test]
fn two_hundred_kills_during_writes_leave_no_wrong_body() {
    if let Some((folder, base)) = as_child() {
        let client = &client_in(folder, SIZE);
        // It ends by a kill, or by a panic when its parent's server has gone.
        return thread::scope(|scope| {
            for path in PATHS {
                let url = format!("{base}{path}");
                let reload = move || client.get(&url).cache_mode(CacheMode::Reload).send();
                scope.spawn(move || {
                    loop {
                        reload().unwrap().bytes().unwrap();
                        println!("wrote");
                    }
                });
            }
        });
    }
    let (server, folder) = (server(), tempdir().unwrap());
    let (mut hits, mut interrupted) = (0, 0);
    for round in 0..200 {
        let test = "two_hundred_kills_during_writes_leave_no_wrong_body";
        let mut writer =
            child(test, "", folder.path(), &server.url("")).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(writer.stdout.take().unwrap()).lines().map(Result::unwrap);
        lines.by_ref().filter(|line| line.ends_with("wrote")).nth(round % 12).unwrap();
        thread::sleep(Duration::from_micros(round as u64 * 37 % 3000));
        writer.kill().unwrap();
        writer.wait().unwrap();

        let left = files(&folder).len();
        let client = client_in(&folder, u64::MAX);
        assert_eq!(client.cache().unwrap().size().unwrap(), bytes_in(&folder));
        interrupted += usize::from(files(&folder).len() < left);
        for path in PATHS {
            let response =
                client.get(server.url(path)).cache_mode(CacheMode::OnlyIfCached).send().unwrap();
            if response.status() == 200 {
                hits += usize::from(check(response) == CacheStatus::Hit);
            }
        }
        assert_eq!(client.cache().unwrap().stats().store_errors, 0, "a kill damaged an entry");
        close(client, &folder);
    }
    println!("{hits} bodies were checked; {interrupted} kills left half-written files");
    assert!(hits >= 200 && interrupted > 0);
}

#[test]
fn a_disk_that_refuses_writes_gives_misses() {
    if let Some((folder, base)) = as_child() {
        let client = client_in(&folder, 64 << 20);
        for path in ["/20000", "/3000000", "/20000", "/3000000"] {
            assert_eq!(get(&client, &format!("{base}{path}")), CacheStatus::Miss);
        }
        assert_eq!(client.cache().unwrap().stats().abandoned_writes, 4);
        return assert_eq!(files(folder).len(), 0);
    }
    let (server, folder) = (server(), tempdir().unwrap());
    let (test, limit) = ("a_disk_that_refuses_writes_gives_misses", "trap '' XFSZ; ulimit -f 8;");
    let output = child(test, limit, folder.path(), &server.url("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(server.requests().len(), 4);
}
