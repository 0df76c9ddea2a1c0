//! Cancelling work that spans several calls, while it has one and while it has none.

use std::time::Duration;

use futures::future::join;
use futures::{FutureExt, TryStreamExt};
use okwire::driver::BoxFuture;
use okwire::{Client, ErrorKind, Result, RetryPolicy};
use okwire_blocking::mock::{Mock, Reply};

const PAUSE: Duration = Duration::from_secs(60);

type Stop = (fn(&Client), ErrorKind);

/// Each way to stop work that is tagged 7, with the error that it gives.
const STOPS: [Stop; 3] = [
    (|client| assert_eq!(client.cancel_all(), 1), ErrorKind::Cancelled),
    (
        |client| assert_eq!([8, 7, 7].map(|tag| client.cancel_tagged(&tag)), [0, 1, 0]),
        ErrorKind::Cancelled,
    ),
    (|client| drop(client.shutdown(Duration::ZERO)), ErrorKind::Shutdown),
];

fn events() -> Reply {
    Reply::ok("retry: 60000\ndata: a\n\n").header("content-type", "text/event-stream")
}

/// `work` has been given `reply` a second ago when it is stopped.
fn assert_stops(reply: Reply, work: impl Fn(&Client) -> BoxFuture<'static, Result<()>>) {
    for (stop, kind) in STOPS {
        let mock = Mock::new();
        mock.on("GET /").reply(reply.clone());
        let retry = RetryPolicy::default().backoff(PAUSE, PAUSE);
        let client: Client = mock.builder().retry(retry).build().unwrap();
        let stopper = client.sleep(Duration::from_secs(1)).map(|()| stop(&client));
        let (outcome, ()) = mock.block_on(join(work(&client), stopper));
        assert_eq!(outcome.unwrap_err().kind(), kind);
        assert_eq!((mock.elapsed(), mock.requests().len()), (Duration::from_secs(1), 1));
        assert_eq!(client.cancel_all(), 0);
    }
}

#[test]
fn an_event_stream_stops_while_it_connects_or_waits_to() {
    for reply in [events(), events().after(PAUSE)] {
        assert_stops(reply, |client| {
            let opening = client.get("http://a.test/").tag(7).event_stream();
            Box::pin(async { opening.await?.try_for_each(async |_| Ok(())).await })
        });
    }
}

#[test]
fn a_download_stops_while_it_waits_to_resume() {
    assert_stops(Reply::ok("half").then_cut(), |client| {
        let folder = tempfile::tempdir().unwrap();
        let download = client.get("http://a.test/").tag(7).download(folder.path().join("file"));
        Box::pin(download.map(|outcome| outcome.map(|_| drop(folder))))
    });
}

#[test]
fn an_event_stream_that_is_not_being_read_does_not_reconnect_after_a_cancel() {
    let mock = Mock::new();
    mock.on("GET /").reply(events());
    let client: okwire_blocking::Client = mock.client();
    let mut stream = client.get("http://a.test/").event_stream().unwrap();
    mock.advance(PAUSE);
    assert_eq!(client.cancel_all(), 1);
    assert_eq!(stream.recv().unwrap().unwrap().data, "a");
    assert_eq!(stream.recv().unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(mock.requests().len(), 1);
}
