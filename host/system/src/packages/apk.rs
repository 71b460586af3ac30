//! Alpine's apk. A package is held by pinning its version in the `world` file.

use std::cmp::Ordering;
use std::path::Path;

use hostctl_lowstate::{Result, fail};

use super::manager::{Database, Manager, Options, Versions, read_text};
use crate::processes::{Processes, Program};

/// The [`Manager`] for apk.
pub struct Apk<'a>(pub &'a Processes);

fn apk<'a>(processes: &'a Processes, action: &str, options: &Options) -> Program<'a> {
    processes
        .program("apk")
        .envs(&options.env)
        .arg(action)
        .option("--repository", options.fromrepo.as_ref())
        .flag("--allow-untrusted", options.skip_verify)
}

/// Splits `NAME-VERSION-rRELEASE` into name and version. Only the name may have more dashes.
fn split(package: &str) -> Option<(String, String)> {
    let name = package.rsplitn(3, '-').nth(2)?;
    Some((name.into(), package[name.len() + 1..].into()))
}

impl Manager for Apk<'_> {
    fn read(&self) -> Result<Database> {
        let listing = apk(self.0, "info", &Options::default()).arg("-v").output()?;
        let world = read_text(Path::new("/etc/apk/world"))?.unwrap_or_default();
        Ok(Database {
            installed: listing
                .lines()
                .filter(|line| !line.contains(' '))
                .filter_map(split)
                .collect(),
            held: world
                .split_whitespace()
                .filter_map(|entry| Some(entry.split_once('=')?.0.into()))
                .collect(),
            ..Database::default()
        })
    }

    fn refresh(&self, options: &Options) -> Result {
        apk(self.0, "update", options).finish()
    }

    fn pin(&self, name: &str, version: &str) -> String {
        match version.strip_suffix('*') {
            Some(start) => format!("{name}~{}", start.trim_end_matches('.')),
            None => format!("{name}={version}"),
        }
    }

    fn install(&self, targets: &[String], options: &Options, again: bool) -> Result {
        let (action, flag) = if again { ("fix", "--reinstall") } else { ("add", "--upgrade") };
        apk(self.0, action, options).arg(flag).args(targets).finish()
    }

    fn remove(&self, names: &[String], purge: bool) -> Result {
        apk(self.0, "del", &Options::default()).flag("--purge", purge).args(names).finish()
    }

    /// Reads the upgrades from rows of `NAME-VERSION < NEWER`.
    fn upgrades(&self, options: &Options, _: bool) -> Result<Versions> {
        let listing = apk(self.0, "version", options).args(["-l", "<"]).output()?;
        let upgrade = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [package, "<", newer, ..] => Some((split(package)?.0, newer.into())),
            _ => None,
        };
        Ok(listing.lines().filter_map(upgrade).collect())
    }

    fn available(&self, name: &str, options: &Options) -> Result<Vec<String>> {
        let found = apk(self.0, "search", options).args(["--all", "--exact", name]).output()?;
        let own = found.lines().filter_map(split).filter(|(other, _)| other == name);
        Ok(own.map(|(_, version)| version).collect())
    }

    fn upgrade(&self, options: &Options, whole: bool) -> Result {
        apk(self.0, "upgrade", options).flag("--available", whole).finish()
    }

    fn hold(&self, names: &[String], held: bool) -> Result {
        let database = self.read()?;
        let entry = |name: &String| {
            database
                .version(name)
                .filter(|_| held)
                .map_or(name.clone(), |version| self.pin(name, version))
        };
        apk(self.0, "add", &Options::default()).args(names.iter().map(entry)).finish()
    }

    fn compare(&self, left: &str, right: &str) -> Result<Ordering> {
        match apk(self.0, "version", &Options::default()).args(["-t", left, right]).output()?.trim()
        {
            "<" => Ok(Ordering::Less),
            "=" => Ok(Ordering::Equal),
            ">" => Ok(Ordering::Greater),
            _ => fail!("apk cannot compare {left} with {right}"),
        }
    }

    fn extension(&self) -> &'static str {
        "apk"
    }

    fn version_of_file(&self, file: &Path) -> Result<String> {
        let info = self.0.program("tar").arg("-xzOf").arg(file).arg(".PKGINFO").output()?;
        Ok(info.lines().find_map(|line| line.strip_prefix("pkgver = ")).unwrap_or_default().into())
    }
}
