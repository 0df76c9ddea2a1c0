//! The bare core: in a `mio` loop, and with a canned reply in place of sockets.

use std::collections::HashMap;
use std::task::Poll;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use bench_measure::{Job, Lane, Meter, Protocol, Reply, Shape};
use bytes::Bytes;
use okwire_core::dispatcher::Limits;
use okwire_core::engine::PipeId;
use okwire_core::http::HeaderMap;
use okwire_core::message::{Leaf, Part};
use okwire_core::wire::{Action, Protocols, TlsConfig, Wire, WireSettings};
use okwire_core::{CallId, Config, Engine, Event, Request, Response, Settings, Time, Url};

use crate::event_loop::EventLoop;

pub fn on_mio(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let mut host = EventLoop::new()?;
    let mut lanes = Lanes::open(job, meter, &mut host.engine)?;
    loop {
        let event = host.next_event()?;
        lanes.handle_event(&mut host.engine, host.now, event)?;
    }
}

/// Every request is encoded and every reply parsed; only the system calls are missing.
pub fn without_sockets(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let reply = nginx_reply(job.shape.reply);
    let mut engine = Engine::new(Wire::new(1), 2);
    let mut lanes = Lanes::open(job, meter, &mut engine)?;
    let (origin, mut written, mut asked) = (Instant::now(), Vec::new(), Vec::new());
    loop {
        let now = origin.elapsed().into();
        engine.handle_timeout(now);
        for socket in asked.drain(..) {
            engine.transport_mut().handle_received(now, socket, Bytes::copy_from_slice(&reply));
        }
        loop {
            while let Some(event) = engine.poll_event(now) {
                lanes.handle_event(&mut engine, now, event)?;
            }
            let wire = engine.transport_mut();
            match wire.poll_action() {
                Some(Action::Connect { socket, .. }) => wire.handle_connected(now, socket),
                Some(Action::Write(socket)) => {
                    written.clear();
                    wire.transmit(now, socket, &mut written);
                    ensure!(written.ends_with(b"\r\n\r\n"), "a write was not one whole request");
                    asked.push(socket);
                }
                Some(Action::Read(_)) => {}
                Some(_) => bail!("the engine closed a socket or looked up an address"),
                None => break,
            }
        }
    }
}

/// What nginx sends for the same workload.
fn nginx_reply(length: usize) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 200 OK\r\nServer: nginx/1.22.1\r\nDate: Thu, 01 Jan 2026 12:00:00 GMT\r\n\
        Content-Type: application/json\r\nContent-Length: {length}\r\n\
        Last-Modified: Thu, 01 Jan 2026 12:00:00 GMT\r\nConnection: keep-alive\r\n\
        ETag: \"695661c0-1f\"\r\nAccept-Ranges: bytes\r\n\r\n"
    );
    (head + &"r".repeat(length)).into()
}

/// Keeps the job's calls in flight on an engine.
struct Lanes {
    job: &'static Job,
    config: Config,
    urls: Vec<Url>,
    headers: HeaderMap,
    body: Bytes,
    awaiting_head: HashMap<CallId, Lane, foldhash::fast::RandomState>,
    awaiting_body: HashMap<PipeId, Download, foldhash::fast::RandomState>,
}

struct Download {
    lane: Lane,
    response: Response,
    length: usize,
    /// The pieces so far, if the body is to be collected and does not come in one.
    collected: Vec<Bytes>,
}

impl Lanes {
    fn open(job: &'static Job, meter: &'static Meter, engine: &mut Engine<Wire>) -> Result<Self> {
        let limit = job.shape.in_flight;
        let limits =
            Limits { max_requests: limit, max_requests_per_host: Some(limit), ..engine.limits() };
        engine.set_limits(limits)?;
        // Half of these may be idle. The adapters ask the system for the number.
        engine.transport_mut().set_socket_limit(2 * (limit + job.shape.hosts) + 1024);
        let mut settings = Settings::default();
        if job.shape.tls {
            let roots = TlsConfig::parse_certificates(&std::fs::read(&job.root_certificate)?)?;
            settings.wire = WireSettings::with_tls(TlsConfig::with_roots(roots)?).into();
        } else if job.shape.protocol == Protocol::Http2 {
            std::sync::Arc::make_mut(&mut settings.wire).protocols = Protocols::Http2PriorKnowledge;
        }
        let mut lanes = Self {
            job,
            config: Config::new(settings),
            urls: job.urls()?,
            headers: job.headers(),
            body: job.body(),
            awaiting_head: HashMap::default(),
            awaiting_body: HashMap::default(),
        };
        for _ in 0..limit {
            lanes.start(engine, Time::ZERO, meter.lane());
        }
        Ok(lanes)
    }

    fn start(&mut self, engine: &mut Engine<Wire>, now: Time, lane: Lane) {
        let mut request = Request::new(self.job.method(), self.urls[lane.host()].clone());
        if !self.headers.is_empty() {
            *request.headers_mut() = self.headers.clone();
        }
        if !self.body.is_empty() {
            request.set_body(self.body.clone());
        }
        self.awaiting_head.insert(engine.start(now, &self.config, request), lane);
    }

    fn handle_event(&mut self, engine: &mut Engine<Wire>, now: Time, event: Event) -> Result<()> {
        let mut download = match event {
            Event::Outcome(call, outcome) => {
                let lane = self.awaiting_head.remove(&call).context("an outcome of no call")?;
                Download { lane, response: outcome?, length: 0, collected: Vec::new() }
            }
            Event::Readable(pipe) if let Some(waiting) = self.awaiting_body.remove(&pipe) => {
                waiting
            }
            _ => return Ok(()),
        };
        let Shape { reply, streamed, .. } = self.job.shape;
        loop {
            let mut pipe = None;
            let part = download.response.body_mut().read(&mut |leaf| match leaf {
                Leaf::Pipe(id) => engine.read_pipe(now, *pipe.insert(id)),
                Leaf::Host(_) => unreachable!("this host makes no bodies"),
            });
            match part? {
                Poll::Ready(Part::Data(data)) => {
                    download.length += data.len();
                    if !streamed && data.len() < reply {
                        download.collected.push(data);
                    }
                }
                Poll::Ready(Part::End(_)) => break,
                Poll::Pending => {
                    self.awaiting_body.insert(pipe.context("a body waits for no pipe")?, download);
                    return Ok(());
                }
            }
        }
        let Download { mut lane, response, length, collected } = download;
        std::hint::black_box(collected.concat());
        lane.finish(Reply { status: response.status().as_u16(), length });
        self.start(engine, now, lane);
        Ok(())
    }
}
