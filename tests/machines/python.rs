//! Salt's own modules and a tree's, from the packaged Python plugin, on whole machines.

use std::collections::BTreeMap;

use hostctl_modules::table;

use super::{IDLE, Machine};
use crate::manual::ends_with_generated;
use crate::python::{SALT_CALL, plugins, salt_path};
use crate::support::{Reply, Site};

impl Machine {
    /// With the package `hostctl-python`, and with real Salt at hand.
    fn with_python() -> Machine {
        let mut volumes: Vec<_> = salt_path().split(':').map(|at| format!("{at}:{at}")).collect();
        volumes.push(format!("{}:/usr/local/lib/hostctl/plugins", plugins().display()));
        Machine::start("tools", &IDLE, &volumes)
    }
}

/// What `dump` prints once real Salt has applied the SLS `t`, on a machine of its own.
fn left_by_salt(prepare: &str, files: &[(&str, &str)], dump: &str) -> String {
    let machine = Machine::with_python();
    files.iter().for_each(|(path, text)| machine.site.write(path, text));
    let call = format!("PYTHONPATH={} {SALT_CALL} -c /site/conf >&2", salt_path());
    machine.sh(&format!("{prepare}\n{call} saltutil.sync_all\n{call} state.apply t\n{dump}"))
}

const FIREWALL: &str = "
web: {iptables.chain_present: [family: ipv4]}
ssh: {iptables.append: [chain: INPUT, jump: ACCEPT, protocol: tcp, dport: 22, match: [state, comment], connstate: NEW, comment: 'let us in']}
local: {iptables.insert: [position: 1, chain: INPUT, jump: ACCEPT, in-interface: lo]}
forward: {iptables.set_policy: [chain: FORWARD, policy: DROP]}";

#[test]
#[ignore = "needs tests/machines/run"]
fn iptables_leaves_the_rules_that_it_does_under_salt() {
    let machine = Machine::with_python();
    machine.converges(FIREWALL);
    let rules = machine.sh("iptables -S");
    assert_eq!(rules, left_by_salt("", &[("states/t.sls", FIREWALL)], "iptables -S"));
    assert!(rules.contains(r#""let us in" -m tcp --dport 22 -j ACCEPT"#), "{rules}");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn acl_works_over_ssh() {
    let prepare = "useradd -m clerk; mkdir -p /srv/data/sub; touch /srv/data/sub/f";
    let states =
        "/srv/data: {acl.present: [acl_type: user, acl_name: clerk, perms: rx, recurse: true]}
who: {own.noted: [runas: clerk, creates: /home/clerk/who]}";
    // Only Salt's `cmd.run` takes this argument, and it would ask a Python for the login's variables.
    let own = "def noted(name):
    if not __opts__['test']: __salt__['cmd.run']('echo $USER $PATH >who', python_shell=True, encoded_cmd=False)
    return {'name': name, 'result': None if __opts__['test'] else True, 'changes': {'a': 1}, 'comment': ''}";
    let dump = "getfacl -pR /srv/data; cat /home/clerk/who; stat -c %U /home/clerk/who";
    let machine = Machine::with_python();
    machine.sh(prepare);
    machine.sh(super::fleet::SERVERS);
    machine.site.write("conf/roster", "h1: {host: 127.0.0.1, port: 2201}");
    let files = [("states/t.sls", states), ("states/_states/own.py", own)];
    files.iter().for_each(|(path, text)| machine.site.write(path, text));
    let apply = |more: &str| {
        machine.run(&format!("hostctl apply t -c /site/conf --out json --target ssh:h1 {more}"))
    };
    apply("--test").is("pp");
    apply("").is("cc");
    apply("").is("ss");
    assert_eq!(machine.sh(dump), left_by_salt(prepare, &files, dump));
}

#[test]
#[ignore = "needs tests/machines/run"]
fn logrotate_and_a_trees_state_work_in_a_container_that_has_no_python() {
    let prepare =
        "printf 'weekly\\nrotate 4\\n/var/log/a.log {\\n  daily\\n}\\n' >/etc/logrotate.conf";
    let states = "count: {logrotate.set: [key: rotate, value: 9]}
own: {logrotate.set: [key: /var/log/a.log, value: rotate, setting: 2]}";
    let machine = Machine::plain();
    machine.sh(&format!("! command -v python3; {prepare}"));
    let own = "def marked(name):\n    open(name, 'w').write(open('/etc/hostname').read())
    return {'name': name, 'result': True, 'changes': {}, 'comment': ''}";
    let site = Site::with_python(&[
        ("states/_states/own.py", own),
        ("states/t.sls", &format!("{states}\n@ROOT@/mark: own.marked")),
    ]);
    machine.sh(&site.expand("mkdir -p @ROOT@"));
    let apply = || {
        Reply::of(
            &mut site
                .hostctl(&format!("apply t -c conf --out json --target podman:{}", machine.id)),
        )
    };
    apply().is("ccs");
    apply().is("sss");
    assert_eq!(machine.sh(&site.expand("cat @ROOT@/mark")), "web1");
    assert!(!site.path("mark").exists());
    assert_eq!(
        machine.sh("cat /etc/logrotate.conf"),
        left_by_salt(prepare, &[("states/t.sls", states)], "cat /etc/logrotate.conf")
    );
}

#[test]
#[ignore = "needs tests/machines/run"]
fn the_table_of_salts_modules_is_current() {
    let machine = Machine::with_python();
    machine.site.write("states/_modules/census.py", include_str!("../oracle/census.py"));
    machine.site.configure("limits: {time_seconds: 600}");
    let listed =
        |names: Vec<&str>| names.into_iter().map(table::module_of).collect::<Vec<_>>().join(",");
    let (states, functions) = (
        listed(table::states().map(|state| state.name).collect()),
        listed(table::function_names().collect()),
    );
    let call = format!(
        "hostctl call -c /site/conf --out json census.of_salt 'states=[{states}]' 'modules=[{functions}]'"
    );
    let census = machine.run(&call).json();
    let (mut tables, mut usable, mut all) = (String::new(), 0, 0);
    for (kind, heading) in [("states", "State modules"), ("modules", "Execution modules")] {
        tables += &format!("\n## {heading}\n\n| Module | Status |\n|---|---|\n");
        for (name, verdict) in BTreeMap::from_iter(census["local"][kind].as_object().unwrap()) {
            let verdict = verdict.as_str().unwrap();
            tables += &format!("| `{name}` | {verdict} |\n");
            usable += usize::from(verdict.starts_with("Loads") || verdict.starts_with("Native"));
            all += 1;
        }
    }
    let share = usable * 100 / all;
    let text =
        format!("\nOf {all} modules, {usable} are native or load, which is {share}%.\n{tables}");
    ends_with_generated("docs/salt-modules.md", &text);
    assert!(usable * 100 >= all * 85, "{usable} of {all}");
}
