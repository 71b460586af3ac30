//! Tokens, what each may ask for, and what is written down about it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{Master, eventually};
use crate::support::{Site, TOP_OF_A, repository};

#[test]
fn the_id_comes_from_the_token_whatever_the_grains_say() {
    let site = Site::of_tenants(&[("acme", "")]);
    site.write("acme/pillar/top.sls", "base:\n  '*': [a]\n  'db1': [db]\n  'G@id:db1': [db]\n");
    site.write("acme/pillar/db.sls", "password: hunter2");
    let (master, own, tenants) =
        (site.serve(), site.token("acme --minion web1"), site.token("acme"));
    let forged = r#"{"grains": {"id": "db1"}}"#;
    assert_eq!(
        master.post(&own, "web1/pillar", forged).json(),
        json!({"tenant": "acme", "id": "web1"})
    );
    for route in ["pillar", "states", "bundle", "run"] {
        master.post(&own, &format!("db1/{route}"), forged).is(403, "another minion's");
    }
    for path in ["/v1/minions/db1/run", "/v1/runs", "/v1/metrics"] {
        master.get(&own, path).is(403, "token");
    }
    master.ask(&own, "POST", "/v1/fetch", "").is(403, "tenant's token");
    assert_eq!(master.post(&tenants, "db1/pillar", "{}").json()["password"], "hunter2");
    master.post(&tenants, "..%2Fdb1/pillar", "{}").is(400, "a minion's id");
}

#[test]
fn every_route_of_the_document_needs_a_token_but_the_probes() {
    let site = Site::of_tenants(&[("acme", "")]);
    let master = site.serve();
    let paths = master.get("", "/v1/openapi.json").json()["paths"].as_object().unwrap().clone();
    let page = fs::read_to_string(repository().join("docs/server.md")).unwrap();
    assert!(paths.len() > 9);
    for (path, methods) in paths {
        assert!(
            page.contains(
                &path.replace("{id}", "ID").replace("{name}", "NAME").replace("{jid}", "JID")
            ),
            "the manual lacks {path}"
        );
        for method in methods.as_object().unwrap().keys() {
            let answer = master.ask(
                "hostctl_wrong",
                &method.to_uppercase(),
                &path.replace("{id}", "web1").replace("{name}", "py").replace("{jid}", "1"),
                "",
            );
            assert_eq!(answer.status, if path.starts_with("/v1") { 401 } else { 200 }, "{path}");
        }
    }
}

#[test]
fn a_token_ends_when_it_is_revoked_or_expires() {
    let site = Site::of_tenants(&[("acme", "")]);
    let master = site.serve();
    let [by_id, by_itself, by_minion, kept] =
        ["acme", "acme", "acme --minion web1", "acme --expires-in 1d"]
            .map(|whose| site.token(whose));
    let id = master.get(&by_id, "/v1/token").json()["id"].as_str().unwrap().to_owned();
    for (token, name) in
        [(&by_id, &*id), (&by_itself, &by_itself), (&by_minion, "--tenant acme --minion web1")]
    {
        master.pillar(token).is(200, "acme");
        assert_eq!(site.on_master(&format!("token revoke {name}")).text().lines().count(), 1);
        master.pillar(token).is(401, "revoked");
    }
    let brief = site.token("acme --expires-in 1s");
    eventually("the expiry", || master.pillar(&brief).status == 401);
    master.pillar(&kept).is(200, "acme");
    let table = site.on_master("token list");
    assert_eq!(
        ["revoked", "expired", "valid"].map(|state| table.text().matches(state).count()),
        [3, 1, 1]
    );
    site.on_master("token revoke nothing").fails_with(&["no such token"]);
    site.on_master("token issue --tenant acne").fails_with(&["did you mean 'acme'"]);
}

#[test]
fn neither_the_database_nor_the_log_holds_a_secret() {
    let site = Site::of_tenants(&[("acme", ""), ("beta", "")]);
    site.write("acme/pillar/a.sls", "password: hunter2");
    let (master, token) = (site.serve(), site.token("acme --minion web1"));
    master.post(&token, "web1/pillar", r#"{"pillar": {"pin": "hunter3"}}"#).is(200, "hunter3");
    master.get(&token, "/v1/files?path=a%0A%22b").is(404, "");
    master.get(&format!("{token}0"), "/v1/token").is(401, "");
    eventually("three lines", || site.read("audit.log").lines().count() == 3);
    let said = |line| {
        let line: Value = serde_json::from_str(line).unwrap();
        json!(["tenant", "minion", "route", "subject", "status"].map(|key| &line[key]))
    };
    assert_eq!(
        site.read("audit.log").lines().map(said).collect::<Value>(),
        json!([
            ["acme", "web1", "/v1/minions/{id}/pillar", "web1", 200],
            ["acme", "web1", "/v1/files", "base:a\n\"b", 404],
            [null, null, "/v1/token", null, 401],
        ])
    );
    let all = format!("{:?}{}{}", site.snapshot("master"), site.read("audit.log"), master.said());
    assert!(!all.contains(&token[8..]) && !all.contains("hunter"));
    assert_eq!(
        site.path("master/hostctl.db").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    master.pillar(&site.token("beta")).is(200, "beta");
    let counted = r#"hostctl_requests_total{tenant="acme",route="/v1/files",status="404"} 1"#;
    master.get(&site.token("acme"), "/v1/metrics").is(200, counted).never_shows("beta");
}

#[test]
fn no_route_serves_a_file_of_the_pillar_root() {
    let site =
        Site::of_tenants(&[("acme", "pillar_roots: {base: [acme/states/pillar, acme/pillar]}")]);
    for path in
        ["acme/states/pillar/secret.sls", "acme/pillar/secret.sls", "acme/states/.git/config"]
    {
        site.write(path, "password: hunter2");
    }
    site.link("acme/states/link", "../pillar/secret.sls");
    let (master, token) = (site.serve(), site.token("acme"));
    master.get(&token, "/v1/files?path=a.sls").is(200, "state-of-acme");
    let absolute = site.expand("@ROOT@/acme/pillar/secret.sls");
    for path in [
        "secret.sls",
        "pillar/secret.sls",
        "../pillar/secret.sls",
        "link",
        ".git/config",
        &absolute,
    ] {
        master.get(&token, &format!("/v1/files?path={path}")).is(404, "");
    }
    master.get(&token, "/v1/files?path=secret.sls&environment=../pillar").is(404, "");
    master
        .post(&token, "web1/states", r#"{"sls": ["pillar.secret"], "stage": "text"}"#)
        .is(422, "no SLS");
}

#[test]
fn errors_have_relative_paths_and_a_minion_sees_no_pillar_source() {
    let site = Site::of_tenants(&[("acme", "")]);
    let (master, own, tenants) =
        (site.serve(), site.token("acme --minion web1"), site.token("acme"));
    let root = &site.expand("@ROOT@");
    site.write("acme/states/a.sls", "\n{{ nope }}");
    master
        .post(&own, "web1/states", "{}")
        .is(422, r#"{"file":"a.sls","line":2,"text":"{{ nope }}"}"#);
    fs::remove_file(site.path("acme/states/top.sls")).unwrap();
    master.post(&own, "web1/states", "{}").is(422, "no top.sls").never_shows(root);
    site.write("acme/pillar/a.sls", "\nroot_password: {{ hunter2 }}");
    master.pillar(&tenants).is(422, "hunter2").never_shows(root);
    for route in ["pillar", "states", "bundle"] {
        let answer = master.post(&own, &format!("web1/{route}"), "{}");
        answer
            .is(422, r#"{"file":"a.sls","line":2,"text":null}"#)
            .never_shows("hunter2")
            .never_shows("password");
    }
}

#[test]
fn a_config_without_tenants_is_one_tenant() {
    let site = Site::with(&[("pillar/top.sls", TOP_OF_A), ("pillar/a.sls", "1: !!binary /w==")]);
    let master = Master::start(site.hostctl("serve --listen 127.0.0.1:0"));
    let token = crate::support::Reply::of(&mut site.hostctl("token issue"));
    assert_eq!(master.pillar(token.text()).json(), json!({"1": "b'\\xff'"}));
}

/// The file has the tables and rows of the first version, and is never changed.
#[test]
fn a_database_of_the_first_version_opens_and_a_later_one_is_refused() {
    let site = Site::of_tenants(&[("acme", "")]);
    let database = rusqlite::Connection::open(site.path("master/hostctl.db")).unwrap();
    database.execute_batch(include_str!("records-1.sql")).unwrap();
    let master = site.serve();
    master.pillar("hostctl_first").is(200, "acme");
    assert_eq!(master.get("hostctl_first", "/v1/minions/web1/run").json()["changed"], 2);
    database.execute_batch("UPDATE hostctl_schema SET version = '99'").unwrap();
    site.on_master("token list").fails_with(&["version 99", "later hostctl"]);
}
