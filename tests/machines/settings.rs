//! Settings of the whole system.

use super::Machine;

#[test]
#[ignore = "needs tests/machines/run"]
fn a_kernel_parameter_is_set_and_stored() {
    let machine = Machine::plain();
    // These belong to the container's own network.
    machine.converges("net.ipv4.ip_default_ttl: {sysctl.present: [value: 77]}\nnet.ipv4.ip_local_port_range: {sysctl.present: [value: 4000 5000]}");
    machine.converges("net.ipv4.ip_default_ttl: {sysctl.present: [value: 78]}");
    machine.apply("net.ipv4.ip_default_ttl: {sysctl.present: [value: nonsense]}").is("f");
    let want = "78\nnet.ipv4.ip_default_ttl = 78\nnet.ipv4.ip_local_port_range = 4000 5000";
    assert_eq!(machine.sh("cat /proc/sys/net/ipv4/ip_default_ttl /etc/sysctl.conf"), want);
}

#[test]
#[ignore = "needs tests/machines/run"]
fn the_time_zone_and_the_locale_take_effect() {
    let machine = Machine::with_tools();
    machine.sh(r"printf '0 0 0\n0\nLOCAL\n' >/etc/adjtime");
    machine.converges("Asia/Tokyo: timezone.system\nde_DE.UTF-8: locale.present\ndefault: {locale.system: [name: de_DE.UTF-8]}");
    let facts = "date +%Z; cat /etc/timezone; tail -n 1 /etc/adjtime; . /etc/default/locale; LANG=$LANG date -d 2020-03-01 +%B";
    assert_eq!(machine.sh(facts), "JST\nAsia/Tokyo\nUTC\nMärz");
    machine.apply("Mars/Olympus: timezone.system\nxx_XX.UTF-8: locale.present").is("ff");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn alternatives_are_installed_chosen_and_removed() {
    let machine = Machine::plain();
    machine.converges(
        "low: {alternatives.install: [name: tool, link: /usr/bin/tool, path: /bin/true, priority: 1]}
high: {alternatives.install: [name: tool, link: /usr/bin/tool, path: /bin/false, priority: 2]}",
    );
    for (state, chosen) in [
        ("set: [path: /bin/true]", "true"),
        ("auto: []", "false"),
        ("remove: [path: /bin/false]", "true"),
    ] {
        machine.converges(&format!("tool: {{alternatives.{state}}}"));
        assert_eq!(machine.sh("readlink /etc/alternatives/tool"), format!("/bin/{chosen}"));
    }
}

#[test]
#[ignore = "needs tests/machines/run"]
fn debconf_gets_its_answers() {
    let machine = Machine::plain();
    machine.site.write(
        "states/answers",
        "\u{feff}# note\r\napp  app/host\tstring {{ grains.id }} \\\r\ntwo\r\napp app/empty string\n",
    );
    let states = "app: {debconf.set: [data: {app/on: {type: boolean, value: true}, app/secret: {type: password, value: hunter2}}]}
file: {debconf.set_file: [source: 'salt://answers', template: jinja]}";
    machine.converges(states).never_shows("hunter2");
    assert_eq!(
        machine.sh(r"printf 'GET app/%s\n' on secret host | debconf-communicate"),
        "0 true\n0 hunter2\n0 web1 two"
    );
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_grain_that_is_stored_without_a_config_is_read_without_one() {
    let machine = Machine::plain();
    let script = "mkdir -p /w/states /w/pillar; cd /w; echo 'base: {}' >pillar/top.sls
        echo 'role: {grains.present: [value: web]}' >states/s.sls; hostctl apply s >/dev/null
        hostctl call grains.get role --out json | tr -d ' \\n'";
    assert_eq!(machine.sh(script), r#"{"local":"web"}"#);
}
