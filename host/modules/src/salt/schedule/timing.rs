//! When a job of the schedule is due.

use hostctl_lowstate::{Result, fail, failure, unsupported};
use hostctl_value::{Map, Value};
use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, ZonedDateTime};

use super::cron::Cron;

const UNITS: [(&str, f64); 4] =
    [("seconds", 1.0), ("minutes", 60.0), ("hours", 3600.0), ("days", 86400.0)];
/// Salt heeds these, and a job without them would do something else.
const UNSUPPORTED: [&str; 5] =
    ["returner", "run_after_skip_range", "run_explicit", "skip_explicit", "skip_function"];
/// 29 February can be this many days away.
const SEARCHED_DAYS: usize = 8 * 366;

/// A time of day, on each day, on one day of the week, or on one date.
struct Moment {
    date: Option<Date>,
    weekday: Option<String>,
    time: Time,
}

fn time_of_day(text: &str) -> Option<Time> {
    let (digits, half) = text.split_at(text.find(['a', 'p']).unwrap_or(text.len()));
    let numbers: Vec<i8> =
        digits.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let hour = match (half, numbers[0], numbers.len()) {
        ("", hour, 2 | 3) => hour,
        ("am", hour @ 1..=12, ..=3) => hour % 12,
        ("pm", hour @ 1..=12, ..=3) => hour % 12 + 12,
        _ => return None,
    };
    let [minute, second] = [1, 2].map(|index| numbers.get(index).copied().unwrap_or_default());
    Time::new(hour, minute, second, 0).ok()
}

impl Moment {
    /// Reads such text as `5:00pm`, `Monday 17:00` and `2030-01-31T17:00:00`.
    fn parse(text: &str) -> Option<Moment> {
        if let Ok(whole) = text.parse::<DateTime>() {
            return Some(whole.into());
        }
        let text = text.to_lowercase();
        let (first, rest) = text.split_once(' ').unwrap_or((&text, "0:00"));
        let days = "monday tuesday wednesday thursday friday saturday sunday";
        let weekday =
            days.split(' ').find(|day| *day == first || day[..3] == *first).map(String::from);
        let date = first.parse().ok();
        let time = if weekday.is_some() || date.is_some() { rest } else { &text };
        Some(Moment { date, weekday, time: time_of_day(&time.replace(' ', ""))? })
    }

    fn read(key: &str, value: &Value) -> Result<Moment> {
        value.as_str().and_then(Moment::parse).ok_or_else(|| {
            failure!("'{key}' must be text such as '5:00pm', 'Monday 17:00' or '2030-01-31 17:00'")
        })
    }

    fn is_on(&self, date: Date) -> bool {
        let is_weekday = |name: &String| date.strftime("%A").to_string().eq_ignore_ascii_case(name);
        self.date.is_none_or(|own| own == date) && self.weekday.as_ref().is_none_or(is_weekday)
    }

    /// The moment on its own date, or else on the first day from `today` that it fits.
    fn near(&self, today: Date) -> DateTime {
        let mut days = today.series(jiff::Span::new().days(1)).take(7);
        self.date
            .or_else(|| days.find(|day| self.is_on(*day)))
            .unwrap_or(today)
            .to_datetime(self.time)
    }
}

impl From<DateTime> for Moment {
    fn from(whole: DateTime) -> Moment {
        Moment { date: Some(whole.date()), weekday: None, time: whole.time() }
    }
}

enum Rule {
    Every(SignedDuration),
    Cron(Cron),
    At(Vec<Moment>),
}

/// A span of time in which a job runs, or with `is_inverted` does not.
struct Window {
    start: Option<Moment>,
    end: Option<Moment>,
    is_inverted: bool,
}

/// The settings of a job that say when it runs.
pub struct Timing {
    rule: Rule,
    windows: Vec<Window>,
    /// The least and the most seconds by which each run is put off.
    pub splay: (i64, i64),
    pub runs_on_start: bool,
}

fn rule(job: &Map) -> Result<Rule> {
    let given = |key| job.get(key).filter(|value| !value.is_null());
    let mut rules = Vec::new();
    let amount = |(key, unit): (&str, f64)| {
        let number = job.get(key).filter(|value| !value.is_null())?.to_string().parse::<f64>();
        Some(number.map(|number| number * unit).map_err(|_| failure!("'{key}' must be a number")))
    };
    let amounts: Vec<f64> = UNITS.into_iter().filter_map(amount).collect::<Result<_>>()?;
    if !amounts.is_empty() {
        let interval = SignedDuration::try_from_secs_f64(amounts.iter().sum()).ok();
        let interval = interval.filter(|interval| interval.as_secs() > 0);
        rules.push(Rule::Every(
            interval.ok_or_else(|| failure!("its interval must be a second or more"))?,
        ));
    }
    if let Some(line) = given("cron") {
        let cron = Cron::read(&line.to_string());
        rules.push(Rule::Cron(
            cron.ok_or_else(|| failure!("'cron' must have a crontab's five fields"))?,
        ));
    }
    if let Some(when) = given("when") {
        rules.push(Rule::At(
            when.one_or_many()
                .iter()
                .map(|each| Moment::read("when", each))
                .collect::<Result<_>>()?,
        ));
    }
    if let Some(once) = given("once") {
        let format = job.text("once_fmt").unwrap_or("%Y-%m-%dT%H:%M:%S");
        let parsed = jiff::fmt::strtime::parse(format, once.to_string())
            .and_then(|found| found.to_datetime());
        rules.push(Rule::At(vec![
            parsed.map_err(|_| failure!("'once' does not have the form {format}"))?.into(),
        ]));
    }
    if rules.len() > 1 {
        fail!("it may have only one of an interval, 'cron', 'when' and 'once'");
    }
    Ok(rules.pop().unwrap_or(Rule::At(vec![])))
}

impl Timing {
    pub fn read(job: &Map) -> Result<Timing> {
        if let Some(key) = UNSUPPORTED.into_iter().find(|key| job.flag(key)) {
            unsupported!("'{key}' is not supported in a schedule");
        }
        let moment = |key, value: Option<&Value>| {
            value.filter(|value| !value.is_null()).map(|value| Moment::read(key, value)).transpose()
        };
        let (start, end) = (moment("after", job.get("after"))?, moment("until", job.get("until"))?);
        let mut windows = vec![Window { start, end, is_inverted: false }];
        for key in ["range", "skip_during_range"].into_iter().filter(|key| job.flag(key)) {
            let part = |name| job.get(key)?.get(name);
            let (Some(start), Some(end)) = (moment(key, part("start"))?, moment(key, part("end"))?)
            else {
                fail!("'{key}' must have a 'start' and an 'end'");
            };
            let is_inverted = key != "range" || part("invert").is_some_and(Value::is_truthy);
            windows.push(Window { start: Some(start), end: Some(end), is_inverted });
        }
        let splay = match job.get("splay").filter(|splay| splay.is_truthy()) {
            None => Some((0, 0)),
            Some(Value::Int(most)) => Some((1, *most)),
            Some(span) => span
                .get("start")
                .and_then(Value::as_int)
                .zip(span.get("end").and_then(Value::as_int)),
        };
        let splay =
            splay.filter(|(least, most)| (0..=*most).contains(least) && *most <= i32::MAX.into());
        let splay = splay
            .ok_or_else(|| failure!("'splay' must be seconds, or a 'start' and a later 'end'"))?;
        let rule = rule(job)?;
        let runs_on_start =
            job.get("run_on_start").map_or(matches!(rule, Rule::Every(_)), Value::is_truthy);
        Ok(Timing { rule, windows, splay, runs_on_start })
    }

    /// The first time after this one at which the job is due, before its splay.
    pub fn next(&self, after: &ZonedDateTime) -> Option<ZonedDateTime> {
        let later = |time: DateTime| {
            time.to_zoned_datetime(after.time_zone().clone()).ok().filter(|time| time > after)
        };
        let days = || after.date().series(jiff::Span::new().days(1)).take(SEARCHED_DAYS);
        match &self.rule {
            Rule::Every(interval) => after.checked_add(*interval).ok(),
            Rule::Cron(cron) => days().find_map(|day| {
                cron.times_on(day).into_iter().find_map(|time| later(day.to_datetime(time)))
            }),
            Rule::At(moments) => {
                let first =
                    |moment: &Moment| days().take(2).find_map(|day| later(moment.near(day)));
                moments.iter().filter_map(first).min()
            }
        }
    }

    /// Whether `range`, `skip_during_range`, `after` and `until` let the job run at this time.
    pub fn allows(&self, now: DateTime) -> bool {
        self.windows.iter().all(|Window { start, end, is_inverted }| {
            let is_inside = start.as_ref().is_none_or(|start| start.near(now.date()) <= now)
                && end.as_ref().is_none_or(|end| now <= end.near(now.date()));
            is_inside != *is_inverted
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(text: &str) -> Result<Timing> {
        Timing::read(hostctl_yaml::load(text, Default::default()).unwrap().as_map().unwrap())
    }

    /// A Wednesday.
    fn now() -> ZonedDateTime {
        "2030-01-30T12:30:10[UTC]".parse().unwrap()
    }

    #[test]
    fn each_rule_gives_its_next_time() {
        for (job, want) in [
            ("{minutes: 1, seconds: '5'}", "2030-01-30T12:31:15"),
            ("cron: '*/15 * * * *'", "2030-01-30T12:45:00"),
            ("cron: '0 3 * * sun'", "2030-02-03T03:00:00"),
            ("cron: '0 3 * * 7'", "2030-02-03T03:00:00"),
            ("cron: '0 0 15 * fri'", "2030-02-01T00:00:00"),
            ("cron: '5 1-3,9 29 feb *'", "2032-02-29T01:05:00"),
            ("cron: '@monthly'", "2030-02-01T00:00:00"),
            ("when: '5:00pm'", "2030-01-30T17:00:00"),
            ("when: '12:15 AM'", "2030-01-31T00:15:00"),
            ("when: ['Wednesday 9am', 'Sat 17:00']", "2030-02-02T17:00:00"),
            ("when: 'Wednesday 9am'", "2030-02-06T09:00:00"),
            ("when: '2030-03-01 5pm'", "2030-03-01T17:00:00"),
            ("once: '2030-04-22T20:21:00'", "2030-04-22T20:21:00"),
            ("once: '2020-04-22T20:21:00'", ""),
        ] {
            let next = timing(job).unwrap().next(&now());
            assert_eq!(
                next.map(|next| next.datetime().to_string()).unwrap_or_default(),
                want,
                "{job}"
            );
        }
    }

    #[test]
    fn windows_say_whether_a_job_may_run() {
        for (job, want) in [
            ("range: {start: 8am, end: 5pm}", true),
            ("range: {start: 8am, end: 5pm, invert: true}", false),
            ("skip_during_range: {start: '1:00pm', end: 5pm}", true),
            ("after: '2030-02-01'", false),
            ("until: '12:00pm'", false),
        ] {
            assert_eq!(timing(job).unwrap().allows(now().datetime()), want, "{job}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_named() {
        for (job, words) in [
            ("cron: '61 * * * *'", "'cron'"),
            ("when: teatime", "'when'"),
            ("seconds: 0", "interval"),
            ("{seconds: 1, when: 5pm}", "only one"),
            ("splay: {start: 5, end: 1}", "'splay'"),
            ("returner: mysql", "'returner'"),
        ] {
            assert!(timing(job).err().unwrap().to_string().contains(words), "{job}");
        }
    }
}
