//! No tenant gets another's data, or more than it was granted.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use serde_json::json;

use super::{Master, WHOSE, eventually};
use crate::support::Site;

/// bench/tenants.py does the same for a million answers.
#[test]
fn under_load_and_change_each_answer_is_its_callers_own() {
    let names: Vec<_> = (0..20).map(|number| format!("t{number}")).collect();
    let site = Site::of_tenants(&names.iter().map(|name| (&**name, "")).collect::<Vec<_>>());
    for name in &names {
        site.write(&format!("{name}/pillar/a.sls"), "{% include 'who' %}\nid: {{ grains.id }}");
        site.write(
            &format!("{name}/states/a.sls"),
            "{% import_yaml 'who' as who %}\n'{{ who.is }} {{ pillar.id }}': test.nop",
        );
    }
    let change = |version: usize| {
        for (name, root) in names.iter().flat_map(|name| [(name, "pillar"), (name, "states")]) {
            site.write("next", format!("is: {name} {root}\n# {version}\n"));
            fs::rename(site.path("next"), site.path(&format!("{name}/{root}/who"))).unwrap();
        }
    };
    change(0);
    let (master, is_done) = (site.serve(), AtomicBool::new(false));
    let tokens: Vec<_> = names.iter().map(|name| site.token(name)).collect();
    let ask = |random: &mut fastrand::Rng| {
        let (index, id) = (random.usize(..names.len()), format!("m{}", random.u8(..3)));
        let (name, token) = (&names[index], &tokens[index]);
        assert_eq!(
            master.post(token, &format!("{id}/pillar"), "{}").json(),
            json!({"is": format!("{name} pillar"), "id": id})
        );
        master
            .post(token, &format!("{id}/states"), "{}")
            .is(200, &format!("{{\"{name} states {id}\""));
        master.get(token, "/v1/files?path=who").is(200, &format!("is: {name} states\n"));
    };
    thread::scope(|scope| {
        scope.spawn(|| (1..).take_while(|_| !is_done.load(Ordering::Relaxed)).for_each(change));
        let caller = |seed| {
            scope.spawn(move || {
                (0..150).fold(fastrand::Rng::with_seed(seed), |mut random, _| {
                    (ask(&mut random), random).1
                })
            })
        };
        let ends: Vec<_> = [1, 2, 3, 4].map(caller).map(|caller| caller.join().is_ok()).into();
        is_done.store(true, Ordering::Relaxed);
        assert_eq!(ends, [true; 4]);
    });
}

#[test]
fn places_that_overlap_are_refused_at_the_start() {
    for (settings, words) in [
        ("pillar_roots: {base: [acme/pillar/sub]}", "the pillar of the tenant 'acme'"),
        ("file_roots: {base: [acme]}", "the pillar of the tenant 'acme'"),
        ("follow_links_into: [acme/pillar]", "the pillar of the tenant 'acme'"),
        (
            "ext_pillar: [file_tree: {root_dir: @ROOT@/acme/pillar}]",
            "the pillar of the tenant 'acme'",
        ),
        ("pillar_roots: {base: [{git: 'git@example.com:a/b', rev: other}]}", "example.com/a/b"),
        ("file_roots: {base: [master]}", "the private files of the server"),
        ("file_roots: {base: [beta/pillar]}", "the states of the tenant 'beta'"),
        ("gpg_keydir: beta/states/keys", "the private files of the tenant 'beta'"),
    ] {
        let site = Site::of_tenants(&[
            ("acme", "ext_pillar: [git: ['master remote://example.com/a/b.git']]"),
            ("beta", settings),
        ]);
        site.on_master("serve --listen 127.0.0.1:0").fails_with(&[words, "overlap"]);
    }
}

#[test]
fn a_tenant_gains_nothing_by_linking_its_root_elsewhere() {
    let site = Site::of_tenants(&[("acme", ""), ("evil", "")]);
    let (master, token) = (site.serve(), site.token("evil"));
    fs::rename(site.path("evil/pillar"), site.path("evil/release-2")).unwrap();
    site.link("evil/pillar", "release-2");
    master.pillar(&token).is(200, "evil");
    fs::remove_file(site.path("evil/pillar")).unwrap();
    site.link("evil/pillar", "../acme/pillar");
    master.pillar(&token).is(422, "a link that leaves its folder");
    assert!(master.reload().contains("leaves its folder"));
    site.serve().pillar(&site.token("acme")).is(200, "acme");
}

#[test]
fn an_environment_cannot_lead_to_another_tenant() {
    let site = Site::of_tenants(&[
        ("acme", ""),
        ("evil", "pillar_roots: {__env__: [__env__/pillar]}"),
        ("fixed", "pillarenv: base"),
    ]);
    site.write("dev/pillar/top.sls", "dev:\n  '*': [a]");
    site.write("dev/pillar/a.sls", "stage: dev");
    let (master, token) = (site.serve(), site.token("evil"));
    let ask =
        |token, name| master.post(token, "web1/pillar", &json!({"pillarenv": name}).to_string());
    assert_eq!(ask(&token, "dev").json(), json!({"stage": "dev"}));
    ask(&token, "acme").is(403, "not this tenant's");
    for name in ["dev/../acme", "ac*", ""] {
        ask(&token, name).is(400, "pillarenv");
    }
    ask(&site.token("fixed --minion web1"), "dev").is(403, "cannot choose");
}

#[test]
fn no_template_reaches_the_server_or_its_settings() {
    let site = Site::of_tenants(&[
        ("acme", "fixtures: {cmd.run: {hostname: fixed}}"),
        ("beta", "own: hunter2"),
    ]);
    site.configure_server(
        "allow: [commands, probes]\ncompany: Example\ngrants: {x: {secrets: {a: hunter2}}}",
    );
    let (master, token) = (site.serve(), site.token("acme"));
    let ask = |expression: &str| {
        site.write("acme/pillar/a.sls", site.expand(&format!("x: {{{{ {expression} | json }}}}")));
        master.pillar(&token)
    };
    for call in [
        "cmd.run']('touch @ROOT@/owned')",
        "file.read']('@ROOT@/master/master')",
        "environ.get']('PATH')",
        "user.info']('root')",
    ] {
        ask(&format!("salt['{call}")).is(422, "needs a machine");
    }
    assert!(!site.path("owned").exists());
    assert_eq!(ask("salt['cmd.run']('hostname')").json()["x"], "fixed");
    ask("opts").is(200, "Example").never_shows("hunter2").never_shows("beta").never_shows("audit");
    site.write(
        "acme/states/a.sls",
        "#!yaml|gpg\nx: |\n  -----BEGIN PGP MESSAGE-----\n\n  AAAA\n  -----END PGP MESSAGE-----\n",
    );
    master.post(&token, "web1/states", "{}").is(422, "decrypts only pillar");
}

#[test]
fn each_tenant_has_its_own_plugins_which_compile_outside_the_server() {
    let site = Site::of_tenants(&[("acme", ""), ("beta", "")]);
    site.write("probe.wasm", include_bytes!("../guests/probe.wasm"));
    site.on_master("plugin install probe.wasm --tenant acme").text();
    site.write("master/plugins/acme/bad.wasm", "not Wasm");
    let pin =
        json!({"format": 1, "kind": "renderer", "sha256": hostctl_store::sha256(b"not Wasm")});
    site.write("master/plugins/acme/bad.json", pin.to_string());
    let master =
        Master::start(site.with_remotes(site.hostctl("serve -c master --listen 127.0.0.1:0")));
    let ask = |tenant: &str, line: &str| {
        site.write(&format!("{tenant}/pillar/a.sls"), line);
        master.pillar(&site.token(tenant))
    };
    assert_eq!(ask("acme", "#!probe count").json(), json!({"renders": 1}));
    ask("beta", "#!probe count").is(422, "'probe' is not supported");
    ask("acme", "#!bad").is(422, "not a plugin that hostctl can load");
}

#[test]
fn git_trees_are_fetched_in_time_and_on_demand() {
    let git = "pillar_roots: {base: [{git: 'remote://NAME', rev: master, root: pillar}]}";
    let [timed, asked] = [("timed", ", share: {fetch_seconds: 1}"), ("asked", "")]
        .map(|(name, more)| git.replace("NAME", name) + more);
    let site = Site::of_tenants(&[("timed", &timed), ("asked", &asked)]);
    let commit = |more: &str| {
        for name in ["timed", "asked"] {
            site.write(&format!("{name}/pillar/a.sls"), format!("{WHOSE}{more}"));
            site.commit(name);
        }
    };
    commit("version: 1");
    let master =
        Master::start(site.with_remotes(site.hostctl("serve -c master --listen 127.0.0.1:0")));
    let [timed, asked] = ["timed", "asked"].map(|name| site.token(name));
    commit("version: 2");
    eventually("a fetch", || master.pillar(&timed).json()["version"] == 2);
    master.ask(&asked, "POST", "/v1/fetch", "").is(204, "");
    fs::rename(site.path("asked"), site.path("gone")).unwrap();
    master.ask(&asked, "POST", "/v1/fetch", "").is(502, "");
    assert_eq!(master.pillar(&asked).json()["version"], 2);
}
