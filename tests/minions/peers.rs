//! `peer` and `peer_run`, by which a minion has the master send a job or call a runner.

use serde_json::{Value, json};

use super::acme;
use crate::serve::eventually;

fn job(target: &str, function: &str) -> Value {
    json!({"tgt": target, "tgt_type": "glob", "fun": function, "arg": [], "ret": ""})
}

#[test]
fn a_peers_job_names_its_asker_and_only_the_asker_reads_its_returns() {
    let site = acme("peer: {'.*': [test.echo]}");
    let master = site.serve_minions();
    let [mut web, mut db] = ["web1", "db1"].map(|id| master.minion(&site, id, json!({})));
    let mut wanted = job("db*", "test.echo");
    wanted["arg"] = json!(["7", "a=b", "__pub_id=db1", {"__kwarg__": true, "__pub_id": "db1"}]);
    let sent = web.ask("minion_pub", wanted);
    assert_eq!(sent["minions"], json!(["db1"]));
    let returns = json!({"jid": sent["jid"]});
    assert_eq!(web.ask("pub_ret", returns.clone()), json!({}));
    let received = db.serve(json!("said"));
    assert_eq!(received["id"], "web1");
    assert_eq!(received["arg"], json!([7, {"a": "b", "__kwarg__": true}]));
    assert_eq!(web.ask("pub_ret", returns.clone()), json!({"db1": {"ret": "said"}}));
    assert_eq!(db.ask("pub_ret", returns), json!({}));
    let operators = site.send("acme", "db1 test.ping");
    assert_eq!(db.serve(json!(true))["id"], Value::Null);
    assert_eq!(web.ask("pub_ret", json!({"jid": operators})), json!({}));
    assert!(site.read("audit.log").contains(r#""sender":"peer:web1""#));
}

#[test]
fn a_peer_gets_no_more_than_one_rule_allows() {
    let site = acme("peer: {web: ['pub', {'db*': [test.echo]}, {'web*': [test.echo, cmd.run]}]}");
    let master = site.serve_minions();
    let [mut web, mut db] = ["web1", "db1"].map(|id| master.minion(&site, id, json!({})));
    assert_eq!(db.ask("minion_pub", job("db1", "test.echo")), json!({}));
    for (target, function) in
        [("db1", "test.ping"), ("db1", "cmd.run"), ("*", "test.echo"), ("db1", "publish.publish")]
    {
        assert_eq!(web.ask("minion_pub", job(target, function)), json!({}), "{target} {function}");
    }
    eventually("a warning", || {
        master.said().contains("'web1' asked for cmd.run, which is refused")
    });
    let mut by_pillar = job("id:db*", "test.echo");
    by_pillar["tgt_type"] = "pillar".into();
    assert_eq!(web.ask("minion_pub", by_pillar.clone()), json!({}));
    by_pillar["tgt"] = "id:db1".into();
    assert_eq!(web.ask("minion_pub", by_pillar)["minions"], json!(["db1"]));
    assert_eq!(db.job()["fun"], "test.echo");
}

#[test]
fn a_peer_calls_only_the_runners_of_peer_run() {
    let site = acme("peer_run: {db1: [match.compound_matches]}");
    let master = site.serve_minions();
    let [mut web, mut db] = ["web1", "db1"].map(|id| master.minion(&site, id, json!({"own": id})));
    let matches = |id| json!({"fun": "match.compound_matches", "arg": ["G@own:web*", id]});
    assert_eq!(db.ask("minion_runner", matches("web1")), json!({"res": "web1"}));
    assert_eq!(db.ask("minion_runner", matches("db1")), json!({"res": false}));
    assert_eq!(web.ask("minion_runner", matches("web1")), json!({}));
    assert_eq!(db.ask("minion_runner", json!({"fun": "cache.pillar", "arg": []})), json!({}));
}

#[test]
fn a_rule_that_cannot_be_kept_stops_the_start() {
    for (setting, problem) in [
        ("peer: {a: [{b: [{test.echo: {args: [x]}}]}]}", "limits a function's arguments"),
        ("peer: {'(': [a]}", "not a regular expression"),
        ("peer_run: [a]", "must map a pattern of ids"),
    ] {
        acme(setting).on_master("serve --salt-minions --listen 127.0.0.1:0").fails_with(&[problem]);
    }
}
