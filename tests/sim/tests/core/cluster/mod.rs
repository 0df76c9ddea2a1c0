//! Clusters of three servers, `a`, `b` and `c`, that answer in 20 ms until told otherwise.

mod choosing;
mod failover;
mod faults;
mod lists;

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::time::Duration;

use okwire_core::CallId;
use okwire_core::cluster::{Cluster, Strategy};
use okwire_sim::{Peer, Reply, Sim, ms};

const NAMES: [&str; 3] = ["a", "b", "c"];
const STRATEGIES: [Strategy; 4] =
    [Strategy::LeastLoaded, Strategy::RoundRobin, Strategy::Priority, Strategy::Sticky];

struct Trio {
    net: Sim,
    cluster: Cluster,
    replies: [Rc<RefCell<Reply>>; 3],
}

fn cluster(strategy: Strategy) -> Cluster {
    Cluster::new(NAMES).unwrap().strategy(strategy)
}

fn well() -> Reply {
    Reply::status(200).after(ms(20))
}

impl Trio {
    fn new(seed: u64, cluster: Cluster) -> Self {
        let mut net = Sim::seeded(seed);
        let replies = NAMES.map(|name| {
            let reply = Rc::new(RefCell::new(well()));
            let shared = reply.clone();
            net.host(name).address(Peer::handling(move |_| shared.borrow().clone()));
            reply
        });
        net.configure(|settings| settings.cluster = Some(cluster.clone()));
        Self { net, cluster, replies }
    }

    fn in_order() -> Self {
        Self::new(1, cluster(Strategy::Priority))
    }

    fn answer(&self, name: &str, reply: Reply) {
        *self.replies[NAMES.iter().position(|it| *it == name).unwrap()].borrow_mut() = reply;
    }

    /// Starts a GET every `gap`, and waits for them all.
    fn load(&mut self, calls: usize, gap: Duration) -> Vec<CallId> {
        let start = |_| {
            let call = self.get("/");
            self.run_for(gap);
            call
        };
        let calls = (0..calls).map(start).collect();
        self.run_until_idle();
        calls
    }

    /// The servers of all requests from number `first` on, as one word.
    fn route(&self, first: usize) -> String {
        self.seen()[first..].iter().map(|seen| seen.host.as_str()).collect()
    }

    fn states(&self) -> Vec<&'static str> {
        self.cluster.health().iter().map(|server| server.state.as_str()).collect()
    }
}

impl Deref for Trio {
    type Target = Sim;

    fn deref(&self) -> &Sim {
        &self.net
    }
}

impl DerefMut for Trio {
    fn deref_mut(&mut self) -> &mut Sim {
        &mut self.net
    }
}
