//! What is kept of a recorded call: an entry for each attempt, with no secret and no whole body.

use std::net::IpAddr;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Version};

use super::{Har, Recorded};
use crate::Timings;
use crate::observe::attempts::Attempt;
use crate::observe::tap::Excerpt;

pub(super) struct Entry {
    /// Since the Unix epoch.
    pub(super) began: Duration,
    pub(super) phases: Phases,
    pub(super) version: Version,
    /// Its server's address, and its id.
    pub(super) connection: Option<(IpAddr, u64)>,
    /// The call was answered without an exchange.
    pub(super) is_local: bool,
    pub(super) request: Sent,
    pub(super) response: Received,
}

pub(super) struct Sent {
    pub(super) method: Method,
    pub(super) url: String,
    pub(super) origin_length: usize,
    pub(super) headers: Vec<(HeaderName, String)>,
    pub(super) content: Option<Content>,
    pub(super) size: u64,
}

pub(super) struct Received {
    pub(super) status: Option<StatusCode>,
    pub(super) headers: Vec<(HeaderName, String)>,
    pub(super) content: Content,
    /// Of the body, before decoding.
    pub(super) size: Option<u64>,
    pub(super) error: Option<String>,
}

pub(super) struct Content {
    pub(super) media_type: String,
    pub(super) shown: Shown,
    pub(super) length: Option<u64>,
    pub(super) is_whole: bool,
}

pub(super) enum Shown {
    Text(String),
    Binary(Vec<u8>),
    Nothing,
}

/// The others add up to `total`.
pub(super) struct Phases {
    pub(super) total: Duration,
    pub(super) blocked: Duration,
    pub(super) dns: Option<Duration>,
    pub(super) tcp: Option<Duration>,
    pub(super) tls: Option<Duration>,
    pub(super) send: Duration,
    pub(super) wait: Duration,
    pub(super) receive: Duration,
}

/// The head that the caller was given, and its body.
type Given<'a> = Option<(&'a okwire_core::Response, &'a Excerpt)>;

impl Har {
    pub(super) fn entries(&self, call: &Recorded) -> Vec<Entry> {
        let answer = call.answer.as_ref();
        let given = answer.map(|(_, head)| head).zip(call.body.as_ref());
        let attempts: Vec<_> = call.attempts.all.iter().map(|(attempt, _)| attempt).collect();
        // After a 304 the caller's body came from the cache, not from the exchange.
        let last_head = attempts.iter().filter_map(|it| it.head.as_ref()).max_by_key(|it| it.0);
        let gave_answer = |attempt: &Attempt| match (&attempt.head, last_head, answer) {
            (Some(own), Some(last), Some((_, answer))) => {
                std::ptr::eq(own, last) && own.1.status() == answer.status()
            }
            _ => false,
        };
        let dated = |attempt: &Attempt, given, queue| {
            let began = (call.began.1 + (attempt.began - call.began.0)).saturating_sub(queue);
            self.entry(attempt, given, began, queue)
        };
        if let (true, true, Some((at, head))) = (attempts.is_empty(), call.has_ended, answer) {
            let request = head.request().expect("a response that has left a stage has its request");
            let mut local = Attempt::new(None, request.clone(), call.began.0);
            (local.head, local.ended) = (Some((*at, head.snapshot())), Some(*at));
            (local.sent, local.received_bytes) = (Some((*at, *at)), Some(0));
            return vec![Entry { is_local: true, ..dated(&local, given, Duration::ZERO) }];
        }
        // A caller may have read the body to its end before the listener has heard of that.
        let is_over = |it: &Attempt| it.ended.is_some() || (given.is_some() && gave_answer(it));
        let ended = attempts.into_iter().enumerate().filter(|(_, it)| is_over(it));
        let entries = ended.map(|(index, attempt)| {
            let queue = last_head.filter(|_| index == 0).map(|(_, head)| head.timings().queue);
            dated(attempt, given.filter(|_| gave_answer(attempt)), queue.unwrap_or_default())
        });
        entries.collect()
    }

    fn entry(&self, attempt: &Attempt, given: Given, began: Duration, queue: Duration) -> Entry {
        let connection = attempt.connection.as_deref();
        let version = attempt.head.as_ref().map(|(_, head)| head.version());
        Entry {
            began,
            phases: Phases::of(attempt, queue),
            version: version.or(connection.map(|it| it.version)).unwrap_or(Version::HTTP_11),
            connection: connection.map(|it| (it.address.ip(), it.id)),
            is_local: false,
            request: self.sent(attempt),
            response: self.received(attempt, given),
        }
    }

    fn sent(&self, Attempt { request, sent_bytes, .. }: &Attempt) -> Sent {
        let (headers, body) = (request.headers(), request.body());
        let content = || {
            let excerpt = body.as_bytes().map(|body| Excerpt::of(body, headers, self.body_limit));
            self.content(excerpt.as_ref(), headers)
        };
        Sent {
            method: request.method().clone(),
            url: self.redaction.url(request.url()),
            origin_length: request.url().origin().len(),
            headers: self.headers(request.headers_to_send()),
            content: (!body.is_empty()).then(content),
            size: *sent_bytes,
        }
    }

    fn received(&self, attempt: &Attempt, given: Given) -> Received {
        let (head, none) = (attempt.head.as_ref().map(|(_, head)| head), HeaderMap::new());
        let headers = head.map_or(&none, |head| head.headers());
        Received {
            status: head.map(|head| head.status()),
            headers: self.headers(headers.iter()),
            content: match given {
                Some((given, body)) => self.content(Some(body), given.headers()),
                None => self.content(None, headers),
            },
            size: attempt.received_bytes,
            error: attempt.error.as_ref().map(|error| self.redaction.error(error)),
        }
    }

    fn content(&self, body: Option<&Excerpt>, headers: &HeaderMap) -> Content {
        let shown = |body: &Excerpt| match body.text(&self.redaction) {
            Some(text) => Shown::Text(text.into()),
            None if self.redaction.shows_opaque() => Shown::Binary(body.start.clone()),
            None => Shown::Nothing,
        };
        let media_type = headers.get(CONTENT_TYPE).map(|value| self.value(&CONTENT_TYPE, value));
        Content {
            media_type: media_type.unwrap_or_default(),
            shown: body.map_or(Shown::Nothing, shown),
            length: body.map(|body| body.length),
            is_whole: body.is_some_and(Excerpt::is_whole),
        }
    }

    fn headers<'a>(
        &self,
        all: impl Iterator<Item = (&'a HeaderName, &'a HeaderValue)>,
    ) -> Vec<(HeaderName, String)> {
        all.map(|(name, value)| (name.clone(), self.value(name, value))).collect()
    }

    fn value(&self, name: &HeaderName, value: &HeaderValue) -> String {
        String::from_utf8_lossy(&self.redaction.header(name, value)).into_owned()
    }
}

impl Phases {
    fn of(attempt: &Attempt, queue: Duration) -> Self {
        let head = attempt.head.as_ref().map(|(at, head)| (*at, head.timings()));
        let ended = attempt.ended.or(head.map(|(at, _)| at)).unwrap_or(attempt.began);
        let (sending, sent) = attempt.sent.unwrap_or((ended, ended));
        let (answered, Timings { dns, connect, tls, .. }) =
            head.unwrap_or((ended, Timings::default()));
        // A dial that this attempt only joined began before it did.
        let mut waited = sending - attempt.began;
        let [tls, tcp, dns] = [tls, connect, dns].map(|phase| {
            let share = phase?.min(waited);
            waited -= share;
            Some(share)
        });
        Self {
            total: queue + (ended - attempt.began),
            blocked: queue + waited,
            dns,
            tcp,
            tls,
            send: sent - sending,
            wait: answered - sent,
            receive: ended - answered,
        }
    }
}
