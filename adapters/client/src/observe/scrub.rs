//! Finds the values of secret names in text, and hides them.
//!
//! It reads tokens and no grammar, in one pass. So it needs no `Content-Type`, works on a body that
//! was cut short, finds a signed URL inside JSON and JSON inside a JSON string, and leaves all else
//! byte for byte. Where a value's end is in doubt, it hides too much.

use std::borrow::Cow;
use std::ops::Range;

/// What stands in for a secret. It needs no escaping in a URL, a form, JSON or a shell.
pub(super) const HIDDEN: &str = "REDACTED";

/// How far the end of a part's headers is looked for. Beyond that, they are hidden too.
const MAX_PART_HEAD: usize = 256;

/// Where a name was found.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Header,
    /// Before an `=`: in a query, a form or a properties file.
    Pair,
    /// In JSON, YAML, XML or a multipart body.
    Document,
}

/// A value to hide, and the quote to put around its stand-in.
type Find<'a> = (Range<usize>, &'a [u8]);

pub(super) fn scrub(text: &[u8], is_secret: impl Fn(&[u8], Place) -> bool) -> Cow<'_, [u8]> {
    let is_markup = matches!(text.trim_ascii_start().first(), Some(b'{' | b'[' | b'<' | b'"'));
    let reader = Reader { text, is_markup };
    let (mut shown, mut copied, mut at) = (Vec::new(), 0, 0);
    while at < text.len() {
        let end = reader.skip(at, is_name_byte);
        let find = if end > at { reader.value_of(at..end, &is_secret) } else { reader.login(at) };
        at = match find {
            Some((value, quote)) if !value.is_empty() => {
                shown
                    .extend([&text[copied..value.start], quote, HIDDEN.as_bytes(), quote].concat());
                copied = value.end;
                copied
            }
            // An escape is no part of the name that follows it.
            _ if text[at] == b'\\' => reader.escape_end(at),
            _ if text[at] == b'%' => reader.digits_end(at + 1, 2),
            _ => end.max(at + 1),
        };
    }
    if copied == 0 { text.into() } else { [&shown, &text[copied..]].concat().into() }
}

struct Reader<'a> {
    text: &'a [u8],
    /// A quote or a tag ends a bare value, which in a form it does not.
    is_markup: bool,
}

impl<'a> Reader<'a> {
    /// The value that follows this word, if the word is a secret name.
    fn value_of(
        &self,
        name: Range<usize>,
        is_secret: &impl Fn(&[u8], Place) -> bool,
    ) -> Option<Find<'a>> {
        let is_secret = |place| is_secret(&self.text[name.clone()], place);
        // `user[password]=`, plain or escaped.
        let end = ["]", "%5D"].iter().find_map(|it| self.past(name.end, it)).unwrap_or(name.end);
        let quote = self.quote(end);
        let sign = self.skip(end + quote.len(), |it| it.is_ascii_whitespace());
        if let Some(value) = ["=", "%3D"].iter().find_map(|it| self.past(sign, it)) {
            return is_secret(Place::Pair).then(|| self.pair_value(value, sign > end));
        }
        if let Some(value) = self.past(sign, ":") {
            let is_scheme = self.past(value, "//").is_some();
            return (!is_scheme && is_secret(Place::Document)).then(|| self.member(value, quote));
        }
        // JSON in a form's field: the field is hidden from here on.
        if let Some(value) = self.past(end, "%22%3A") {
            return is_secret(Place::Document).then(|| self.pair_value(value, false));
        }
        // Only the bytes next to the word are looked at before it is known to be secret.
        let before = &self.text[..name.start];
        if (before.ends_with(b"name=\"") || before.ends_with(b"[")) && quote == b"\"" {
            let is_part = matches!(self.text.get(end + 1), Some(b'\r' | b';'));
            return (is_part && is_secret(Place::Pair)).then(|| self.part(end));
        }
        let tag = before.strip_suffix(b":").map_or(before, |it| trim_end(it, is_name_byte));
        (tag.ends_with(b"<") && is_secret(Place::Document)).then(|| self.element(end))
    }

    /// What follows an `=`.
    fn pair_value(&self, start: usize, is_spaced: bool) -> Find<'a> {
        let start = if is_spaced { self.skip(start, |it| it == b' ') } else { start };
        let quote = self.quote(start);
        if !quote.is_empty() {
            return (self.string(start, quote), b"");
        }
        (self.bare(start, b"&\r\n"), b"")
    }

    /// A value without quotes, up to one of `ends` or the end of the string or element around it.
    fn bare(&self, start: usize, ends: &[u8]) -> Range<usize> {
        let is_end = |byte| ends.contains(&byte) || (self.is_markup && b"\"<".contains(&byte));
        let end = self.skip(start, |byte| !is_end(byte));
        start..start + trim_end(&self.text[start..end], |it| it == b'\\').len()
    }

    /// What follows a `:`. The stand-in for a number or an object is quoted as its name was.
    fn member(&self, start: usize, name_quote: &'a [u8]) -> Find<'a> {
        let start = self.skip(start, |it| it.is_ascii_whitespace());
        let quote = self.quote(start);
        match self.text.get(start) {
            _ if !quote.is_empty() => (self.string(start, quote), b""),
            Some(b'{' | b'[') => (start..self.nest_end(start), name_quote),
            _ if name_quote.is_empty() => (self.bare(start, b"\r\n"), b""),
            _ => (start..self.skip(start, |it| is_name_byte(it) || it == b'+'), name_quote),
        }
    }

    /// The inside of the string that `quote` opens here.
    fn string(&self, open: usize, quote: &[u8]) -> Range<usize> {
        let (start, escapes) = (open + quote.len(), quote.len() - 1);
        let mut run = 0;
        for (at, &byte) in self.text.iter().enumerate().skip(start) {
            // Each level of nesting doubles every backslash, and adds one to every quote.
            if byte == quote[escapes] && run % (2 * quote.len()) == escapes {
                return start..at - escapes;
            }
            run = if byte == b'\\' { run + 1 } else { 0 };
        }
        start..self.text.len()
    }

    /// Where the object or array that opens here closes.
    fn nest_end(&self, mut at: usize) -> usize {
        let mut depth = 0usize;
        while let Some(byte) = self.text.get(at) {
            let quote = self.quote(at);
            at = match byte {
                _ if !quote.is_empty() => self.string(at, quote).end + quote.len(),
                b'\\' => self.skip(at, |it| it == b'\\'),
                _ => at + 1,
            };
            match byte {
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => break,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
        }
        at.min(self.text.len())
    }

    /// The content of the multipart part whose headers go on here.
    fn part(&self, at: usize) -> Find<'a> {
        let mut near = self.text[at..].windows(4).take(MAX_PART_HEAD);
        let start = at + near.position(|it| it == b"\r\n\r\n").map_or(1, |blank| blank + 4);
        // A PEM block's dashes are no boundary.
        let is_boundary = |at: &usize| self.past(*at, "\r\n-----END").is_none();
        let mut breaks =
            std::iter::successors(self.find(start, b"\r\n--"), |at| self.find(at + 1, b"\r\n--"));
        (start..breaks.find(is_boundary).unwrap_or(self.text.len()), b"")
    }

    /// The attributes and text of the XML element whose name ends here.
    fn element(&self, at: usize) -> Find<'a> {
        let Some(start) = self.past(at, ">").or(self.past(at, " ")) else { return (at..at, b"") };
        (start..self.find(start, b"</").unwrap_or(self.text.len()), b"")
    }

    /// The `user:password` of a URL whose `://` is here.
    fn login(&self, at: usize) -> Option<Find<'a>> {
        let start = self.past(at, "://")?;
        let end = self.skip(start, |it| !b"/?#\"<> \r\n".contains(&it));
        let sign = self.text[start..end].iter().rposition(|&it| it == b'@')?;
        Some((start..start + sign, b""))
    }

    /// The end of the backslashes here, and of the `n` or `u0026` that they escape.
    fn escape_end(&self, at: usize) -> usize {
        let letter = self.skip(at, |it| it == b'\\');
        match self.text.get(letter) {
            Some(b'n' | b'r' | b't') => letter + 1,
            Some(b'u') => self.digits_end(letter + 1, 4),
            _ => letter,
        }
    }

    fn digits_end(&self, at: usize, most: usize) -> usize {
        at + self.text[at..].iter().take(most).take_while(|it| it.is_ascii_hexdigit()).count()
    }

    /// The quote that stands here with the backslashes before it, or nothing.
    fn quote(&self, at: usize) -> &'a [u8] {
        let mark = self.skip(at, |it| it == b'\\');
        if matches!(self.text.get(mark), Some(b'"' | b'\'')) { &self.text[at..=mark] } else { b"" }
    }

    fn past(&self, at: usize, token: &str) -> Option<usize> {
        let end = at + token.len();
        self.text.get(at..end)?.eq_ignore_ascii_case(token.as_bytes()).then_some(end)
    }

    fn skip(&self, at: usize, over: impl Fn(u8) -> bool) -> usize {
        at + self.text[at..].iter().take_while(|&&byte| over(byte)).count()
    }

    fn find(&self, at: usize, token: &[u8]) -> Option<usize> {
        Some(at + self.text[at..].windows(token.len()).position(|window| window == token)?)
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.') || !byte.is_ascii()
}

fn trim_end(text: &[u8], off: impl Fn(u8) -> bool) -> &[u8] {
    &text[..text.iter().rposition(|&byte| !off(byte)).map_or(0, |last| last + 1)]
}
