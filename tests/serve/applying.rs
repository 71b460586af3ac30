//! `apply --server`.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::json;

use super::Master;
use crate::mock::Server;
use crate::support::{Reply, Site};

const STATES: &str = "
{% from 'lib.jinja' import greeting %}
@ROOT@/out/text:
  file.managed: [source: 'salt://text.j2', template: jinja, makedirs: true, context: {word: {{ greeting }}}]
@ROOT@/out/tree:
  file.recurse: [source: 'salt://tree', keep_symlinks: true, include_empty: true, file_mode: keep, dir_mode: 755]
";

fn site(settings: &str) -> Site {
    let site = Site::of_tenants(&[("acme", settings)]);
    site.write("acme/states/a.sls", site.expand(STATES));
    site.write("acme/states/lib.jinja", "{% set greeting = 'hello' %}");
    site.write(
        "acme/states/text.j2",
        "{{ word }} {{ pillar.id }} {{ pillar[1] }} {{ salt['file.directory_exists']('/etc') }}",
    );
    site.write("acme/pillar/a.sls", "id: {{ grains.id }}\n1: one");
    site.write("acme/states/tree/run", b"\xff");
    site.chmod("acme/states/tree/run", 0o750);
    site.link("acme/states/tree/link", "run");
    std::fs::create_dir(site.path("acme/states/tree/empty")).unwrap();
    site
}

/// Passes requests on, and cuts off each connection's answers after as many bytes as `limit` says.
fn cutting(master: &Master, limit: impl Fn() -> u64 + Send + Sync + 'static) -> Server {
    let address = master.address().to_owned();
    Server::raw(move |client, _| {
        let upstream = TcpStream::connect(&address)?;
        thread::scope(|scope| {
            scope.spawn(|| {
                (io::copy(&mut &client, &mut &upstream), upstream.shutdown(Shutdown::Both))
            });
            _ = io::copy(&mut (&upstream).take(limit()), &mut &client);
            (&client).flush().and(client.shutdown(Shutdown::Both))
        })
    })
}

#[test]
fn a_minion_renders_and_applies_its_own_states_and_reports() {
    let site = site("");
    let (master, token) = (site.serve(), site.token("acme --minion db7"));
    let apply = |flags| Reply::of(&mut site.applying_from(&master.url, &token, flags));
    assert_eq!([apply("--test").letters(), apply("").letters()], ["pp", "cc"]);
    assert_eq!(site.read("out/text"), "hello db7 one True");
    assert_eq!(
        json!(site.snapshot("out/tree")),
        json!({"empty": "dir 0755", "link": "link run", "run": "file 0750 \u{fffd}"})
    );
    let run = &site.on_master("runs --out json").json()[0];
    assert_eq!(
        json!([run["tenant"], run["minion"], run["succeeded"], run["changed"]]),
        json!(["acme", "db7", true, 2])
    );

    let downloads = || site.read("audit.log").matches("/v1/files").count();
    let before = downloads();
    site.write("acme/states/b.sls", "boom: {cmd.run: [name: 'echo hunter2; false']}");
    assert_eq!(apply("a,b").letters(), "ssf");
    assert_eq!(downloads(), before + 1);
    let failure = r#""failures":[{"id":"boom","sls":"b"}]"#;
    master.get(&site.token("acme"), "/v1/runs").is(200, failure).never_shows("hunter2");
    apply("--id web1").fails_with(&["that of 'db7'"]);
}

#[test]
fn a_report_holds_no_id_and_no_error_that_was_made_from_pillar() {
    let site = site("");
    site.write("acme/pillar/a.sls", "password: hunter2");
    let (master, token) = (site.serve(), site.token("acme"));
    for (state, kept) in [("cmd.run", r#""id":"(b.sls:1)""#), ("cmd.rnu", "the state ... at ")] {
        site.write(
            "acme/states/b.sls",
            format!("false {{{{ pillar.password | upper }}}}: {state}"),
        );
        Reply::of(&mut site.applying_from(&master.url, &token, "b"));
        master.get(&token, "/v1/runs").is(200, kept).never_shows("HUNTER2");
    }
}

#[test]
fn the_trees_settings_and_trusted_facts_reach_the_minion() {
    let site = site(
        "state_top: other.sls, nodegroups: {front: 'G@role:web'}, ext_pillar: [{cmd_yaml: 'cat @ROOT@/facts', trusted: [role]}]",
    );
    site.write("facts", "role: web");
    site.write("grains.json", r#"{"id": "web1", "role": "db"}"#);
    site.write("acme/states/other.sls", "base:\n  'N@front': [b]\n  'G@role:db': [a]");
    site.write("acme/states/b.sls", "'{{ grains.role }} {{ pillar.given }}': test.nop");
    let master = site.serve();
    let reply = Reply::of(&mut site.applying_from(
        &master.url,
        &site.token("acme"),
        r#"--pillar {"given":1}"#,
    ));
    assert_eq!(reply.states().iter().map(|state| &state["__id__"]).collect::<Vec<_>>(), ["web 1"]);
}

#[test]
fn nothing_is_applied_from_a_part_of_an_answer_and_a_retry_mends_it() {
    let site = site("");
    site.write("acme/states/lib.jinja", "{% set greeting = 'hello' %}".repeat(4000));
    let (master, token) = (site.serve(), site.token("acme"));
    for limit in [0, 600, 50_000] {
        let proxy = cutting(&master, move || limit);
        Reply::of(&mut site.applying_from(&proxy.url, &token, "--retries 0"))
            .fails_with(&["server"]);
        assert!(!site.path("out").exists());
    }
    let connections = AtomicUsize::new(0);
    let proxy = cutting(&master, move || {
        if connections.fetch_add(1, Ordering::Relaxed) < 2 { 600 } else { u64::MAX }
    });
    let reply = Reply::of(&mut site.applying_from(&proxy.url, &token, ""));
    assert!(reply.letters() == "cc" && reply.stderr.contains("trying again"), "{reply:?}");
}

#[test]
fn a_failed_pillar_stops_the_run_and_is_reported() {
    let site = site("");
    site.write("acme/pillar/a.sls", "{{ nope }}");
    let (master, token) = (site.serve(), site.token("acme --minion web1"));
    Reply::of(&mut site.applying_from(&master.url, &token, ""))
        .fails_with(&["pillar does not compile", "a.sls:1"]);
    assert!(!site.path("out").exists());
    master.get(&token, "/v1/minions/web1/run").is(200, "pillar does not compile");
}

#[test]
fn a_damaged_cache_is_fetched_again_and_a_changed_file_is_a_conflict() {
    let site = site("");
    let (master, token) = (site.serve(), site.token("acme"));
    let apply = || Reply::of(&mut site.applying_from(&master.url, &token, "")).letters();
    assert_eq!(apply(), "cc");
    let digest = hostctl_store::sha256(b"\xff");
    site.write(&format!("minion-cache/hostctl/files/{digest}"), "damaged");
    site.write("acme/states/unused", "unused");
    assert_eq!(apply(), "ss");
    let unused = format!("minion-cache/hostctl/files/{}", hostctl_store::sha256(b"unused"));
    assert!(!site.path(&unused).exists());
    master.get(&token, &format!("/v1/files?path=top.sls&sha256={digest}")).is(409, "");
}

#[test]
fn a_file_larger_than_one_answer_arrives_whole() {
    let site = Site::of_tenants(&[("acme", "")]);
    let content: Vec<_> = (0..70 << 20).map(|index: u32| (index % 251) as u8).collect();
    site.write("acme/states/big", &content);
    site.write(
        "acme/states/a.sls",
        site.expand("@ROOT@/copy: {file.managed: [source: 'salt://big']}"),
    );
    let master = site.serve();
    Reply::of(&mut site.applying_from(&master.url, &site.token("acme"), "")).is("c");
    assert!(std::fs::read(site.path("copy")).unwrap() == content);
}
