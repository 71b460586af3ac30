//! The database of rpm, which dnf and zypper share.

use std::collections::BTreeSet;
use std::path::Path;

use hostctl_lowstate::Result;

use super::manager::Database;
use crate::processes::Processes;

const VERSION: &str = "%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}";

/// The name of a package. As in Salt, it has the architecture only if that is a foreign one.
pub fn name_with(name: &str, architecture: &str) -> String {
    let machine = rustix::system::uname();
    let machine = machine.machine().to_string_lossy();
    // These 32-bit architectures have several names each.
    let is_kin = ["i", "armv"]
        .iter()
        .any(|start| machine.starts_with(start) && architecture.starts_with(start));
    if is_kin || [&*machine, "noarch", "(none)"].contains(&architecture) {
        name.into()
    } else {
        format!("{name}.{architecture}")
    }
}

pub fn read(processes: &Processes, held: BTreeSet<String>) -> Result<Database> {
    let listing = processes
        .program("rpm")
        .args(["-qa", "--qf", &format!("%{{NAME}} %{{ARCH}} {VERSION}\n")])
        .output()?;
    let mut database = Database { held, ..Database::default() };
    for line in listing.lines() {
        let [name, architecture, version] = line.split(' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let own_name = name_with(name, architecture);
        // A version lock is for every architecture.
        if database.held.contains(name) {
            database.held.insert(own_name.clone());
        }
        database.aliases.insert(format!("{name}.{architecture}"), own_name.clone());
        let versions = database.installed.entry(own_name).or_default();
        if !versions.split(',').any(|known| known == version) {
            versions.extend([if versions.is_empty() { "" } else { "," }, version]);
        }
    }
    Ok(database)
}

pub fn version_of_file(processes: &Processes, file: &Path) -> Result<String> {
    processes.program("rpm").args(["-qp", "--qf", VERSION]).arg(file).output()
}
