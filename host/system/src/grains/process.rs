//! Grains about this process, and the Salt release whose answers hostctl gives.

use std::env;

use hostctl_value::{Map, Value, map};
use rustix::process::{getegid, geteuid};

use super::query::QUERY_TIME;
use crate::accounts::Accounts;

pub fn grains() -> Map {
    let path = env::var("PATH").unwrap_or_default();
    map! {
        "cwd" => env::current_dir().ok().map(|directory| directory.display().to_string()),
        "systempath" => path.split(':').collect::<Value>(),
        "path" => path,
        "shell" => env::var("SHELL").unwrap_or_else(|_| "/bin/sh".into()),
        "pid" => std::process::id(),
        "uid" => geteuid().as_raw(),
        "gid" => getegid().as_raw(),
        // Formulas choose packages by it. This is the Python that comes in Salt's own packages.
        "pythonversion" => Value::List(vec![3.into(), 14.into(), 0.into(), "final".into(), 0.into()]),
        "saltversion" => super::SALT_VERSION,
        "saltversioninfo" => vec![3008, 4],
    }
}

/// The `username` and `groupname` grains.
pub fn owner() -> Map {
    let name = |database, id: u32| {
        Some(
            Accounts::new(Some(QUERY_TIME))
                .entry(database, &id.to_string())
                .ok()??
                .field(0)
                .to_owned(),
        )
    };
    map! {
        "username" => name("passwd", geteuid().as_raw()),
        "groupname" => name("group", getegid().as_raw()),
    }
}

/// The `locale_info` grain.
pub fn locale() -> Map {
    let setting = ["LC_ALL", "LC_CTYPE", "LANG"]
        .into_iter()
        .find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()));
    let (language, encoding) =
        setting.as_deref().and_then(|setting| setting.split_once('.')).unwrap_or(("C", "UTF-8"));
    map! {
        "defaultlanguage" => if language == "C" { "en_US" } else { language },
        "defaultencoding" => encoding,
        "detectedencoding" => encoding.to_lowercase(),
        "timezone" => jiff::ZonedDateTime::now().strftime("%Z").to_string(),
    }
}
