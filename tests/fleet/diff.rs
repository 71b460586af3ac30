//! `diff`. `generated` compares it with full renders.

use serde_json::json;

use crate::support::{Site, TOP_OF_A};

fn site() -> Site {
    let site = Site::of_fleet(&[
        ("pillar/top.sls", TOP_OF_A),
        ("pillar/a.sls", "nginx: {port: 80}"),
        ("states/top.sls", "base:\n  'web*': [a]\n"),
        (
            "states/a.sls",
            "/etc/nginx.conf:\n  file.managed: [source: 'salt://n.j2', template: jinja]",
        ),
        ("states/n.j2", "name {{ grains.id }}\nworkers 2\n"),
    ]);
    site.commit("");
    site
}

#[test]
fn minions_with_the_same_change_are_one_group_and_the_others_are_left_out() {
    let site = site();
    assert_eq!(site.for_fleet("diff HEAD").text(), "0 of 3 minions changed");
    site.write("states/n.j2", "name {{ grains.id }}\nworkers 4\n");
    let change = json!({"part": "file", "name": "/etc/nginx.conf", "kind": "changed", "lines": ["-workers 2", "+workers 4"]});
    let groups = json!([{"minions": ["web1", "web2"], "changes": [change]}]);
    assert_eq!(site.for_fleet("diff HEAD --out json").json_with(1)["groups"], groups);
    let text = site.for_fleet("diff HEAD").stdout;
    assert!(
        text.starts_with("2 minions: web1, web2\n  file /etc/nginx.conf: changed, 1 line\n"),
        "{text}"
    );
    site.commit("");
    site.write("states/n.j2", "{{ broken");
    assert_eq!(site.for_fleet("diff HEAD~ HEAD --out json").json_with(1)["groups"], groups);
}

#[test]
fn trouble_is_status_2() {
    let site = site();
    site.write("states/a.sls", "{{ nope }}");
    for (arguments, cause) in
        [("diff HEAD", "in the working tree"), ("diff nowhere", "no revision 'nowhere'")]
    {
        let reply = site.for_fleet(arguments);
        assert!(reply.status == Some(2) && reply.stderr.contains(cause), "{reply:?}");
    }
}

#[test]
fn secrets_are_masked_in_every_part_unless_asked_for() {
    let site = site();
    site.write("conf/secret.json", r#"{"db": {"password": "hunter2 is \"it\""}}"#);
    site.configure("ext_pillar: [{cmd_json: 'cat @ROOT@/conf/secret.json', masked: true}]");
    site.write("states/n.j2", "pw {{ pillar.db.password }} {{ pillar.db | json }} {{ pillar.db.password | base64_encode }}");
    site.write(
        "states/a.sls",
        site.read("states/a.sls") + "\nx:\n  cmd.run: [name: {{ pillar.db.password | json }}]",
    );
    for format in ["text", "json", "markdown"] {
        let reply = site.for_fleet(&format!("diff HEAD --out {format}"));
        assert!(reply.stdout.contains("+pw ********"), "{reply:?}");
        ["hunter2", "aHVudGVy"].iter().for_each(|secret| reply.never_shows(secret));
    }
    assert!(site.for_fleet("diff HEAD --show-secrets").stdout.contains("+pw hunter2"));
}

#[test]
fn what_is_derived_from_a_secret_is_withheld_in_changes_and_in_errors() {
    let site = site();
    site.write("conf/secret.json", r#"{"password": "hun@ter2"}"#);
    site.configure("ext_pillar: [{cmd_json: 'cat @ROOT@/conf/secret.json', masked: true}]");
    site.write(
        "states/n.j2",
        "url db://me:{{ pillar.password | urlencode }}@db\nback {{ pillar.password | reverse }}\nport 81\n",
    );
    let reply = site.for_fleet("diff HEAD");
    assert!(
        reply.stdout.contains("+url db://me:********@db\n    +********\n    +port 81"),
        "{reply:?}"
    );

    site.write(
        "states/a.sls",
        "mysql -p{{ pillar.password | urlencode }}: {cmd.run: [require: [nope]]}",
    );
    let fails_with = |words: &str| {
        let reply = site.for_fleet("diff HEAD");
        assert!(reply.status == Some(2) && reply.stderr.contains(words), "{reply:?}");
        ["ter2", "TER2"].iter().for_each(|secret| reply.never_shows(secret));
    };
    fails_with("'mysql -p********' in SLS 'a' has 'require: id: nope'");
    site.write("states/a.sls", "{{ raise(pillar.password | upper) if '@' in pillar.password }}");
    fails_with("a secret makes it fail at states/a.sls:1");
}

#[test]
fn a_file_cannot_leave_its_markdown_fence_or_steer_the_terminal() {
    let site = site();
    site.write("states/n.j2", "```\n\x1b[2J@everyone\n");
    let markdown = site.for_fleet("diff HEAD --out markdown").stdout;
    assert!(
        markdown.contains("````diff\n") && markdown.contains("\n+```\n+?[2J@everyone\n"),
        "{markdown}"
    );
}
