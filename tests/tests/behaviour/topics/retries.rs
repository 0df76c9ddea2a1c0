//! Sending again: only when that is safe, and no sooner than the server asks.

use super::prelude::*;

/// Drops the first `failures` requests unanswered, once it has read them.
fn flaky(setup: Setup, failures: usize) -> Server {
    setup.server(move |exchange| {
        let body = exchange.read_to_end();
        if exchange.index >= failures {
            exchange.ok(body);
        }
    })
}

/// Answers the first request with this status and `Retry-After`, and the rest with 200.
fn busy_once(setup: Setup, status: u16, retry_after: &'static str) -> Server {
    setup.server(move |exchange| match exchange.index {
        0 => exchange.reply(status, &[("retry-after", retry_after)], "busy"),
        _ => exchange.ok("done"),
    })
}

fn retrying_statuses(setup: Setup) -> Client {
    setup.builder().retry(RetryPolicy::on_transient_statuses()).build().unwrap()
}

#[apply(over_http1)]
fn a_post_that_may_have_been_processed_is_not_sent_again(setup: Setup) {
    let (server, (client, events)) = (flaky(setup, 1), setup.watched_client());
    let error = client.post(server.url("/")).body("pay").error();
    assert_eq!(error.kind(), ErrorKind::ConnectionLost);
    assert_eq!(error.progress(), Progress::MaybeProcessed);
    assert_mentions(&error, "may have been processed");
    assert_eq!(events.retries(), [(false, Reason::MaybeProcessed)]);
    assert_eq!(server.requests().len(), 1);
}

#[apply(over_http1)]
fn an_idempotent_request_is_sent_again_with_its_body(setup: Setup) {
    let client = setup.client();
    let forms: [fn(&Client, String) -> RequestBuilder; 3] = [
        |client, url| client.put(url),
        |client, url| client.post(url).header("idempotency-key", "1"),
        |client, url| client.post(url).idempotent(true),
    ];
    for form in forms {
        let server = flaky(setup, 1);
        assert_eq!(form(&client, server.url("/")).body("payload").text(), "payload");
        assert_eq!(server.requests().len(), 2);
    }
}

#[apply(over_http1)]
fn a_spent_body_or_the_callers_word_stops_a_retry(setup: Setup) {
    let (server, client) = (flaky(setup, usize::MAX), setup.client());
    let never = setup.builder().retry(RetryPolicy::never()).build().unwrap();
    client.put(server.url("/spent")).body(one_shot(&["once"])).error();
    client.get(server.url("/unsafe")).idempotent(false).error();
    never.get(server.url("/never")).error();
    assert_eq!(server.targets(), ["/spent", "/unsafe", "/never"]);
}

#[apply(once)]
fn attempts_are_few_and_spaced_out(setup: Setup) {
    let server = flaky(setup, usize::MAX);
    let policy = RetryPolicy::default().backoff(SHORT, LONG);
    let (client, began) = (setup.builder().retry(policy).build().unwrap(), Instant::now());
    assert_eq!(client.get(server.url("/")).error().kind(), ErrorKind::ConnectionLost);
    assert_eq!(server.requests().len(), 3);
    assert!(began.elapsed() >= SHORT / 2 + SHORT, "jitter takes off at most half");
}

#[apply(once)]
fn a_post_that_never_left_is_tried_again(setup: Setup) {
    let (port, (client, events)) = (ClosedPort::reserve(), setup.watched_client());
    let error = client.post(port.url("/")).body(one_shot(&["unread"])).error();
    assert_eq!((error.kind(), error.progress()), (ErrorKind::Connect, Progress::NotSent));
    let again = (true, Reason::NotProcessed);
    assert_eq!(events.retries(), [again, again, (false, Reason::AttemptsSpent)]);
}

#[apply(everywhere)]
fn a_status_is_retried_only_when_turned_on_and_never_for_a_post(setup: Setup) {
    let (plain, retrying) = (setup.client(), retrying_statuses(setup));
    assert_eq!(plain.get(busy_once(setup, 502, "0").url("/")).text(), "busy");
    assert_eq!(retrying.get(busy_once(setup, 502, "0").url("/")).text(), "done");
    assert_eq!(retrying.post(busy_once(setup, 502, "0").url("/")).text(), "busy");
}

#[apply(once)]
fn a_server_that_asks_for_a_repeat_at_once_gets_one_if_that_is_safe(setup: Setup) {
    let client = setup.client();
    for status in [408, 503] {
        assert_eq!(client.get(busy_once(setup, status, "0").url("/")).text(), "done");
        assert_eq!(client.post(busy_once(setup, status, "0").url("/")).text(), "busy");
    }
}

#[apply(once)]
fn retry_after_is_waited_out(setup: Setup) {
    let (server, client) = (busy_once(setup, 429, "1"), retrying_statuses(setup));
    let began = Instant::now();
    assert_eq!(client.get(server.url("/")).text(), "done");
    assert!(began.elapsed() >= Duration::from_secs(1));
}

#[apply(once)]
fn a_wait_that_is_too_long_gives_the_response_at_once(setup: Setup) {
    let client = retrying_statuses(setup);
    for wait in ["3600", "99999999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"] {
        assert_eq!(client.get(busy_once(setup, 503, wait).url("/")).text(), "busy", "{wait}");
    }
    let server = busy_once(setup, 503, "50");
    assert_eq!(client.get(server.url("/")).deadline(Duration::from_secs(40)).text(), "busy");
}
