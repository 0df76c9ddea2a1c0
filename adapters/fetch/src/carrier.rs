//! The hub's transport: it starts a task for each exchange, and passes the engine's commands to it.

use std::collections::HashMap;
use std::sync::Weak;

use futures::channel::mpsc::{UnboundedSender, unbounded};
use okwire::driver::Hub;
use okwire::{AttemptId, Time};
use okwire_core::exchange::{Command, Order, Report, Transport};
use okwire_core::fetch::Fetch;
use wasm_bindgen::UnwrapThrowExt;
use web_sys::AbortController;

use crate::exchange::Exchange;

pub(crate) struct Carrier {
    pub(crate) fetch: Fetch,
    hub: Weak<Hub>,
    exchanges: HashMap<AttemptId, Handle>,
}

/// Dropping it ends the exchange, whether that waits for a command or for the browser.
struct Handle {
    /// A task asks for each `Body` and is sent a `Release` only for what it delivered, so few wait here.
    commands: UnboundedSender<Command>,
    controller: AbortController,
}

impl Carrier {
    pub(crate) fn new(hub: Weak<Hub>) -> Self {
        Self { fetch: Fetch::default(), hub, exchanges: HashMap::new() }
    }

    /// Takes the last report of an exchange.
    pub(crate) fn finish(&mut self, id: AttemptId, report: Report) {
        self.exchanges.remove(&id);
        self.fetch.handle_report(id, report);
    }

    fn start(&mut self, order: Order) {
        let (id, (sender, commands)) = (order.id, unbounded());
        let controller = AbortController::new().unwrap_throw();
        let exchange =
            Exchange { hub: self.hub.clone(), order, commands, signal: controller.signal() };
        self.exchanges.insert(id, Handle { commands: sender, controller });
        wasm_bindgen_futures::spawn_local(exchange.run());
    }
}

impl Transport for Carrier {
    fn handle_command(&mut self, now: Time, command: Command) {
        self.fetch.handle_command(now, command);
        while let Some(command) = self.fetch.poll_command() {
            match command {
                Command::Send(order) => self.start(order),
                Command::Cancel { id, .. } => drop(self.exchanges.remove(&id)),
                Command::Body { id, .. } | Command::Release { id, .. } => {
                    if let Some(handle) = self.exchanges.get(&id) {
                        handle.commands.unbounded_send(command).unwrap_or_default();
                    }
                }
                _ => {}
            }
        }
    }

    fn poll_report(&mut self, now: Time) -> Option<(AttemptId, Report)> {
        self.fetch.poll_report(now)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.controller.abort();
    }
}
