//! `explain`, and the requisite graph.

use serde_json::{Value, json};

use crate::support::{Reply, Site};

fn site() -> Site {
    Site::with(&[
        ("pillar/top.sls", "base:\n  '*': [all]\n  'web*': [web]\n"),
        ("pillar/all.sls", "nginx:\n  user: www\n  port: 80\n"),
        ("pillar/web.sls", "other: 1\nnginx:\n  port: 8080\n"),
        ("states/top.sls", "base:\n  'G@os:Debian': [site]\n"),
        ("states/site.sls", "include: [nginx]\nextend:\n  server:\n    service: [enable: true]\n"),
        (
            "states/nginx.sls",
            "conf:\n  file.managed: [name: /n, source: 'salt://n.j2', template: jinja]\n\
             server:\n  service.running: [watch: [file: conf]]\n",
        ),
        ("states/n.j2", "{{ pillar.nginx.port }}"),
    ])
}

fn explain(site: &Site, arguments: &str) -> Reply {
    Reply::of(
        &mut site.hostctl(&format!("explain {arguments} -c conf --grains grains.json --out json")),
    )
}

fn entry(target: &str, at: &str) -> Value {
    json!({"target": target, "environment": "base", "at": at})
}

#[test]
fn a_pillar_key_has_its_source_what_it_overrode_and_its_readers() {
    let want = json!({
        "key": "nginx:port",
        "value": 8080,
        "set_by": [{"source": "SLS 'web'", "at": "pillar/web.sls:3", "top_entry": entry("web*", "pillar/top.sls:3"), "value": 8080}],
        "overrode": [{"source": "SLS 'all'", "at": "pillar/all.sls:3", "top_entry": entry("*", "pillar/top.sls:2"), "value": 80}],
        "read_in": [],
        "read_by": [{"state": "file.managed: conf", "at": "states/nginx.sls:1", "through": "its template"}],
    });
    assert_eq!(explain(&site(), "nginx:port").json(), json!({"pillar": want}));
}

#[test]
fn a_plugin_is_named_and_its_secret_is_masked() {
    let site = site();
    site.write("secret.yaml", "nginx: {port: hunter2}");
    site.configure("ext_pillar: [{cmd_yaml: 'cat @ROOT@/secret.yaml', masked: true}]");
    let reply = explain(&site, "nginx:port");
    reply.never_shows("hunter2");
    assert_eq!(
        reply.json()["pillar"]["set_by"],
        json!([{"source": "ext_pillar 'cmd_yaml'", "value": "********"}])
    );
    assert_eq!(explain(&site, "nginx:port --show-secrets").json()["pillar"]["value"], "hunter2");
}

#[test]
fn a_state_has_its_places_its_reason_and_what_it_waits_for() {
    let want = json!({
        "state": "service.running: server",
        "name": "server",
        "declared_at": "states/nginx.sls:3",
        "extended_at": ["states/site.sls:3"],
        "top_entry": entry("G@os:Debian", "states/top.sls:2"),
        "included_through": ["site", "nginx"],
        "waits_for": [{"requisite": "watch", "state": "file.managed: conf", "at": "states/nginx.sls:1"}],
    });
    assert_eq!(explain(&site(), "server").json(), json!({"states": [want]}));
    explain(&site(), "servre").fails_with(&["did you mean 'server'", "web1"]);
}

#[test]
fn dot_has_an_arrow_for_each_requisite() {
    let reply =
        Reply::of(&mut site().command("-c conf --grains grains.json --stage low --out dot"));
    for line in [r#"0 [label="file.managed: conf\n/n"];"#, r#"0 -> 1 [label="watch"];"#] {
        assert!(reply.text().contains(line), "{reply:?}");
    }
}

#[test]
fn a_state_is_no_reader_just_because_its_file_is() {
    let site = site();
    let states = "idle: test.nop
port: {test.nop: [{listens: {{ pillar.nginx.port }}}]}
user: {test.nop: [{runs_as: {{ pillar.nginx.user }}}]}
{% if pillar.nginx.port == 8080 %}alternative: test.nop{% endif %}";
    site.write("states/site.sls", states);
    let facts = &explain(&site, "nginx:port").json()["pillar"];
    let readers: Vec<_> =
        facts["read_by"].as_array().unwrap().iter().map(|each| &each["state"]).collect();
    assert_eq!(readers, ["test.nop: port", "test.nop: alternative"]);
    assert_eq!(facts["read_in"], json!(["site"]));
}
