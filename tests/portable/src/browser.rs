//! Runs the program in a browser, and what only a browser does.

use okwire::Error;
use okwire_fetch::SendCookies;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub async fn run(id: String, origins: Vec<String>) -> Result<String, JsError> {
    Ok(crate::run(okwire_fetch::builder, &id, &origins).await?.to_string())
}

/// The status and body of a GET.
#[wasm_bindgen]
pub async fn get(url: String, cookies: bool, max_redirects: u32) -> Result<String, JsError> {
    let client = okwire_fetch::builder().max_redirects(max_redirects).build()?;
    let cookies = if cookies { SendCookies::Always } else { SendCookies::Never };
    let response = client.get(url).tag(cookies).send().await?;
    Ok(format!("{} {}", response.status().as_u16(), response.text().await?))
}

/// The kind of error that a streamed body without end gets.
#[wasm_bindgen]
pub async fn send_forever(url: String) -> Result<String, JsError> {
    let client = okwire_fetch::builder().max_body_size(1 << 20).build()?;
    let body =
        okwire::Body::from_stream(futures::stream::repeat_with(|| Ok::<_, Error>(vec![0; 4096])));
    Ok(format!("{:?}", client.post(url).body(body).send().await.err().map(|error| error.kind())))
}

/// The same for one that declares this length and yields nothing.
#[wasm_bindgen]
pub async fn declare(url: String, length: u32) -> Result<String, JsError> {
    let client = okwire_fetch::builder().max_body_size(1 << 20).build()?;
    let body = okwire::Body::from_stream(futures::stream::pending::<Result<Vec<u8>, Error>>());
    let request = client.post(url).body(body).header("content-length", length.to_string());
    Ok(format!("{:?}", request.send().await.err().map(|error| error.kind())))
}
