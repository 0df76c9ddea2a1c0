//! One call in one line: the requests that it made, and what it returned.

use crate::clients::Outcome;
use crate::scenario::Scenario;
use crate::stage::Heard;

/// Each client has its own of these on every request. One scenario, with `all-headers`, shows them.
const HABITS: [&str; 5] =
    ["accept", "accept-encoding", "connection", "proxy-connection", "user-agent"];

/// The events that OkHttp 3.13 has too. A `Start` that its `End` follows at once is written as one word.
const PAIRS: [&str; 7] = [
    "dns",
    "secureConnect",
    "connect",
    "requestHeaders",
    "requestBody",
    "responseHeaders",
    "responseBody",
];
const SINGLES: [&str; 6] = [
    "callStart",
    "callEnd",
    "callFailed",
    "connectFailed",
    "connectionAcquired",
    "connectionReleased",
];

pub fn tell(scenario: &Scenario, heard: &[Heard], outcome: &Outcome) -> String {
    let result = match &outcome.response {
        None => "error".into(),
        Some(response) => {
            let shown = Some(&response.shown).filter(|shown| !shown.is_empty());
            let shown = shown.map(|shown| format!(" [{shown}]")).unwrap_or_default();
            format!("{}{shown}{}", response.status, quote(&response.body))
        }
    };
    if scenario.has("events") {
        return format!("{} => {result}", events(&outcome.events));
    }
    let requests: Vec<_> = heard.iter().map(|request| describe(scenario, request)).collect();
    let runs: Vec<_> = requests
        .chunk_by(PartialEq::eq)
        .map(
            |run| {
                if run.len() == 1 { run[0].clone() } else { format!("{} x{}", run[0], run.len()) }
            },
        )
        .collect();
    format!("{} => {result}", if runs.is_empty() { "nothing".into() } else { runs.join(" -> ") })
}

fn describe(scenario: &Scenario, request: &Heard) -> String {
    let Heard { server, method, target, headers, body } = request;
    let is_plain = |name: &str, value: &str| match name {
        "host" => *server == "proxy" || value.starts_with(&format!("{server}.okwire.test:")),
        "content-length" => !body.is_empty(),
        "content-type" => !body.is_empty() && value == "text/plain",
        _ => HABITS.contains(&name) && !scenario.has("all-headers"),
    };
    let mut shown: Vec<_> = headers.iter().filter(|(name, value)| !is_plain(name, value)).collect();
    shown.sort_by_key(|(name, _)| name);
    // A user agent's version, and the codings of a curl, depend on the build.
    let shown: Vec<_> = shown
        .iter()
        .map(|(name, value)| match name.as_str() {
            "user-agent" => format!("{name}: {}", value.split('/').next().unwrap()),
            "accept-encoding" => {
                format!("{name}: {}", value.split(", ").take(2).collect::<Vec<_>>().join(", "))
            }
            _ => format!("{name}: {value}"),
        })
        .collect();
    let shown = if shown.is_empty() { String::new() } else { format!(" [{}]", shown.join(" | ")) };
    let space = if *server == "proxy" { " " } else { "" };
    format!("{method} {{{server}}}{space}{target}{shown}{}", quote(body))
}

fn quote(body: &[u8]) -> String {
    match str::from_utf8(body) {
        Ok("") => String::new(),
        Ok(text) if !text.contains(char::is_control) => format!(" {text:?}"),
        _ => " (coded bytes)".into(),
    }
}

fn events(names: &[String]) -> String {
    let is_shared = |name: &&str| {
        let stem = name.strip_suffix("Start").or(name.strip_suffix("End"));
        SINGLES.contains(name) || stem.is_some_and(|stem| PAIRS.contains(&stem))
    };
    let line = names.iter().map(String::as_str).filter(is_shared).collect::<Vec<_>>().join(" ");
    PAIRS.iter().fold(line, |line, stem| line.replace(&format!("{stem}Start {stem}End"), stem))
}
