//! The five fields of a crontab's line.

use jiff::civil::{Date, Time};

const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";
const DAYS: &str = "sun mon tue wed thu fri sat";
const SHORTHANDS: [(&str, &str); 7] = [
    ("@annually", "0 0 1 1 *"),
    ("@daily", "0 0 * * *"),
    ("@hourly", "0 * * * *"),
    ("@midnight", "0 0 * * *"),
    ("@monthly", "0 0 1 * *"),
    ("@weekly", "0 0 * * 0"),
    ("@yearly", "0 0 1 1 *"),
];

/// Each field has a bit for each number that it allows.
pub struct Cron {
    minutes: u64,
    hours: u64,
    days: u64,
    months: u64,
    weekdays: u64,
    /// Whether the day and the weekday are both restricted, in which case either is enough.
    takes_either: bool,
}

/// Reads a field such as `1,10-20/5`. `names` stand for the numbers from `least` on.
fn field(text: &str, least: usize, most: usize, names: &str) -> Option<u64> {
    let number = |word: &str| {
        let named = names.split_whitespace().position(|name| name.eq_ignore_ascii_case(word));
        named
            .map(|index| index + least)
            .or(word.parse().ok())
            .filter(|found| (least..=most).contains(found))
    };
    text.split(',').try_fold(0, |bits, part| {
        let (span, step) =
            part.split_once('/').map_or((part, None), |(span, step)| (span, Some(step)));
        let (first, last) = match span.split_once('-') {
            _ if span == "*" => (least, most),
            Some((first, last)) => (number(first)?, number(last)?),
            None => (number(span)?, if step.is_some() { most } else { number(span)? }),
        };
        let step = step
            .map_or(Some(1), |step| step.parse().ok())
            .filter(|step| *step > 0 && first <= last)?;
        Some((first..=last).step_by(step).fold(bits, |bits, each| bits | 1 << each))
    })
}

fn has(bits: u64, number: i8) -> bool {
    bits >> number & 1 == 1
}

impl Cron {
    pub fn read(text: &str) -> Option<Cron> {
        let text = SHORTHANDS.iter().find(|(name, _)| *name == text).map_or(text, |(_, long)| long);
        let [minute, hour, day, month, weekday] = Vec::from_iter(text.split_whitespace())[..]
        else {
            return None;
        };
        let weekdays = field(weekday, 0, 7, DAYS)?;
        Some(Cron {
            minutes: field(minute, 0, 59, "")?,
            hours: field(hour, 0, 23, "")?,
            days: field(day, 1, 31, "")?,
            months: field(month, 1, 12, MONTHS)?,
            // Sunday is both 0 and 7.
            weekdays: weekdays | weekdays >> 7,
            takes_either: day != "*" && weekday != "*",
        })
    }

    /// The times of one day, in order.
    pub fn times_on(&self, date: Date) -> Vec<Time> {
        let days = [
            has(self.days, date.day()),
            has(self.weekdays, date.weekday().to_sunday_zero_offset()),
        ];
        let is_day = if self.takes_either { days.contains(&true) } else { !days.contains(&false) };
        let hours = (0..24)
            .filter(|hour| is_day && has(self.months, date.month()) && has(self.hours, *hour));
        let minutes = || (0..60).filter(|minute| has(self.minutes, *minute));
        hours
            .flat_map(|hour| minutes().map(move |minute| jiff::civil::time(hour, minute, 0, 0)))
            .collect()
    }
}
