//! Red Hat's package managers, dnf and rpm.

use std::cmp::Ordering;
use std::path::Path;

use hostctl_lowstate::{Result, fail};

use super::manager::{Database, Manager, Options, Versions, read_text};
use super::rpm::{self, name_with};
use crate::processes::{Processes, Program};

const ARCHITECTURES: [&str; 10] = [
    "aarch64", "armv7hl", "i386", "i586", "i686", "noarch", "ppc64le", "riscv64", "s390x", "x86_64",
];

/// The exit status of `check-update` when there are updates.
const HAS_UPDATES: i32 = 100;

/// The [`Manager`] for dnf and rpm.
pub struct Dnf<'a>(pub &'a Processes);

fn dnf<'a>(processes: &'a Processes, options: &Options) -> Program<'a> {
    let repositories = |flag: &str, names: &[String]| {
        names
            .iter()
            .filter(|name| !name.is_empty())
            .map(|name| format!("--{flag}={name}"))
            .collect::<Vec<_>>()
    };
    let only = options
        .fromrepo
        .iter()
        .flat_map(|name| ["--disablerepo=*".into(), format!("--enablerepo={name}")]);
    processes
        .program("dnf")
        .envs(&options.env)
        .args(["-q", "-y"])
        .args(repositories("disablerepo", &options.disablerepo))
        .args(repositories("enablerepo", &options.enablerepo))
        .args(only)
        .flag("--nogpgcheck", options.skip_verify)
        .args(
            options.install_recommends.map(|wanted| format!("--setopt=install_weak_deps={wanted}")),
        )
}

fn held() -> Result<Vec<String>> {
    let [list, table] = ["/etc/dnf/plugins/versionlock.list", "/etc/dnf/versionlock.toml"]
        .map(|path| read_text(Path::new(path)));
    let (list, table) = (list?.unwrap_or_default(), table?.unwrap_or_default());
    // dnf 4 has `NAME-EPOCH:VERSION-RELEASE.*`, and dnf 5 has `name = "NAME"`.
    let listed = list
        .lines()
        .filter(|line| !line.starts_with(['#', '!']))
        .filter_map(|line| line.rsplitn(3, '-').nth(2));
    let tabled = table
        .lines()
        .filter_map(|line| line.strip_prefix("name = "))
        .map(|name| name.trim_matches('"'));
    Ok(listed.chain(tabled).map(String::from).collect())
}

/// Parses the rows of `NAME.ARCH VERSION REPOSITORY` that `check-update` prints among headings. A
/// row wraps when its name is long.
fn updates_in(listing: &str) -> Versions {
    let rows = listing.split("Obsoleting").next().unwrap_or_default().lines();
    let is_row = |line: &&str| {
        line.split(' ').next().is_some_and(|first| first.is_empty() || first.contains('.'))
    };
    let words: Vec<_> = rows.filter(is_row).flat_map(str::split_whitespace).collect();
    let rows = words.chunks_exact(3);
    let update = |row: &[&str]| {
        let (name, architecture) = row[0].rsplit_once('.')?;
        Some((name_with(name, architecture), row[1].into()))
    };
    rows.filter_map(update).collect()
}

impl Manager for Dnf<'_> {
    fn read(&self) -> Result<Database> {
        rpm::read(self.0, held()?.into_iter().collect())
    }

    fn refresh(&self, options: &Options) -> Result {
        dnf(self.0, options).args(["clean", "expire-cache"]).finish()?;
        dnf(self.0, options).arg("makecache").finish()
    }

    fn pin(&self, name: &str, version: &str) -> String {
        match name.rsplit_once('.').filter(|(_, end)| ARCHITECTURES.contains(end)) {
            Some((name, architecture)) => format!("{name}-{version}.{architecture}"),
            None => format!("{name}-{version}"),
        }
    }

    /// `install` leaves an older version alone unless `best` is set. dnf 5 takes `--allowerasing`
    /// only after the command.
    fn install(&self, targets: &[String], options: &Options, again: bool) -> Result {
        dnf(self.0, options)
            .args(["--best", if again { "reinstall" } else { "install" }, "--allowerasing"])
            .args(targets)
            .finish()
    }

    fn remove(&self, names: &[String], _: bool) -> Result {
        dnf(self.0, &Options::default()).arg("remove").args(names).finish()
    }

    fn upgrades(&self, options: &Options, _: bool) -> Result<Versions> {
        let checked = dnf(self.0, options).arg("check-update").run()?;
        if ![0, HAS_UPDATES].contains(&checked.status) {
            fail!(
                "dnf cannot list the updates: {}",
                hostctl_lowstate::redact(checked.stderr.trim())
            );
        }
        Ok(updates_in(&checked.stdout))
    }

    fn available(&self, name: &str, options: &Options) -> Result<Vec<String>> {
        let found = dnf(self.0, options).args(["repoquery", "--qf", "%{evr}\n", name]).output()?;
        Ok(found.split_whitespace().map(String::from).collect())
    }

    fn upgrade(&self, options: &Options, _: bool) -> Result {
        dnf(self.0, options).arg("upgrade").finish()
    }

    fn hold(&self, names: &[String], held: bool) -> Result {
        dnf(self.0, &Options::default())
            .args(["versionlock", if held { "add" } else { "delete" }])
            .args(names)
            .finish()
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

#[cfg(test)]
mod tests {
    #[test]
    fn updates_are_read_among_headings_and_across_wrapped_rows() {
        let listing = "Upgrades
a.b.noarch  1:2-3  base
Security: kernel-1.x86_64 is an installed security update
very-long.x86_64
            4-5    extra
Obsoleting Packages
new.noarch  6-7    base
";
        let want = [("a.b".into(), "1:2-3".into()), ("very-long".into(), "4-5".into())];
        assert_eq!(super::updates_in(listing), want.into());
    }
}
