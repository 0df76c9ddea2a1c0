//! Seeing inside the client, and the mock that users test with.

mod curl;
mod har;
mod logging;
mod mock;
mod redaction;
mod spans;
mod stats;

use std::time::Duration;

use okwire_testkit::{Exchange, Server};

const URL: &str = "https://api.test/";

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn serve(handler: impl Fn(&mut Exchange) + Send + Sync + 'static) -> Server {
    Server::plain(handler)
}
