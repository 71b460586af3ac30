//! `hostctl doctor`.

use crate::support::{Reply, Site, TOP_OF_A};

/// A line for each thing: its verdict, kind, name and places.
fn diagnosis(site: &Site, flags: &str) -> (Option<i32>, Vec<String>) {
    let arguments = format!("doctor -c conf --grains grains.json --out json {flags}");
    let reply = Reply::of(&mut site.hostctl(&arguments));
    let all: Vec<serde_json::Value> = serde_json::from_str(&reply.stdout).expect(&reply.stderr);
    let line = |usage: &serde_json::Value| {
        let places = usage["places"].as_array().unwrap().iter();
        let places = places.map(|place| format!(" {}:{}", place["file"], place["line"]));
        let [verdict, kind, name] = ["verdict", "kind", "name"].map(|key| &usage[key]);
        format!("{verdict} {kind} {name}{}", places.collect::<String>()).replace('"', "")
    };
    (reply.status, all.iter().map(line).collect())
}

#[test]
fn each_thing_has_its_verdict_and_place_even_in_a_branch_that_is_not_taken() {
    let site = Site::with(&[
        ("states/top.sls", TOP_OF_A),
        (
            "states/a.sls",
            "{# salt['mine.update']()\n#}\n{% if salt['pillar.get']('x') %}\n{{ salt.cmd.run('id') }}\n\
             {{ salt['cloud.destroy']('x') }}\n{{ 'x' | dns_check(80) }}\nx:\n  iptables.append: []\n\
             {% endif %}\ny:\n  test.nop:\n    - data:\n        example.com:\n",
        ),
        ("states/old.sls", "#!mako|yaml\n"),
        ("states/_grains/rack.py", "def rack(): pass\n"),
        ("states/_modules/team.py", "def size(): pass\n"),
        ("states/README.md", "salt['mine.send']"),
        ("pillar/unused.sls", "#!yaml|gpg\n# {{ salt['user.info']('root') }}\n"),
    ]);
    site.configure(
        "fileserver_backend: [roots, s3fs]\nengines: [x]\next_pillar:\n  - mongo: {}\n  - reclass: \
         {storage_type: yaml_git}\nnodegroups: {all: '*'}\n",
    );
    let (status, lines) = diagnosis(&site, "");
    let wanted = [
        "works function pillar.get states/a.sls:3",
        "works renderer yaml states/old.sls:1 pillar/unused.sls:1",
        "works setting file_roots conf/minion:1",
        "works setting nodegroups conf/minion.d/test.conf:6",
        "works setting pillar_roots conf/minion:2",
        "works state test.nop states/a.sls:11",
        "needs-grant filter dns_check states/a.sls:6",
        "needs-grant folder _grains states/_grains/rack.py:null",
        "needs-grant folder _modules states/_modules/team.py:null",
        "needs-grant function cmd.run states/a.sls:4",
        "needs-grant function user.info pillar/unused.sls:2",
        "needs-grant renderer gpg pillar/unused.sls:1",
        "needs-grant renderer mako states/old.sls:1",
        "needs-grant state iptables.append states/a.sls:8",
        "unsupported ext_pillar mongo conf/minion.d/test.conf:4",
        "unsupported function cloud.destroy states/a.sls:5",
        "unsupported setting engines conf/minion.d/test.conf:2",
        "unsupported setting ext_pillar:reclass conf/minion.d/test.conf:5",
        "unsupported setting fileserver_backend conf/minion.d/test.conf:1",
    ];
    assert_eq!((status, lines), (Some(1), wanted.map(String::from).into()));
    let granted = diagnosis(&site, "--allow commands").1;
    assert!(granted.contains(&"works function cmd.run states/a.sls:4".into()), "{granted:?}");
}

#[test]
fn the_status_is_0_until_a_compile_finds_what_the_text_does_not_show() {
    let site = Site::with(&[("states/top.sls", TOP_OF_A), ("states/a.sls", "x: test.nop\n")]);
    let (status, lines) = diagnosis(&site, "");
    assert_eq!((status, &*lines[0]), (Some(0), "works compile 1 of 1 minion"));
    site.write("states/a.sls", "x:\n  test.nop:\n    - require: [y]\n");
    let (status, lines) = diagnosis(&site, "");
    let last = lines.last().unwrap();
    assert!(last.starts_with("fails compile") && last.ends_with("states/a.sls:1"), "{last}");
    assert_eq!(status, Some(1));
}

#[test]
fn it_reads_calls_arguments_slots_and_templates_in_files_that_no_top_file_names() {
    let states = "\
{% if grains.os == 'Other' %}
a:
  module.run:
    - cloud.destroy: [x]
    - onlyif:
      - fun: cloud.query
b:
  file.managed:
    - name: {{ pillar.path }}
    - contents: __slot__:salt:cloud.list_sizes(x)
    - selinux: {setype: etc_t}
  x509.certificate_managed:
    - nameConstraints: x
c:
  salt.function:
    - name: cloud.action
  salt.runner:
    - name: cloud.map_run
  supervisord.running: []
  file.manged: []
{% endif %}";
    let site = Site::with(&[
        ("states/top.sls", TOP_OF_A),
        ("states/a.sls", "x: test.nop"),
        ("states/b.sls", states),
        (
            "states/files/site.conf",
            "\n{{ salt['cloud.create']('x') }} {{ salt['mine.get']('*', 'x', expr_form='glob') }}",
        ),
        ("pillar/p.sls", "mine_functions:\n  cloud.profile: []"),
    ]);
    let (status, lines) = diagnosis(&site, "");
    let lacking: Vec<_> = lines.iter().filter(|line| !line.starts_with("works")).collect();
    let wanted = [
        "needs-grant argument file.managed(selinux) states/b.sls:11",
        "needs-grant state supervisord.running states/b.sls:19",
        "unsupported argument x509.certificate_managed() states/b.sls:12",
        "unsupported function cloud.action states/b.sls:16",
        "unsupported function cloud.create states/files/site.conf:2",
        "unsupported function cloud.destroy states/b.sls:3",
        "unsupported function cloud.list_sizes states/b.sls:10",
        "unsupported function cloud.profile pillar/p.sls:2",
        "unsupported function cloud.query states/b.sls:3",
        "unsupported runner cloud.map_run states/b.sls:18",
        "fails argument mine.get(expr_form) states/files/site.conf:2",
        "fails state file.manged states/b.sls:20",
    ];
    assert_eq!((status, lacking), (Some(1), wanted.map(String::from).iter().collect()));
    let text = Reply::of(&mut site.hostctl("doctor -c conf --grains grains.json")).stdout;
    let ending = text.split_once("This site is not clear: hostctl lacks 8 things").expect(&text).1;
    let steps = [
        "1. Build the Python plugin",
        "--with salt==3006.30",
        "2. Replace",
        "3. Mend",
        "4. Preview",
    ];
    assert!(steps.iter().all(|step| ending.contains(step)), "{ending}");
}

#[test]
fn each_scheduled_job_and_beacon_of_the_config_is_judged() {
    let site = Site::with(&[("states/top.sls", TOP_OF_A), ("states/a.sls", "x: test.nop")]);
    site.configure(
        "schedule: {a: {function: test.ping, hours: 1}, b: {function: test.ping, returner: mysql}}\n\
         beacons: {load: [], busy: [beacon_module: ps]}",
    );
    let lines = diagnosis(&site, "").1;
    let lacking: Vec<_> = lines.iter().filter(|line| !line.starts_with("works")).collect();
    let wanted = [
        "unsupported setting beacons:busy conf/minion.d/test.conf:2",
        "unsupported setting schedule:b conf/minion.d/test.conf:1",
    ];
    assert_eq!(lacking, wanted);
}

#[test]
fn what_only_needs_a_machine_is_a_step_and_not_unsupported() {
    let site = Site::with(&[
        ("states/top.sls", TOP_OF_A),
        ("states/a.sls", "{{ salt['file.file_exists']('/etc/hosts') }}: test.nop"),
    ]);
    let text = Reply::of(&mut site.hostctl("doctor -c conf --grains grains.json --allow probes"));
    assert!(text.stdout.contains("Nothing in this site is unsupported"), "{text:?}");
    assert!(text.stdout.contains("1. To check what needs a machine, give `fixtures`"), "{text:?}");
}
