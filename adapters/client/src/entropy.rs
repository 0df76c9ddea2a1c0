//! Randomness that nobody can guess, for the machines of the core that are seeded with it.

use crate::{Error, ErrorKind, Result};

pub(crate) fn draw<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| {
        Error::new(ErrorKind::InvalidSetting, format!("the system gives no randomness: {error}"))
    })?;
    Ok(bytes)
}
