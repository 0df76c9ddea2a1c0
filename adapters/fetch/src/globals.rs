//! What a page, a worker and Node all have on their global object, or may lack.

use js_sys::{Function, Promise, Reflect};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    pub(crate) fn fetch(request: &web_sys::Request) -> Promise;
    #[wasm_bindgen(js_name = setTimeout)]
    pub(crate) fn set_timeout(action: &Function, millis: f64) -> JsValue;
    #[wasm_bindgen(js_name = clearTimeout)]
    pub(crate) fn clear_timeout(timer: &JsValue);
    #[wasm_bindgen(js_namespace = performance)]
    pub(crate) fn now() -> f64;
    #[wasm_bindgen(js_name = String)]
    pub(crate) fn describe(value: &JsValue) -> String;
}

pub(crate) fn is_online() -> bool {
    property("navigator", "onLine").and_then(|online| online.as_bool()) != Some(false)
}

/// Reads a URL as `fetch` would: without a base, against the page's or the worker's own.
pub(crate) fn parse_url(text: &str, base: Option<&str>) -> Result<String, String> {
    let own =
        || property("document", "baseURI").or_else(|| property("location", "href"))?.as_string();
    let url = match base.map(String::from).or_else(own) {
        Some(base) => web_sys::Url::new_with_base(text, &base),
        None => web_sys::Url::new(text),
    };
    // The browser's own message may quote the URL, secrets and all.
    url.map(|url| url.href()).map_err(|_| "it cannot be parsed".into())
}

fn property(object: &str, name: &str) -> Option<JsValue> {
    let object = Reflect::get(&js_sys::global(), &object.into()).ok()?;
    object.is_object().then(|| Reflect::get(&object, &name.into()).ok())?
}
