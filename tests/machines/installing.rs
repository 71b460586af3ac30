//! The release packages, on a machine that has never seen the source.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{IDLE, Machine, SYSTEMD, debian_root, on_root};
use crate::support::{HOSTCTL, Reply, repository};

/// Runs scripts of `packaging/` into a new folder. They pack the program that `HOSTCTL` names in
/// the environment, or else the one under test.
fn packed(name: &str, scripts: &[&str], python: Option<&Path>) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    _ = fs::remove_dir_all(&folder);
    for script in scripts {
        let mut build = Command::new(repository().join("packaging").join(script));
        build.env("HOSTCTL", std::env::var_os("HOSTCTL").unwrap_or(HOSTCTL.into()));
        Reply::of(build.envs(python.map(|stage| ("PYTHON_STAGE", stage))).arg(&folder)).text();
    }
    folder
}

static PACKAGES: LazyLock<PathBuf> =
    LazyLock::new(|| packed("packages", &["archive", "deb"], None));
static PYTHON_PACKAGES: LazyLock<PathBuf> =
    LazyLock::new(|| packed("python-packages", &["python"], Some(crate::python::package())));

/// The repository with what the example installs, as a volume.
pub fn mirror() -> String {
    format!("{}/mirror:/mirror", debian_root("plain"))
}

/// hostctl's archive and Debian package at /dist, the scripts that make them, and the mirror.
fn volumes(more: &[String]) -> Vec<String> {
    let scripts = format!("{}:/packaging", repository().join("packaging").display());
    [&[format!("{}:/dist", PACKAGES.display()), scripts, mirror()], more].concat()
}

fn python_volume() -> [String; 1] {
    [format!("{}:/python", PYTHON_PACKAGES.display())]
}

/// Makes the RPM of each archive, in /rpms. Debian's rpm knows of no installed package, so one more
/// in /system says what this system's libraries provide, as rpm's own tool reads that from them.
const MAKE_RPMS: &str = r#"for archive in $(find /dist /python -name '*.tar.gz' 2>/dev/null); do
        /packaging/rpm "$archive" /rpms >/dev/null
    done
    libraries=$(realpath /lib/*-linux-gnu/lib[cmz].so.? /lib/*-linux-gnu/libgcc_s.so.1 /lib/*-linux-gnu/ld-linux*)
    { printf '%s\n' 'Name: system' 'Version: 1' 'Release: 1' 'Summary: -' 'License: -'
      { /usr/lib/rpm/elfdeps --provides $libraries; echo /bin/sh; echo 'rtld(GNU_HASH)'; } | sed 's/^/Provides: /'
      printf '%s\n' %description %files; } >/tmp/system.spec
    rpmbuild -bb --quiet --define '_rpmdir /system' /tmp/system.spec"#;

impl Machine {
    /// A booted machine with the packages at /dist, and no hostctl yet.
    pub(super) fn booted_for_packages(more_volumes: &[String]) -> Machine {
        // Without this right, systemd in a container passes over a unit's ProtectSystem and its kin.
        let right = vec!["--cap-add=SYS_ADMIN".into()];
        let machine =
            Machine::of(&[right, on_root("tools", &SYSTEMD, &volumes(more_volumes))].concat());
        machine.wait_until("systemctl is-active -q multi-user.target");
        machine
    }

    /// The program renders the `example` in a folder, applies it, and then finds nothing to do.
    #[track_caller]
    pub(super) fn applies_the_example(&self, program: &str, folder: &str) {
        self.sh("mkdir -p /empty; echo 'deb [trusted=yes] file:/mirror ./' >/etc/apt/sources.list");
        let run = |arguments: &str| {
            self.run(&format!("cd {folder}; HOME=/empty {program} {arguments} -c example"))
        };
        assert!(run("render --stage files").text().contains("shop.example.com"));
        run("apply --out json").is("cccc");
        run("apply --out json").is("ssss");
        self.sh("grep shop.example.com /etc/nginx/conf.d/shop.conf; service nginx status");
        assert_eq!(self.sh("ls -A /empty"), "");
    }

    /// What every package has beside the program.
    #[track_caller]
    fn has_the_rest_of_the_package(&self, prefix: &str) {
        self.sh(&format!(
            "cd {prefix}; zcat -f share/man/man1/hostctl-render.1* | grep inventory
            bash -c '. share/bash-completion/completions/hostctl; complete -p hostctl'"
        ));
        let units = self.sh(&format!("cd {prefix}/lib/systemd/system; echo hostctl-*"));
        assert_eq!(
            units.replace("hostctl-", ""),
            "apply.service apply.timer master.service minion.service server.service"
        );
        let names = ["salt", "salt-call", "salt-key", "salt-master", "salt-minion", "salt-run"];
        for name in names {
            let version = self
                .sh(&format!("! command -v {name} && {prefix}/lib/hostctl/bin/{name} --version"));
            assert!(version.starts_with(&format!("{name} 3008.4 (hostctl ")), "{version}");
        }
    }

    /// The packaged Python plugin runs, and is not compiled first.
    #[track_caller]
    fn runs_python_at_once(&self) {
        self.site.write("states/t.sls", "#!pyobjects\nTest.nop('a')");
        self.run("hostctl apply t -c /site/conf --out json").is("s");
        assert_eq!(self.sh("mkdir -p /root/.cache; find /root/.cache -size +1M"), "");
        let licences = self.sh("cat /usr/share/doc/hostctl-python/*");
        assert!(
            ["salt 3008.4", "Apache License", "Jinja2"].iter().all(|word| licences.contains(word))
        );
    }
}

#[test]
#[ignore = "needs tests/machines/run"]
fn the_archive_applies_the_example_without_the_newer_system_calls() {
    let profile = repository().join("tests/machines/old-kernel.json");
    let old_kernel = vec![format!("--security-opt=seccomp={}", profile.display())];
    let machine = Machine::of(&[old_kernel, on_root("plain", &IDLE, &volumes(&[]))].concat());
    // 437 is openat2, on every architecture.
    assert_eq!(machine.sh("perl -e 'syscall(437); print $!'"), "Function not implemented");
    machine.sh("tar -xzf /dist/*.tar.gz -C /opt --strip-components=1");
    machine.applies_the_example("/opt/bin/hostctl", "/opt/share/doc/hostctl");
    machine.has_the_rest_of_the_package("/opt");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn the_debian_packages_apply_the_example_and_run_python() {
    let machine = Machine::of(&on_root("plain", &IDLE, &volumes(&python_volume())));
    machine.sh("dpkg --install /dist/*.deb");
    machine.applies_the_example("hostctl", "/usr/share/doc/hostctl");
    machine.has_the_rest_of_the_package("/usr");
    machine.sh("dpkg --install /python/*.deb");
    machine.runs_python_at_once();
}

#[test]
#[ignore = "needs tests/machines/run"]
fn the_rpms_apply_the_example_and_run_python_and_only_their_removal_stops_a_unit() {
    let machine = Machine::booted_for_packages(&python_volume());
    machine.sh(MAKE_RPMS);
    let dnf = "dnf --assumeyes --noplugins --releasever=9";
    let refused = machine.run(&format!("{dnf} install /rpms/hostctl-[0-9]*"));
    assert!(refused.stderr.contains("nothing provides libc.so.6(GLIBC_"), "{refused:?}");
    let newest =
        machine.sh("rpm -qp --requires /rpms/* | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1");
    let row = newest.replace("GLIBC_", "| glibc | ");
    assert!(include_str!("../../docs/installing.md").contains(&row), "the manual lacks {row:?}");

    machine.sh(&format!("{dnf} install /system/*/*.rpm /rpms/*; id hostctl"));
    machine.applies_the_example("hostctl", "/usr/share/doc/hostctl");
    machine.has_the_rest_of_the_package("/usr");
    machine.runs_python_at_once();

    let is_on =
        "systemctl is-active hostctl-apply.timer && systemctl is-enabled hostctl-apply.timer";
    machine.sh(&format!(
        "systemctl enable --now hostctl-apply.timer; {dnf} reinstall /rpms/hostctl-[0-9]*"
    ));
    assert_eq!(machine.sh(is_on), "active\nenabled");
    machine.sh(&format!("{dnf} remove hostctl"));
    assert_eq!(machine.run(is_on).stdout, "inactive\n");
    assert_eq!(machine.sh("find /usr /etc/systemd -name '*hostctl*'"), "");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn zypper_installs_the_rpm() {
    let machine = Machine::of(&on_root("others", &IDLE, &volumes(&[])));
    machine.sh(MAKE_RPMS);
    machine.sh("zypper --non-interactive install --allow-unsigned-rpm /system/*/*.rpm /rpms/*");
    machine
        .sh("cd /usr/share/doc/hostctl; hostctl check -c example --inventory example/fleet.json");
    let misnamed = machine.run("/packaging/rpm /dist/*.deb");
    misnamed.fails_with(&[".deb is not named as a release archive"]);
}
