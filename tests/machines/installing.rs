//! The release packages, on a machine that has never seen the source.

use std::process::Command;

use super::Machine;
use crate::support::{HOSTCTL, Reply, repository};

#[test]
#[ignore = "needs tests/machines/run"]
fn the_archive_renders_the_example_and_the_debian_package_applies_it() {
    let machine = Machine::plain();
    for script in ["packaging/archive", "packaging/deb"] {
        let mut build = Command::new(repository().join(script));
        Reply::of(build.env("HOSTCTL", HOSTCTL).arg(machine.site.path("dist"))).text();
    }
    machine.sh("dpkg --install /site/dist/*.deb; tar -xzf /site/dist/*.tar.gz -C /opt --strip-components=1");
    let run = |prefix: &str, arguments: &str| {
        let home = "mkdir -p /empty; export HOME=/empty";
        machine.run(&format!(
            "{home}; cd {prefix}/share/doc/hostctl; {prefix}/bin/hostctl {arguments}"
        ))
    };
    assert!(run("/opt", "render -c example --stage files").text().contains("shop.example.com"));
    run("/usr", "apply -c example --out json").is("cccc");
    run("/usr", "apply -c example --out json").is("ssss");
    let parts = "cd /usr; zcat share/man/man1/hostctl-render.1.gz | grep -c inventory >/dev/null
        bash -c '. share/bash-completion/completions/hostctl; complete -p hostctl' >/dev/null
        ls lib/systemd/system | grep hostctl; ls -A /empty";
    let units = "hostctl-apply.service\nhostctl-apply.timer\nhostctl-minion.service\nhostctl-server.service";
    assert_eq!(machine.sh(parts), units);
}

#[test]
#[ignore = "needs tests/machines/run"]
fn under_the_shipped_unit_a_job_that_restarts_the_minion_reports_and_its_grain_is_kept() {
    let machine = Machine::booted();
    let states = "tier: {grains.present: [value: edge]}
again: {cmd.run: [name: systemctl restart hostctl-minion]}
{{ grains.get('tier', 'none') }}: test.nop";
    machine.site.write("states/a.sls", states);
    machine.site.write("unit", include_str!("../../deploy/hostctl-minion.service"));
    machine.site.write(
        "master",
        "interface: 127.0.0.1\nauto_accept: true\nfile_roots: {base: [/site/states]}",
    );
    machine.sh("mkdir /etc/salt /master; echo 'master: 127.0.0.1' >/etc/salt/minion; cp /site/master /master
        cp /site/unit /etc/systemd/system/hostctl-minion.service
        systemd-run hostctl serve -c /master --salt-minions; systemctl enable --now hostctl-minion");
    let wait = "for _ in $(seq 120); do hostctl exec -c /master --timeout 1 web1 test.ping >/dev/null && break; sleep 0.5; done";
    for name in ["none", "edge"] {
        let run =
            machine.sh(&format!("{wait}; hostctl exec -c /master --timeout 60 web1 state.apply a"));
        assert!(run.contains("Succeeded: 3") && run.contains(&format!("ID: {name}")), "{run}");
    }
}
