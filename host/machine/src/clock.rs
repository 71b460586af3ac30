use hostctl_value::Value;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::CallError;

/// Formats seconds since 1970, or the present for null, in the machine's time zone.
pub fn format_time(seconds: &Value, format: &str) -> Result<Value, CallError> {
    let moment = match seconds {
        Value::Null => Some(Timestamp::now()),
        other => {
            let seconds = other.as_float().or_else(|| other.as_str()?.trim().parse().ok());
            seconds.and_then(|seconds| {
                Timestamp::from_duration(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()
            })
        }
    };
    let moment = moment.ok_or_else(|| {
        CallError::other("it needs a number of seconds since 1970, or None for now")
    })?;
    // Python's times have no zone here, and its fractions have six digits.
    let format = format
        .split("%%")
        .map(|part| part.replace("%z", "").replace("%Z", "").replace("%f", "%6f"));
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    let time = BrokenDownTime::from(&moment.to_zoned_datetime(TimeZone::system()));
    Ok(time
        .to_string_with_config(&config, format.collect::<Vec<_>>().join("%%"))
        .map_err(CallError::other)?
        .into())
}
