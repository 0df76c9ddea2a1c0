//! Makes the calls in `scenarios/` with okwire, OkHttp and curl, and fails unless each does what is
//! recorded there, and each difference has its reason in the docs. See README.md.

mod clients;
mod scenario;
mod stage;
mod story;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clients::{Client, Curl, OkHttp, Okwire};
use okwire_testkit::{Authority, eventually};
use scenario::{Record, Scenario};
use stage::Stage;
use tempfile::TempDir;

const HERE: &str = env!("CARGO_MANIFEST_DIR");
/// A reason is the first cell of a table's row in one of these.
const PAGES: [&str; 2] = ["README.md", "../../docs/coming-from-okhttp.md"];

fn main() -> ExitCode {
    let rewrites = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => false,
        [flag] if flag == "--record" => true,
        _ => {
            eprintln!("Usage: okwire-compare [--record]");
            return ExitCode::FAILURE;
        }
    };
    let folder = TempDir::with_prefix("okwire-").unwrap();
    let root = folder.path().join("root.pem");
    fs::write(&root, Authority::trusted().pem()).unwrap();
    let (okwire, okhttp, curl) = (Okwire::default(), OkHttp::start(&root), Curl::new(&root));
    let mut clients: [Box<dyn Client>; 3] = [Box::new(okwire), Box::new(okhttp), Box::new(curl)];
    let pages = PAGES.map(|page| fs::read_to_string(Path::new(HERE).join(page)).unwrap()).concat();

    let (mut scenarios, mut calls, mut differences, mut faults) = (0, 0, 0, 0);
    for file in scenario_files() {
        let mut all = scenario::parse(&fs::read_to_string(&file).unwrap());
        for scenario in &mut all {
            let observed = observe(scenario, &mut clients);
            for (call, mut records) in scenario.calls.iter_mut().zip(observed) {
                records.iter_mut().for_each(|record| record.take_reason_from(&call.records));
                let is_explained =
                    |record: &Record| pages.contains(&format!("\n| {} |", record.reason));
                let has_changed = !rewrites && records != call.records;
                if has_changed || !records[1..].iter().all(is_explained) {
                    let why = if has_changed { "is not as recorded" } else { "lacks a reason" };
                    println!("{}: {} {why}. Now:", scenario.name, call.line);
                    records.iter().for_each(|record| println!("{record}"));
                    faults += 1;
                }
                (calls, differences) = (calls + 1, differences + records.len() - 1);
                call.records = records;
            }
        }
        scenarios += all.len();
        if rewrites {
            fs::write(file, scenario::print(&all)).unwrap();
        }
    }
    println!("{scenarios} scenarios, {calls} calls, {differences} differences, {faults} faults");
    if faults == 0 && calls > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn scenario_files() -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(HERE).join("scenarios")).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// For each call, the first client's story and those that differ from it.
fn observe(scenario: &Scenario, clients: &mut [Box<dyn Client>]) -> Vec<Vec<Record>> {
    let mut observed = vec![Vec::<Record>::new(); scenario.calls.len()];
    for client in clients.iter_mut().filter(|client| client.can_play(scenario)) {
        let (stage, folder) = (Stage::set(scenario), TempDir::with_prefix("okwire-").unwrap());
        client.begin(scenario, &stage, folder.path());
        for (call, records) in scenario.calls.iter().zip(&mut observed) {
            let outcome = client.call(&call.request(&stage));
            eventually("the request arrives", || !call.awaits_request() || stage.has_heard());
            let story = stage.abbreviate(&story::tell(scenario, &stage.take_heard(), &outcome));
            if records.first().is_none_or(|ours| ours.story != story) {
                records.push(Record { client: client.name().into(), reason: String::new(), story });
            }
        }
    }
    observed
}
