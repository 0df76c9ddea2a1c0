//! What a caller sees, over real sockets, on every native adapter.
//!
//! Each scenario is written once, in `topics/`. Each adapter's module compiles all of them against
//! its own types, and supplies the few words in which the adapters differ:
//!
//! | Word | Async | Blocking |
//! |---|---|---|
//! | `x.wait()` | the runtime's `block_on` | nothing: `x` has blocked already |
//! | `x.settled().await`, inside a hook | `x.await` | nothing |
//! | `start(call)` | a task of the runtime | a thread |
//! | `interceptor(f)`, `authenticator(f)` | an async function | a blocking function |

#![expect(clippy::duplicate_mod, reason = "the topics are compiled once for each adapter")]

#[macro_use]
mod scenario;

mod blocking;
mod fixtures;
mod on_async_std;
mod on_smol;
