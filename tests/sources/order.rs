//! Order, trust and caching.

use std::fs;

use serde_json::json;

use crate::support::{Reply, Site};

const TOP: &str = "
base:
  'role:web': [match: grain, web]
  'role:db': [match: pillar, db]
  'G@role:db': [match: compound, db]
";

fn site(files: &[(&str, &str)]) -> Site {
    let site = Site::with(&[
        ("pillar/top.sls", TOP),
        (
            "pillar/web.sls",
            "seen: {{ grains.role }} {{ pillar.role }} {{ salt.config.get('role') }}\nrole: sls",
        ),
        ("pillar/db.sls", "password: hunter2"),
        ("grains.json", r#"{"id": "web1", "role": "db"}"#),
        ("facts.json", r#"{"role": "web"}"#),
        ("nothing.json", "{}"),
    ]);
    files.iter().for_each(|(path, text)| site.write(path, text));
    site
}

const FORGING: &str = r#"--root pillar --pillar {"role":"db","own":1}"#;

#[test]
fn one_entry_can_run_first_and_each_sees_those_before() {
    let site = site(&[
        ("pillar/top.sls", "base: {'role:web': [match: pillar, a]}"),
        ("pillar/a.sls", "sls: {{ pillar.role }} {{ pillar.get('late') }}"),
        ("stack/a.cfg", "a.yml"),
        ("stack/a.yml", "late: {{ pillar.sls }}!"),
    ]);
    let settings =
        "ext_pillar: [stack: @ROOT@/stack/a.cfg, {cmd_json: cat facts.json, first: true}]";
    assert_eq!(
        site.pillar(settings).json(),
        json!({"role": "web", "sls": "web None", "late": "web None!"})
    );
}

#[test]
fn trusted_facts_beat_grains_the_command_line_and_every_other_source() {
    let site = site(&[
        ("stack/a.cfg", "a.yml"),
        ("stack/a.yml", "stacked: {{ __grains__.role }}\nrole: stack"),
        ("states/top.sls", "base: {'G@role:db': [db], 'G@role:web': [web]}"),
        (
            "states/web.sls",
            "{{ grains.role }} {{ salt['grains.items']().role }} {{ opts.grains.role }}",
        ),
    ]);
    site.configure(
        "ext_pillar: [{stack: @ROOT@/stack/a.cfg, first: true}, \
        {cmd_json: cat facts.json, trusted: true}]",
    );
    let reply = site.render(FORGING);
    assert_eq!(
        reply.json(),
        json!({"role": "web", "own": 1, "seen": "web web web", "stacked": "web"})
    );
    assert!(reply.stderr.contains("--pillar cannot set 'role'"));
    assert_eq!(site.render("--stage text").json(), json!({"web": "web web web\n"}));

    site.configure("ext_pillar: [{cmd_json: cat facts.json, first: true}]");
    assert_eq!(site.render("--root pillar").json()["password"], "hunter2", "only trust stops it");
}

#[test]
fn a_minion_that_the_source_does_not_know_cannot_speak_for_itself() {
    let site = site(&[]);
    site.configure("ext_pillar: [{cmd_json: cat nothing.json, trusted: true}]");
    site.render(FORGING).fails_with(&["gave no facts", "trusted: [role]"]);
    for source in ["cat nothing.json", "cat absent, optional: true"] {
        site.configure(&format!("ext_pillar: [{{cmd_json: {source}, trusted: [role]}}]"));
        assert_eq!(site.render(FORGING).json(), json!({"own": 1}));
    }
    site.pillar("ext_pillar: [{cmd_json: cat absent, trusted: true, optional: true}]")
        .fails_with(&["must list its facts"]);
}

#[test]
fn a_source_that_fails_fails_the_pillar_unless_it_is_optional() {
    let site = site(&[]);
    for (command, cause) in
        [("'false'", "status 1"), ("'echo [1]'", "a list, not a map"), ("echo", "not JSON")]
    {
        site.pillar(&format!("ext_pillar: [cmd_json: {command}]"))
            .fails_with(&["ext_pillar 'cmd_json' failed", cause]);
        site.render("a").fails_with(&[cause]);
        let reply = site.pillar(&format!("ext_pillar: [{{cmd_json: {command}, optional: true}}]"));
        assert_eq!(reply.json(), json!({"password": "hunter2"}));
        assert!(
            reply.stderr.starts_with("warning: the optional ext_pillar")
                && reply.stderr.contains(cause)
        );
    }
    site.pillar("ext_pillar: [first: true]").fails_with(&["names no plugin"]);
    site.pillar("ext_pillar: [{cmd_json: a, optional: maybe}]").fails_with(&["at 'optional'"]);
}

#[test]
fn an_answer_is_cached_only_on_request_for_one_site_minion_and_input() {
    let server = crate::mock::Server::saying(r#"{"a": 1}"#);
    let [one, other] = [site(&[]), site(&[])];
    let settings = |options| {
        format!(
            "ext_pillar: [{{http_json: {{url: '{}/<role>', with_grains: true}}, {options}}}]",
            server.url
        )
    };
    let asks = |site: &Site, arguments: &str| {
        let before = server.requests().len();
        let mut command = site
            .command(&format!("--root pillar -c conf --grains grains.json --out json {arguments}"));
        assert_eq!(Reply::of(command.env("XDG_CACHE_HOME", one.path("cache"))).json()["a"], 1);
        server.requests().len() > before
    };
    one.configure(&settings(""));
    assert!(asks(&one, "") && asks(&one, "") && !one.path("cache/hostctl/pillar").exists());

    [&one, &other].into_iter().for_each(|site| site.configure(&settings("cache_seconds: 1000")));
    assert!(asks(&one, "") && !asks(&one, "") && one.path("cache/hostctl/pillar").exists());
    assert!(asks(&one, "--id web2") && asks(&other, "") && !asks(&one, ""));
    one.write("grains.json", r#"{"id": "web1", "role": "db", "unread": 1}"#);
    assert!(!asks(&one, ""));
    one.write("grains.json", r#"{"id": "web1", "role": "cache"}"#);
    assert!(asks(&one, ""));

    one.configure(&settings("cache_seconds: 1"));
    assert!(asks(&one, ""), "the config changed");
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert!(asks(&one, ""), "it expired");
    for file in fs::read_dir(one.path("cache/hostctl/pillar")).unwrap() {
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&file.unwrap().metadata().unwrap()) & 0o777,
            0o600
        );
    }
}
