//! The machine's init system.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hostctl_lowstate::{Result, fail};

use crate::processes::{Processes, Program, find_program};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Systemd,
    /// systemd is installed but not running, as in a chroot or an image that is being built.
    Offline,
    Scripts,
}

/// Controls services through systemd, or through LSB scripts.
#[derive(Clone, Copy)]
pub struct Init<'a> {
    processes: &'a Processes,
    kind: Kind,
}

const UNIT_TYPES: [&str; 11] = [
    "automount",
    "device",
    "mount",
    "path",
    "scope",
    "service",
    "slice",
    "socket",
    "swap",
    "target",
    "timer",
];

const UNIT_FOLDERS: [&str; 4] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];

fn unit(name: &str) -> String {
    let has_type = name.rsplit_once('.').is_some_and(|(_, kind)| UNIT_TYPES.contains(&kind));
    [name, if has_type { "" } else { ".service" }].concat()
}

fn script(name: &str) -> PathBuf {
    Path::new("/etc/init.d").join(name)
}

impl<'a> Init<'a> {
    pub(crate) fn detect(processes: &'a Processes) -> Init<'a> {
        let kind = match (
            Path::new("/run/systemd/system").is_dir(),
            find_program("systemctl").is_some(),
        ) {
            (true, true) => Kind::Systemd,
            (false, true) => Kind::Offline,
            (_, false) => Kind::Scripts,
        };
        Init { processes, kind }
    }

    /// The init system that starts and stops services. As in Salt, on Debian itself that is the
    /// scripts while systemd is not running.
    pub fn for_control(self) -> Init<'a> {
        let is_debian = || {
            let release = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
            release.lines().any(|line| ["ID=debian", "ID=devuan", "ID=raspbian"].contains(&line))
        };
        if self.is_offline() && is_debian() { Init { kind: Kind::Scripts, ..self } } else { self }
    }

    /// Whether systemd is installed but not running.
    pub fn is_offline(self) -> bool {
        self.kind == Kind::Offline
    }

    fn systemctl(self, action: &str, name: &str) -> Program<'a> {
        self.processes.program("systemctl").args([action, &unit(name)])
    }

    /// The command for an action of an init script. It prefers `service`, which gives a script the
    /// clean environment that it has at boot.
    fn run_script(self, name: &str, action: &str) -> Program<'a> {
        match find_program("service").is_some() {
            true => self.processes.program("service").args([name, action]),
            false => self.processes.program(script(name)).arg(action),
        }
    }

    fn property(self, name: &str, property: &str) -> Result<String> {
        let shown = self.systemctl("show", name).args(["--property", property]).output()?;
        Ok(shown.trim().split_once('=').unwrap_or_default().1.into())
    }

    fn boot_state(self, name: &str) -> Result<(bool, String)> {
        let answer = self.systemctl("is-enabled", name).run()?;
        Ok((answer.status == 0, answer.stdout.trim().into()))
    }

    /// The unit that an alias stands for. systemd says nothing of an alias's own start at boot.
    fn without_alias(self, name: &str) -> Result<String> {
        let target = |folder| Path::new(folder).join(unit(name)).canonicalize().ok();
        let is_alias = self.boot_state(name)?.1 == "alias";
        let file = UNIT_FOLDERS.into_iter().filter(|_| is_alias).find_map(target);
        let real = file.and_then(|file| Some(file.file_name()?.to_str()?.to_owned()));
        Ok(real.unwrap_or(name.into()))
    }

    pub fn is_available(self, name: &str) -> Result<bool> {
        let has_script = !name.contains('/') && script(name).is_file();
        Ok(has_script
            || match self.kind {
                Kind::Systemd => {
                    self.property(name, "LoadState")? != "not-found" || self.has_unit_file(name)?
                }
                Kind::Offline => self.has_unit_file(name)?,
                Kind::Scripts => false,
            })
    }

    fn has_unit_file(self, name: &str) -> Result<bool> {
        Ok(!["", "not-found"].contains(&&*self.boot_state(name)?.1))
    }

    /// Whether a service runs. As in Salt, a `signature` for its command line counts only where
    /// there is no systemd.
    pub fn is_running(self, name: &str, signature: Option<&str>) -> Result<bool> {
        match self.for_control().kind {
            Kind::Systemd => self.systemctl("is-active", name).succeeds(),
            Kind::Offline => Ok(false),
            Kind::Scripts => match signature.filter(|pattern| !pattern.is_empty()) {
                Some(pattern) => self.processes.any_matches(pattern),
                None => self.run_script(name, "status").succeeds(),
            },
        }
    }

    pub fn is_enabled(self, name: &str) -> Result<bool> {
        if self.kind != Kind::Scripts {
            return Ok(self.boot_state(&self.without_alias(name)?)?.0);
        }
        let links = ["S", "2", "3"].map(|level| std::fs::read_dir(format!("/etc/rc{level}.d")));
        Ok(links.into_iter().flatten().flatten().flatten().any(|link| {
            let link = link.file_name().to_string_lossy().into_owned();
            link.starts_with('S') && link.get(3..) == Some(name)
        }))
    }

    /// Whether a service's start at boot is as `wanted`. A unit with nothing to install counts as
    /// enabled, and as disabled too.
    pub fn boot_setting_is(self, name: &str, wanted: bool) -> Result<bool> {
        if wanted || self.kind == Kind::Scripts {
            return Ok(self.is_enabled(name)? == wanted);
        }
        Ok(!self.boot_state(&self.without_alias(name)?)?.1.starts_with("enabled"))
    }

    /// Every service, and systemd's other units, with a word such as `enabled` for its start at boot.
    pub fn boot_settings(self) -> Result<BTreeMap<String, String>> {
        let mut all = BTreeMap::new();
        if self.kind != Kind::Scripts {
            let listing = self.processes.program("systemctl").args([
                "--full",
                "--no-legend",
                "list-unit-files",
            ]);
            for line in listing.output()?.lines() {
                if let [name, setting, ..] = Vec::from_iter(line.split_whitespace())[..] {
                    all.insert(name.trim_end_matches(".service").into(), setting.into());
                }
            }
        }
        for script in std::fs::read_dir("/etc/init.d").into_iter().flatten().flatten() {
            let name = script.file_name().to_string_lossy().into_owned();
            let is_unlisted = all.get(&name).is_none_or(|setting| setting == "generated");
            if is_unlisted && find_program(&script.path().to_string_lossy()).is_some() {
                let is_enabled = Init { kind: Kind::Scripts, ..self }.is_enabled(&name)?;
                all.insert(name, if is_enabled { "enabled" } else { "disabled" }.into());
            }
        }
        Ok(all)
    }

    pub fn reload_units(self) -> Result {
        match self.kind {
            Kind::Systemd => self.processes.program("systemctl").arg("daemon-reload").finish(),
            _ => Ok(()),
        }
    }

    /// Has a service carry out `action`, which must be one that both systemd and LSB scripts know.
    pub fn control(self, name: &str, action: &str, no_block: bool) -> Result {
        if self.for_control().kind == Kind::Scripts {
            return self.run_script(name, action).finish();
        }
        if self.kind == Kind::Systemd
            && (self.property(name, "NeedDaemonReload")? == "yes"
                || self.property(name, "LoadState")? == "not-found")
        {
            self.reload_units()?;
        }
        self.systemctl(action, name).flag("--no-block", no_block).finish()
    }

    /// Enables or disables a service's start at boot.
    pub fn set_boot(self, name: &str, enabled: bool) -> Result {
        let action = if enabled { "enable" } else { "disable" };
        match self.kind {
            Kind::Systemd | Kind::Offline => {
                let name = &self.without_alias(name)?;
                self.systemctl(action, name).finish()?;
                // A plain `disable` leaves the links under /run.
                if !enabled && self.boot_state(name)?.1 == "enabled-runtime" {
                    self.systemctl(action, name).arg("--runtime").finish()?;
                }
                Ok(())
            }
            Kind::Scripts if find_program("update-rc.d").is_some() => {
                ["defaults", action].into_iter().try_for_each(|step| {
                    self.processes.program("update-rc.d").args([name, step]).finish()
                })
            }
            Kind::Scripts => self
                .processes
                .program("chkconfig")
                .args([name, if enabled { "on" } else { "off" }])
                .finish(),
        }
    }

    pub fn is_masked(self, name: &str, runtime: bool) -> bool {
        let folder = Path::new(if runtime { "/run/systemd/system" } else { "/etc/systemd/system" });
        folder.join(unit(name)).read_link().is_ok_and(|target| target == Path::new("/dev/null"))
    }

    pub fn set_mask(self, name: &str, masked: bool, runtime: bool) -> Result {
        if self.kind == Kind::Scripts {
            fail!("only systemd can mask a service");
        }
        self.systemctl(if masked { "mask" } else { "unmask" }, name)
            .flag("--runtime", runtime)
            .finish()
    }
}
