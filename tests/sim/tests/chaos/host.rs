//! Does the tasks of suspended stages: late, sometimes badly, and also when they have been withdrawn.

use http::{HeaderValue, StatusCode};
use okwire_core::engine::Suspension;
use okwire_core::pipeline::{Reply, Step, Task};
use okwire_core::{AttemptId, Error, Response};

use crate::clients::server_list;
use crate::coverage::note;
use crate::plan::Dice;
use crate::servers::PROXY_LOGIN;
use crate::world::World;

/// Which of the user's functions a task is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Interceptor,
    Network,
    Discovery,
    Login,
    ProxyLogin,
}

impl World {
    pub fn take_task(&mut self, Suspension { stage, task, config, nesting, .. }: Suspension) {
        let fails = self.plan.goes_wrong(&mut self.rng, 15);
        let failure = || Error::other("the user's code failed");
        let reply = match task {
            Task::Intercept { .. } | Task::Proceeded(_) if fails => {
                Reply::Step(Step::Fail(failure()))
            }
            Task::Authenticate { .. } if fails => {
                Reply::Credentials(if self.rng.bool() { Ok(None) } else { Err(failure()) })
            }
            Task::Intercept { interceptor, request, .. } => match interceptor.downcast_ref() {
                Some(Role::Discovery) => {
                    note("server list discovered");
                    let mut response = Response::new(StatusCode::OK);
                    response.extensions_mut().insert(server_list(&self.plan, &mut self.rng));
                    Reply::Step(Step::Respond(response))
                }
                Some(Role::Interceptor) if request.method().is_safe() && self.rng.one_in(4) => {
                    self.second_tries.insert(stage, request.clone());
                    Reply::Step(Step::Proceed(request))
                }
                _ => Reply::Step(Step::Proceed(request)),
            },
            Task::Proceeded(outcome) => Reply::Step(match self.second_tries.remove(&stage) {
                Some(request) => {
                    note("interceptor proceeded twice");
                    Step::Proceed(request)
                }
                None => outcome.into(),
            }),
            Task::Authenticate { authenticator, .. } => {
                if authenticator.downcast_ref() == Some(&Role::Login) {
                    self.net.config = config;
                    let call = self.start_nested_call(nesting);
                    return self.logins.push((stage, call));
                }
                note("proxy login");
                Reply::Credentials(Ok(Some(HeaderValue::from_static(PROXY_LOGIN))))
            }
            Task::Io(_) => unreachable!("the simulator runs these"),
        };
        self.resume_later(stage, reply);
    }

    /// Hands over the token for each login whose nested call has ended.
    pub fn finish_logins(&mut self) {
        let has_ended = |(_, call): &mut _| self.net.record(*call).result.is_some();
        for (stage, _) in self.logins.extract_if(.., has_ended).collect::<Vec<_>>() {
            note("token refreshed");
            let token = self.site.borrow().bearer().parse().unwrap();
            self.resume_later(stage, Reply::Credentials(Ok(Some(token))));
        }
    }

    fn resume_later(&mut self, stage: AttemptId, reply: Reply) {
        let delay = self.plan.delay(&mut self.rng);
        self.later(delay, move |world| world.net.engine.resume(world.net.now(), stage, reply));
    }
}
