//! The order of a call's events.

use std::collections::BTreeMap;

use okwire_core::listener::EventKind;
use okwire_core::pipeline::Reason;
use okwire_core::{ErrorKind, Timer};
use okwire_sim::Record;

use crate::coverage::note;

/// Each of an attempt's events, what must have come before it, and what must not. From
/// `connectionAcquired` on, none comes twice.
#[rustfmt::skip]
const RULES: &[(&str, &str, &[&str])] = &[
    ("proxySelectStart",     "",                     &["connectionAcquired"]),
    ("proxySelectEnd",       "proxySelectStart",     &["connectionAcquired"]),
    ("dnsStart",             "proxySelectEnd",       &["connectionAcquired"]),
    ("dnsEnd",               "dnsStart",             &["connectionAcquired"]),
    ("connectStart",         "dnsEnd",               &["connectionAcquired"]),
    ("secureConnectStart",   "connectStart",         &["connectionAcquired"]),
    ("secureConnectEnd",     "secureConnectStart",   &["connectionAcquired"]),
    ("connectEnd",           "connectStart",         &["connectionAcquired"]),
    ("connectFailed",        "connectStart",         &["connectionAcquired"]),
    ("connectionAcquired",   "",                     &[]),
    ("requestHeadersStart",  "connectionAcquired",   &[]),
    ("requestHeadersEnd",    "requestHeadersStart",  &[]),
    ("requestBodyStart",     "requestHeadersEnd",    &["responseFailed"]),
    ("requestBodyEnd",       "requestBodyStart",     &["requestFailed", "responseFailed"]),
    ("requestFailed",        "requestBodyStart",     &["requestBodyEnd"]),
    ("responseHeadersStart", "requestHeadersEnd",    &["responseFailed"]),
    ("responseHeadersEnd",   "responseHeadersStart", &["responseFailed"]),
    ("responseBodyStart",    "responseHeadersEnd",   &["responseFailed"]),
    ("responseBodyEnd",      "responseBodyStart",    &["responseFailed"]),
    ("responseFailed",       "requestHeadersEnd",    &["responseBodyEnd"]),
    ("connectionReleased",   "connectionAcquired",   &[]),
];

pub fn check(number: usize, record: &Record) {
    let names: Vec<_> = record.events.iter().map(|event| event.kind.name()).collect();
    let count = |wanted| names.iter().filter(|&&name| name == wanted).count();
    let right_ends: &[&str] = match (&record.response, &record.result) {
        (None, _) => &["callFailed"],
        (_, Some(Ok(_))) if !was_ended_from_outside(record) => &["callEnd"],
        // A body may be dropped, or found to be wrong, after the last of it has arrived.
        _ => &["callEnd", "callFailed"],
    };
    let is_in_order = names.first() == Some(&"callStart")
        && right_ends.contains(names.last().unwrap())
        && (count("callStart"), count("callEnd") + count("callFailed")) == (1, 1)
        && count("dispatcherQueueStart") == count("dispatcherQueueEnd")
        && record.events.is_sorted_by_key(|event| event.at);
    assert!(is_in_order, "call {number}: {names:?}");

    let mut attempts = BTreeMap::<_, Vec<&str>>::new();
    for event in &record.events {
        note_decision(&event.kind);
        if let Some(attempt) = event.attempt {
            let (before, name) = (attempts.entry(attempt).or_default(), event.kind.name());
            assert!(may_follow(before, name), "call {number}: {name} after {before:?}");
            before.push(name);
        }
    }
    for names in attempts.values() {
        let is_released = names.last() == Some(&"connectionReleased");
        assert_eq!(names.contains(&"connectionAcquired"), is_released, "call {number}: {names:?}");
    }
}

/// A call lasts while an interceptor keeps the body of another attempt, so this can happen to one
/// whose own body is whole.
fn was_ended_from_outside(record: &Record) -> bool {
    use ErrorKind::*;
    matches!(&record.events.last().unwrap().kind, EventKind::CallFailed(error)
        if matches!(error.kind(), Cancelled | Shutdown | Timeout(Timer::Deadline)))
}

fn may_follow(before: &[&str], name: &str) -> bool {
    let &(_, needs, barred) = RULES.iter().find(|rule| rule.0 == name).unwrap();
    let is_repeat = before.contains(&name) && before.contains(&"connectionAcquired");
    (needs.is_empty() || before.contains(&needs))
        && !barred.iter().chain(&["connectionReleased"]).any(|other| before.contains(other))
        && !is_repeat
}

fn note_decision(kind: &EventKind) {
    note(match kind {
        EventKind::RetryDecision { reason: Reason::Hedge, .. } => "hedge",
        EventKind::RetryDecision { reason: Reason::Idempotent, .. } => "retry: idempotent",
        EventKind::RetryDecision { reason: Reason::NotProcessed, .. } => "retry: not processed",
        EventKind::RetryDecision { reason: Reason::StaleConnection, .. } => {
            "retry: stale connection"
        }
        EventKind::RetryDecision { reason: Reason::MaybeProcessed, .. } => {
            "no retry: maybe processed"
        }
        EventKind::RetryDecision { reason: Reason::BudgetSpent, .. } => "no retry: budget spent",
        EventKind::FollowUpDecision { reason: Reason::Redirect, .. } => "redirect followed",
        EventKind::FollowUpDecision { reason: Reason::Authenticated, .. } => "401 answered",
        _ => return,
    });
}
