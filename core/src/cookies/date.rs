//! The date in `Expires`, which servers write in every way imaginable (RFC 6265bis §5.1.1). Parsers of
//! HTTP's own three formats refuse many of them, and a deletion that is not understood is a session
//! that never ends.

use std::ops::RangeInclusive;

use crate::message::headers;

const MONTHS: [&[u8]; 12] = [
    b"jan", b"feb", b"mar", b"apr", b"may", b"jun", b"jul", b"aug", b"sep", b"oct", b"nov", b"dec",
];

/// Seconds since the Unix epoch; 0 for any time before it.
pub(super) fn parse(text: &[u8]) -> Option<u64> {
    let (mut time, mut day, mut month, mut year) = (None, None, None, None);
    let is_delimiter =
        |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric() && *byte != b':';
    for token in text.split(is_delimiter) {
        // Each token is the first of these that it can be and that is still missing.
        let _ = fill(&mut time, clock(token))
            || fill(&mut day, leading_number(token, 1..=2))
            || fill(&mut month, month_named(token))
            || fill(&mut year, leading_number(token, 2..=4));
    }
    let ([hour, minute, second], day, month) = (time?, day?, month?);
    let year = match year? {
        short @ 0..70 => short + 2000,
        short @ 70..100 => short + 1900,
        full => full,
    };
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let lengths = [31, 28 + u64::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    if year < 1601 || !(1..=lengths[month]).contains(&day) || hour > 23 || minute.max(second) > 59 {
        return None;
    }
    let days_before =
        |year: u64| (year - 1) * 365 + (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
    let days = days_before(year) + lengths[..month].iter().sum::<u64>() + day - 1;
    let seconds = ((days * 24 + hour) * 60 + minute) * 60 + second;
    Some(seconds.saturating_sub(days_before(1970) * 86_400))
}

fn fill<T>(slot: &mut Option<T>, found: Option<T>) -> bool {
    let fits = slot.is_none() && found.is_some();
    if fits {
        *slot = found;
    }
    fits
}

fn clock(token: &[u8]) -> Option<[u64; 3]> {
    let mut fields = token.split(|&byte| byte == b':').map(|field| leading_number(field, 1..=2));
    Some([fields.next()??, fields.next()??, fields.next()??])
}

fn month_named(token: &[u8]) -> Option<usize> {
    let start = token.get(..3)?;
    MONTHS.iter().position(|month| start.eq_ignore_ascii_case(month))
}

fn leading_number(token: &[u8], digits: RangeInclusive<usize>) -> Option<u64> {
    let count = token.iter().take_while(|byte| byte.is_ascii_digit()).count();
    headers::number(&token[..count]).filter(|_| digits.contains(&count))
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::parse;

    #[test]
    fn agrees_with_a_strict_parser_on_proper_dates() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let seconds = rng.u64(..200_000_000_000);
            let text = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(seconds));
            assert_eq!(parse(text.as_bytes()), Some(seconds), "{text}");
        }
    }

    #[test]
    fn reads_dates_as_servers_write_them() {
        for text in [
            "Sun, 06-Nov-1994 08:49:37 GMT",
            "Sunday, 06-Nov-94 08:49:37 GMT",
            "Sun Nov  6 08:49:37 1994",
            "Mon, 6 NOVEMBER 1994 8:49:37 UTC",
            "\"Sun Nov 06 1994 08:49:37 GMT+0000 (UTC)\"",
        ] {
            assert_eq!(parse(text.as_bytes()), Some(784_111_777), "{text}");
        }
        assert_eq!(parse(b"Mon, 01 Jan 1900 00:00:00 GMT"), Some(0));
        for text in ["", "0", "30 Feb 2020 00:00:00", "1 Jan 2020 24:00:00", "1 Jan 2020"] {
            assert_eq!(parse(text.as_bytes()), None, "{text}");
        }
    }
}
