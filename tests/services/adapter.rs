//! A real salt-master and salt-minion, with the adapter installed as a package.

use std::process::Command;

use serde_json::json;

use super::{Running, free_port, tool};
use crate::serve::eventually;
use crate::support::{Reply, Site, repository};

const PILLAR: &str = "
me: {{ grains.id }} {{ grains.role }} {{ saltenv }}
kinds: {1: one, 'true': 'no', day: '2024-01-02', small: 1.0e-9, text: \"é\\n😀\", mode: '0644', none: null}
";

#[test]
#[ignore = "needs tests/services/run"]
fn a_salt_minion_gets_the_pillar_that_salt_would_compile_or_an_error() {
    let site = Site::of_tenants(&[("acme", "")]);
    site.write("acme/pillar/a.sls", PILLAR);
    let hostctl = site.serve();
    site.write("token", site.token("acme") + "\n");
    // A copy, since a build writes beside its source.
    tool(Command::new("cp").arg("-r").arg(repository().join("adapter")).arg(site.path("")), "");
    let install = ["install", "--quiet", "--no-deps", "--target", "packages", "./adapter"];
    tool(Command::new("pip").args(install).current_dir(site.path("")), "");

    let user = tool(Command::new("id").arg("-un"), "");
    let common = |name| format!("root_dir: @ROOT@/{name}\nuser: {user}");
    let (publish, answer) = (free_port(), free_port());
    let master = format!(
        "{}interface: 127.0.0.1\npublish_port: {publish}\nret_port: {answer}\nauto_accept: true\nworker_threads: 2
pillar_roots: {{base: []}}\next_pillar: [hostctl: {{url: '{}', token_file: @ROOT@/token}}]",
        common("m"),
        hostctl.url
    );
    let minion = format!(
        "{}id: web1\nmaster: 127.0.0.1\nmaster_port: {answer}\npublish_port: {publish}\ngrains: {{role: web}}
enable_fqdns_grains: false\nacceptance_wait_time: 1\npillar_roots: {{base: [@ROOT@/acme/pillar]}}",
        common("n")
    );
    site.write("salt/master", site.expand(&master));
    site.write("salt/minion", site.expand(&minion));
    let salt = |program: &str, arguments: &str| {
        let mut command = Command::new(program);
        command.arg("-c").arg(site.path("salt")).args(arguments.split_whitespace());
        command.env("PYTHONPATH", site.path("packages")).env("no_proxy", "127.0.0.1");
        command
    };
    let _daemons =
        ["salt-master", "salt-minion"].map(|program| Running::start(&mut salt(program, "")));
    eventually("the minion's start", || {
        Reply::of(&mut salt("salt", "web1 test.ping")).stdout.contains("True")
    });

    // Python's own notation shows the types of keys.
    let items = "pillar.items unmask=True --out txt";
    let [served, own] =
        [salt("salt", &format!("web1 {items}")), salt("salt-call", &format!("--local {items}"))]
            .map(|mut command| {
                Reply::of(&mut command).text().split_once(": ").unwrap().1.to_owned()
            });
    assert!(
        served == own && served.contains("web1 web base") && served.contains("1: 'one'"),
        "{served}\n{own}"
    );

    let fails = |cause: &str| {
        let reply = Reply::of(&mut salt("salt", "web1 pillar.items unmask=True --out json"));
        let pillar =
            serde_json::from_str::<serde_json::Value>(&reply.stdout).unwrap()["web1"].take();
        assert!(
            pillar["me"] == json!(null) && pillar["_errors"].to_string().contains(cause),
            "{reply:?}"
        );
        assert!(!reply.stdout.contains("hunter2"));
    };
    site.write("acme/pillar/a.sls", "{{ hunter2 }}");
    fails("a.sls:1");
    drop(hostctl);
    fails("cannot reach");
}
