//! The `strftime` filter.

use hostctl_lowstate::{Failure, Result, failure};
use hostctl_minion::Minion;
use hostctl_value::Value;
use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use crate::function::Answer;
use crate::signature::Bound;

pub fn strftime(_: &Minion, arguments: Bound) -> Result<Answer> {
    let format = arguments["format"].as_str().unwrap_or("%Y-%m-%d");
    let moment = match &arguments["date"] {
        Value::Null => Some(ZonedDateTime::now()),
        Value::Str(text) => {
            from_words(text.trim()).or_else(|| from_seconds(text.trim().parse().ok()?))
        }
        other => other.as_float().and_then(from_seconds),
    };
    let known =
        "None, seconds since 1970, YYYY-MM-DD [HH:MM[:SS]], now, today, yesterday and tomorrow";
    let moment = moment.ok_or_else(|| failure!("the dates that it supports are {known}"))?;
    // Python's times have no zone here, and its fractions have six digits.
    let format = format
        .split("%%")
        .map(|part| part.replace("%z", "").replace("%Z", "").replace("%f", "%6f"));
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    let text = BrokenDownTime::from(&moment)
        .to_string_with_config(&config, format.collect::<Vec<_>>().join("%%"));
    Ok(Answer::volatile(text.map_err(Failure::new)?))
}

/// The moment that is this many seconds after 1970, in the machine's zone, as Salt reads a number.
fn from_seconds(seconds: f64) -> Option<ZonedDateTime> {
    let moment = Timestamp::from_duration(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()?;
    Some(moment.to_zoned_datetime(TimeZone::system()))
}

/// The moment that a date or a word such as `today` names, in UTC, as Salt reads text.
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
