//! Puts an answer on the line in HTTP/1.1, in any of its framings and with any of its flaws.

use okwire_sim::{Act, Peer, Reply, Seen};

use super::site::Message;
use super::{Shared, Site};
use crate::coverage::note;
use crate::plan::Dice;

#[derive(Clone, Copy, PartialEq)]
enum Framing {
    Length,
    Chunked,
    UntilClose,
}

pub fn peer(site: &Shared) -> Peer {
    let (early, site) = (site.clone(), site.clone());
    Peer::handling_heads(
        move |request| on_head(&mut early.borrow_mut(), request),
        move |request| on_whole(&mut site.borrow_mut(), request),
    )
}

fn on_head(site: &mut Site, request: &Seen) -> Option<Reply> {
    if request.header("x-upload").is_some() && site.rng.one_in(4) && site.has_flaw() {
        let message = site.refuse(request, 413);
        return Some(Reply::raw(encode(&message, Framing::Length, 0)).then(Act::Close));
    }
    let says_continue = request.header("expect").is_some() && !site.rng.one_in(4);
    says_continue.then(|| Reply::raw("HTTP/1.1 100 Continue\r\n\r\n"))
}

fn on_whole(site: &mut Site, request: &Seen) -> Reply {
    use Framing::*;
    note("HTTP/1.1 request");
    let mut message = site.answer(request);
    let framing = site.rng.pick(&[Length, Length, Length, Length, Chunked, Chunked, UntilClose]);
    let mut reply = Reply::nothing().after(message.delay);
    if site.rng.one_in(30) {
        reply = reply.then_send("HTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n");
    }
    if site.has_flaw() {
        return flawed(site, reply, message, framing);
    }
    let closes = framing == UntilClose || site.rng.one_in(12);
    message.headers.extend(closes.then(|| ("connection", "close".into())));
    let mut bytes = encode(&message, framing, site.rng.usize(..));
    if site.rng.one_in(3) {
        let rest = bytes.split_off(site.rng.usize(..bytes.len()));
        reply = reply.then_send(bytes).then(Act::Wait(site.plan.delay(&mut site.rng)));
        bytes = rest;
    }
    reply = reply.then_send(bytes);
    if closes { reply.then(Act::Close) } else { reply }
}

fn flawed(site: &mut Site, reply: Reply, mut message: Message, framing: Framing) -> Reply {
    let (rng, length) = (&mut site.rng, message.body.as_ref().map_or(0, |body| body.len()));
    // A close in good order is how such a body ends, so nobody could tell that it was cut.
    let close = if framing == Framing::UntilClose { Act::Reset } else { Act::Close };
    let ending = rng.pick(&[close, Act::Reset, Act::Wait(Default::default())]);
    let whole = encode(&message, Framing::Length, 0);
    match rng.u8(..9) {
        0 | 1 => {
            note("HTTP/1.1: no answer");
            reply.then(ending)
        }
        2 | 3 => {
            note("HTTP/1.1: answer cut short");
            let mut bytes = encode(&message, framing, rng.usize(..));
            bytes.truncate(rng.usize(..bytes.len()));
            reply.then_send(bytes).then(ending)
        }
        4 | 5 => {
            note("HTTP/1.1: close unannounced");
            reply.then_send(whole).then(Act::Wait(site.plan.delay(rng))).then(Act::Close)
        }
        6 => {
            note("lie: two lengths");
            message.headers.push(("content-length", (length / 2).to_string()));
            reply.then_send(encode(&message, Framing::Length, 0))
        }
        7 => {
            note("lie: not HTTP");
            reply.then_send("SSH-2.0-OpenSSH\r\n\r\n")
        }
        _ => {
            note("lie: bytes after the answer");
            // A forged answer that came on its own, after the next request, would fool any client.
            let comes_along = site.plan.faults.split.is_none() && whole.len() < 10_000;
            let forged = "HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\nforged";
            reply.then_send([&whole, if comes_along { forged } else { "junk" }.as_bytes()].concat())
        }
    }
}

/// `cut` decides the size of the chunks.
fn encode(message: &Message, framing: Framing, cut: usize) -> Vec<u8> {
    let mut head = format!("HTTP/1.1 {} Whatever\r\n", message.status);
    for (name, value) in &message.headers {
        head.extend([name, ": ", value, "\r\n"]);
    }
    let Some(body) = &message.body else { return (head + "\r\n").into() };
    match framing {
        Framing::UntilClose => [head.as_bytes(), b"\r\n", body].concat(),
        Framing::Length => {
            [format!("{head}content-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
        }
        Framing::Chunked => {
            let mut bytes = Vec::from(head + "transfer-encoding: chunked\r\n\r\n");
            for chunk in body.chunks(1 + body.len() / (1 + cut % 5)).chain([&[][..]]) {
                bytes
                    .extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
            }
            bytes
        }
    }
}
