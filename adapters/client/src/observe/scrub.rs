//! Finds the values of secret names in text, and hides them.
//!
//! It reads tokens and no grammar, in one pass. So it needs no `Content-Type`, works on a body that
//! was cut short, finds a signed URL inside JSON and JSON inside a JSON string, and leaves all else
//! byte for byte. Where a value's end is in doubt, it hides too much.

use std::borrow::Cow;
use std::ops::Range;

/// What stands in for a secret. It needs no escaping in a URL, a form, JSON or a shell.
pub(super) const HIDDEN: &str = "REDACTED";

/// How far ahead anything is looked for that may not be there, which keeps the pass linear.
const NEAR: usize = 256;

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
        let find = match text[at] {
            _ if end > at => {
                (reader.shape(at..end).filter(|_| is_secret(b"token", Place::Document)))
                    .or_else(|| reader.labelled_value(at..end, &is_secret))
                    .or_else(|| reader.value_of(at..end, &is_secret))
            }
            b'"' => reader.phrase(at + 1).and_then(|name| reader.value_of(name, &is_secret)),
            _ => reader.login(at),
        };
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
        let end = self.subscripts_end(name.end);
        let quote = self.quote(end);
        let sign = self.skip(end + quote.len(), |it| it.is_ascii_whitespace());
        if let Some(value) = ["=", "%3D"].iter().find_map(|it| self.past(sign, it)) {
            return is_secret(Place::Pair).then(|| self.pair_value(value, sign > end));
        }
        if let Some(value) = self.past(sign, ":") {
            // A bare name before a colon may as well be a scheme, a host or the end of a path.
            let is_key = !quote.is_empty()
                || (self.text.get(value).is_some_and(|next| b" \t\r\n\"'{[".contains(next))
                    && !self.text[..name.start].ends_with(b"/"));
            return (is_key && is_secret(Place::Document)).then(|| self.member(value, quote));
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
        (tag.ends_with(b"<") && is_secret(Place::Document)).then(|| self.element(name))
    }

    /// The `value` or `content` beside a `name` or `key` that is secret, in JSON or in a tag.
    fn labelled_value(
        &self,
        word: Range<usize>,
        is_secret: &impl Fn(&[u8], Place) -> bool,
    ) -> Option<Find<'a>> {
        let is_one_of = |word: &[u8], two: [&str; 2]| {
            two.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()))
        };
        is_one_of(&self.text[word.clone()], ["name", "key"]).then_some(())?;
        let label = self.phrase(self.skip(word.end, |it| b"\"'\\:= ".contains(&it)))?;
        let is_part = matches!(self.text.get(label.end + 1), Some(b'\r' | b';'));
        (!is_part && is_secret(&self.text[label.clone()], Place::Document)).then_some(())?;
        let rest = self.text[label.end..].iter().take(NEAR).take_while(|it| !b"}>".contains(it));
        let starts = (label.end + 1..label.end + rest.count())
            .filter(|&at| !is_name_byte(self.text[at - 1]));
        starts
            .map(|at| at..self.skip(at, is_name_byte))
            .filter(|word| is_one_of(&self.text[word.clone()], ["value", "content"]))
            .find_map(|word| self.value_of(word, &|_, _| true))
    }

    /// A secret that begins with this word and needs no name: a JWT, a bearer token, a private key.
    fn shape(&self, word: Range<usize>) -> Option<Find<'a>> {
        let text = &self.text[word.clone()];
        let secret = if text.starts_with(b"eyJ") && text.contains(&b'.') {
            word
        } else if text == b"Bearer" {
            let start = self.past(word.end, " ")?;
            let end = self.skip(start, |it| is_name_byte(it) || b"~+/=".contains(&it));
            // A challenge's parameters and the words of a sentence are no tokens.
            let is_token =
                end - start >= 16 && self.text[start..end].iter().any(u8::is_ascii_digit);
            is_token.then_some(start..end)?
        } else if text == b"-----BEGIN" {
            let start =
                (word.end..word.end + 16).find_map(|at| self.past(at, "PRIVATE KEY-----"))?;
            start..self.find(start, b"-----END").unwrap_or(self.text.len())
        } else {
            return None;
        };
        Some((secret, b""))
    }

    /// The short text from here to a quote, if it could be a name of several words.
    fn phrase(&self, start: usize) -> Option<Range<usize>> {
        let is_inside = |it: &&u8| is_name_byte(**it) || b" ()".contains(it);
        let end = start + self.text[start..].iter().take(NEAR).take_while(is_inside).count();
        (end > start && !self.quote(end).is_empty()).then_some(start..end)
    }

    /// Past the rest of `user[password][first]`, plain or escaped.
    fn subscripts_end(&self, start: usize) -> usize {
        let (mut at, mut end) = (start, start);
        while at < start + NEAR {
            if let Some(closed) = self.past(at, "]").or(self.past(at, "%5D")) {
                (at, end) = (closed, closed);
            } else if let Some(opened) = self.past(at, "[").or(self.past(at, "%5B")) {
                at = self.skip(opened, is_name_byte);
            } else {
                break;
            }
        }
        end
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
        let mut near = self.text[at..].windows(4).take(NEAR);
        let start = at + near.position(|it| it == b"\r\n\r\n").map_or(1, |blank| blank + 4);
        // A PEM block's dashes are no boundary.
        let is_boundary = |at: &usize| self.past(*at, "\r\n-----END").is_none();
        let mut breaks =
            std::iter::successors(self.find(start, b"\r\n--"), |at| self.find(at + 1, b"\r\n--"));
        (start..breaks.find(is_boundary).unwrap_or(self.text.len()), b"")
    }

    /// The attributes and text of the XML element of this name.
    fn element(&self, name: Range<usize>) -> Find<'a> {
        if !self.text.get(name.end).is_some_and(|&it| it == b'>' || it.is_ascii_whitespace()) {
            return (name.end..name.end, b"");
        }
        let start = name.end + 1;
        let mut closes =
            std::iter::successors(self.find(start, b"</"), |at| self.find(at + 2, b"</"));
        let is_own = |at: &usize| {
            let tag = self.skip(at + 2, |it| is_name_byte(it) || it == b':');
            self.text[at + 2..tag].ends_with(&self.text[name.clone()])
        };
        (start..closes.find(is_own).unwrap_or(self.text.len()), b"")
    }

    /// The `user:password` of a URL whose `://` is here.
    fn login(&self, at: usize) -> Option<Find<'a>> {
        let start = self.past(at, "://").or(self.past(at, r":\/\/"))?;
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
