//! For a cluster that lists addresses: the servers know themselves by one name, `host`.

use http::HeaderValue;
use http::header::{HOST, LOCATION};

use crate::{Request, Response, Url};

/// Has a request that goes to a member's address ask for the name.
pub(super) fn address_to(host: &Url, request: &mut Request) {
    let name = HeaderValue::from_str(host.authority()).expect("an authority is printable ASCII");
    request.headers_mut().entry(HOST).or_insert(name);
    request.options_mut().server_name = Some(host.host().into());
}

/// A member that redirects to the name means itself, and the name may not even resolve.
pub(super) fn point_back(host: &Url, response: &mut Response) {
    let own_location = || {
        let from = response.request().filter(|_| response.status().is_redirection())?.url();
        let to = from.join(response.headers().get(LOCATION)?.to_str().ok()?).ok()?;
        let is_own = to.host() == host.host() && to.is_secure() == from.is_secure();
        HeaderValue::from_str(&[from.origin(), to.target()].concat()).ok().filter(|_| is_own)
    };
    if let Some(location) = own_location() {
        response.headers_mut().insert(LOCATION, location);
    }
}
