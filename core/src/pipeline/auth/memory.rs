//! Which credentials have replaced which.

use http::HeaderValue;

const MAX_REMEMBERED: usize = 256;

/// Credentials, or the lack of them, that an origin or a proxy refused.
#[derive(Clone, PartialEq)]
pub(crate) struct Refused {
    /// Who refused them, and whatever else tells the request's sender from others.
    pub(crate) scope: Vec<u8>,
    pub(crate) credentials: Option<HeaderValue>,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct Memory(Vec<(Refused, HeaderValue)>);

impl Memory {
    pub(super) fn replacement(&self, refused: &Refused) -> Option<HeaderValue> {
        let (_, new) = self.0.iter().find(|(old, _)| old == refused)?;
        (Some(new) != refused.credentials.as_ref()).then(|| new.clone())
    }

    /// Records `new` for what was refused, and for whatever that had itself replaced.
    pub(super) fn replace(&mut self, refused: &Refused, new: &HeaderValue) {
        self.take(refused);
        self.0.push((refused.clone(), new.clone()));
        for (old, value) in &mut self.0 {
            if old.scope == refused.scope && Some(&*value) == refused.credentials.as_ref() {
                *value = new.clone();
            }
        }
        // "No credentials" goes last, so that a long run of refreshes never pushes it out.
        let anonymous = Refused { credentials: None, ..refused.clone() };
        if let Some(entry) = self.take(&anonymous) {
            self.0.push(entry);
        }
        if self.0.len() > MAX_REMEMBERED {
            self.0.remove(0);
        }
    }

    fn take(&mut self, refused: &Refused) -> Option<(Refused, HeaderValue)> {
        let index = self.0.iter().position(|(old, _)| old == refused)?;
        Some(self.0.remove(index))
    }
}
