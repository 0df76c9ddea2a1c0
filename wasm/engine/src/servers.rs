//! Server lists. They cross as text, with a line for each server.

use std::time::Duration;

use okwire_core::Error;
use okwire_core::cluster::{Cluster, Hedging, ServerList, Strategy};
use wasm_bindgen::prelude::*;

use crate::host::Host;
use crate::units::{millis, span};
use crate::{Config, Engine};

#[wasm_bindgen]
extern "C" {
    /// Collects the health of servers.
    pub type Roll;

    #[wasm_bindgen(method)]
    fn server(
        roll: &Roll,
        url: &str,
        state: &str,
        latency: f64,
        in_flight: u32,
        answered: f64,
        failed: f64,
    );
}

#[wasm_bindgen]
impl Engine {
    /// Has the next config send paths to these servers, or to those that it has inherited.
    pub fn serve(
        &mut self,
        host: &Host,
        servers: &str,
        strategy: i8,
        hedge: f64,
        attempt_timeout: f64,
    ) -> Result<(), JsValue> {
        let strategy = match strategy {
            1 => Strategy::RoundRobin,
            2 => Strategy::Priority,
            3 => Strategy::Sticky,
            _ => Strategy::LeastLoaded,
        };
        let hedging = match span(hedge) {
            _ if hedge.is_infinite() => Hedging::Off,
            Some(delay) => Hedging::After(delay),
            None => Hedging::Learnt,
        };
        let mut cluster = match self.draft.cluster.take() {
            Some(inherited) => inherited,
            None => {
                let list = read(servers).map_err(|error| self.refuse(host, &error))?;
                Cluster::of(list).strategy(strategy)
            }
        };
        if let Some(limit) = span(attempt_timeout) {
            cluster = cluster.attempt_timeout(limit);
        }
        self.draft.cluster = Some(cluster.hedging(hedging));
        Ok(())
    }

    /// Changes a client's list.
    pub fn set_servers(&self, host: &Host, config: &Config, servers: &str) -> Result<(), JsValue> {
        let list = read(servers).map_err(|error| host.convert(&error))?;
        if let Some(cluster) = &config.0.cluster {
            cluster.set_list(list);
        }
        Ok(())
    }

    /// Tells `roll` of each of a client's servers.
    pub fn health(&self, config: &Config, roll: &Roll) {
        for server in config.0.cluster.iter().flat_map(Cluster::health) {
            roll.server(
                server.url.as_str(),
                server.state.as_str(),
                millis(server.latency.unwrap_or(Duration::MAX)),
                server.in_flight,
                server.answered as f64,
                server.failed as f64,
            );
        }
    }

    /// Gives up the next config, lest a later one inherit from it.
    fn refuse(&mut self, host: &Host, error: &Error) -> JsValue {
        self.draft = Default::default();
        host.convert(error)
    }
}

fn read(lines: &str) -> Result<ServerList, Error> {
    ServerList::from_urls(lines.split_ascii_whitespace())
}
