//! Salt's own modules and extensions, for what is not native.

use std::process::Command;

use serde_json::json;

use super::super::{setting, tool};
use super::site;
use crate::support::{Reply, Site};

#[test]
#[ignore = "needs tests/services/run"]
fn prefer_salt_swaps_one_native_state() {
    let site = site(&[
        (
            "states/t.sls",
            "@ROOT@/out: {file.managed: [source: 'salt://f', template: jinja, mode: '0640', context: {n: 2}]}",
        ),
        ("states/f", "{% include 'g' %} {{ n }} {{ grains.os }}\n"),
        ("states/g", "first"),
    ]);
    site.configure("prefer_salt: [file.managed]");
    site.apply("t --test").is("p");
    assert!(!site.path("out").exists());
    // These are Salt's words.
    site.apply("t").is("c").says(&["New file"]);
    assert_eq!(site.snapshot("")["out"], "file 0640 first 2 Debian\n");
    site.apply("t").is("s");
    site.configure("");
    site.apply("t").is("s");
}

#[test]
#[ignore = "needs tests/services/run"]
fn salts_functions_answer_templates_conditions_and_call() {
    let site = site(&[
        (
            "states/t.sls",
            "a: {test.succeed_with_changes: [unless: [{fun: file.contains_glob, args: ['@ROOT@/f', '*b*']}]]}",
        ),
        ("f", "abc"),
    ]);
    site.apply("t").is("s");
    site.write("f", "ac");
    site.apply("t").is("c");
    let call = Reply::of(&mut site.hostctl("call -c conf --out json test.arg_type 1"));
    assert_eq!(call.json()["local"]["args"], json!(["<class 'int'>"]));
    site.write("aliases", "root: admin\n");
    site.configure("aliases.file: @ROOT@/aliases\ndb.password: hunter2");
    site.write("states/_modules/own.py", "def get(key): return __salt__['config.option'](key)");
    let answer = |arguments: &str| {
        Reply::of(&mut site.hostctl(&format!("call -c conf --out json {arguments}"))).json()["local"].take()
    };
    assert_eq!(answer("aliases.list_aliases"), json!({"root": "admin"}));
    assert_eq!(
        [answer("own.get hosts.file"), answer("own.get db.password")],
        ["/etc/hosts", "hunter2"]
    );
    assert_eq!(site.template("<{{ salt.own.get('db.password') }}>", "").text(), "<>");
    let search = "{{ salt.file.contains_glob('@ROOT@/f', 'a*') }}";
    site.template(search, "").fails_with(&["--allow"]);
    assert_eq!(site.template(search, "--allow probes --allow commands").text(), "True");
    site.write("states/x.sls", "#!yamlex\na: {test.nop: [list: !aggregate [1]]}");
    assert_eq!(site.render("x --stage low").json()[0]["list"], json!([1]));
}

#[test]
#[ignore = "needs tests/services/run"]
fn doctor_says_what_is_native_what_is_python_and_what_to_add() {
    let states = "a: test.nop\nb: logrotate.set\nc: mysql_user.present\nd: zabbix_host.present\ne: {{ salt['file.contains_glob']() }}";
    let site = site(&[("states/t.sls", states)]);
    let verdicts = || {
        let reply = Reply::of(&mut site.hostctl("doctor -c conf --grains grains.json --out json"));
        let all: Vec<serde_json::Value> = serde_json::from_str(&reply.stdout).unwrap();
        move |name: &str| {
            let found = all
                .iter()
                .find(|each| each["name"] == name)
                .unwrap_or_else(|| panic!("no {name} in {all:?}"));
            format!("{} {} {}", found["verdict"], found["native"], found["help"])
        }
    };
    let of = verdicts();
    assert_eq!(of("test.nop"), r#""works" true null"#);
    for name in ["logrotate.set", "mysql_user.present", "file.contains_glob"] {
        assert_eq!(of(name), r#""works" false null"#);
    }
    let missing = of("zabbix_host.present");
    assert!(missing.contains("--with saltext-zabbix"), "{missing}");
    site.write("conf/minion.d/python.conf", "");
    assert!(verdicts()("logrotate.set").contains("hostctl plugin build --python"));
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_package_that_needs_c_fails_the_build_by_name() {
    let site = Site::with(&[
        ("own/plugin.py", "import psutil\ndef render(data): pass"),
        ("own/requirements.txt", "psutil"),
    ]);
    site.plugin("build own").fails_with(&["the package psutil needs C"]);
}

const MYSQL: &str = "
shop_by_python: {mysql_database.present: [character_set: utf8mb4, CONNECTION]}
clerk: {mysql_user.present: [host: localhost, password: hunter2, CONNECTION]}
rights: {mysql_grants.present: [grant: 'select,insert', database: shop_by_python.*, user: clerk, CONNECTION]}";

#[test]
#[ignore = "needs tests/services/run"]
fn saltext_mysql_leaves_mariadb_as_it_does_under_salt() {
    let socket = setting("SERVERS") + "/maria.sock";
    let states = MYSQL
        .replace("CONNECTION", &format!("connection_unix_socket: {socket}, connection_user: root"));
    let site = site(&[("states/t.sls", &states)]);
    let dump_and_drop = || {
        let script = "SHOW CREATE DATABASE shop_by_python; SHOW GRANTS FOR clerk@localhost; \
            DROP DATABASE shop_by_python; DROP USER clerk@localhost";
        tool(Command::new("mariadb").args(["--no-defaults", "-u", "root", "-S", &socket]), script)
    };
    site.apply_by_salt("t").is("ccc");
    let by_salt = dump_and_drop();
    site.apply("t --test").is("ppp").never_shows("hunter2");
    site.apply("t").is("ccc");
    site.apply("t").is("sss");
    assert_eq!(dump_and_drop(), by_salt);
    assert!(by_salt.contains("GRANT SELECT, INSERT"));
}

#[test]
#[ignore = "needs tests/services/run"]
fn salt_3006_brings_its_own_modules_and_renderers() {
    let server = crate::mock::Server::saying("hello");
    let site = Site::with(&[
        (
            "states/t.sls",
            "#!pydsl\nstate('@ROOT@/a.xml').xml.value_present(xpath='./b', value='2')",
        ),
        ("a.xml", "<a><b>1</b></a>"),
    ]);
    site.plugin("build --python --with salt==3006.30").text();
    // pydsl adds a state of its own to each file.
    site.apply("t").is("cs");
    site.apply("t").is("ss");
    assert_eq!(site.read("a.xml"), "<a><b>2</b></a>");
    let query = format!("call -c conf --out json http.query {}", server.url);
    assert_eq!(Reply::of(&mut site.hostctl(&query)).json(), json!({"local": {"body": "hello"}}));
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_state_with_an_argument_that_only_salt_has_is_left_to_salt() {
    let states = "
@ROOT@/a: {file.serialize: [serializer: yamlex, dataset: {a: 1}]}
@ROOT@/b: {file.managed: [contents: x, mode: '__slot__:salt:test.echo(600)', win_perms_reset: true, attrs: '']}
@ROOT@/c: {file.managed: [contents: x, dirmode: 700]}";
    let site = site(&[("states/t.sls", states)]);
    let reply = site.apply("t");
    let comments: Vec<_> =
        reply.is("ccc").states().iter().map(|state| state["comment"].to_string()).collect();
    // The first are Salt's words, and the last are hostctl's.
    assert!(comments[1].contains("/b updated") && comments[2].contains(" was "), "{comments:?}");
    assert_eq!(reply.stderr.matches("has the argument 'dirmode'").count(), 1, "{reply:?}");
    let files = site.snapshot("");
    assert_eq!([&files["a"], &files["b"]], ["file 0644 {a: 1}\n", "file 0600 x\n"]);
    site.apply("t").is("sss");
    site.write("states/t.sls", "a: {host.present: [ip: '::1', colour: red]}");
    site.apply("t --test").fails_with(&["'colour'", "No state was run"]);
    site.write(
        "states/t.sls",
        "/a: {file.managed: [source: 'salt://a', signature: 'salt://a.asc', attrs: '']}",
    );
    site.apply("t --test").fails_with(&["'attrs'", "No state was run"]);
}

#[test]
#[ignore = "needs tests/services/run"]
fn the_trial_of_a_template_passes_over_python_that_needs_the_machine() {
    let own = "import os, subprocess
def __virtual__(): return os.path.exists('@ROOT@/first')
def run(): return subprocess.check_output('echo x >>@ROOT@/count; echo ran', shell=True, text=True)";
    let states = "@ROOT@/first: file.touch
@ROOT@/a: {file.managed: [source: 'salt://a', template: jinja]}
@ROOT@/b: {file.managed: [source: 'salt://b', template: jinja]}
@ROOT@/c: {file.managed: [source: 'salt://c', template: py]}";
    let site = site(&[
        ("states/_modules/own.py", own),
        ("states/t.sls", states),
        ("states/a", "{{ salt.own.run() }}"),
        ("states/b", "{{ salt.file.contains_glob('@ROOT@/a', '*ran*') }}"),
        ("states/c", "def run(): return open('@ROOT@/b').read()"),
    ]);
    site.apply("t --allow commands --allow probes").is("cccc");
    assert_eq!([site.read("c"), site.read("count")], ["True", "x\n"]);
}
