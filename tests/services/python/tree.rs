//! The tree's own states, grains, utilities, renderers, runners and external pillars.

use serde_json::json;

use super::site;
use crate::mock::Server;
use crate::python::plugins;
use crate::support::{Reply, Site, TOP_OF_A};

const NOTES: &str = r#"
def mod_init(low):
    __context__["started"] = __context__.get("started", 0) + 1
    return True

def seen(name, extra=None):
    __context__["count"] = __context__.get("count", 0) + 1
    seen = [__context__["started"], __context__["count"], __env__, __low__["__sls__"], __opts__["test"],
        len(__lowstate__), __pillar__["size"], __grains__["os"], __salt__["counter.next"]()]
    return {"name": name, "result": 1, "changes": {"seen": seen}, "comment": ["a", "b"]}

def broken(name):
    return {}["key"]

def shapeless(name):
    return True

def heavy(name):
    return _helper()

def _helper():
    import cryptography
"#;

const COUNTER: &str =
    "def next():\n    __context__['n'] = __context__.get('n', 0) + 1\n    return __context__['n']";

fn with_notes() -> Site {
    site(&[
        ("states/_states/notes.py", NOTES),
        ("states/_modules/counter.py", COUNTER),
        ("pillar/top.sls", TOP_OF_A),
        ("pillar/a.sls", "size: 4"),
    ])
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_state_has_salts_variables_and_a_context_that_lasts_for_the_run() {
    let site = with_notes();
    site.write(
        "states/t.sls",
        "a: notes.seen\nb: {notes.seen: [extra: {{ salt.counter.next() }}]}",
    );
    for _ in 0..2 {
        let states = site.apply("t").is("cc").states();
        assert_eq!(states[0]["comment"], "a\nb");
        assert_eq!(
            states[1]["changes"]["seen"],
            json!([1, 2, "base", "t", false, 2, 4, "Debian", 2])
        );
    }
    assert_eq!(site.apply("t --test").states()[0]["changes"]["seen"][4], true);
    site.write("states/t.sls", "a: notes.broken\nb: notes.shapeless\nc: notes.seen");
    site.apply("t").is("ffc").says(&["KeyError: 'key'", "notes.py", "must give a map"]);
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_state_finds_the_cachedir_on_a_machine_that_never_had_salt() {
    let state = "
def noted(name):
    with open(__opts__['cachedir'] + '/' + name, 'w') as file:
        file.write('kept')
    return {'name': name, 'result': True, 'changes': {}, 'comment': ''}";
    let site =
        Site::with_python(&[("states/_states/own.py", state), ("states/t.sls", "note: own.noted")]);
    site.apply("t").is("s");
    assert_eq!(site.read("root_dir/var/cache/salt/minion/note"), "kept");
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_context_is_never_shared_by_two_renders() {
    let site = with_notes();
    site.write("pillar/_modules/counter.py", COUNTER);
    site.write("pillar/a.sls", "n: [{{ salt.counter.next() }}, {{ salt.counter.next() }}]");
    site.write(
        "states/t.sls",
        "include: [u]\nt-{{ salt.counter.next() }}-{{ pillar.n[1] }}: test.nop",
    );
    site.write("states/u.sls", "u-{{ salt.counter.next() }}: test.nop");
    site.apply("t").is("ss").says(&["t-1-2", "u-1"]);
}

#[test]
#[ignore = "needs tests/services/run"]
fn what_cannot_run_stops_the_run_before_any_change() {
    let site = with_notes();
    site.write(
        "states/_states/never.py",
        "def __virtual__(): return False, 'no such luck'\ndef up(name): pass",
    );
    site.write("states/_states/needy.py", "import netaddr\ndef up(name): pass");
    for (state, words) in [
        ("notes.heavy", &["'cryptography', which needs C"][..]),
        ("{notes.seen: [other: 1]}", &["no argument 'other'"]),
        ("notes.absent", &["notes.absent", "not supported"]),
        ("never.up", &["no such luck"]),
        ("needy.up", &["'netaddr'", "--with PACKAGE"]),
        ("ssh_pki.private_key_managed", &["cryptography", "needs C"]),
        ("mongodb_user.present", &["--with saltext-mongodb"]),
    ] {
        site.write("states/t.sls", site.expand(&format!("@ROOT@/made: file.touch\nb: {state}")));
        site.apply("t").fails_with(words).fails_with(&["t.sls:2"]);
        assert!(!site.path("made").exists());
    }
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_module_that_waits_for_a_program_loads_once_a_state_has_made_it() {
    let state = "import os\ndef __virtual__(): return os.path.exists('@ROOT@/tool')
def used(name): return {'name': name, 'result': True, 'changes': {}, 'comment': 'used'}";
    let site = site(&[
        ("states/_states/tool.py", state),
        ("states/t.sls", "early: tool.used\n@ROOT@/tool: file.touch\nlate: tool.used"),
    ]);
    site.apply("t").is("fcs").says(&["does not load"]);
}

const MACHINE: &str = r#"
import errno, fcntl, glob, grp, os, pwd, shutil, socket, stat, subprocess, tarfile, tempfile, time
from pathlib import Path

def facts(top, port):
    found = []
    os.makedirs(f"{top}/a/b", 0o750)
    os.chdir(top)
    Path("a/é").write_text("one\n")
    with open("a/é", "a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write("two")
        file.seek(2)
        found.append(file.read())
    old = os.umask(0)
    Path("a/open").write_bytes(bytes(3_000_000))
    os.umask(old)
    os.symlink("é", "a/link")
    os.utime("a/é", (1, 2.5))
    shutil.copytree("a", "c", symlinks=True)
    found += [sorted(glob.glob("c/*")), os.readlink("c/link"), os.stat("c/link").st_mtime]
    found += [[stat.filemode(os.lstat(f"c/{name}").st_mode) for name in ("b", "open", "link")]]
    found += [os.path.getsize("c/open"), os.path.realpath("c/link") == f"{top}/c/é"]
    for attempt in (lambda: os.rmdir("c"), lambda: open("none"), lambda: open("c"), lambda: subprocess.run(["none"])):
        try:
            attempt()
        except OSError as error:
            found.append([type(error).__name__, error.errno, errno.errorcode[error.errno]])
    os.environ["OWN"] = "set"
    done = subprocess.run("cat; echo $OWN $PWD >&2; exit 3", shell=True, input="x" * 200_000, text=True, capture_output=True, cwd="c")
    found += [len(done.stdout), done.stderr.replace(top, ""), done.returncode, os.system("exit 2")]
    found.append(__salt__["cmd.run"]("printenv OWN"))
    found.append(__salt__["cmd.exec_code"]("sh", "echo $OWN"))
    try:
        subprocess.run(["sleep", "60"], timeout=0.1)
    except subprocess.TimeoutExpired:
        found.append("late")
    found += [pwd.getpwuid(0).pw_name, grp.getgrnam("root").gr_gid, shutil.which("sh") is not None]
    with tempfile.NamedTemporaryFile(dir=top) as file:
        found.append(stat.filemode(os.stat(file.name).st_mode))
    with socket.create_connection(("localhost", port), timeout=30) as peer:
        peer.sendall(b"GET / HTTP/1.0\r\n\r\n")
        found.append(peer.makefile().read().split()[-1])
    with tarfile.open("c/a.tar", "w") as archive:
        archive.add("a/b")
    found.append(tarfile.open("c/a.tar").getnames())
    shutil.rmtree("a"), shutil.rmtree("c")
    return [*found, os.listdir(top)]
"#;

#[test]
#[ignore = "needs tests/services/run"]
fn files_processes_accounts_and_sockets_behave_as_under_salt() {
    let server = Server::saying("hello");
    let state = format!("a: {{module.run: [machine.facts: ['@ROOT@/top', {}]]}}", server.port);
    let site = site(&[("states/_modules/machine.py", MACHINE), ("states/t.sls", &state)]);
    let facts = |reply: Reply| reply.is("c").states()[0]["changes"]["machine.facts"].clone();
    let own = facts(site.apply("t"));
    assert_eq!(own, facts(site.apply_by_salt("t")));
    assert_eq!([&own[0], &own[3]], [&json!("e\ntwo"), &json!(2.5)]);
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_states_https_checks_certificates() {
    let (server, authority) = Server::https("safe");
    let module =
        "import requests\ndef get(url, verify): return requests.get(url, verify=verify).text";
    let site = site(&[("states/_modules/web.py", module), ("ca.pem", &authority)]);
    let get = |verify: &str| {
        Reply::of(&mut site.hostctl(
            &site.expand(&format!("call -c conf --out json web.get {} {verify}", server.url)),
        ))
    };
    get("True").fails_with(&["ConnectionError"]);
    for verify in ["@ROOT@/ca.pem", "False"] {
        assert_eq!(get(verify).json(), json!({"local": "safe"}));
    }
}

#[test]
#[ignore = "needs tests/services/run"]
fn custom_grains_go_over_detected_ones_and_under_the_configs() {
    let grains =
        "def a(grains): return {'kernel': grains['kernel'] + '!', 'rack': 'own', 'id': 'forged'}
def b(): return 1 / 0\ndef c(): return {'role': __utils__['words.first']()}";
    let site = site(&[
        ("states/_grains/site.py", grains),
        ("states/_grains/old.py", "import urllib2"),
        ("states/_utils/words.py", "def first(): return 'web'"),
        ("pillar/top.sls", "base: {'G@role:web': [a]}"),
        ("pillar/a.sls", "size: 4"),
        ("states/t.sls", "{{ grains.kernel }} {{ grains.rack }} {{ grains.id }} {{ pillar.size }}"),
    ]);
    site.configure("id: web1\ngrains: {rack: r1}");
    let reply = Reply::of(&mut site.command("t --stage text -c conf"));
    assert_eq!(reply.text(), "Linux! r1 web1 4");
    assert!(
        reply.stderr.contains("the grains of site.b are left out: ZeroDivisionError"),
        "{reply:?}"
    );
    let hostctl = |line| Reply::of(&mut site.hostctl(line));
    assert_eq!(hostctl("call -c conf grains.get role --out json").json()["local"], "web");
    site.write("states/top.sls", "base: {'*': [u]}");
    site.write("states/u.sls", "{{ grains.role }}: test.nop");
    hostctl("check -c conf").says(&["0 errors"]);
    site.write("conf/minion.d/python.conf", "");
    let without = hostctl("call -c conf grains.get rack");
    assert!(without.text().contains("r1") && without.stderr.contains("custom grains are left out"));
    Reply::of(&mut site.command("t --stage text -c conf"))
        .fails_with(&["_grains", "hostctl plugin build --python"]);
}

#[test]
#[ignore = "needs tests/services/run"]
fn renderers_and_runners_of_the_tree_are_used() {
    let renderer = "import words\ndef render(data, saltenv, sls, argline='', **kws):
    text = data.read().replace('WORD', words.FIRST + argline)
    return kws['renderers']['yaml'](text, saltenv, sls)";
    let site = site(&[
        ("states/_renderers/fill.py", renderer),
        ("states/_utils/words.py", "FIRST = 'one'"),
        ("states/t.sls", "#!jinja|fill -x\nWORD-{{ sls }}: test.nop"),
        (
            "states/_runners/plan.py",
            "def next(step): return step + __salt__['plan.size']()\ndef size(): return 2",
        ),
        (
            "states/orch.sls",
            "a: {salt.runner: [name: plan.next, arg: [{{ salt.saltutil.runner('plan.size') }}]]}",
        ),
        ("states/m.sls", "#!mako|yaml\n<%include file='part.mako'/>"),
        ("states/part.mako", "${salt['test.echo']('part')}: test.nop"),
    ]);
    site.apply("t,m").is("ss").says(&["one-x-t", "part"]);
    site.write(
        "conf/master",
        format!("file_roots: {{base: [states]}}\nplugin_dir: {}", plugins().display()),
    );
    let run = Reply::of(&mut site.hostctl("orchestrate orch -c conf --out json"));
    assert_eq!(run.is("c").states()[0]["changes"], json!({"return": 4}));
}

#[test]
#[ignore = "needs tests/services/run"]
fn an_unchanged_external_pillar_has_the_grants_of_its_name() {
    let source = "import requests\ndef ext_pillar(minion_id, pillar, url, file):
    return {'web': requests.get(url).text, 'file': open(file).read(), 'key': __opts__['cmdb.key']}";
    let server = Server::saying("answer");
    for (file, setting) in [
        ("states/_pillar/cmdb.py", ""),
        ("root_dir/ext/pillar/cmdb.py", "extension_modules: /ext"),
        ("ext/cmdb.py", "pillar_dirs: [@ROOT@/ext]"),
    ] {
        let site = site(&[(file, source), ("data/a", "content")]);
        let config = format!(
            "{setting}\ncmdb.key: k\nallow: [commands]\next_pillar: [cmdb: ['{}', '@ROOT@/data/a']]\n",
            server.url
        );
        let granted =
            |grants: &str| site.pillar(&format!("{config}grants: {{cmdb: {{{grants}}}}}"));
        granted("").fails_with(&["grants: {cmdb: {http:", "cmdb.py:3"]);
        let http = format!("http: ['{}']", server.url);
        granted(&http).fails_with(&["may not use files", "grants: {cmdb:"]);
        let both = granted(&format!("{http}, files: [@ROOT@/data]"));
        assert_eq!(both.json(), json!({"web": "answer", "file": "content", "key": "k"}));
    }
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_master_hands_its_plugins_to_a_minion() {
    let site = Site::of_tenants(&[("one", &format!("plugin_dir: {}", plugins().display()))]);
    for (path, text) in [
        ("states/_states/notes.py", NOTES),
        ("states/_modules/counter.py", COUNTER),
        ("states/_grains/site.py", "def size(): return {'size': 7}"),
        ("states/a.sls", "a: notes.seen"),
        ("pillar/a.sls", "size: {{ grains.size }}"),
    ] {
        site.write(&format!("one/{path}"), text);
    }
    let (token, master) = (site.token("one --minion web1"), site.serve());
    let run = Reply::of(&mut site.applying_from(&master.url, &token, ""));
    assert_eq!(run.is("c").states()[0]["changes"]["seen"][6], 7);
    master.get(&token, "/v1/plugins/other").is(404, "no such plugin");
    master.get("wrong", "/v1/plugins/py").is(401, "");
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_state_calls_the_trees_version_of_its_function() {
    let own = "__virtualname__ = 'cmd'\ndef __virtual__(): return True
def run_all(*arguments, **keywords): return {'retcode': 0, 'stdout': 'own', 'stderr': ''}";
    let site = site(&[
        ("states/_modules/own.py", own),
        ("states/t.sls", "'false': {cmd.run: [shell: /bin/sh]}"),
    ]);
    assert_eq!(site.apply("t").is("c").states()[0]["changes"]["stdout"], "own");
    site.write("conf/minion.d/python.conf", "");
    site.apply("t").fails_with(&["hostctl plugin build --python"]);
}
