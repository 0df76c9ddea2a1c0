//! The part of the naming API that lists a service's instances.

use http::Method;
use serde_json::Value as Json;

use super::{DEFAULT_GROUP, Dialect, Protocol, Reply};
use crate::cluster::ServerList;
use crate::{Error, ErrorKind, Request};

/// Nacos's weights are decimals from 0.01 up; ours are whole.
const WEIGHT_SCALE: f64 = 100.0;

impl Protocol {
    /// Asks for the instances of a service: `name`, or `group@@name`.
    pub(super) fn instances(&self, dialect: Dialect, service: &str) -> Result<Request, Error> {
        let (group, name) =
            service.trim().split_once("@@").unwrap_or((DEFAULT_GROUP, service.trim()));
        let grouped = format!("{group}@@{name}");
        let (path, service) = match dialect {
            Dialect::V1 => ("/v1/ns/instance/list", grouped.as_str()),
            Dialect::V3 => ("/v3/client/ns/instance/list", name),
        };
        let namespace = self.tenant().unwrap_or("public");
        let params = [("serviceName", service), ("groupName", group), ("namespaceId", namespace)];
        self.request(Method::GET, path, &params)
    }

    /// The instances in the reply that are healthy and enabled, with their weights.
    pub fn read_instances(dialect: Dialect, reply: &Reply) -> Result<ServerList, Error> {
        let hosts = match dialect {
            Dialect::V1 => reply.json()?.get_mut("hosts").map(Json::take),
            Dialect::V3 => reply.data()?,
        };
        let hosts = hosts.as_ref().and_then(Json::as_array).ok_or_else(|| reply.unexpected())?;
        let servers: Vec<_> = hosts.iter().filter_map(server_of).collect();
        if servers.is_empty() {
            return Err(Error::new(ErrorKind::NoServers, "the service has no healthy instance"));
        }
        ServerList::weighted(servers)
    }
}

/// `None` also for an instance that is registered wrongly, which must not take the others with it.
fn server_of(instance: &Json) -> Option<(String, u32)> {
    let (ip, port) =
        (instance["ip"].as_str()?.trim_matches(['[', ']']), instance["port"].as_u64()?);
    let weight = (instance["weight"].as_f64().unwrap_or(1.0) * WEIGHT_SCALE).ceil() as u32;
    let is_up = instance["healthy"] != false && instance["enabled"] != false && weight > 0;
    let is_host = ip.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
    // Spring Cloud's mark for an instance that speaks TLS.
    let scheme = if instance["metadata"]["secure"] == "true" { "https" } else { "http" };
    let url = if ip.contains(':') {
        format!("{scheme}://[{ip}]:{port}")
    } else {
        format!("{scheme}://{ip}:{port}")
    };
    (is_up && is_host && ServerList::new([&url]).is_ok()).then_some((url, weight))
}
