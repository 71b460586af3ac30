//! An archive stays inside its folder.

use std::io::{Cursor, Write};

use serde_json::{Value, json};
use tar::EntryType::{self, Directory, Link, Regular, Symlink};

use crate::mock::Server;
use crate::support::Site;

/// Each member's name is written raw, since the library would refuse the hostile ones.
fn tar(members: &[(&str, EntryType, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(vec![]);
    for (name, kind, text) in members {
        let (mut header, data) =
            (tar::Header::new_gnu(), if *kind == Regular { *text } else { "" });
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(if *kind == Regular { "" } else { text }).unwrap();
        header.set_entry_type(*kind);
        header.set_size(data.len() as u64);
        header.set_mode(if *kind == Directory { 0o755 } else { 0o644 });
        header.set_cksum();
        builder.append(&header, data.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn zip(name: &str) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(vec![]));
    writer
        .start_file(name, zip::write::SimpleFileOptions::default().unix_permissions(0o750))
        .unwrap();
    writer.write_all(b"zipped").unwrap();
    writer.finish().unwrap().into_inner()
}

fn site(arguments: &str) -> Site {
    let site = Site::of_states(&format!(
        "@ROOT@/out/in: {{archive.extracted: [source: 'salt://a', enforce_toplevel: false, {arguments}]}}"
    ));
    site.write("out/victim/file", "safe");
    site
}

#[test]
fn no_member_leaves_the_folder() {
    let site = site("");
    let (victim, before) = (site.expand("@ROOT@/out/victim"), site.snapshot("out/victim"));
    let mut cut = tar(&[("good", Regular, ""), ("cut", Regular, &"x".repeat(9000))]);
    cut.truncate(4000);
    for (archive, words) in [
        (tar(&[("good", Regular, ""), ("../victim/file", Regular, "x")]), "outside its folder"),
        (tar(&[(&format!("{victim}/file"), Regular, "x")]), "outside its folder"),
        (tar(&[("door", Symlink, &victim), ("door/file", Regular, "x")]), "under a link"),
        (tar(&[("door", Symlink, "../victim"), ("hard", Link, "door/file")]), "under a link"),
        (tar(&[("hard", Link, "../victim/file")]), "outside its folder"),
        (tar(&[("disk", EntryType::Block, "")]), "a device"),
        (zip("../victim/file"), "outside its folder"),
        (cut, "archive"),
    ] {
        site.write("states/a", archive);
        site.apply("t").is("f").says(&[words]);
        assert_eq!(site.snapshot("out/victim"), before);
        assert!(site.snapshot("out").keys().all(|path| !path.starts_with("in/")), "{words}");
    }
}

#[test]
fn a_link_from_an_earlier_archive_is_replaced_and_not_followed() {
    let site = site("overwrite: true");
    site.write(
        "states/a",
        tar(&[("door", Symlink, "../victim"), ("one", Symlink, "../victim/file")]),
    );
    site.apply("t").is("c");
    site.write("states/a", tar(&[("door/file", Regular, "x")]));
    site.apply("t").is("c");
    site.write("states/a", tar(&[("one", Regular, "x")]));
    site.apply("t").is("f").says(&["'force'"]);
    assert_eq!(
        (site.read("out/victim/file"), site.read("out/in/door/file")),
        ("safe".into(), "x".into())
    );
}

/// As `pzstd` writes it: each frame follows a skippable one.
#[test]
fn every_frame_of_a_zstandard_file_is_read() {
    let frame = |data: &[u8]| {
        let skippable = [0x50, 0x2a, 0x4d, 0x18, 1, 0, 0, 0, 0xff];
        let last_raw_block = ((data.len() as u32) << 3 | 1).to_le_bytes();
        [&skippable[..], &[0x28, 0xb5, 0x2f, 0xfd, 0, 0], &last_raw_block[..3], data].concat()
    };
    let plain = tar(&[("one", Regular, "1"), ("two", Regular, "2")]);
    let site = site("");
    site.write("states/a", plain.chunks(1024).flat_map(frame).collect::<Vec<_>>());
    site.apply("t").is("c");
    assert_eq!([site.read("out/in/one"), site.read("out/in/two")], ["1", "2"]);
}

#[test]
fn a_zip_keeps_its_modes() {
    let site = site("");
    site.write("states/a", zip("d/f"));
    site.apply("t --test").is("p");
    site.apply("t").is("c");
    site.apply("t").is("s");
    assert_eq!(
        Value::from(site.snapshot("out/in")),
        json!({"d": "dir 0755", "d/f": "file 0750 zipped"})
    );
}

#[test]
fn an_archive_is_downloaded_again_only_when_something_is_missing_or_its_hash_is_new() {
    let archive = |version: &str| tar(&[("d/f", Regular, version)]);
    let server = Server::http(move |request| {
        let body = archive(&crate::mock::target(request)[1..]);
        // Its bytes happen to be text.
        crate::mock::response(200, "", str::from_utf8(&body).unwrap())
    });
    let site = Site::of_states("");
    let apply = |version: &'static str| {
        let hash = hostctl_store::sha256(&archive(version));
        let arguments = format!(
            "source: '{}/{version}', source_hash: {hash}, source_hash_update: true",
            server.url
        );
        site.write(
            "states/t.sls",
            site.expand(&format!("@ROOT@/out: {{archive.extracted: [{arguments}]}}")),
        );
        (site.apply("t").letters(), server.requests().len(), site.read("out/d/f"))
    };
    assert_eq!(
        [apply("1"), apply("1")],
        [("c".into(), 1, "1".into()), ("s".into(), 1, "1".into())]
    );
    std::fs::remove_file(site.path("out/d/f")).unwrap();
    assert_eq!(
        [apply("1"), apply("2")],
        [("c".into(), 2, "1".into()), ("c".into(), 3, "2".into())]
    );
}
