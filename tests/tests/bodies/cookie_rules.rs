//! Which cookies a jar takes and where it sends them, on a made-up clock.

use std::time::Duration;

use okwire::{Cookie, CookieStore, Url};
use okwire_core::cookies::Jar;

const NOW: Duration = Duration::from_secs(1_800_000_000);

fn set(jar: &Jar, url: &str, line: &str) {
    let url = Url::parse(url).unwrap();
    if let Ok(cookie) = Cookie::parse(line.as_bytes(), &url, NOW) {
        jar.store(cookie, &url, NOW);
    }
}

fn sent_at(jar: &Jar, url: &str, now: Duration) -> String {
    let show = |cookie: &Cookie| {
        String::from_utf8([cookie.name(), b"=", cookie.value()].concat()).unwrap()
    };
    jar.cookies_for(&Url::parse(url).unwrap(), now).iter().map(show).collect::<Vec<_>>().join("; ")
}

fn sent(jar: &Jar, url: &str) -> String {
    sent_at(jar, url, NOW)
}

#[test]
fn a_cookie_goes_only_where_its_sender_may_put_it() {
    for (from, line, to, is_sent) in [
        ("http://a.test/", "k=v", "http://a.test:81/x", true),
        ("http://a.test/", "k=v", "http://b.a.test/", false),
        ("http://b.a.test/", "k=v; DOMAIN = .A.test ", "http://c.a.test/", true),
        ("http://b.a.test/", "k=v; Domain=a.test", "http://nota.test/", false),
        ("http://b.a.test/", "k=v; Domain=c.a.test", "http://c.a.test/", false),
        ("http://a.test/", "k=v; Domain=", "http://a.test/", true),
        ("http://a.co.uk/", "k=v; Domain=co.uk", "http://a.co.uk/", false),
        ("http://a.co.uk./", "k=v; Domain=co.uk.", "http://b.co.uk./", false),
        ("http://a.github.io/", "k=v; Domain=github.io", "http://b.github.io/", false),
        ("http://github.io/", "k=v; Domain=github.io", "http://github.io/", true),
        ("http://github.io/", "k=v; Domain=github.io", "http://b.github.io/", false),
        ("http://localhost/", "k=v; Domain=localhost", "http://localhost/", true),
        ("http://10.1.2.3/", "k=v; Domain=2.3", "http://10.1.2.3/", false),
        ("http://10.1.2.3/", "k=v; Domain=10.1.2.3", "http://10.1.2.3/", true),
        ("http://a.test/x/y", "k=v", "http://a.test/x", true),
        ("http://a.test/x/y", "k=v", "http://a.test/xy", false),
        ("http://a.test/x/y?z/w", "k=v; Path=relative", "http://a.test/x/z", true),
        ("http://a.test/x/y", "k=v; Path=/z; Path=/", "http://a.test/", true),
        ("https://a.test/", "k=v; Secure", "http://a.test/", false),
        ("http://a.test/", "k=v; Secure", "https://a.test/", false),
        ("http://[::1]/", "k=v; Secure", "http://[::1]/", true),
        ("https://a.test/", "__Secure-k=v; Secure", "https://a.test/", true),
        ("https://a.test/", "__secure-k=v", "https://a.test/", false),
        ("https://a.test/", "__Host-k=v; Secure; Path=/", "https://a.test/", true),
        ("https://a.test/", "__Host-k=v; Secure", "https://a.test/", false),
        ("https://a.test/", "__HOST-k=v; Secure; Path=/; Domain=a.test", "https://a.test/", false),
        ("https://a.test/", "=__Host-k=v; Secure; Path=/", "https://a.test/", false),
        ("http://a.test/", "k=a\tb", "http://a.test/", false),
        ("http://a.test/", &format!("k={}", "v".repeat(4095)), "http://a.test/", true),
        ("http://a.test/", &format!("k={}", "v".repeat(4096)), "http://a.test/", false),
    ] {
        let jar = Jar::default();
        set(&jar, from, line);
        assert_eq!(!sent(&jar, to).is_empty(), is_sent, "{line} from {from} to {to}");
    }
}

#[test]
fn cookies_expire_keep_their_order_and_replace_each_other() {
    let (jar, url) = (Jar::default(), "https://a.test/x/");
    for line in [
        "first=1; Path=/",
        "brief=1; Path=/; Max-Age=60; Expires=Fri, 01 Jan 2100 00:00:00 GMT",
        "long=1; Path=/; Max-Age=99999999999999999999999",
        "deep=\"a b\"",
        "gone=1",
        "first=2; Path=/",
        "gone=; expires=Thu, 01-Jan-70 00:00:01 GMT",
        "never=1; Max-Age=-1",
    ] {
        set(&jar, url, line);
    }
    let day = Duration::from_secs(86_400);
    assert_eq!(sent(&jar, url), "deep=\"a b\"; first=2; brief=1; long=1");
    assert_eq!(sent_at(&jar, url, NOW + day * 399), "deep=\"a b\"; first=2; long=1");
    assert_eq!(sent_at(&jar, url, NOW + day * 400), "deep=\"a b\"; first=2");
}

#[test]
fn plain_http_can_neither_replace_nor_crowd_out_a_secure_cookie() {
    let jar = Jar::default();
    set(&jar, "https://a.test/", "id=real; Secure");
    set(&jar, "http://a.test/", "id=fake");
    set(&jar, "http://a.test/", "id=; Max-Age=0");
    set(&jar, "http://b.a.test/", "id=fake; Domain=a.test; Path=/x");
    assert_eq!(sent(&jar, "https://a.test/x"), "id=real");
    (0..500).for_each(|n| set(&jar, &format!("http://h{n}.a.test/"), "k=v"));
    assert_eq!((jar.cookies(NOW).len(), sent(&jar, "https://a.test/")), (180, "id=real".into()));
}

#[test]
fn a_full_jar_drops_what_was_used_longest_ago() {
    let jar = Jar::default();
    for n in 0..3301 {
        set(&jar, &format!("http://s{n}.test/"), "k=v");
        sent(&jar, "http://s0.test/");
    }
    assert_eq!(jar.cookies(NOW).len(), 3000);
    assert_eq!([0, 1, 3300].map(|n| sent(&jar, &format!("http://s{n}.test/"))), ["k=v", "", "k=v"]);
}

#[test]
fn whatever_a_jar_takes_it_reads_back_from_its_file() {
    let pieces = [
        "a",
        "é",
        "=",
        ";",
        " ",
        "\t",
        "\"",
        "#",
        "; Path=/",
        "; Secure",
        "; HttpOnly",
        "; Max-Age=9",
        "; Domain=a.test",
    ];
    let mut taken = 0;
    for seed in 0..6000 {
        let (mut rng, jar, copy) = (fastrand::Rng::with_seed(seed), Jar::default(), Jar::default());
        let line: String = (0..rng.usize(1..8)).map(|_| rng.choice(pieces).unwrap()).collect();
        let urls =
            ["https://b.a.test/x/y", "http://[::1]/", "http://.a.test/", "http://\".a.test/"];
        set(&jar, rng.choice(urls).unwrap(), &line);
        copy.import(&jar.export(NOW), NOW).unwrap();
        assert_eq!(copy.cookies(NOW), jar.cookies(NOW), "{line:?}");
        taken += jar.cookies(NOW).len();
    }
    assert!(taken > 1000);
}

#[test]
fn a_file_is_read_as_other_tools_and_editors_leave_it() {
    let clean = "# Netscape HTTP Cookie File\n#HttpOnly_.a.test\tTRUE\t/\tFALSE\t0\tk\tv w\na.test\tFALSE\t/\tTRUE\t1900000000\te\t\n";
    let read = |text: &str| {
        let jar = Jar::default();
        jar.import(text.as_bytes(), NOW).map(|()| jar.cookies(NOW))
    };
    assert_eq!(read(clean).unwrap().len(), 2);
    for variant in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \n\n  "),
        clean.replace('\t', "    "),
        clean.replace("TRUE", "true").replace("a.test", "A.Test:8080"),
        clean.replace("\t0\t", "\t\t").replace("1900000000", "1900000000.25"),
        format!("{clean}a.test\tFALSE\t/\tFALSE\t1\texpired\tv"),
    ] {
        assert_eq!(read(&variant).unwrap(), read(clean).unwrap(), "{variant:?}");
    }
    let crowded: String =
        (0..200).map(|n| format!("a.test\tFALSE\t/\tFALSE\t0\tk{n}\tv\n")).collect();
    for (faulty, cause) in [
        (clean.replace("1900000000", "1.9E+09"), "line 3: its expiry"),
        (clean.replace("\tFALSE\t0", "\tno\t0"), "line 2: its fourth field"),
        ("session=secret".into(), "line 1: it does not have the seven"),
        (crowded, "line 181: a jar holds at most 180"),
    ] {
        let error = read(&faulty).unwrap_err().to_string();
        assert!(error.starts_with(cause) && !error.contains("secret"), "{error}");
    }
}
