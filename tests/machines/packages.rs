//! The same story on apt and on dnf, a shorter one on pacman and zypper, and apk's command lines.

use super::Machine;

/// `one` and `two`, each in versions 1.0 and 2.0, in /repo.
pub const DEBS: &str = r#"mkdir -p /repo; cd /repo
    for name in one two; do for version in 1.0 2.0; do
        mkdir -p /tmp/p/DEBIAN /tmp/p/etc; rm -f /tmp/p/etc/*; echo $version >/tmp/p/etc/$name; echo /etc/$name >/tmp/p/DEBIAN/conffiles
        printf "Package: $name\nVersion: $version-1\nArchitecture: all\nMaintainer: tests\nDescription: a test\n" >/tmp/p/DEBIAN/control
        dpkg-deb -b /tmp/p $name-$version.deb >/dev/null
    done; done
    apt-ftparchive packages . >Packages; apt-ftparchive release . >Release"#;

pub const RPMS: &str = r#"mkdir -p /repo /etc/yum.repos.d; cd /repo
    for name in one two; do for version in 1.0 2.0; do
        printf "Name: $name\nVersion: $version\nRelease: 1\nSummary: a test\nLicense: none\nBuildArch: noarch\n%%description\n%%files\n" >/tmp/spec
        rpmbuild --quiet -bb --define '_rpmdir /repo' --define "_rpmfilename $name-$version.rpm" /tmp/spec
    done; done
    createrepo_c --quiet .; mkdir -p /etc/dnf/vars /etc/dnf/plugins; echo 9 >/etc/dnf/vars/releasever
    printf '[main]\nenabled=1\nlocklist=/etc/dnf/plugins/versionlock.list\n' >/etc/dnf/plugins/versionlock.conf
    printf '[main]\nenabled=0\n' >/etc/dnf/plugins/local.conf
    touch /etc/dnf/plugins/versionlock.list; rpm --initdb"#;

fn story(machine: &Machine, extension: &str, listing: &str) {
    let installed = || machine.sh(&format!("{listing} | grep -E '^(one|two) ' | sort | xargs"));
    machine
        .converges("both: {pkg.installed: [pkgs: [one: 1.0-1, two: '1.*']]}")
        .says(&["\"new\": \"1.0-1\""]);
    machine.apply("one: pkg.installed\ntwo: {pkg.installed: [version: '>=0.9,<2']}\nnone: {pkg.installed: [pkgs: []]}").is("sss");
    machine.converges("one: pkg.latest\ntwo: pkg.held");
    machine
        .apply("one: {pkg.installed: [version: 1.5-1, allow_updates: true]}\nall: pkg.uptodate")
        .is("ss");
    assert_eq!(installed(), "one 2.0-1 two 1.0-1");
    machine.converges("two: pkg.unheld\none: {pkg.installed: [version: 1.0-1, hold: true]}");
    machine.converges("all: {pkg.uptodate: [refresh: true]}");
    assert_eq!(installed(), "one 1.0-1 two 2.0-1");
    machine.converges("one: {pkg.installed: [version: 2.0-1, update_holds: true]}");
    machine.converges("one: {pkg.installed: [hold: null]}");
    assert_eq!(machine.sh("apt-mark showhold"), "");
    machine.converges("one: pkg.held");
    machine.converges("one: pkg.unheld");
    machine.converges("tw*: pkg.removed\none: pkg.purged");
    assert_eq!(installed(), "");
    machine.converges(&format!(
        "files: {{pkg.installed: [sources: [one: /repo/one-1.0.{extension}]]}}"
    ));
    assert_eq!(installed(), "one 1.0-1");
    machine
        .apply("missing: pkg.installed\n'a;touch${IFS}/injected': pkg.installed")
        .is("ff")
        .says(&["missing"]);
    machine.sh("test ! -e /injected");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn apt_installs_holds_upgrades_and_removes() {
    let machine = Machine::with_tools();
    machine.sh(DEBS);
    machine.sh("echo 'deb [trusted=yes] file:/repo ./' >/etc/apt/sources.list");
    story(
        &machine,
        "deb",
        r"dpkg-query -W -f '${db:Status-Status} ${Package} ${Version}\n' | sed -n 's/^installed //p'",
    );
    assert_eq!(machine.sh("cat /etc/two"), "2.0");
    machine.converges("two: pkg.purged");
    machine.sh("test ! -e /etc/two");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn dnf_installs_holds_upgrades_and_removes() {
    let machine = Machine::with_tools();
    machine.site.configure("grains: {os_family: RedHat}");
    machine.sh(RPMS);
    machine.converges("local: {pkgrepo.managed: [baseurl: 'file:///repo', gpgcheck: false]}");
    story(&machine, "rpm", r"rpm -qa --qf '%{NAME} %{VERSION}-%{RELEASE}\n'");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn the_database_is_read_once_until_something_changes() {
    let machine = Machine::plain();
    machine.sh(r#"printf '#!/bin/sh\necho >>/queries\nexec /usr/bin/dpkg-query "$@"\n' >/usr/local/bin/dpkg-query; chmod +x /usr/local/bin/dpkg-query"#);
    let queries = |between: &str| {
        machine.apply(&format!("bash: pkg.installed\nsed: pkg.installed\n{between}\nnginx: pkg.removed\ntar: pkg.installed")).is("sscss");
        machine.sh("wc -l </queries; rm /queries")
    };
    assert_eq!([queries("/f: file.managed"), queries("'true': cmd.run")], ["1", "2"]);
}

/// It answers as apk-tools 2's manual says, and notes how it was called.
const APK: &str = r#"#!/bin/sh
echo "$*" >>/calls
case "$1 $2" in
    "info -v") cat /installed ;;
    "version -l") printf 'Installed:                                Available:\nca-certs-1.2-r0                         < 1.3-r0 \n' ;;
    "version -t") echo '>' ;;
    "add --upgrade") echo py3-yaml-6.0.1-r2 >>/installed ;;
    "del "*) sed -i /^old-/d /installed ;;
esac
"#;

#[test]
#[ignore = "needs tests/machines/run"]
fn apk_is_called_as_its_manual_says() {
    let machine = Machine::plain();
    machine.site.configure("grains: {os_family: Alpine}");
    machine.site.write("apk", APK);
    machine.sh(r"install /site/apk /sbin; printf 'ca-certs-1.2-r0\nold-1-r0\n' >/installed; mkdir /etc/apk; echo old=1-r0 >/etc/apk/world");
    let states = "py3-yaml: {pkg.installed: [version: '6.0.*']}
ca-certs: {pkg.installed: [version: '>1.1']}
a: {pkg.unheld: [name: old]}
old: pkg.purged
b: {pkg.held: [name: ca-certs]}
all: pkg.uptodate";
    machine.apply(states).says(&["\"new\": \"6.0.1-r2\""]);
    let calls = "update,add --upgrade py3-yaml~6.0,version -t 1.2-r0 1.1,add old,del --purge old,add ca-certs=1.2-r0,version -l <,upgrade";
    assert_eq!(machine.sh("grep -v ^info /calls").replace('\n', ","), calls);
}

fn with_apt_repository() -> Machine {
    let machine = Machine::with_tools();
    machine.sh(DEBS);
    machine.sh("echo 'deb [trusted=yes] file:/repo ./' >/etc/apt/sources.list");
    machine
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_range_picks_its_newest_version_and_latest_is_honest_about_a_hold() {
    let machine = with_apt_repository();
    machine.apply("one: pkg.held").is("s");
    machine
        .converges("one: {pkg.installed: [version: '<2', hold: true]}")
        .says(&["\"new\": \"1.0-1\""]);
    machine.apply("one: {pkg.removed: [version: latest]}").is("s");
    let letter = machine.apply("one: pkg.latest").letters();
    let outcome = (&*letter, &*machine.sh("cat /etc/one"));
    assert!([("f", "1.0"), ("c", "2.0")].contains(&outcome), "{outcome:?}");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn apt_waits_for_the_locks_that_it_would_not_wait_for_itself() {
    let machine = with_apt_repository();
    for (lock, name) in
        [("/var/lib/apt/lists/lock", "one"), ("/var/cache/apt/archives/lock", "two")]
    {
        let hold = format!(
            "import fcntl, time; f = open('{lock}', 'w'); fcntl.lockf(f, fcntl.LOCK_EX); open('/{name}', 'w'); time.sleep(3)"
        );
        machine.sh(&format!(
            "python3 -c \"{hold}\" >/dev/null 2>&1 & until test -e /{name}; do sleep 0.1; done"
        ));
        machine.apply(&format!("{name}: pkg.installed")).is("c");
    }
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_name_with_an_architecture_leaves_the_other_architectures_alone() {
    let machine = Machine::with_tools();
    machine.sh(RPMS);
    machine.sh(r#"cd /repo; for arch in i386 amd64; do
        printf "Package: lib\nVersion: 1\nArchitecture: $arch\nMulti-Arch: same\nMaintainer: tests\nDescription: a test\n" | install -D /dev/stdin /tmp/p/DEBIAN/control
        dpkg --add-architecture $arch; dpkg-deb -b /tmp/p lib.deb; dpkg -i lib.deb; done
        printf 'Name: lib\nVersion: 1\nRelease: 1\nSummary: a test\nLicense: none\n%%description\n%%files\n' >/tmp/spec
        for arch in i686 x86_64; do rpmbuild --quiet -bb --target $arch --define '_rpmdir /repo' /tmp/spec; done
        rpm -i i686/*.rpm x86_64/*.rpm"#);
    machine.converges("lib:i386: pkg.removed");
    assert_eq!(machine.sh("dpkg-query -W -f '${Architecture}' 'lib:*'"), "amd64");
    machine.site.configure("grains: {os_family: RedHat}");
    machine.converges("lib.i686: pkg.removed");
    assert_eq!(machine.sh("rpm -q lib"), "lib-1-1.x86_64");
}

/// A repository of pacman's with `one` and `two`, both at 2.0-1.
const PACMAN: &str = r#"
    mkdir -p /repo /var/lib/pacman /var/cache/pacman/pkg; cd /repo
    for name in one two; do
        printf "pkgname = $name\npkgver = 2.0-1\narch = any\n" >.PKGINFO; tar -czf $name.pkg.tar.gz .PKGINFO
        mkdir $name-2.0-1; printf "%%FILENAME%%\n$name.pkg.tar.gz\n\n%%NAME%%\n$name\n\n%%VERSION%%\n2.0-1\n" >$name-2.0-1/desc
    done
    tar -czf own.db ./*-2.0-1 --transform 's|^./||'
    printf '[options]\nSigLevel = Never\n[own]\nServer = file:///repo\n' >/etc/pacman.conf"#;

#[test]
#[ignore = "needs tests/machines/run"]
fn pacman_and_zypper() {
    // Debian's rpm would keep its database in the home directory, where zypper does not look.
    let zypper = format!(
        "mkdir -p /etc/rpm; echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros
        {RPMS}"
    );
    for (family, prepare, listing) in [
        ("Arch", PACMAN, "pacman -Q"),
        ("Suse", &zypper, "rpm -qa --qf '%{NAME} %{EVR}\\n' | sort"),
    ] {
        let machine = Machine::with_other_managers();
        machine.sh(prepare);
        let grains =
            format!("os: {family}, os_family: {family}, osarch: x86_64, osmajorrelease: 15");
        machine.site.configure(&format!("grains: {{{grains}}}"));
        if family == "Suse" {
            let repository =
                "own: {pkgrepo.managed: [baseurl: 'dir:///repo', gpgcheck: 0, enabled: 1]}";
            machine.apply(repository).is("c");
            machine.apply(repository).is("s");
        }
        machine.apply("both: {pkg.installed: [pkgs: [one, two], refresh: true]}").is("c");
        assert_eq!(machine.sh(listing), "one 2.0-1\ntwo 2.0-1");
        machine.apply("one: pkg.installed\ntwo: pkg.removed").is("sc");
        machine.apply("none: pkg.installed\nall: pkg.uptodate").is("fs");
        machine.apply("one: pkg.latest\ntwo: pkg.removed").is("ss");
        assert_eq!(
            machine.sh("hostctl call -c /site/conf --out json pkg.version one | tr -d ' \\n'"),
            r#"{"local":"2.0-1"}"#
        );
    }
}
