//! Calls that outlive their servers: `cargo run --example failover`
//!
//! It starts three servers on loopback, stops one and freezes another, and tells what happened to
//! each call and why.

mod server;

use std::ops::RangeInclusive;
use std::sync::mpsc;
use std::time::Instant;

use anyhow::Result;
use futures::future::try_join_all;
use okwire::{CallEvent, Chain, Client, Cluster, ErrorKind, EventKind, Reason, Response, Strategy};
use server::Server;

fn main() -> Result<()> {
    smol::block_on(async {
        let [a, b, c] =
            [Server::start("A").await?, Server::start("B").await?, Server::start("C").await?];
        let client = okwire_smol::builder()
            .cluster(Cluster::new([a.url(), b.url(), c.url()])?.strategy(Strategy::Priority))
            .max_requests(2)
            .interceptor(sign_in)
            .build()?;
        let names = [&a, &b, &c].map(|server| (server.address.port(), server.name));
        println!("Servers: A is {}, B is {}, C is {}.", a.address, b.address, c.address);
        println!("The dispatcher runs two calls at a time, and an interceptor signs each one in.");

        println!("\nAll three are well.");
        send_together(&client, names, 1..=3).await?;

        println!("\nA stops.");
        a.stop().await;
        send_together(&client, names, 4..=6).await?;

        println!("\nB freezes: it still takes requests, but answers none.");
        b.freeze();
        send_together(&client, names, 7..=9).await?;

        println!("\nNo call failed.");
        Ok(())
    })
}

/// An interceptor runs once a call, however many servers the call has to try.
async fn sign_in(chain: Chain) -> okwire::Result<Response> {
    let mut request = chain.request().clone();
    request.headers_mut().insert("x-user", okwire::header::HeaderValue::from_static("Ada"));
    chain.proceed(request).await
}

/// Each server's port and name.
type Names = [(u16, &'static str); 3];

async fn send_together(client: &Client, names: Names, numbers: RangeInclusive<u32>) -> Result<()> {
    let calls = numbers.map(async |number| {
        let (sender, story) = mpsc::channel();
        let listener = move |event: &CallEvent| _ = sender.send(narrate(event, names));
        let started = Instant::now();
        let response = client.get("/greeting").event_listener(listener).send().await?;
        let (status, text) = (response.status(), response.text().await?);
        let millis = started.elapsed().as_millis();
        let story: String = story.try_iter().flatten().collect();
        anyhow::Ok(format!("  call {number}  {status} in {millis:>4} ms  {text:?}{story}"))
    });
    for report in try_join_all(calls).await? {
        println!("{report}");
    }
    Ok(())
}

/// Puts into words the events that explain a detour.
fn narrate(event: &CallEvent, names: Names) -> Option<String> {
    const NEW_LINE: &str = "\n          - ";
    let server = || names.iter().find(|(port, _)| *port == event.request.url().port());
    Some(match &event.kind {
        EventKind::DispatcherQueueStart => format!("{NEW_LINE}waited its turn in the queue"),
        EventKind::ConnectFailed { error, .. }
        | EventKind::RequestFailed(error)
        | EventKind::ResponseFailed(error) => {
            let trouble = match error.kind() {
                ErrorKind::Connect => "refused the connection".into(),
                ErrorKind::ConnectionLost => "hung up".into(),
                ErrorKind::Cancelled => "lost the race, and was cancelled".into(),
                _ => format!("failed ({error})"),
            };
            format!("{NEW_LINE}{} {trouble}", server()?.1)
        }
        EventKind::RetryDecision { reason: Reason::Hedge, .. } => {
            format!("{NEW_LINE}no answer in the usual time, so another server was asked too")
        }
        EventKind::RetryDecision { retry: true, reason } => format!("; sent again, as {reason}"),
        _ => return None,
    })
}
