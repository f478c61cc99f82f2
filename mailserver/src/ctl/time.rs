//! Times as people type them.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use objects::{Clock, SystemClock};

pub fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    parse(text.trim(), SystemClock.now(), TimeZone::system())
        .ok_or("give a time such as 2h, 3d, 2030-01-31 or 2030-01-31T14:00:00Z")
}

fn parse(text: &str, now: Timestamp, zone: TimeZone) -> Option<Timestamp> {
    let local = || zone.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let ago =
        || Some(now.to_zoned_datetime(zone.clone()).checked_sub(text.parse::<Span>().ok()?.abs()).ok()?.timestamp());
    text.parse().ok().or_else(local).or_else(ago)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_absolute_local_or_a_span_before_now() {
        let (now, zone) = ("2030-07-10T12:00:00Z".parse().unwrap(), TimeZone::get("Europe/Berlin").unwrap());
        for (text, expected) in [
            ("2030-01-31T14:00:00-05:00", Some("2030-01-31T19:00:00Z")),
            ("2030-01-31 14:00", Some("2030-01-31T13:00:00Z")),
            ("2030-07-01", Some("2030-06-30T22:00:00Z")),
            ("90m", Some("2030-07-10T10:30:00Z")),
            ("3 days ago", Some("2030-07-07T12:00:00Z")),
            ("01/02/2030", None),
            ("5", None),
        ] {
            assert_eq!(parse(text, now, zone.clone()).map(|time| time.to_string()).as_deref(), expected, "{text}");
        }
    }
}
