//! The Python plugin. Here are the `py` renderer and a tree's `_modules`.

mod escapes;
mod salts_own;
mod tree;

use serde_json::json;

use crate::functions::callers;
use crate::support::{Reply, Site, TOP_OF_A};

fn site(files: &[(&str, &str)]) -> Site {
    Site::with_python(files)
}

#[test]
#[ignore = "needs tests/services/run"]
fn every_python_case_holds() {
    let config = json!({"plugin_dir": crate::python::plugins()});
    crate::cases::hold("tests/python/cases", config.as_object().unwrap());
}

fn run(site: &Site, body: &str) -> Reply {
    site.write("pillar/top.sls", TOP_OF_A);
    site.write("pillar/a.sls", format!("#!py\ndef run():\n    {}", body.replace('\n', "\n    ")));
    site.render("--root pillar")
}

const STATE: &str = r#"#!py
import ipaddress, json, re, yaml
from datetime import datetime

def run():
    merged = {"a": {"b": 1}}
    __salt__["defaults.merge"](merged, {"a": {"c": 2}})
    values = [
        __grains__["os"], __pillar__["size"], __opts__["id"], __env__, __sls__, merged, 2**70,
        __salt__["grains.get"]("absent:key", default=-1.5), "pillar.get" in __salt__,
        str(ipaddress.ip_network("10.0.0.0/30")[1]), yaml.safe_dump({"a": [1]}),
        datetime.strptime("2024-01-02", "%Y-%m-%d").weekday(), "é".encode("latin-1").hex(),
    ]
    return {"s": {"test.nop": [{"values": values}]}}
"#;

#[test]
#[ignore = "needs tests/services/run"]
fn a_python_file_has_salts_variables_and_functions() {
    let site = site(&[
        ("states/a.sls", STATE),
        ("pillar/top.sls", TOP_OF_A),
        ("pillar/a.sls", "#!py\ndef run():\n    return {'size': len(__grains__['id'])}"),
        (
            "states/f.sls",
            "/f: {file.managed: [source: 'salt://f.py', template: py, context: {n: 2}]}",
        ),
        ("states/f.py", "def run():\n    return f'{name} {context[\"n\"]} {grains[\"os\"]}'"),
    ]);
    let values = json!(["Debian", 4, "web1", "base", "a", {"a": {"b": 1, "c": 2}}, 2f64.powi(70),
        -1.5, true, "10.0.0.1", "a:\n- 1\n", 1, "e9"]);
    let state = json!({"test": [{"values": values}, "nop", {"order": 10000}],
        "__sls__": "a", "__env__": "base"});
    site.gives_as_salt("--root states a --stage high", json!({"s": state}));
    assert_eq!(site.render("f --stage files").json(), json!({"/f": "/f 2 Debian"}));
}

const MODULE: &str = r#"
__virtualname__ = "team"
__func_alias__ = {"list_": "list"}

def __virtual__():
    return __virtualname__ if __grains__["kernel"] == "Linux" else (False, "not Linux")

def list_(prefix, upper=False):
    names = [prefix + name for name in __pillar__["names"]]
    return [__salt__["shout.loud"](name) for name in names] if upper else names

def broken():
    raise RuntimeError("no such team")

def _private():
    return 1
"#;

#[test]
#[ignore = "needs tests/services/run"]
fn templates_call_the_trees_own_modules() {
    let site = site(&[
        ("states/_modules/team_mod.py", MODULE),
        ("states/_modules/shout/__init__.py", "from .words import loud"),
        ("states/_modules/shout/words.py", "def loud(text): return text.upper()"),
        ("states/_modules/hashutil.py", "def digest(text): return 'own'"),
        ("states/_modules/never.py", "def __virtual__(): return False\ndef f(): return 1"),
        ("pillar/top.sls", TOP_OF_A),
        ("pillar/a.sls", "names: [a, b]"),
    ]);
    for (template, text) in [
        (
            "{{ salt['team.list']('x') }} {{ salt.team.list('y', upper=True) }}",
            "['xa', 'xb'] ['YA', 'YB']",
        ),
        ("{{ salt.hashutil.digest('a') }}", "own"),
        (
            "{{ 'team.list' in salt }} {{ 'team._private' in salt }} {{ 'never.f' in salt }}",
            "True False False",
        ),
    ] {
        assert_eq!(site.template(template, "").text(), text);
    }
    site.template("\n{{ salt.team.broken() }}", "").fails_with(&[
        "RuntimeError: no such team",
        "team_mod.py:13",
        "t.sls:2",
    ]);
    site.template("{{ salt.team_mod.list('x') }}", "")
        .fails_with(&["'team_mod.list' is not supported"]);
    site.write("pillar/a.sls", "a: {{ salt.shout.loud('a') }}");
    site.render("--root pillar").fails_with(&["_modules of its own root"]);
}

#[test]
#[ignore = "needs tests/services/run"]
fn python_has_nothing_of_the_machine() {
    let site = site(&[("own", "hunter2")]);
    let harmless = "import argparse, time, warnings; time.sleep(1000); print(1); warnings.warn('a')
\
        argparse.ArgumentParser(); return {}";
    assert_eq!(run(&site, harmless).json(), json!({}));
    for (body, cause) in [
        (&*site.expand("return {'a': open('@ROOT@/own').read()}"), "--allow commands"),
        ("import subprocess; subprocess.run(['true'])", "a.sls:3"),
        ("import socket; socket.socket().bind(('127.0.0.1', 0))", "cannot listen"),
        ("import threading; threading.Thread().start()", "no threads"),
        ("return __salt__['cmd.run']('true')", "--allow commands"),
        ("import os; return {'a': os.path.exists('/')}", "--allow probes"),
        ("import os; return {'a': os.getenv('HOME')}", "--allow commands"),
        ("import os; return dict(os.environ)", "--allow commands"),
        ("import glob; return {'a': glob.glob('/*')}", "--allow probes"),
        ("try: __salt__['beacons.list']()\nexcept Exception: return {}", "not supported"),
        ("import netaddr", "--with PACKAGE"),
        ("try: import psutil\nexcept ImportError: return {}", "'psutil', which needs C"),
        ("return {'a': object()}", "cannot leave the plugin"),
        ("return {'a': int('hunter' + '2')}", "ValueError"),
        ("return (", "SyntaxError"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("return run()", "RecursionError"),
    ] {
        run(&site, body).fails_with(&[cause, "a.sls"]).never_shows("hunter2");
    }
    site.configure("allow: [probes, commands]");
    let granted = "import os\nreturn {'a': [os.path.exists('/'), os.path.isfile('/'), \
        os.environ['XDG_DATA_HOME'], os.environ.get('UNSET_HERE')]}";
    assert_eq!(run(&site, granted).json()["a"], json!([true, false, site.path("data"), null]));
    site.configure("limits: {time_seconds: 1, memory_mb: 128}");
    run(&site, "while True: pass").fails_with(&["limits.time_seconds"]);
    run(&site, "return {'a': 'x' * 10**9}").fails_with(&["limits.memory_mb"]);
}

#[test]
#[ignore = "needs tests/services/run"]
fn chance_and_the_date_are_real() {
    let site = site(&[]);
    let body = "import random, secrets, time, uuid\nreturn {'a': [random.random(), \
        secrets.token_hex(), str(uuid.uuid4())], 't': int(time.time())}";
    let [first, second] = [(); 2].map(|()| run(&site, body).json());
    assert!((0..3).all(|index| first["a"][index] != second["a"][index]));
    assert!(
        std::time::UNIX_EPOCH.elapsed().unwrap().as_secs().abs_diff(first["t"].as_u64().unwrap())
            < 3600
    );
}

#[test]
#[ignore = "needs tests/services/run"]
fn every_function_answers_python_as_it_does_a_template() {
    let site = callers::prepared(site(&callers::FILES));
    let fault = |sample: &callers::Sample| {
        let (answer, usual) = (sample.by_python(&site), sample.by_template(&site));
        // Where a native function lacks a feature, both get Salt's version.
        if sample.fails() && usual.is_ok() && answer == usual {
            return None;
        }
        // For these features only Python gets Salt's version, and with it this answer.
        let of_salt = match &*sample.function {
            "cmd.script_retcode" if sample.fails() => "Ok(Number(0))",
            "slsutil.serialize" if sample.fails() => "'plist' does not implement serialize",
            _ => return sample.fault_of("Python", &answer, &usual),
        };
        let answer = format!("{answer:?}");
        (!answer.contains(of_salt)).then(|| format!("want {of_salt}, got {answer}"))
    };
    let faults: Vec<_> = callers::samples(&site).iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_trees_own_function_goes_over_ours_for_every_caller() {
    let site = site(&[
        ("states/_modules/test.py", "def echo(text): return __pillar__['own'] + text"),
        ("states/_modules/defaults.py", "def other(): pass"),
        ("pillar/top.sls", TOP_OF_A),
        ("pillar/a.sls", "own: own-"),
        (
            "states/s.sls",
            "a: {module.run: [test.echo: [x]]}
b: {test.succeed_with_changes: [onlyif: [{fun: test.echo, args: ['']}]]}",
        ),
    ]);
    let run = |arguments: &str| {
        Reply::of(
            &mut site.hostctl(&format!("{arguments} -c conf --grains grains.json --out json")),
        )
    };
    assert_eq!(run("call test.echo x").json(), json!({"local": "own-x"}));
    assert_eq!(run("call test.ping").json(), json!({"local": true}));
    run("apply s").is("cc").says(&["own-x"]);
    let template = "{% set a = {} %}{% do salt.defaults.merge(a, {'b': 1}) %}{{ a }} {{ salt.test.echo('x') }}";
    assert_eq!(site.template(template, "").text(), "{'b': 1} own-x");
}

#[test]
#[ignore = "needs tests/services/run"]
fn python_sees_a_grain_that_it_sets_and_cannot_catch_a_missing_feature() {
    let site = site(&[]);
    site.configure("allow: [commands, probes]");
    let body = "__salt__['grains.setval']('os', 'Other')\nreturn {'a': __grains__['os']}";
    assert_eq!(run(&site, body).json(), json!({"a": "Other"}));
    // Salt's `cmd.script` asks this before it hands a script to its user.
    let own = "import os\nreturn {'a': __salt__['file.user_to_uid'](None) == os.geteuid()}";
    assert_eq!(run(&site, own).json(), json!({"a": true}));
    run(&site, "try: __salt__['beacons.list']()\nexcept BaseException: return {}")
        .fails_with(&["'beacons.list' is not supported", "Salt's daemons"]);
}
