//! The servers of one scenario, fresh for each client. They share one script and one record.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use okwire_testkit::{ClosedPort, Identity, Peer, RawServer};

use crate::scenario::{Scenario, fields};

pub struct Stage {
    servers: [RawServer; 4],
    _closed: ClosedPort,
    script: Arc<Mutex<Script>>,
    /// Each placeholder, and what it stands for.
    names: Vec<(String, String)>,
}

#[derive(Default)]
struct Script {
    /// By path: the replies in order, the last of which repeats.
    replies: HashMap<String, Vec<String>>,
    served: HashMap<String, usize>,
    numbers_bodies: bool,
    heard: Vec<Heard>,
}

/// A request as it arrived.
pub struct Heard {
    pub server: &'static str,
    pub method: String,
    pub target: String,
    /// The names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Stage {
    pub fn set(scenario: &Scenario) -> Self {
        let script = Script { numbers_bodies: scenario.has("cache"), ..Script::default() };
        let script = Arc::new(Mutex::new(script));
        let (closed, mut names) = (ClosedPort::reserve(), Vec::new());
        let mut name = |name: &str, scheme: &str, port: u16| {
            let host = format!("{name}.okwire.test:{port}");
            names.push((format!("{{{name}}}"), format!("{scheme}://{host}")));
            names.push((format!("{{{name}.host}}"), host));
        };
        name("closed", "http", closed.address().port());
        let servers = ["a", "b", "tls", "proxy"].map(|which| {
            let (script, identity) = (script.clone(), (which == "tls").then(Identity::local));
            let server = RawServer::start(identity, move |peer| serve(which, peer, &script));
            name(which, if identity.is_some() { "https" } else { "http" }, server.address().port());
            server
        });
        let (now, hour) = (SystemTime::now(), Duration::from_secs(3600));
        let times =
            [("now", now), ("+1h", now + hour), ("-1h", now - hour), ("-100d", now - 2400 * hour)];
        names.extend(times.map(|(name, at)| (format!("{{{name}}}"), httpdate::fmt_http_date(at))));

        let stage = Self { servers, _closed: closed, script, names };
        for line in &scenario.replies {
            let (path, reply) = line.split_once(' ').expect(line);
            let replies = &mut stage.script.lock().unwrap().replies;
            replies.entry(path.into()).or_default().push(stage.expand(reply));
        }
        stage
    }

    pub fn proxy_port(&self) -> u16 {
        self.servers[3].address().port()
    }

    pub fn expand(&self, text: &str) -> String {
        self.names.iter().fold(text.into(), |text: String, (name, value)| text.replace(name, value))
    }

    pub fn abbreviate(&self, text: &str) -> String {
        self.names.iter().fold(text.into(), |text: String, (name, value)| text.replace(value, name))
    }

    pub fn has_heard(&self) -> bool {
        !self.script.lock().unwrap().heard.is_empty()
    }

    pub fn take_heard(&self) -> Vec<Heard> {
        std::mem::take(&mut self.script.lock().unwrap().heard)
    }
}

fn serve(server: &'static str, peer: &mut Peer, script: &Mutex<Script>) -> io::Result<()> {
    loop {
        let head = peer.read_head()?;
        let mut lines = head.lines();
        let [method, target, _] = lines.next().unwrap().splitn(3, ' ').collect::<Vec<_>>()[..]
        else {
            panic!("not a request: {head}");
        };
        let headers = lines.filter_map(|line| line.split_once(':'));
        let headers =
            headers.map(|(name, value)| (name.to_lowercase(), value.trim().into())).collect();
        let (method, target, body) = (method.to_owned(), target.to_owned(), peer.read_body(&head)?);
        let wants_body = method != "HEAD";
        let (reply, text) =
            script.lock().unwrap().answer(Heard { server, method, target, headers, body });
        match reply.as_str() {
            "close" => return Ok(()),
            "silence" => return peer.wait_for_close(),
            _ => peer.send(encode(&reply, text, wants_body))?,
        }
        if reply.contains("Connection: close") {
            return Ok(());
        }
    }
}

impl Script {
    /// The reply, and a body for it if it gives none. For a cache that body numbers the path's requests.
    fn answer(&mut self, request: Heard) -> (String, String) {
        let path = request.target.split('?').next().unwrap();
        let path = format!("/{}", path.rsplit('/').next().unwrap());
        let served = self.served.entry(path.clone()).or_default();
        let reply = self.replies.get(&path).and_then(|all| all.get(*served).or(all.last()));
        *served += 1;
        self.heard.push(request);
        let body = if self.numbers_bodies { format!("#{served}") } else { "text".into() };
        (reply.map_or("200", String::as_str).into(), body)
    }
}

fn encode(reply: &str, text: String, wants_body: bool) -> Vec<u8> {
    let (status, fields) = fields(reply);
    let field = |wanted| fields.clone().find(|(name, _)| *name == wanted).map(|(_, value)| value);
    let text = field("body").map_or(text, |body| body.replace("\\n", "\r\n"));
    let mut body = Vec::new();
    match field("Content-Encoding") {
        Some("gzip") => GzEncoder::new(&mut body, Compression::fast()).write_all(text.as_bytes()),
        Some("deflate") => {
            ZlibEncoder::new(&mut body, Compression::fast()).write_all(text.as_bytes())
        }
        _ => body.write_all(text.as_bytes()),
    }
    .unwrap();

    let interim = field("interim").map(|status| format!("HTTP/1.1 {status} Interim\r\n\r\n"));
    let mut head = interim.unwrap_or_default() + &format!("HTTP/1.1 {status} Status\r\n");
    for (name, value) in fields.clone().filter(|(name, _)| name.starts_with(char::is_uppercase)) {
        head += &format!("{name}: {value}\r\n");
    }
    let has_body = !matches!(status, "204" | "304");
    if has_body && field("Content-Length").or(field("Transfer-Encoding")).is_none() {
        head += &format!("Content-Length: {}\r\n", body.len());
    }
    [head.as_bytes(), b"\r\n", if has_body && wants_body { &body } else { b"" }].concat()
}
