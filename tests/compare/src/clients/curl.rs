//! curl, a process for each call.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Client, Outcome, Response};
use crate::scenario::{Request, Scenario};
use crate::stage::Stage;

const ALWAYS: &str = "--disable --silent --globoff --compressed --proto =http,https --output body";

pub struct Curl {
    root: PathBuf,
    folder: PathBuf,
    flags: String,
}

impl Curl {
    pub fn new(root: &Path) -> Self {
        Self { root: root.into(), folder: PathBuf::new(), flags: String::new() }
    }
}

impl Client for Curl {
    fn name(&self) -> &'static str {
        "curl"
    }

    fn can_play(&self, scenario: &Scenario) -> bool {
        !["cache", "events", "stubborn-login"].iter().any(|option| scenario.has(option))
    }

    fn begin(&mut self, scenario: &Scenario, stage: &Stage, folder: &Path) {
        let route = match scenario.has("proxy") {
            true => {
                format!("--proxy 127.0.0.1:{} --proxy-anyauth -U user:pass", stage.proxy_port())
            }
            false => "--connect-to ::127.0.0.1:".into(),
        };
        let flags = scenario.options.iter().map(|option| match &**option {
            "cookies" => " --cookie jar --cookie-jar jar",
            "login" => " --anyauth --user user:pass",
            "no-redirects" => " --no-location",
            "impatience" => " --max-time 1",
            _ => "",
        });
        self.flags =
            format!("{ALWAYS} {route} --location --max-redirs 20{}", flags.collect::<String>());
        self.folder = folder.into();
    }

    fn call(&mut self, Request { method, url, headers, body, shown }: &Request) -> Outcome {
        fs::write(self.folder.join("upload"), body).unwrap();
        fs::write(self.folder.join("body"), "").unwrap();
        let mut command = Command::new(okwire_testkit::find_program("curl").unwrap());
        command.env_clear().current_dir(&self.folder).args(self.flags.split(' '));
        command.arg("--cacert").arg(&self.root);
        // `--request` would force its method on every redirect, so it is the last resort.
        match method.as_str() {
            "GET" => &mut command,
            "HEAD" => command.arg("--head"),
            "POST" => command.args(["--data-binary", "@upload"]),
            "PUT" => command.args(["--upload-file", "upload", "--header", "Expect:"]),
            _ if body.is_empty() => command.args(["--request", method]),
            _ => command.args(["--request", method, "--data-binary", "@upload"]),
        };
        for (name, value) in headers {
            command.args(["--header", &format!("{name}: {value}")]);
        }
        let report = format!("%{{http_code}}\t%header{{{shown}}}");
        let output = command.args(["--write-out", &report, url]).output().unwrap();
        let response = output.status.success().then(|| {
            let (status, shown) = str::from_utf8(&output.stdout).unwrap().split_once('\t').unwrap();
            // With `--head` it writes the head in place of a body.
            let body = if method == "HEAD" {
                Vec::new()
            } else {
                fs::read(self.folder.join("body")).unwrap()
            };
            Response { status: status.parse().unwrap(), shown: shown.into(), body }
        });
        Outcome { response, events: Vec::new() }
    }
}
