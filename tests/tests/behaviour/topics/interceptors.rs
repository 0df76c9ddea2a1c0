//! The contracts of application and network interceptors, in `chain.proceed` style.

use std::sync::OnceLock;

use okwire::{Interceptor, Url};

use super::prelude::*;

/// Writes down each request and response that it sees.
fn tracing(name: &'static str, trace: &Log<String>) -> impl Interceptor {
    let trace = trace.clone();
    interceptor(move |chain| async move {
        trace.push(format!("{name} {}", chain.request().url().path()));
        let response = pass_on(&chain).await?;
        trace.push(format!("{name} {}", response.status().as_u16()));
        Ok(response)
    })
}

#[apply(everywhere)]
fn application_interceptors_run_once_a_call_and_network_ones_once_an_exchange(setup: Setup) {
    let (server, trace) = (setup.server(redirecting), Log::default());
    let builder = setup.builder().network_interceptor(tracing("network", &trace));
    let builder =
        builder.interceptor(tracing("outer", &trace)).interceptor(tracing("inner", &trace));
    assert_eq!(builder.build().unwrap().get(server.url("/302?/end")).text(), "/end");
    assert_eq!(
        trace.entries().join(", "),
        "outer /302, inner /302, network /302, network 302, network /end, network 200, \
         inner 200, outer 200"
    );
}

#[apply(everywhere)]
fn only_a_network_interceptor_sees_the_wire(setup: Setup) {
    let server =
        setup.server(|exchange| exchange.reply(200, &[("content-encoding", "gzip")], gzip("abc")));
    let seen = Log::default();
    let observer = || {
        let seen = seen.clone();
        interceptor(|chain| async move {
            let has_agent = chain.request().headers().contains_key("user-agent");
            let address = chain.connection().map(|connection| connection.address);
            let mut response = pass_on(&chain).await?;
            seen.push((has_agent, address, response.buffer().settled().await?.to_vec()));
            Ok(response)
        })
    };
    let client = setup.builder().interceptor(observer()).network_interceptor(observer());
    assert_eq!(client.build().unwrap().get(server.url("/")).text(), "abc");
    let expected = [(true, Some(server.address()), gzip("abc")), (false, None, b"abc".into())];
    assert_eq!(seen.entries(), expected);
}

#[apply(everywhere)]
fn an_interceptor_rewrites_the_request_and_the_response(setup: Setup) {
    let server = setup.server(echo_body);
    for add in [Builder::interceptor, Builder::network_interceptor] {
        let rewriting = interceptor(|chain| async move {
            let mut request = chain.request().clone();
            request.set_url(request.url().join("/rewritten")?);
            request.set_body(*request.tag::<&str>().unwrap());
            let text = chain.proceed(request).settled().await?.text().settled().await?;
            Ok(Response::new(StatusCode::ACCEPTED, text.to_uppercase()))
        });
        let client = add(setup.builder(), rewriting).build().unwrap();
        let response = client.post(server.url("/")).body("old").tag("from the tag").response();
        assert_eq!(response.status(), 202);
        assert_eq!(response.text().wait().unwrap(), "FROM THE TAG");
    }
    assert_eq!(server.targets(), ["/rewritten"; 2]);
}

#[apply(everywhere)]
fn a_body_streams_through_interceptors(setup: Setup) {
    let (server, trace) = (setup.server(troubled), Log::default());
    let builder = setup.builder().interceptor(tracing("", &trace));
    let client = builder.network_interceptor(tracing("", &trace)).build().unwrap();
    let mut response = client.get(server.url("/stalled")).response();
    assert_eq!(response.chunk().wait().unwrap().unwrap(), "start");
    drop(response);
    wait_until_idle(&client);
}

#[apply(once)]
fn an_application_interceptor_may_answer_or_fail_without_proceeding(setup: Setup) {
    let server = setup.server(echo_target);
    let deciding = interceptor(|chain| async move {
        match chain.request().url().path() {
            "/canned" => Ok(Response::new(StatusCode::OK, "canned")),
            _ => Err(Error::other("not today")),
        }
    });
    let client = setup.builder().interceptor(deciding).build().unwrap();
    assert_eq!(client.get(server.url("/canned")).text(), "canned");
    let error = client.get(server.url("/other")).error();
    assert_eq!(error.kind(), ErrorKind::Interceptor);
    assert_mentions(&error, "not today");
    assert_eq!(server.connections(), 0);
}

#[apply(everywhere)]
fn an_application_interceptor_may_proceed_again_elsewhere(setup: Setup) {
    let (dead, spare) = (ClosedPort::reserve(), setup.server(echo_target));
    let fallback: Url = spare.url("/spare").parse().unwrap();
    let falling_back = interceptor(|chain| async move {
        assert_eq!(pass_on(&chain).await.unwrap_err().kind(), ErrorKind::Connect);

        let mut request = chain.request().clone();
        request.set_url(fallback);
        chain.proceed(request).settled().await
    });
    let client = setup.builder().retry(RetryPolicy::never()).interceptor(falling_back);
    assert_eq!(client.build().unwrap().get(dead.url("/")).text(), "/spare");
}

#[apply(everywhere)]
fn a_network_interceptor_must_proceed_once_and_keep_the_origin(setup: Setup) {
    let (server, other) = (setup.server(echo_target), setup.server(echo_target));
    let elsewhere: Url = other.url("/").parse().unwrap();
    let breaking = interceptor(|chain| async move {
        let mut request = chain.request().clone();
        match request.url().path() {
            "/never" => return Ok(Response::new(StatusCode::OK, "")),
            "/twice" => drop(pass_on(&chain).await?),
            _ => request.set_url(elsewhere),
        }
        chain.proceed(request).settled().await
    });
    let client = setup.builder().network_interceptor(breaking).build().unwrap();
    for path in ["/never", "/twice", "/elsewhere"] {
        assert_eq!(client.get(server.url(path)).error().kind(), ErrorKind::Usage, "{path}");
    }
    assert_eq!((server.targets(), other.connections()), (vec!["/twice".to_owned()], 0));
    wait_until_idle(&client);
}

#[apply(everywhere)]
fn nested_calls_do_not_wait_for_the_permit_that_their_caller_holds(setup: Setup) {
    let (server, outcomes) = (setup.server(echo_target), Outcomes::default());
    let captured = Arc::new(OnceLock::<Client>::new());
    let (clone, url) = (captured.clone(), server.url("/nested"));
    let nesting = interceptor(|chain| async move {
        if chain.request().url().path() == "/outer" {
            chain.client().get(&url).send().settled().await?.text().settled().await?;
            clone.get().unwrap().get(&url).send().settled().await?.text().settled().await?;
        }
        pass_on(&chain).await
    });
    let base = setup.builder().max_requests(1).build().unwrap();
    let client = base.new_builder().interceptor(nesting).build().unwrap();
    captured.set(base).unwrap();

    (0..3).for_each(|_| client.get(server.url("/outer")).enqueue_to(&outcomes));
    assert_eq!(client.get(server.url("/outer")).text(), "/outer");
    assert_eq!(outcomes.take(3), vec![Ok("/outer".into()); 3]);
    assert_eq!(server.requests().len(), 12);
}

#[apply(once)]
fn an_interceptor_that_calls_itself_without_end_is_stopped(setup: Setup) {
    let server = setup.server(echo_target);
    let recursing = interceptor(|chain| async move {
        chain.client().get(chain.request().url()).send().settled().await
    });
    let client = setup.builder().interceptor(recursing).build().unwrap();
    assert_eq!(client.get(server.url("/")).error().kind(), ErrorKind::Usage);
}

#[apply(once)]
fn cancelling_and_the_deadline_end_a_call_that_an_interceptor_holds(setup: Setup) {
    let (server, entered) = (setup.server(echo_target), Gate::default());
    let gate = entered.clone();
    let holding = interceptor(|chain| async move {
        gate.open();
        _ = chain.client().sleep(LONG).settled().await;
        pass_on(&chain).await
    });
    let client = setup.builder().interceptor(holding).build().unwrap();
    let call = Arc::new(client.get(server.url("/")).call());
    let finish = start(&call);
    entered.wait();
    call.cancel();
    assert_eq!(finish().unwrap_err().kind(), ErrorKind::Cancelled);

    let error = client.get(server.url("/")).deadline(SHORT).error();
    assert_eq!(error.kind(), ErrorKind::Timeout(Timer::Deadline));
    wait_until_idle(&client);
}
