//! Debian's package managers, apt and dpkg.

use std::cmp::Ordering;
use std::path::Path;

use hostctl_lowstate::Result;

use super::manager::{Database, Manager, Options, Versions};
use crate::processes::{Processes, Program};

const FORMAT: &str =
    "${db:Status-Want} ${db:Status-Status} ${Package} ${Architecture} ${Version}\n";

/// The [`Manager`] for apt and dpkg.
pub struct Apt<'a>(pub &'a Processes);

fn apt_get<'a>(processes: &'a Processes, options: &Options) -> Program<'a> {
    let conflicts: &[_] =
        if options.force_conf_new { &["confnew"] } else { &["confold", "confdef"] };
    processes
        .program("apt-get")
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

impl Manager for Apt<'_> {
    fn read(&self) -> Result<Database> {
        Ok(parse(&self.0.program("dpkg-query").args(["-W", "-f", FORMAT]).output()?))
    }

    fn refresh(&self, options: &Options) -> Result {
        self.0.program("apt-get").envs(&options.env).args(["-q", "update"]).finish()
    }

    fn pin(&self, name: &str, version: &str) -> String {
        format!("{name}={version}")
    }

    fn install(&self, targets: &[String], options: &Options, again: bool) -> Result {
        apt_get(self.0, options)
            .flag("--reinstall", again)
            .args(["--allow-downgrades", "install", "--"])
            .args(targets)
            .finish()
    }

    fn remove(&self, names: &[String], purge: bool) -> Result {
        apt_get(self.0, &Options::default())
            .args([if purge { "purge" } else { "remove" }, "--"])
            .args(names)
            .finish()
    }

    /// Reads the upgrades from a simulated one, which prints `Inst NAME [OLD] (NEW ...)`.
    fn upgrades(&self, options: &Options, whole: bool) -> Result<Versions> {
        let simulated = apt_get(self.0, options)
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

    fn upgrade(&self, options: &Options, whole: bool) -> Result {
        apt_get(self.0, options).arg(if whole { "dist-upgrade" } else { "upgrade" }).finish()
    }

    fn hold(&self, names: &[String], held: bool) -> Result {
        self.0
            .program("apt-mark")
            .args([if held { "hold" } else { "unhold" }, "--"])
            .args(names)
            .finish()
    }

    fn compare(&self, left: &str, right: &str) -> Result<Ordering> {
        let holds = |operator| {
            self.0
                .program("dpkg")
                .args(["--compare-versions", "--", left, operator, right])
                .succeeds()
        };
        Ok(holds("gt")?.cmp(&holds("lt")?))
    }

    fn extension(&self) -> &'static str {
        "deb"
    }

    fn version_of_file(&self, file: &Path) -> Result<String> {
        Ok(self.0.program("dpkg-deb").arg("-f").arg(file).arg("Version").output()?.trim().into())
    }
}
