//! What `-v` shows. Each line starts with the number of its URL.

use std::sync::OnceLock;

use okwire::header::{HeaderName, HeaderValue};
use okwire::{CallEvent, EventKind, Listener, Timings};

/// A listener that prints each event with the time since its call started.
pub fn listener(number: usize) -> impl Listener {
    let start = OnceLock::new();
    move |event: &CallEvent| {
        let millis = (event.at - *start.get_or_init(|| event.at)).as_secs_f64() * 1000.0;
        let line = format!("[{number}] * {millis:8.2} ms {} {}", event.kind.name(), details(event));
        eprintln!("{}", line.trim_end());
        match &event.kind {
            EventKind::RequestHeadersEnd => {
                show_headers(number, '>', event.request.headers_to_send())
            }
            EventKind::ResponseHeadersEnd(head) => show_headers(number, '<', head.headers().iter()),
            _ => {}
        }
    }
}

pub fn show_timings(number: usize, timings: Timings) {
    let phases = [
        ("queue", Some(timings.queue)),
        ("dns", timings.dns),
        ("connect", timings.connect),
        ("tls", timings.tls),
        ("first byte", Some(timings.first_byte)),
        ("body", timings.body),
    ];
    let phases = phases.iter().filter_map(|(name, took)| {
        took.map(|took| format!("{name} {:.2} ms, ", took.as_secs_f64() * 1000.0))
    });
    let connection = if timings.reused { "reused" } else { "new" };
    eprintln!("[{number}] * timings: {}{connection} connection", phases.collect::<String>());
}

fn details(event: &CallEvent) -> String {
    let request = &event.request;
    match &event.kind {
        EventKind::CallStart | EventKind::RequestHeadersEnd => {
            format!("{} {}", request.method(), request.url().redacted())
        }
        EventKind::DnsStart { host } => host.clone(),
        EventKind::DnsEnd { addresses, .. } => format!("{addresses:?}"),
        EventKind::ConnectStart { address } => address.to_string(),
        EventKind::ConnectEnd { address, version } => format!("{address} {version:?}"),
        EventKind::ConnectionAcquired { connection, reused } => {
            format!("{} ({})", connection.address, if *reused { "reused" } else { "new" })
        }
        EventKind::ResponseHeadersEnd(head) => format!("{:?} {}", head.version(), head.status()),
        EventKind::RequestBodyEnd { bytes } | EventKind::ResponseBodyEnd { bytes } => {
            format!("{bytes} bytes")
        }
        EventKind::RetryDecision { retry, reason } => {
            format!("{}: {reason}", if *retry { "retry" } else { "no retry" })
        }
        EventKind::FollowUpDecision { next: Some(next), reason, .. } => {
            format!("{}: {reason}", next.url().redacted())
        }
        EventKind::FollowUpDecision { reason, .. } => reason.to_string(),
        EventKind::CallFailed(error)
        | EventKind::ConnectFailed { error, .. }
        | EventKind::RequestFailed(error)
        | EventKind::ResponseFailed(error) => error.to_string(),
        _ => String::new(),
    }
}

fn show_headers<'a>(
    number: usize,
    direction: char,
    headers: impl Iterator<Item = (&'a HeaderName, &'a HeaderValue)>,
) {
    for (name, value) in headers {
        if okwire::is_secret(name, value) {
            eprintln!("[{number}] {direction} {name}: (redacted)");
        } else {
            eprintln!(
                "[{number}] {direction} {name}: {}",
                String::from_utf8_lossy(value.as_bytes())
            );
        }
    }
}
