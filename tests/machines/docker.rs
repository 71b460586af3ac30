//! Images and containers on real Docker. The test starts a daemon of its own, with no network.

use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::serve::eventually;
use crate::support::{Reply, Site};

/// The daemon's own namespaces keep its mounts and its sockets off the machine.
const DAEMON: &str = r#"mount -t tmpfs none /run; mount -t tmpfs none /opt
    echo "{\"deprecated-key-path\": \"$PWD/key.json\"}" >daemon.json
    exec dockerd --config-file daemon.json --host $DOCKER_HOST --data-root $PWD/docker --exec-root /run/docker \
        --pidfile $PWD/pid --iptables=false --ip-forward=false --bridge=none --storage-driver vfs \
        --cgroup-parent hostctl-tests --default-ulimit nofile=1024:1024 --shutdown-timeout 1"#;

struct Docker {
    site: Site,
    daemon: Child,
}

fn with_own_daemon(site: &Site, mut command: Command) -> Command {
    command.current_dir(site.path("")).env("DOCKER_CONFIG", site.path("client"));
    command.env("DOCKER_HOST", site.expand("unix://@ROOT@/socket"));
    command
}

impl Docker {
    fn start(site: Site) -> Docker {
        let mut command = with_own_daemon(&site, Command::new("unshare"));
        command.args(["--mount", "--net", "sh", "-ec", DAEMON]).stderr(Stdio::null());
        let docker = Docker { daemon: command.spawn().unwrap(), site };
        eventually("the start of dockerd", || docker.sh("docker version").status == Some(0));
        docker
    }

    fn sh(&self, script: &str) -> Reply {
        Reply::of(with_own_daemon(&self.site, Command::new("sh")).args(["-ec", script]))
    }

    /// Fills the folder `root` with BusyBox.
    fn make_root(&self) {
        let roots = std::env::var("DEBIAN_ROOTS").expect("run these tests with tests/machines/run");
        self.site.write("root/etc/passwd", "root:x:0:0::/:/bin/sh\n");
        self.site.write("root/etc/group", "root:x:0:\n");
        let install = "chroot . /bin/busybox --install -s /bin";
        self.sh(&format!("cd root; mkdir bin tmp; cp {roots}/tools/bin/busybox bin; {install}"))
            .text();
    }

    fn hostctl(&self, arguments: &str) -> Reply {
        let command = self.site.hostctl(&format!("{arguments} -c conf --out json"));
        Reply::of(
            with_own_daemon(&self.site, command)
                .env("HTTPS_PROXY", "http://me:hunter2@127.0.0.1:9"),
        )
    }
}

impl Drop for Docker {
    fn drop(&mut self) {
        _ = (kill_process(Pid::from_child(&self.daemon), Signal::TERM), self.daemon.wait());
    }
}

#[test]
#[ignore = "needs tests/machines/run"]
fn an_image_starts_as_its_base_does_and_a_container_is_a_target() {
    let docker = Docker::start(Site::with(&[
        ("conf/minion.d/engine.conf", "container_engine: docker"),
        ("states/app.sls", "/hello: {file.managed: [contents: hi]}"),
    ]));
    docker.make_root();
    for (name, start) in [
        ("command", r#"-c 'CMD ["cat", "/hello"]'"#),
        ("both", r#"-c 'ENTRYPOINT ["cat"]' -c 'CMD ["/hello"]'"#),
        ("entry", r#"-c 'ENTRYPOINT ["cat", "/hello"]'"#),
        ("neither", ""),
    ] {
        docker.sh(&format!("tar -C root -c . | docker import {start} - {name}")).text();
        let state =
            format!("app-{name}: {{docker_image.present: [base: {name}, tag: latest, sls: app]}}");
        docker.site.write("states/t.sls", state);
        docker.hostctl("apply t").is("c");
        docker.hostctl("apply t").is("s");
        let command = if start.is_empty() { "cat /hello" } else { "" };
        assert_eq!(
            docker.sh(&format!("docker run --pull=never --rm app-{name} {command}")).text(),
            "hi"
        );
        docker.sh(&format!("docker image inspect app-{name}")).never_shows("hunter2");
    }
    assert_eq!(docker.sh("docker ps --all --quiet").text(), "");
    docker.sh("docker run --detach --name box neither sleep 600").text();
    docker.hostctl("apply app --target docker:box").is("c");
    assert_eq!(docker.sh("docker exec box cat /hello; docker rm --force box").text(), "hi\nbox");
}

#[test]
#[ignore = "needs tests/machines/run"]
fn saltext_dockermod_makes_the_container_that_it_does_under_salt() {
    let state = "box: {docker_container.running: [image: 'busy:latest', command: sleep 600, \
        environment: [A=1], labels: [team=shop], network_mode: none, binds: ['@ROOT@/root/tmp:/data:ro']]}";
    let docker = Docker::start(Site::with_python(&[("states/t.sls", state)]));
    docker.make_root();
    docker.sh("tar -C root -c . | docker import - busy").text();
    let dump_and_remove = || {
        let format = "{{.State.Running}} {{.Config.Cmd}} {{.Config.Env}} {{.Config.Labels}} {{json .HostConfig}}";
        docker
            .sh(&format!("docker inspect --format '{format}' box; docker rm --force box"))
            .text()
            .to_owned()
    };
    docker.site.apply_by_salt("t").is("c");
    let by_salt = dump_and_remove();
    docker.hostctl("apply t --test").is("p");
    docker.hostctl("apply t").is("c");
    docker.hostctl("apply t").is("s");
    assert_eq!(dump_and_remove(), by_salt);
    assert!(by_salt.starts_with("true [sleep 600] [A=1] map[team:shop]"), "{by_salt}");
}
