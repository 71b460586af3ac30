//! What a minion gets, and what one that lies does not.

use std::io::{Read, Write};
use std::net::TcpStream;

use hostctl_value::map;
use hostctl_wire::{BAD_LOAD, Transport, WireError};
use serde_json::json;

use super::acme;
use super::simulated::{Connection, KEYS, Minion, to_map};
use crate::serve::eventually;

#[test]
fn one_port_serves_pillar_files_and_jobs_on_both_transports() {
    let site = acme("");
    site.write("acme/states/empty/.keep/x", "");
    site.link("acme/states/link.sls", "a.sls");
    let master = site.serve_minions();
    for (id, transport) in [("one", Transport::ZeroMq), ("two", Transport::Tcp)] {
        let mut minion = Minion::over(transport, master.port_of("acme"), id);
        let asked = json!({"grains": {"id": "another"}, "pillar_override": {"x": 1}});
        assert_eq!(minion.pillar(asked).unwrap(), json!({"tenant": "acme", "id": id, "x": 1}));
        assert_eq!(minion.ask("_master_opts", json!({}))["file_roots"], json!({"base": []}));
        assert_eq!(
            minion.ask("_file_list", json!({"saltenv": "base", "prefix": "a"})),
            json!(["a.sls"])
        );
        assert_eq!(
            minion.ask("_dir_list", json!({"saltenv": "base"})),
            json!([".", "empty", "empty/.keep"])
        );
        assert_eq!(
            minion.ask("_symlink_list", json!({"saltenv": "base"})),
            json!({"link.sls": "a.sls"})
        );
        let piece = minion
            .ask("_serve_file", json!({"saltenv": "x", "path": "|a.sls?saltenv=base", "loc": 0}));
        assert_eq!(piece, json!({"data": "state-of-acme: test.nop", "dest": "a.sls"}));
        minion.subscribe(&site, "acme");
        let [first, second] =
            [(); 2].map(|()| (site.send("acme", &format!("{id} test.arg 1 a=b")), minion.job()).1);
        assert_eq!(first["arg"], json!([1, {"a": "b", "__kwarg__": true}]));
        assert!(first["serial"].as_i64().unwrap() < second["serial"].as_i64().unwrap());
    }
}

#[test]
fn only_a_sign_in_is_taken_in_the_clear_and_version_2_is_refused() {
    let site = acme("");
    let master = site.serve_minions();
    let mut minion = Minion::signed_in(master.port_of("acme"), "web1");
    let mut old = minion.session.envelope("_file_envs", map! {}).0.as_map().unwrap().clone();
    old.insert("version", 2);
    let clear = to_map(&json!({"enc": "clear", "version": 3, "load": {"cmd": "_file_envs"}}));
    for (envelope, cause) in [(clear, "only a sign-in may be in the clear"), (old, "version 2")] {
        assert!(
            Connection::to(master.port_of("acme"), Transport::ZeroMq)
                .send(&envelope.into())
                .is_err()
        );
        eventually("a warning", || master.said().contains(cause));
    }
    for command in ["publish", "revoke_auth", "_syndic_return"] {
        assert_eq!(
            minion.ask(command, json!({"tgt": "*", "fun": "test.ping", "arg": []})),
            json!({})
        );
        eventually("a warning", || {
            master.said().contains(&format!("{command}, which is not supported"))
        });
    }
    for (command, setting) in [("minion_pub", "'peer'"), ("minion_runner", "'peer_run'")] {
        let job = json!({"tgt": "*", "fun": "test.ping", "arg": []});
        assert_eq!(minion.ask(command, job), json!({}));
        eventually("a warning", || master.said().contains(&format!("{setting} does not allow it")));
    }
    assert_eq!(minion.ask("_file_recv", json!({"path": ["x"], "loc": 0, "data": "x"})), false);
    assert_eq!(site.operate("jobs list --out json").json(), json!([]));
}

#[test]
fn a_minion_that_lies_about_its_id_gets_nothing() {
    let site = acme("");
    let master = site.serve_minions();
    let [mut liar, _] = ["web1", "db1"].map(|id| Minion::signed_in(master.port_of("acme"), id));
    assert!(matches!(liar.pillar(json!({"id": "db1"})), Err(WireError::SignInAgain)));
    liar.session.id = "db1".into();
    assert!(matches!(liar.pillar(json!({})), Err(WireError::SignInAgain)));
    liar.session.id = "web1".into();
    liar.session.token = KEYS[1].sign_x931(b"salt").unwrap();
    assert!(matches!(liar.try_to_ask("_file_envs", json!({})), Err(WireError::SignInAgain)));
}

#[test]
fn a_replay_gets_nothing_and_changes_nothing() {
    let site = acme("");
    let master = site.serve_minions();
    let mut minion = Minion::signed_in(master.port_of("acme"), "web1");
    let mut answers = |command, count| {
        let (envelope, _) = minion.session.envelope(command, map! {});
        (0..count).filter(|_| minion.connection.send(&envelope).unwrap() != BAD_LOAD.into()).count()
    };
    assert_eq!((answers("_file_envs", 3), answers("_pillar", 6)), (1, 4));
    assert!(matches!(
        minion.try_to_ask("_file_envs", json!({"ts": 1000})),
        Err(WireError::SignInAgain)
    ));

    let (old, _) = minion.session.envelope("_mine", to_map(&json!({"data": {"f": "old"}})));
    minion.connection.send(&old).unwrap();
    minion.ask("_mine", json!({"data": {"f": "new"}}));
    drop(master);
    let master = site.serve_minions();
    Connection::to(master.port_of("acme"), Transport::Tcp).send(&old).unwrap();
    assert_eq!(site.operate("runner mine.get '*' f --out json").json(), json!({"web1": "new"}));
}

#[test]
fn no_path_leaves_the_state_root() {
    let site = acme("");
    site.link("acme/states/out", "../pillar");
    site.write("acme/states/.git/config", "x");
    let master = site.serve_minions();
    let mut minion = Minion::signed_in(master.port_of("acme"), "web1");
    let absolute = site.path("acme/pillar/a.sls").display().to_string();
    let paths = [
        "../pillar/a.sls",
        "|../pillar/a.sls",
        "x//..//../pillar/a.sls",
        "out/a.sls",
        ".git/config",
        "a.sls?saltenv=../pillar",
        &absolute,
    ];
    for path in paths {
        let fields = json!({"saltenv": "base", "path": path, "loc": 0});
        assert_eq!(minion.ask("_file_hash", fields.clone()), "", "{path}");
        assert_eq!(minion.ask("_file_find", fields.clone())["path"], "", "{path}");
        assert_eq!(minion.ask("_serve_file", fields), json!({"data": "", "dest": ""}), "{path}");
    }
    assert_eq!(minion.ask("_file_list", json!({"saltenv": "base"})), json!(["a.sls", "top.sls"]));
    assert_eq!(
        minion.ask("_file_list", json!({"saltenv": "base", "prefix": "../pillar/a"})),
        json!([])
    );
    for asked in [json!({"pillarenv": "../x"}), json!({"ext": {"cmd_yaml": "true"}})] {
        let pillar = minion.pillar(asked).unwrap();
        assert_eq!(pillar.as_object().unwrap().keys().collect::<Vec<_>>(), ["_errors"]);
    }
    let request = hostctl_wire::SignIn::new("../web1", KEYS[0].public());
    assert!(minion.connection.offer(&request, &KEYS[0]).is_err());
}

#[test]
fn a_download_has_one_version_of_its_file_or_fails() {
    let (site, size) = (acme(""), (1 << 20) + 3);
    site.write("acme/states/big", "a".repeat(size));
    let master = site.serve_minions();
    let mut minion = Minion::signed_in(master.port_of("acme"), "web1");
    let mut piece = |offset| {
        minion.try_to_ask("_serve_file", json!({"saltenv": "base", "path": "big", "loc": offset}))
    };
    assert!(piece(5).is_err());
    piece(0).unwrap();
    site.write("acme/states/new", "b".repeat(size + 9));
    std::fs::rename(site.path("acme/states/new"), site.path("acme/states/big")).unwrap();
    assert_eq!(piece(1 << 20).unwrap()["data"], "aaa");
    assert_eq!(piece(size).unwrap()["data"], "");
    piece(0).unwrap();
    site.write("acme/states/big", "c");
    assert!(matches!(piece(1 << 20), Err(WireError::SignInAgain)));
}

#[test]
fn a_failed_pillar_tells_its_minion_only_the_place_and_runs_no_command() {
    let site = acme("");
    site.write("acme/pillar/a.sls", "password: hunter2\nx: {{ salt['cmd.run']('touch ran') }}");
    let master = site.serve_minions();
    let pillar = Minion::signed_in(master.port_of("acme"), "web1").pillar(json!({})).unwrap();
    assert_eq!(
        pillar,
        json!({"_errors": ["the pillar does not compile at acme/pillar/a.sls:2; the master's log says why"]})
    );
    assert!(!site.path("ran").exists());
}

#[test]
fn bad_input_ends_only_its_own_connection() {
    let site = acme("");
    let master = site.serve_minions();
    let mut minion = Minion::signed_in(master.port_of("acme"), "web1");
    let greeting = [&b"\xff\0\0\0\0\0\0\0\0\x7f\x03\0NULL"[..], &[0; 48]].concat();
    for input in [
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        b"\x82\xa4body\xdb\x7f\xff\xff\xff".to_vec(),
        [&b"\x82\xa4head\xc0\xa4body"[..], &[0x91; 999], b"\xc0"].concat(),
        [&greeting[..], b"\x02\x7f\xff\xff\xff\xff\xff\xff\xff"].concat(),
        [&greeting[..], &b"\x01\x00".repeat(9)].concat(),
    ] {
        let mut stream = TcpStream::connect(("127.0.0.1", master.port_of("acme"))).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
        stream.write_all(&input).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    assert_eq!(minion.ask("_file_envs", json!({})), json!(["base"]));
}

#[test]
fn an_event_has_its_senders_id_and_never_a_tag_of_the_masters() {
    let site = acme("");
    let master = site.serve_minions();
    let mut minion = Minion::signed_in(master.port_of("acme"), "web1");
    let events = site.watch("acme", "--count 2");
    for tag in [
        "salt/auth",
        "salt/key",
        "salt/job/1/ret/db1",
        "salt/job/1/new",
        "salt/minion/db1/start",
        "salt/beacon/db1/x",
    ] {
        minion.fire(tag, json!({}));
    }
    minion.ask(
        "_minion_event",
        json!({"events": [{"tag": "salt/beacon/web1/load", "data": {"id": "db1"}}]}),
    );
    minion.fire("own/tag", json!({"a": 1}));
    let events = events.reply().lines();
    assert_eq!(
        (&events[0]["tag"], &events[0]["data"]["id"]),
        (&json!("salt/beacon/web1/load"), &json!("web1"))
    );
    assert_eq!(
        (&events[1]["data"]["data"], &events[1]["data"]["id"]),
        (&json!({"a": 1}), &json!("web1"))
    );
    assert!(events[1]["data"].get("tok").is_none());
}

#[test]
fn the_mine_honours_allow_tgt_and_takes_no_pattern_of_pillar() {
    let site = acme("");
    let master = site.serve_minions();
    let [mut web, mut db, mut serial] =
        ["web1", "db1", "serial"].map(|id| master.minion(&site, id, json!({})));
    let guarded = json!({"__saltmine_acl__": 1, "__data__": "secret", "allow_tgt": "db*"});
    web.ask("_mine", json!({"data": {"ip": "10.0.0.1", "key": guarded}}));
    serial.ask("_mine", json!({"data": {"ip": "10.0.0.2"}}));
    let query = |kind, target, function| json!({"tgt_type": kind, "tgt": target, "fun": function});
    assert_eq!(
        db.ask("_mine_get", query("glob", "web*", "ip,key")),
        json!({"ip": {"web1": "10.0.0.1"}, "key": {"web1": "secret"}})
    );
    assert_eq!(serial.ask("_mine_get", query("glob", "*", "key")), json!({}));
    assert_eq!(
        db.ask("_mine_get", query("pillar", "tenant:acme", "ip")),
        json!({"web1": "10.0.0.1"})
    );
    for (kind, guess) in
        [("pillar", "tenant:a*"), ("pillar_pcre", "tenant:a."), ("compound", "J@tenant:a.")]
    {
        assert_eq!(db.ask("_mine_get", query(kind, guess, "ip")), json!({}));
    }
    web.ask("_mine_delete", json!({"fun": "ip"}));
    assert_eq!(
        site.operate("runner cache.mine web1 --out json").json(),
        json!({"web1": {"key": "secret"}})
    );
}
