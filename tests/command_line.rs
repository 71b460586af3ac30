//! Output formats and streams.

use std::process::Stdio;

use serde_json::json;

use crate::support::{Reply, Site};

#[test]
fn each_format_keeps_the_order_and_types_of_the_data() {
    let site = Site::with(&[(
        "pillar/a.sls",
        "z: ['1', 1.0, {k: null}]\n2: 123456789012345678901234567890\nb: !!binary /w==",
    )]);
    let printed = |format| {
        Reply::of(&mut site.command(&format!("--root pillar a --grains grains.json {format}")))
            .text()
            .to_owned()
    };
    assert_eq!(
        printed(""),
        "z:\n- '1'\n- 1.0\n- k: null\n2: 123456789012345678901234567890\nb: !!binary |\n  /w=="
    );
    let json = r#"{"z":["1",1.0,{"k":null}],"2":123456789012345678901234567890,"b":"b'\\xff'"}"#;
    assert_eq!(printed("--out json").replace([' ', '\n'], ""), json);
    assert!(printed("--out nested").starts_with(
        "z:\n    - 1\n    - 1.0\n    |_\n      ----------\n      k:\n          None\n2:\n"
    ));
}

#[test]
fn several_texts_are_told_apart_by_name() {
    let site = Site::with(&[("states/a.sls", "a: {{ 1 }}\n"), ("states/b.sls", "b: {{ 2 }}\n")]);
    assert_eq!(
        Reply::of(&mut site.command("a,b --stage text --grains grains.json")).text(),
        "--- # a\na: 1\n--- # b\nb: 2"
    );
    assert_eq!(site.render("a b --stage text").json(), json!({"a": "a: 1\n", "b": "b: 2\n"}));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let site = Site::with(&[("pillar/a.sls", "a: {{ range(99999) | list }}")]);
    let mut child = site
        .command("--root pillar a --grains grains.json")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn the_files_stage_gives_each_kind_of_content() {
    let states = "
/plain: {file.managed: [source: [salt://gone, salt://files/plain]]}
/template: {file.managed: [source: salt://files/t, template: jinja, mode: 640, defaults: {a: 1, b: 1}, context: {b: 2}]}
/inline: {file.managed: [contents: [\"one\\r\", 2]]}
/from-pillar: {file.managed: [contents_pillar: 'app:key']}
/mode-only: {file.managed: [mode: 600]}
";
    let site = Site::with(&[
        ("states/a.sls", states),
        ("states/files/plain", "{{ kept }}\r\n"),
        ("states/files/t", "{{ a }}{{ b }} {{ mode }} {{ name }}\n"),
    ]);
    let expected = json!({"/plain": "{{ kept }}\r\n", "/template": "12 0640 /template\n",
        "/inline": "one\n2\n", "/from-pillar": "k\n"});
    assert_eq!(site.render(r#"a --stage files --pillar {"app":{"key":"k"}}"#).json(), expected);
}

#[test]
fn a_template_that_dumps_its_context_keeps_the_sls_files_anchors() {
    let state = "
/dump:
  file.managed:
    - source: salt://dump
    - template: jinja
    - context: {data: {a: &shared [1], b: [*shared], equal: [1]}}
";
    let site = Site::with(&[("states/a.sls", state), ("states/dump", "{{ data | yaml }}")]);
    let salts_text = "{a: &id001 [1], b: [*id001], equal: [1]}";
    assert_eq!(site.render("a --stage files").json(), json!({"/dump": salts_text}));
}

#[test]
fn the_log_has_salts_levels_and_no_arguments_of_commands() {
    let states = "{% do salt.log.warning('mind') %}\nhunter2: {cmd.run: [name: 'true hunter2']}";
    let site = Site::with(&[("states/a.sls", states)]);
    let log = |arguments: &str| {
        let reply =
            Reply::of(&mut site.hostctl(&format!("{arguments} -c conf --grains grains.json")));
        reply.text();
        assert!(!reply.stderr.contains("hunter2"), "{}", reply.stderr);
        let lines = [
            "warning: log.warning: mind",
            "info: starting state 1 of 1: cmd.run",
            "debug: rendering SLS 'a'",
            "debug: running the program",
        ];
        lines.map(|line| reply.stderr.contains(line))
    };
    assert_eq!(log("apply a -l quiet"), [false; 4]);
    assert_eq!(log("apply a"), [true, false, false, false]);
    assert_eq!(log("--log-level info apply a"), [true, true, false, false]);
    assert_eq!(log("call state.apply a -l error -l debug"), [true; 4]);
    assert_eq!(Reply::of(&mut site.hostctl("apply -l loud")).status, Some(2));
}
