//! The dispatcher's promises, against the order and the times at which calls really began.

use std::collections::{BTreeMap, BTreeSet};

use okwire_core::Time;
use okwire_core::dispatcher::Limits;
use okwire_core::exchange::BODY_BUFFER;
use okwire_sim::ms;

use crate::callers::Call;
use crate::clients::Mark;
use crate::coverage::note_if;
use crate::servers::MEMBERS;
use crate::world::World;

pub fn check(world: &World) {
    let marks = world.clients.probe.0.lock().unwrap();
    let began = marks.iter().filter_map(|mark| match *mark {
        Mark::Began(number, at) => Some((number, &world.calls[number], at)),
        _ => None,
    });
    let began: Vec<_> = began.collect();
    check_permits(world, &marks);
    check_order(&began);
    check_rate(world, &began);
}

fn check_permits(world: &World, marks: &[Mark]) {
    // A call gives its permit back while it waits for credentials, or leaves a full buffer unread.
    let site = world.site.borrow();
    let pauses = site.answers.iter().filter(|it| it.status == 401 || it.body.len() >= BODY_BUFFER);
    let may_pause: BTreeSet<usize> = pauses.map(|answer| answer.call).collect();
    let (mut limits, mut running) = (Limits::default(), BTreeMap::<usize, &Call>::new());
    for mark in marks {
        match *mark {
            Mark::Limits(changed) => limits = changed,
            Mark::Left(number) => _ = running.remove(&number),
            Mark::Began(number, _) => {
                let call = &world.calls[number];
                let servers = if call.request.url().is_path() { MEMBERS.len() } else { 1 };
                let per_host =
                    limits.max_requests_per_host.map_or(usize::MAX, |most| most * servers);
                let at_host = running.values().filter(|other| other.origin == call.origin).count();
                let has_room = running.len() < limits.max_requests && at_host < per_host;
                assert!(has_room || !waits_its_turn(call), "call {number} passed {limits:?}");
                let may_log_in =
                    world.plan.proxy_wants_login && call.config.wire.proxy_authenticator.is_some();
                if !(call.request.options().is_held() || may_log_in || may_pause.contains(&number))
                {
                    running.insert(number, call);
                }
            }
        }
    }
}

/// First in, first out, for each origin and priority.
fn check_order(began: &[(usize, &Call, Time)]) {
    let mut latest = BTreeMap::new();
    for &(number, call, at) in began.iter().filter(|(_, call, _)| waits_its_turn(call)) {
        let before = latest.insert((&call.origin, call.request.options().priority), number);
        assert!(before < Some(number), "call {number} was overtaken by {before:?}");
        note_if(at > Time::from(call.started), "call waited in the queue");
    }
}

fn check_rate(world: &World, began: &[(usize, &Call, Time)]) {
    let Some((gap, burst)) = world.clients.rate else { return };
    let paced: Vec<_> = began.iter().filter(|(_, call, _)| is_paced(call)).collect();
    for (index, &&(first, call, since)) in paced.iter().enumerate() {
        let later = paced[index..].iter().filter(|(_, other, _)| other.origin == call.origin);
        for (count, &&(last, _, at)) in (1u32..).zip(later) {
            let earliest = since + gap * count.saturating_sub(burst);
            // The pace makes up for a timer that is 2 ms late.
            assert!(at + ms(2) >= earliest, "calls {first} to {last} passed the rate limit");
            note_if(at == earliest && count == burst + 1, "call held to the rate limit");
        }
    }
}

fn is_paced(call: &Call) -> bool {
    !call.request.options().is_held() && call.request.options().nesting.is_none()
}

fn waits_its_turn(call: &Call) -> bool {
    is_paced(call) && !call.request.options().skip_queue
}
