//! A container that exists to become an image.

use std::time::Duration;

use hostctl_value::{DEFAULT_DEPTH, Value, json};

use crate::chroot::PROXY_VARIABLES;
use crate::pipe::Pipe;
use crate::{Address, Connection, Engine, Helpers, Result, TargetError, Timeouts};

/// The folder that holds the helper and the run's lock. It is removed before the commit.
const FOLDER: &str = "/.hostctl-build";

const REMOVAL_TIME: Duration = Duration::from_secs(30);

/// The container in which an image is built. Its first process ends when hostctl does, and the
/// engine then removes it, so not even a killed build leaves it behind.
pub struct Build<'a> {
    engine: &'a Engine,
    base: String,
    container: String,
    helper: String,
    first_process: Option<Pipe>,
}

impl<'a> Build<'a> {
    /// The `root_dir` of a run in the container.
    pub const ROOT_DIR: &'static str = FOLDER;

    /// Starts a container from `base`, which is pulled if it is missing, and connects to its
    /// helper.
    pub fn start(
        engine: &'a Engine,
        base: &str,
        helpers: &Helpers,
        timeouts: Timeouts,
    ) -> Result<(Build<'a>, Connection)> {
        if engine.image_id(base)?.is_none() {
            engine.pull(base)?;
        }
        let helper = helpers.get(&engine.inspect_image(base, "{{.Architecture}}")?)?;
        let path = format!("{FOLDER}/{}", helper.name);
        // Podman would otherwise put this machine's proxies, and their passwords, in the image.
        let own = engine.is_podman()?.then_some("--http-proxy=false");
        // Docker's commit cannot empty an entry point, so a base that has none gets the helper as its
        // command.
        let is_command = own.is_none()
            && engine.inspect_image(base, "{{if .Config.Entrypoint}}yes{{end}}")?.is_empty();
        let entry = (!is_command).then(|| format!("--entrypoint={path}"));
        let create =
            ["create", "--rm", "--interactive"].into_iter().chain(entry.as_deref()).chain(own);
        let create = create.chain(["--", base]).chain(is_command.then_some(&*path));
        let container = engine.output(&create.collect::<Vec<_>>())?;
        let mut build =
            Build { engine, base: base.into(), container, helper: path, first_process: None };
        // The first process runs as the base's user, which the image then keeps.
        engine.copy_in(&build.container, helper, FOLDER, 0o755)?;
        let start =
            engine.command(&["start", "--attach", "--interactive", "--", &build.container])?;
        build.first_process =
            Some(Pipe::open(start, timeouts.bounds())?.await_greeting(timeouts, |_, _| Ok(()))?);
        let is_set = |name: &&str| engine.is_here() && std::env::var_os(name).is_some();
        let proxies = PROXY_VARIABLES.into_iter().filter(is_set).flat_map(|name| ["--env", name]);
        let proxies: Vec<_> = proxies.collect();
        let line = engine.exec(&build.container, &proxies, &build.helper, timeouts)?;
        Ok((build, Connection::new(line, timeouts)))
    }

    pub fn address(&self) -> Address {
        Address::Container(self.engine.clone(), self.container.clone())
    }

    /// Commits the container as `image`, without the helper, and with the base's entry point and
    /// command.
    pub fn commit(&self, image: &str) -> Result {
        let Build { engine, container, .. } = self;
        engine.output(&["exec", "--user=0:0", "--", container, &self.helper, "remove", FOLDER])?;
        let config = engine.inspect_image(&self.base, "{{json .Config}}")?;
        let unreadable = || TargetError::Failed("the base image's config is not JSON".into());
        let config = json::parse(&config, DEFAULT_DEPTH).map_err(|_| unreadable())?;
        let restore = |instruction, key| {
            let words = Value::List(config.get(key).map_or(&[][..], Value::one_or_many).into());
            let words = json::write(&words, &json::Style::default()).map_err(|_| unreadable())?;
            Ok::<_, TargetError>(format!("--change={instruction} {words}"))
        };
        let (entry, command) = (restore("ENTRYPOINT", "Entrypoint")?, restore("CMD", "Cmd")?);
        // The OCI format has no place for a health check.
        let format = engine.is_podman()?.then_some("--format=docker");
        let commit = ["commit", &entry, &command].into_iter().chain(format);
        engine.output(&commit.chain(["--", container, image]).collect::<Vec<_>>()).map(drop)
    }
}

impl Drop for Build<'_> {
    fn drop(&mut self) {
        self.first_process.take().inspect(|line| line.finish(REMOVAL_TIME));
        // This is for a container that never started, or that a process of the build keeps alive.
        _ = self.engine.output(&["rm", "--force", "--volumes", "--", &self.container]);
    }
}
