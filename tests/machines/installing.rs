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
