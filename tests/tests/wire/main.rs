//! The connection layer against real sockets.

mod upgrade;

use okwire_testkit::Authority;

/// A builder that trusts the kit's servers.
fn builder() -> okwire_blocking::Builder {
    okwire_blocking::builder().add_root_certificate_pem(Authority::trusted().pem())
}
