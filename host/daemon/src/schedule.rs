//! The jobs that the minion starts by the clock.

use hostctl_lowstate::{Call, Result, failure};
use hostctl_modules::Timing;
use hostctl_value::{Map, Value};
use jiff::{SignedDuration, ZonedDateTime};

use crate::Job;

/// The keys of a schedule that are settings of the whole, and that each job inherits.
const OF_ALL: [&str; 3] = ["skip_during_range", "skip_function", "splay"];

struct Entry {
    name: String,
    definition: Map,
    timing: Timing,
    next: Option<ZonedDateTime>,
}

#[derive(Default)]
pub struct Schedule(Vec<Entry>);

fn is_enabled(definition: &Map) -> bool {
    definition.get("enabled").is_none_or(Value::is_truthy)
}

fn splayed(timing: &Timing, time: Option<ZonedDateTime>) -> Option<ZonedDateTime> {
    time?
        .checked_add(SignedDuration::from_secs(fastrand::i64(timing.splay.0..=timing.splay.1)))
        .ok()
}

impl Entry {
    fn new(name: String, definition: Map, now: &ZonedDateTime) -> Result<Entry> {
        let timing = Timing::read(&definition)?;
        let next = splayed(
            &timing,
            if timing.runs_on_start { Some(now.clone()) } else { timing.next(now) },
        );
        let entry = Entry { name, definition, timing, next };
        entry.job().ok_or_else(|| failure!("it has no 'function'")).map(|_| entry)
    }

    fn job(&self) -> Option<Job> {
        let given = |keys: &[&str]| {
            keys.iter().find_map(|key| self.definition.get(key)).filter(|value| !value.is_null())
        };
        let mut job = Job::own(Call {
            function: given(&["function", "func", "fun"])?.as_str()?.into(),
            positional: given(&["args"]).map_or(&[][..], Value::one_or_many).into(),
            keywords: given(&["kwargs"]).and_then(Value::as_map).cloned().unwrap_or_default(),
        });
        job.0.insert("schedule", &self.name);
        job.0.extend(
            ["metadata", "return_job"]
                .into_iter()
                .filter_map(|key| Some((key, given(&[key])?.clone()))),
        );
        Some(job)
    }
}

impl Schedule {
    /// Takes on a new schedule. A job that is the same as before keeps its next time.
    pub fn update(&mut self, schedule: &Map, now: &ZonedDateTime) {
        let mut old = std::mem::take(&mut self.0);
        let inherited = || {
            OF_ALL
                .into_iter()
                .filter_map(|key| Some((Value::from(key), schedule.get(key)?.clone())))
        };
        for (name, own) in schedule.iter().filter(|_| is_enabled(schedule)) {
            let name = name.to_string();
            let Some(own) = own.as_map().filter(|own| is_enabled(own) && !OF_ALL.contains(&&*name))
            else {
                continue;
            };
            let definition = Map::from_iter(inherited().chain(own.clone()));
            let same = old
                .extract_if(.., |entry| entry.name == name && entry.definition == definition)
                .next();
            match same.map_or_else(|| Entry::new(name.clone(), definition, now), Ok) {
                Ok(entry) => self.0.push(entry),
                Err(cause) => tracing::error!("the scheduled job '{name}' will not run: {cause}"),
            }
        }
    }

    /// The jobs to start now. `running` counts those of a name that have not ended.
    pub fn due(&mut self, now: &ZonedDateTime, running: impl Fn(&str) -> usize) -> Vec<Job> {
        let mut jobs = Vec::new();
        for entry in
            self.0.iter_mut().filter(|entry| entry.next.as_ref().is_some_and(|next| next <= now))
        {
            entry.next = splayed(&entry.timing, entry.timing.next(now));
            let most = entry.definition.get("maxrunning").and_then(Value::as_int).unwrap_or(1);
            if entry.timing.allows(now.datetime()) && (running(&entry.name) as i64) < most {
                jobs.extend(entry.job());
            }
        }
        jobs
    }
}

#[cfg(test)]
mod tests {
    use hostctl_value::map;

    use super::*;

    #[test]
    fn a_job_runs_at_its_interval_within_its_splay_and_keeps_its_time_across_an_update() {
        let start: ZonedDateTime = "2030-01-30T12:00:00[UTC]".parse().unwrap();
        let job = map! { "function" => "test.ping", "seconds" => 100, "splay" => map! { "start" => 5, "end" => 9 } };
        let (all, mut schedule) = (map! { "a" => job }, Schedule::default());
        let mut times = vec![-100];
        for second in 0..1000 {
            let now = start.checked_add(SignedDuration::from_secs(second)).unwrap();
            schedule.update(&all, &now);
            times.extend(schedule.due(&now, |_| 0).iter().map(|_| second));
        }
        assert!(
            times.len() >= 10
                && times.windows(2).all(|pair| (105..=109).contains(&(pair[1] - pair[0]))),
            "{times:?}"
        );
        let later = start.checked_add(SignedDuration::from_hours(1)).unwrap();
        assert!(schedule.due(&later, |_| 1).is_empty(), "maxrunning is 1");
    }
}
