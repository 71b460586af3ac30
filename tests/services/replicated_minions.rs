//! Two masters of Salt's minions, on one PostgreSQL database.

use hostctl_wire::{PrivateKey, Transport, WireError};
use rustix::process::Signal;
use serde_json::json;

use super::{postgres, setting};
use crate::minions::acme;
use crate::minions::simulated::{Connection, Minion};
use crate::serve::{Master, eventually};

#[test]
#[ignore = "needs servers"]
fn replicas_share_keys_sessions_jobs_the_mine_and_events_and_one_may_die() {
    postgres("minions", "");
    let site = acme("reactor: [{go: ['salt://react.sls']}]");
    site.write("acme/states/react.sls", "x: {local.test.reaction: [{tgt: web1}]}");
    let configure = |socket: &str| {
        let port = setting("POSTGRES_PORT");
        let database = format!(
            "{{driver: postgres, host: 127.0.0.1, port: {port}, user: minions, password: hunter2, database: minions}}"
        );
        site.configure_server(&format!("serve: {{socket: {socket}, database: {database}}}"));
    };
    configure("first.sock");
    site.on_master("serve --salt-minions --listen 127.0.0.1:0")
        .fails_with(&["master.pem", "each replica needs the same"]);
    site.write("master/pki/acme/master.pem", PrivateKey::generate().unwrap());
    let first = site.serve_minions();
    configure("second.sock");
    let second = site.serve_minions();
    let connect = |master: &Master| Connection::to(master.port_of("acme"), Transport::ZeroMq);

    // It signs in at the first and gets its jobs there. The operator is at the second.
    let mut minion = first.minion(&site, "web1", json!({"role": "web"}));
    let events = site.watch("acme", "go --count 1");
    let long = "x".repeat(20_000);
    minion.fire("go", json!({"long": long}));
    assert_eq!(events.reply().lines()[0]["data"]["data"]["long"], long);
    assert_eq!(minion.job()["fun"], "test.reaction");
    minion.ask("_mine", json!({"data": {"ip": "10.0.0.1"}}));
    let exec = site.begin("acme", "exec -G role:web test.echo --out json");
    assert_eq!(minion.serve(json!("through the first"))["fun"], "test.echo");
    assert_eq!(exec.reply().json(), json!({"web1": "through the first"}));

    let mut deleted = Minion::signed_in(first.port_of("acme"), "web2");
    site.operate("key delete web2 --yes").text();
    let is_refused =
        std::sync::Mutex::new(|| matches!(deleted.pillar(json!({})), Err(WireError::SignInAgain)));
    eventually("the end of its session", || is_refused.lock().unwrap()());

    let exec = site.begin("acme", "exec web1 cmd.run --timeout 600 --out json");
    let job = minion.job();
    first.signal(Signal::KILL);
    minion.connection = connect(&second);
    assert_eq!(
        minion.ask("_mine_get", json!({"tgt": "*", "fun": "ip"})),
        json!({"web1": "10.0.0.1"})
    );
    minion.answer(&job, json!("through the second"), 0);
    assert_eq!(exec.reply().json(), json!({"web1": "through the second"}));
    minion.session.grant.publish_port =
        Minion::signed_in(second.port_of("acme"), "web1").session.grant.publish_port;
    minion.subscribe(&site, "acme");
    site.send("acme", "web1 test.next");
    assert_eq!(minion.job()["fun"], "test.next");
    assert_eq!(
        site.operate("jobs list --outcome succeeded --since 1h --out json")
            .json()
            .as_array()
            .unwrap()
            .len(),
        2
    );
}
