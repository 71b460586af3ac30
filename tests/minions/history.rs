//! "Who failed last night?"

use serde_json::{Value, json};

use super::acme;
use super::simulated::run_of;
use crate::serve::eventually;
use crate::support::{Reply, Site};

fn minions(entries: &Value) -> Vec<&str> {
    entries.as_array().unwrap().iter().map(|entry| entry["minion"].as_str().unwrap()).collect()
}

#[test]
fn the_history_says_who_failed_and_why_and_who_never_reported() {
    let site = acme("");
    let master = site.serve_minions();
    let [mut good, mut bad, _silent] =
        ["good", "bad", "silent"].map(|id| master.minion(&site, id, json!({})));
    let jid = site.send("acme", "'*' state.apply");
    good.serve(run_of("fine", json!(true), ""));
    bad.serve(run_of("user-hunter2", json!(false), "no such user"));
    for minion in [&mut good, &mut bad] {
        minion.ask("_return", json!({"jid": "req", "fun": "state.apply", "fun_args": ["test=True"], "return": run_of("x", Value::Null, "")}));
    }
    let failed = site.operate("jobs list --outcome failed --since 1h --out json").json();
    assert_eq!(
        (minions(&failed), &failed[0]["reason"]),
        (vec!["bad"], &json!("user-hunter2 (a): no such user"))
    );
    assert_eq!(
        minions(&site.operate("runs --outcome missing --since 1h --out json").json()),
        ["silent"]
    );
    assert_eq!(minions(&site.operate("runs --minion bad --out json").json()), ["bad", "bad"]);
    assert_eq!(site.operate("jobs list --until 2001-01-01 --out json").json(), json!([]));
    let answers = site.operate(&format!("runner jobs.exit_success {jid} --out json")).json();
    assert_eq!(answers, json!({"bad": false, "good": true, "silent": false}));
    assert_eq!(
        site.operate("runner jobs.list_jobs --out json").json()[&jid]["Function"],
        "state.apply"
    );

    let token = site.token("acme");
    let last = master.get(&token, "/v1/runs");
    assert_eq!(
        (&last.json()[0]["succeeded"], &last.json()[1]["test"]),
        (&json!(false), &json!(true))
    );
    assert!(!last.body.contains("hunter2"));
    for gauge in [
        "connected_minions{tenant=\"acme\"} 3",
        "failed_runs{tenant=\"acme\"} 1",
        "drifted_minions{tenant=\"acme\"} 1",
    ] {
        master.get(&token, "/v1/metrics").is(200, gauge);
    }
}

#[test]
fn a_preview_never_hides_a_failed_run() {
    let site = Site::of_tenants(&[("acme", "")]);
    site.write("acme/states/bad.sls", "x: test.fail_without_changes");
    let (master, token) = (site.serve(), site.token("acme --minion web1"));
    let last_after = |arguments| {
        Reply::of(&mut site.applying_from(&master.url, &token, arguments));
        site.on_master("runs --out json").json()[0]["succeeded"].clone()
    };
    assert_eq!(["bad", "--test a", "a"].map(last_after), [false, false, true]);
    assert!(site.on_master("runs --outcome failed").text().contains("x (bad)"));
}

#[test]
fn a_command_that_only_reads_makes_no_database() {
    let site = Site::with(&[]);
    for line in ["runs", "token list", "token revoke x"] {
        Reply::of(&mut site.hostctl(line)).fails_with(&["there is no database", "-c"]);
    }
    assert!(!site.path("hostctl.db").exists());
}

#[test]
fn the_runs_of_the_first_format_enter_the_history_and_leave_it_in_time() {
    let site = Site::of_tenants(&[("acme", "keep_jobs_seconds: 60")]);
    let database = rusqlite::Connection::open(site.path("master/hostctl.db")).unwrap();
    database.execute_batch(include_str!("../serve/records-1.sql")).unwrap();
    let listed = || site.on_master("runs --outcome succeeded --out json").json();
    assert_eq!(
        (&listed()[0]["jid"], &listed()[0]["run"]["changed"]),
        (&json!("20261226120000000000"), &json!(2))
    );
    database.execute_batch("UPDATE hostctl_returns SET jid = '20010101000000000000'").unwrap();
    let _master = site.serve();
    eventually("the sweep", || listed() == json!([]));
    assert_eq!(site.on_master("runs --out json").json()[0]["changed"], 2);
}
