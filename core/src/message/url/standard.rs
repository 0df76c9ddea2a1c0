//! A parser of the WHATWG URL standard: the `url` crate natively, and else one that the host supplies.

use super::invalid;
use crate::Error;

pub(super) fn href(text: &str, base: Option<&str>) -> Result<String, Error> {
    // The standard would drop these in silence and join what was two lines.
    if text.trim_ascii().bytes().any(|byte| byte.is_ascii_control()) {
        return Err(invalid("it holds a line break or another control character"));
    }
    parse(text, base).map_err(|reason| invalid(&reason))
}

#[cfg(feature = "wire")]
fn parse(text: &str, base: Option<&str>) -> Result<String, String> {
    let parsed = match base {
        Some(base) => url::Url::parse(base).and_then(|base| base.join(text)),
        None => url::Url::parse(text),
    };
    parsed.map(String::from).map_err(|error| error.to_string())
}

#[cfg(not(feature = "wire"))]
use hosted::parse;

#[cfg(not(feature = "wire"))]
mod hosted {
    use std::sync::OnceLock;

    use crate::Url;

    type Parser = fn(&str, Option<&str>) -> Result<String, String>;

    static PARSER: OnceLock<Parser> = OnceLock::new();

    impl Url {
        /// Sets the parser that stands in for the `url` crate. It is given the text and perhaps a base,
        /// and returns the URL's `href` or the reason that there is none. The first one set stays.
        pub fn set_parser(parser: Parser) {
            PARSER.get_or_init(|| parser);
        }
    }

    pub(super) fn parse(text: &str, base: Option<&str>) -> Result<String, String> {
        PARSER.get().ok_or("no parser is set")?(text, base)
    }
}
