//! `exec`, and who may use it.

use hostctl_wire::open_job;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::acme;
use super::simulated::Minion;
use crate::serve::eventually;
use crate::support::Reply;

#[test]
fn each_kind_of_target_selects_on_the_master() {
    let site = acme("nodegroups: {front: 'G@role:web and not web2'}");
    let master = site.serve_minions();
    for (id, role, address) in
        [("web1", "web", "10.0.0.1"), ("web2", "web", "10.0.1.1"), ("db1", "db", "10.0.0.2")]
    {
        Minion::signed_in(master.port_of("acme"), id)
            .pillar(json!({"grains": {"role": role, "ipv4": [address]}}))
            .unwrap();
    }
    for (target, ids) in [
        ("'web*'", "web1 web2"),
        ("-E '.*1'", "db1 web1"),
        ("-L db1,nobody", "db1"),
        ("-G role:db", "db1"),
        ("-P 'role:w.b'", "web1 web2"),
        ("-I 'id:db*'", "db1"),
        ("-J id:web.", "web1 web2"),
        ("-S 10.0.0.0/24", "db1 web1"),
        ("-N front", "web1"),
        ("-C 'I@tenant:acme and not ( N@front )'", "db1 web2"),
    ] {
        let found = site.operate(&format!("exec {target} --preview-target --out json")).json();
        assert_eq!(found, json!(ids.split(' ').collect::<Vec<_>>()), "{target}");
    }
    site.operate("exec -N back test.ping").fails_with(&["no nodegroup 'back'"]);
    site.operate("exec '*' test.ping,test.echo").fails_with(&["one function"]);
    assert_eq!(site.operate("exec nobody test.ping").status, Some(2));
    let checked = site
        .operate("render --root pillar --inventory @master --limit G@role:db --out json")
        .json();
    assert_eq!(checked, json!({"db1": {"tenant": "acme", "id": "db1"}}));
}

#[test]
fn a_job_reaches_only_its_targets_and_only_they_can_answer_once() {
    let site = acme("sign_pub_messages: true");
    let master = site.serve_minions();
    let [mut web, mut db] = ["web1", "db1"].map(|id| master.minion(&site, id, json!({})));
    // ZeroMQ takes a subscriber's word for its id.
    let mut false_one = Minion::signed_in(master.port_of("acme"), "db1");
    false_one.session.id = "web1".into();
    false_one.subscribe(&site, "acme");
    let jid = site.send("acme", "web1 cmd.run secret");
    let (job, overheard) = (web.job(), false_one.sealed_job());
    assert!(open_job(&overheard, &db.session.grant.publish_key, None).is_err());
    open_job(&overheard, &web.session.grant.publish_key, Some(&web.session.master)).unwrap();
    site.send("acme", "db1 test.ping");
    assert_eq!(db.job()["fun"], "test.ping");
    db.ask(
        "_return",
        json!({"jid": jid, "fun": "cmd.run", "return": "false", "resource_id": "web1"}),
    );
    web.answer(&job, json!("first"), 0);
    web.answer(&job, json!("second"), 0);
    assert_eq!(
        site.operate(&format!("jobs show {jid} --out json")).json(),
        json!({"web1": "first"})
    );
}

#[test]
fn exec_waits_for_a_minion_that_is_busy_and_names_one_that_is_silent() {
    let site = acme("gather_job_timeout: 5");
    let master = site.serve_minions();
    let [mut slow, _silent] = ["slow", "silent"].map(|id| master.minion(&site, id, json!({})));
    let exec = site.begin("acme", "exec '*' test.sleep --timeout 1");
    let job = slow.job();
    let question = slow.any_job();
    assert_eq!((&question["fun"], &question["arg"][0]), (&json!("saltutil.find_job"), &job["jid"]));
    slow.answer(&question, json!({"jid": job["jid"]}), 0);
    slow.any_job();
    slow.answer(&job, json!(true), 0);
    let reply = exec.reply();
    assert_eq!(
        (reply.status, &*reply.stdout),
        (Some(1), "silent:\n    Minion did not return. [No response]\nslow:\n    True\n")
    );
    assert!(!site.operate("jobs list").text().contains("find_job"));
}

#[test]
fn a_batch_slides_and_failhard_stops_it() {
    let site = acme("");
    let master = site.serve_minions();
    let [mut a, mut b, mut c] = ["a", "b", "c"].map(|id| master.minion(&site, id, json!({})));
    let exec = site.begin("acme", "exec '*' test.echo --batch 2 --timeout 600 --out json");
    let (slow, quick) = (a.job(), b.job());
    assert!(!site.operate("jobs list --minion c").text().contains("test.echo"));
    b.answer(&quick, json!(2), 0);
    c.serve(json!(3));
    a.answer(&slow, json!(1), 0);
    assert_eq!(exec.reply().json(), json!({"a": 1, "b": 2, "c": 3}));

    let exec = site.begin("acme", "exec '*' cmd.run --batch 34% --failhard --timeout 600");
    let job = a.job();
    a.answer(&job, json!("no"), 3);
    let reply = exec.reply();
    assert_eq!((reply.status, reply.stderr.matches("never started").count()), (Some(1), 2));
}

#[test]
fn a_restart_loses_no_return_and_sends_no_job_again() {
    let site = acme("");
    let master = site.serve_minions();
    let [mut early, mut late] = ["early", "late"].map(|id| master.minion(&site, id, json!({})));
    let exec = site.begin("acme", "exec '*' cmd.run --timeout 600 --out json --verbose");
    early.serve(json!(1));
    let job = late.job();
    // The audit log has the request once its answer has begun.
    eventually("the wait", || site.read("audit.log").contains("/returns"));
    master.signal(Signal::KILL);
    drop(master);
    let master = site.serve_minions();
    let mut late = master.minion(&site, "late", json!({}));
    late.answer(&job, json!(2), 0);
    assert_eq!(exec.reply().json(), json!({"early": 1, "late": 2}));
    site.send("acme", "late test.next");
    assert_eq!(late.job()["fun"], "test.next");
}

#[test]
fn only_an_operators_token_runs_jobs_and_only_within_its_limits() {
    let site = acme("");
    let database = rusqlite::Connection::open(site.path("master/hostctl.db")).unwrap();
    database.execute_batch(include_str!("../serve/records-1.sql")).unwrap();
    let master = site.serve_minions();
    let [mut web, _db] = ["web1", "db1"].map(|id| master.minion(&site, id, json!({})));
    let remote = |token: &str, line: &str| {
        Reply::of(
            site.hostctl(&format!("{line} --server {}", master.url)).env("HOSTCTL_TOKEN", token),
        )
    };
    let [whole, limited] = ["", "--target web* --function test.*"]
        .map(|limits| site.token(&format!("acme --operator {limits}")));
    let managing = ["key list", "events", "runner manage.up"];
    for token in ["hostctl_first".into(), site.token("acme"), site.token("acme --minion web1")] {
        for line in managing.iter().chain(&["exec web1 test.ping", "jobs list"]) {
            remote(&token, line).fails_with(&["403", "an operator's token"]);
        }
        master
            .ask(&token, "POST", "/v1/keys", r#"{"action": "delete", "minions": ["web1"]}"#)
            .is(403, "operator");
    }
    managing.iter().for_each(|line| _ = remote(&limited, line).fails_with(&["403", "no --target"]));
    remote(&limited, "exec * test.ping").fails_with(&["outside the token's 'web*'"]);
    remote(&limited, "exec web1 cmd.run id").fails_with(&["may not call cmd.run"]);
    remote(&limited, "exec -C I@id:w* test.ping").fails_with(&["by pillar"]);
    master.pillar(&limited).is(403, "only for keys");

    let others = site.send("acme", "db1 test.ping");
    remote(&limited, &format!("jobs show {others}")).fails_with(&["no such job"]);
    remote(&whole, &format!("jobs show {others}")).text();
    remote(&limited, "exec web* test.echo hunter2 --async").text();
    let job = web.serve(json!("hunter2"));
    assert_eq!(remote(&limited, "jobs list --out json").json().as_array().unwrap().len(), 1);
    let sender =
        format!("token:{}", master.get(&limited, "/v1/token").json()["id"].as_str().unwrap());
    let is_audited = |line: Value| {
        line["jid"] == job["jid"] && line["sender"] == *sender && line["function"] == "test.echo"
    };
    eventually("the audit", || {
        site.read("audit.log").lines().flat_map(serde_json::from_str).any(is_audited)
    });
    assert!(!site.read("audit.log").contains("hunter2"));
}
