//! Grains, probes and commands, against the machine that runs the tests.

use std::process::Command;

use hostctl_compiler::grant_for;
use hostctl_modules::{Function, table};

use crate::support::{Reply, Site};

fn shell(script: &str) -> String {
    Reply::of(Command::new("sh").args(["-c", script])).text().into()
}

#[test]
fn detected_grains_agree_with_the_systems_own_tools() {
    let template = "{{ grains.kernelrelease }} {{ grains.localhost }} {{ grains.osrelease }} {{ \
        grains.username }} {{ grains.num_cpus }} {{ grains.server_id }}";
    let site = Site::with(&[("states/a.sls", template)]);
    let expected = shell(
        ". /etc/os-release; echo $(uname -r) $(uname -n) \"$VERSION_ID\" $(id -un) $(grep -c \
            ^processor /proc/cpuinfo) 1826842219",
    );
    assert_eq!(Reply::of(&mut site.command("a --stage text --id web1")).text(), expected);
}

#[test]
fn every_probe_and_command_is_refused_without_its_own_grant() {
    let site = Site::with(&[]);
    site.configure("own: {driver: env}");
    let granted = |function: &Function| Some((function.name, grant_for(function.class)?.name()));
    for (name, grant) in table::functions().filter_map(granted) {
        let argument = if grant == "secrets" { "sdb://own/HOME" } else { "touch @ROOT@/ran" };
        let call = name.strip_prefix('|').map_or_else(
            || format!("salt['{name}']('{argument}')"),
            |filter| format!("'/' | {filter}"),
        );
        let other = if grant == "probes" { "commands" } else { "probes" };
        let reply = site.template(&format!("\n{{{{ {call} }}}}"), &format!("--allow {other}"));
        reply.fails_with(&[
            name.trim_start_matches('|'),
            "states/t.sls:2",
            &format!("--allow {grant}"),
        ]);
    }
    assert!(!site.path("ran").exists());
}

#[test]
fn probes_answer_from_the_machine() {
    let site = Site::with(&[("data/file", "abc")]);
    site.link("data/link", "file");
    for (expression, expected) in [
        (
            "salt.file.file_exists('@ROOT@/data/file'), salt.file.directory_exists('@ROOT@/data/file')",
            "(True, False)".into(),
        ),
        (
            "salt.file.is_link('@ROOT@/data/link'), salt.file.readlink('@ROOT@/data/link')",
            "(True, 'file')".into(),
        ),
        ("salt.file.readdir('@ROOT@/data') | sort", "['.', '..', 'file', 'link']".into()),
        ("'@ROOT@/data' | list_files | length", "3".into()),
        ("'@ROOT@/data/file' | file_hashsum('md5')", "900150983cd24fb0d6963f7d28e17f72".into()),
        (
            "'@ROOT@/data/file' | is_text_file, '/bin/sh' | is_bin_file, '@ROOT@/data/file' | is_empty",
            "(True, True, False)".into(),
        ),
        ("salt.file.get_user('@ROOT@/data/file')", shell("id -un")),
        (
            "salt.user.info('root').uid, salt.user.info('no-such'), salt.group.info('root').gid",
            "(0, {}, 0)".into(),
        ),
        (
            "salt.user.primary_group('root'), 'root' in salt.user.list_users(), 'root' | get_uid",
            "('root', True, 0)".into(),
        ),
        (
            "salt.pkg.version('no-such-package') | length, salt.alternatives.show_current('no-such')",
            "(0, False)".into(),
        ),
        ("salt.network.get_hostname()", shell("uname -n")),
    ] {
        assert_eq!(
            site.template(&format!("{{{{ {expression} }}}}"), "--allow probes").text(),
            expected
        );
    }
}

#[test]
fn a_file_of_the_renders_own_root_needs_no_grant() {
    let site = Site::with(&[("states/there", ""), ("pillar/secret", "")]);
    let template = "{{ salt.file.file_exists('@ROOT@/states/there') }} {{ \
        salt.file.file_exists('@ROOT@/states/not') }}";
    assert_eq!(site.template(template, "").text(), "True False");
    site.template("{{ salt.file.file_exists('@ROOT@/states/../pillar/secret') }}", "")
        .fails_with(&["--allow probes"]);
}

#[test]
fn commands_run_without_a_shell_unless_one_is_asked_for() {
    let site = Site::with(&[("data", "text\n")]);
    site.configure("allow: [commands]");
    for (expression, expected) in [
        ("salt.cmd.run('echo \"a  b\" | wc')", "a  b | wc"),
        ("salt.cmd.shell('echo a | tr a b; echo c >&2')", "b\nc"),
        ("salt.cmd.run_stdout('echo $A; echo c >&2', python_shell=True, env={'A': 1})", "1"),
        ("salt.cmd.run('cat - data', cwd='@ROOT@', stdin='in ')", "in text"),
        ("salt.cmd.retcode(['sh', '-c', 'exit 3'])", "3"),
        (
            "salt.cmd.has_exec('sh'), salt.environ.get('NO_SUCH'), salt.file.read('@ROOT@/data')",
            "(True, '', 'text\\n')",
        ),
    ] {
        assert_eq!(site.template(&format!("{{{{ {expression} }}}}"), "").text(), expected);
    }
    site.template("{{ salt.cmd.run('id', template='jinja') }}", "")
        .fails_with(&["'template' is not supported"]);
}

#[test]
fn a_command_is_stopped_at_its_limits() {
    let site = Site::with(&[]);
    site.configure("allow: [commands]\nlimits: {output_mb: 1}");
    site.template("{{ salt.cmd.run('yes') }}", "").fails_with(&["limits.output_mb"]);
    site.configure("allow: [commands]\nlimits: {command_seconds: 0.2}");
    site.template("{{ salt.cmd.run('sleep 600') }}", "").fails_with(&["limits.command_seconds"]);
}

#[test]
fn times_are_formatted_in_the_local_zone() {
    let site = Site::with(&[(
        "states/a.sls",
        "{{ 1040814000 | strftime('%F %H:%M %b %f%z %%f') }} {{ '86400' | date_format }}",
    )]);
    let reply = Reply::of(site.command("a --stage text --grains grains.json").env("TZ", "EST5"));
    assert_eq!(reply.text(), "2002-12-25 06:00 Dec 000000 %f 1970-01-01");
}
