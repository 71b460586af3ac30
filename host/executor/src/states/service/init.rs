//! The machine's init system.

use std::path::{Path, PathBuf};

use crate::context::Context;
use crate::failure::{Result, fail};
use crate::program::{self, Program};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Systemd,
    /// systemd is installed but not running, as in a chroot or an image that is being built.
    Offline,
    Scripts,
}

#[derive(Clone, Copy)]
pub struct Init<'a> {
    context: &'a Context<'a>,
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

fn unit(name: &str) -> String {
    let has_type = name.rsplit_once('.').is_some_and(|(_, kind)| UNIT_TYPES.contains(&kind));
    [name, if has_type { "" } else { ".service" }].concat()
}

fn script(name: &str) -> PathBuf {
    Path::new("/etc/init.d").join(name)
}

impl<'a> Init<'a> {
    pub fn of(context: &'a Context) -> Init<'a> {
        let kind = match (Path::new("/run/systemd/system").is_dir(), program::exists("systemctl")) {
            (true, true) => Kind::Systemd,
            (false, true) => Kind::Offline,
            (_, false) => Kind::Scripts,
        };
        Init { context, kind }
    }

    pub fn is_offline(self) -> bool {
        self.kind == Kind::Offline
    }

    fn systemctl(self, action: &str, name: &str) -> Program<'a> {
        Program::new(self.context, "systemctl").args([action, &unit(name)])
    }

    /// `service` gives a script the clean environment that it has at boot.
    fn run_script(self, name: &str, action: &str) -> Program<'a> {
        match program::exists("service") {
            true => Program::new(self.context, "service").args([name, action]),
            false => Program::new(self.context, script(name)).arg(action),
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

    pub fn is_running(self, name: &str) -> Result<bool> {
        match self.kind {
            Kind::Systemd => self.systemctl("is-active", name).succeeds(),
            Kind::Offline => Ok(false),
            Kind::Scripts => self.run_script(name, "status").succeeds(),
        }
    }

    pub fn is_enabled(self, name: &str) -> Result<bool> {
        if self.kind != Kind::Scripts {
            return Ok(self.boot_state(name)?.0);
        }
        let links = ["S", "2", "3"].map(|level| std::fs::read_dir(format!("/etc/rc{level}.d")));
        Ok(links.into_iter().flatten().flatten().flatten().any(|link| {
            let link = link.file_name().to_string_lossy().into_owned();
            link.starts_with('S') && link.get(3..) == Some(name)
        }))
    }

    /// A unit with nothing to install counts as enabled, and as disabled too.
    pub fn boots(self, name: &str, wanted: bool) -> Result<bool> {
        if wanted || self.kind == Kind::Scripts {
            return Ok(self.is_enabled(name)? == wanted);
        }
        Ok(!self.boot_state(name)?.1.starts_with("enabled"))
    }

    pub fn reload_units(self) -> Result {
        match self.kind {
            Kind::Systemd => Program::new(self.context, "systemctl").arg("daemon-reload").finish(),
            _ => Ok(()),
        }
    }

    /// `action` is one that both systemd and LSB scripts know.
    pub fn control(self, name: &str, action: &str, no_block: bool) -> Result {
        if self.kind == Kind::Scripts {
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

    pub fn set_boot(self, name: &str, enabled: bool) -> Result {
        let action = if enabled { "enable" } else { "disable" };
        match self.kind {
            Kind::Systemd | Kind::Offline => self.systemctl(action, name).finish(),
            Kind::Scripts if program::exists("update-rc.d") => {
                ["defaults", action].into_iter().try_for_each(|step| {
                    Program::new(self.context, "update-rc.d").args([name, step]).finish()
                })
            }
            Kind::Scripts => Program::new(self.context, "chkconfig")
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
