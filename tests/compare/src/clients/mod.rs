//! The three clients, each set up as a user would for the scenario's options. All send every host
//! name to 127.0.0.1, and none takes a proxy from the environment.

mod curl;
mod okhttp;
mod okwire;

use std::path::Path;

pub use curl::Curl;
pub use okhttp::OkHttp;
pub use okwire::Okwire;

use crate::scenario::{Request, Scenario};
use crate::stage::Stage;

pub trait Client {
    fn name(&self) -> &'static str;

    fn can_play(&self, _scenario: &Scenario) -> bool {
        true
    }

    /// Forgets everything. `folder` is empty, and lasts for the scenario.
    fn begin(&mut self, scenario: &Scenario, stage: &Stage, folder: &Path);

    fn call(&mut self, request: &Request) -> Outcome;
}

pub struct Outcome {
    /// `None` if the call or its body failed.
    pub response: Option<Response>,
    pub events: Vec<String>,
}

pub struct Response {
    pub status: u16,
    /// The values of the header that the call asked to see.
    pub shown: String,
    pub body: Vec<u8>,
}
