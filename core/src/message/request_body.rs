//! What a request sends: bytes in memory, or something that only the host can read.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;

use crate::portable::AnyValue;

/// The body of a request.
#[derive(Clone)]
pub enum RequestBody {
    /// All of it, in memory. Empty if there is no body.
    Bytes(Bytes),
    /// Something that the host reads when an attempt needs it.
    Source(Arc<Source>),
}

/// A request body that the host keeps: a file, a reader, a stream.
pub struct Source {
    object: Box<AnyValue>,
    length: Option<u64>,
    replayable: bool,
    claimed: AtomicBool,
}

impl RequestBody {
    /// The bytes, if they are in memory.
    pub fn as_bytes(&self) -> Option<&Bytes> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            Self::Source(_) => None,
        }
    }

    /// The length, if it is known ahead.
    pub fn length(&self) -> Option<u64> {
        match self {
            Self::Bytes(bytes) => Some(bytes.len() as u64),
            Self::Source(source) => source.length,
        }
    }

    /// Whether there is nothing to send.
    pub fn is_empty(&self) -> bool {
        self.length() == Some(0)
    }

    /// Whether it can be sent any number of times.
    pub fn is_replayable(&self) -> bool {
        match self {
            Self::Bytes(_) => true,
            Self::Source(source) => source.replayable,
        }
    }

    /// Whether another attempt could send it: it can be replayed, or no attempt has touched it.
    pub fn can_send(&self) -> bool {
        match self {
            Self::Bytes(_) => true,
            Self::Source(source) => source.replayable || !source.claimed.load(Ordering::Relaxed),
        }
    }
}

impl Source {
    /// `object` means something to the host alone. It is `replayable` if it can be read afresh.
    pub fn new(object: Box<AnyValue>, length: Option<u64>, replayable: bool) -> Self {
        Self { object, length, replayable, claimed: AtomicBool::new(false) }
    }

    /// The host's object.
    pub fn object(&self) -> &AnyValue {
        &*self.object
    }

    /// Marks it as being read. False if it has been read before and cannot be again.
    pub fn claim(&self) -> bool {
        !self.claimed.swap(true, Ordering::Relaxed) || self.replayable
    }
}

impl Default for RequestBody {
    fn default() -> Self {
        Self::Bytes(Bytes::new())
    }
}

impl From<Source> for RequestBody {
    fn from(source: Source) -> Self {
        Self::Source(Arc::new(source))
    }
}

/// Lets each owner of bytes be given wherever a body is wanted.
#[doc(hidden)]
#[macro_export]
macro_rules! from_bytes {
    ($body:ty, $make:expr) => {
        $crate::from_bytes!($body, $make, Bytes, Vec<u8>, String, &'static str, &'static [u8]);
    };
    ($body:ty, $make:expr, $($owner:ty),+) => {$(
        impl From<$owner> for $body {
            fn from(bytes: $owner) -> Self {
                $make(Bytes::from(bytes))
            }
        }
    )+};
}

from_bytes!(RequestBody, RequestBody::Bytes);
