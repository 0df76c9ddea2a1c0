//! Runs the examples as their users do, against local servers.

mod features;
mod fetch;
mod fetch_connection;
mod nacos;
mod programs;

use std::io::Write;
use std::process::{Command, Stdio};

use okwire_testkit::{Authority, Exchange, Protocol, Server, Transport};
use tempfile::NamedTempFile;

/// What a program left behind.
struct Run {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Run {
    /// Its standard output, provided that it succeeded.
    #[track_caller]
    fn success(&self) -> &str {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        &self.stdout
    }

    /// Asserts that it exited 1 with a complaint that mentions `cause`.
    #[track_caller]
    fn failed_with(&self, cause: &str) {
        assert_eq!(self.code, Some(1), "{}", self.stderr);
        assert!(self.stderr.contains(cause), "{cause:?} is not in {:?}", self.stderr);
    }
}

fn run(example: &str, arguments: &[&str]) -> Run {
    run_with_input(example, arguments, "")
}

fn run_with_input(example: &str, arguments: &[&str], input: &str) -> Run {
    run_with(example, arguments, input, &[])
}

/// Of the environment's proxy variables it sees only those that are given here.
fn run_with(example: &str, arguments: &[&str], input: &str, variables: &[(&str, &str)]) -> Run {
    let program = std::env::current_exe().unwrap().with_file_name("../examples").join(example);
    let output = Command::new(program)
        .args(arguments)
        .env_clear()
        .envs(
            std::env::vars_os()
                .filter(|(name, _)| !name.to_string_lossy().to_lowercase().ends_with("_proxy")),
        )
        .envs(variables.iter().copied())
        .stdin(Stdio::from(file_of(input).reopen().unwrap()))
        .output()
        .expect("`cargo test` builds the examples, unless `--test` narrows it");
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn file_of(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(contents.as_ref()).unwrap();
    file
}

fn path_of(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

fn roots() -> NamedTempFile {
    file_of(Authority::trusted().pem())
}

/// Larger than any buffer on the way, and different throughout.
fn large_text() -> String {
    (0..500_000).map(|line| format!("{line}\n")).collect()
}

fn serve(tls: bool, handler: impl Fn(&mut Exchange) + Send + Sync + 'static) -> Server {
    Server::start(Transport { protocol: Protocol::Http1, tls }, handler)
}

/// Answers most requests with their own target.
fn site(tls: bool) -> Server {
    serve(tls, |exchange| match exchange.target().to_owned().as_str() {
        "/missing" => exchange.reply(404, &[("x-reason", "gone")], "no such page"),
        "/moved" => exchange.reply(302, &[("location", "/zipped")], ""),
        "/zipped" => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            encoder.write_all(b"unzipped").unwrap();
            exchange.reply(200, &[("content-encoding", "gzip")], encoder.finish().unwrap());
        }
        "/large" => exchange.ok(large_text()),
        "/cut" => {
            exchange.start(200, &[("content-length", "100")]);
            exchange.write("half");
        }
        "/silent" => exchange.wait_for_hang_up(),
        target => exchange.ok(target),
    })
}
