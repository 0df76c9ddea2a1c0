//! The stage for a cluster that lists addresses, whose servers know themselves by one name.

use http::HeaderValue;
use http::header::{HOST, LOCATION};

use crate::pipeline::{Context, Stage, Step};
use crate::{Response, Url};

/// Holds the name, as the authority of a URL.
pub(crate) struct HostName(pub(crate) Url);

impl Stage for HostName {
    /// Whatever goes to a member's address asks for the name: a redirect to a leader does too.
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let mut request = cx.request().clone();
        if is_for_member(cx) {
            let name = HeaderValue::from_str(self.0.authority()).expect("an authority is ASCII");
            request.headers_mut().entry(HOST).or_insert(name);
            request.options_mut().server_name = Some(self.0.host().into());
        }
        Step::Proceed(request)
    }

    /// A member that redirects to the name means itself, and the name may not even resolve.
    fn on_response(&self, cx: &mut Context<'_>, mut response: Response) -> Step {
        if response.status().is_redirection()
            && is_for_member(cx)
            && let Some(location) = self.own_location(cx.request().url(), &response)
        {
            response.headers_mut().insert(LOCATION, location);
        }
        Step::Respond(response)
    }
}

impl HostName {
    fn own_location(&self, from: &Url, response: &Response) -> Option<HeaderValue> {
        let to = from.join(response.headers().get(LOCATION)?.to_str().ok()?).ok()?;
        let named = from.join(&["//", self.0.authority()].concat()).ok()?;
        // A server writes the port that it was asked for, or the one that it listens on. Any other
        // is another service.
        let is_own = (to.is_secure(), to.host()) == (named.is_secure(), named.host())
            && [named.port(), from.port()].contains(&to.port());
        HeaderValue::from_str(&[from.origin(), to.target()].concat()).ok().filter(|_| is_own)
    }
}

fn is_for_member(cx: &Context<'_>) -> bool {
    cx.config().cluster.as_ref().is_some_and(|cluster| cluster.has_member(cx.request().url()))
}
