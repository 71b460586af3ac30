//! What stops a run before anything changes.

use crate::support::Site;

const FIRST: &str = "@ROOT@/out/first: {file.managed: [contents: x]}\n";

#[test]
fn a_wrong_state_stops_the_whole_run_and_is_named_with_its_line() {
    for (state, words) in [
        ("{file.manged: []}", &["file.manged", "did you mean 'file.managed'"][..]),
        ("{iptables.append: []}", &["iptables.append", "not supported"]),
        (
            "{file.line: [name: @ROOT@/out/x, mode: delete, contnet: hunter2]}",
            &["'contnet'", "did you mean 'content'"],
        ),
        ("{file.symlink: [name: @ROOT@/out/x, taget: y]}", &["'taget'", "did you mean 'target'"]),
        ("{file.symlink: [name: @ROOT@/out/x]}", &["'target' is missing"]),
        ("{file.managed: [name: @ROOT@/out/x, mode: hunter2]}", &["'mode' must be an octal mode"]),
        ("{file.managed: [name: relative]}", &["'name' must be an absolute path"]),
        (
            "{file.managed: [name: @ROOT@/out/x, source: 'salt://a', contents: hunter2]}",
            &["'source' and 'contents'"],
        ),
        (
            "{file.managed: [name: @ROOT@/out/x, source: 'salt://a', template: jinja, selinux: {a: b}]}",
            &["'selinux'"],
        ),
        (
            "{file.managed: [name: @ROOT@/out/x, source: 'salt://a', template: mako]}",
            &["'template' must be one of 'jinja'"],
        ),
        (
            "{file.managed: [name: @ROOT@/out/x, source: 'ftp://me:hunter2@host/a']}",
            &["'source' must be"],
        ),
        (
            "{file.replace: [name: @ROOT@/out/x, pattern: '(', repl: y]}",
            &["invalid regular expression"],
        ),
        ("{file.absent: [name: /]}", &["does not remove /"]),
        ("{pkg.installed: [name: --allow-unauthenticated]}", &["name of one package"]),
        ("{user.present: [name: -o]}", &["does not start with '-'"]),
        ("{git.detached: [name: a, target: /a, rev: b, stray: 1]}", &["stray"]),
        ("{x509.private_key_managed: [name: /a, algo: null]}", &["must name an algorithm"]),
        ("{blockdev.formatted: [name: /a, stray: 1]}", &["stray"]),
        ("{cron.present: [name: \"a\\n* * * * * b\"]}", &["on one line"]),
        ("{module.run: [name: no.such]}", &["'no.such' is not supported"]),
        ("{test.nop: [unless: [fun: no.such]]}", &["'no.such' is not supported"]),
        ("{test.nop: [retry: {atempts: 3}]}", &["'retry' must be"]),
        ("{test.nop: [name: '__slot__:salt:no.such(a)']}", &["'no.such' is not supported"]),
        ("{cmd.run: [name: '__slot__:salt:test.echo(id)', binds: [/a]]}", &["'binds'"]),
        (
            "{file.managed: [name: @ROOT@/out/x, contents: '{{ \"{{ salt.no.such() }}\" }}', template: jinja]}",
            &["'no.such' is not supported"],
        ),
        ("{file.symlink: [name: '__slot__:salt:test.echo(/a)', taget: y]}", &["'taget'"]),
        ("{file.managed: [name: '__slot__:salt:test.echo(/a)', attrs: i]}", &["'attrs'"]),
        ("{test.nop: [listen: [file: nothing]]}", &["listen: file: nothing", "no such state"]),
    ] {
        let site = Site::of_states(&format!("{FIRST}wrong:\n  {state}\n"));
        site.apply("t")
            .fails_with(words)
            .fails_with(&["'wrong'", "t.sls:2"])
            .never_shows("hunter2");
        assert!(site.snapshot("out").is_empty(), "{state}");
    }
}

#[test]
fn every_wrong_state_is_reported_at_once() {
    let site = Site::of_states("a: {pkg.instaled: []}\nb: {cmd.run: [cdw: /]}\n");
    site.apply("t --test").fails_with(&[
        "pkg.instaled",
        "t.sls:1",
        "'cdw'",
        "t.sls:2",
        "No state was run",
    ]);
}

#[test]
fn a_cycle_is_shown_as_a_path_with_its_lines() {
    let site = Site::of_states(&format!(
        "{FIRST}a: {{test.nop: [require: [b]]}}\nb: {{test.nop: [onchanges: [a]]}}\n"
    ));
    site.apply("t").fails_with(&["test: a -> test: b -> test: a", "t.sls:2", "t.sls:3"]);
    assert!(site.snapshot("out").is_empty());
}

#[test]
fn a_template_takes_any_variable_and_a_known_slip_only_warns() {
    let site = Site::of_states(
        "@ROOT@/out/f: {file.managed: [source: 'salt://f', template: jinja, port: 80, requires: [a]]}",
    );
    site.write("states/f", "{{ port }}");
    let reply = site.apply("t");
    assert!(reply.is("c").stderr.contains("'requires', which has no effect"), "{reply:?}");
    assert_eq!(site.read("out/f"), "80");
}

#[test]
fn state_renders_may_probe_but_not_run_commands_and_pillar_may_do_neither() {
    let site = Site::of_states("{{ salt['file.directory_exists']('/') }}-x: test.nop");
    site.apply("t").says(&["True-x"]);
    site.write("states/c.sls", "{{ salt['cmd.run']('echo a') }}: test.nop");
    site.apply("c").fails_with(&["--allow commands"]);
    site.write("pillar/top.sls", crate::support::TOP_OF_A);
    site.write("pillar/a.sls", "a: {{ salt['file.directory_exists']('/') }}");
    site.apply("t").fails_with(&["--allow probes"]);
}

#[test]
fn a_backup_is_never_made_over_what_it_backs_up() {
    for backup in ["@ROOT@/out/file", "@ROOT@/out", "file"] {
        let site = Site::of_states(&format!(
            "@ROOT@/out/file: {{file.symlink: [target: a, force: true, backupname: {backup:?}]}}"
        ));
        site.write("out/file", "kept");
        site.apply("t").is("f").says(&["what it would back up"]);
        assert_eq!(site.read("out/file"), "kept");
    }
}

#[test]
fn module_run_takes_the_prefix_only_from_the_names_that_it_reserves() {
    let site = Site::of_states(
        "a: {module.run: [name: slsutil.renderer, string: 'a: {{ \"{{ m_x }}\" }}', m_x: kept]}",
    );
    site.apply("t").is("c").says(&["kept"]);
}

#[test]
fn an_argument_that_salt_ignores_gets_a_warning_and_one_that_it_heeds_an_error() {
    let site = Site::of_states(
        "@ROOT@/out/a: {file.managed: [contents: x, makedirs: true, dirmode: 700]}",
    );
    let reply = site.apply("t");
    assert!(reply.is("c").stderr.contains("did you mean 'dir_mode'"), "{reply:?}");
    for state in [
        "pkg.installed: [only_upgrade: true]",
        "cmd.run: [binds: [/a]]",
        "host.present: [ip: '::1', colour: red]",
    ] {
        Site::of_states(&format!("a: {{{state}}}"))
            .apply("t --test")
            .fails_with(&["does not support"]);
    }
}

#[test]
fn a_template_is_never_rendered_over_itself() {
    let site =
        Site::of_states("@ROOT@/out/a: {file.managed: [source: @ROOT@/out/a, template: jinja]}");
    site.write("out/a", "{# kept #}");
    site.apply("t").is("f").says(&["its own template"]);
    assert_eq!(site.read("out/a"), "{# kept #}");
}

#[test]
fn a_template_is_tried_before_the_run_to_no_effect() {
    let site = Site::of_states(&format!(
        "{FIRST}@ROOT@/out/f: {{file.managed: [source: 'salt://f', template: jinja]}}"
    ));
    site.write("states/f", "{% include 'g' %}");
    site.write("states/g", "{{ salt['cloud.action']('*', 'x') }}");
    site.apply("t").fails_with(&["'cloud.action'", "states/g:1", "No state was run"]);
    assert!(site.snapshot("out").is_empty());
    let text = "{{ salt.cmd.shell('echo x >>@ROOT@/count; cat @ROOT@/out/first') }}
        {%- if false %}{{ salt.no.such() }}{% endif %}";
    site.write("states/g", site.expand(text));
    site.apply("t --allow commands").is("cc");
    assert_eq!([site.read("out/f"), site.read("count")], ["x", "x\n"]);
}

#[test]
fn a_wrong_value_from_a_slot_fails_its_state_and_a_malformed_slot_warns() {
    let site = Site::of_states(
        "a: {file.managed: [name: '__slot__:salt:test.echo(hunter2)']}
b: {test.nop: [name: '__slot__:salt:test.echo(']}
c: {test.nop: [name: '__slot__:salt:test.echo(made)']}",
    );
    let reply = site.apply("t");
    reply.is("fss").says(&["values of its slots", "absolute path"]);
    assert!(reply.stderr.contains("'b' in SLS 't' has a malformed slot"), "{reply:?}");
    assert_eq!(reply.states()[2]["name"], "made");
}
