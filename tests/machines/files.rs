//! Owners, other users' links, and full disks.

use super::Machine;

#[test]
#[ignore = "needs tests/machines/run"]
fn a_planted_link_redirects_nothing() {
    let machine = Machine::plain();
    machine.site.write("states/tree/secret", "new");
    machine.sh("useradd -m eve; mkdir /victim; echo safe >/victim/secret; chmod 600 /victim/secret; cd /home/eve
        mkdir tree hard x; for at in . tree /tmp; do ln -s /victim $at/door; ln -s /victim/secret $at/file; done
        ln -s /victim/new dangling; ln -s /victim .ssh; ln /victim/secret hard/link
        chown -h eve /tmp/door /tmp/file . tree hard; mkdir -p /a/door; echo new >/a/door/secret; tar -C /a -cf /a.tar door");
    let state = || machine.sh("cd /victim; stat -c '%n %U %a %Y' . *; cat secret");
    let before = state();
    for refused in [
        "file.managed: [name: /home/eve/file, contents: new]",
        "file.managed: [name: /tmp/file, contents: new]",
        "file.managed: [name: /home/eve/dangling, contents: new]",
        "file.managed: [name: /home/eve/file, user: eve]",
        "file.managed: [name: /home/eve/door/a/b, makedirs: true]",
        "file.managed: [name: /home/eve/copy, source: /home/eve/file]",
        "file.append: [name: /tmp/door/secret, text: new]",
        "file.touch: [name: /home/eve/file]",
        "file.absent: [name: /home/eve/door/secret]",
        "file.copy: [name: /home/eve/copy, source: /home/eve/file]",
        "file.symlink: [name: /home/eve/door/link, target: x]",
        "file.directory: [name: /home/eve/door, clean: true]",
        "file.directory: [name: /home/eve/tree, user: eve, recurse: [user], follow_symlinks: true]",
        "file.directory: [name: /home/eve/hard, user: eve, recurse: [user]]",
        "file.recurse: [name: /home/eve/door, source: 'salt://tree', clean: true]",
        "archive.extracted: [name: /home/eve/door, source: /a.tar]",
        "ssh_auth.present: [name: AAAA, user: eve]",
    ] {
        machine.apply(&format!("s: {{{refused}}}")).is("f").says(&["could have planted"]);
    }
    machine.converges(
        "/home/eve/tree: {file.directory: [user: eve, mode: 777, recurse: [user, mode]]}",
    );
    machine.converges("/home/eve/tree: {file.directory: [clean: true]}\n/home/eve/file: {file.managed: [contents: new, follow_symlinks: false]}");
    assert_eq!(state(), before);

    // A link to the user's own files is what `current` is in many deployments.
    machine.sh("cd /home/eve; chown eve x; ln -s x current; chown -h eve current");
    machine.converges("/home/eve/current/conf: {file.managed: [contents: new]}");
    assert_eq!(machine.sh("cat /home/eve/x/conf"), "new");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn owners_are_set_and_kept() {
    let machine = Machine::with_tools();
    machine.site.write("states/tree/d/f", "f");
    machine.sh(
        "useradd app; mkdir -p /o/deep/d; cd /o; touch deep/d/f; echo old >kept; chown app:adm kept
        setfacl -m u:nobody:r kept; cp /bin/true setuid; chmod 4755 setuid; mkdir a; echo x >a/x
        for z in gz bz2 xz zst; do tar -caf a.tar.$z a; done; zip -qr a.zip a",
    );
    machine.converges(
        "/o/kept: {file.managed: [contents: new]}
/o/setuid: {file.managed: [user: app]}
/o/p/q/f: {file.managed: [user: app, group: 4, mode: 640, makedirs: true]}
/o/deep: {file.directory: [user: app, group: adm, recurse: [user]]}
/o/link: {file.symlink: [target: kept, user: app]}
/o/tree: {file.recurse: [source: 'salt://tree', user: app]}
/o/copy: {file.copy: [source: /o/kept, preserve: true]}
/small/moved: {file.rename: [source: /o/a]}
/o/old: {file.touch: [atime: 5, mtime: 5]}
{% for kind in ['tar.gz', 'tar.bz2', 'tar.xz', 'tar.zst', 'zip'] %}
/o/{{ kind }}: {archive.extracted: [source: /o/a.{{ kind }}, user: app, group: adm]}
{% endfor %}",
    );
    let shown = machine.sh("cd /o; stat -c '%U:%G %a' kept setuid p p/q/f deep deep/d/f link tree/d/f copy zip/a/x tar.zst/a; getfacl -c kept | grep nobody; cat */a/x /small/moved/x | tr -d '\\n'");
    let want = "app:adm 644,app:root 4755,app:adm 750,app:adm 640,app:adm 755,app:root 644,app:app 777,app:root 644,app:adm 644,app:adm 644,app:adm 755,user:nobody:r--,xxxxxx";
    assert_eq!(shown.replace('\n', ","), want);
    machine.sh("chown root /o/zip/a/x");
    machine.converges("/o/zip: {archive.extracted: [source: /o/a.zip, user: app]}");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_full_disk_leaves_the_old_file_and_a_mounted_one_is_rewritten() {
    let machine = Machine::plain();
    machine.sh("echo old >/small/f; tar -cf /big.tar -C /usr bin/bash");
    let states = "/small/f: {file.managed: [source: /bin/bash]}\n/small: {archive.extracted: [source: /big.tar]}";
    machine.apply(states).is("ff").says(&["No space left"]);
    assert_eq!(machine.sh("ls -A /small; cat /small/f"), "f\nold");
    machine.converges("db: {host.present: [ip: 10.1.2.3]}");
    assert_eq!(machine.sh("mountpoint -q /etc/hosts; getent hosts db | cut -d' ' -f1"), "10.1.2.3");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_command_runs_as_its_user_with_that_users_groups_and_profile() {
    let machine = Machine::plain();
    machine.sh(
        "useradd -m -G adm app; echo 'echo noise; export FROM_PROFILE=yes' >/home/app/.profile",
    );
    machine.site.write("states/script", "#!/bin/sh\nid -un >script\n");
    machine.site.write(
        "states/t.sls",
        "echo $(id -Gn) $HOME $FROM_PROFILE $ROOTS_SECRET >seen: {cmd.run: [runas: app, onlyif: test $USER = app]}
salt://script: {cmd.script: [runas: app]}
'true': {cmd.run: [runas: nobody-here]}",
    );
    machine.run("ROOTS_SECRET=hunter2 hostctl apply t -c /site/conf --out json").is("ccf");
    assert_eq!(
        machine.sh("cd /home/app; cat seen script; ls -A /tmp"),
        "app adm /home/app yes\napp"
    );
}

#[test]
#[ignore = "needs tests/machines/run"]
fn progress_shows_only_on_a_terminal() {
    let machine = Machine::plain();
    assert_eq!(machine.apply("a: test.nop\nb: test.nop").stderr, "");
    machine.run("TERM=xterm script -qec 'hostctl apply t -c /site/conf' /dev/null").says(&[
        "░ 0/2 test.nop a",
        "█░",
        "░ 1/2 test.nop b",
    ]);
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_full_state_disk_stops_no_other_work() {
    let machine = Machine::plain();
    machine.site.configure("root_dir: /small");
    machine.site.write("states/free.sh", "#!/bin/sh\nrm /small/fill\n");
    machine.sh("cat /dev/zero >/small/fill 2>/dev/null || true");
    machine.apply("/f: {file.managed: [contents: x]}\nsalt://free.sh: cmd.script").is("cc");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_runas_given_by_position_is_not_dropped() {
    let reply = Machine::plain()
        .run("hostctl call -c /site/conf --out json cmd.run 'id -un' / None daemon");
    assert_eq!(reply.json()["local"], "daemon");
}
