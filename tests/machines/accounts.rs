//! Users, groups, their keys and their crontabs.

use super::Machine;

const KEY: &str = "AAAAC3NzaC1lZDI1NTE5AAAAIJ0Zc0m2m0pQ1n1o8bq0m8u3m0mVv7m1m0m0m0m0m0m0";

#[test]
#[ignore = "needs tests/machines/run"]
fn users_and_groups_are_made_changed_and_removed() {
    let machine = Machine::plain();
    machine
        .converges(
            "staffers: {group.present: [gid: 1500]}
ann: {user.present: [uid: 1501, gid: staffers, groups: [adm], optional_groups: [audio, none], fullname: Ann A, workphone: 5,
  shell: /bin/bash, password: hunter2, hash_password: true, maxdays: 90, expire: 30000]}
svc: {user.present: [system: true, groups: [svc], optional_groups: [crew], createhome: false, home: /srv/svc, password: '$6$hunter2$x', password_lock: true]}
crew: {group.present: [system: true, members: [svc]]}",
        )
        .never_shows("hunter2");
    let facts = "getent passwd ann; id -Gn ann; id -Gn svc; getent shadow ann | cut -d: -f5,8; getent shadow svc | cut -d: -f2; ls /home /srv | xargs
        perl -e '$h = (getpwnam(ann))[1]; exit(crypt(hunter2, $h) ne $h)'";
    assert_eq!(
        machine.sh(facts),
        "ann:x:1501:1500:Ann A,,5:/home/ann:/bin/bash\nstaffers adm audio\nsvc crew\n90:30000\n!$6$hunter2$x\n/home: ann /srv:"
    );
    machine.apply("ann: {user.present: [uid: 1600]}").is("f").says(&["allow_uid_change"]);
    machine.apply("ann: {user.present: [groups: [missing]]}").is("f").says(&["missing"]);
    machine.converges(
        "ann: {user.present: [uid: 1600, allow_uid_change: true, groups: [video], home: /home/moved, persist_home: true, empty_password: true, roomnumber: 7]}
svc: {user.present: [groups: [adm], remove_groups: false, password_lock: false]}
crew: {group.present: [gid: 900, addusers: [root]]}",
    );
    let facts = "getent passwd ann; id -Gn ann; getent group crew; stat -c %U /srv/svc /home/moved/.bashrc; getent shadow ann | cut -d: -f2";
    assert_eq!(
        machine.sh(facts),
        "ann:x:1600:1500:Ann A,7,5:/home/moved:/bin/bash\nstaffers video\ncrew:x:900:svc,root\nsvc\nann\n"
    );
    machine.converges("ann: {user.absent: [purge: true]}\nstaffers: group.absent\ncrew: {group.present: [delusers: [root]]}");
    assert_eq!(
        machine.sh("ls /home; getent passwd ann || getent group staffers || getent group crew"),
        "crew:x:900:svc"
    );
    machine.converges("solo: user.present").says(&[r#""roomnumber": """#, r#""passwd": "x""#]);
    machine
        .converges("solo: {user.present: [maxdays: 5, fullname: Solo, password: $6$a$b]}")
        .says(&[r#""max": 5"#, r#""fullname": "Solo""#, r#""passwd": "XXX-REDACTED-XXX""#])
        .never_shows("$6$a$b");
    machine.converges("crew: {group.present: [gid: 901]}").says(&[r#""Final""#]);
    machine.converges("solo: user.absent").says(&[r#""solo group": "removed""#]);
}

#[test]
#[ignore = "needs tests/machines/run"]
fn authorized_keys_are_added_updated_and_removed() {
    let machine = Machine::plain();
    machine.site.write("states/keys", "\u{feff}ssh-rsa QUJD one\r\n# another\r\nssh-rsa REVG two");
    machine.converges(&format!(
        "ann: user.present
{KEY}: {{ssh_auth.present: [user: ann, enc: ed25519, comment: laptop, options: [no-pty, 'command=\"a ssh-b\"']]}}
from-file: {{ssh_auth.present: [user: ann, source: 'salt://keys']}}"
    ));
    let keys =
        || machine.sh("cd ~ann; stat -c '%U %a' .ssh .ssh/*; cat .ssh/*").replace(KEY, "KEY");
    assert_eq!(
        keys(),
        "ann 700\nann 600\nno-pty,command=\"a ssh-b\" ssh-ed25519 KEY laptop\nssh-rsa QUJD one\nssh-rsa REVG two"
    );
    machine.converges(&format!("ssh-ed25519 {KEY} desk: {{ssh_auth.present: [user: ann]}}\nQUJD: {{ssh_auth.absent: [user: ann]}}"));
    assert!(keys().ends_with("600\nssh-ed25519 KEY desk\nssh-rsa REVG two"));
    machine.converges("all: {ssh_auth.manage: [user: ann, ssh_keys: [ssh-rsa R0hJ only]]}");
    assert!(keys().ends_with("600\nssh-rsa R0hJ only"));
    machine.apply("not a key!: {ssh_auth.present: [user: ann]}").is("f");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_scanned_host_key_is_checked_and_openssh_accepts_it() {
    let machine = Machine::with_tools();
    let fingerprint = machine.sh("useradd -m ann; mkdir -p /run/sshd; /usr/sbin/sshd -p 2222; ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub | cut -d' ' -f2");
    let state = |fingerprint: &str| {
        format!(
            "LocalHost: {{ssh_known_hosts.present: [user: ann, port: 2222, fingerprint: '{fingerprint}']}}\n"
        )
    };
    machine.apply(&state("00:11")).is("f").says(&["fingerprint"]);
    machine.converges(&(state(&fingerprint) + &format!("db: {{ssh_known_hosts.present: [key: {KEY}, enc: ed25519, hash_known_hosts: false]}}")));
    let tried = machine.run(
        "su ann -c 'ssh -o BatchMode=yes -o StrictHostKeyChecking=yes -p 2222 localhost true'",
    );
    assert!(tried.stderr.contains("Permission denied"), "{tried:?}");
    assert_eq!(machine.sh("cat /etc/ssh/ssh_known_hosts"), format!("db ssh-ed25519 {KEY}"));
    machine.converges("localhost: {ssh_known_hosts.absent: [user: ann, port: 2222]}");
    assert_eq!(machine.sh("cat ~ann/.ssh/known_hosts"), "");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn cron_jobs_share_a_table_with_the_users_own() {
    let machine = Machine::with_tools();
    machine.sh("useradd ann; echo '1 2 * * * mine' | crontab -u ann -");
    machine.converges(
        "date  >/tmp/a=b: {cron.present: [user: ann, identifier: first, minute: '*/5', comment: \"two\\nlines\"]}
boot: {cron.present: [user: ann, special: '@reboot', commented: true]}
MAILTO: {cron.env_present: [user: ann, value: ops]}
drawn: {cron.present: [minute: random, hour: '2:4']}",
    );
    let table = || machine.sh("crontab -u ann -l | grep -v 'managed by'");
    let rest = "# SALT_CRON_IDENTIFIER:boot\n#DISABLED#@reboot boot";
    assert_eq!(
        table(),
        format!(
            "1 2 * * * mine\nMAILTO=ops\n# two\n# lines SALT_CRON_IDENTIFIER:first\n*/5 * * * * date  >/tmp/a=b\n{rest}"
        )
    );
    machine.sh("crontab -l | grep -E '^[0-9]+ [234] \\* \\* \\* drawn$'");
    machine.converges("other: {cron.present: [user: ann, identifier: first, hour: 3]}\nboot: {cron.absent: [user: ann, special: '@reboot']}\nMAILTO: {cron.env_absent: [user: ann]}");
    assert_eq!(
        table(),
        "1 2 * * * mine\n# two\n# lines SALT_CRON_IDENTIFIER:first\n* 3 * * * other"
    );
    machine.sh("(crontab -u ann -l | head -2; echo '5 * * * * twice'; echo '5 * * * * twice') | crontab -u ann -");
    machine.converges("twice: {cron.present: [user: ann]}");
    assert_eq!(table(), "1 2 * * * mine\n# SALT_CRON_IDENTIFIER:twice\n* * * * * twice");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_user_loses_no_group_unasked() {
    let machine = Machine::with_tools();
    machine.sh("groupadd old; groupadd new; useradd -m -g old -G staff ann");
    machine.apply("ann: {user.present: [optional_groups: [absent], password_lock: false]}").is("s");
    machine
        .converges("ann: {user.present: [gid: new, allow_gid_change: true, groups: [old, staff]]}");
    assert_eq!(machine.sh("id -Gn ann"), "new staff old");
    machine.converges("ann: {user.present: [gid: old, allow_gid_change: true]}");
    assert_eq!(machine.sh("id -Gn ann"), "old staff new");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_member_who_no_longer_exists_blocks_no_other() {
    let machine = Machine::with_tools();
    machine.sh("echo ops:x:4000:gone >>/etc/group; echo 'ops:!::gone' >>/etc/gshadow");
    machine.converges("ops: {group.present: [addusers: [daemon]]}");
    assert_eq!(machine.sh("getent group ops"), "ops:x:4000:gone,daemon");
}
