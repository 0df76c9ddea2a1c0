//! What only blocking callers have.

use std::io::Read;

use super::topics::prelude::*;

#[apply(everywhere)]
fn execute_is_counted_but_does_not_wait(setup: Setup) {
    let (server, outcomes) = (setup.server(troubled), Outcomes::default());
    let client = setup.builder().max_requests(1).build().unwrap();
    let open = [(); 2].map(|()| client.get(server.url("/stalled")).response());
    client.get(server.url("/queued")).enqueue_to(&outcomes);
    assert_eq!(client.counts(), Counts { running: 2, queued: 1 });
    drop(open);
    assert_eq!(outcomes.take(1), [Ok("/queued".into())]);
}

#[apply(everywhere)]
fn a_response_is_a_reader(setup: Setup) {
    let server = setup.server(|exchange| exchange.ok(pattern(MIB)));
    let (mut response, mut all) = (setup.client().get(server.url("/")).response(), vec![0; 3]);
    response.read_exact(&mut all).unwrap();
    response.read_to_end(&mut all).unwrap();
    assert!(all == pattern(MIB));
}

#[apply(once)]
fn a_reader_reports_a_cut_body(setup: Setup) {
    let server = setup.raw_server(then_close(&OK[..OK.len() - 1]));
    let mut response = setup.client().get(server.url("/")).response();
    let error = response.read_to_end(&mut Vec::new()).unwrap_err();
    assert_eq!(error.downcast::<Error>().unwrap().kind(), ErrorKind::Peer(PeerError::Truncated));
}

#[apply(everywhere)]
fn a_thread_that_waits_holds_up_no_other(setup: Setup) {
    let (server, client) = (setup.server(troubled), setup.client());
    let silent = Arc::new(client.get(server.url("/silent")).idle_timeout(LONG).call());
    let finish = start(&silent);
    server.wait_for_requests(1);
    (0..20).for_each(|_| assert_eq!(client.get(server.url("/other")).text(), "/other"));
    silent.cancel();
    assert_eq!(finish().unwrap_err().kind(), ErrorKind::Cancelled);
}

#[apply(once)]
fn an_async_interceptor_works_in_a_blocking_client(setup: Setup) {
    let server = setup.server(echo_target);
    let delaying = |chain: okwire::Chain| async move {
        chain.client().sleep(SHORT).await;
        chain.proceed(chain.request().clone()).await
    };
    let (client, began) = (setup.builder().interceptor(delaying).build().unwrap(), Instant::now());
    assert_eq!(client.get(server.url("/a")).text(), "/a");
    assert!(began.elapsed() >= SHORT);
}

#[apply(once)]
fn an_authenticator_reads_the_body_of_the_401(setup: Setup) {
    let refusal = "HTTP/1.1 401 No\r\nconnection: close\r\ncontent-length: 7\r\n\r\nexpired";
    let (server, bodies) = (setup.raw_server(then_close(refusal)), Log::default());
    let log = bodies.clone();
    let reader = okwire_blocking::authenticator(move |mut challenge| {
        log.push(challenge.body()?);
        Ok(None)
    });
    let client = setup.builder().authenticator(reader).build().unwrap();
    assert_eq!(client.get(server.url("/")).text(), "expired");
    assert_eq!(bodies.take(1), ["expired"]);
}
