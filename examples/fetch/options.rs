//! The command line, in curl's spellings.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// Fetches URLs on one client, follows redirects, decodes, and writes the bodies to standard output.
///
/// Exits 0 if every call got a whole response of any status, and 1 otherwise.
#[derive(clap::Parser)]
#[command(name = "fetch", args_override_self = true)]
pub struct Options {
    /// Without a scheme it is http; with --servers, a path
    #[arg(required = true, value_name = "URL")]
    pub urls: Vec<String>,

    /// The method [default: GET, or POST with a body]
    #[arg(short = 'X', long = "request")]
    pub method: Option<okwire::Method>,

    /// Add a header: 'Name: value', or 'Name;' for an empty one, or @FILE for one on each line
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    pub headers: Vec<String>,

    /// The body, as it is; @- reads standard input. Several are joined by &
    #[arg(long, value_name = "TEXT|@FILE", allow_hyphen_values = true)]
    pub data_binary: Vec<OsString>,

    /// A field of a multipart form: NAME=TEXT, NAME=@FILE or NAME=<FILE, then ;type=… or ;filename=…
    #[arg(short = 'F', long, value_name = "FIELD", conflicts_with = "data_binary")]
    pub form: Vec<String>,

    /// Write the final response's head before its body
    #[arg(short, long, alias = "show-headers")]
    pub include: bool,

    /// Write to a file: the first -o is for the first URL, and so on
    #[arg(short, long = "output", value_name = "FILE")]
    pub outputs: Vec<PathBuf>,

    /// Show events and timings on standard error
    #[arg(short, long)]
    pub verbose: bool,

    /// The limit for each call as a whole, such as 2.5; 0 is no limit
    #[arg(short, long, value_name = "SECONDS", value_parser = seconds)]
    pub max_time: Option<Duration>,

    /// Run the calls at the same time. Bodies still come out whole and in order
    #[arg(short = 'Z', long)]
    pub parallel: bool,

    /// Send the paths to these servers, moving on when one fails
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    pub servers: Vec<String>,

    #[command(flatten)]
    pub connection: crate::connection::ConnectionOptions,

    #[command(flatten)]
    pub memory: crate::memory::Memory,

    #[command(flatten)]
    _always_on: AlwaysOn,
}

/// What curl has to be told, and people type out of habit.
#[derive(clap::Args)]
struct AlwaysOn {
    #[arg(short = 'L', long, hide = true)]
    location: bool,
    #[arg(short, long, hide = true)]
    silent: bool,
    #[arg(short = 'S', long, hide = true)]
    show_error: bool,
    #[arg(long, hide = true)]
    compressed: bool,
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.trim().parse()?)?)
}
