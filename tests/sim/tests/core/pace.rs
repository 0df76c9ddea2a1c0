use http::Method;
use okwire_core::dispatcher::RateLimit;
use okwire_core::pipeline::RetryPolicy;
use okwire_sim::{Peer, Reply, Sim, ms, secs};

use crate::{URL, with_peer, with_replies};

fn arrivals(net: &Sim, host: &str) -> Vec<u128> {
    net.seen().iter().filter(|seen| seen.host == host).map(|seen| seen.at.as_millis()).collect()
}

#[test]
fn a_rate_limit_spaces_each_origins_calls_also_those_that_skip_the_queue() {
    let mut net = with_peer(Peer::replying(200));
    net.host("b.test").address(Peer::replying(200));
    net.configure(|settings| settings.rate_limit = Some(RateLimit::new(10, secs(1)).burst(2)));
    net.run_for(secs(1));
    for skip_queue in [false, false, false, true, false] {
        let mut request = net.request(Method::GET, URL);
        request.options_mut().skip_queue = skip_queue;
        net.start(request);
    }
    net.fetch("http://b.test/");
    assert_eq!(arrivals(&net, "a.test"), [1000, 1000, 1100, 1200, 1300]);
    assert_eq!(arrivals(&net, "b.test"), [1000]);

    let call = net.get(URL);
    net.cancel(call);
    net.assert_no_leaks();
}

#[test]
fn with_status_retries_on_a_429_pauses_its_origins_queue() {
    for (policy, expected) in
        [(RetryPolicy::on_transient_statuses(), [0, 3000]), (RetryPolicy::default(), [0, 10])]
    {
        let mut net =
            with_replies([Reply::status(429).header("retry-after", 3), Reply::status(200)]);
        net.host("b.test").address(Peer::replying(200));
        let refused = net.configure(|settings| settings.retry = policy).post(URL, "x");
        net.run_for(ms(10));
        net.get(URL);
        net.fetch("http://b.test/");
        assert_eq!((net.status(refused), arrivals(&net, "a.test")), (429, expected.into()));
        assert_eq!(arrivals(&net, "b.test"), [10]);
    }
}
