//! The ways to install that need a build of their own. `tests/machines/release` makes those builds.

use std::fs;
use std::process::Command;

use super::installing::mirror;
use super::units::{AS_SERVER, SERVER_AND_TIMER, SERVER_CONFIG, SERVER_IS_UP};
use super::{IDLE, Machine, on_root};
use crate::support::{Reply, repository};

fn built(name: &str) -> String {
    let folder = std::env::var("RELEASE_BUILDS").expect("run these with tests/machines/release");
    format!("{folder}/{name}")
}

fn example() -> String {
    format!("{}:/checkout/example", repository().join("example").display())
}

#[test]
#[ignore = "needs tests/machines/release"]
fn the_program_from_a_git_url_applies_the_example() {
    let installed = format!("{}:/usr/local/bin", built("git/bin"));
    let machine = Machine::of(&on_root("plain", &IDLE, &[installed, example()]));
    machine.applies_the_example("hostctl", "/checkout");
}

#[test]
#[ignore = "needs tests/machines/release"]
fn the_image_checks_the_example_as_its_user_and_applies_it_as_root() {
    let image = fs::read_to_string(built("image-id")).unwrap();
    let mut check = Command::new("podman");
    check.args(["run", "--rm", &format!("--volume={}:/site:ro", repository().display()), &image]);
    Reply::of(check.args(["check", "-c", "example", "--inventory", "example/fleet.json"])).text();

    let volumes = [example(), mirror()].map(|volume| format!("--volume={volume}:ro"));
    let idle = ["--user=root", "--entrypoint=", &image].into_iter().chain(IDLE).map(String::from);
    let machine = Machine::of(&Vec::from_iter(volumes.into_iter().chain(idle)));
    // The container has no network, and Debian's own image forbids services to start.
    machine.sh("git --version; gpg --version; ssh -V; rm -f /etc/apt/sources.list.d/* /usr/sbin/policy-rc.d");
    machine.applies_the_example("hostctl", "/checkout");
}

#[test]
#[ignore = "needs tests/machines/release"]
fn an_upgrade_from_the_last_release_keeps_tokens_runs_and_plugins() {
    let machine = Machine::booted_for_packages(&[format!("{}:/old", built("old"))]);
    let plugins = "plugin_dir: /etc/hostctl/plugins
ext_pillar: [oldstack: /srv/stack/a.cfg]
grants: {oldstack: {files: [/srv/stack]}}";
    machine.site.write("master", format!("{SERVER_CONFIG}{plugins}"));
    machine.site.write("srv/stack/a.cfg", "a.yml");
    machine.site.write("srv/stack/a.yml", "word: for {{ minion_id }}");
    machine.site.write("srv/states/top.sls", "base: {'*': [a]}");
    machine.site.write("srv/states/a.sls", "/srv/word: {file.managed: [contents_pillar: word]}");
    machine.site.write("oldstack.wasm", include_bytes!("../guests/contract-1.0.0/pillar.wasm"));
    let on_server = |command: &str| machine.run(&format!("{AS_SERVER} {command} -c /etc/hostctl"));
    let applies = || {
        machine.wait_until(SERVER_IS_UP);
        let word = machine.sh("rm -f /srv/word; systemctl start hostctl-apply; cat /srv/word");
        assert_eq!(word, "for web1");
    };

    machine.sh(
        "dpkg --install /old/*.deb; cp -r /site/srv /; chmod -R a+rX /srv; ! hostctl minion --help",
    );
    machine.sh(&SERVER_AND_TIMER.replace(
        "systemctl enable",
        "hostctl plugin install /site/oldstack.wasm --plugin-dir plugins; chown -R hostctl plugins; systemctl enable",
    ));
    machine.wait_until(SERVER_IS_UP);
    let [token, revoked] =
        [(); 2].map(|()| on_server("token issue --minion web1").text().to_owned());
    on_server(&format!("token revoke {revoked}")).text();
    machine.sh(&format!("echo {token} >/etc/hostctl/token"));
    applies();
    let records =
        || ["token list", "runs"].map(|list| on_server(&format!("{list} --out json")).json());
    let before = records();
    assert!(before.iter().all(|list| list.to_string().contains("web1")), "{before:?}");

    machine.sh("cp /usr/bin/hostctl /opt/old-hostctl
        systemctl stop hostctl-server
        cp -a /var/lib/hostctl-server /var/lib/hostctl-server.old
        apt-get install --yes /dist/*.deb
        systemctl start hostctl-server; hostctl minion --help");
    machine.wait_until(SERVER_IS_UP);
    assert_eq!(records(), before);
    applies();
    let apply = |program: &str, token: &str| {
        machine.run(&format!(
            "HOSTCTL_TOKEN={token} {program} apply --out json \
                --server https://localhost:4507 --ca-file /etc/hostctl/cert.pem"
        ))
    };
    apply("hostctl", &revoked).fails_with(&["token"]);
    // Machines are upgraded after their server.
    apply("/opt/old-hostctl", &token).is("s");

    machine.sh("systemctl stop hostctl-server; dpkg --install /old/*.deb");
    on_server("token list").fails_with(&["from a later hostctl"]);
    machine
        .sh("rm -r /var/lib/hostctl-server; mv /var/lib/hostctl-server.old /var/lib/hostctl-server
        systemctl start hostctl-server");
    assert_eq!(records(), before);
    applies();
}
