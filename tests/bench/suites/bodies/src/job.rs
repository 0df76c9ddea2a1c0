//! What a client is asked to do, and how that is measured.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};

pub const GIB: usize = 1 << 30;

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub work: Work,
    pub address: String,
    /// What is uploaded, or where a download goes.
    pub file: PathBuf,
    pub duration: Duration,
}

/// One operation. It yields a count of bytes, which must be its `length`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Work {
    /// Streams a body that decodes to this length.
    Decode { coding: Coding, length: usize },
    /// Posts two fields and a file, and reads the empty answer.
    Multipart { length: usize },
    /// Saves a body, and waits until it is on the disk.
    Download { length: usize },
    /// Sends a batch of binary messages and reads them back.
    Echo { length: usize, batch: usize },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Coding {
    Gzip,
    Brotli,
    Zstd,
}

#[derive(Serialize, Deserialize)]
pub struct Sample {
    /// Microseconds for one operation, over all threads.
    pub cpu: f64,
    pub per_second: f64,
    pub peak_megabytes: f64,
}

impl Work {
    pub fn bytes(self) -> usize {
        match self {
            Self::Decode { length, .. }
            | Self::Multipart { length }
            | Self::Download { length } => length,
            Self::Echo { length, batch } => length * batch,
        }
    }

    /// Done once, with no warm-up.
    pub fn is_huge(self) -> bool {
        self.bytes() >= GIB
    }
}

impl Coding {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Brotli => "br",
            Self::Zstd => "zstd",
        }
    }
}

impl Job {
    pub fn url(&self) -> String {
        let scheme = if matches!(self.work, Work::Echo { .. }) { "ws" } else { "http" };
        format!("{scheme}://{}/", self.address)
    }

    pub async fn measure(
        &self,
        mut operation: impl AsyncFnMut() -> Result<usize>,
    ) -> Result<Sample> {
        let mut sample = None;
        let spans = if self.work.is_huge() {
            &[Duration::ZERO][..]
        } else {
            &[self.duration / 5, self.duration]
        };
        for &span in spans {
            let (started, cpu_before, mut count) = (Instant::now(), cpu_micros()?, 0.0);
            while count == 0.0 || started.elapsed() < span {
                let bytes = operation().await?;
                ensure!(bytes == self.work.bytes(), "an operation moved {bytes} bytes");
                count += 1.0;
            }
            sample = Some(Sample {
                cpu: (cpu_micros()? - cpu_before) / count,
                per_second: count / started.elapsed().as_secs_f64(),
                peak_megabytes: bench_measure::peak_megabytes()?,
            });
        }
        Ok(sample.expect("there is a span"))
    }
}

fn cpu_micros() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64)
}
