//! git and pip.

use super::Machine;

const COMMIT: &str = "commit() { echo $1 >f; git add f; git -c user.name=t -c user.email=t@example.com commit -qm $1; }";

#[test]
#[ignore = "needs tests/machines/run"]
fn a_checkout_follows_its_remote_and_loses_nothing_unless_forced() {
    let machine = Machine::with_tools();
    let as_app =
        |script: &str| machine.sh(&format!("su app -s /bin/sh -c '{COMMIT}; cd; {script}'"));
    machine.sh("useradd -m app");
    as_app(
        "git init -qb main origin; cd origin; commit one; git -c user.name=t -c user.email=t@example.com tag -am v1 v1; git branch side; commit two",
    );
    let state = |more: &str| {
        format!("/home/app/origin: {{git.latest: [target: /home/app/work, user: app, {more}]}}")
    };
    let shown = || as_app("cd work; cat f; git branch --show-current");
    machine.site.write("states/t.sls", state("rev: absent"));
    machine.run("hostctl apply t --test -c /site/conf --out json").is("f").says(&["no revision"]);
    as_app("mkdir work; touch work/precious");
    machine.apply(&state("")).is("f").says(&["force_clone"]);
    machine.converges(&state("force_clone: true"));
    assert_eq!(shown(), "two\nmain");
    as_app("cd origin; commit three; echo mine >../work/f");
    machine.apply(&state("")).is("f").says(&["local changes"]);
    machine.converges(&state("force_reset: true"));
    as_app(
        "cd origin; commit four; git tag nightly main~1; git -C ../work fetch -q --tags; git tag -f nightly",
    );
    machine.converges(&state("rev: main"));
    assert_eq!(shown(), "four\nmain");
    machine.apply(&state("rev: v1")).is("f").says(&["force_reset"]);
    machine.converges(&state("rev: side, branch: side"));
    assert_eq!(shown(), "one\nside");
    let commit = as_app("cd origin; git rev-parse --short main~2");
    machine.converges(&state(&format!("rev: '{commit}', branch: side")));
    assert_eq!(shown(), "two\nside");
    machine.converges("file:///home/app/origin: {git.latest: [target: /home/app/deep/tag, user: app, rev: v1, depth: 1]}");
    assert_eq!(machine.sh("cat ~app/deep/tag/f; stat -c %U ~app/deep/tag/f"), "one\napp");
    machine
        .apply("a: {git.latest: [name: 'https://me:hunter2@127.0.0.1:1/r', target: /x]}")
        .is("f")
        .never_shows("hunter2");

    machine.converges("user.name: {git.config_set: [value: An App, user: app, global: true]}");
    assert_eq!(as_app("git config user.name"), "An App");
    machine.converges("user\\..*: {git.config_unset: [user: app, global: true, all: true]}");
    assert_eq!(as_app("git config --global --list"), "");
}

/// Wheels of `demo_pkg` 1.0 and 2.0, and of `other` 1.0.
const WHEELS: &str = r#"mkdir -p /wheels; cd /tmp
    for each in demo_pkg-1.0 demo_pkg-2.0 other-1.0; do
        info=$each.dist-info; mkdir $info; touch $info/RECORD
        printf "Metadata-Version: 2.1\nName: ${each%-*}\nVersion: ${each#*-}\n" >$info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
        zip -qr /wheels/$each-py3-none-any.whl $info
    done
    python3 -m venv /env"#;

#[test]
#[ignore = "needs tests/machines/run"]
fn pip_installs_and_upgrades_into_an_environment() {
    let machine = Machine::with_tools();
    machine.sh(WHEELS);
    machine.site.write("states/requirements.txt", "other\n");
    let state = |name: &str, more: &str| {
        format!(
            "{name}: {{pip.installed: [bin_env: /env, no_index: true, find_links: /wheels, {more}]}}\n"
        )
    };
    let frozen = || machine.sh("/env/bin/pip freeze | xargs");
    machine.converges(
        &(state("Demo.Pkg < 2", "") + &state("label", "requirements: 'salt://requirements.txt'")),
    );
    machine
        .apply(&(state("demo-pkg", "") + &state("other == 1.0", "") + &state("missing", "")))
        .is("ssf");
    assert_eq!(frozen(), "demo_pkg==1.0 other==1.0");
    machine.converges(&state("demo_pkg", "upgrade: true"));
    assert_eq!(frozen(), "demo_pkg==2.0 other==1.0");
}
