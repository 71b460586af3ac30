//! Ciphertext and keys from real GnuPG.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::process::Command;

use serde_json::json;

use super::tool;
use crate::capabilities::{Courier, SOME_MESSAGE, granting};
use crate::support::{Reply, Site, TOP_OF_A};

struct Keys<'a>(&'a Site, &'a str);

impl<'a> Keys<'a> {
    fn new(site: &'a Site, folder: &'a str, algorithm: &str, passphrase: &str) -> Keys<'a> {
        DirBuilder::new().mode(0o700).create(site.path(folder)).unwrap();
        let keys = Keys(site, folder);
        let usage = if algorithm.ends_with("default") || algorithm.ends_with("ecdsa") {
            "default"
        } else {
            "sign,encr"
        };
        let generate = ["--quick-generate-key", "test", algorithm, usage, "never"];
        tool(
            keys.gpg()
                .args(["--pinentry-mode=loopback", "--passphrase", passphrase])
                .args(generate),
            "",
        );
        keys
    }

    fn gpg(&self) -> Command {
        let mut command = Command::new("gpg");
        command.arg("--homedir").arg(self.0.path(self.1)).arg("--batch");
        command
    }

    fn encrypt(&self, plain: impl AsRef<[u8]>, options: &str) -> String {
        tool(
            self.gpg()
                .args(["--armor", "--encrypt", "-r", "test"])
                .args(options.split_whitespace()),
            plain,
        )
    }

    fn stop_agent(&self) {
        tool(
            Command::new("gpgconf")
                .arg("--homedir")
                .arg(self.0.path(self.1))
                .args(["--kill", "all"]),
            "",
        );
    }
}

impl Drop for Keys<'_> {
    fn drop(&mut self) {
        self.stop_agent();
    }
}

#[test]
#[ignore = "needs tests/services/run"]
fn messages_of_each_kind_are_decrypted_wherever_they_stand() {
    for algorithm in ["default", "future-default", "rsa1024"] {
        let site = Site::with(&[("pillar/top.sls", "base: {'*': [a, b]}")]);
        let keys = Keys::new(&site, "conf/gpgkeys", algorithm, "");
        let one = keys.encrypt("one", "");
        let data = json!({
            "plain": "text\n", "number": 1,
            "deep": [{"key": keys.encrypt("two\nlines\n", "")}],
            "inside": format!("{}:{one}", one.trim()),
            "escaped": one.replace('\n', "\\n"),
            "commented": keys.encrypt("c", "--comment hello"),
            "signed": keys.encrypt("s", "--sign"),
            "hidden": keys.encrypt("h", "--throw-keyids"),
            "bzip2": keys.encrypt("b", "--compress-algo bzip2"),
            "stored": keys.encrypt("é", "-z 0 --cipher-algo AES128"),
            "binary": keys.encrypt(b"\xff\x00", ""),
        });
        site.write("pillar/a.sls", format!("#!yaml|gpg\n{data}"));
        site.write("pillar/b.sls", format!("#!gpg|yaml\n{}", keys.encrypt("whole: 2", "")));
        keys.stop_agent();
        site.gives_as_salt(
            "--root pillar",
            json!({
                "plain": "text\n", "number": 1, "deep": [{"key": "two\nlines"}], "inside": "one:one",
                "escaped": "one\\n", "commented": "c", "signed": "s", "hidden": "h", "bzip2": "b",
                "stored": "é", "binary": "b'\\xff\\x00'", "whole": 2,
            }),
        );
    }
}

#[test]
#[ignore = "needs tests/services/run"]
fn decrypt_pillar_opens_the_named_keys_with_one_process() {
    let site = Site::with(&[
        ("pillar/top.sls", TOP_OF_A),
        ("bin/gpg", "#!/bin/sh\necho >> @ROOT@/runs\nPATH=${PATH#*:} exec gpg \"$@\""),
    ]);
    let keys = Keys::new(&site, "keys", "future-default", "");
    let secret = keys.encrypt("s", "");
    site.write(
        "pillar/a.sls",
        json!({"a": {"b": secret, "c": secret}, "d": [secret, secret]}).to_string(),
    );
    site.configure(
        "gpg_keydir: @ROOT@/keys\ndecrypt_pillar: ['a|b': gpg, d, absent]\n\
        decrypt_pillar_delimiter: '|'",
    );
    site.gives_as_salt("--root pillar", json!({"a": {"b": "s", "c": secret}, "d": ["s", "s"]}));

    std::fs::set_permissions(
        site.path("bin/gpg"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let path = format!("{}:{}", site.path("bin").display(), std::env::var("PATH").unwrap());
    Reply::of(site.command("--root pillar -c conf --grains grains.json").env("PATH", path)).text();
    assert_eq!(std::fs::read(site.path("runs")).unwrap(), b"\n");

    site.configure("gpg_keydir: @ROOT@/keys\next_pillar: [gpg: {}]");
    site.gives_as_salt("--root pillar", json!({"a": {"b": "s", "c": "s"}, "d": ["s", "s"]}));
    site.pillar("decrypt_pillar: [d: jinja]").fails_with(&["decrypt_pillar_renderers"]);
}

#[test]
#[ignore = "needs tests/services/run"]
fn what_cannot_be_decrypted_is_named_and_never_passed_on_unasked() {
    let site = Site::with(&[("pillar/top.sls", TOP_OF_A)]);
    let own = Keys::new(&site, "own", "future-default", "");
    let locked = Keys::new(&site, "locked", "future-default", "phrase");
    locked.stop_agent();
    let with = |message: &str, settings: &str| {
        site.write("pillar/a.sls", format!("#!yaml|gpg\n{}", json!({"db": {"password": message}})));
        site.pillar(settings)
    };
    let (good, foreign) =
        (own.encrypt("hunter2".repeat(40), "-z 0"), locked.encrypt("hunter2", ""));
    let mut lines: Vec<String> = good.lines().map(String::from).collect();
    lines[6] = lines[6].chars().rev().collect();
    for (message, settings, cause) in [
        (&*good, "", "gpg_keydir: /etc/salt/gpgkeys"),
        (&good, "gpg_keydir: absent", "cannot read the keys in absent"),
        (&foreign, "gpg_keydir: own", "no key in own opens"),
        (&foreign, "gpg_keydir: locked", "passphrase"),
        (&lines.join("\n"), "gpg_keydir: own", "damaged"),
        (SOME_MESSAGE, "gpg_keydir: own", "damaged"),
    ] {
        with(message, settings)
            .fails_with(&["'db:password'", "a.sls", cause])
            .never_shows("hunter2");
    }
    let lenient = with(&foreign, "gpg_keydir: own\ngpg_decrypt_must_succeed: false");
    assert!(
        lenient.json()["db"]["password"] == foreign.trim() && lenient.stderr.contains("warning")
    );
    with(&own.encrypt(vec![0; 2 << 20], ""), "gpg_keydir: own\nlimits: {reply_mb: 1}")
        .fails_with(&["reply_mb"]);
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_plugin_decrypts_with_its_grant() {
    let courier = Courier::new();
    let keys = Keys::new(&courier.0, "conf/gpgkeys", "future-default", "");
    let words = ["decrypt", &keys.encrypt("hunter2", "")];
    assert_eq!(courier.got(&words, &granting("decrypt: true")), "hunter2");
    courier.ask(&words, "").fails_with(&["decrypt: true"]).never_shows("hunter2");
}

#[test]
#[ignore = "needs tests/services/run"]
fn text_mode_and_an_odd_key_work_from_a_read_only_folder() {
    let site = Site::with(&[("pillar/top.sls", TOP_OF_A)]);
    let keys = Keys::new(&site, "conf/gpgkeys", "secp256k1/ecdsa", "");
    let run = |line: &str| tool(keys.gpg().arg("--passphrase=").args(line.split(' ')), "");
    let listed = run("--with-colons --list-keys");
    let odd = listed.lines().find_map(|line| line.strip_prefix("fpr")).unwrap().trim_matches(':');
    run(&format!("--quick-add-key {odd} secp256k1 encr"));
    run("--quick-generate-key usual future-default");
    let message =
        tool(keys.gpg().args(["--armor", "--textmode", "--encrypt", "-r", "usual"]), "a\nb");
    site.write(
        "pillar/a.sls",
        format!("#!yaml|gpg\n{}", json!({"s": message, "odd": keys.encrypt("c", "")})),
    );
    keys.stop_agent();
    let script = "mount --bind -o ro conf/gpgkeys conf/gpgkeys; \
        $0 render --root pillar -c conf --grains grains.json --out json";
    let mut command = Command::new("unshare");
    command.args(["-rm", "sh", "-ec", script, crate::support::HOSTCTL]).current_dir(site.path(""));
    assert_eq!(Reply::of(&mut command).json(), json!({"s": "a\nb", "odd": "c"}));
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_source_is_written_only_if_a_wanted_key_has_signed_it() {
    let site = Site::with(&[("states/good", "good\n"), ("states/forged", "forged\n")]);
    let keys = Keys::new(&site, "keys", "future-default", "");
    site.write(
        "states/good.asc",
        tool(keys.gpg().args(["--armor", "--detach-sign"]), "good\n") + "\n",
    );
    let listed = tool(keys.gpg().args(["--list-keys", "--with-colons"]), "");
    let signer =
        listed.lines().find_map(|line| line.strip_prefix("fpr:")).unwrap().trim_matches(':');
    let by_gpg = "signature: salt://good.asc, gnupghome: @ROOT@/keys";
    let bare =
        "cd @ROOT@; for key in own other; do openssl ecparam -genkey -name prime256v1 -out $key.key
        openssl ec -in $key.key -pubout -out $key.pub; done
        openssl dgst -sha256 -sign own.key -out states/good.sig states/good";
    tool(Command::new("sh").args(["-ec", &site.expand(bare)]), "");
    let by_key = "signature: salt://good.sig, sig_backend: asymmetric";
    for (source, arguments, letter) in [
        ("good", by_gpg.into(), "c"),
        ("good", format!("{by_gpg}, signed_by_all: [{signer}]"), "c"),
        ("good", format!("{by_gpg}, signed_by_any: [{}]", "A".repeat(40)), "f"),
        ("forged", by_gpg.into(), "f"),
        ("good", format!("{by_key}, signed_by_any: [@ROOT@/other.pub, @ROOT@/own.pub]"), "c"),
        ("good", format!("{by_key}, signed_by_all: [@ROOT@/other.pub, @ROOT@/own.pub]"), "f"),
        ("forged", format!("{by_key}, signed_by_any: @ROOT@/own.pub"), "f"),
    ] {
        _ = std::fs::remove_file(site.path("out"));
        let state = format!("@ROOT@/out: {{file.managed: [source: salt://{source}, {arguments}]}}");
        site.write("states/t.sls", site.expand(&state));
        site.apply("t").is(letter);
        assert_eq!(site.path("out").exists(), letter == "c", "{arguments}");
    }
}
