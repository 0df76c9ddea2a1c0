//! Puts an answer on the line in HTTP/2, with any of its flaws. Each stream goes at its own pace.
//!
//! It never says that it has not processed a request that it has: no client could survive that lie.

use fastrand::Rng;
use okwire_sim::http2::{END_STREAM, Limits, Moment, PING, Server, with_limits};
use okwire_sim::{Act, Peer, Seen};

use super::site::Message;
use super::{Shared, Site};
use crate::coverage::{note, note_if};
use crate::plan::Dice;

const NO_ERROR: u32 = 0;
const INTERNAL_ERROR: u32 = 2;
const REFUSED_STREAM: u32 = 7;
const HTTP_1_1_REQUIRED: u32 = 13;
/// What one frame holds, and the client's window is sure to.
const FIRST_PART: usize = 16_000;

pub fn peer(site: &Shared, rng: &mut Rng) -> Peer {
    let (site, plan) = (site.clone(), site.borrow().plan);
    let limits = Limits {
        streams: if plan.goes_wrong(rng, 3) { rng.u32(1..4) } else { 100 },
        window: rng.pick(&[(plan.sizes[3] / 8 + 1) as u32, 65_535, 1 << 20]),
    };
    with_limits(limits, move |server, moment, request| match moment {
        Moment::Head => on_head(&mut site.borrow_mut(), server, request),
        Moment::Whole => {
            note("HTTP/2 request");
            let (message, site) = (site.borrow_mut().answer(request), site.clone());
            server
                .later(message.delay, move |server| send(&mut site.borrow_mut(), server, message));
        }
    })
}

fn on_head(site: &mut Site, server: &mut Server, request: &Seen) {
    if !(site.rng.bool() && site.has_flaw()) {
        if request.header("expect").is_some() && !site.rng.one_in(4) {
            server.headers(0, &[(":status", "100")]);
        }
        return;
    }
    match site.rng.u8(..8) {
        0 | 1 => {
            note("HTTP/2: stream refused");
            server.reset(REFUSED_STREAM);
        }
        2 => {
            note("HTTP/2: HTTP/1.1 required");
            server.reset(HTTP_1_1_REQUIRED);
        }
        3 | 4 => {
            let is_too_large = request.header("x-upload").is_some() && site.rng.bool();
            let message = site.refuse(request, if is_too_large { 413 } else { 421 });
            send_head(server, &message, END_STREAM);
            server.reset(NO_ERROR);
        }
        _ => {
            note("HTTP/2: GOAWAY before a stream");
            server.go_away(server.stream.saturating_sub(2), NO_ERROR);
        }
    }
}

fn send(site: &mut Site, server: &mut Server, mut message: Message) {
    if site.has_flaw() {
        return send_flawed(&mut site.rng, server, message);
    }
    let Some(mut body) = message.body.take() else {
        send_head(server, &message, END_STREAM);
        return server.forget();
    };
    message.headers.extend(site.rng.bool().then(|| ("content-length", body.len().to_string())));
    send_head(server, &message, 0);
    if site.rng.one_in(3) {
        server.data(0, &body.split_to(site.rng.usize(..=body.len().min(FIRST_PART))));
        server.later(site.plan.delay(&mut site.rng), move |server| server.body(body));
    } else {
        server.body(body);
    }
}

fn send_flawed(rng: &mut Rng, server: &mut Server, mut message: Message) {
    let body = message.body.take().unwrap_or_default();
    let part = body.slice(..rng.usize(..=body.len().min(FIRST_PART)));
    match rng.u8(..6) {
        0 => {
            note("HTTP/2: GOAWAY after a stream");
            server.go_away(server.last_stream, NO_ERROR);
            send_head(server, &message, 0);
            server.body(body);
        }
        1 => {
            note("lie: a wrong length");
            let length = rng.pick(&[body.len() / 2, body.len() + 1]);
            message.headers.push(("content-length", length.to_string()));
            send_head(server, &message, 0);
            server.body(body);
        }
        _ => {
            if rng.bool() {
                send_head(server, &message, 0);
                server.data(0, &part);
            }
            break_off(rng, server);
        }
    }
}

fn break_off(rng: &mut Rng, server: &mut Server) {
    let way = rng.u8(..7);
    note_if(way < 2, "HTTP/2: stream reset");
    note_if(way == 2, "lie: a broken frame");
    match way {
        0 | 1 => server.reset(rng.pick(&[NO_ERROR, INTERNAL_ERROR])),
        2 => server.frame(PING, 0, server.stream, &[0; 3]),
        3 => {
            server.go_away(server.last_stream, INTERNAL_ERROR);
            server.then(Act::Close);
        }
        4 => server.then(rng.pick(&[Act::Close, Act::Reset])),
        _ => note("HTTP/2: stream stalled"),
    }
}

fn send_head(server: &mut Server, message: &Message, flags: u8) {
    let status = message.status.to_string();
    let fields = message.headers.iter().map(|(name, value)| (*name, &**value));
    server.headers(flags, &Vec::from_iter([(":status", &*status)].into_iter().chain(fields)));
}
