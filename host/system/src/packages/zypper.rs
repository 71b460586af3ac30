//! SUSE's zypper.

use std::cmp::Ordering;
use std::path::Path;

use hostctl_lowstate::Result;

use super::manager::{Database, Manager, Options, Versions, read_text};
use super::rpm;
use crate::processes::{Processes, Program};

/// The exit statuses that are only news: of patches, of a reboot, and of a repository left out.
const SUCCESSES: [i32; 6] = [0, 100, 101, 102, 103, 106];
/// How many seconds zypper waits for its lock.
const LOCK_TIME: &str = "300";

/// The [`Manager`] for zypper and rpm.
pub struct Zypper<'a>(pub &'a Processes);

impl<'a> Zypper<'a> {
    fn command(&self, action: &str, options: &Options) -> Program<'a> {
        let zypper =
            self.0.program("zypper").envs(&options.env).env("ZYPP_LOCK_TIMEOUT", LOCK_TIME);
        zypper
            .args(["--non-interactive", "--quiet", "--no-abbrev"])
            .flag("--no-refresh", action != "refresh")
            .flag("--no-gpg-checks", options.skip_verify)
            .arg(action)
            .option("--repo", options.fromrepo.as_ref())
    }
}

fn finish(zypper: Program) -> Result {
    zypper.output_with(&SUCCESSES).map(drop)
}

/// The rows of one of zypper's tables, without its heading.
fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    let body = table.lines().skip_while(|line| !line.starts_with("--")).skip(1);
    body.map(|line| line.split('|').map(str::trim).collect())
}

impl Manager for Zypper<'_> {
    fn read(&self) -> Result<Database> {
        let locks = read_text(Path::new("/etc/zypp/locks"))?.unwrap_or_default();
        let held = locks.lines().filter_map(|line| line.strip_prefix("solvable_name:"));
        rpm::read(self.0, held.map(|name| name.trim().into()).collect())
    }

    fn refresh(&self, options: &Options) -> Result {
        finish(self.command("refresh", options).arg("--force"))
    }

    fn pin(&self, name: &str, version: &str) -> String {
        format!("{name}={}", version.trim_end_matches(['*', '.', '-']))
    }

    fn install(&self, targets: &[String], options: &Options, again: bool) -> Result {
        let install =
            self.command("install", options).args(["--auto-agree-with-licenses", "--oldpackage"]);
        let install = install.flag("--no-recommends", options.install_recommends == Some(false));
        finish(install.flag("--force", again).arg("--").args(targets))
    }

    fn remove(&self, names: &[String], _: bool) -> Result {
        finish(self.command("remove", &Options::default()).arg("--").args(names))
    }

    fn upgrades(&self, options: &Options, _: bool) -> Result<Versions> {
        let table = self.command("list-updates", options).output_with(&SUCCESSES)?;
        let upgrade = |row: Vec<&str>| match row[..] {
            [.., name, _, newer, architecture] => {
                Some((rpm::name_with(name, architecture), newer.into()))
            }
            _ => None,
        };
        Ok(rows(&table).filter_map(upgrade).collect())
    }

    fn available(&self, name: &str, options: &Options) -> Result<Vec<String>> {
        let search =
            self.command("search", options).args(["--details", "--match-exact", "--type=package"]);
        Ok(rows(&search.args(["--", name]).run()?.stdout)
            .filter_map(|row| Some((*row.get(3)?).into()))
            .collect())
    }

    fn upgrade(&self, options: &Options, whole: bool) -> Result {
        finish(
            self.command(if whole { "dist-upgrade" } else { "update" }, options)
                .arg("--auto-agree-with-licenses"),
        )
    }

    fn hold(&self, names: &[String], held: bool) -> Result {
        finish(
            self.command(if held { "addlock" } else { "removelock" }, &Options::default())
                .args(names),
        )
    }

    fn compare(&self, left: &str, right: &str) -> Result<Ordering> {
        Ok(super::rpm_version::compare(left, right))
    }

    fn extension(&self) -> &'static str {
        "rpm"
    }

    fn version_of_file(&self, file: &Path) -> Result<String> {
        rpm::version_of_file(self.0, file)
    }
}
