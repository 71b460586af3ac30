//! apt and dpkg.

use std::cmp::Ordering;
use std::path::Path;

use super::manager::{Database, Manager, Options, Versions};
use crate::context::Context;
use crate::failure::Result;
use crate::program::Program;

const FORMAT: &str =
    "${db:Status-Want} ${db:Status-Status} ${Package} ${Architecture} ${Version}\n";

pub struct Apt;

fn apt_get<'a>(context: &'a Context, options: &Options) -> Program<'a> {
    let conflicts: &[_] =
        if options.force_conf_new { &["confnew"] } else { &["confold", "confdef"] };
    Program::new(context, "apt-get")
        .envs(&options.env)
        .env("DEBIAN_FRONTEND", "noninteractive")
        .env("APT_LISTBUGS_FRONTEND", "none")
        .env("APT_LISTCHANGES_FRONTEND", "none")
        .env("UCF_FORCE_CONFFOLD", "1")
        // On a new machine, unattended-upgrades often holds the lock.
        .args(["-q", "-y", "-o", "DPkg::Lock::Timeout=300"])
        .args(conflicts.iter().map(|choice| format!("-oDPkg::Options::=--force-{choice}")))
        .option("-t", options.fromrepo.as_ref())
        .flag("--allow-unauthenticated", options.skip_verify)
        .args(
            options.install_recommends.map(|wanted| format!("-oAPT::Install-Recommends={wanted}")),
        )
}

fn parse(listing: &str) -> Database {
    let rows: Vec<[&str; 5]> = listing
        .lines()
        .filter_map(|line| line.split(' ').collect::<Vec<_>>().try_into().ok())
        .collect();
    let native = rows
        .iter()
        .find(|[_, _, name, ..]| *name == "dpkg")
        .map(|[.., architecture, _]| *architecture);
    let mut database = Database::default();
    for [wanted, status, name, architecture, version] in rows {
        let full = format!("{name}:{architecture}");
        let name = if architecture == "all" || Some(architecture) == native {
            name.into()
        } else {
            full.clone()
        };
        database.held.extend((wanted == "hold").then(|| name.clone()));
        match status {
            "installed" | "triggers-pending" | "triggers-awaited" => {
                _ = database.installed.insert(name.clone(), version.into())
            }
            "not-installed" => {}
            _ => _ = database.remnants.insert(name.clone()),
        }
        database.aliases.insert(full, name);
    }
    database
}

impl Manager for Apt {
    fn read(&self, context: &Context) -> Result<Database> {
        Ok(parse(&Program::new(context, "dpkg-query").args(["-W", "-f", FORMAT]).output()?))
    }

    fn refresh(&self, context: &Context, options: &Options) -> Result {
        Program::new(context, "apt-get").envs(&options.env).args(["-q", "update"]).finish()
    }

    fn pin(&self, name: &str, version: &str) -> String {
        format!("{name}={version}")
    }

    fn install(
        &self,
        context: &Context,
        targets: &[String],
        options: &Options,
        again: bool,
    ) -> Result {
        apt_get(context, options)
            .flag("--reinstall", again)
            .args(["--allow-downgrades", "install", "--"])
            .args(targets)
            .finish()
    }

    fn remove(&self, context: &Context, names: &[String], purge: bool) -> Result {
        apt_get(context, &Options::default())
            .args([if purge { "purge" } else { "remove" }, "--"])
            .args(names)
            .finish()
    }

    /// A simulated upgrade says `Inst NAME [OLD] (NEW ...)`.
    fn upgrades(&self, context: &Context, options: &Options, whole: bool) -> Result<Versions> {
        let simulated = apt_get(context, options)
            .args(["-s", if whole { "dist-upgrade" } else { "upgrade" }])
            .output()?;
        let upgrade = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            ["Inst", name, old, new, ..] if old.starts_with('[') => {
                Some((name.into(), new.trim_start_matches('(').into()))
            }
            _ => None,
        };
        Ok(simulated.lines().filter_map(upgrade).collect())
    }

    fn upgrade(&self, context: &Context, options: &Options, whole: bool) -> Result {
        apt_get(context, options).arg(if whole { "dist-upgrade" } else { "upgrade" }).finish()
    }

    fn hold(&self, context: &Context, names: &[String], held: bool) -> Result {
        Program::new(context, "apt-mark")
            .args([if held { "hold" } else { "unhold" }, "--"])
            .args(names)
            .finish()
    }

    fn compare(&self, context: &Context, left: &str, right: &str) -> Result<Ordering> {
        let holds = |operator| {
            Program::new(context, "dpkg")
                .args(["--compare-versions", "--", left, operator, right])
                .succeeds()
        };
        Ok(holds("gt")?.cmp(&holds("lt")?))
    }

    fn extension(&self) -> &'static str {
        "deb"
    }

    fn version_of_file(&self, context: &Context, file: &Path) -> Result<String> {
        Ok(Program::new(context, "dpkg-deb")
            .arg("-f")
            .arg(file)
            .arg("Version")
            .output()?
            .trim()
            .into())
    }
}
