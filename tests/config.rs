//! Salt's config files, and the flags that override them.

use serde_json::json;

use crate::support::{Reply, Site, TOP_OF_A};

#[test]
fn files_in_the_dot_d_folder_override_the_main_file() {
    let site = Site::with(&[
        ("conf/minion.d/1.conf", "own: {a: 1, b: 1}"),
        ("conf/minion.d/2.conf", "own: {b: 2}"),
        ("conf/minion.d/3.off", "own: 3"),
    ]);
    assert_eq!(site.template("{{ opts.own }}", "").text(), "{'a': 1, 'b': 2}");
}

#[test]
fn a_masters_file_is_used_where_the_minions_names_no_roots() {
    let site = Site::with(&[
        ("conf/minion", "master: salt\nid: db1"),
        ("conf/master", "file_roots: {base: [states]}"),
    ]);
    assert_eq!(site.template("{{ opts.id }}", "").text(), "db1");
}

#[test]
fn static_grains_go_over_detected_ones_and_a_grains_file_replaces_both() {
    let site = Site::with(&[
        ("conf/grains", "kernel: Mine\nrole: file\n"),
        ("states/a.sls", "{{ grains.kernel }} {{ grains.get('role') }}"),
    ]);
    site.configure("grains: {role: setting}");
    assert_eq!(Reply::of(&mut site.command("a --stage text -c conf")).text(), "Mine setting");
    assert_eq!(site.render("a --stage text").json(), json!({"a": "Linux None\n"}));
}

#[test]
fn a_grains_file_may_be_what_salt_call_printed() {
    let site = Site::with(&[("grains.json", r#"{"local": {"id": "db1", "os": "Rocky"}}"#)]);
    assert_eq!(site.template("{{ grains.os }} {{ opts.id }}", "").text(), "Rocky db1");
    assert_eq!(site.template("{{ grains.id }} {{ opts.id }}", "--id db2").text(), "db2 db2");
}

#[test]
fn roots_come_from_the_current_directory_or_from_flags() {
    let site = Site::with(&[
        ("salt/a.sls", "{{ pillar.key }}"),
        ("pillar/top.sls", TOP_OF_A),
        ("pillar/a.sls", "key: 1"),
    ]);
    site.write("other/a.sls", "other {{ pillar.key }}");
    site.write("secrets/top.sls", TOP_OF_A);
    site.write("secrets/a.sls", "key: 2");
    let text = |flags| {
        Reply::of(&mut site.command(&format!("a --stage text --grains grains.json {flags}")))
    };
    assert_eq!(text("--root states").text(), "1");
    assert_eq!(text("--root other").text(), "other 1");
    assert_eq!(text("--file-root other --file-root salt --pillar-root secrets").text(), "other 2");
    text("--root pilar").fails_with(&["there is no directory pilar"]);
}

#[test]
fn a_wrong_setting_is_named_before_any_work() {
    let site = Site::with(&[("states/a.sls", "")]);
    for (settings, words) in [
        ("a: 1\nb: [", "test.conf:2"),
        ("limits: {memory: 1}", "'limits.memory' is not one of memory_mb"),
        ("limits: {time_seconds: -1}", "'limits.time_seconds' must be a number above 0"),
        ("allow: [everything]", "'allow' may list only probes, commands and secrets"),
        ("fileserver_backend: [svnfs]", "'svnfs'"),
        ("ext_pillar: [nosuch: {}]", "'nosuch' is not supported"),
    ] {
        site.configure(settings);
        site.render("a").fails_with(&[words]);
    }
}
