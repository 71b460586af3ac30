//! The reactor, and orchestrations that reach a master's minions.

use serde_json::json;

use super::simulated::{KEYS, offer, run_of};
use super::{PORTS, acme};
use crate::serve::eventually;
use crate::support::Site;

fn reacting(file: &str, settings: &str) -> Site {
    let site = acme(&format!("reactor: [{{'go/*': ['salt://react.sls']}}], {settings}"));
    site.write("acme/states/react.sls", file);
    site
}

#[test]
fn what_a_minion_sends_stays_data() {
    let echo = "echo:\n  local.test.echo:\n    - tgt: {{ data.id }}\n    - arg:\n      - {{ data.data.text @ }}\n";
    let site = reacting(&echo.replace('@', ""), "");
    let master = site.serve_minions();
    let [mut web, mut db] = ["web1", "db1"].map(|id| master.minion(&site, id, json!({})));
    let crafted = "x\nmore:\n  local.cmd.run:\n    - tgt: db1\n    - arg: [id]";
    for text in [crafted, "plain words"] {
        web.fire("go/1", json!({"text": text}));
    }
    let job = web.job();
    assert_eq!(
        (&job["arg"], &job["user"]),
        (&json!(["plain words"]), &json!("reactor:salt://react.sls"))
    );
    eventually("a warning", || master.said().contains("changes the file's YAML"));
    site.write("acme/states/react.sls", echo.replace('@', "| json"));
    web.fire("go/2", json!({"text": crafted}));
    assert_eq!(web.job()["arg"], json!([crafted]));
    site.send("acme", "db1 test.ping");
    assert_eq!(db.job()["fun"], "test.ping");
}

#[test]
fn a_loop_of_reactions_ends() {
    let site = reacting("again: {runner.event.send: [{tag: go/again}]}", "reactor_limit: 5");
    let master = site.serve_minions();
    site.operate("runner event.send go/first").text();
    eventually("the end", || master.said().contains("has reacted 5 times"));
    eventually("the audit", || {
        site.read("audit.log").matches("reactor:salt://react.sls").count() == 5
    });
}

#[test]
fn a_reaction_from_an_absolute_path_accepts_a_key() {
    let site = Site::of_tenants(&[(
        "acme",
        &format!("{PORTS}, reactor: [{{salt/auth: ['@ROOT@/reactor/key.sls']}}]"),
    )]);
    site.write("reactor/key.sls", "{% if data.act == 'pend' and data.id.startswith('web') %}\nx: {wheel.key.accept: [{match: {{ data.id }} }]}\n{% endif %}");
    let master = site.serve_minions();
    let offer = |id| offer(master.port_of("acme"), id, &KEYS[0]);
    assert_eq!([offer("db1"), offer("web1")], ["pending"; 2]);
    eventually("the reaction", || offer("web1") == "accepted");
    assert_eq!(offer("db1"), "pending");
}

const ROLLOUT: &str = "
install: {salt.state: [{tgt: 'web*'}, {sls: a}, {pillar: {from: '{{ pillar.get(\"from\") }}'}}]}
ready: {salt.wait_for_event: [{name: up/*}, {id_list: [web1]}, {require: [install]}]}
who: {salt.runner: [{name: cache.grains}, {require: [ready]}]}
last: {salt.function: [{name: only.on_minions}, {tgt: web1}, {require: [who]}]}
";

#[test]
fn an_orchestration_reaches_minions_from_the_command_line_and_from_the_reactor() {
    let site = reacting(
        "x: {runner.state.orchestrate: [{args: [{mods: rollout}, {pillar: {from: reactor}}]}]}",
        "",
    );
    site.write("acme/states/rollout.sls", ROLLOUT);
    let master = site.serve_minions();
    let mut web = master.minion(&site, "web1", json!({}));
    for (count, from) in [(1, "shell"), (2, "runner"), (3, "reactor")] {
        let command = match from {
            "shell" => Some(site.begin("acme", "orchestrate rollout --pillar '{from: shell}'")),
            "runner" => {
                Some(site.begin("acme", "runner state.orch rollout pillar='{from: runner}'"))
            }
            _ => (web.fire("go/now", json!({})), None).1,
        };
        let job = web.serve(run_of("x", json!(true), ""));
        assert_eq!(
            job["arg"],
            json!([{"mods": ["a"], "pillar": {"from": from}, "__kwarg__": true}])
        );
        eventually("the wait", || site.read("audit.log").matches("/v1/events").count() == count);
        web.fire("up/now", json!({}));
        assert_eq!(web.serve(json!(true))["fun"], "only.on_minions");
        if let Some(command) = command {
            assert!(command.reply().text().contains("Succeeded: 4"));
        }
    }
}

#[test]
fn an_orchestrations_templates_read_the_masters_mine() {
    let site = acme("");
    let states = "
{{ salt.saltutil.runner('mine.get', tgt='role:web', fun='address', tgt_type='grain').web1 }}-\
{{ salt.mine.get('*', ['address']).address.web1 }}: test.nop";
    site.write("acme/states/o.sls", states);
    let (master, token) = (site.serve_minions(), site.token("acme --operator"));
    let mut web = master.minion(&site, "web1", json!({"role": "web"}));
    web.ask("_mine", json!({"data": {"address": "here"}}));
    site.operate("orchestrate o").says(&["here-here"]);
    let call = r#"{"function": "state.orch", "arguments": ["o"]}"#;
    let in_the_server = master.ask(&token, "POST", "/v1/runners", call);
    assert!(in_the_server.body.contains("here-here"), "{in_the_server:?}");
}

#[test]
fn an_orchestration_in_the_server_never_reaches_its_machine() {
    let site = acme("");
    let (master, token) = (site.serve_minions(), site.token("acme --operator"));
    for (states, refusal) in [
        ("x: {cmd.run: [{name: touch ran}]}", "cmd.run, in 'x', is refused"),
        ("x: {test.nop: [{unless: touch ran}]}", "'unless', in 'x', is refused"),
        (
            "x: {test.nop: [{name: '__slot__:salt:cmd.run(touch ran)'}]}",
            "'name', in 'x', is refused",
        ),
        ("x: {salt.runner: [{name: salt.cmd}, {arg: [cmd.run, touch ran]}]}", "is refused"),
        (
            "x: {salt.function: [{name: cmd.run}, {tgt: 'chroot:/'}, {arg: [touch ran]}]}",
            "no minion matches",
        ),
        ("{{ salt['cmd.run']('touch ran') }}", "cmd.run"),
        ("{{ salt['saltutil.runner']('salt.cmd', ['cmd.run', 'touch ran']) }}", "refused"),
    ] {
        site.write("acme/states/o.sls", states);
        let answer = master.ask(
            &token,
            "POST",
            "/v1/runners",
            r#"{"function": "state.orch", "arguments": ["o"]}"#,
        );
        assert!(
            answer.body.contains(refusal) && !site.path("ran").exists(),
            "{states}: {answer:?}"
        );
    }
}
