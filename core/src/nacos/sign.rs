//! The stage that runs for each attempt: it stamps and signs the request, and has the reply say what
//! it means before failover judges it.

use std::task::Poll;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use encoding_rs::{Encoding, UTF_8};
use hmac::{Hmac, KeyInit, Mac};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use sha1::Sha1;

use super::config::{CAS_MD5, is_cas_mismatch};
use super::md5_hex;
use super::reading::Reading;
use crate::pipeline::{Context, Stage, Step, Wake};
use crate::{Error, ErrorKind, Request, Response};

pub(super) struct Sign {
    /// The access key and its secret.
    keys: Option<(HeaderValue, String)>,
    app_name: HeaderValue,
    encoding: &'static Encoding,
}

/// What a signature covers beside the time. It travels as a tag of the request.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Subject {
    /// `tenant+group+`, `group+` or nothing.
    Config(String),
    Service(String),
}

impl Subject {
    pub(super) fn of(params: &[(&str, &str)]) -> Self {
        let find = |names: &[&str]| params.iter().find(|(name, _)| names.contains(name));
        if let Some((_, service)) = find(&["serviceName"]) {
            return Self::Service(service.to_string());
        }
        Self::Config(match (find(&["tenant", "namespaceId"]), find(&["group", "groupName"])) {
            (Some((_, tenant)), Some((_, group))) => format!("{tenant}+{group}+"),
            (None, Some((_, group))) if !group.trim().is_empty() => format!("{group}+"),
            _ => String::new(),
        })
    }
}

impl Sign {
    pub(super) fn new(
        keys: Option<&(String, String)>,
        app_name: HeaderValue,
        encoding: &'static Encoding,
    ) -> Result<Self, Error> {
        let keys = keys.map(|(access, secret)| {
            let mut access = HeaderValue::from_str(access.trim())?;
            access.set_sensitive(true);
            Ok::<_, http::Error>((access, secret.trim().to_owned()))
        });
        let bad = |_| Error::new(ErrorKind::InvalidSetting, "the access key is not plain text");
        Ok(Self { keys: keys.transpose().map_err(bad)?, app_name, encoding })
    }

    fn stamp(&self, request: &mut Request, millis: &str, id: u128) -> Result<(), Error> {
        let (subject, headers) = (request.tag::<Subject>().cloned(), request.headers_mut());
        let version = concat!("okwire/", env!("CARGO_PKG_VERSION"));
        headers.insert("client-version", HeaderValue::from_static(version));
        headers.insert("client-appname", self.app_name.clone());
        headers.insert("client-requestts", ascii(millis));
        headers.insert("client-requesttoken", ascii(&md5_hex(millis)));
        headers.insert("requestid", ascii(&uuid(id)));
        headers.insert("exconfiginfo", HeaderValue::from_static("true"));
        let (Some((access_key, secret)), Some(subject)) = (&self.keys, subject) else {
            return Ok(());
        };
        match subject {
            Subject::Config(prefix) => {
                let mut signature = ascii(&signature(secret, &(prefix + millis)));
                signature.set_sensitive(true);
                headers.insert("spas-accesskey", access_key.clone());
                headers.insert("timestamp", ascii(millis));
                headers.insert("spas-signature", signature);
            }
            Subject::Service(service) => {
                let data = format!("{millis}@@{service}");
                let query = form_urlencoded::Serializer::new(String::new())
                    .append_pair("ak", &String::from_utf8_lossy(access_key.as_bytes()))
                    .append_pair("data", &data)
                    .append_pair("signature", &signature(secret, &data))
                    .finish();
                request.set_url(request.url().with_query(&query)?);
            }
        }
        Ok(())
    }

    /// A reply that names no charset is in the agent's.
    fn declare_charset(&self, response: &mut Response) {
        let declared = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let media_type = declared.unwrap_or("text/plain");
        if !media_type.to_ascii_lowercase().contains("charset") {
            let media_type = ascii(&format!("{media_type};charset={}", self.encoding.name()));
            response.headers_mut().insert(CONTENT_TYPE, media_type);
        }
    }
}

impl Stage for Sign {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let (mut request, millis) = (cx.request().clone(), cx.wall_time().as_millis().to_string());
        let id = u128::from(cx.random()) << 64 | u128::from(cx.random());
        self.stamp(&mut request, &millis, id).map_or_else(Step::Fail, |()| Step::Proceed(request))
    }

    fn on_response(&self, cx: &mut Context<'_>, mut response: Response) -> Step {
        if self.encoding != UTF_8 {
            self.declare_charset(&mut response);
        }
        if response.status().is_server_error() && cx.request().headers().contains_key(CAS_MD5) {
            Reading::begin(cx, response);
            return self.on_wake(cx, Wake::Readable);
        }
        Step::Respond(response)
    }

    /// Nacos reports a CAS mismatch as a 500, which would pass for an outage.
    fn on_wake(&self, cx: &mut Context<'_>, _readable: Wake) -> Step {
        let Poll::Ready(read) = Reading::poll(cx) else { return Step::Wait };
        Step::from(read.map(|(mut response, body)| {
            if is_cas_mismatch(&String::from_utf8_lossy(&body)) {
                response.set_status(StatusCode::PRECONDITION_FAILED);
            }
            response.with_body(body)
        }))
    }
}

fn signature(secret: &str, text: &str) -> String {
    let mac = Hmac::<Sha1>::new_from_slice(secret.as_bytes()).expect("HMAC takes any key");
    BASE64_STANDARD.encode(mac.chain_update(text).finalize().into_bytes())
}

/// RFC 9562, version 4.
fn uuid(random: u128) -> String {
    let hex = format!("{:032x}", random & !(0xf << 76 | 3 << 62) | 4 << 76 | 2 << 62);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

fn ascii(text: &str) -> HeaderValue {
    HeaderValue::from_str(text).expect("it is printable ASCII")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_what_nacos_signs() {
        let group = ("group", "DEFAULT_GROUP");
        for (params, expected) in [
            (&[("tenant", "dev"), group][..], "AzvDtMrTU0MxjX+eqFC6+Zp9P44="),
            (&[group], "pXrtdV1s1GC8L7I+C32aFytvY4Y="),
            (&[("tenant", "dev")], "ERXp4wGmg83IUxGmKDxJuub2qaY="),
        ] {
            let keys = ("key".to_owned(), "test-secret".to_owned());
            let mut request = Request::get("http://a/").unwrap();
            request.options_mut().tags.insert(Subject::of(params));
            let sign = Sign::new(Some(&keys), ascii("app"), UTF_8).unwrap();
            sign.stamp(&mut request, "1700000000000", u128::MAX).unwrap();
            let headers = request.headers();
            assert_eq!(headers["spas-signature"], expected);
            assert_eq!(headers["client-requesttoken"], "faa48af05e71e97fade8497f01a2bddf");
            assert_eq!(headers["requestid"], "ffffffff-ffff-4fff-bfff-ffffffffffff");
        }
    }
}
