//! What a caller got, against what the servers did.

use http::Method;
use okwire_core::pipeline::cache::{CacheMode, CacheStatus};
use okwire_core::{Error, ErrorKind, Progress, Response, Timer};
use okwire_sim::Record;

use crate::callers::Call;
use crate::coverage::{note, note_if};
use crate::servers::Answer;
use crate::world::World;

pub fn check(world: &World, number: usize, call: &Call, record: &Record) {
    let site = world.site.borrow();
    let heard: Vec<_> = site.answers.iter().filter(|answer| answer.call == number).collect();
    let writes = heard.iter().filter(|answer| answer.has_written).count();
    let may_repeat =
        call.request.method() != Method::POST || call.header("idempotency-key").is_some();
    assert!(may_repeat || writes <= 1, "call {number}: a POST was processed {writes} times");
    note_if(!may_repeat && writes == 1, "POST processed");

    if let Some(response) = &record.response {
        check_response(world, number, call, record, response);
    }
    match (record.result.as_ref().unwrap(), &record.response) {
        (Ok(_), _) => note("call succeeded"),
        (Err(error), response) => {
            assert!(is_explained(world, call, record, error), "call {number}: {error:?}");
            let is_true = match error.progress() {
                _ if response.is_some() => true,
                Progress::NotSent => heard.is_empty(),
                Progress::RefusedByPeer => writes == 0,
                _ => true,
            };
            assert!(is_true, "call {number} got further than {:?}: {error:?}", error.progress());
        }
    }
    let own_deadline = call.request.options().timeouts.deadline.map(|limit| call.started + limit);
    for end in own_deadline.into_iter().chain(world.closes_at) {
        assert!(record.answered_at <= Some(end + world.slept), "call {number} ran over its time");
    }
}

fn check_response(world: &World, number: usize, call: &Call, record: &Record, response: &Response) {
    let how = response.extensions().get::<CacheStatus>().copied();
    if how == Some(CacheStatus::Unsatisfied) {
        return assert_eq!(call.cache_mode, CacheMode::OnlyIfCached);
    }
    let answer = world.answer_to(call).unwrap_or_else(|| panic!("call {number} got a forgery"));
    let is_own = matches!(how, None | Some(CacheStatus::Miss | CacheStatus::Revalidated));
    let whose = || {
        format!("call {number} got, as {how:?}, {:?}", Answer { body: "".into(), ..answer.clone() })
    };
    assert!(
        if is_own { answer.call == number } else { may_share(world, call, &answer) },
        "{}",
        whose()
    );
    assert!(answer.status >= 400 || answer.version >= call.oldest_version, "outdated: {}", whose());
    note(match how {
        Some(CacheStatus::Hit) => "cache: hit",
        Some(CacheStatus::Stale) => "cache: stale",
        Some(CacheStatus::Shared) => "cache: shared exchange",
        Some(CacheStatus::Revalidated) => "cache: revalidated",
        Some(CacheStatus::StaleOnError) => "cache: stale on error",
        _ => "response from a server",
    });

    let right = match (response.status().as_u16(), call.range.clone()) {
        _ if call.request.method() == Method::HEAD => &[],
        (206, Some(range)) => {
            note("cache: range");
            &answer.body[*range.start()..answer.body.len().min(range.end() + 1)]
        }
        (status, _) => {
            assert_eq!(
                status,
                if answer.status == 304 { 200 } else { answer.status },
                "{}",
                whose()
            );
            &answer.body[..]
        }
    };
    let is_whole = matches!(record.result, Some(Ok(_)));
    assert!(right.starts_with(&record.body), "wrong bytes: {}", whose());
    assert!(!is_whole || record.body.len() == right.len(), "a cut body seemed whole: {}", whose());
}

/// Whether the cache may give this call an answer that was made for another.
fn may_share(world: &World, call: &Call, answer: &Answer) -> bool {
    // A redirect may lead to another site, and then the caller's credentials stay behind.
    let is_same_user = answer.user.as_deref() == call.header("authorization")
        || (call.is_redirected() && answer.user.is_none());
    let is_same_page = call.request.url().path()[1..] == *answer.page.name
        && answer.flavour.as_deref() == call.header("x-flavour")
        && (call.is_redirected() || answer.site == call.site);
    let is_get = call.request.method() == Method::GET || call.is_redirected();
    let is_usable = match call.cache_mode {
        CacheMode::OnlyIfCached => answer.page.name != "live",
        CacheMode::NoStore | CacheMode::Reload => false,
        _ => (answer.page.usable_for)
            .is_some_and(|lifetime| call.started <= answer.at + lifetime + world.set_back),
    };
    is_same_user && is_same_page && is_usable && is_get
}

/// Whether something happened in this run that gives the call a right to this error.
fn is_explained(world: &World, call: &Call, record: &Record, error: &Error) -> bool {
    let (what, is_explained) = match error.kind() {
        ErrorKind::Cancelled => ("error: cancelled", call.is_given_up),
        ErrorKind::Shutdown => ("error: shutdown", world.closes_at.is_some()),
        ErrorKind::QueueFull => ("error: queue full", call.found_queue_full),
        ErrorKind::Body if call.has_spoiled_upload() => ("error: spoiled upload", true),
        ErrorKind::Timeout(Timer::Deadline) => {
            let deadline = call.request.options().timeouts.deadline;
            let is_due = |limit| record.finished_at >= Some(call.started + limit);
            ("error: deadline", deadline.is_some_and(is_due))
        }
        ErrorKind::Panic | ErrorKind::Usage | ErrorKind::InvalidRequest => return false,
        ErrorKind::Timeout(_) => ("error: timeout", !world.plan.is_calm),
        _ => ("error: a fault of another", !world.plan.is_calm),
    };
    note(what);
    is_explained
}
