//! What every suite shares: servers on loopback, pinned child processes, interleaved rounds and
//! Markdown tables.

mod machine;
mod rounds;
mod servers;
mod site;
mod table;

pub use machine::Machine;
pub use rounds::{Options, Series, interleave, output_of, programs};
pub use servers::{Server, Software};
pub use site::Site;
pub use table::{Table, figure};
