//! A file is always the old one or the new one.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::time::Duration;

use rustix::fs::{XattrFlags, getxattr, setxattr};

use crate::support::Site;

const FILES: usize = 1000;

#[test]
fn a_killed_run_leaves_whole_files_and_the_next_clears_up() {
    let site = Site::of_states(&format!(
        "{{% for n in range({FILES}) %}}\n@ROOT@/out/{{{{ n }}}}: {{file.managed: [source: 'salt://v{{{{ pillar.v }}}}']}}\n{{% endfor %}}"
    ));
    let text = |version: usize| format!("version {version}\n").repeat(2000);
    let command = |version: usize| {
        site.write(&format!("states/v{version}"), text(version));
        let mut command = site.applying(&format!("t --pillar {{\"v\":{version}}} --out quiet"));
        command.stdout(Stdio::null());
        command
    };
    let versions = || -> Vec<usize> {
        let version = |content: String| {
            let version = content.split_whitespace().nth(1).unwrap().parse().unwrap();
            assert!(content == text(version), "a file has only part of version {version}");
            version
        };
        (0..FILES).map(|n| version(site.read(&format!("out/{n}")))).collect()
    };
    let leftovers = || std::fs::read_dir(site.path("out")).unwrap().count() - FILES;
    assert!(command(0).status().unwrap().success());
    let (mut random, mut version, mut kills_with_leftovers) = (fastrand::Rng::with_seed(5), 0, 0);
    while version < 8 || kills_with_leftovers == 0 {
        version += 1;
        let (before, watched) = (versions(), format!("out/{}", random.usize(..FILES / 4)));
        let mut child = command(version).spawn().unwrap();
        while site.read(&watched) != text(version) {
            assert!(child.try_wait().unwrap().is_none(), "the run ended without writing {watched}");
        }
        std::thread::sleep(Duration::from_micros(random.u64(..3000)));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(versions().iter().zip(before).all(|(now, before)| [version, before].contains(now)));
        assert!(leftovers() <= 1 && version < 100);
        kills_with_leftovers += leftovers();
    }
    assert!(command(version).status().unwrap().success());
    assert_eq!((versions(), leftovers()), (vec![version; FILES], 0));
}

#[test]
fn a_leftover_is_cleared_even_by_a_run_of_other_states() {
    let site = Site::of_states(
        "@ROOT@/out/f: {file.managed: [contents: x, check_cmd: sh -c 'kill -9 $PPID']}",
    );
    assert_eq!(site.apply("t").status, None);
    assert!(!site.snapshot("out").is_empty() && !site.path("out/f").exists());
    site.write("states/t.sls", "a: test.nop");
    site.apply("t").is("s");
    assert!(site.snapshot("out").is_empty());
}

#[test]
fn a_replaced_file_is_a_new_one_with_the_old_mode_and_attributes() {
    let site = Site::of_states(
        "@ROOT@/out/f: {file.managed: [contents: new, backup: minion]}\nedit: {file.append: [name: @ROOT@/out/f, text: more]}",
    );
    let path = site.path("out/f");
    site.write("out/f", "old\n");
    site.chmod("out/f", 0o2750);
    setxattr(&path, "user.origin", b"kept", XattrFlags::empty()).unwrap();
    let reader = std::fs::File::open(&path).unwrap();
    site.apply("t").is("cc");
    let mut value = [0; 4];
    getxattr(&path, "user.origin", &mut value).unwrap();
    assert_eq!(
        (site.read("out/f"), path.metadata().unwrap().mode() & 0o7777, &value),
        ("new\nmore\n".into(), 0o2750, b"kept")
    );
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old\n");
    let backups = site.snapshot("root_dir/var/cache/salt/minion/file_backup");
    assert!(backups.values().any(|entry| entry == "file 2750 old\n"), "{backups:?}");
}

#[test]
fn content_never_has_a_wider_mode_than_its_last() {
    let site = Site::of_states(
        "@ROOT@/out/f: {file.managed: [contents: secret, mode: 600, check_cmd: sh -c 'stat -c %a $0 @ROOT@/out/f > @ROOT@/modes']}",
    );
    site.write("out/f", "public\n");
    site.chmod("out/f", 0o644);
    site.apply("t").is("c");
    assert_eq!(site.read("modes"), "600\n644\n");
}

#[test]
fn a_failed_state_makes_nothing() {
    let site = Site::of_states(
        "@ROOT@/out/a/b: {file.managed: [contents: x, makedirs: true, user: no-such-user]}
@ROOT@/out/no/parent: file.directory
@ROOT@/out/p: {file.managed: [contents_pillar: 'no:key']}
@ROOT@/latin: {file.replace: [pattern: c, repl: x, encoding: utf-8]}",
    );
    site.write("latin", b"caf\xe9\n");
    site.apply("t --test").is("ppff");
    site.apply("t").is("ffff").says(&[
        "no user 'no-such-user'",
        "'makedirs'",
        "no:key",
        "latin is not in the given 'encoding'",
    ]);
    assert!(site.snapshot("out").is_empty());
}
