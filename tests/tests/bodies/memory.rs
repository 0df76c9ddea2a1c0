//! Large bodies pass through little memory. `tests/bench` does the same with a gigabyte.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::process::Command;
use std::{env, io};

use okwire::{Compression, Multipart};
use okwire_testkit::Nginx;

use crate::{Node, client};

const LENGTH: u64 = 128 << 20;

fn peak_megabytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() >> 10
}

#[test]
fn large_bodies_stream() {
    // The peak is the whole process's, so the test needs one of its own.
    if env::var_os("OKWIRE_ALONE").is_none() {
        let mut alone = Command::new(env::current_exe().unwrap());
        let output = alone
            .args(["--exact", "memory::large_bodies_stream"])
            .env("OKWIRE_ALONE", "1")
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("1 passed"), "{report}");
    }
    let Some(node) = Node::start() else { return };
    let Some(nginx) = Nginx::start("location /coded { add_header content-encoding zstd; }") else {
        return;
    };
    nginx.publish("coded", zstd::encode_all(&vec![0; 1 << 20][..], 1).unwrap().repeat(128));
    File::create(nginx.file("zeros")).unwrap().set_len(LENGTH).unwrap();
    let (client, copy, before) = (client(), nginx.file("copy"), peak_megabytes());

    let download =
        client.clone().into_mode::<okwire::driver::Async>().get(nginx.url(false, "/zeros"));
    assert_eq!(smol::block_on(download.download(&copy)).unwrap().length, LENGTH);
    let upload =
        || client.post(node.url("/digest")).multipart(Multipart::new().file("file", &copy));
    let sent: serde_json::Value = upload().send().unwrap().json().unwrap();
    assert!(sent["length"].as_u64() > Some(LENGTH));
    upload().compress(Compression::Zstd).send().unwrap().error_for_status().unwrap();
    let mut coded = client.get(nginx.url(false, "/coded")).send().unwrap();
    assert_eq!(io::copy(&mut coded, &mut io::sink()).unwrap(), LENGTH);

    let growth = peak_megabytes() - before;
    assert!(growth < 32, "the peak grew by {growth} MB");
}
