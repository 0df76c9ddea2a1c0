//! The scenarios, a module for each topic.

mod authentication;
mod bad_input;
mod bodies;
mod calls;
mod connections;
mod decoding;
mod dispatcher;
mod events;
mod failover;
mod http1;
mod http1_faults;
mod interceptors;
mod lifetime;
mod nginx;
pub mod prelude;
mod redirects;
mod requests;
mod retries;
mod stages;
mod timeouts;
mod tls;
mod user_code;
