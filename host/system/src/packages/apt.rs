//! Debian's package managers, apt and dpkg.

use std::cmp::Ordering;
use std::path::Path;
use std::time::{Duration, Instant};

use hostctl_lowstate::Result;

use super::manager::{Database, Manager, Options, Versions};
use crate::processes::{Processes, Program};

const FORMAT: &str =
    "${db:Status-Want} ${db:Status-Status} ${Package} ${Architecture} ${Version}\n";

/// How long another program may hold one of apt's locks, as apt-daily often does on a new machine.
const LOCK_TIME: Duration = Duration::from_mins(5);

/// The words with which apt and dpkg give up on a lock.
const LOCKED: [&str; 2] = ["Could not get lock", "locked by another process"];

/// The [`Manager`] for apt and dpkg.
pub struct Apt<'a>(pub &'a Processes);

/// Runs a program again while it fails for want of a lock. apt itself waits for only one of its four.
fn once_unlocked(program: Program) -> Result {
    let start = Instant::now();
    loop {
        match program.clone().finish() {
            Err(failure)
                if start.elapsed() < LOCK_TIME
                    && LOCKED.iter().any(|words| failure.message.contains(words)) =>
            {
                std::thread::sleep(Duration::from_secs(1));
            }
            ended => return ended,
        }
    }
}

fn apt_cache<'a>(processes: &'a Processes, options: &Options) -> Program<'a> {
    let release = options.fromrepo.iter().map(|name| format!("-oAPT::Default-Release={name}"));
    processes.program("apt-cache").envs(&options.env).arg("-q").args(release)
}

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
        .args(["-q", "-y"])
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
        if let ("all", Some(native)) = (architecture, native) {
            database.aliases.insert(format!("{name}:{native}"), name.clone());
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
        once_unlocked(self.0.program("apt-get").envs(&options.env).args(["-q", "update"]))
    }

    fn pin(&self, name: &str, version: &str) -> String {
        format!("{name}={version}")
    }

    fn install(&self, targets: &[String], options: &Options, again: bool) -> Result {
        let apt_get = apt_get(self.0, options).flag("--reinstall", again);
        once_unlocked(apt_get.args(["--allow-downgrades", "install", "--"]).args(targets))
    }

    fn remove(&self, names: &[String], purge: bool) -> Result {
        let action = if purge { "purge" } else { "remove" };
        once_unlocked(apt_get(self.0, &Options::default()).args([action, "--"]).args(names))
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

    /// A simulated upgrade would leave out packages that are held or kept back.
    fn newer(&self, names: &[&str], options: &Options) -> Result<Versions> {
        let policy = apt_cache(self.0, options).args(["policy", "--"]).args(names).output()?;
        let (mut newer, mut name, mut installed) = (Versions::new(), "", "");
        for line in policy.lines() {
            match line.trim().split_once(": ") {
                None if !line.starts_with(' ') => name = line.trim_end_matches(':'),
                Some(("Installed", version)) => installed = version,
                Some(("Candidate", version))
                    if ![installed, "(none)"].contains(&version)
                        && (installed == "(none)" || self.compare(version, installed)?.is_gt()) =>
                {
                    newer.insert(name.into(), version.into());
                }
                _ => {}
            }
        }
        Ok(newer)
    }

    /// A pin may put an older version before the newest.
    fn candidate(&self, name: &str, options: &Options) -> Result<Option<String>> {
        Ok(self.newer(&[name], options)?.into_values().next())
    }

    /// Reads the versions from rows of `NAME | VERSION | LIST`.
    fn available(&self, name: &str, options: &Options) -> Result<Vec<String>> {
        let rows = apt_cache(self.0, options).args(["madison", "--", name]).output()?;
        let binary = rows.lines().filter(|row| !row.ends_with("Sources"));
        Ok(binary.filter_map(|row| Some(row.split('|').nth(1)?.trim().into())).collect())
    }

    fn upgrade(&self, options: &Options, whole: bool) -> Result {
        once_unlocked(apt_get(self.0, options).arg(if whole { "dist-upgrade" } else { "upgrade" }))
    }

    fn hold(&self, names: &[String], held: bool) -> Result {
        let action = if held { "hold" } else { "unhold" };
        once_unlocked(self.0.program("apt-mark").args([action, "--"]).args(names))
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
