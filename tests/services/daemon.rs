//! `hostctl minion` under Salt's master, and beside Salt's minion, in the version that is on PATH.

use std::process::Command;

use serde_json::{Value, json};

use super::Running;
use crate::daemon::{Maker, Pair, failures, story};
use crate::python::plugins;

#[test]
#[ignore = "needs Salt"]
fn the_story_holds_under_salts_master_over_zeromq() {
    story::holds(Maker::Salt, "zeromq", Some(&plugins()));
}

#[test]
#[ignore = "needs Salt"]
fn the_story_holds_under_salts_master_over_tcp() {
    story::holds(Maker::Salt, "tcp", None);
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_custom_state_comes_from_our_master() {
    story::holds(Maker::Hostctl, "zeromq", Some(&plugins()));
}

#[test]
#[ignore = "needs Salt"]
fn it_comes_back_after_a_restart_of_salts_master() {
    failures::comes_back_after_restarts(&Pair::new(Maker::Salt, "zeromq", &[("count", "")]), 1);
}

const STATES: &str = "
@ROOT@/out/text:
  file.managed: [source: 'salt://text', template: jinja, makedirs: true, mode: '0640']
@ROOT@/out/tree:
  file.recurse: [source: 'salt://tree', template: jinja]
@ROOT@/out/link:
  file.symlink: [target: text]
note:
  cmd.run: [name: 'echo ran >>@ROOT@/out/log', onchanges: [file: @ROOT@/out/text]]
tier:
  grains.present: [value: edge]
nightly:
  schedule.present: [function: state.apply, job_kwargs: {test: true}, hours: 24, run_on_start: false]
";

#[test]
#[ignore = "needs Salt"]
fn it_takes_over_from_salts_minion_and_leaves_the_same_machine() {
    let pair = Pair::new(
        Maker::Salt,
        "zeromq",
        &[
            ("pillar/top.sls", "base: {'role:web': [match: grain, a]}"),
            ("pillar/a.sls", "ports: [80, 443]"),
            ("states/top.sls", "base: {'*': [a]}"),
            ("states/a.sls", STATES),
            (
                "states/text",
                "{{ grains.id }} {{ pillar.ports }} {{ opts.file_client }} {{ opts.__cli }}\n",
            ),
            ("states/tree/deep/é x", "{{ saltenv }}"),
        ],
    );
    pair.set("master", "peer: {'.*': [test.echo]}");
    let (site, _master) = (&pair.site, pair.start_master());
    let lines = [
        "test.ping",
        "key.finger",
        "key.finger_master",
        "grains.get role",
        "cmd.retcode 'exit 3'",
        "test.ping,test.echo ,a",
        "publish.publish web1 test.echo a",
    ];
    let converge = || {
        pair.wait_for_ping();
        let mut run = pair.returned("web1 state.apply");
        let in_short =
            |state: &mut Value| *state = json!([state["result"], state["changes"] != json!({})]);
        run.as_object_mut().unwrap().values_mut().for_each(in_short);
        (run, site.snapshot("out"), lines.map(|line| pair.returned(&format!("web1 {line}"))))
    };
    let salts = Running::start(Command::new("salt-minion").arg("-c").arg(site.path("minion")));
    let by_salt = converge();
    drop(salts);
    let keys = site.snapshot("m/etc/salt/pki");
    let _ours = pair.start_minion();
    let (quiet, ..) = converge();
    assert!(
        quiet.as_object().unwrap().values().all(|state| *state == json!([true, false])),
        "{quiet}"
    );
    std::fs::remove_dir_all(site.path("out")).unwrap();
    ["minion/grains", "minion/minion.d/_schedule.conf"]
        .iter()
        .for_each(|file| std::fs::remove_file(site.path(file)).unwrap());
    assert_eq!(converge(), by_salt);
    assert_eq!(site.snapshot("m/etc/salt/pki"), keys);
}
