//! How long the first calls take after a cache on disk is opened, with few entries and with many.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bench_harness::{Series, Table, interleave};
use okwire_blocking::cache::CacheStatus;
use okwire_blocking::{Client, disk_cache};

use crate::origin::Origin;

const COUNTS: [usize; 2] = [10, 100_000];

pub fn table(rounds: usize) -> Result<Table> {
    let origin = Origin::start(1 << 10)?;
    let get = |client: &Client, index: usize, expected| {
        let response = client.get(format!("http://{}/{index}", origin.address)).send()?;
        ensure!(response.cache_status() == Some(expected), "expected {expected:?}");
        Ok(response.bytes().map(drop)?)
    };
    let mut folders = Vec::new();
    for count in COUNTS {
        let folder = tempfile::tempdir()?;
        let client = open(folder.path())?;
        (0..count).try_for_each(|index| get(&client, index, CacheStatus::Miss))?;
        folders.push(folder);
    }

    let mut unseen = COUNTS[1];
    let results = interleave(&folders, rounds, |folder| {
        // The last client's threads let go of the folder.
        std::thread::sleep(Duration::from_millis(200));
        let start = Instant::now();
        let client = open(folder.path())?;
        get(&client, 7, CacheStatus::Hit)?;
        let hit = start.elapsed();
        unseen += 1;
        get(&client, unseen, CacheStatus::Miss)?;
        let stored = start.elapsed();
        get(&client, unseen, CacheStatus::Hit)?;
        client.cache().map(|cache| cache.size()).transpose()?;
        Ok([hit, stored, start.elapsed()])
    });
    let mut table =
        Table::new(["entries", "ms to the first hit", "to a stored miss", "to the survey's end"]);
    for (count, samples) in COUNTS.into_iter().zip(results) {
        let samples = samples?;
        let millis = |column: usize| {
            Series::of(&samples, |times| times[column].as_secs_f64() * 1e3).with_spread()
        };
        table.row(vec![count.to_string(), millis(0), millis(1), millis(2)]);
    }
    Ok(table)
}

fn open(folder: &Path) -> Result<Client> {
    Ok(okwire_blocking::builder().cache(disk_cache(folder, 1 << 30)?).build()?)
}
