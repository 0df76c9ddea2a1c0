//! Multipart bodies, read by busboy.

use std::fs;
use std::io::Cursor;

use okwire::{Body, Compression, ErrorKind, Multipart, Part};
use serde_json::{Value, json};

use crate::{Node, client, digest, sample, serve};

fn file(name: &str, file_name: &str, media_type: &str, contents: &[u8]) -> Value {
    let mut expected = digest(contents);
    (expected["name"], expected["filename"], expected["type"]) =
        (name.into(), file_name.into(), media_type.into());
    expected
}

#[test]
fn a_form_with_files_is_parsed_also_when_it_is_sent_again() {
    let Some(node) = Node::start() else { return };
    let (folder, photo, large) =
        (tempfile::tempdir().unwrap(), sample(600_000, 1), sample(100_000, 2));
    fs::write(folder.path().join("zoë.PNG"), &photo).unwrap();
    fs::write(folder.path().join("nothing"), "").unwrap();
    let form = Multipart::new()
        .text("título", "a\r\n--b\r\n")
        .file("photo", folder.path().join("zoë.PNG"))
        .file("empty", folder.path().join("nothing"))
        .part("large", Part::new(large.clone()).file_name("a.bin").content_type("text/csv"))
        .text("last", "");
    let expected = json!([
        { "name": "título", "value": "a\r\n--b\r\n" },
        file("photo", "zoë.PNG", "image/png", &photo),
        file("empty", "nothing", "application/octet-stream", b""),
        file("large", "a.bin", "text/csv", &large),
        { "name": "last", "value": "" },
    ]);
    let request = || client().post(node.url("/moved?to=/form")).multipart(form.clone());
    assert_eq!(request().send().unwrap().json::<Value>().unwrap(), expected);
    assert_eq!(
        request().compress(Compression::Gzip).send().unwrap().json::<Value>().unwrap(),
        expected
    );
    let parsed = smol::block_on(async {
        let request = okwire_smol::client()?.post(node.url("/form")).multipart(form);
        request.send().await?.json::<Value>().await
    });
    assert_eq!(parsed.unwrap(), expected);
}

#[test]
fn names_stay_names() {
    let Some(node) = Node::start() else { return };
    let form = Multipart::new()
        .text("a\"; filename=\"b\r\nc: d", "1")
        .part("e\\", Part::new("2").file_name("f\0\\"));
    let parsed: Value =
        client().post(node.url("/form")).multipart(form).send().unwrap().json().unwrap();
    let field = json!({ "name": "a%22; filename=%22b%0D%0Ac: d", "value": "1" });
    assert_eq!(parsed, json!([field, file("e%5C", "f%00%5C", "application/octet-stream", b"2")]));
}

#[test]
fn a_type_set_by_hand_still_names_the_boundary() {
    let Some(node) = Node::start() else { return };
    let (post, form) = (|| client().post(node.url("/form")), || Multipart::new().text("a", "1"));
    for request in [
        post().multipart(form()).header("content-type", "multipart/form-data"),
        post().header("content-type", "Multipart/Form-Data; boundary=copied").multipart(form()),
        post().header("content-type", "application/json").multipart(form()),
    ] {
        assert_eq!(
            request.send().unwrap().json::<Value>().unwrap(),
            json!([{ "name": "a", "value": "1" }])
        );
    }
}

#[test]
fn the_length_and_replay_follow_from_the_parts() {
    let server = serve(|exchange| exchange.reply(307, &[("location", "/again")], ""));
    let stream = || Body::from_reader(Cursor::new("streamed"));
    for (body, has_length) in [(stream(), false), (stream().with_length(8), true)] {
        let form = Multipart::with_type("multipart/mixed")
            .unnamed_part(Part::new(body).header("x-a", "b"));
        assert_eq!(client().post(server.url("/")).multipart(form).send().unwrap().status(), 307);
        let request = server.requests().pop().unwrap();
        let boundary = request
            .header("content-type")
            .unwrap()
            .strip_prefix("multipart/mixed; boundary=")
            .unwrap();
        let expected = format!("--{boundary}\r\nx-a: b\r\n\r\nstreamed\r\n--{boundary}--\r\n");
        assert_eq!(request.body, expected.as_bytes());
        assert_eq!(request.header("content-length").is_some(), has_length);
    }
    let [first, second] = &server.requests()[..] else { panic!("a stream was sent twice") };
    assert_ne!(first.header("content-type"), second.header("content-type"));
}

#[test]
fn a_part_that_is_missing_or_short_fails_the_call() {
    let server = serve(|exchange| exchange.ok(""));
    let send = |form| client().post(server.url("/")).multipart(form).send().unwrap_err();
    let error = send(Multipart::new().file("a", "no-such-file.txt"));
    assert!(error.to_string().contains("no-such-file.txt"), "{error}");
    let error = send(Multipart::new().part("a", Part::new("").content_type("a\r\nb: c")));
    assert_eq!((error.kind(), server.connections()), (ErrorKind::InvalidRequest, 0));

    let stream = || Body::from_reader(Cursor::new("four"));
    let form = Multipart::new()
        .part("a", Part::new(stream().with_length(5)))
        .part("b", Part::new(stream()));
    assert_eq!(send(form).kind(), ErrorKind::Body);
    assert!(server.requests().iter().all(|request| !request.complete));
}
