//! Orchestrations and `--target ssh:`, over real sshd servers on a container's loopback.

use serde_json::json;

use super::Machine;
use crate::support::Reply;

/// Each host has its own server, state folder and grains file. Nothing listens on 2209.
pub const SERVERS: &str = "
mkdir -p /run/sshd /root/.ssh /out; ssh-keygen -A
ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
cp /root/.ssh/id_ed25519.pub /root/.ssh/authorized_keys
for n in 1 2 3 4 5; do /usr/sbin/sshd -p 220$n -o ListenAddress=127.0.0.1 -o PidFile=none; done
echo \"* $(cat /etc/ssh/ssh_host_ed25519_key.pub)\" >/root/.ssh/known_hosts";

fn fleet(ports: [u8; 5], files: &[(&str, &str)]) -> Machine {
    let machine = Machine::with_tools();
    machine.sh(SERVERS);
    let entry = |(port, n): (u8, u8)| {
        format!(
            "h{n}: {{host: 127.0.0.1, port: 220{port}, grains: {{rack: r{}}}, minion_opts: {{root_dir: /hosts/{n}}}}}\n",
            n % 2
        )
    };
    machine.site.write("conf/roster", ports.into_iter().zip(1..).map(entry).collect::<String>());
    let roots = "file_roots: {base: [/site/states]}\npillar_roots: {base: [/site/pillar]}";
    machine.site.write("conf/master", format!("id: hub_master\n{roots}"));
    files.iter().for_each(|(path, text)| machine.site.write(path, text));
    machine
}

fn orchestrate(machine: &Machine, states: &str, arguments: &str) -> Reply {
    machine.site.write("states/orch.sls", states);
    machine.run(&format!("hostctl orchestrate orch -c /site/conf --out json {arguments}"))
}

const PILLARS: [(&str, &str); 4] = [
    ("pillar/top.sls", "base:\n  hub_master: [teams]\n  'h?': [own]"),
    (
        "pillar/teams.sls",
        "teams: {blue: {lead: h2}, green: {lead: h4}}\njob: {release: old, by: hub}",
    ),
    ("pillar/own.sls", "job: {host: '{{ grains.id }}'}"),
    (
        "states/note.sls",
        "/out/{{ grains.id }}{{ pillar.job.get('tag', '') }}: {file.managed: [{contents: '{{ pillar | tojson }}'}]}",
    ),
];

const ALL: [u8; 5] = [1, 2, 3, 4, 5];

/// saltstack/salt#34169
#[test]
#[ignore = "needs tests/machines/run"]
fn the_target_comes_from_stored_pillar_by_a_key_from_the_command_line() {
    let machine = fleet(ALL, &PILLARS);
    let states =
        "roll: {salt.state: [{tgt: {{ pillar.teams[pillar.job.team].lead }}}, {sls: note}, \
        {pillar: {job: {release: '{{ pillar.job.release }}'}}}]}
then: {salt.function: [{name: cmd.run}, {tgt: h1}, {arg: [echo done]}, {onchanges: [roll]}]}";
    let blue = "--pillar '{job: {team: blue, release: new}}'";
    orchestrate(&machine, states, &format!("{blue} --test")).is("pp");
    assert_eq!(machine.sh("ls /out"), "");
    let run = orchestrate(&machine, states, blue);
    assert_eq!(run.is("cc").states()[1]["changes"], json!({"ret": {"h1": "done"}}));
    assert_eq!(machine.sh("ls /out"), "h2");
    assert_eq!(machine.run("cat /out/h2").json(), json!({"job": {"host": "h2", "release": "new"}}));
    orchestrate(&machine, states, blue).is("ss");
    orchestrate(&machine, states, "--pillar '{job: {team: red}}'").fails_with(&[
        "red",
        "orch.sls:1",
        "the id 'hub_master'",
        "'hub_master' in base (teams)",
    ]);
    machine.run("hostctl orchestrate orch -c /site/conf --pillar '{job: {team: green}}'").says(&[
        "hub_master:",
        "              h4:",
        "Summary for h4",
        "Summary for hub_master",
    ]);
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_rolling_run_reports_each_fate_and_failhard_stops_the_later_batches() {
    // h2 fails, h3 is unreachable, and h4 kills the sshd process that serves it.
    let work = "
/out/{{ grains.id }}: {file.touch: []}
{% if grains.id == 'h2' %}broken: test.fail_without_changes{% endif %}
{% if grains.id == 'h4' %}
cut: {cmd.run: [{name: 'sleep 0.3; kill -9 $(ps -o ppid= $PPID); sleep 1'}]}
/out/after-the-cut: {file.touch: []}
{% endif %}";
    let machine = fleet([1, 2, 9, 4, 5], &[("states/work.sls", work)]);
    let roll = |more: &str| {
        machine.sh("rm -f /out/*");
        let step = format!(
            "roll: {{salt.state: [{{tgt: 'h*'}}, {{sls: work}}, {{batch: 2}}, {{queue: true}}, {more}]}}"
        );
        orchestrate(&machine, &format!("{step}\nlater: test.nop"), "")
    };
    let run = roll("");
    run.is("fs")
        .says(&["succeeded: h1, h5\\nfailed: h2\\nconnection lost: h4\\nunreachable: h3\\n"]);
    run.says(&["h2: the state 'broken' failed", "Connection refused", "state 2 of 3, 'cut'"]);
    assert!(run.stderr.ends_with("failed: h2\nconnection lost: h4\nunreachable: h3\n"), "{run:?}");
    assert_eq!(run.status, Some(1));
    assert_eq!(
        machine
            .sh("while pgrep -f cache/hostctl/helpe[r]/ >&2; do sleep 0.1; done; echo $(ls /out)"),
        "h1 h2 h4 h5"
    );

    let hard = roll("{failhard: true}");
    hard.is("f").says(&["succeeded: h1\\nfailed: h2\\nnever started: h3, h4, h5\\n"]);
    assert!(hard.stderr.ends_with("failed: h2\nnever started: h3, h4, h5\n"), "{hard:?}");
    assert_eq!(machine.sh("echo $(ls /out)"), "h1 h2");

    roll("{failhard: true}, {fail_minions: h2}, {allow_fail: 1}")
        .is("f")
        .says(&["never started: h5"]);
    roll("{fail_minions: [h2, h4]}, {expect_minions: false}").is("cs").says(&["unreachable: h3"]);
    roll("{allow_fail: 3}").is("cs");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn hosts_are_chosen_by_every_kind_of_target() {
    let machine = fleet(ALL, &PILLARS);
    let reached = |choice: &str| {
        let run = orchestrate(
            &machine,
            &format!("a: {{salt.function: [{{name: test.ping}}, {choice}]}}"),
            "",
        );
        let hosts = run.states()[0]["changes"]["ret"].as_object().cloned().unwrap_or_default();
        hosts.keys().cloned().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(reached("{tgt: [h1, h3]}, {tgt_type: list}"), "h1 h3");
    assert_eq!(reached("{tgt: 'h[45]'}, {tgt_type: pcre}, {batch: 50%}"), "h4 h5");
    assert_eq!(reached("{tgt: 'rack:r0'}, {tgt_type: grain}"), "h2 h4");
    assert_eq!(reached("{tgt: 'G@rack:r1 and not I@job:host:h3'}, {tgt_type: compound}"), "h1 h5");
    assert_eq!(reached("{tgt: '*'}, {subset: 2}").len(), "h1 h2".len());
    orchestrate(&machine, "a: {salt.state: [{tgt: 'db*'}, {highstate: true}]}", "")
        .is("f")
        .says(&["db*"]);
    let slow = "a: {salt.function: [{name: cmd.run}, {tgt: h1}, {arg: [sleep 600]}, {timeout: 2}]}";
    orchestrate(&machine, slow, "").is("f").says(&["did not finish within 2 s"]);
}

#[test]
#[ignore = "needs tests/machines/run"]
fn orchestrations_and_steps_that_run_at_once_never_mix() {
    let machine = fleet(ALL, &PILLARS);
    // Each waits for the other to have started.
    let states = "
meet: {cmd.run: [{name: 'touch /run/{{ pillar.who }}; until [ -e /run/a -a -e /run/b ]; do sleep 0.05; done'}, {timeout: 60}]}
{% for n in [1, 2] %}
step{{ n }}: {salt.state: [{tgt: '*'}, {sls: note}, {queue: true}, {parallel: true}, {require: [meet]},
  {pillar: {job: {tag: '-{{ pillar.who }}{{ n }}'}, {{ pillar.who }}{{ n }}: 1}}]}
{% endfor %}";
    machine.site.write("states/orch.sls", states);
    let one = |who| format!("hostctl orchestrate orch -c /site/conf --pillar '{{who: {who}}}'");
    machine.sh(&format!("{} & {}; wait $!", one("a"), one("b")));
    for host in ["h1", "h2", "h3", "h4", "h5"] {
        for tag in ["a1", "a2", "b1", "b2"] {
            let want = json!({"job": {"host": host, "tag": format!("-{tag}")}, tag: 1});
            assert_eq!(machine.run(&format!("cat /out/{host}-{tag}")).json(), want);
        }
    }
}

#[test]
#[ignore = "needs tests/machines/run"]
fn ssh_keeps_its_config_and_host_key_checks_and_can_use_passwords_and_sudo() {
    let machine = fleet(
        ALL,
        &[("states/t.sls", "/etc/made: {file.managed: [{contents: '{{ grains.username }}'}]}")],
    );
    machine.sh("useradd -m -s /bin/sh op; echo 'op:pass word' | chpasswd
        echo 'op ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/op
        printf 'Host far\\nHostName 127.0.0.1\\nPort 2202\\nProxyJump ssh://127.0.0.1:2201\\n' >/root/.ssh/config");
    let login = "host: 127.0.0.1, port: 2201, user: op, passwd: pass word";
    machine.site.write("conf/roster", format!("plain: {{{login}}}\nup: {{{login}, sudo: true}}"));
    let run =
        |arguments: &str| machine.run(&format!("hostctl {arguments} -c /site/conf --out json"));
    assert_eq!(run("call grains.get id --target ssh:far").json(), json!({"local": "far"}));
    let both = run("call cmd.run whoami --target ssh:plain --target ssh:up");
    assert_eq!(both.json(), json!({"plain": "op", "up": "root"}));
    assert_eq!(
        machine.sh("stat -c %U%a /home/op/.cache/hostctl/helper /var/cache/hostctl/helper"),
        "op700\nroot700"
    );
    run("apply t --target ssh:plain").is("f").never_shows("pass word");
    run("apply t --target ssh:up").is("c");
    machine.sh("rm /root/.ssh/known_hosts");
    for host in ["up", "ssh://127.0.0.1:2201"] {
        run(&format!("apply t --target ssh:{host}")).fails_with(&["Host key verification failed"]);
    }
}

#[test]
#[ignore = "needs tests/machines/run"]
fn an_interrupt_reaches_the_target_between_states() {
    let states =
        "a: {cmd.run: [{name: 'pkill -INT -x hostctl; sleep 1'}]}\n/out/b: {file.touch: []}";
    let machine = fleet(ALL, &[("states/t.sls", states)]);
    let run = machine.run("hostctl apply t -c /site/conf --out json --target ssh:h1");
    assert_eq!((run.is("c").status, machine.sh("ls /out")), (Some(130), String::new()));
}
