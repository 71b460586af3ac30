//! The mine of an inventory.

use serde_json::{Value, json};

use crate::support::{Reply, Site, TOP_OF_A};

const FLEET: &str = r#"{
    "web2": {"role": "web", "ip4_interfaces": {"lo": ["127.0.0.1"], "eth0": ["10.0.0.2"], "eth1": ["10.1.0.2"]}},
    "web1": {"role": "web", "ip4_interfaces": {"eth0": ["10.0.0.1"]}},
    "lb1": {"role": "lb", "ipv4": ["127.0.0.1", "10.0.0.9"]},
    "lb2": {"role": "lb", "ipv4": ["10.0.0.8"]}
}"#;

const PILLAR: &str = "
secret: {{ grains.id }}-hunter2
mine_functions:
  network.ip_addrs: []
  front: {mine_function: network.ip_addrs, cidr: 10.0.0.0/16}
  guarded: [{mine_function: grains.get}, role, {allow_tgt: 'role:lb'}, {allow_tgt_type: grain}]
  shell: [{mine_function: cmd.run}, 'touch @ROOT@/ran']
";

fn site() -> Site {
    Site::with(&[("fleet.json", FLEET), ("pillar/top.sls", TOP_OF_A), ("pillar/a.sls", PILLAR)])
}

fn ask(site: &Site, id: &str, arguments: &str) -> Reply {
    site.write("states/q.sls", format!("{{{{ salt['mine.get']({arguments}) | tojson }}}}"));
    site.for_fleet(&format!("render q --stage text --id {id} --out json"))
}

/// The error of a question that must fail.
fn refusal(site: &Site, id: &str, arguments: &str) -> String {
    let reply = ask(site, id, arguments);
    assert_eq!((reply.status, &*reply.stdout), (Some(1), "{}\n"), "{reply:?}");
    reply.stderr
}

fn answer(site: &Site, id: &str, arguments: &str) -> Value {
    let texts = ask(site, id, arguments).json();
    serde_json::from_str(texts[id]["q"].as_str().unwrap_or_else(|| panic!("{texts}"))).unwrap()
}

#[test]
fn each_minion_publishes_what_its_pillar_defines_from_its_grains() {
    let site = site();
    for (arguments, want) in [
        ("'web*', 'front'", json!({"web1": ["10.0.0.1"], "web2": ["10.0.0.2"]})),
        ("'web2', 'network.ip_addrs'", json!({"web2": ["10.0.0.2", "10.1.0.2"]})),
        ("'role:lb', 'front', 'grain', true", json!({"lb2": ["10.0.0.8"]})),
        (
            "'lb1', 'front,guarded'",
            json!({"front": {"lb1": ["10.0.0.9"]}, "guarded": {"lb1": "lb"}}),
        ),
        ("'I@secret:web1-hunter2', 'guarded', 'compound'", json!({"web1": "web"})),
        ("'I@secret:web1-h* or J@secret:w.*', 'guarded', 'compound'", json!({})),
        ("'secret:web1-h*', 'guarded', 'pillar'", json!({})),
    ] {
        assert_eq!(answer(&site, "lb1", arguments), want, "{arguments}");
    }
    assert_eq!(answer(&site, "web1", "'*', 'guarded'"), json!({}));
    assert!(ask(&site, "lb1", "'*', 'frnt'").stderr.contains("has 'frnt' in its mine_functions"));
}

#[test]
fn a_function_that_needs_a_machine_fails_until_a_fixture_answers() {
    let site = site();
    let error = refusal(&site, "lb1", "'web1', 'shell'");
    assert!(error.contains("'shell' of 'web1'") && error.contains("needs a machine"), "{error}");
    assert!(!site.path("ran").exists());
    site.configure("fixtures: {mine.get: {web1: {web1: fixed}}}");
    assert_eq!(answer(&site, "lb1", "'web1', 'shell'"), json!({"web1": "fixed"}));
    assert_eq!(answer(&site, "lb1", "'lb2', 'front'"), json!({"lb2": ["10.0.0.8"]}));
}

#[test]
fn the_fault_of_another_minions_pillar_is_placed_and_not_quoted() {
    let site = site();
    site.write("pillar/a.sls", "{% if grains.id == 'web1' %}{{ raise('hunter' ~ 2) }}{% endif %}");
    let error = refusal(&site, "lb1", "'*', 'front'");
    assert!(error.contains("pillar of 'web1', which fails at pillar/a.sls:1"), "{error}");
    assert!(!error.contains("hunter"), "{error}");
}

#[test]
fn pillar_reads_the_mine_that_it_defines() {
    let site = site();
    let reads = "members: {{ salt.saltutil.runner('mine.get', tgt='web*', fun='front') | json }}
guarded: {{ salt.saltutil.runner('mine.get', arg=['*', 'guarded']) | json }}";
    site.write("pillar/a.sls", format!("{PILLAR}{reads}"));
    let pillar = site.for_fleet("render --root pillar --out json").json()["lb2"].take();
    assert_eq!(pillar["members"], json!({"web1": ["10.0.0.1"], "web2": ["10.0.0.2"]}));
    assert_eq!(pillar["guarded"], json!({}));
}

#[test]
fn a_render_is_reused_only_while_the_mine_answers_alike() {
    let site = site();
    site.write("states/top.sls", TOP_OF_A);
    site.write(
        "states/a.sls",
        "a: {test.nop: [seen: {{ salt['mine.get']('*', 'guarded') | length }}]}",
    );
    let all = site.for_fleet("render --stage low --out json").json();
    assert_eq!(["web2", "web1", "lb1", "lb2"].map(|id| all[id][0]["seen"].clone()), [0, 0, 4, 4]);
    site.commit("");
    site.write("pillar/a.sls", PILLAR.replace("role:lb", "role:*"));
    site.for_fleet("diff HEAD").says(&["seen", "web1"]);
}

#[test]
fn the_fault_of_another_minions_external_pillar_is_not_quoted() {
    let site = site();
    site.write("source", "[ $1 != web1 ] || { echo hunter2 >&2; exit 1; }; echo {}");
    site.configure("ext_pillar: [cmd_yaml: 'sh @ROOT@/source %s']");
    let error = refusal(&site, "lb1", "'a:b', 'front', 'pillar'");
    assert!(error.contains("the mine needs the pillar of 'web1'"), "{error}");
    assert!(!error.contains("hunter2"), "{error}");
}

#[test]
fn what_a_run_sends_to_the_mine_is_read_by_its_later_states() {
    let read = |name: &str| format!("{name}: {{module.run: [mine.get: ['*', colour]]}}\n");
    let states = format!(
        "send: {{module.run: [mine.send: [colour, red, mine_function: test.echo]]}}\n{}\
         delete: {{module.run: [mine.delete: [colour]]}}\n{}",
        read("before"),
        read("after")
    );
    let site = Site::with(&[("states/t.sls", &states)]);
    let states = site.apply("t").states();
    let answers = [1, 3].map(|index| &states[index]["changes"]["mine.get"]);
    assert_eq!(answers, [&json!({"web1": "red"}), &json!({})]);
}
