//! `-F`, in curl's spellings.

use anyhow::{Context, Result, bail, ensure};
use okwire::{Multipart, Part};

use crate::setup::read;

/// `None` if there are no fields.
pub fn form(fields: &[String]) -> Result<Option<Multipart>> {
    let mut form = Multipart::new();
    for field in fields {
        let (name, value) =
            field.split_once('=').context("-F takes NAME=TEXT, NAME=@FILE or NAME=<FILE")?;
        form = form.part(name, part(value)?);
    }
    Ok((!fields.is_empty()).then_some(form))
}

fn part(value: &str) -> Result<Part> {
    let (marker, value) = value.split_at(usize::from(value.starts_with(['@', '<'])));
    let (content, mut rest) = word(value)?;
    let mut part = match (marker, content.as_str()) {
        ("@", "-") => Part::new(read("-")?).file_name("-"),
        ("@", file) => Part::file(file),
        ("<", file) => Part::new(read(file)?),
        _ => Part::new(content),
    };
    while let Some((attribute, after)) = attribute(rest) {
        let value;
        (value, rest) = word(after)?;
        part = if attribute == "type=" { part.content_type(value) } else { part.file_name(value) };
    }
    ensure!(rest.trim().is_empty(), "-F: only ;type= and ;filename= may follow a quoted word");
    Ok(part)
}

/// A word in double quotes, or else all up to the next attribute. Returns what follows it too.
fn word(text: &str) -> Result<(String, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let mut semicolons = text.match_indices(';').map(|(at, _)| at);
        let end = semicolons.find(|&at| attribute(&text[at..]).is_some()).unwrap_or(text.len());
        return Ok((text[..end].into(), &text[end..]));
    };
    let (mut word, mut rest) = (String::new(), quoted.chars());
    while let Some(next) = rest.next() {
        match next {
            '"' => return Ok((word, rest.as_str())),
            '\\' if rest.as_str().starts_with(['"', '\\']) => word.extend(rest.next()),
            other => word.push(other),
        }
    }
    bail!("-F: a quote is not closed")
}

fn attribute(text: &str) -> Option<(&'static str, &str)> {
    let text = text.trim_start().strip_prefix(';')?.trim_start();
    ["type=", "filename="].into_iter().find_map(|name| Some((name, text.strip_prefix(name)?)))
}
