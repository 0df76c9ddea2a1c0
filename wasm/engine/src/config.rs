//! A client's settings. The user's functions stay in JavaScript, and are known here by number.

use std::sync::Arc;

use okwire_core::Url;
use okwire_core::http::StatusCode;
use okwire_core::message::headers::may_be_secret_name;
use okwire_core::pipeline::{Authenticate, HostInterceptor, RetryPolicy, Stage};
use wasm_bindgen::prelude::*;

use crate::Engine;
use crate::units::{count, span};

/// The settings of a client.
#[wasm_bindgen]
pub struct Config(pub(crate) okwire_core::Config);

#[wasm_bindgen]
impl Config {
    /// Whether the client's header of this name must not go to this URL.
    pub fn withholds(&self, name: &str, url: &str) -> bool {
        may_be_secret_name(name.as_bytes())
            && !self.0.parse_url(url).is_ok_and(|url| self.0.is_home(&url))
    }
}

#[wasm_bindgen]
impl Engine {
    /// Has the next config share the parent's credentials, and perhaps its servers.
    pub fn inherit(&mut self, parent: &Config, servers: bool) {
        self.draft.authenticator = parent.0.authenticator.clone();
        if cfg!(feature = "servers") && servers {
            self.draft.cluster = parent.0.cluster.clone();
        }
    }

    /// Finishes a config. The interceptors are numbered from 0, and are network interceptors from
    /// `first_network` on.
    pub fn configure(
        &mut self,
        first_network: u32,
        interceptors: u32,
        authenticates: bool,
        base_url: &str,
        max_attempts: f64,
        backoff: f64,
        max_backoff: f64,
        max_retry_after: f64,
        transient_statuses: bool,
        statuses: &[u16],
    ) -> Config {
        let mut settings = std::mem::take(&mut self.draft);
        for index in 0..interceptors {
            let stage: Arc<dyn Stage> = Arc::new(HostInterceptor(Arc::new(index)));
            let is_network = index >= first_network;
            if is_network {
                &mut settings.network_interceptors
            } else {
                &mut settings.interceptors
            }
            .push(stage);
        }
        settings.home = Url::parse(base_url).ok().filter(|_| !base_url.is_empty());
        if authenticates {
            settings.authenticator = Some(Arc::new(Authenticate::new(Arc::new(()))));
        }
        let retry = &mut settings.retry;
        if transient_statuses {
            *retry = RetryPolicy::on_transient_statuses();
        }
        retry.max_attempts = count(max_attempts).map_or(retry.max_attempts, |count| count as u32);
        retry.backoff = span(backoff).unwrap_or(retry.backoff);
        retry.max_backoff = span(max_backoff).unwrap_or(retry.max_backoff);
        retry.max_retry_after = span(max_retry_after).unwrap_or(retry.max_retry_after);
        retry.statuses.extend(statuses.iter().flat_map(|&status| StatusCode::from_u16(status)));
        #[cfg(feature = "cache")]
        crate::cache::add_stages(&mut settings);
        Config(okwire_core::Config::new(settings))
    }
}
