//! What is kept from one call, and one run, to the next: cookies and the cache.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use okwire::{Builder, CookieJar};

use crate::setup::read;

const CACHE_SIZE: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct Memory {
    /// Send these cookies ('a=1; b=2'), or those of a file in curl's format
    #[arg(short = 'b', long = "cookie", value_name = "PAIRS|FILE")]
    cookies: Vec<String>,

    /// Write all cookies to this file at the end; - is standard output
    #[arg(short = 'c', long, value_name = "FILE")]
    cookie_jar: Option<PathBuf>,

    /// Keep an HTTP cache of up to 1 GiB in this folder
    #[arg(long, value_name = "FOLDER")]
    cache_dir: Option<PathBuf>,

    #[arg(skip)]
    jar: CookieJar,
}

impl Memory {
    pub fn apply(&self, mut builder: Builder) -> Result<Builder> {
        for argument in &self.cookies {
            match argument.as_str() {
                pairs if pairs.contains('=') => builder = builder.default_header("cookie", pairs),
                "" => {}
                "-" => self.jar.import(read("-")?)?,
                // As in curl this is no failure: `-b FILE -c FILE` has no file on its first run.
                file => {
                    if !self.jar.load(file)? && self.cookie_jar.as_deref() != Some(Path::new(file))
                    {
                        eprintln!("fetch: there is no cookie file {file}");
                    }
                }
            }
        }
        if let Some(folder) = &self.cache_dir {
            builder = builder.cache(okwire_smol::disk_cache(folder, CACHE_SIZE)?);
        }
        Ok(builder.cookies(self.jar.clone()))
    }

    pub fn save(&self) -> Result<()> {
        match &self.cookie_jar {
            Some(file) if file == "-" => Ok(std::io::stdout().write_all(&self.jar.export())?),
            Some(file) => Ok(self.jar.save(file)?),
            None => Ok(()),
        }
    }
}
