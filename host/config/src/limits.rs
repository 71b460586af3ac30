//! The `limits` setting. docs/limits.md has the table.

use std::time::Duration;

use hostctl_value::{DEFAULT_DEPTH, Map};

use crate::ConfigError;

/// Sizes are in bytes. A nested render counts against the render that started it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    pub memory: usize,
    /// CPU time, so that a busy machine does not fail a good template.
    pub time: Duration,
    pub output: usize,
    pub file: usize,
    pub nesting: usize,
    pub host_calls: usize,
    pub depth: usize,
    pub values: usize,
    pub lowstate_values: usize,
    pub include_depth: usize,
    pub command_time: Duration,
    /// For one use of a capability.
    pub call_time: Duration,
    /// For all of a render's uses of capabilities.
    pub wait_time: Duration,
    pub reply: usize,
    /// For a target to start its helper, to give its grains, or to finish one message.
    pub target_time: Duration,
    /// For the results that one kind of root keeps.
    pub reuse: usize,
}

const MIB: f64 = (1 << 20) as f64;

/// Each setting's name, default and largest value. A stack or Wasm's 32-bit memory sets the latter.
pub const SETTINGS: [(&str, f64, f64); 16] = [
    ("memory_mb", 512.0, 4096.0),
    ("time_seconds", 5.0, 86_400.0),
    ("output_mb", 64.0, 2048.0),
    ("file_mb", 64.0, 2048.0),
    ("nesting", 16.0, 100.0),
    ("host_calls", 1e6, 1e12),
    ("depth", DEFAULT_DEPTH as f64, 1000.0),
    ("values", 2e6, 1e9),
    ("lowstate_values", 1e7, 1e12),
    ("include_depth", 500.0, 5000.0),
    ("command_seconds", 60.0, 86_400.0),
    ("call_seconds", 30.0, 86_400.0),
    ("wait_seconds", 120.0, 86_400.0),
    ("reply_mb", 32.0, 2048.0),
    ("target_seconds", 120.0, 86_400.0),
    ("reuse_mb", 128.0, 65_536.0),
];

impl Limits {
    pub fn from_settings(given: &Map) -> Result<Limits, ConfigError> {
        let mut numbers = SETTINGS.map(|(_, default, _)| default);
        for (name, value) in given {
            let (name, names) = (name.to_string(), SETTINGS.map(|(name, ..)| name));
            let invalid = |problem| ConfigError::Setting { key: format!("limits.{name}"), problem };
            let index = names.iter().position(|known| *known == name);
            let index =
                index.ok_or_else(|| invalid(format!("is not one of {}", names.join(", "))))?;
            let largest = SETTINGS[index].2;
            let number = value.as_float().filter(|number| *number > 0.0 && *number <= largest);
            numbers[index] = number.ok_or_else(|| {
                invalid(format!("must be a number above 0 and at most {largest}"))
            })?;
        }
        Ok(Limits::from_numbers(numbers))
    }

    fn from_numbers(numbers: [f64; SETTINGS.len()]) -> Limits {
        let [
            memory,
            time,
            output,
            file,
            nesting,
            host_calls,
            depth,
            values,
            lowstate_values,
            include_depth,
            command_time,
            call_time,
            wait_time,
            reply,
            target_time,
            reuse,
        ] = numbers;
        Limits {
            memory: (memory * MIB) as usize,
            time: Duration::from_secs_f64(time),
            output: (output * MIB) as usize,
            file: (file * MIB) as usize,
            nesting: nesting as usize,
            host_calls: host_calls as usize,
            depth: depth as usize,
            values: values as usize,
            lowstate_values: lowstate_values as usize,
            include_depth: include_depth as usize,
            command_time: Duration::from_secs_f64(command_time),
            call_time: Duration::from_secs_f64(call_time),
            wait_time: Duration::from_secs_f64(wait_time),
            reply: (reply * MIB) as usize,
            target_time: Duration::from_secs_f64(target_time),
            reuse: (reuse * MIB) as usize,
        }
    }
}

impl Default for Limits {
    fn default() -> Limits {
        Limits::from_numbers(SETTINGS.map(|(_, default, _)| default))
    }
}
