//! The workloads. A name reads: protocol, transport, what is special, calls in flight.

use bench_harness::Software::{self, H2o, Nginx};
use bench_measure::{Protocol, Shape};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const MB: usize = 1_000_000;

const H1: Shape = Shape::TINY;
const H1_TLS: Shape = Shape { tls: true, ..H1 };
const H2: Shape = Shape { protocol: Protocol::Http2, ..H1 };
const H2_TLS: Shape = Shape { tls: true, ..H2 };

/// The workloads of the quick form.
pub const MAIN: &[&str] =
    &["h1-clear-tiny-1", "h1-clear-tiny-64", "h1-tls-tiny-64", "h2-tls-tiny-64"];

#[rustfmt::skip]
pub const ALL: &[(&str, Software, Shape)] = &[
    ("h1-clear-tiny-1",           Nginx, Shape { in_flight: 1, ..H1 }),
    ("h1-clear-tiny-64",          Nginx, H1),
    ("h1-clear-tiny-200",         Nginx, Shape { in_flight: 200, ..H1 }),
    ("h1-clear-tiny-2000",        Nginx, Shape { in_flight: 2000, ..H1 }),
    ("h1-clear-16kib-64",         Nginx, Shape { reply: 16 * KIB, ..H1 }),
    ("h1-clear-1mib-64",          Nginx, Shape { reply: MIB, ..H1 }),
    ("h1-clear-1mib-streamed-1",  Nginx, Shape { reply: MIB, streamed: true, in_flight: 1, ..H1 }),
    ("h1-clear-1mib-streamed-64", Nginx, Shape { reply: MIB, streamed: true, ..H1 }),
    ("h1-clear-10mib-streamed-1", Nginx, Shape { reply: 10 * MIB, streamed: true, in_flight: 1, ..H1 }),
    ("h1-clear-upload-1kib-64",   Nginx, Shape { upload: KIB, ..H1 }),
    ("h1-clear-upload-100mb-1",   Nginx, Shape { upload: 100 * MB, in_flight: 1, ..H1 }),
    ("h1-clear-headers-64",       Nginx, Shape { many_headers: true, ..H1 }),
    ("h1-clear-gzip-64",          Nginx, Shape { reply: 16 * KIB, gzip: true, ..H1 }),
    ("h1-clear-connect-64",       Nginx, Shape { new_connections: true, ..H1 }),
    ("h1-clear-100-hosts-64",     Nginx, Shape { hosts: 100, ..H1 }),
    ("h1-clear-1000-hosts-64",    Nginx, Shape { hosts: 1000, ..H1 }),
    ("h1-clear-threads-64",       Nginx, Shape { threads: 2, ..H1 }),

    ("h1-tls-tiny-1",             Nginx, Shape { in_flight: 1, ..H1_TLS }),
    ("h1-tls-tiny-64",            Nginx, H1_TLS),
    ("h1-tls-tiny-2000",          Nginx, Shape { in_flight: 2000, ..H1_TLS }),
    ("h1-tls-16kib-64",           Nginx, Shape { reply: 16 * KIB, ..H1_TLS }),
    ("h1-tls-1mib-streamed-64",   Nginx, Shape { reply: MIB, streamed: true, ..H1_TLS }),
    ("h1-tls-upload-100mb-1",     Nginx, Shape { upload: 100 * MB, in_flight: 1, ..H1_TLS }),
    ("h1-tls-connect-64",         Nginx, Shape { new_connections: true, ..H1_TLS }),

    ("h2-clear-tiny-1",           H2o,   Shape { in_flight: 1, ..H2 }),
    ("h2-clear-tiny-64",          H2o,   H2),
    ("h2-clear-1mib-streamed-64", H2o,   Shape { reply: MIB, streamed: true, ..H2 }),
    ("h2-clear-upload-100mb-1",   H2o,   Shape { upload: 100 * MB, in_flight: 1, ..H2 }),
    ("h2-clear-nginx-64",         Nginx, H2),
    // h2o allows 100 streams on a connection.
    ("h2-clear-nginx-2000",       Nginx, Shape { in_flight: 2000, ..H2 }),

    ("h2-tls-tiny-64",            H2o,   H2_TLS),
    ("h2-tls-16kib-64",           H2o,   Shape { reply: 16 * KIB, ..H2_TLS }),
    ("h2-tls-1mib-streamed-64",   H2o,   Shape { reply: MIB, streamed: true, ..H2_TLS }),
    ("h2-tls-upload-1kib-64",     H2o,   Shape { upload: KIB, ..H2_TLS }),
    ("h2-tls-upload-100mb-1",     H2o,   Shape { upload: 100 * MB, in_flight: 1, ..H2_TLS }),
    ("h2-tls-headers-64",         H2o,   Shape { many_headers: true, ..H2_TLS }),
    ("h2-tls-gzip-64",            H2o,   Shape { reply: 16 * KIB, gzip: true, ..H2_TLS }),
];
