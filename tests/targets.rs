//! Targets that misbehave, and the command lines of ssh. A script stands in for ssh here;
//! `machines` has the real servers.

use hostctl_helper::{Completed, FromHelper, GREETING, encode};
use hostctl_lowstate::{Call, Fault, FaultKind, Request, RunResult};
use hostctl_value::{Map, map};

use crate::support::{Reply, Site, TOP_OF_A};

const SECRET: &str = "the-secret-itself";

/// Runs the remote command here, as sshd would.
const HONEST: &str = r#"printf '%s\n' "$@" >arguments; for last; do :; done; exec sh -c "$last""#;

const ROSTER: &str =
    "web1: {host: a, helper_dir: @ROOT@/helper, minion_opts: {root_dir: @ROOT@/far}}\n";

fn site(ssh: &str, states: &str) -> Site {
    let site = Site::with(&[
        ("bin/ssh", &format!("#!/bin/sh\n{ssh}\n")),
        ("conf/roster", ROSTER),
        ("pillar/top.sls", TOP_OF_A),
        ("pillar/a.sls", &format!("secret: {SECRET}\nshared: plain")),
        ("states/t.sls", states),
        ("states/secret.txt", SECRET),
        ("states/files/plain.txt", "plain"),
        ("states/files/hidden.key", SECRET),
    ]);
    site.chmod("bin/ssh", 0o755);
    site
}

fn run(site: &Site, arguments: &str) -> Reply {
    let path = format!("{}:{}", site.path("bin").display(), std::env::var("PATH").unwrap());
    Reply::of(site.hostctl(&format!("{arguments} -c conf --out json")).env("PATH", path))
}

fn apply(site: &Site) -> Reply {
    run(site, "apply t --target ssh:web1")
}

/// It greets, gives its grains, says these things whatever it is told, and then runs `then`.
fn scripted(messages: Vec<FromHelper>, then: &str) -> Site {
    let states = "
a: {file.managed: [{name: /a}, {source: 'salt://files/plain.txt'}, {context: {x: 'salt://secret.txt'}}]}
b: {file.recurse: [{name: /b}, {source: 'salt://files'}, {exclude_pat: '*.key'}]}
c: {file.managed: [{name: /c}, {source: /etc/template}, {template: jinja}]}
d: {module.run: [{pillar.get: [shared]}]}
e: {module.run: [{cp.get_dir: ['salt://files', /e]}]}";
    let site = site(&format!("cat said; {then}"), states);
    let grains = FromHelper::Done(Ok(Completed::Grains {
        detected: map! { "os" => "Debian" },
        stored: map! {},
    }));
    let frames = [grains].into_iter().chain(messages).flat_map(encode);
    site.write("said", format!("{GREETING}\n").bytes().chain(frames).collect::<Vec<_>>());
    site
}

fn ask(chunk: usize, request: Request) -> FromHelper {
    FromHelper::Ask { chunk: Some(chunk), request }
}

fn file(url: &str) -> Request {
    Request::File { url: url.into(), offset: 0 }
}

fn template(url: &str, text: Option<&str>) -> Request {
    Request::Template {
        url: url.into(),
        text: text.map(String::from),
        name: "/c".into(),
        accumulated: None,
    }
}

fn call(function: &str, argument: &str) -> Request {
    let positional = vec![argument.into()];
    Request::Call { call: Call { function: function.into(), positional, keywords: Map::new() } }
}

fn heard(site: &Site) -> String {
    String::from_utf8_lossy(&std::fs::read(site.path("heard")).unwrap()).into()
}

#[test]
fn a_target_that_asks_for_what_its_states_do_not_name_is_told_nothing_more() {
    let listing = |url: &str| Request::Listing { url: url.into(), keep_links: false };
    for (message, words) in [
        (ask(0, file("salt://secret.txt")), "a file"),
        (ask(0, file("salt://files/../secret.txt")), "a file"),
        (ask(1, file("salt://files/hidden.key")), "a file"),
        (ask(1, listing("salt://")), "a folder"),
        (ask(0, listing("salt://files/plain.txt")), "a folder"),
        (ask(0, template("salt://secret.txt", None)), "a template"),
        (ask(0, template("/x", Some("{{ pillar }}"))), "a template"),
        (ask(0, Request::Pillar { path: "secret".into() }), "pillar"),
        (ask(3, call("pillar.get", "secret")), "a call"),
        (ask(3, call("cp.get_file_str", "salt://secret.txt")), "a call"),
        (
            ask(0, Request::SetGrain { name: "role".into(), value: "db".into() }),
            "a change of grains",
        ),
        (ask(0, Request::Setting { name: "secret".into() }), "a setting"),
        (ask(4, file("salt://secret.txt")), "a file"),
        (ask(4, file("salt://files/../secret.txt")), "a file"),
        (ask(4, listing("salt://")), "a folder"),
        (ask(0, Request::Reload { grains: true, pillar: true }), "a reload"),
        (ask(0, Request::RemoteStep { is_preview: false }), "work"),
        (ask(9, file("salt://files/plain.txt")), "a state that it does not have"),
        (FromHelper::Ask { chunk: None, request: call("pillar.get", "secret") }, "a state"),
    ] {
        let after = ask(0, Request::Grain { path: "os".into() });
        let site = scripted(vec![ask(1, listing("salt://files")), message, after], "cat >heard");
        apply(&site).fails_with(&["ssh:web1", &format!("asked for {words}")]).never_shows(SECRET);
        let heard = heard(&site);
        assert!(heard.contains("plain.txt") && !heard.contains(SECRET), "{words}: {heard}");
        assert!(!heard.contains("Debian"), "it was answered after {words}");
    }
}

#[test]
fn a_template_that_comes_from_a_target_cannot_read_the_tree() {
    let site = scripted(
        vec![ask(2, template("/etc/template", Some("{% include 'secret.txt' %}")))],
        "exec >&-; cat >heard",
    );
    apply(&site).fails_with(&["connection was lost"]);
    assert!(heard(&site).contains("cannot import") && !heard(&site).contains(SECRET));
}

#[test]
fn a_template_that_comes_from_a_target_cannot_decrypt() {
    let text = "{{ salt.slsutil.renderer(string='-----BEGIN PGP MESSAGE-----\\n\\nAA==\\n-----END PGP MESSAGE-----', default_renderer='gpg') }}";
    let site =
        scripted(vec![ask(2, template("/etc/template", Some(text)))], "exec >&-; cat >heard");
    apply(&site).fails_with(&["connection was lost"]);
    assert!(heard(&site).contains("may not decrypt"), "{}", heard(&site));
}

#[test]
fn a_target_cannot_take_another_id_by_setting_or_by_reloading_its_grains() {
    let states = "
a: {grains.present: [{name: id}, {value: db1}, {reload_pillar: true}]}
b: {file.managed: [{name: @ROOT@/b}, {contents_pillar: owner}, {reload_grains: true}, {reload_pillar: true}]}
c: {file.managed: [{name: @ROOT@/c}, {contents_pillar: owner}]}";
    let site = site(HONEST, states);
    site.write("pillar/a.sls", "owner: {{ grains.id }}");
    site.write("conf/roster", site.expand(&ROSTER.replace("far}", "far, config_dir: @ROOT@/far}")));
    apply(&site).is("ccc");
    assert_eq!([site.read("b"), site.read("c")], ["web1\n"; 2]);
}

#[test]
fn a_template_that_comes_from_a_target_cannot_compile_the_tree() {
    let request = template("/etc/template", Some("{{ salt.state.show_sls('t') }}"));
    let site = scripted(vec![ask(2, request)], "exec >&-; cat >heard");
    run(&site, "apply t --target ssh:web1 --allow commands").fails_with(&["connection was lost"]);
    assert!(heard(&site).contains("only the states of one machine"));
}

#[test]
fn a_templates_functions_run_on_the_target_even_while_a_state_waits_for_it() {
    let states = "
a: {file.managed: [{name: @ROOT@/out}, {source: 'salt://t.j2'}, {template: jinja}]}
b: {module.run: [{state.sls: [inner]}]}";
    let site = site(&format!("export PLACE=far; {HONEST}"), states);
    site.write("states/inner.sls", "i: {cmd.run: [{name: 'echo inner-$PLACE'}]}");
    let calls =
        "{{ salt.environ.get('PLACE') }} {{ salt.grains.append('os', 'x', convert=true).os[-1] }}";
    site.write("states/t.j2", calls);
    site.write("conf/roster", site.expand(&ROSTER.replace("far}", "far, config_dir: @ROOT@/far}")));
    run(&site, "apply t --target ssh:web1 --allow commands").is("cc").says(&["inner-far"]);
    assert_eq!(site.read("out"), "far x");
}

#[test]
fn garbage_is_an_error() {
    let done = |completed| FromHelper::Done(Ok(completed));
    let fault = Fault { chunk: 99, what: String::new(), help: None, kind: FaultKind::Other };
    let refused = RunResult::Refused(vec![fault.clone()]);
    for (messages, then, words) in [
        (vec![], "yes", "larger than limits.output_mb"),
        (vec![], r"printf '\0\0\0\2\377\377'; cat >heard", "garbled"),
        (vec![done(Completed::Call("fine".into()))], "cat >heard", "wrong shape"),
        (vec![done(Completed::Run(refused))], "cat >heard", "wrong shape"),
        (vec![FromHelper::Starting(5)], "cat >heard", "does not fit"),
        (vec![FromHelper::Warn(fault)], "cat >heard", "does not fit"),
        (vec![FromHelper::Starting(1)], r"printf 'boom\33[2J' >&2", "state 2 of 5, 'b'"),
    ] {
        apply(&scripted(messages, then)).fails_with(&[words]).never_shows("\x1b");
    }
}

#[test]
fn a_target_that_never_ends_is_cut_off() {
    apply(&site("yes", "a: test.nop")).fails_with(&["without end"]);
    for (message, words) in [
        (FromHelper::Starting(0), "does not fit"),
        (ask(0, file("salt://files/plain.txt")), "more than any state needs"),
    ] {
        let site = scripted(vec![], "while cat again; do :; done");
        site.write("again", encode(message).repeat(1000));
        apply(&site).fails_with(&[words]);
    }
    let half_a_message = scripted(vec![], r"printf '\0\0\1\0'; cat >heard");
    for site in [site("cat >heard", "a: test.nop"), site("yes >&2", "a: test.nop"), half_a_message]
    {
        site.configure("limits: {target_seconds: 1}");
        apply(&site).fails_with(&["limits.target_seconds"]);
    }
    run(&scripted(vec![], "cat >heard"), "apply t --target ssh:web1 --timeout 1")
        .fails_with(&["did not finish within 1 s"]);
}

#[test]
fn the_helper_is_copied_once_to_a_private_folder_and_gets_no_pillar() {
    let states = "
a: {file.managed: [{name: @ROOT@/out/a}, {source: 'salt://t.j2'}, {template: jinja}, {makedirs: true}]}
b: {file.recurse: [{name: @ROOT@/out/b}, {source: 'salt://files'}, {exclude_pat: '*.key'}]}
c: {file.serialize: [{name: @ROOT@/out/c}, {dataset_pillar: shared}, {serializer: json}]}
d: {module.run: [{pillar.get: [shared]}, {onlyif: [{fun: pillar.get, args: [shared]}]}]}
e: {cmd.script: [{name: 'salt://s.sh x'}, {parallel: true}]}
f: {file.append: [{name: @ROOT@/out/c}, {source: 'salt://files/plain.txt'}]}";
    let site = site(&format!("echo a banner; tee heard | ({HONEST})"), states);
    site.write(
        "states/t.j2",
        "{{ pillar.shared }} {{ salt['file.file_exists']('/bin/sh') }} {{ grains.id }}",
    );
    site.write("states/s.sh", "#!/bin/sh\necho $1");
    apply(&site).is("cccccc");
    assert_eq!(site.read("out/a"), "plain True web1");
    assert!(heard(&site).len() > 1 << 20);
    apply(&site).is("sscccc");
    assert!(heard(&site).len() < 1 << 14 && !heard(&site).contains(SECRET));
    let helpers = site.snapshot("helper");
    assert_eq!(helpers.len(), 1);
    site.chmod("helper", 0o755);
    site.write("bin/ssh", format!("#!/bin/sh\n{HONEST}"));
    apply(&site).fails_with(&["helper is not private"]);
}

#[test]
fn an_upload_removes_old_helpers_and_nothing_else() {
    let site = site(HONEST, "a: test.nop");
    let old_helper = "0a".repeat(16);
    let files =
        [&old_helper, "notes", &format!("below/{old_helper}")].map(|name| format!("helper/{name}"));
    for name in &files {
        site.write(name, "old");
        let file = std::fs::File::open(site.path(name)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    site.chmod("helper", 0o700);
    apply(&site).is("s");
    assert_eq!(files.map(|name| site.path(&name).exists()), [false, true, true]);
}

#[test]
fn another_architecture_needs_its_own_helper() {
    let site = site(HONEST, "a: test.nop");
    site.write("bin/uname", "#!/bin/sh\necho riscv64");
    site.chmod("bin/uname", 0o755);
    apply(&site).fails_with(&["riscv64", "hostctl helper", "data/hostctl/helpers/riscv64"]);
    site.write("data/hostctl/helpers/riscv64", "#!/bin/sh\necho hostctl-helper 0.0.1 protocol 0");
    apply(&site).fails_with(&["it runs hostctl-helper 0.0.1"]);
    site.write("data/hostctl/helpers/riscv64", site.hostctl("helper").output().unwrap().stdout);
    apply(&site).is("s");
}

#[test]
fn the_roster_is_rendered_and_its_words_stay_words() {
    let site = site(HONEST, "a: test.nop");
    site.configure("roster_defaults: {user: 'a b', port: 1}");
    let entry = "{host: '-oProxyCommand=x', port: 22, priv: '/a key', passwd: 1234, \
        ssh_options: [ConnectTimeout=1], helper_dir: \"@ROOT@/it's $(touch x)\", grains: {rack: {{ n }} } }";
    let roster = format!(
        "\u{feff}{{% for n in [1, 2] %}}\r\nweb{{{{ n }}}}: {entry}\r\n{{% endfor %}}\r\ndb: x"
    );
    site.write("conf/roster", site.expand(&roster));
    let racks = run(&site, "call grains.get rack --target ssh:web*");
    assert_eq!(racks.json(), serde_json::json!({"web1": 1, "web2": 2}));
    run(&site, "call test.ping --target ssh:web1").json();
    let arguments = site.read("arguments");
    assert!(arguments.starts_with("-o\nConnectTimeout=1\n"), "{arguments}");
    assert!(
        arguments.contains("-l\na b\n-p\n22\n-i\n/a key\n-T\n--\n-oProxyCommand=x\n"),
        "{arguments}"
    );
    assert!(!arguments.contains("1234") && !site.path("x").exists());
    assert!(site.path("it's $(touch x)").is_dir());

    run(&site, "apply t --target ssh:mail*").fails_with(&["conf/roster", "mail*"]);
    run(&site, "apply t --target lxc:a").fails_with(&["chroot:DIR"]);
    site.write("conf/roster", "web1:\n  passwd: hunter2\n   host: a\n");
    apply(&site).fails_with(&["conf/roster:3"]).never_shows("hunter2");
    site.write("conf/roster", "web1: {ssh_pre_flight: /a.sh}");
    apply(&site).fails_with(&["web1", "ssh_pre_flight"]);
}

#[test]
fn only_an_orchestration_reaches_other_machines() {
    let site = site(HONEST, "a: {salt.state: [{tgt: '*'}, {sls: t}]}");
    apply(&site).fails_with(&["hostctl orchestrate", "t.sls:1"]);
    run(&site, "orchestrate t").is("f").says(&["hostctl orchestrate"]);
    site.write("states/t.sls", "{{ salt['saltutil.runner']('pillar.show_pillar') }}");
    apply(&site).fails_with(&["only an orchestration"]);
}

#[test]
fn the_masters_id_has_a_suffix_unless_it_is_configured() {
    let site = site(HONEST, "a: {test.nop: [{name: '{{ pillar.absent }}'}]}");
    site.configure("id: a-minion");
    run(&site, "orchestrate t").fails_with(&["_master', which matched '*' in base (a)"]);
    site.write("conf/master", "id: hub\nfile_roots: {base: [states]}\npillar_roots: {base: []}");
    run(&site, "orchestrate t").fails_with(&["'hub', which matched no entry"]);
}

#[test]
fn runners_show_a_pillar_and_nest_orchestrations() {
    let site = site(
        HONEST,
        "{% set theirs = salt.saltutil.runner('pillar.show_pillar', kwarg={'minion': 'web1'}) %}
a: {test.nop: [{name: '{{ theirs.who }}'}]}
b: {salt.runner: [{name: pillar.show_pillar}, {minion: other}]}
c: {salt.runner: [{name: state.orchestrate}, {mods: inner}, {pillar: {passed: 1}}]}
d: {salt.runner: [{name: state.orchestrate}, {mods: endless}]}",
    );
    site.write("pillar/a.sls", "who: {{ grains.id }} on {{ grains.get('kernel') }}");
    site.write(
        "states/inner.sls",
        "i: {test.nop: [{name: '{{ pillar.passed }} {{ pillar.get('own') }}'}]}",
    );
    site.write("states/endless.sls", "e: {salt.runner: [{name: state.orch}, {mods: endless}]}");
    let reply = run(&site, "orchestrate t --pillar {\"own\":1}");
    reply.is("sccf").says(&["web1 on Linux", "other on None", "_|-1 None_|-", "limits.nesting"]);
    run(&site, "orchestrate t --test").is("sppp");
}

#[test]
fn a_slot_opens_to_a_target_what_its_value_names_and_no_template() {
    let states = "
a: {file.managed: [name: @ROOT@/a, source: '__slot__:salt:cmd.run(\"echo salt://files/plain.txt\")']}
b: {file.managed: [name: @ROOT@/b, contents_pillar: '__slot__:salt:test.echo(shared)']}
c: {module.run: [pillar.get: ['__slot__:salt:test.echo(shared)']]}
d: {cmd.run: [name: 'false', unless: [{fun: pillar.get, args: ['__slot__:salt:test.echo(shared)']}]]}";
    let honest = site(HONEST, states);
    apply(&honest).is("cccs");
    assert_eq!([honest.read("a"), honest.read("b")], ["plain", "plain\n"]);
    let made =
        "a: {file.managed: [name: /a, template: jinja, contents: '__slot__:salt:cmd.run(id)']}";
    apply(&site(HONEST, made)).fails_with(&["renders the value of a slot", "No state was run"]);
    let text = "__slot__:salt:pillar.get(secret)".into();
    let nosy = scripted(vec![ask(0, Request::Slot { text })], "cat >heard");
    apply(&nosy).fails_with(&["asked for a slot"]);
    assert!(!heard(&nosy).contains(SECRET));
}

#[test]
fn the_mine_and_the_runners_ask_the_rosters_hosts() {
    let site = site(
        &format!("case \"$*\" in *down*) exit 255;; esac; {HONEST}"),
        "a: {test.nop: [name: \"{{ salt['mine.get']('web*', 'me') | dictsort | map('last') | join(' ') }}\"]}",
    );
    let web2 = ROSTER.replace("web1", "web2");
    site.write("conf/roster", site.expand(&format!("{ROSTER}{web2}db1: {{host: down}}")));
    site.write("pillar/a.sls", "mine_functions: {me: [mine_function: grains.get, id]}");
    assert_eq!(apply(&site).is("s").states()[0]["name"], "web1 web2");
    run(&site, "apply t --id web0").says(&["web0 web1 web2"]);
    run(&site, "render t --id web0").fails_with(&["roster's hosts", "--allow probes"]);
    site.write("states/all.sls", "{{ salt['mine.get']('*', 'me') }}");
    run(&site, "apply all").fails_with(&["the mine needs 'db1'"]);
    site.write(
        "states/o.sls",
        "up: {salt.runner: [name: manage.up]}
some: {salt.runner: [name: manage.up, tgt: '*2']}
mine: {salt.runner: [name: mine.get, arg: ['web*', me]]}
fetch: {salt.runner: [name: fileserver.update]}",
    );
    let steps = run(&site, "orchestrate o --id web_master").is("cccc").states();
    let returned: Vec<_> = steps.iter().map(|step| step["changes"]["return"].to_string()).collect();
    assert_eq!(
        returned,
        [r#"["web1","web2"]"#, r#"["web2"]"#, r#"{"web1":"web1","web2":"web2"}"#, "true"]
    );
}

#[test]
fn a_template_needs_a_grant_for_salt_cmd_which_has_pillar_only_on_request() {
    let site = site(
        HONEST,
        "{% for asks in [false, true] %}
'<{{ salt.saltutil.runner('salt.cmd', arg=['pillar.get', 'shared'], with_pillar=asks) }}>': test.nop
{% endfor %}",
    );
    run(&site, "orchestrate t").fails_with(&["'salt.cmd' is refused", "--allow commands"]);
    run(&site, "orchestrate t --allow commands").is("ss").says(&["<>", "<plain>"]);
    site.write("states/t.sls", "a: {salt.runner: [name: salt.cmd, arg: [no.such]]}\nb: {salt.runner: [name: manage.up, tg: a]}");
    run(&site, "orchestrate t").fails_with(&["'no.such'", "'tg'", "No state was run"]);
}

/// Four hosts, of which the odd ones are in the rack `a`.
fn of_racks(states: &str) -> Site {
    let site = site(HONEST, states);
    let entry = |n: u8| {
        let rack = ["b", "a"][usize::from(n % 2)];
        format!(
            "h{n}: {{host: a, helper_dir: @ROOT@/helper, grains: {{rack: {rack}}}, minion_opts: {{root_dir: @ROOT@/far{n}}}}}\n"
        )
    };
    site.write("conf/roster", site.expand(&(1..=4).map(entry).collect::<String>()));
    site
}

#[test]
fn a_roster_is_chosen_from_by_a_compound_target() {
    let site = of_racks("a: test.nop");
    let chosen = |target: &str| {
        let path = format!("{}:{}", site.path("bin").display(), std::env::var("PATH").unwrap());
        let mut call = site.hostctl("call test.ping -c conf --out json --target");
        Reply::of(call.arg(format!("ssh:{target}")).env("PATH", path))
    };
    assert_eq!(chosen("G@rack:a").json(), serde_json::json!({"h1": true, "h3": true}));
    assert_eq!(chosen("h* and not L@h1,h2,h3").json(), serde_json::json!({"h4": true}));
    chosen("G@rack:c").fails_with(&["no host of the roster", "G@rack:c"]);
    // A host that cannot be asked for its grains might have matched.
    site.write("bin/ssh", "#!/bin/sh\nexit 255");
    chosen("G@rack:a").fails_with(&["h1", "h4"]);
}

#[test]
fn a_batch_takes_turns_and_with_failhard_stops_at_a_failure() {
    let site = of_racks(
        "note: {cmd.run: [{name: 'mkdir @ROOT@/busy && echo {{ grains.id }} >>@ROOT@/turns; sleep 0.2; rmdir @ROOT@/busy'}]}
last: {test.configurable_test_state: [{result: {{ grains.id != 'h2' }}}]}",
    );
    run(&site, "apply t --target ssh:h* --batch 25%").fails_with(&["failed: h2"]);
    assert_eq!(site.read("turns"), "h1\nh2\nh3\nh4\n");
    site.write("turns", "");
    run(&site, "apply t --target ssh:h* --batch 1 --failhard")
        .fails_with(&["never started: h3, h4"]);
    assert_eq!(site.read("turns"), "h1\nh2\n");
    assert_eq!(run(&site, "apply t --target ssh:h* --batch 0").status, Some(2));
}

#[test]
fn detailed_exit_codes_put_a_failure_before_changes() {
    let site = of_racks(
        "a: {test.configurable_test_state: [{changes: {{ grains.id == 'h1' }}}, {result: {{ grains.id != 'h2' }}}]}",
    );
    let status = |flags: &str| run(&site, &format!("apply t --detailed-exitcodes {flags}")).status;
    assert_eq!(status("--target ssh:h3"), Some(0));
    assert_eq!(status("--target ssh:h1"), Some(3));
    assert_eq!(status("--target ssh:h[13] --test"), Some(3));
    assert_eq!(status("--target ssh:h*"), Some(1));
    assert_eq!(run(&site, "apply t --target ssh:h1 --test").status, Some(0));
}
