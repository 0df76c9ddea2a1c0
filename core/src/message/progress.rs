//! How far a body has got, for whoever draws a progress bar.

use std::sync::Arc;

use bytes::Bytes;
use http::Method;
use http::header::CONTENT_LENGTH;

use super::{Filter, Request, Response, headers};
use crate::Error;
use crate::portable::{MaybeSend, MaybeSync};

/// How much of a body has been sent or read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transferred {
    /// The bytes so far.
    pub bytes: u64,
    /// The bytes in all, if that is known. It always is in the last report of a whole body.
    pub total: Option<u64>,
}

/// Is told how far a body has got.
pub trait Watcher: Fn(Transferred) + MaybeSend + MaybeSync + 'static {}
impl<F: Fn(Transferred) + MaybeSend + MaybeSync + 'static> Watcher for F {}

/// The watchers of one call.
#[derive(Clone, Default)]
pub struct Watchers {
    /// Of the request body. It starts from nothing with each attempt.
    pub upload: Option<Arc<dyn Watcher>>,
    /// Of the final response's body, as it is read.
    pub download: Option<Arc<dyn Watcher>>,
}

/// Has the request's watcher, if it has one, told of each read of the response's body.
pub(crate) fn watch_download(request: &Request, mut response: Response) -> Response {
    if let Some(watcher) = request.options().watchers.download.clone() {
        let declared =
            response.headers().get(CONTENT_LENGTH).filter(|_| request.method() != Method::HEAD);
        let total = declared.and_then(|length| headers::number(length.as_bytes()));
        response.body_mut().filter(Count { watcher, so_far: Transferred { bytes: 0, total } });
    }
    response
}

struct Count {
    watcher: Arc<dyn Watcher>,
    so_far: Transferred,
}

impl Filter for Count {
    fn transform(&mut self, input: &mut Bytes, last: bool) -> Result<Option<Bytes>, Error> {
        let Transferred { bytes, total } = &mut self.so_far;
        *bytes += input.len() as u64;
        let learns_total =
            last && total.replace(*bytes).is_none_or(|total| total != *bytes || total == 0);
        if learns_total || !input.is_empty() {
            (self.watcher)(self.so_far);
        }
        Ok(Some(std::mem::take(input)).filter(|data| !data.is_empty()))
    }
}
