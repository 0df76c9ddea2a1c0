//! Takes back a stored body that cannot be decoded.
//!
//! Bodies are stored as they came, and only their reader finds out, above the cache and outside the
//! engine. So a coded response carries the means to tell the cache.

use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_ENCODING;

use super::shelf::Shelf;
use crate::message::Filter;
use crate::{Error, Response};

/// An extension on a coded response that is stored, or may be about to be.
#[derive(Clone)]
pub(in crate::pipeline) struct Recall {
    shelf: Arc<Shelf>,
    key: Box<str>,
}

impl Recall {
    pub(super) fn attach(response: &mut Response, shelf: &Arc<Shelf>, key: &str) {
        if response.header(&CONTENT_ENCODING).is_some() {
            response.extensions_mut().insert(Self { shelf: shelf.clone(), key: key.into() });
        }
    }

    /// The body has failed to decode, so the server is to be asked again.
    pub(in crate::pipeline) fn demand(&self) {
        self.shelf.reject(&self.key);
    }

    /// Has a decoder demand the recall, if there is one, when it fails.
    pub(in crate::pipeline) fn watch(
        recall: Option<Self>,
        decoder: Box<dyn Filter>,
    ) -> Box<dyn Filter> {
        match recall {
            Some(recall) => Box::new(Watched { decoder, recall }),
            None => decoder,
        }
    }
}

struct Watched {
    decoder: Box<dyn Filter>,
    recall: Recall,
}

impl Filter for Watched {
    fn transform(&mut self, input: &mut Bytes, last: bool) -> Result<Option<Bytes>, Error> {
        self.decoder.transform(input, last).inspect_err(|_| self.recall.demand())
    }
}
