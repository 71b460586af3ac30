//! The same story under systemd and with SysV scripts.

use super::Machine;

const SCRIPT: &str = "#!/bin/sh
### BEGIN INIT INFO
# Provides: app
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
case $1 in
    start | restart) echo start >>/log; touch /run/app ;;
    reload) echo reload >>/log ;;
    stop) rm -f /run/app ;;
    status) test -e /run/app ;;
esac
";

const UNIT: &str = "[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c 'echo start >>/log'
ExecReload=/bin/sh -c 'echo reload >>/log'
[Install]
WantedBy=multi-user.target
";

fn story(machine: &Machine, path: &str, is_enabled: &str) {
    let states = |version: u32, more: &str| {
        format!(
            "{path}: {{file.managed: [source: 'salt://definition', mode: 755]}}
/conf: {{file.managed: [contents: {version}]}}
app: {{service.running: [enable: true, watch: [file: {path}, file: /conf], {more}]}}"
        )
    };
    machine.apply("app: service.running\nother: service.dead").is("fs").says(&["no service 'app'"]);
    machine.converges(&states(1, ""));
    machine.apply(&states(2, "")).is("scc");
    machine.apply(&states(3, "reload: true")).is("scc");
    machine.apply("a: {module.run: [name: service.reload, m_name: app]}").is("c");
    assert_eq!(machine.sh(&format!("{is_enabled}; xargs </log")), "start start reload reload");
    machine.converges("app: {service.dead: [enable: false]}");
    assert_ne!(machine.run(is_enabled).status, Some(0));
    machine.converges("app: service.enabled");
    machine.converges("app: service.disabled");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn scripts_start_restart_reload_and_stop() {
    let machine = Machine::plain();
    machine.site.write("states/definition", SCRIPT);
    story(&machine, "/etc/init.d/app", "test -L /etc/rc2.d/S01app");
    machine.apply("app: service.masked").is("f").says(&["only systemd"]);
}

#[test]
#[ignore = "needs tests/machines/run"]
fn units_start_restart_reload_stop_and_are_masked() {
    let machine = Machine::booted();
    machine.site.write("states/definition", UNIT);
    story(&machine, "/lib/systemd/system/app.service", "systemctl is-enabled -q app");
    machine.converges("app: service.masked");
    machine.apply("app: service.running").is("f").says(&["masked"]);
    machine.converges("app: service.unmasked\nother: {service.masked: [name: app, runtime: true]}");
    machine.sh("sed -i 's/echo start/echo edited/' /lib/systemd/system/app.service");
    machine.converges("app: {service.running: [unmask_runtime: true]}");
    assert_eq!(machine.sh("tail -n 1 /log"), "edited");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn where_systemd_does_not_run_a_unit_can_still_be_enabled() {
    let machine = Machine::with_tools();
    // Salt has Debian's scripts start a service, and on other systems does nothing.
    machine.apply("cron: service.running").is("c");
    machine.sh("pgrep -x cron; service cron stop; sed -i --follow-symlinks s/^ID=.*/ID=ubuntu/ /etc/os-release");
    machine.apply("cron: service.running").is("s").says(&["systemd is not running"]);
    machine.converges("cron: service.enabled\nssh: service.masked");
    assert_eq!(machine.sh("systemctl is-enabled cron ssh | xargs"), "enabled masked");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn an_alias_and_a_unit_enabled_at_run_time_can_be_disabled() {
    let machine = Machine::booted();
    machine.site.write("unit", format!("{UNIT}Alias=other.service\n"));
    machine.sh("cp /site/unit /lib/systemd/system/app.service; systemctl enable app");
    machine.apply("other: service.disabled").is("c");
    assert_eq!(machine.run("systemctl is-enabled app").stdout, "disabled\n");
    machine.sh("systemctl enable --runtime app");
    machine.converges("app: service.disabled");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn sig_does_not_match_our_own_command_line() {
    let machine = Machine::with_tools();
    machine.site.write("script", SCRIPT);
    machine.sh("rm /bin/systemctl; install /site/script /etc/init.d/app");
    machine.apply("app: {service.running: [sig: site/conf]}");
    assert_eq!(machine.sh("cat /log"), "start");
}
