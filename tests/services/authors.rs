//! Plugins made from the scaffolds, outside the repository.

use std::fs;

use serde_json::json;

use super::{mariadb, setting};
use crate::mock::Server;
use crate::support::{Reply, Site, TOP_OF_A, repository};

/// The scaffolds share their dependencies' build.
fn build(site: &Site, arguments: &str) -> Reply {
    let target = concat!(env!("CARGO_TARGET_TMPDIR"), "/plugins");
    Reply::of(site.hostctl(&format!("plugin {arguments}")).env("CARGO_TARGET_DIR", target))
}

#[test]
#[ignore = "needs tests/services/run"]
fn every_scaffold_passes_its_test_and_works_once_installed() {
    for (language, flag) in [("rust", ""), ("python", "--lang python")] {
        let site = Site::with(&[
            ("pillar/top.sls", TOP_OF_A),
            ("pillar/a.sls", "#!jinja|pairs\nos = {{ grains.os }}"),
        ]);
        for (name, kind) in [("motd", ""), ("pairs", "--kind renderer")] {
            site.plugin(&format!("new {flag} {kind} {name}")).text();
            assert!(
                build(&site, &format!("test {name}")).text().ends_with("1 passed"),
                "{language}"
            );
            assert_eq!(
                site.plugin(&format!("inspect {name} --out json")).json()["capabilities"],
                json!([])
            );
            site.plugin(&format!("install {name}")).text();
        }
        assert_eq!(
            site.pillar("ext_pillar: [motd: {}]").json(),
            json!({"os": "Debian", "motd": "Hello from web1, on Debian"})
        );
        site.plugin(&format!("new {flag} --kind state note")).text();
        assert!(build(&site, "test note").text().ends_with("1 passed"), "{language}");
        site.plugin("install note").text();
        site.configure("");
        site.write(
            "states/t.sls",
            site.expand("@ROOT@/out: {note.present: [text: \"{{ salt.note.greeting('you') }}\"]}"),
        );
        site.apply("t --test").is("p");
        site.apply("t").is("c");
        assert_eq!(site.read("out"), "Hello you, from web1");
        site.write("states/t.sls", site.expand("@ROOT@/out: {note.present: [txet: a]}"));
        site.apply("t").fails_with(&["note.present", "t.sls:1"]);
        site.write("pairs/tests/wrong.yaml", "input: a = b\nwant: {a: c}");
        site.write("pairs/tests/refused.yaml", "input: a\nerror: line 1 has no =");
        build(&site, "test pairs").fails_with(&["1 of 3", "wrong.yaml", "a: c", "a: b"]);
    }
}

/// saltstack/salt#51360, and the worked example of docs/writing-plugins.md.
#[test]
#[ignore = "needs tests/services/run"]
fn roles_in_binary_columns_steer_the_pillar_and_cannot_be_forged() {
    mariadb(
        "inventory",
        "CREATE TABLE machines(name VARCHAR(40), uuid BINARY(16),
            role VARBINARY(20), address VARBINARY(16));
        INSERT INTO machines VALUES
            ('web1', UNHEX('00112233445566778899aabbccddeeff'), 'web', INET6_ATON('10.0.0.5')),
            ('db1', UNHEX('ff0000000000000000000000000000fe'), 'db', INET6_ATON('2001:db8::7'));",
    );
    let site = Site::with(&[
        ("pillar/top.sls", "base: {'G@role:web': [web], 'I@role:db or G@role:db': [db]}"),
        ("pillar/web/init.sls", "include: [web.site]"),
        (
            "pillar/web/site/init.sls",
            "listen: {{ pillar.address }} as {{ salt['pillar.get']('machine_uuid') }}",
        ),
        ("pillar/db/init.sls", "db_password: swordfish"),
        ("grains.json", r#"{"id": "web1", "role": "db"}"#),
    ]);
    site.plugin("new roles").text();
    fs::remove_file(site.path("roles/tests/example.yaml")).unwrap();
    for file in ["src/lib.rs", "tests/web1.yaml", "tests/stranger.yaml"] {
        site.write(
            &format!("roles/{file}"),
            fs::read(repository().join("example/roles").join(file)).unwrap(),
        );
    }
    assert!(build(&site, "test roles").text().ends_with("2 passed"));
    assert!(site.plugin("install roles").text().contains("it asks for sql,"));

    let settings = fs::read_to_string(repository().join("example/roles/roles.conf")).unwrap();
    site.pillar(settings.split_once("grants:").unwrap().0)
        .fails_with(&["grants: {roles: {sql: {inventory:"]);
    site.write("password", "hunter2\n");
    let server = format!("127.0.0.1\n        port: {}", setting("MARIADB_PORT"));
    site.configure(
        &settings
            .replace("db.example.net", &server)
            .replace("/etc/salt/inventory.password", "password"),
    );
    let uuid = "00112233-4455-6677-8899-aabbccddeeff";
    let forged = site.render(r#"--root pillar --pillar {"role":"db"}"#);
    assert_eq!(
        forged.json(),
        json!({"role": "web", "machine_uuid": uuid, "address": "10.0.0.5",
            "listen": format!("10.0.0.5 as {uuid}")})
    );
    let real = site.render("--root pillar --id db1").json();
    assert_eq!([&real["db_password"], &real["address"]], ["swordfish", "2001:db8::7"]);
    site.render("--root pillar --id stranger")
        .fails_with(&["does not have this minion"])
        .never_shows("swordfish");
}

const WRITTEN_FOR_SALT: &str = r#"
import logging
import salt.utils.dictupdate
import salt.utils.yaml
from salt.exceptions import SaltInvocationError
from helper import double

log = logging.getLogger(__name__)
__opts__ = {"json.size": 2}

def __virtual__():
    return True

def ext_pillar(minion_id, pillar, url, fail=False):
    import hostctl.http
    if fail:
        return {"a": int(pillar["secret"])}
    log.warning("asking for %s", minion_id)
    data = salt.utils.yaml.safe_load(hostctl.http.get(url).text())
    own = {"app": {"os": __salt__["grains.get"]("os"), "size": double(__opts__["json.size"])}}
    return salt.utils.dictupdate.merge(data, own)
"#;

#[test]
#[ignore = "needs tests/services/run"]
fn a_module_written_for_salt_builds_as_it_is() {
    let server = Server::saying("app: {port: 80}");
    let site = Site::with(&[
        ("own/json.py", WRITTEN_FOR_SALT),
        ("own/helper.py", "def double(n): return 2 * n"),
        ("pillar/top.sls", TOP_OF_A),
        ("pillar/a.sls", "secret: hunter2"),
    ]);
    build(&site, "build own").text();
    assert!(site.plugin("install own").text().contains("it asks for http,"));
    let grant = format!("grants: {{own: {{http: ['{}']}}}}", server.url);
    let source = format!("ext_pillar: [own: '{}']\n", server.url);
    site.pillar(&source).fails_with(&[&grant, "json.py:19"]);
    let reply = site.pillar(&(source + &grant));
    assert_eq!(reply.json()["app"], json!({"port": 80, "os": "Debian", "size": 4}));
    assert!(reply.stderr.contains("log.warning: asking for web1"));
    site.pillar("ext_pillar: [own: {url: a, fail: true}]")
        .fails_with(&["ValueError (in json.py:17)"])
        .never_shows("hunter2");
    site.write("own/helper.py", "def broken(:");
    build(&site, "build own").fails_with(&["helper.py:1"]);
}

const USES_EVERYTHING: &str = r#"
from hostctl import commands, decryption, files, http, secrets, sql

def ext_pillar(minion_id, pillar):
    return {
        "http": http.get("https://example.net/" + http.escape(minion_id)).json(),
        "sql": sql.query("own", "SELECT ?", minion_id),
        "text": [commands.run("own").decode(), secrets.get("own"), decryption.decrypt(b"m").decode()],
        "files": [files.paths(), files.read("a/b").decode(), files.read("absent")],
        "pillar": pillar,
    }
"#;

const EVERY_ANSWER: &str = "
id: a b
pillar: {big: -18446744073709551617, 1: 0.5}
files: {a/b: content}
answers:
  http: {'https://example.net/a%20b': {body: {a: 1}}}
  sql: {own: [{raw: !!binary AP8=, none: null}]}
  commands: {own: output}
  secrets: {own: secret}
  decrypt: {m: plain}
want:
  http: {a: 1}
  sql: [{raw: !!binary AP8=, none: null}]
  text: [output, secret, plain]
  files: [[a/b], content, null]
  pillar: {big: -18446744073709551617, 1: 0.5}
";

#[test]
#[ignore = "needs tests/services/run"]
fn a_fixture_answers_every_capability_of_the_python_sdk() {
    let site = Site::with(&[
        ("own/plugin.py", USES_EVERYTHING),
        ("own/tests/all.yaml", EVERY_ANSWER),
        ("own/tests/none.yaml", "error: 'the fixture has no `answers: {http:'"),
    ]);
    assert!(build(&site, "test own").text().ends_with("2 passed"));
}
