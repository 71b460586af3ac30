//! Keys: an operator's decisions, Salt's autosign settings, and an existing `pki_dir`.

use hostctl_wire::{Admission, SignIn, Transport, WireError};
use serde_json::json;

use super::simulated::{Connection, KEYS, Minion, offer, to_map};
use super::{PORTS, acme};
use crate::support::{HOSTCTL, Reply, Site};

fn manual(settings: &str) -> Site {
    Site::of_tenants(&[("acme", &format!("{PORTS}, {settings}"))])
}

#[test]
fn a_key_waits_for_its_operator_and_keeps_its_id() {
    let site = manual("max_pending_keys: 2");
    let master = site.serve_minions();
    let offer = |id, key: usize| offer(master.port_of("acme"), id, &KEYS[key]);
    assert_eq!(
        [offer("web1", 0), offer("db1", 0), offer("third", 0)],
        ["pending", "pending", "full"]
    );
    site.operate("key accept web1").fails_with(&[&KEYS[0].public().fingerprint(), "--yes"]);
    assert_eq!(site.operate("key accept 'web*' --yes").text(), "accepted web1");
    site.operate("key reject db1 --yes").text();
    site.operate("key accept db1 --yes").fails_with(&["no such key"]);
    assert_eq!(
        [offer("web1", 0), offer("web1", 1), offer("db1", 0)],
        ["accepted", "rejected", "rejected"]
    );
    let listed = json!({"minions": ["web1"], "minions_denied": ["web1"], "minions_pre": [], "minions_rejected": ["db1"]});
    assert_eq!(site.operate("key list --out json").json(), listed);
    assert_eq!(
        site.operate("key finger web1 --out json").json()["minions"]["web1"],
        KEYS[0].public().fingerprint()
    );
}

#[test]
fn deleting_a_key_ends_its_session_and_drops_its_grains_and_mine() {
    let site = acme("");
    let master = site.serve_minions();
    let [mut gone, mut other] =
        ["web1", "web2"].map(|id| master.minion(&site, id, json!({"role": "web"})));
    gone.ask("_mine", json!({"data": {"ip": "10.0.0.1"}}));
    site.operate("key delete web1 --yes").text();
    assert!(matches!(gone.pillar(json!({})), Err(WireError::SignInAgain)));
    // The same key is accepted again, and the old session stays dead.
    Minion::signed_in(master.port_of("acme"), "web1");
    assert!(matches!(gone.pillar(json!({})), Err(WireError::SignInAgain)));
    assert_eq!(other.ask("_mine_get", json!({"tgt": "*", "fun": "ip"})), json!({}));
    let preview = site.operate("exec -G role:web --preview-target --out json");
    assert_eq!(preview.json(), json!(["web2"]));
    assert!(preview.stderr.contains("web1 is left out"), "{preview:?}");
}

#[test]
fn salts_autosign_settings_decide() {
    let site = manual(
        "autosign_file: sign, autoreject_file: reject, autosign_grains_dir: by-grain, max_minions: 4",
    );
    for (path, text) in
        [("sign", "# ids\nweb*\ndb[0-9]+\n"), ("reject", "web9\n"), ("by-grain/uuid", "1234\n")]
    {
        site.write(path, text);
        site.chmod(path, 0o644);
    }
    site.write("master/pki/acme/minions_autosign/once", "");
    let master = site.serve_minions();
    let port = master.port_of("acme");
    let answers = ["web1", "db12", "db12x", "web9", "once"].map(|id| offer(port, id, &KEYS[0]));
    assert_eq!(answers, ["accepted", "accepted", "pending", "rejected", "accepted"]);
    assert!(!site.path("master/pki/acme/minions_autosign/once").exists());
    let mut request = SignIn::new("by-grain", KEYS[0].public());
    request.autosign_grains = to_map(&json!({"uuid": 1234}));
    assert!(matches!(
        Connection::to(port, Transport::Tcp).offer(&request, &KEYS[0]),
        Ok(Admission::Accepted(..))
    ));
    assert_eq!(offer(port, "web2", &KEYS[0]), "full");
    site.chmod("sign", 0o666);
    assert_eq!(offer(port, "web3", &KEYS[0]), "pending");
}

#[test]
fn a_key_of_pki_dir_is_imported_once() {
    let site = manual("pki_dir: old");
    for path in ["minions/web1", "minions/web2", "minions_pre/new", "minions_rejected/bad"] {
        site.write(&format!("old/{path}"), KEYS[0].public().pem());
    }
    site.write("old/minions/junk", "no key");
    let master = site.serve_minions();
    assert!(master.said().contains("junk is not imported"));
    assert_eq!(
        ["web1", "new", "bad"].map(|id| offer(master.port_of("acme"), id, &KEYS[0])),
        ["accepted", "pending", "rejected"]
    );
    site.operate("key delete web2 --yes").text();
    drop(master);
    let _master = site.serve_minions();
    assert_eq!(site.operate("key list --out json").json()["minions"], json!(["web1"]));
}

#[test]
fn a_key_of_too_few_bits_is_refused() {
    let site = acme("");
    let master = site.serve_minions();
    let mut request = SignIn::new("web1", KEYS[0].public());
    request.key = include_str!("1024-bits.pub").into();
    assert!(
        Connection::to(master.port_of("acme"), Transport::ZeroMq)
            .offer(&request, &KEYS[0])
            .is_err()
    );
    crate::serve::eventually("a warning", || master.said().contains("from 2048 to 8192 bits"));
}

#[test]
fn what_is_not_supported_stops_the_start_by_name() {
    for (setting, key) in [
        ("order_masters: true", "order_masters"),
        ("file_recv: true", "file_recv"),
        ("transport: ws", "transport"),
    ] {
        acme(setting)
            .on_master("serve --salt-minions --listen 127.0.0.1:0")
            .fails_with(&[&format!("'{key}' is not supported")]);
    }
    acme("pki_dir: acme/states/pki")
        .on_master("serve --salt-minions --listen 127.0.0.1:0")
        .fails_with(&["overlap"]);
    let site = acme("");
    let _master = site.serve();
    site.operate("key list").fails_with(&["hostctl.sock", "--salt-minions"]);
}

#[test]
fn under_salts_names_it_takes_salts_flags() {
    let site = Site::with(&[
        ("etc/master", "{interface: 127.0.0.1, ret_port: 0, file_roots: {base: [states]}}"),
        ("states/a.sls", ""),
    ]);
    ["salt", "salt-key", "salt-master", "salt-run"]
        .into_iter()
        .for_each(|name| site.link(name, HOSTCTL));
    let command = |line: &str| {
        let mut words = line.split(' ');
        let mut command = std::process::Command::new(site.path(words.next().unwrap()));
        command.args(words).current_dir(site.path("")).env("SALT_CONFIG_DIR", "etc");
        command.env("XDG_CACHE_HOME", crate::support::SHARED_CACHE);
        command
    };
    let (master, run) =
        (crate::serve::Master::start(command("salt-master --listen 127.0.0.1:0")), |line| {
            Reply::of(&mut command(line))
        });
    assert_eq!(offer(master.port_of("default"), "web1", &KEYS[0]), "pending");
    assert_eq!(run("salt-key -l pre").text(), "Unaccepted Keys:\nweb1");
    assert_eq!([run("salt-key -A -y").text(), run("salt-key -A -y").text()], ["accepted web1", ""]);
    assert_eq!(run("salt -L web1,web2 --preview-target").text(), "- web1");
    assert_eq!(run("salt-run fileserver.file_list --out json").json(), json!(["a.sls"]));
    run("salt-run cloud.map_run").fails_with(&["'cloud.map_run' is not supported", "manage.up"]);
}
