//! The files in `scenarios/`: what the servers answer, what is asked of them, and what came of it.

use std::fmt;

use crate::stage::Stage;

const OPTIONS: [&str; 9] = [
    "cache",
    "cookies",
    "login",
    "stubborn-login",
    "proxy",
    "no-redirects",
    "impatience",
    "events",
    "all-headers",
];

#[derive(Default)]
pub struct Scenario {
    pub name: String,
    pub options: Vec<String>,
    pub replies: Vec<String>,
    pub calls: Vec<Call>,
}

pub struct Call {
    pub line: String,
    /// okwire's, then those of the clients that differ.
    pub records: Vec<Record>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Record {
    pub client: String,
    pub reason: String,
    pub story: String,
}

/// A call with its placeholders filled in.
#[derive(Default)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
    /// The response's header to report.
    pub shown: String,
}

pub fn parse(text: &str) -> Vec<Scenario> {
    let mut scenarios = Vec::<Scenario>::new();
    for line in text.lines().filter(|line| !line.is_empty()) {
        let (word, rest) = line.trim_start().split_once(' ').expect(line);
        if word == "#" {
            scenarios.push(Scenario { name: rest.into(), ..Scenario::default() });
            continue;
        }
        let scenario = scenarios.last_mut().expect(line);
        match word {
            "with" => {
                assert!(rest.split(' ').all(|option| OPTIONS.contains(&option)), "{line}");
                scenario.options = rest.split(' ').map(String::from).collect();
            }
            "reply" => scenario.replies.push(rest.into()),
            "call" => scenario.calls.push(Call { line: rest.into(), records: Vec::new() }),
            client => {
                let explained = rest.strip_prefix('(').and_then(|rest| rest.split_once(") "));
                let (reason, story) = explained.unwrap_or(("", rest));
                let record =
                    Record { client: client.into(), reason: reason.into(), story: story.into() };
                scenario.calls.last_mut().expect(line).records.push(record);
            }
        }
    }
    scenarios
}

pub fn print(scenarios: &[Scenario]) -> String {
    scenarios.iter().map(Scenario::to_string).collect::<Vec<_>>().join("\n")
}

/// Splits `first | name: value | …`.
pub fn fields(line: &str) -> (&str, impl Iterator<Item = (&str, &str)> + Clone) {
    let mut parts = line.split(" | ");
    (parts.next().unwrap(), parts.map(|field| field.split_once(": ").expect(field)))
}

impl Scenario {
    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|it| it == option)
    }
}

impl Call {
    pub fn request(&self, stage: &Stage) -> Request {
        let line = stage.expand(&self.line);
        let (first, fields) = fields(&line);
        let (method, url) = first.split_once(' ').expect(first);
        let mut request = Request { method: method.into(), url: url.into(), ..Request::default() };
        for (name, value) in fields {
            match name {
                "body" => {
                    request.body = value.into();
                    request.headers.push(("Content-Type".into(), "text/plain".into()));
                }
                "show" => request.shown = value.into(),
                "await" => {}
                _ => request.headers.push((name.into(), value.into())),
            }
        }
        request
    }

    /// Whether a client may send its request after it has returned.
    pub fn awaits_request(&self) -> bool {
        fields(&self.line).1.any(|(name, _)| name == "await")
    }
}

impl Record {
    /// A reason holds only for the story that it was given for.
    pub fn take_reason_from(&mut self, recorded: &[Self]) {
        let same = recorded.iter().find(|it| it.client == self.client && it.story == self.story);
        self.reason = same.map(|it| it.reason.clone()).unwrap_or_default();
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# {}", self.name)?;
        if !self.options.is_empty() {
            writeln!(f, "with {}", self.options.join(" "))?;
        }
        self.replies.iter().try_for_each(|reply| writeln!(f, "reply {reply}"))?;
        for call in &self.calls {
            writeln!(f, "call {}", call.line)?;
            call.records.iter().try_for_each(|record| writeln!(f, "{record}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason.as_str() {
            "" => write!(f, "  {} {}", self.client, self.story),
            reason => write!(f, "  {} ({reason}) {}", self.client, self.story),
        }
    }
}
