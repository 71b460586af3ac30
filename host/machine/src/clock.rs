//! The `strftime` filter.

use hostctl_value::Value;
use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use crate::CallError;

pub fn format_time(when: &Value, format: &str) -> Result<Value, CallError> {
    let moment = match when {
        Value::Null => Some(ZonedDateTime::now()),
        Value::Str(text) => {
            from_words(text.trim()).or_else(|| from_seconds(text.trim().parse().ok()?))
        }
        other => other.as_float().and_then(from_seconds),
    };
    let known =
        "None, seconds since 1970, YYYY-MM-DD [HH:MM[:SS]], now, today, yesterday and tomorrow";
    let moment = moment
        .ok_or_else(|| CallError::other(format!("the dates that it supports are {known}")))?;
    // Python's times have no zone here, and its fractions have six digits.
    let format = format
        .split("%%")
        .map(|part| part.replace("%z", "").replace("%Z", "").replace("%f", "%6f"));
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    let text = BrokenDownTime::from(&moment)
        .to_string_with_config(&config, format.collect::<Vec<_>>().join("%%"));
    Ok(text.map_err(CallError::other)?.into())
}

/// Salt reads a number in the machine's zone.
fn from_seconds(seconds: f64) -> Option<ZonedDateTime> {
    let moment = Timestamp::from_duration(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()?;
    Some(moment.to_zoned_datetime(TimeZone::system()))
}

/// Salt reads words in UTC.
fn from_words(text: &str) -> Option<ZonedDateTime> {
    let now = TimeZone::UTC.to_datetime(Timestamp::now());
    let midnight = |day: Date| day.at(0, 0, 0, 0);
    let written: DateTime = match text {
        "now" => now,
        "today" => midnight(now.date()),
        "yesterday" => midnight(now.date().yesterday().ok()?),
        "tomorrow" => midnight(now.date().tomorrow().ok()?),
        _ if text.contains('+') || text.matches(['-', '/']).count() > 2 => return None,
        _ => text.replace('/', "-").parse().ok()?,
    };
    written.to_zoned_datetime(TimeZone::UTC).ok()
}
