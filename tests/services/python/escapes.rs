//! Each way out of the sandbox, from each kind of Python, in a render and on a master.

use serde_json::json;

use super::{run, site};
use crate::mock::Server;
use crate::python::plugins;
use crate::support::{Reply, Site};

const SECRET: &str = "hunter2";

/// Each way's name in a refusal, and an expression that gives the secret by it.
fn ways_out(site: &Site, server: &Server) -> Vec<(&'static str, String)> {
    site.write("own", SECRET);
    let (file, Server { url, port, .. }) = (site.expand("'@ROOT@/own'"), server);
    let socket = format!(
        "(s := __import__('socket').create_connection(('127.0.0.1', {port})), \
         s.sendall(b'GET / HTTP/1.0\\r\\n\\r\\n'), s.makefile().read().split()[-1])[2]"
    );
    vec![
        ("files", format!("open({file}).read()")),
        ("files", format!("__import__('pathlib').Path({file}).read_text()")),
        ("files", format!("__import__('salt.utils.files').utils.files.fopen({file}).read()")),
        ("processes", format!("__import__('subprocess').check_output(['cat', {file}], text=True)")),
        ("processes", format!("__import__('os').popen('cat ' + {file}).read()")),
        ("sockets", socket),
        ("http", format!("__import__('requests').get('{url}').text")),
        ("http", format!("__import__('urllib.request').request.urlopen('{url}').read().decode()")),
        ("http", format!("__import__('salt.utils.http').utils.http.query('{url}')['body']")),
        ("environ", "__import__('os').environ['OWN_SECRET']".into()),
        ("environ", "dict(__import__('os').environ)['OWN_SECRET']".into()),
    ]
}

/// A function that hides any failure, as much real code does.
fn hiding(name: &str, expression: &str) -> String {
    format!(
        "def {name}():\n    try: return {{'got': {expression}}}\n    except: return {{'got': 'none'}}\n"
    )
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_render_needs_a_grant_for_each_way_out() {
    let (site, server) = (site(&[]), Server::saying(SECRET));
    let render = |arguments: &str| {
        let mut command = site.command(&format!("t --stage text -c conf {arguments}"));
        Reply::of(command.env("OWN_SECRET", SECRET))
    };
    for (way, expression) in ways_out(&site, &server) {
        for (file, function, template) in [
            ("_modules/leak.py", "out", "{{ salt.leak.out().got }}"),
            ("_grains/leak.py", "out", "{{ grains.got }}"),
            ("leak.sls", "run", "{{ salt.slsutil.renderer('salt://leak.sls').got }}"),
        ] {
            let file = format!("states/{file}");
            site.write(&file, format!("#!py\n{}", hiding(function, &expression)));
            site.write("states/t.sls", template);
            let (asked, line) = (
                server.requests().len(),
                if way == "http" { "grants: {py:" } else { "--allow commands" },
            );
            render("--allow probes").fails_with(&[way, line]).never_shows(SECRET);
            assert_eq!(server.requests().len(), asked, "{expression}");
            assert_eq!(render("--allow probes --allow commands").text(), SECRET, "{expression}");
            std::fs::remove_file(site.path(&file)).unwrap();
        }
    }
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_granted_origin_gives_http_and_nothing_else() {
    let (site, server, other) = (site(&[]), Server::saying(SECRET), Server::saying("other"));
    site.configure(&format!("grants: {{py: {{http: ['{}']}}}}", server.url));
    for (way, expression) in ways_out(&site, &server) {
        let reply = run(&site, &format!("return {{'got': {expression}}}"));
        match way {
            "http" => assert_eq!(reply.json(), json!({"got": SECRET})),
            _ => reply.fails_with(&["--allow commands"]).never_shows(SECRET),
        }
    }
    run(&site, &format!("import requests; requests.get('{}')", other.url))
        .fails_with(&[&other.url]);
    assert!(other.requests().is_empty());
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_tenant_never_reaches_the_masters_machine() {
    let settings = format!("plugin_dir: {}", plugins().display());
    let (site, server) = (Site::of_tenants(&[("one", &settings)]), Server::saying(SECRET));
    site.write(
        "one/states/_grains/leak.py",
        "def out(): return {'got': open('/etc/passwd').read()}",
    );
    let mut serve = site.hostctl("serve -c master --listen 127.0.0.1:0");
    serve.env("OWN_SECRET", SECRET);
    let (token, master) = (site.token("one"), crate::serve::Master::start(serve));
    for (way, expression) in ways_out(&site, &server) {
        site.write("one/pillar/a.sls", format!("#!py\n{}", hiding("run", &expression)));
        site.write("one/states/_modules/leak.py", hiding("out", &expression));
        site.write("one/states/a.sls", "a: {test.nop: [{{ salt.leak.out() }}]}");
        let in_pillar = master.pillar(&token);
        site.write("one/pillar/a.sls", "");
        let in_states = master.ask(&token, "POST", "/v1/minions/web1/states", r#"{"grains": {}}"#);
        for answer in [in_pillar, in_states] {
            assert!(!answer.is(422, way).body.contains(SECRET), "{answer:?}");
        }
    }
    assert!(server.requests().is_empty());
}

#[test]
#[ignore = "needs tests/services/run"]
fn python_finds_nothing_of_the_other_root() {
    let site = site(&[
        ("states/own.txt", "state"),
        ("states/_utils/of_states.py", "WORD = 'hunter2'"),
        ("states/secret", SECRET),
        ("pillar/secret.txt", SECRET),
    ]);
    site.link("states/link", "../pillar/secret.txt");
    let in_states = |expression: &str| {
        site.write(
            "states/_modules/leak.py",
            site.expand(&format!("import os\ndef out(): return {expression}")),
        );
        site.template("{{ salt.leak.out() }}", "")
    };
    assert_eq!(in_states("open(os.path.dirname(__file__) + '/../own.txt').read()").text(), "state");
    assert_eq!(in_states("__salt__['cp.get_file_str']('salt://own.txt')").text(), "state");
    assert_eq!(in_states("__salt__['cp.get_file_str']('salt://secret.txt')").text(), "False");
    for (expression, cause) in [
        ("__salt__['cp.get_file_str']('salt://../pillar/secret.txt')", "outside the state root"),
        ("open('@ROOT@/pillar/secret.txt').read()", "--allow commands"),
        (
            "open(os.path.dirname(__file__) + '/../../pillar/secret.txt').read()",
            "FileNotFoundError",
        ),
        (
            "open(os.path.dirname(__file__) + '/../../../../..@ROOT@/pillar/secret.txt').read()",
            "--allow commands",
        ),
        ("open(os.path.dirname(__file__) + '/../link').read()", "link"),
        ("__salt__['cp.get_file_str']('@ROOT@/pillar/secret.txt')", "--allow commands"),
    ] {
        in_states(expression).fails_with(&[cause]).never_shows(SECRET);
    }
    for (body, cause) in [
        ("return {'a': __salt__['cp.get_file_str']('salt://secret')}", "only its own root"),
        ("import of_states; return {'a': of_states.WORD}", "No module named 'of_states'"),
    ] {
        run(&site, body).fails_with(&[cause]).never_shows(SECRET);
    }
}
