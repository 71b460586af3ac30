//! What a site does with a minion, under either master.

use std::path::Path;

use serde_json::json;

use super::{Maker, Pair};
use crate::serve::eventually;
use crate::support::Reply;

const STATES: &str = "
@ROOT@/out:
  file.managed: [source: 'salt://text', template: jinja, fire_event: written]
@ROOT@/copy:
  file.recurse: [source: 'salt://folder', file_mode: keep, keep_symlinks: true, include_empty: true]
tier:
  grains.present: [value: edge]
tick:
  schedule.present: [function: file.touch, job_args: [@ROOT@/from-a-state], seconds: 1, splay: 1]
";

const PILLAR: &str = "
greeting: hello {{ grains.get('role') }}
mine_functions:
  test.echo: [from the mine]
  closed: [mine_function: test.ping, allow_tgt: 'db*']
schedule:
  tock: {function: file.touch, args: [@ROOT@/from-pillar], seconds: 3600}
beacons:
  inotify: [files: {@ROOT@/watched: {mask: [create]}}]
";

const FILES: [(&str, &str); 12] = [
    ("pillar/top.sls", "base: {'*': [a]}"),
    ("pillar/a.sls", PILLAR),
    ("states/top.sls", "base: {'*': [a]}"),
    ("states/a.sls", STATES),
    ("states/text", "{{ pillar.greeting }}, {{ salt['mine.get']('*', 'test.echo').web1 }}"),
    ("states/folder/empty", ""),
    ("states/given.sls", "g: {test.nop: [name: {{ pillar.given }}]}\nf: test.fail_without_changes"),
    (
        "states/react.sls",
        "x: {local.file.touch: [tgt: {{ data.id }}, arg: ['@ROOT@/{{ tag.split('/')[1] }}']]}",
    ),
    ("states/steps.sls", "one: {salt.state: [tgt: web1, sls: step]}"),
    ("states/step.sls", "@ROOT@/stepped: file.touch"),
    ("states/unused-and-large", "never fetched"),
    ("watched/old", ""),
];

const CUSTOM: &str = "def noted(name):\n    return {'name': name, 'result': True, 'changes': {'by': 'python'}, 'comment': ''}\n";

/// `plugins` is the folder of the Python plugin, with which the highstate has a custom state too.
pub fn holds(maker: Maker, transport: &str, plugins: Option<&Path>) {
    let pair = Pair::new(maker, transport, &FILES);
    let site = &pair.site;
    let large: Vec<u8> = (0..2_500_000u32).map(|index| (index % 251) as u8).collect();
    site.write("states/folder/large", &large);
    site.chmod("states/folder/large", 0o750);
    site.link("states/folder/link", "large");
    let tags = ["salt/beacon/*/inotify/*", "salt/state_result/*/web1/written", "own/sent"];
    let reactor = json!(tags.map(|tag| json!({tag: ["salt://react.sls"]})));
    pair.set("master", &format!("auto_accept: false\nsign_pub_messages: true\nreactor: {reactor}"));
    let mut settings = String::from("sign_pub_messages: true");
    if let Some(plugins) = plugins {
        site.write("states/_states/own.py", CUSTOM);
        site.write("states/a.sls", site.expand(STATES) + "custom: own.noted");
        settings += &format!("\nplugin_dir: {}", plugins.display());
    }
    pair.set("minion", &settings);
    let (_master, _minion) = (pair.start_master(), pair.start_minion());

    eventually("a pending key", || pair.run("salt-key -l pre").stdout.contains("web1"));
    pair.run("salt-key -y -a web1").text();
    pair.wait_for_ping();
    for (function, listed) in
        [("key.finger", "/minions/web1"), ("key.finger_master", "/local/master.pub")]
    {
        // Salt 3008's `salt-key -F` lacks the master's key, and hashes a minion's unlike its minion.
        let wanted = match maker {
            Maker::Hostctl => pair.run("salt-key -F --out json").json().pointer(listed).cloned(),
            Maker::Salt => {
                let mut call = std::process::Command::new("salt-call");
                call.args(["--local", "--out=json", function, "-c"]).arg(site.path("minion"));
                Reply::of(&mut call).json().get("local").cloned()
            }
        };
        assert_eq!(Some(pair.returned(&format!("web1 {function}"))), wanted);
    }
    assert_eq!(pair.returned("-G role:web pillar.get greeting"), "hello web");
    assert_eq!(
        pair.returned("-I 'greeting:hello*' test.arg 1 a=[2]"),
        json!({"args": [1], "kwargs": {"a": [2]}})
    );
    for target in ["-G role:db", "-I greeting:other", "db1"] {
        pair.run(&format!("salt --async {target} file.touch @ROOT@/strayed"));
    }

    pair.wait_for_file("from-pillar");
    eventually("the mine", || {
        pair.returned("web1 mine.get '*' test.echo") == json!({"web1": "from the mine"})
    });
    assert_eq!(pair.returned("web1 mine.get '*' closed"), json!({}));
    let applied = pair.run("salt --timeout 60 web1 state.apply");
    let count = 4 + usize::from(plugins.is_some());
    assert!(
        applied.text().contains(&format!("Succeeded: {count} (changed={count})")),
        "{applied:?}"
    );
    assert_eq!(site.read("out").trim(), "hello web, from the mine");
    assert!(std::fs::read(site.path("copy/large")).unwrap() == large);
    let copied = site.snapshot("copy");
    assert!(
        copied["large"].as_str().unwrap().starts_with("file 0750")
            && copied["link"].as_str().unwrap().ends_with("large")
    );
    assert_eq!(pair.returned("web1 grains.get tier"), "edge");
    pair.wait_for_file("from-a-state");
    pair.wait_for_file("state_result");
    site.write("watched/new", "");
    pair.wait_for_file("beacon");
    pair.run("salt-run state.orchestrate steps").text();
    assert!(site.path("stepped").exists() && !site.path("strayed").exists());

    let failed = pair.run("salt --timeout 60 web1 state.apply given pillar='{given: inline}'");
    assert!(
        failed.status == Some(1)
            && failed.stdout.contains("Name: inline")
            && failed.stdout.contains("Failed:    1"),
        "{failed:?}"
    );
    assert!(pair.returned("web1 state.apply missing")[0].as_str().unwrap().contains("'missing'"));
    assert!(
        pair.returned("web1 no.such").as_str().unwrap().starts_with("'no.such' is not available")
    );

    site.write("pillar/a.sls", "greeting: anew");
    assert_eq!(pair.returned("web1 pillar.get greeting"), "hello web");
    assert_eq!(pair.returned("web1 saltutil.refresh_pillar"), true);
    assert_eq!(pair.returned("web1 pillar.get greeting"), "anew");

    let jid = pair.send("web1 cmd.run 'echo $$ >@ROOT@/pid; touch @ROOT@/begun; exec sleep 600'");
    pair.wait_for_file("begun");
    assert_eq!(pair.returned(&format!("web1 saltutil.find_job {jid}"))["fun"], "cmd.run");
    assert_eq!(pair.returned("web1 saltutil.is_running 'cmd.*'")[0]["jid"], jid);
    assert!(
        pair.returned(&format!("web1 saltutil.kill_job {jid}"))
            .as_str()
            .unwrap()
            .starts_with("Signal 9 sent")
    );
    let state = format!("/proc/{}/stat", site.read("pid").trim());
    eventually("the command's end", || {
        !std::fs::read_to_string(&state).is_ok_and(|text| !text.contains(") Z"))
    });
    assert_eq!(pair.returned(&format!("web1 saltutil.find_job {jid}")), json!({}));

    let call = |line: &str| {
        Reply::of(&mut site.hostctl(&format!("call -c minion --out json {line}"))).json()["local"]
            .take()
    };
    assert_eq!(call("pillar.get greeting"), "anew");
    assert_eq!(call("--local pillar.get greeting"), "");
    assert_eq!(call("cp.get_file_str salt://step.sls"), site.read("states/step.sls"));
    assert_eq!(call("mine.send colour red mine_function=test.echo"), true);
    assert_eq!(call("mine.get * colour"), json!({"web1": "red"}));
    assert_eq!(call("event.send own/sent"), true);
    pair.wait_for_file("sent");
    let unused = format!(
        "{}/hostctl/files/{}",
        crate::support::SHARED_CACHE,
        hostctl_store::sha256(b"never fetched")
    );
    assert!(!Path::new(&unused).exists());
}
