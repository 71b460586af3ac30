//! Arch's pacman.

use std::cmp::Ordering;
use std::path::Path;

use hostctl_lowstate::{Result, fail};

use super::manager::{Database, Manager, Options, Versions};
use crate::processes::{Processes, Program};

/// The [`Manager`] for pacman.
pub struct Pacman<'a>(pub &'a Processes);

impl<'a> Pacman<'a> {
    fn change(&self, action: &str, options: &Options) -> Program<'a> {
        self.0.program("pacman").envs(&options.env).args([action, "--noconfirm", "--noprogressbar"])
    }

    /// The words of each line of a query. One that finds nothing ends with status 1.
    fn query(&self, arguments: &[&str]) -> Result<Vec<Vec<String>>> {
        let listing = self.0.program("pacman").args(arguments).run()?;
        if listing.status != 0 && listing.stderr.contains("error:") {
            fail!("pacman cannot read its database: {}", listing.stderr.trim());
        }
        let rows =
            listing.stdout.lines().map(|line| Vec::from_iter(line.split(' ').map(String::from)));
        Ok(rows.filter(|row| row.len() >= 2).collect())
    }
}

impl Manager for Pacman<'_> {
    fn read(&self) -> Result<Database> {
        let installed =
            self.query(&["-Q"])?.into_iter().map(|row| (row[0].clone(), row[1].clone()));
        Ok(Database { installed: installed.collect(), ..Database::default() })
    }

    fn refresh(&self, options: &Options) -> Result {
        self.change("-Sy", options).finish()
    }

    fn pin(&self, name: &str, version: &str) -> String {
        if version.contains('*') { name.into() } else { format!("{name}={version}") }
    }

    fn install(&self, targets: &[String], options: &Options, again: bool) -> Result {
        let action = if targets.iter().all(|target| target.starts_with('/')) { "-U" } else { "-S" };
        self.change(action, options).flag("--needed", !again).arg("--").args(targets).finish()
    }

    fn remove(&self, names: &[String], purge: bool) -> Result {
        self.change(if purge { "-Rs" } else { "-R" }, &Options::default())
            .arg("--")
            .args(names)
            .finish()
    }

    /// Reads the upgrades from rows of `NAME OLD -> NEW`. One that is ignored has a further word.
    fn upgrades(&self, _: &Options, _: bool) -> Result<Versions> {
        let rows = self.query(&["-Qu"])?.into_iter().filter(|row| row.len() == 4);
        Ok(rows.map(|row| (row[0].clone(), row[3].clone())).collect())
    }

    fn available(&self, name: &str, _: &Options) -> Result<Vec<String>> {
        Ok(self
            .query(&["-Sl"])?
            .into_iter()
            .filter(|row| row[1] == name)
            .filter_map(|row| row.get(2).cloned())
            .collect())
    }

    fn upgrade(&self, options: &Options, _: bool) -> Result {
        self.change("-Su", options).finish()
    }

    fn hold(&self, _: &[String], _: bool) -> Result {
        fail!("pacman holds a package only by IgnorePkg in its config")
    }

    fn compare(&self, left: &str, right: &str) -> Result<Ordering> {
        match self.0.program("vercmp").args([left, right]).output()?.trim().parse::<i32>() {
            Ok(sign) => Ok(sign.cmp(&0)),
            Err(_) => fail!("vercmp cannot compare {left} with {right}"),
        }
    }

    fn extension(&self) -> &'static str {
        "pkg.tar"
    }

    fn version_of_file(&self, file: &Path) -> Result<String> {
        Ok(self
            .query(&["-Qp", &file.to_string_lossy()])?
            .pop()
            .map(|row| row[1].clone())
            .unwrap_or_default())
    }
}
