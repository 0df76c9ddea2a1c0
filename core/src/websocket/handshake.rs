//! The opening handshake (RFC 6455 §4.1).

use base64::prelude::{BASE64_STANDARD, Engine as _};
use chacha20::ChaCha12Rng;
use chacha20::rand_core::{Rng, SeedableRng};
use http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_EXTENSIONS, SEC_WEBSOCKET_KEY,
    SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION, UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use sha1::{Digest, Sha1};

use super::deflate::{self, Deflater};
use super::{Session, WebSocketOptions};
use crate::message::headers;
use crate::{Error, ErrorKind, PeerError, Progress, Request, Response, Time};

const ACCEPT_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

/// A WebSocket that has been asked for.
pub struct Handshake {
    options: WebSocketOptions,
    rng: ChaCha12Rng,
    key: String,
}

impl Handshake {
    /// Adds WebSocket's own headers to a request that asks for the upgrade. The masks are drawn from
    /// `seed`, so it must come from the system's secure generator (§10.3).
    pub fn new(
        request: &mut Request,
        options: WebSocketOptions,
        seed: [u8; 32],
    ) -> Result<Self, Error> {
        let invalid = |why| Error::new(ErrorKind::InvalidRequest, why);
        if request.method() != Method::GET || !request.body().is_empty() {
            return Err(invalid("a WebSocket opens with a GET that has no body"));
        }
        if request.headers().contains_key(SEC_WEBSOCKET_EXTENSIONS) {
            return Err(invalid("a WebSocket offers only the extensions that it implements"));
        }
        // The grammar of a header's name is that of a token.
        if options.protocols.iter().any(|name| HeaderName::try_from(name).is_err()) {
            return Err(invalid(
                "a subprotocol's name is empty or holds a space, a comma or the like",
            ));
        }
        let (mut rng, mut nonce) = (ChaCha12Rng::from_seed(seed), [0; 16]);
        rng.fill_bytes(&mut nonce);
        let key = BASE64_STANDARD.encode(nonce);
        let value = |text: &str| HeaderValue::from_str(text).expect("it is printable ASCII");
        request.options_mut().open_ended = true;
        let headers = request.headers_mut();
        headers.extend([(SEC_WEBSOCKET_KEY, value(&key)), (SEC_WEBSOCKET_VERSION, value("13"))]);
        if !options.protocols.is_empty() {
            headers.append(SEC_WEBSOCKET_PROTOCOL, value(&options.protocols.join(", ")));
        }
        if options.compression {
            headers.insert(SEC_WEBSOCKET_EXTENSIONS, value(deflate::OFFER));
        }
        Ok(Self { options, rng, key })
    }

    /// Checks the final response, whose body is then the session's input.
    pub fn accept(self, now: Time, response: &Response) -> Result<Session, Error> {
        let request = response
            .request()
            .expect("a response that has been through the pipeline has its request");
        let blame = |error: Error| error.at(request.url()).reached(Progress::ResponseStarted);
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(blame(
                Error::status(response.status()).caused_by("it opened no WebSocket"),
            ));
        }
        let deflater = self.check(request.headers(), response.headers()).map_err(|why| {
            blame(Error::new(
                ErrorKind::Peer(PeerError::WebSocket),
                format!("the WebSocket handshake {why}"),
            ))
        })?;
        Ok(Session::new(now, request.url().clone(), &self.options, deflater, self.rng))
    }

    fn check(
        &self,
        asked: &HeaderMap,
        answer: &HeaderMap,
    ) -> Result<Option<Deflater>, &'static str> {
        let has = |name, token: &[u8]| {
            headers::list(answer, name).any(|item| item.eq_ignore_ascii_case(token))
        };
        let all = |name| headers::list(answer, name).collect::<Vec<_>>();
        if !(has(&UPGRADE, b"websocket") && has(&CONNECTION, b"upgrade")) {
            return Err("lacks Upgrade: websocket or Connection: Upgrade");
        }
        let proof = BASE64_STANDARD.encode(Sha1::digest([&self.key, ACCEPT_SUFFIX].concat()));
        if all(&SEC_WEBSOCKET_ACCEPT) != [proof.as_bytes()] {
            return Err("has the wrong Sec-WebSocket-Accept");
        }
        match all(&SEC_WEBSOCKET_PROTOCOL)[..] {
            [] => {}
            [chosen]
                if headers::list(asked, &SEC_WEBSOCKET_PROTOCOL).any(|name| name == chosen) => {}
            _ => return Err("names a subprotocol that was not offered"),
        }
        match all(&SEC_WEBSOCKET_EXTENSIONS)[..] {
            [] => Ok(None),
            [extension] if self.options.compression => Deflater::agreed(extension)
                .map(Some)
                .ok_or("names an extension or a parameter that was not offered"),
            _ => Err("names an extension that was not offered"),
        }
    }
}
