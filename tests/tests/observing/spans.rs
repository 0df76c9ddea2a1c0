use std::collections::BTreeMap;

use okwire::RetryPolicy;
use okwire_blocking::Client;
use okwire_blocking::mock::{Mock, Reply};
use okwire_testkit::Log;
use tracing::span::{Attributes, Id, Record};
use tracing::{Subscriber, field};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::{URL, ms};

#[derive(Clone, Debug, Default)]
struct Fields(BTreeMap<&'static str, String>);

impl field::Visit for Fields {
    fn record_debug(&mut self, field: &field::Field, value: &dyn std::fmt::Debug) {
        self.0.insert(field.name(), format!("{value:?}").trim_matches('"').into());
    }
}

/// Writes down each span as it closes, with its name and its parent's among its fields.
struct Closed(Log<Fields>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Closed {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, cx: Context<'_, S>) {
        let (span, mut fields) = (cx.span(id).unwrap(), Fields::default());
        attributes.record(&mut fields);
        fields.0.insert("name", span.name().into());
        fields.0.extend(span.parent().map(|parent| ("parent", parent.name().into())));
        span.extensions_mut().insert(fields);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, cx: Context<'_, S>) {
        values.record(cx.span(id).unwrap().extensions_mut().get_mut::<Fields>().unwrap());
    }

    fn on_close(&self, id: Id, cx: Context<'_, S>) {
        self.0.push(cx.span(&id).unwrap().extensions_mut().remove().unwrap());
    }
}

#[test]
fn each_attempt_is_a_span_under_its_callers() {
    let (mock, closed) = (Mock::new(), Log::default());
    // A registry closes a parent through the default subscriber, which other threads need too.
    let subscriber = tracing_subscriber::registry().with(Closed(closed.clone()));
    tracing::subscriber::set_global_default(subscriber).unwrap();
    mock.reply(Reply::refused()).reply(Reply::status(503)).reply(Reply::ok("four").after(ms(9)));
    let builder = mock.builder().retry(RetryPolicy::on_transient_statuses()).tracing();
    let client: Client = builder.build().unwrap();

    let url = "https://ada:s1@api.test:8443/users?sig=s2";
    let kept = tracing::info_span!("checkout").in_scope(|| client.get(url).send().unwrap());
    let spans = closed.take(4);
    let column =
        |name| spans.iter().map(|it| it.0.get(name).map_or("", |it| it)).collect::<Vec<_>>();
    assert_eq!(column("parent"), ["checkout", "checkout", "checkout", ""]);
    assert_eq!(column("error.type"), ["Connect", "503", "", ""]);
    assert_eq!(column("otel.status_code"), ["ERROR", "ERROR", "", ""]);
    assert_eq!(column("http.request.resend_count"), ["", "1", "2", ""]);
    let last: Vec<_> = spans[2].0.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let expected = "http.request.method=GET, http.request.resend_count=2, http.response.body.size=4, \
        http.response.status_code=200, name=HTTP request, network.peer.address=127.0.0.1, \
        network.peer.port=8443, network.protocol.version=1.1, otel.kind=client, otel.name=GET, \
        parent=checkout, server.address=api.test, server.port=8443, \
        url.full=https://api.test:8443/users?sig=REDACTED";
    assert_eq!(last.join(", "), expected);
    drop(kept);

    mock.always(Reply::silence());
    let call = client.request("PURGE".parse().unwrap(), URL).deadline(ms(50)).call();
    tracing::info_span!("batch").in_scope(|| call.enqueue(|_| {}).unwrap());
    let span = closed.take(2).remove(0).0;
    let values = [
        "parent",
        "otel.name",
        "http.request.method",
        "http.request.method_original",
        "error.type",
    ];
    assert_eq!(
        values.map(|name| &*span[name]),
        ["batch", "HTTP", "_OTHER", "PURGE", "Timeout(Deadline)"]
    );
}
