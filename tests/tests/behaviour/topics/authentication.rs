//! The authenticator: one refresh for many 401s, and credentials that stay where they belong.

use okwire::{Authenticator, Credentials};

use super::prelude::*;

/// Gives out the token "fresh" at `/token`, and wants it everywhere else.
fn guarded(exchange: &mut Exchange) {
    match (exchange.target(), exchange.request.header("authorization")) {
        ("/token", _) => exchange.ok("fresh"),
        (_, Some("Bearer fresh")) => echo_target(exchange),
        _ => exchange.reply(401, &[("www-authenticate", "Bearer")], "who?"),
    }
}

/// An authenticator that asks `url` for a token.
fn fetching(url: String) -> impl Authenticator {
    authenticator(|challenge| async move {
        let response = challenge.client().post(url).send().settled().await?;
        Credentials::bearer(response.error_for_status()?.text().settled().await?).map(Some)
    })
}

#[apply(everywhere)]
fn a_401_is_answered_and_the_answer_remembered(setup: Setup) {
    let server = setup.server(guarded);
    let client = setup.builder().authenticator(fetching(server.url("/token"))).build().unwrap();
    assert_eq!(client.post(server.url("/a")).body("payload").text(), "/a");
    assert_eq!(client.get(server.url("/b")).text(), "/b");
    assert_eq!(server.targets(), ["/a", "/token", "/a", "/b"]);
    assert_eq!(server.requests()[2].body, b"payload");
}

#[apply(everywhere)]
fn calls_that_fill_every_permit_share_one_refresh(setup: Setup) {
    let (gate, outcomes) = (Gate::default(), Outcomes::default());
    let all_running = gate.clone();
    let server = setup.server(move |exchange| {
        all_running.wait();
        guarded(exchange);
    });
    let builder = setup.builder().max_requests(5).authenticator(fetching(server.url("/token")));
    let client = builder.build().unwrap();
    (0..20).for_each(|_| client.get(server.url("/a")).bearer_auth("stale").enqueue_to(&outcomes));
    server.wait_for_requests(5);
    gate.open();

    assert_eq!(outcomes.take(20), vec![Ok("/a".into()); 20]);
    assert_eq!(server.targets().iter().filter(|target| *target == "/token").count(), 1);
}

#[apply(once)]
fn a_refresh_outlives_the_call_that_began_it(setup: Setup) {
    let (gate, server) = (Gate::default(), setup.server(guarded));
    let token_gate = gate.clone();
    let login = setup.server(move |exchange| {
        token_gate.wait();
        guarded(exchange);
    });
    let client = setup.builder().authenticator(fetching(login.url("/token"))).build().unwrap();
    let first = Arc::new(client.get(server.url("/first")).call());
    let finish_first = start(&first);
    login.wait_for_requests(1);
    let finish_second = start(&Arc::new(client.get(server.url("/second")).call()));
    server.wait_for_requests(2);

    first.cancel();
    assert_eq!(finish_first().unwrap_err().kind(), ErrorKind::Cancelled);
    gate.open();
    assert_eq!(read(finish_second()).unwrap(), "/second");
    assert_eq!(login.requests().len(), 1);
}

#[apply(once)]
fn a_401_for_the_token_itself_does_not_recurse(setup: Setup) {
    let server = setup.server(guarded);
    let client = setup.builder().authenticator(fetching(server.url("/denied"))).build().unwrap();
    let error = client.get(server.url("/a")).error();
    assert_eq!(error.kind(), ErrorKind::Status(StatusCode::UNAUTHORIZED));
    assert_eq!(server.targets(), ["/a", "/denied"]);
}

#[apply(once)]
fn the_401_stands_if_the_authenticator_declines(setup: Setup) {
    let (server, seen) = (setup.server(guarded), Log::default());
    let log = seen.clone();
    let declining = authenticator(|challenge| async move {
        log.push(challenge.response().headers()["www-authenticate"].clone());
        Ok(None)
    });
    let client = setup.builder().authenticator(declining).build().unwrap();
    assert_eq!(client.get(server.url("/")).text(), "who?");
    assert_eq!(seen.entries(), ["Bearer"]);
}

#[apply(once)]
fn credentials_that_never_work_are_not_tried_for_ever(setup: Setup) {
    let (server, asked) = (setup.server(guarded), Log::default());
    let guessing = authenticator(|_| async move {
        Credentials::bearer(format!("wrong-{}", asked.push(()))).map(Some)
    });
    let client = setup.builder().authenticator(guessing).build().unwrap();
    assert_eq!(client.get(server.url("/")).response().status(), 401);
    assert!((2..=21).contains(&server.requests().len()));
}

#[apply(once)]
fn a_spent_body_is_not_sent_again_empty(setup: Setup) {
    let server = setup.server(guarded);
    let client = setup.builder().authenticator(fetching(server.url("/token"))).build().unwrap();
    assert_eq!(client.post(server.url("/a")).body(one_shot(&["once"])).response().status(), 401);
    assert_eq!(server.targets().iter().filter(|target| *target == "/a").count(), 1);
}

#[apply(everywhere)]
fn a_redirect_target_gets_no_credentials(setup: Setup) {
    let away = setup.server(guarded);
    let location = away.url("/away");
    let home = setup.server(move |exchange| match exchange.request.header("authorization") {
        Some(_) => exchange.reply(302, &[("location", &location)], ""),
        None => guarded(exchange),
    });
    let client = setup.builder().authenticator(fetching(home.url("/token"))).build().unwrap();
    assert_eq!(client.get(home.url("/")).response().status(), 401);
    assert_eq!(away.targets(), ["/away"]);
    assert_eq!(away.requests()[0].header("authorization"), None);
}
