//! URLs, against the `url` crate, and server lists.

use okwire_core::Url;
use okwire_core::cluster::ServerList;

use crate::input::split;

pub fn url(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    match Url::parse(text) {
        Ok(path) if path.is_path() => {
            let absolute = url::Url::parse(&format!("http://a{}", text.trim_ascii())).unwrap();
            assert_eq!(
                path.target(),
                &absolute[url::Position::BeforePath..url::Position::AfterQuery]
            );
            check_target(&path);
        }
        Ok(ours) => check(&ours, &url::Url::parse(text).unwrap()),
        Err(_) => {}
    }
}

/// A URL, a line break and a reference.
pub fn reference(input: &[u8]) {
    let (base, reference) = split(input, b'\n');
    let [base, reference] = [base, reference].map(String::from_utf8_lossy);
    let Some(base) = Url::parse(&base).ok().filter(|base| !base.is_path()) else { return };
    if let Ok(ours) = base.join(&reference) {
        check(&ours, &url::Url::parse(base.as_str()).unwrap().join(&reference).unwrap());
    }
    if let Ok(asked) = base.with_query(&reference) {
        assert_eq!((asked.origin(), asked.path()), (base.origin(), base.path()));
        check_target(&asked);
    }
}

/// A list that is written out reads back the same, and so does one with other line breaks.
pub fn server_list(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let Ok(list) = ServerList::with_default_port(text, 8848) else { return };
    let windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    assert_eq!(ServerList::with_default_port(&windows, 8848).unwrap(), list);
    let copy = ServerList::new(list.urls().map(Url::as_str)).unwrap();
    assert!(copy.urls().map(Url::as_str).eq(list.urls().map(Url::as_str)));
    assert!(list.urls().all(|url| !url.is_path() && url.query().is_none()));
}

fn check(ours: &Url, standard: &url::Url) {
    assert_eq!(ours.is_secure(), matches!(standard.scheme(), "https" | "wss"));
    assert_eq!(ours.host(), standard.host_str().unwrap().trim_matches(['[', ']']));
    assert_eq!(Some(ours.port()), standard.port_or_known_default());
    assert_eq!((ours.path(), ours.query()), (standard.path(), standard.query()));
    assert_eq!(Url::parse(ours.as_str()).unwrap().as_str(), ours.as_str());
    check_target(ours);
}

/// Nothing in it can end a request line.
fn check_target(url: &Url) {
    assert!(url.target().starts_with('/'));
    assert!(url.as_str().bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#'));
}
