//! `varstack`. The expected values are those of the varstack library.

use serde_json::json;

use crate::support::Site;

const PILLAR: &str = "ext_pillar: [varstack: @ROOT@/vars/varstack.yaml]";

fn site() -> Site {
    Site::with(&[
        ("grains.json", r#"{"id": "web1", "roles": ["web", "db"], "place": {"rack": "r1"}}"#),
        (
            "vars/varstack.yaml",
            "stack: [defaults, 'roles/%{roles}', 'racks/%{place:rack}', 'tiers/%{tier}', 'nodes/%{id}']",
        ),
        (
            "vars/stack/defaults.yaml",
            "ports: [22]\ndns: [a]\nusers: {ann: 1}\nlimits: {files: 1}\nstates: [base]",
        ),
        ("vars/stack/roles/web.yaml", "ports: [80]\nusers: {bob: 2}\nstates: [web]"),
        (
            "vars/stack/roles/db.yaml",
            "dns: [__combine: replace, b]\nlimits: {__combine: replace, procs: 2}",
        ),
        ("vars/stack/racks/r1.yaml", "rack: one"),
        ("vars/stack/nodes/web1.yaml", "rack: mine"),
        ("vars/stack/nodes/db1.yaml", "password: hunter2"),
    ])
}

#[test]
fn files_are_chosen_by_grains_and_merged_in_order() {
    let want = json!({"ports": [22, 80], "dns": ["b"], "users": {"ann": 1, "bob": 2},
        "limits": {"procs": 2}, "states": ["base", "web"], "rack": "mine"});
    assert_eq!(site().pillar(PILLAR).json(), want);
}

#[test]
fn its_states_are_a_master_top() {
    let site = site();
    site.configure("master_tops: {varstack: @ROOT@/vars/varstack.yaml}");
    assert_eq!(site.render("--stage top").json(), json!({"base": ["base", "web"]}));
}

#[test]
fn a_grain_cannot_lead_to_another_minions_file() {
    let site = site();
    site.write("grains.json", r#"{"id": "web1", "roles": ["../nodes/db1"]}"#);
    site.pillar(PILLAR).fails_with(&["the grain 'roles'"]).never_shows("hunter2");
}

#[test]
fn a_file_that_is_no_map_is_named() {
    let site = site();
    site.write("vars/stack/racks/r1.yaml", "[a]");
    site.pillar(PILLAR).fails_with(&["r1.yaml", "must hold a map"]);
}
