//! One libFuzzer program for all targets. The variable `FUZZ_TARGET` names the one to run.

#![no_main]

mod host;
mod input;
mod targets;

use std::env;
use std::sync::LazyLock;

static PARTS: LazyLock<&[targets::Part]> = LazyLock::new(|| {
    targets::named(&env::var("FUZZ_TARGET").unwrap_or_default())
        .expect("FUZZ_TARGET names a file in seeds/")
});

// An input's first byte is the digit of the target's part that reads the rest.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [digit, rest @ ..] = input
        && let Some(part) = PARTS.get(usize::from(digit.wrapping_sub(b'0')))
    {
        part(rest);
    }
});
