//! Salt's own minion, `salt-call` and `salt-master`, in the version that is on PATH.

use std::process::Command;

use serde_json::{Value, json};

use super::{Running, free_port};
use crate::serve::{Master, eventually};
use crate::support::{Reply, Site};

const FILES: [(&str, &str); 8] = [
    ("pillar/top.sls", "base: {'*': [a]}"),
    (
        "pillar/a.sls",
        "greeting: hello {{ grains.role }}\nmine_functions: {test.echo: [from the mine]}",
    ),
    ("states/top.sls", "base: {'*': [a]}"),
    (
        "states/a.sls",
        "@ROOT@/out:\n  file.managed: [{source: 'salt://text'}, {template: jinja}]\n@ROOT@/copy:\n  file.recurse: [{source: 'salt://folder'}]",
    ),
    ("states/text", "{{ pillar.greeting }}, {{ salt['own.word']() }}"),
    ("states/folder/empty", ""),
    ("states/_modules/own.py", "def word() -> str:\n    return 'custom'\n"),
    (
        "states/react.sls",
        "x: {local.file.touch: [{tgt: {{ data.id }} }, {arg: ['@ROOT@/{{ data.data.name }}']}]}",
    ),
];

/// A site with one config for Salt's master and for ours, and one for a minion.
fn site(transport: &str, minion: Value) -> Site {
    let (site, port) = (Site::with(&FILES), free_port());
    let user = super::tool(Command::new("id").arg("-un"), "");
    let common = |root| json!({"transport": transport, "user": user.trim(), "root_dir": site.path(root), "sock_dir": "s", "enable_fqdns_grains": false});
    let master = json!({
        "interface": "127.0.0.1", "ret_port": port, "publish_port": free_port(), "worker_threads": 3, "sign_pub_messages": true,
        "file_roots": {"base": [site.path("states")]}, "pillar_roots": {"base": [site.path("pillar")]},
        "reactor": [{"own/touch": ["salt://react.sls"]}],
    });
    let usual = json!({
        "id": "web1", "master": "127.0.0.1", "master_port": port, "grains": {"role": "web"},
        "acceptance_wait_time": 1, "random_reauth_delay": 1, "recon_default": 200, "recon_max": 1000,
    });
    for (file, parts) in [
        ("master/master", vec![common("r"), master]),
        ("minion/minion", vec![common("m"), usual, minion]),
    ] {
        let all: serde_json::Map<_, _> =
            parts.iter().flat_map(|part| part.as_object().unwrap().clone()).collect();
        site.write(file, Value::from(all).to_string());
    }
    site
}

fn salts(site: &Site, program: &str, config: &str) -> Command {
    let mut command = Command::new(program);
    command.arg("-c").arg(site.path(config)).current_dir(site.path(""));
    command
}

fn start(site: &Site, program: &str, config: &str) -> Running {
    Running::start(&mut salts(site, program, config))
}

fn exec(site: &Site, line: &str) -> Reply {
    site.operate_on("default", &format!("exec {line} --out json"))
}

fn wait_for_ping(site: &Site) {
    eventually("a ping", || exec(site, "web1 test.ping").status == Some(0));
}

fn works_as_under_salt(transport: &str, settings: Value) {
    let site = site(transport, settings);
    let large: Vec<u8> = (0..2_500_000u32).map(|index| (index % 251) as u8).collect();
    site.write("states/folder/large", &large);
    let (master, _minion) = (site.serve_minions(), start(&site, "salt-minion", "minion"));
    eventually("a pending key", || site.on_master("key accept web1 --yes").status == Some(0));
    wait_for_ping(&site);
    let fingerprints = site.on_master("key finger --out json").json();
    assert_eq!(exec(&site, "web1 key.finger").json()["web1"], fingerprints["minions"]["web1"]);
    assert_eq!(
        exec(&site, "web1 key.finger_master").json()["web1"],
        fingerprints["local"]["master.pub"]
    );

    let applied = site.operate_on("default", "exec -G role:web state.apply");
    assert!(applied.text().contains("Succeeded: 2 (changed=2)"), "{applied:?}");
    assert_eq!((site.read("out").trim(), &*site.read("copy/empty")), ("hello web, custom", ""));
    assert!(std::fs::read(site.path("copy/large")).unwrap() == large);
    assert_eq!(exec(&site, "web1 state.apply missing").status, Some(1));
    assert_eq!(exec(&site, "web1 test.sleep 3 --timeout 1").json(), json!({"web1": true}));

    exec(&site, "-I 'greeting:hello*' mine.update").text();
    eventually("the mine", || {
        exec(&site, "web1 mine.get '*' test.echo").json()["web1"]
            == json!({"web1": "from the mine"})
    });
    let call = |line: &str| {
        Reply::of(salts(&site, "salt-call", "minion").args(line.split(' ')).arg("--out=json"))
            .json()["local"]
            .clone()
    };
    assert_eq!(call("event.send own/touch name=reacted"), true);
    eventually("the reaction", || site.path("reacted").exists());
    assert_eq!(call("state.apply").as_object().unwrap().len(), 2);
    assert_eq!(
        site.on_master("runs --minion web1 --outcome succeeded --out json")
            .json()
            .as_array()
            .unwrap()
            .len(),
        2
    );
    has_no_warning(&master);
}

fn has_no_warning(master: &Master) {
    assert!(!master.said().contains("warning: "), "{}", master.said());
}

#[test]
#[ignore = "needs Salt"]
fn a_stock_minion_works_over_zeromq() {
    works_as_under_salt("zeromq", json!({"zmq_filtering": true}));
}

#[test]
#[ignore = "needs Salt"]
fn a_stock_minion_works_over_tcp_with_the_algorithms_of_fips() {
    works_as_under_salt(
        "tcp",
        json!({"encryption_algorithm": "OAEP-SHA224", "signing_algorithm": "PKCS1v15-SHA224"}),
    );
}

fn goes_on_after_a_swap(transport: &str, settings: Value) {
    let site = site(transport, settings);
    site.write("master/master.d/keys.conf", "auto_accept: true");
    let config: Value = serde_json::from_str(&site.read("master/master")).unwrap();
    // After it reconnects, a 3007 minion drops its master unless it finds a connection to this port.
    site.write("minion/minion.d/port.conf", format!("publish_port: {}", config["publish_port"]));
    let (salt, _minion) =
        (start(&site, "salt-master", "master"), start(&site, "salt-minion", "minion"));
    eventually("a ping by Salt", || {
        Reply::of(salts(&site, "salt", "master").args(["web1", "test.ping"]))
            .stdout
            .contains("True")
    });
    drop(salt);
    site.write("master/master.d/keys.conf", "auto_accept: false");
    for port in ["ret_port", "publish_port"].map(|key| config[key].as_u64().unwrap() as u16) {
        eventually("a free port", || std::net::TcpListener::bind(("127.0.0.1", port)).is_ok());
    }
    let _master = site.serve_minions();
    assert_eq!(exec(&site, "-G role:web --preview-target").json(), json!(["web1"]));
    wait_for_ping(&site);
    exec(&site, "web1 state.apply").text();
    assert_eq!(site.read("out").trim(), "hello web, custom");
}

#[test]
#[ignore = "needs Salt"]
fn a_running_minion_goes_on_after_the_swap_over_zeromq() {
    goes_on_after_a_swap("zeromq", json!({"sign_pub_messages": true}));
}

#[test]
#[ignore = "needs Salt"]
fn a_running_minion_goes_on_after_the_swap_over_tcp() {
    goes_on_after_a_swap("tcp", json!({}));
}
