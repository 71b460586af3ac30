//! The beacons `diskusage`, `memusage` and `load`.

use hostctl_data::regex::{Flags, Regex};
use hostctl_lowstate::{PathContext, Result, failure};
use hostctl_value::{Map, Value, map};

use super::{Poll, section};

fn read(path: &str) -> Result<String> {
    std::fs::read_to_string(path).or_cannot("read", path)
}

/// A number, with or without a `%`.
fn number(value: &Value) -> Result<f64> {
    value
        .to_string()
        .trim_end_matches('%')
        .parse()
        .map_err(|_| failure!("'{value}' is not a number"))
}

/// A percentage with one decimal.
fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole * 1000.0).round() / 10.0 } else { 0.0 }
}

pub fn disks(config: &Map) -> Result<Poll> {
    let limit = |(pattern, most): (&Value, &Value)| {
        let whole = format!("{}$", pattern.to_string().trim_end_matches('$'));
        Ok((Regex::new(&whole, Flags::default())?, number(most)?))
    };
    let limits: Vec<(Regex, f64)> = config.iter().map(limit).collect::<Result<_>>()?;
    Ok(Box::new(move || {
        let (table, mut events) = (read("/proc/self/mounts")?, Vec::new());
        for (pattern, most) in &limits {
            for point in
                table.lines().filter_map(|line| Some(line.split(' ').nth(1)?.replace("\\040", " ")))
            {
                if pattern.match_start(&point)?.is_some()
                    && let Ok(disk) = rustix::fs::statvfs(&point)
                {
                    let used = disk.f_blocks.saturating_sub(disk.f_bfree) as f64;
                    let usage = share(used, used + disk.f_bavail as f64);
                    events.extend(
                        (usage >= *most).then(|| map! { "diskusage" => usage, "mount" => point }),
                    );
                }
            }
        }
        Ok(events)
    }))
}

pub fn memory(config: &Map) -> Result<Poll> {
    let most = number(config.get("percent").ok_or_else(|| failure!("it needs 'percent'"))?)?;
    Ok(Box::new(move || {
        let table = read("/proc/meminfo")?;
        let [total, available] = ["MemTotal:", "MemAvailable:"].map(|key| {
            let rest = table.lines().find_map(|line| line.strip_prefix(key));
            rest.and_then(|rest| rest.split_whitespace().next()?.parse::<f64>().ok())
                .unwrap_or_default()
        });
        let usage = share(total - available, total);
        Ok(Vec::from_iter((usage >= most).then(|| map! { "memusage" => usage })))
    }))
}

pub fn load(config: &Map) -> Result<Poll> {
    const SPANS: [&str; 3] = ["1m", "5m", "15m"];
    let averages = section(config, "averages")?;
    let bounds = |(index, span): (usize, &str)| match averages.get(span)?.as_list() {
        Some([least, most]) => {
            Some(number(least).and_then(|least| Ok((index, least, number(most)?))))
        }
        _ => Some(Err(failure!("'{span}' must list a least and a most"))),
    };
    let bounds: Vec<_> = SPANS.into_iter().enumerate().filter_map(bounds).collect::<Result<_>>()?;
    let (only_on_change, mut last) = (config.flag("onchangeonly"), Vec::new());
    Ok(Box::new(move || {
        let now = Vec::from_iter(
            read("/proc/loadavg")?.split(' ').take(3).filter_map(|word| word.parse::<f64>().ok()),
        );
        let before: Vec<f64> = std::mem::replace(&mut last, now.clone());
        let is_due = bounds.iter().any(|(index, least, most)| {
            let side = |all: &[f64]| all.get(*index).map(|load| (load < least, load > most));
            let has_crossed = side(&before).is_some_and(|old| Some(old) != side(&now));
            side(&now).is_some_and(|(below, above)| below || above)
                && (has_crossed || !only_on_change)
        });
        Ok(Vec::from_iter(is_due.then(|| SPANS.into_iter().zip(now).collect())))
    }))
}
