//! The Nacos client against r-nacos, and against scripted servers for what r-nacos lacks.

mod agent;
mod configs;
mod real;
mod stopping;
mod watching;

use std::collections::BTreeMap;

use okwire::Strategy;
use okwire::nacos::Profile;
use okwire_blocking::Blocking;
use okwire_testkit::{Exchange, PATIENCE, Received, Server};

type Agent = okwire::nacos::Agent<Blocking>;

fn serve(handler: impl Fn(&mut Exchange) + Send + Sync + 'static) -> Server {
    Server::plain(handler)
}

/// No files, and timeouts that a loaded machine does not reach.
fn profile(servers: &[&Server]) -> Profile {
    let list: Vec<_> = servers.iter().map(|server| server.address().to_string()).collect();
    Profile::servers(list.join(",")).without_files().timeout(PATIENCE)
}

fn agent(profile: Profile) -> Agent {
    Agent::new(&okwire_blocking::client().unwrap(), profile).unwrap()
}

/// An agent that tries its servers in the order of the list.
fn in_order(profile: Profile) -> Agent {
    let agent = agent(profile);
    _ = agent.cluster().clone().strategy(Strategy::Priority);
    agent
}

fn sent(server: &Server, method: &str) -> Vec<Received> {
    server.requests().into_iter().filter(|request| request.method == method).collect()
}

/// The parameters in the query and the body, still encoded.
fn params(exchange: &mut Exchange) -> BTreeMap<String, String> {
    let body = String::from_utf8(exchange.read_to_end()).unwrap();
    let query = exchange.target().split_once('?').map_or("", |(_, query)| query);
    let pairs = query.split('&').chain(body.split('&')).filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}
