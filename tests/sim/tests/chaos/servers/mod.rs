//! The far side. A connection comes in by the `door`, which plays proxy and `tls`; `http1` and `http2`
//! put the answers on the line, flaws and all; and the `site` decides them and keeps the record.

mod content;
mod door;
mod http1;
mod http2;
mod site;
mod tls;

use std::cell::RefCell;
use std::rc::Rc;

pub use content::{PAGES, upload};
use door::Door;
use fastrand::Rng;
use okwire_sim::{Mode, Peer, Sim};
pub use site::{Answer, Site};
pub use tls::client_config;

use crate::plan::{Dice, Plan};

/// The servers that may be in the cluster's list. Together they are one site.
pub const MEMBERS: [&str; 4] = ["a.test", "b.test", "c.test", "d.test"];
pub const SERVICE: &str = "service";
/// Two more sites, on one machine, so that they can share a connection.
pub const OTHER: &str = "other.test";
pub const TWIN: &str = "twin.test";
pub const HOSTS: [&str; 6] = [MEMBERS[0], MEMBERS[1], MEMBERS[2], MEMBERS[3], OTHER, TWIN];
pub const PROXY: &str = "proxy.test";
pub const DEAD_PROXY: &str = "dead-proxy.test";
pub const PROXY_LOGIN: &str = "Basic b3BlbjpzZXNhbWU=";

pub type Shared = Rc<RefCell<Site>>;

pub fn site_of(host: &str) -> &'static str {
    [OTHER, TWIN].into_iter().find(|&site| site == host).unwrap_or(SERVICE)
}

pub fn set_up(net: &mut Sim, plan: Plan, rng: &mut Rng) -> Shared {
    let site = Rc::new(RefCell::new(Site::new(plan, rng.fork())));
    let tls = (plan.scheme == "https").then(tls::server_configs);
    let peer = |rng: &mut Rng| {
        let speakers = [http1::peer(&site), http2::peer(&site, rng)];
        let (site, tls) = (site.clone(), tls.as_ref().map(|configs| rng.pick(configs)));
        Peer::speaking(move || Door::new(site.clone(), speakers.clone(), tls.clone()))
            .latency(rng.up_to(plan.pace / 2))
    };
    for host in MEMBERS.into_iter().chain([PROXY]) {
        net.host(host).dns_delay(plan.delay(rng)).address(peer(rng));
        if rng.one_in(6) {
            let mode = rng.pick(&[Mode::Up, Mode::Dead, Mode::Silent]);
            net.host(host).address_v6(peer(rng).mode(mode));
        }
    }
    let (address, shared) = ([203, 0, 113, 1].into(), peer(rng));
    net.host(TWIN).at(address, shared.clone());
    net.host(OTHER).at(address, shared);
    net.host(DEAD_PROXY).address(Peer::silent().mode(Mode::Dead));
    net.set_faults(plan.faults);
    site
}
