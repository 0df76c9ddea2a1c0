//! OkHttp, in one JVM that runs `Driver.java`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use super::{Client, Outcome, Response};
use crate::scenario::{Request, Scenario};
use crate::stage::Stage;

/// Where Debian's `libokhttp-java` puts them.
const JARS: &str = "/usr/share/java/okhttp.jar:/usr/share/java/okio.jar";

pub struct OkHttp {
    java: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl OkHttp {
    pub fn start(root: &Path) -> Self {
        let mut command = Command::new("java");
        command.args(["-XX:TieredStopAtLevel=1", "-cp", JARS]);
        command.arg(Path::new(crate::HERE).join("Driver.java")).arg(root);
        let java = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut java = java.expect("the comparison needs a JDK");
        Self { answers: BufReader::new(java.stdout.take().unwrap()).lines(), java }
    }

    fn command(&mut self, fields: &[&str], more: &[String]) {
        let fields: Vec<_> =
            fields.iter().copied().chain(more.iter().map(String::as_str)).collect();
        writeln!(self.java.stdin.as_ref().unwrap(), "{}", fields.join("\t")).unwrap();
    }
}

impl Client for OkHttp {
    fn name(&self) -> &'static str {
        "okhttp"
    }

    fn begin(&mut self, scenario: &Scenario, stage: &Stage, folder: &Path) {
        let port = stage.proxy_port().to_string();
        self.command(&["client", folder.to_str().unwrap(), &port], &scenario.options);
    }

    fn call(&mut self, Request { method, url, headers, body, shown }: &Request) -> Outcome {
        let headers: Vec<_> =
            headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        self.command(&["call", method, url, body, shown], &headers);
        let answer = self.answers.next().expect("the JVM has ended").unwrap();
        let fields: Vec<_> = answer.split('\t').collect();
        let response = match fields[1..] {
            [status, shown, hex] => {
                let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
                let body = (0..hex.len()).step_by(2).map(byte).collect();
                Some(Response { status: status.parse().unwrap(), shown: shown.into(), body })
            }
            _ => None,
        };
        Outcome { response, events: fields[0].split(' ').map(String::from).collect() }
    }
}

impl Drop for OkHttp {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        _ = self.java.wait();
    }
}
