//! Alpine's apk. A package is held by pinning its version in the `world` file.

use std::cmp::Ordering;
use std::path::Path;

use super::manager::{Database, Manager, Options, Versions};
use crate::context::Context;
use crate::disk;
use crate::failure::{Result, fail};
use crate::program::Program;

pub struct Apk;

fn apk<'a>(context: &'a Context, action: &str, options: &Options) -> Program<'a> {
    Program::new(context, "apk")
        .envs(&options.env)
        .arg(action)
        .option("--repository", options.fromrepo.as_ref())
        .flag("--allow-untrusted", options.skip_verify)
}

/// `NAME-VERSION-rRELEASE`, of which only the name may have more dashes.
fn split(package: &str) -> Option<(String, String)> {
    let name = package.rsplitn(3, '-').nth(2)?;
    Some((name.into(), package[name.len() + 1..].into()))
}

impl Manager for Apk {
    fn read(&self, context: &Context) -> Result<Database> {
        let listing = apk(context, "info", &Options::default()).arg("-v").output()?;
        let world = disk::read_text(Path::new("/etc/apk/world"))?.unwrap_or_default();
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

    fn refresh(&self, context: &Context, options: &Options) -> Result {
        apk(context, "update", options).finish()
    }

    fn pin(&self, name: &str, version: &str) -> String {
        match version.strip_suffix('*') {
            Some(start) => format!("{name}~{}", start.trim_end_matches('.')),
            None => format!("{name}={version}"),
        }
    }

    fn install(
        &self,
        context: &Context,
        targets: &[String],
        options: &Options,
        again: bool,
    ) -> Result {
        let (action, flag) = if again { ("fix", "--reinstall") } else { ("add", "--upgrade") };
        apk(context, action, options).arg(flag).args(targets).finish()
    }

    fn remove(&self, context: &Context, names: &[String], purge: bool) -> Result {
        apk(context, "del", &Options::default()).flag("--purge", purge).args(names).finish()
    }

    /// Rows of `NAME-VERSION < NEWER`.
    fn upgrades(&self, context: &Context, options: &Options, _: bool) -> Result<Versions> {
        let listing = apk(context, "version", options).args(["-l", "<"]).output()?;
        let upgrade = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [package, "<", newer, ..] => Some((split(package)?.0, newer.into())),
            _ => None,
        };
        Ok(listing.lines().filter_map(upgrade).collect())
    }

    fn upgrade(&self, context: &Context, options: &Options, whole: bool) -> Result {
        apk(context, "upgrade", options).flag("--available", whole).finish()
    }

    fn hold(&self, context: &Context, names: &[String], held: bool) -> Result {
        let database = context.machine.packages.database(context)?;
        let entry = |name: &String| {
            database
                .version(name)
                .filter(|_| held)
                .map_or(name.clone(), |version| self.pin(name, version))
        };
        apk(context, "add", &Options::default()).args(names.iter().map(entry)).finish()
    }

    fn compare(&self, context: &Context, left: &str, right: &str) -> Result<Ordering> {
        match apk(context, "version", &Options::default())
            .args(["-t", left, right])
            .output()?
            .trim()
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

    fn version_of_file(&self, context: &Context, file: &Path) -> Result<String> {
        let info = Program::new(context, "tar").arg("-xzOf").arg(file).arg(".PKGINFO").output()?;
        Ok(info.lines().find_map(|line| line.strip_prefix("pkgver = ")).unwrap_or_default().into())
    }
}
