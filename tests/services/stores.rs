//! Vault and Consul.

use std::process::Command;

use serde_json::json;

use super::{setting, tool};
use crate::support::{Reply, Site, TOP_OF_A};

fn vault(line: &str, input: &str) -> String {
    let address = format!("http://127.0.0.1:{}", setting("VAULT_PORT"));
    let mut client = Command::new("vault");
    tool(client.env("VAULT_ADDR", address).env("VAULT_TOKEN", "root").args(line.split(' ')), input)
}

#[test]
#[ignore = "needs tests/services/run"]
fn vault_with_both_engines_and_both_logins() {
    vault("secrets enable -path=old -version=1 kv", "");
    vault("secrets enable -path=team/new -version=2 kv", "");
    vault("auth enable -path=machines approle", "");
    vault(
        "policy write reader -",
        r#"path "old/*" { capabilities = ["read"] } path "team/new/data/*" { capabilities = ["read"] }"#,
    );
    vault("write auth/machines/role/master token_policies=reader token_num_uses=3", "");
    vault("kv put old/minions/web1 -", r#"{"db": {"password": "one"}}"#);
    vault("kv put old/minions/db1 password=other", "");
    vault("kv put secret/closed a=b", "");
    vault("kv put team/new/roles/web -", r#"{"tls": "key", "ports": [80]}"#);
    vault("kv put team/new/roles/mail -", r#"{"ports": [25]}"#);
    let token = vault("token create -policy=reader -field=token", "");
    let role = vault("read -field=role_id auth/machines/role/master/role-id", "");
    let secret = vault("write -f -field=secret_id auth/machines/role/master/secret-id", "");

    let site =
        Site::with(&[("pillar/top.sls", TOP_OF_A), ("pillar/a.sls", "roles: [web, absent, mail]")]);
    let settings = |auth: &str, sources: &str| {
        format!(
            "vault: {{server: {{url: 'http://127.0.0.1:{}'}}, auth: {{{auth}}}}}\n\
                ext_pillar: [{sources}]\n",
            setting("VAULT_PORT")
        )
    };
    let sources = "vault: 'path=old/minions/{minion}', \
        vault: {path: 'team/new/roles/{pillar[roles]}', nesting_key: app, merge_lists: true}";
    let want = json!({"roles": ["web", "absent", "mail"], "db": {"password": "one"},
        "app": {"tls": "key", "ports": [80, 25]}});
    let by_token = format!("method: token, token: {token}");
    let by_role =
        format!("method: approle, approle_mount: machines, role_id: {role}, secret_id: {secret}");
    for auth in [&by_token, &by_role] {
        site.configure(&settings(auth, sources));
        site.gives_as_salt("--root pillar", want.clone());
    }
    site.configure(&(settings("token: 'sdb://osenv/OWN_TOKEN'", sources) + "osenv: {driver: env}"));
    let mut command = site.command("--root pillar -c conf --grains grains.json --out json");
    assert_eq!(Reply::of(command.env("OWN_TOKEN", &token)).json(), want);

    site.pillar(&settings(&by_token, "vault: secret/closed"))
        .fails_with(&["secret/closed", "status 403"])
        .never_shows(&token);
    site.pillar(&settings(&by_role.replace(&secret, "wrong"), sources))
        .fails_with(&["AppRole login failed"])
        .never_shows(&role);
    site.pillar(&(settings(&by_token, sources) + "id: web1/../db1"))
        .fails_with(&["cannot go in a path"]);
    assert_eq!(
        site.pillar(&(settings(&by_token, sources) + "id: db1?x")).json().get("password"),
        None
    );
}

#[test]
#[ignore = "needs tests/services/run"]
fn consul_with_a_token_roots_and_a_target() {
    let port = setting("CONSUL_PORT");
    for (key, value) in [
        ("salt/shared/dns", "[a, b]"),
        ("salt/shared/app/port", "80"),
        ("salt/shared/folder/", ""),
        ("salt/sharedx/a", "no"),
        ("salt/minions/web1/name", "{first: web}"),
        ("salt/roles/a b/size", "2"),
        ("salt/roles/db/password", "secret"),
    ] {
        let flags = [&format!("-http-addr=127.0.0.1:{port}"), "-token=root", key, value];
        tool(Command::new("consul").args(["kv", "put"]).args(flags), "");
    }
    let site = Site::with(&[("grains.json", r#"{"id": "web1", "role": "a b"}"#)]);
    let settings = |token: &str, sources: &str| {
        format!(
            "own: {{consul.host: 127.0.0.1, consul.port: {port}, consul.token: {token}, \
                consul.dc: {{'b(?P<x>.)se': dc1}}}}\next_pillar: [{sources}]"
        )
    };
    let by_role = "consul: own root=salt/roles/%(role)s pillar_root=by/role";
    let sources = format!(
        "consul: own root=salt/shared, \
            consul: profile=own root=salt/minions/%(minion_id)s/, consul: own root=none, {by_role}"
    );
    site.configure(&settings("root", &sources));
    let want = json!({"dns": ["a", "b"], "app": {"port": 80}, "name": {"first": "web"},
        "by": {"role": {"size": 2}}});
    site.gives_as_salt("--root pillar", want);

    let targeted = r#"consul: own root=salt/roles/db target="db* or G@os:X",
        consul: own root=salt/shared/app target="L@web1" expand_keys=False"#;
    assert_eq!(site.pillar(&settings("root", targeted)).json(), json!({"port": "80"}));
    site.pillar(&settings("hunter2", &sources)).fails_with(&["status 403"]).never_shows("hunter2");
    for forged in ["", "x/../db", ".."] {
        site.write("grains.json", json!({"id": "web1", "role": forged}).to_string());
        site.pillar(&settings("root", by_role)).fails_with(&["consul"]).never_shows("secret");
    }
}

fn vault_with(auth: &str, path: &str) -> Reply {
    let url = format!("http://127.0.0.1:{}", setting("VAULT_PORT"));
    Site::with(&[]).pillar(&format!(
        "vault: {{server: {{url: '{url}'}}, auth: {{{auth}}}}}\next_pillar: [vault: {path}]"
    ))
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_missing_secret_is_empty_and_a_missing_mount_is_an_error() {
    assert_eq!(vault_with("token: root", "secret/absent").json(), json!({}));
    vault_with("token: root", "secert/app").fails_with(&["check its mount"]);
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_token_is_renewed_when_it_has_less_left_than_its_minimum() {
    vault("policy write renewed -", r#"path "secret/*" { capabilities = ["read"] }"#);
    let token = vault("token create -policy=renewed -ttl=1h -field=token", "");
    let hours_left_after = |minimum: &str| {
        let lifecycle = format!("token_lifecycle: {{minimum_ttl: {minimum}, renew_increment: 9h}}");
        vault_with(&format!("token: {token}, {lifecycle}"), "secret/absent").json();
        let found: serde_json::Value =
            serde_json::from_str(&vault(&format!("token lookup -format=json {token}"), ""))
                .unwrap();
        found["data"]["ttl"].as_u64().unwrap().div_ceil(3600)
    };
    assert_eq!([hours_left_after("60"), hours_left_after("2h")], [1, 9]);
}

#[test]
#[ignore = "needs tests/services/run"]
fn consul_takes_its_token_from_the_environment_and_a_refusal_is_an_error() {
    let port = setting("CONSUL_PORT");
    let flags = [&format!("-http-addr=127.0.0.1:{port}"), "-token=root", "guarded/a", "b"];
    tool(Command::new("consul").args(["kv", "put"]).args(flags), "");
    let site = Site::with(&[]);
    site.pillar(&format!("consul.port: {port}\next_pillar: [consul: root=guarded]"))
        .fails_with(&["ACLs"]);
    let mut command = site.command("--root pillar -c conf --grains grains.json --out json");
    assert_eq!(Reply::of(command.env("CONSUL_HTTP_TOKEN", "root")).json(), json!({"a": "b"}));
}

#[test]
#[ignore = "needs tests/services/run"]
fn templates_read_vault_by_function_and_by_address() {
    vault("kv put secret/shop/db password=hunter2 user=shop", "");
    let site = Site::with(&[]);
    let url = format!("http://127.0.0.1:{}", setting("VAULT_PORT"));
    site.configure(&format!(
        "vault: {{server: {{url: '{url}'}}, auth: {{token: root}}}}\nsafe: {{driver: vault}}\n\
         word: sdb://safe/secret/shop/db/password"
    ));
    let template = "{{ [salt.vault.read_secret('secret/shop/db'), salt.vault.read_secret('secret/shop/db', 'user'), \
        salt.vault.read_secret('secret/none', default=1), salt.vault.list_secrets('secret/shop'), \
        salt.sdb.get('sdb://safe/secret/shop/db?user'), salt.config.get('word')] | tojson }}";
    let whole = json!({"password": "hunter2", "user": "shop"});
    let want = json!([whole, "shop", 1, {"keys": ["db"]}, "shop", "hunter2"]);
    assert_eq!(site.template(template, "--allow secrets").json(), want);
    site.template(template, "--allow commands")
        .fails_with(&["--allow secrets"])
        .never_shows("hunter2");
    site.template("{{ salt.vault.read_secret('secret/none') }}", "--allow secrets")
        .fails_with(&["no such secret"]);
}
