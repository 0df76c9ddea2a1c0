//! The name of a config. It is checked once, so that it is safe in a URL, a poll and a path.

use super::DEFAULT_GROUP;
use crate::{Error, ErrorKind};

/// A config's `dataId` and group. A bare `dataId` converts to one in the default group, and so does
/// a pair `(data_id, group)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    pub(super) data_id: String,
    pub(super) group: String,
}

impl Key {
    /// A blank group is the default one.
    pub fn new(data_id: &str, group: &str) -> Self {
        let group = Some(group.trim()).filter(|group| !group.is_empty()).unwrap_or(DEFAULT_GROUP);
        Self { data_id: data_id.trim().into(), group: group.into() }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        check_name("dataId", &self.data_id, 256)?;
        check_name("group", &self.group, 128)
    }
}

/// Nacos's own rule, less the names that mean a folder.
pub(super) fn check_name(what: &str, name: &str, longest: usize) -> Result<(), Error> {
    let fault = if name.is_empty() {
        "is empty".into()
    } else if name.chars().count() > longest {
        format!("is longer than {longest} characters")
    } else if name.chars().all(|c| c == '.') {
        format!("{name:?} is only dots")
    } else if !name.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c)) {
        format!("{name:?} may hold only letters, digits and _ - . :")
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::InvalidRequest, format!("the {what} {fault}")))
}

impl<T: AsRef<str> + ?Sized> From<&T> for Key {
    fn from(data_id: &T) -> Self {
        Self::new(data_id.as_ref(), "")
    }
}

impl<D: AsRef<str>, G: AsRef<str>> From<(D, G)> for Key {
    fn from((data_id, group): (D, G)) -> Self {
        Self::new(data_id.as_ref(), group.as_ref())
    }
}
