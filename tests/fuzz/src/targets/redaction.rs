//! The reader that hides secrets in logged URLs and bodies.

#[allow(dead_code, reason = "it is the client's private module")]
#[path = "../../../../adapters/client/src/observe/scrub.rs"]
mod ours;

/// A text without secrets is left as it is, and with them it stays UTF-8 if it was.
pub fn text(input: &[u8]) {
    let shown = ours::scrub(input, |name, _| name.ends_with(b"token"));
    let has_hidden = shown.windows(ours::HIDDEN.len()).any(|part| part == ours::HIDDEN.as_bytes());
    assert!(has_hidden || shown == input);
    assert!(str::from_utf8(&shown).is_ok() || str::from_utf8(input).is_err());
}
