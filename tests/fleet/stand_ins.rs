//! `--stand-in-secrets`, with which CI needs no key and no token.

use super::THREE;
use crate::capabilities::SOME_MESSAGE;
use crate::support::{Reply, Site, TOP_OF_A};

fn encrypted(body: &str) -> String {
    format!("#!yaml|gpg\npassword: {:?}\n", SOME_MESSAGE.replace("AAAA", body))
}

fn site() -> Site {
    let states = "/a: {file.managed: [{contents: '{{ pillar.password }}'}]}
/b: {file.managed: [{contents: {{ salt['vault.read_secret']('kv/db', 'password') }} }]}";
    let site = Site::with(&[
        ("fleet.json", THREE),
        ("pillar/top.sls", TOP_OF_A),
        ("pillar/a.sls", &encrypted("AAAA")),
        ("states/top.sls", TOP_OF_A),
        ("states/a.sls", states),
    ]);
    site.configure("vault: {url: 'http://127.0.0.1:1', auth: {token: none}}");
    site
}

#[test]
fn check_needs_no_keys_and_says_so_once() {
    let site = site();
    site.for_fleet("check").says(&["--stand-in-secrets"]);
    let checked = site.for_fleet("check --stand-in-secrets --out json");
    assert_eq!(checked.json(), serde_json::json!([]));
    assert_eq!(checked.stderr, "note: made-up words stand in for all secrets\n");
}

#[test]
fn diff_sees_a_changed_secret() {
    let site = site();
    site.commit("");
    site.for_fleet("diff HEAD --stand-in-secrets").text();
    site.write("pillar/a.sls", encrypted("BBBB"));
    let changed = site.for_fleet("diff HEAD --stand-in-secrets");
    assert_eq!(changed.status, Some(1), "{changed:?}");
    changed.says(&["pillar password", "file /a", "3 of 3 minions changed"]);
}

#[test]
fn a_source_of_secrets_is_left_out_by_name() {
    let site = site();
    site.configure("ext_pillar: [{cmd_yaml: 'false', masked: true}]");
    let checked = site.for_fleet("check --stand-in-secrets");
    checked.says(&["the ext_pillar 'cmd_yaml' is left out"]).text();
}

#[test]
fn a_whole_secret_has_no_stand_in_and_a_run_takes_none() {
    let site = site();
    site.write("states/a.sls", "{{ salt['vault.read_secret']('kv/db') }}");
    site.for_fleet("render --stand-in-secrets").fails_with(&["has no stand-in", "a.sls:1"]);
    let run = Reply::of(&mut site.hostctl("apply -c conf --stand-in-secrets"));
    assert_eq!(run.status, Some(2), "{run:?}");
}
