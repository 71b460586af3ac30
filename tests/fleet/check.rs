//! `check`.

use serde_json::{Value, json};

use crate::support::{Site, TOP_OF_A};

/// Each fault's severity, rule, place and minions.
fn faults(site: &Site, status: i32) -> Vec<String> {
    let describe = |fault: &Value| {
        let text = |key: &str| fault[key].to_string().replace(['"', '[', ']'], "");
        format!(
            "{} {} {}:{} {}",
            text("severity"),
            text("rule"),
            text("file"),
            text("line"),
            text("minions")
        )
    };
    site.for_fleet("check --out json").json_with(status)["faults"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

fn of_state(text: &str) -> Site {
    Site::of_fleet(&[("states/top.sls", "base:\n  'web*': [a]\n"), ("states/a.sls", text)])
}

#[test]
fn each_kind_of_fault_is_reported_once_with_its_place_and_minions() {
    for (text, want) in [
        ("{{ nope }}", "error render"),
        ("x-{{ grains.id }}: pkg.instaled", "error unknown-function"),
        ("x: {file.touch: [name: /x, usr: root]}", "error unknown-argument"),
        ("x: {file.directory: [name: /x, usr: root]}", "warning doubtful"),
        ("x: {file.symlink: [name: /x]}", "error wrong-argument"),
        ("x: {test.nop: [require: [pkg: absent]]}", "error missing-requisite"),
        ("x: {test.nop: [require: [ok], require_in: [test: ok]]}", "error cycle"),
        ("/x: {file.managed: [source: 'salt://absent']}", "error missing-source"),
        ("x: {file.managed: [name: /ok, contents: other]}", "error file-conflict"),
        ("x: {file.directory: [name: /ok]}", "warning file-overlap"),
        ("{{ salt['cmd.run']('true') }}", "warning unchecked"),
        ("x: iptables.append", "note unsupported"),
    ] {
        let site =
            of_state(&format!("/ok: {{file.managed: [contents: fine]}}\n{text}\nok: test.nop"));
        assert_eq!(
            faults(&site, i32::from(want.starts_with("error"))),
            [format!("{want} states/a.sls:2 web1,web2")]
        );
    }
}

#[test]
fn faults_in_different_files_and_templates_are_all_found() {
    let site =
        of_state("include: [b, c]\n/x: {file.managed: [source: 'salt://t', template: jinja]}");
    for (path, text) in [("b.sls", "a: [b"), ("c.sls", "{% if %}"), ("t", "\n{{ grains.nope }}")] {
        site.write(&format!("states/{path}"), text);
    }
    let places: Vec<_> =
        faults(&site, 1).iter().map(|fault| fault.split(' ').nth(2).unwrap().to_owned()).collect();
    assert!(places.len() == 3 && places[1..] == ["states/c.sls:1", "states/t:2"], "{places:?}");
}

#[test]
fn warnings_fail_only_under_strict() {
    let site = of_state(
        "x:\n  cmd.run:\n    - unless:\n      - a\n      {%- if true %} {% endif -%}\n      - b\n",
    );
    site.write("states/dead.sls", "");
    site.write("states/orch/deploy.sls", "");
    let found = faults(&site, 0);
    assert!(found[0].starts_with("warning folded-list states/a.sls:"), "{found:?}");
    assert_eq!(found[1..], ["warning unused-sls states/dead.sls:null "]);
    assert_eq!(site.for_fleet("check --strict").status, Some(1));
    site.configure("check_unused_ignore: ['dead*']");
    assert_eq!(faults(&site, 0).len(), 1);
}

#[test]
fn secrets_behind_grains_are_a_warning_until_a_trusted_source_decides_them() {
    let site = of_state("");
    site.write(
        "pillar/top.sls",
        "base:\n  'G@role:db': [db]\n  'G@role:web': [plain]\n  'db*': [db]\n",
    );
    site.write("pillar/db.sls", "db: {password: hunter2}");
    site.write("pillar/plain.sls", "port: 80");
    assert_eq!(faults(&site, 0), ["warning forgeable-target pillar/top.sls:2 db1"]);
    site.for_fleet("check").never_shows("hunter2");
    site.configure("ext_pillar: [{cmd_yaml: 'echo {}', trusted: [role]}]");
    assert_eq!(faults(&site, 0), [""; 0]);
}

#[test]
fn a_state_of_the_trees_own_is_a_note() {
    let site = of_state("x: widget.present\ny: widget.absent");
    site.write("states/_states/widget.py", "def present(name):\n    pass\n");
    assert_eq!(
        faults(&site, 1),
        [
            "error unknown-function states/a.sls:2 web1,web2",
            "note unsupported states/a.sls:1 web1,web2"
        ]
    );
}

#[test]
fn sarif_places_each_result() {
    let site =
        Site::of_fleet(&[("states/top.sls", TOP_OF_A), ("states/a.sls", "\nx: pkg.instaled")]);
    let run = &site.for_fleet("check --out sarif").json_with(1)["runs"][0];
    let result = &run["results"][0];
    assert_eq!([&result["ruleId"], &result["level"]], ["unknown-function", "error"]);
    let place = json!({"artifactLocation": {"uri": "states/a.sls"}, "region": {"startLine": 2}});
    assert_eq!(result["locations"], json!([{"physicalLocation": place}]));
    assert!(
        run["tool"]["driver"]["rules"]
            .as_array()
            .unwrap()
            .iter()
            .any(|rule| rule["id"] == result["ruleId"])
    );
}

#[test]
fn sarif_places_even_a_result_that_has_no_line() {
    let site = Site::of_fleet(&[("states/top.sls", TOP_OF_A), ("states/a.sls", "x: test.nop")]);
    site.configure("ext_pillar: [cmd_json: 'false']");
    let result = &site.for_fleet("check --out sarif").json_with(1)["runs"][0]["results"][0];
    assert!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].is_string(),
        "{result}"
    );
}

#[test]
fn no_sls_is_called_unused_while_one_that_may_include_it_does_not_render() {
    let site = Site::of_fleet(&[
        ("states/top.sls", "base: {'*': [a], other: [b]}"),
        ("states/a.sls", "a: test.nop"),
        ("states/b.sls", "b: test.nop"),
        ("states/c.sls", "c: test.nop"),
    ]);
    site.for_fleet("check").says(&["unused-sls"]);
    for file in ["states/b.sls", "states/a.sls"] {
        site.write(file, "include: [c]\n{{ salt['network.ip_addrs']() }}: test.nop");
        site.for_fleet("check").says(&["3 minions checked"]).never_shows("unused-sls");
        site.write(file, "{}");
    }
}
