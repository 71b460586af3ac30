//! The systemd units of `deploy/`, from the Debian package, on a booted machine.

use super::Machine;
use crate::python::salt_path;

/// Sets `hostctl-server` up with TLS, and `hostctl-apply` with a token, as docs/installing.md does.
pub const SERVER_AND_TIMER: &str = "mkdir /etc/hostctl; cd /etc/hostctl; cp /site/master .
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout key.pem -out cert.pem \
        -subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
    chown hostctl key.pem
    printf '%s\\n' SERVER=https://localhost:4507 'FLAGS=--ca-file /etc/hostctl/cert.pem' >apply.env
    echo web1 >/etc/hostname
    systemctl enable --now hostctl-server";

pub const SERVER_CONFIG: &str = "
serve:
  tls_cert: /etc/hostctl/cert.pem
  tls_key: /etc/hostctl/key.pem
  database: {driver: sqlite3, database: /var/lib/hostctl-server/hostctl.db}
file_roots: {base: [/srv/states]}
";

pub const SERVER_IS_UP: &str = "bash -c ': </dev/tcp/127.0.0.1/4507'";
pub const AS_SERVER: &str = "sudo -u hostctl hostctl";

/// A pillar in git, with a value that is encrypted to a key in a folder which the unit cannot write.
const SECRET_PILLAR: &str = r#"install -d -m 700 /srv/keys
    gpg --homedir /srv/keys --batch --passphrase '' --quick-generate-key site future-default
    git init -q /srv/pillar; cd /srv/pillar; echo "base: {'*': [a]}" >top.sls
    { echo '#!yaml|gpg'; echo 'word: |'; printf sesame | gpg --homedir /srv/keys -ear site | sed 's/^/  /'; } >a.sls
    git add .; git -c user.name=a -c user.email=a@example.com commit -qm a
    gpgconf --homedir /srv/keys --kill all; chown -R hostctl /srv/keys
    systemd-run git daemon --listen=127.0.0.1 --export-all --base-path=/srv"#;

#[test]
#[ignore = "needs tests/machines/run"]
fn the_timer_applies_what_the_confined_server_has_from_git_and_gpg() {
    let machine = Machine::booted_for_packages(&[]);
    let pillar = "pillar_roots: {base: [{git: 'git://127.0.0.1/pillar'}]}\ngpg_keydir: /srv/keys";
    machine.site.write("master", format!("{SERVER_CONFIG}{pillar}"));
    machine.site.write("states/top.sls", "base: {'*': [a]}");
    let states = "/srv/word: {file.managed: [contents_pillar: word]}
daemon: {cmd.run: [name: 'sleep 999 >/dev/null 2>&1 &']}";
    machine.site.write("states/a.sls", states);
    machine.sh("dpkg --install /dist/*.deb; cp -r /site/states /srv; chmod -R a+rX /srv/states");
    machine.sh(SECRET_PILLAR);
    machine.wait_until("git ls-remote git://127.0.0.1/pillar");
    machine.sh(SERVER_AND_TIMER);
    machine.wait_until(SERVER_IS_UP);
    let server = "systemctl show --property MainPID --value hostctl-server";
    let facts = format!(
        "ps -o user= $({server}); findmnt --task $({server}) -no VFS-OPTIONS / | cut -d, -f1"
    );
    assert_eq!(machine.sh(&facts), "hostctl\nro");

    machine.sh(&format!(
        "{AS_SERVER} token issue -c /etc/hostctl --minion web1 >/etc/hostctl/token
        mkdir /etc/systemd/system/hostctl-apply.timer.d; cd /etc/systemd/system/hostctl-apply.timer.d
        printf '%s\\n' [Timer] OnActiveSec=0 RandomizedDelaySec=0 AccuracySec=1ms >now.conf
        systemctl enable --now hostctl-apply.timer"
    ));
    machine.wait_until("journalctl -u hostctl-apply | grep -E 'Finished|Failed to'");
    let run = machine.sh("journalctl -u hostctl-apply");
    assert!(run.contains("Finished") && run.contains("Succeeded: 2"), "{run}");
    assert_eq!(machine.sh("cat /srv/word; pgrep -xc sleep"), "sesame\n1");
    assert!(machine.sh(&format!("{AS_SERVER} runs -c /etc/hostctl")).contains("web1"));

    let before = machine.sh(server);
    machine.sh("cp -a /srv/states /srv/next; sed -i s,/srv/word,/srv/reloaded, /srv/next/a.sls
        sed -i s,/srv/states,/srv/next, /etc/hostctl/master; systemctl reload hostctl-server");
    machine.wait_until("systemctl start hostctl-apply && grep sesame /srv/reloaded");
    assert_eq!(machine.sh(server), before);
    machine.sh("systemctl stop hostctl-server; ! systemctl is-failed hostctl-server");
}

/// Salt's programs and units where its packages put them, and its master as the user `salt`.
const SALT_AS_PACKAGED: &str = r#"useradd --system salt
    for name in salt salt-key salt-master salt-minion; do
        entry=$(echo $name | sed 's/^salt$/salt_main/; s/-/_/')
        printf '%s\n' '#!/usr/bin/python3' 'import sys; sys.path.insert(0, "/opt/salt")' \
            "import salt.scripts; salt.scripts.$entry()" | install /dev/stdin /usr/bin/$name
    done
    for name in salt-master salt-minion; do
        printf '%s\n' [Service] ExecStart=/usr/bin/$name TimeoutStopSec=5 >/lib/systemd/system/$name.service
    done
    mkdir -p /etc/salt/master.d /etc/salt/pki/master /var/cache/salt/master /var/log/salt /run/salt/master
    chown -R salt /etc/salt/pki/master /var/cache/salt/master /var/log/salt /run/salt/master
    cp -r /site/states /srv/salt; chmod -R a+rX /srv/salt
    printf '%s\n' 'user: salt' 'interface: 127.0.0.1' 'worker_threads: 1' >/etc/salt/master
    printf '%s\n' 'master: 127.0.0.1' 'acceptance_wait_time: 1' 'random_reauth_delay: 1' >/etc/salt/minion
    systemctl start salt-master salt-minion"#;

#[test]
#[ignore = "needs tests/machines/run"]
fn the_master_and_the_minion_take_over_from_salts_units_and_hand_back() {
    let salt = format!("{}:/opt/salt", salt_path().split(':').next().unwrap());
    let machine = Machine::booted_for_packages(&[salt]);
    machine.site.write("states/a.sls", "/srv/by: {file.managed: [contents: {{ pillar.by }}]}");
    machine.sh(SALT_AS_PACKAGED);
    machine.wait_until(
        "mv /etc/salt/pki/master/minions_pre/web1 /etc/salt/pki/master/minions 2>/dev/null",
    );
    let salts_files =
        "find /etc/salt/pki/master /usr/bin/salt* -type f -printf '%p %u %m %T@\\n' | sort";
    let before = machine.sh(salts_files);
    let applies = |salt: &str, by: &str| {
        machine.wait_until(&format!("{salt} --timeout 2 web1 test.ping | grep True"));
        machine.sh(&format!("{salt} --timeout 60 web1 state.apply a pillar='{{by: {by}}}'"));
        assert_eq!(machine.sh("cat /srv/by"), by);
    };

    machine.sh("dpkg --install /dist/*.deb; ln -s /usr/lib/hostctl/bin/* /usr/local/bin");
    machine.sh("systemctl enable --now hostctl-master; ! systemctl is-active salt-master");
    applies("salt", "root");
    assert!(machine.sh("salt-key -l accepted").contains("web1"));

    machine.sh(
        "echo 'serve: {database: {driver: sqlite3, database: /var/lib/hostctl-master/hostctl.db}}' \
            >/etc/salt/master.d/hostctl.conf
        mkdir /etc/systemd/system/hostctl-master.service.d
        printf '%s\\n' [Service] User=salt >/etc/systemd/system/hostctl-master.service.d/user.conf
        systemctl stop hostctl-master; mv /etc/salt/hostctl.db* /var/lib/hostctl-master
        systemctl daemon-reload; systemctl start hostctl-master
        systemctl enable --now hostctl-minion; ! systemctl is-active salt-minion",
    );
    applies("salt", "salt");
    let user = "ps -o user= $(systemctl show --property MainPID --value hostctl-master)";
    assert_eq!(machine.sh(&format!("systemctl reload hostctl-master; {user}")), "salt");
    assert_eq!(machine.sh("salt-run jobs.list_jobs | grep -c state.apply"), "2");
    assert!(machine.sh("salt-call test.ping").contains("True"));

    machine.sh("dpkg --remove hostctl; ! pgrep -f '^hostctl'");
    assert_eq!(machine.sh(salts_files), before);
    machine.sh("systemctl start salt-master salt-minion");
    applies("/usr/bin/salt", "back");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_job_that_restarts_the_minion_reports_and_its_grain_is_kept() {
    let machine = Machine::booted_for_packages(&[]);
    let states = "tier: {grains.present: [value: edge]}
again: {cmd.run: [name: systemctl restart hostctl-minion]}
{{ grains.get('tier', 'none') }}: test.nop";
    machine.site.write("states/a.sls", states);
    machine.site.write(
        "master",
        "interface: 127.0.0.1\nauto_accept: true\nfile_roots: {base: [/site/states]}",
    );
    machine.sh(
        "mkdir /etc/salt; echo 'master: 127.0.0.1' >/etc/salt/minion; cp /site/master /etc/salt
        dpkg --install /dist/*.deb; systemctl enable --now hostctl-master hostctl-minion",
    );
    for name in ["none", "edge"] {
        machine.wait_until("hostctl exec -c /etc/salt --timeout 1 web1 test.ping");
        let run = machine.sh("hostctl exec -c /etc/salt --timeout 60 web1 state.apply a");
        assert!(run.contains("Succeeded: 3") && run.contains(&format!("ID: {name}")), "{run}");
    }
}
