//! Choosing what to run, running it in turns, and summing up the rounds.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::figure;

/// The command line that suites have in common.
#[derive(clap::Args)]
pub struct Options {
    /// Run the workloads whose names hold all the words of one of these, such as h1-tiny or tls-1mib
    pub workloads: Vec<String>,
    /// Run the clients whose names hold one of these
    #[arg(short, long, value_delimiter = ',')]
    pub clients: Vec<String>,
    /// Take fewer and shorter rounds and, if no workload is named, only the main ones
    #[arg(short, long)]
    pub quick: bool,
    /// Rounds for each workload [default: 5; quick: 3]
    #[arg(short, long)]
    pub rounds: Option<std::num::NonZeroUsize>,
    /// Timed seconds for each client in each round [default: 1; quick: 0.25]
    #[arg(short, long)]
    pub seconds: Option<f64>,
    /// Print the names of the chosen workloads and stop
    #[arg(short, long)]
    pub list: bool,
}

impl Options {
    pub fn rounds(&self) -> usize {
        self.rounds.map_or(if self.quick { 3 } else { 5 }, usize::from)
    }

    pub fn duration(&self) -> Result<Duration> {
        let seconds = self.seconds.unwrap_or(if self.quick { 0.25 } else { 1.0 });
        Duration::try_from_secs_f64(seconds).context("--seconds")
    }

    /// Whether to run a workload. `main` says that it belongs to the quick form.
    pub fn wants_workload(&self, name: &str, main: bool) -> bool {
        if self.workloads.is_empty() {
            return main || !self.quick;
        }
        let has_word = |word| name.split('-').any(|own| own == word);
        self.workloads.iter().any(|filter| filter.split('-').all(has_word))
    }

    pub fn wants_client(&self, name: &str) -> bool {
        self.clients.is_empty() || self.clients.iter().any(|filter| name.contains(filter))
    }
}

/// The programs of this workspace whose names start with `prefix`, in the order of their names.
pub fn programs(prefix: &str) -> Result<Vec<PathBuf>> {
    let mut programs = Vec::new();
    for entry in std::env::current_exe()?.with_file_name("").read_dir()? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_name().to_string_lossy().starts_with(prefix) && path.extension().is_none() {
            programs.push(path);
        }
    }
    programs.sort();
    Ok(programs)
}

/// Runs a child and returns what it printed, or its complaint.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output =
        command.output().with_context(|| format!("running {:?}", command.get_program()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} ({})", complaint.trim(), output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Measures every contender once in each round, so that a change in the machine's mood hits all
/// alike. Each round starts one contender later. A contender that fails takes no further part.
pub fn interleave<C, S>(
    contenders: &[C],
    rounds: usize,
    mut measure: impl FnMut(&C) -> Result<S>,
) -> Vec<Result<Vec<S>>> {
    let mut results: Vec<_> = contenders.iter().map(|_| Ok(Vec::new())).collect();
    for round in 0..rounds {
        for index in (0..contenders.len()).map(|turn| (round + turn) % contenders.len()) {
            let Ok(samples) = &mut results[index] else { continue };
            match measure(&contenders[index]) {
                Ok(sample) => samples.push(sample),
                Err(error) => results[index] = Err(error),
            }
        }
    }
    results
}

/// One figure from each round.
pub struct Series(Vec<f64>);

impl Series {
    pub fn of<S>(samples: &[S], figure: impl Fn(&S) -> f64) -> Self {
        Self(samples.iter().map(figure).collect())
    }

    /// This divided by `other`, round by round.
    pub fn over(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(above, below)| above / below).collect())
    }

    pub fn median(&self) -> f64 {
        let sorted = self.sorted();
        sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
    }

    /// The median, and half the distance from the lowest round to the highest: `4.71 ±3%`.
    pub fn with_spread(&self) -> String {
        let (sorted, median) = (self.sorted(), self.median());
        let spread = (sorted[sorted.len() - 1] - sorted[0]) / 2.0 / median;
        format!("{} ±{:.0}%", figure(median), spread * 100.0)
    }

    fn sorted(&self) -> Vec<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
    }
}
