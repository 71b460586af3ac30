//! `pkgrepo`.

use super::Machine;
use super::packages::{DEBS, RPMS};

#[test]
#[ignore = "needs tests/machines/run"]
fn apt_gets_a_signed_repository_and_its_key() {
    let machine = Machine::with_tools();
    machine.sh(DEBS);
    machine.sh("gpg -q --batch --passphrase '' --quick-gen-key tests ed25519; gpg --armor --export >/key.asc
        gpg --clearsign -o /repo/InRelease /repo/Release; gpgconf --kill all
        printf '# mine\\ndeb [trusted=yes] file:/other ./\\n' >/etc/apt/sources.list.d/r.list");
    let list = || machine.sh("cat /etc/apt/sources.list.d/r.list");
    let state = |options: &str, more: &str| {
        format!(
            "deb {options}file:/repo ./: {{pkgrepo.managed: [file: /etc/apt/sources.list.d/r.list, {more}]}}\n"
        )
    };
    machine.apply(&state("", "key_url: /etc/passwd")).is("f").says(&["not an OpenPGP key"]);
    machine.converges(
        &(state("[signed-by=/etc/apt/keyrings/r.gpg] ", "key_url: /key.asc, clean_file: true")
            + "one: pkg.installed"),
    );
    assert_eq!(list(), "# mine\ndeb [signed-by=/etc/apt/keyrings/r.gpg] file:/repo ./");
    machine.converges(
        &(state("", "key_url: 'file:///key.asc', comments: [ours]") + "two: pkg.installed"),
    );
    machine.converges(&state("", "disabled: true"));
    assert_eq!(list(), "# mine\n# deb file:/repo ./");
    machine.converges(&state("", ""));
    machine.converges("deb file:/repo/ ./: pkgrepo.absent");
    machine.apply("name-on-red-hat: pkgrepo.absent").is("s");
    assert_eq!(list(), "# mine");

    machine.sh(
        r"printf 'Types: deb\nURIs: file:/repo\nSuites: ./\n' >/etc/apt/sources.list.d/new.sources",
    );
    machine.apply("deb file:/repo ./: pkgrepo.managed\ngone: {pkgrepo.absent: [name: 'deb file:/repo ./']}").is("sc");
    machine.sh("test ! -e /etc/apt/sources.list.d/new.sources");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_line_is_one_source_for_each_component_and_architecture() {
    let machine = Machine::with_tools();
    for (before, function, line, after) in [
        ("deb U main contrib", "absent", "deb U contrib", "deb U main"),
        (
            "deb [arch=amd64,i386] U main",
            "absent",
            "deb [arch=i386] U main",
            "deb [arch=amd64] U main",
        ),
        (
            "deb [arch=amd64] U main",
            "managed",
            "deb [arch=i386] U main",
            "deb [arch=amd64] U main|deb [arch=i386] U main",
        ),
        ("deb U main contrib", "managed", "deb U contrib extra", "deb U main|deb U contrib extra"),
        (
            "deb [signed-by=/k] U main",
            "managed",
            "deb U extra",
            "deb [signed-by=/k] U main|deb [signed-by=/k] U extra",
        ),
    ] {
        let [before, line, after] =
            [before, line, after].map(|text| text.replace('U', "file:/r s").replace('|', "\n"));
        machine.sh(&format!("echo '{before}' >/etc/apt/sources.list"));
        machine.converges(&format!("'{line}': {{pkgrepo.{function}: [refresh: false]}}"));
        assert_eq!(machine.sh("apt-cache policy >/dev/null; cat /etc/apt/sources.list"), after);
    }
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_deb822_file_is_written_and_keeps_what_the_state_does_not_name() {
    let machine = Machine::with_tools();
    let file = "/etc/apt/sources.list.d/r.sources";
    let converges = |line: &str| {
        machine.converges(&format!("'{line}': {{pkgrepo.managed: [file: {file}, refresh: false]}}"))
    };
    let stanza = |suite: &str, components: &str| {
        format!(
            "Types: deb\nURIs: file:/r\nSuites: {suite}\nComponents: {components}\nArchitectures: amd64 i386\nSigned-By: /k"
        )
    };
    converges("deb [arch=amd64,i386 signed-by=/k] file:/r one main");
    assert_eq!(machine.sh(&format!("cat {file}")), stanza("one", "main"));
    machine.sh(&format!("sed -i '1i # ours' {file}; sed -i 's/: one/: one two/' {file}"));
    converges("deb file:/r two main extra");
    let want = format!("# ours\n{}\n\n{}", stanza("one", "main"), stanza("two", "main extra"));
    assert_eq!(machine.sh(&format!("apt-cache policy >/dev/null; cat {file}")), want);
}

#[test]
#[ignore = "needs tests/machines/run"]
fn dnf_gets_a_section_of_its_own() {
    let machine = Machine::with_tools();
    machine.site.configure("grains: {os_family: RedHat}");
    machine.sh(RPMS);
    machine.converges("local: {pkgrepo.managed: [humanname: Ours, baseurl: 'file:///repo', gpgcheck: 0, password: hunter2]}").never_shows("hunter2");
    machine.converges("local: {pkgrepo.managed: [enabled: false, gpgcheck: false, priority: 5, comments: [ours]]}");
    let want = "[local]\nname=Ours\nbaseurl=file:///repo\ngpgcheck=0\npassword=hunter2\nenabled=0\npriority=5\n# ours";
    assert_eq!(machine.sh("cat /etc/yum.repos.d/local.repo"), want);
    machine.converges("one: {pkg.installed: [enablerepo: local]}");
    machine.converges("local: pkgrepo.absent");
    assert_eq!(machine.sh("ls /etc/yum.repos.d"), "");
}
