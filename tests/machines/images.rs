//! Images, containers and chroots, with real Podman. Their base has only a static BusyBox.

use std::process::Command;

use serde_json::json;

use crate::support::{Reply, Site};

const APP: &str = "
{% if grains.get('virtual_subtype') == 'Docker' %}
/in-a-container: {file.managed: [{contents: '{{ grains.host }} {{ salt['grains.get']('host') }} {{ opts.grains.host }}'}]}
{% endif %}
/hostname: {file.managed: [{source: /etc/hostname}]}
{% for name in pillar.app.users %}
/home-of-{{ name }}: {file.directory: [{user: app}, {group: app}]}
{% endfor %}
/facts: {file.managed: [{contents: '{{ grains.id }} {{ grains.get('static') }} {{ pillar.app.os }} {{ pillar.get('hosts_own') }} {{ salt['file.file_exists']('/only-in-base') }}'}]}";

/// Every image that it makes has a name that starts with `name`.
struct Workshop {
    site: Site,
    name: String,
}

impl Workshop {
    fn new() -> Workshop {
        let roots = std::env::var("DEBIAN_ROOTS").expect("run these tests with tests/machines/run");
        let site = Site::with(&[
            ("conf/grains", "static: of-the-host"),
            ("pillar/top.sls", "base:\n  web1: [host]\n  'G@os:Alpine': [app]"),
            ("pillar/host.sls", "hosts_own: hosts-secret"),
            (
                "pillar/app.sls",
                "app: {os: '{{ grains.os }}', users: [stored], unwritten: images-secret}",
            ),
            ("states/app.sls", APP),
            ("root/etc/os-release", "ID=alpine\nNAME=\"Alpine Linux\"\nVERSION_ID=3.20.0\n"),
            ("root/etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:77:77::/:/bin/sh\n"),
            ("root/etc/group", "root:x:0:\napp:x:77:\n"),
            ("root/etc/hostname", "inside\n"),
            ("root/only-in-base", ""),
        ]);
        site.configure("id: web1\ncontainer_engine: podman");
        let workshop =
            Workshop { site, name: format!("localhost/hostctl-test-{}", fastrand::u64(..)) };
        workshop.sh(&format!(
            r#"cd root; mkdir bin dev proc sys tmp; cp {roots}/tools/bin/busybox bin; chroot . /bin/busybox --install -s /bin
            tar -c . | podman import -q -c 'ENTRYPOINT ["/bin/env"]' -c 'CMD ["sleep", "600"]' -c 'USER app' - $NAME-base
            tar -c . | podman import -q - $NAME-bare"#
        ));
        workshop
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.site.path("")).env("NAME", &self.name);
        Reply::of(&mut shell).text().into()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self
            .site
            .hostctl(&format!("{} -c conf --out json", arguments.replace("$NAME", &self.name)));
        command.env("http_proxy", "http://proxys-secret@127.0.0.1:1");
        command.env(
            "PATH",
            format!("{}:{}", self.site.path("bin").display(), std::env::var("PATH").unwrap()),
        );
        command
    }

    fn run(&self, arguments: &str) -> Reply {
        Reply::of(&mut self.command(arguments))
    }

    fn apply(&self, states: &str, arguments: &str) -> Reply {
        self.site.write("states/t.sls", states.replace("$NAME", &self.name));
        self.run(&format!("apply t {arguments}"))
    }

    fn containers(&self) -> String {
        self.sh("podman ps --all --format '{{.Image}}' | grep $NAME || true")
    }

    fn config_of(&self, image: &str) -> String {
        self.sh(&format!("podman image inspect --format '{{{{.Config.Entrypoint}}}} {{{{.Config.Cmd}}}} {{{{.Config.User}}}}' $NAME{image}"))
    }
}

impl Drop for Workshop {
    fn drop(&mut self) {
        let script = format!(
            "podman images --format '{{{{.Repository}}}}:{{{{.Tag}}}}' | grep {} | xargs podman rmi --force",
            self.name
        );
        _ = Command::new("sh").args(["-c", &script]).output();
    }
}

const PRESENT: &str = "$NAME: {docker_image.present: [{tag: one}, {base: $NAME-base}, {sls: app}, {pillar: {app: {users: [ann, bob]}}}]}";

/// saltstack/salt#53401
#[test]
#[ignore = "needs tests/machines/run"]
fn an_image_is_built_with_the_containers_grains_and_the_passed_pillar() {
    let workshop = Workshop::new();
    workshop.apply(PRESENT, "--test").is("p");
    workshop.apply(PRESENT, "").is("c");
    workshop.apply(PRESENT, "").is("s");
    assert_eq!(workshop.containers(), "");
    let inside =
        |script: &str| workshop.sh(&format!("podman run --rm $NAME:one sh -ec '{script}'"));
    let host = inside("cat /hostname");
    assert_ne!(host, workshop.sh("hostname"));
    assert_eq!(inside("cat /in-a-container"), format!("{host} {host} {host}"));
    assert_eq!(inside("stat -c %n:%U /home-of-*"), "/home-of-ann:app\n/home-of-bob:app");
    assert_eq!(inside("cat /facts"), format!("{} None Alpine None True", workshop.name));
    assert_eq!(workshop.config_of(":one"), "[/bin/env] [sleep 600] app");
    workshop.sh("podman save -q $NAME:one >image.tar; mkdir saved; tar -xf image.tar -C saved");
    assert_eq!(workshop.sh("grep -a -c -e -secret -e 'hostctl-helper' image.tar || true"), "0");
    let paths = workshop.sh("for layer in saved/*.tar; do tar -tf $layer; done");
    assert!(paths.contains("home-of-ann") && !paths.contains("hostctl"), "{paths}");

    workshop.apply(&PRESENT.replace("{tag: one}", "{tag: one}, {force: true}"), "").is("c");
    let absent = "gone: {docker_image.absent: [{images: ['$NAME:one', '$NAME:never']}]}";
    for (arguments, letter) in [("--test", "p"), ("", "c"), ("", "s")] {
        workshop.apply(absent, arguments).is(letter);
    }
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_failed_or_killed_build_commits_nothing_and_leaves_no_container() {
    let workshop = Workshop::new();
    for (states, words) in
        [("a: test.fail_with_changes", "the state 'a' failed"), ("{{ nope }}", "app.sls:1")]
    {
        workshop.site.write("states/app.sls", states);
        workshop.apply(PRESENT, "").is("f").says(&[words]);
        assert_eq!(workshop.containers(), "");
    }
    workshop.site.write("states/app.sls", "sleep 600: cmd.run");
    let mut build = workshop.command("apply t").spawn().unwrap();
    let running = "podman ps --format '{{.Image}} {{.ID}}' | grep $NAME | cut -d' ' -f2";
    workshop.sh(&format!("for _ in $(seq 300); do podman top $({running}) args | grep -q sleep && exit; sleep 0.2; done; false"));
    build.kill().and_then(|()| build.wait()).unwrap();
    workshop.sh(
        "for _ in $(seq 300); do podman ps -a | grep -q $NAME || exit 0; sleep 0.2; done; false",
    );
    assert_eq!(workshop.sh("podman images --noheading $NAME | grep -c ' one ' || true"), "0");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn podman_under_the_name_docker_keeps_the_proxys_password_out_of_the_image() {
    let workshop = Workshop::new();
    workshop.site.configure("id: web1");
    workshop.site.write("bin/docker", "#!/bin/sh\nexec podman \"$@\"");
    workshop.site.chmod("bin/docker", 0o755);
    let mut build = workshop.command("call docker.sls_build $NAME base=$NAME-bare mods=app");
    let built = Reply::of(build.env("HTTPS_PROXY", "http://me:hunter2@127.0.0.1:9")).json();
    assert_eq!(built["local"]["Image"], format!("{}:latest", workshop.name));
    assert!(!workshop.sh("podman image inspect $NAME:latest").contains("hunter2"));
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_dry_run_commits_no_image() {
    let workshop = Workshop::new();
    let dry = workshop.run("call docker.sls_build $NAME dry $NAME-bare app dryrun=True");
    dry.says(&["/home-of-stored"]);
    assert_eq!(workshop.sh("podman images --noheading $NAME | grep -c ' dry ' || true"), "0");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_running_container_is_a_target_and_a_member_of_a_roster() {
    let workshop = Workshop::new();
    let id = workshop.sh("podman run --detach --stop-timeout=0 --hostname=box $NAME-base");
    workshop.run(&format!("apply app --target podman:{id}")).is("cccc");
    workshop.run(&format!("apply app --target podman:{id}")).is("ssss");
    assert_eq!(workshop.sh(&format!("podman exec {id} cat /in-a-container")), "box box box");
    assert_eq!(
        workshop.sh(&format!("podman exec {id} stat -c %U%a /var/cache/hostctl/helper")),
        "root700"
    );
    workshop
        .run(&format!("call docker.sls {id} app pillar={{\"app\":{{\"users\":[\"cy\"]}}}}"))
        .says(&["home-of-cy"]);
    let render = format!("render app --stage files --target podman:{id}");
    workshop.run(&render).fails_with(&["--allow probes"]);
    assert_eq!(
        workshop.run(&format!("{render} --allow probes")).json()["/facts"],
        format!("{id} None Alpine None True\n")
    );
    workshop.site.write("conf/roster", format!("box: podman:{id}"));
    workshop
        .site
        .write("states/o.sls", "a: {salt.function: [{name: grains.get}, {tgt: box}, {arg: [os]}]}");
    assert_eq!(
        workshop.run("orchestrate o").states()[0]["changes"],
        json!({"ret": {"box": "Alpine"}})
    );
    workshop.sh(&format!("podman stop {id}"));
    workshop.run(&format!("apply app --target podman:{id}")).fails_with(&["not running"]);
}

#[test]
#[ignore = "needs tests/machines/run"]
fn a_chroot_has_its_own_grains_and_keeps_no_helper() {
    let workshop = Workshop::new();
    workshop.run("apply app --target chroot:root").is("ccc");
    assert_eq!(workshop.site.read("root/facts"), "inside None Alpine None True\n");
    let grain = workshop.run("call grains.get virtual_subtype --target chroot:root");
    assert_eq!(grain.json(), json!({"local": "chroot"}));
    let writable = "a: {cmd.run: [{name: 'grep \" /proc/sys \" /proc/mounts | tail -n 1 | grep -q \" ro,\"'}]}";
    workshop.apply(writable, "--target chroot:root").is("c");
    assert_eq!(
        workshop.sh("find root/dev root/proc root/sys root/var -mindepth 1"),
        "root/var/lib\nroot/var/lib/hostctl\nroot/var/lib/hostctl/run"
    );
    workshop.run("apply app --target chroot:absent").fails_with(&["cannot open absent"]);
    workshop.sh(r"printf '\267' | dd of=root/bin/busybox bs=1 seek=18 conv=notrunc 2>&1");
    workshop.run("apply app --target chroot:root").fails_with(&["aarch64", "hostctl helper"]);
}
