//! Parallel states, interrupts, the lock, and what one state leaves for the next.

use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::serve::eventually;
use crate::support::{Reply, Site};

/// A command that says it has begun, and waits to be let go.
fn gate(name: &str) -> String {
    format!("touch {name}-began; until test -e {name}-may-end; do sleep 0.01; done")
}

fn start(site: &Site, arguments: &str) -> Child {
    site.applying(&format!("{arguments} --out json"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn reply(child: Child) -> Reply {
    child.wait_with_output().unwrap().into()
}

#[test]
fn parallel_states_overlap_and_their_dependants_wait() {
    // Each can end only once the other has begun.
    let site = Site::of_states(&format!(
        "a: {{cmd.run: [name: 'touch b-may-end; {}; touch a-ended', cwd: @ROOT@/out, parallel: true, timeout: 60]}}
after-a: {{cmd.run: [name: test -e a-ended, cwd: @ROOT@/out, parallel: true, require: [a]]}}
b: {{cmd.run: [name: '{}; touch a-may-end', cwd: @ROOT@/out, timeout: 60]}}
@ROOT@/out/f: {{file.managed: [contents: '{{{{ \"{{{{ grains.id }}}}\" }}}}', template: jinja, parallel: true, onchanges: [after-a]]}}",
        gate("a"),
        gate("b")
    ));
    site.apply("t").is("cccc");
    assert_eq!(site.read("out/f"), "web1\n");
}

#[test]
fn an_interrupt_lets_the_state_finish_and_reports_what_was_done() {
    for signal in [Signal::INT, Signal::TERM] {
        let site = Site::of_states(&format!(
            "a: {{cmd.run: [name: '{}', cwd: @ROOT@/out]}}\n@ROOT@/out/later: {{file.managed: [contents: x]}}",
            gate("a")
        ));
        let child = start(&site, "t");
        site.wait_for("out/a-began");
        kill_process(Pid::from_child(&child), signal).unwrap();
        eventually("the signal's arrival", || {
            let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()));
            status.unwrap().contains("ShdPnd:\t0000000000000000")
        });
        site.write("out/a-may-end", "");
        let reply = reply(child);
        assert_eq!(reply.is("c").status, Some(130));
        assert!(reply.stderr.contains("interrupted; 1 of its states did not start"), "{reply:?}");
        assert!(!site.path("out/later").exists());
    }
}

#[test]
fn a_second_interrupt_ends_the_command_and_what_it_started() {
    let site = Site::of_states(
        "a: {cmd.run: [name: 'sleep 600 & echo $! >new; mv new pid; wait', cwd: @ROOT@/out]}",
    );
    let child = std::sync::Mutex::new(start(&site, "t"));
    site.wait_for("out/pid");
    eventually("the end of the run", || {
        let mut child = child.lock().unwrap();
        _ = kill_process(Pid::from_child(&child), Signal::INT);
        child.try_wait().unwrap().is_some()
    });
    let status = format!("/proc/{}/stat", site.read("out/pid").trim());
    eventually("the end of the command", || {
        std::fs::read_to_string(&status).ok().is_none_or(|status| status.contains(") Z "))
    });
}

#[test]
fn a_queued_run_is_rendered_when_its_turn_comes() {
    let site = Site::of_states(&format!(
        "a: {{cmd.run: [name: '{}; touch a-ended', cwd: @ROOT@/out]}}",
        gate("a")
    ));
    site.write("states/next.sls", site.expand("@ROOT@/out/saw: {file.managed: [contents: '{{ salt['file.file_exists']('@ROOT@/out/a-ended') }}']}"));
    let first = start(&site, "t");
    site.wait_for("out/a-began");
    let queued = start(&site, "next --queue --allow probes");
    // Time in which a run that rendered at once would see the file missing.
    std::thread::sleep(std::time::Duration::from_secs(1));
    site.write("out/a-may-end", "");
    reply(first).is("c");
    reply(queued).is("c");
    assert_eq!(site.read("out/saw"), "True\n");
}

#[test]
fn a_second_run_is_refused_or_waits_its_turn() {
    let site = Site::of_states(&format!(
        "a: {{cmd.run: [name: '{}; touch a-ended', cwd: @ROOT@/out]}}",
        gate("a")
    ));
    site.write("states/next.sls", site.expand("@ROOT@/out/a-ended: file.exists"));
    let first = start(&site, "t");
    site.wait_for("out/a-began");
    site.apply("next").fails_with(&[&format!("in progress, as process {}", first.id()), "--queue"]);
    site.apply("next --test").is("f");
    let queued = start(&site, "next --queue");
    site.write("out/a-may-end", "");
    reply(first).is("c");
    reply(queued).is("s");
}

#[test]
fn failhard_may_come_from_the_command_line_and_a_state_may_opt_out() {
    let site = Site::of_states(
        "a: {test.fail_without_changes: [failhard: false]}\nb: test.fail_without_changes\nc: test.nop",
    );
    site.apply("t").is("ffs");
    site.apply("t --failhard").is("ff");
    site.apply("t --failhard --test").is("ffs");
    site.apply("t --exclude t").is("");
}

#[test]
fn later_templates_see_new_grains_and_reloaded_pillar() {
    let site = Site::of_states(
        "role:name: {grains.present: [value: db]}
@ROOT@/pillar/a.sls: {file.managed: [contents: 'word: new', reload_pillar: true]}
@ROOT@/out/f: {file.managed: [source: 'salt://f', template: jinja]}",
    );
    site.write("states/f", "{{ grains.role.name }} {{ pillar.word }}");
    site.write("pillar/top.sls", crate::support::TOP_OF_A);
    site.write("pillar/a.sls", "word: old\n");
    site.write("conf/grains", "kept: 1\n");
    let run = |arguments| {
        Reply::of(&mut site.hostctl(&format!("apply {arguments} -c conf --id web1 --out json")))
    };
    run("t").is("ccc");
    assert_eq!(
        (site.read("out/f"), site.read("conf/grains")),
        ("db new".into(), "kept: 1\nrole:\n  name: db\n".into())
    );
    run("t").is("sss");
    site.write("states/gone.sls", "role: {grains.absent: [destructive: true, force: true]}");
    ["p", "c", "s"]
        .into_iter()
        .zip(["gone --test", "gone", "gone"])
        .for_each(|(want, arguments)| _ = run(arguments).is(want));
    assert_eq!(site.read("conf/grains"), "kept: 1\n");
}

#[test]
fn a_preview_carries_a_change_that_has_nothing_to_list_to_its_followers() {
    let site = Site::of_states(
        "@ROOT@/out/copy: {file.copy: [source: @ROOT@/grains.json]}\nafter: {cmd.run: [name: 'true', onchanges: [file: @ROOT@/out/copy]]}",
    );
    site.apply("t --test").is("pp");
    assert!(!site.path("root_dir").exists());
    site.apply("t").is("cc");
    site.apply("t").is("ss");
}

#[test]
fn hosts_and_ini_sections_keep_what_is_not_theirs() {
    let site = Site::of_states(
        "db: {host.present: [ip: [10.0.0.2, '::2'], clean: true]}
old: {host.absent: [ip: 10.0.0.9]}
10.0.0.3: {host.only: [hostnames: [x, y]]}
@ROOT@/out/ini: {ini.sections_present: [sections: [a, b]]}",
    );
    site.configure("hosts.file: @ROOT@/out/hosts");
    site.write("out/hosts", "# note\n127.0.0.1  localhost\n\n10.0.0.1 db web # both\n10.0.0.9 old\n10.0.0.3 z\n10.0.0.3 w");
    site.write("out/ini", "[a]\r\nx = 1\r\n");
    site.apply("t --test").is("pppp");
    site.apply("t").is("cccc");
    site.apply("t").is("ssss");
    let hosts = "# note\n127.0.0.1  localhost\n\n10.0.0.1\t\tweb\t\t# both\n10.0.0.3\t\tx y\n10.0.0.2\t\tdb\n::2\t\tdb\n";
    assert_eq!(
        (site.read("out/hosts"), site.read("out/ini")),
        (hosts.into(), "[a]\nx = 1\n\n[b]\n".into())
    );
}
