//! Docker and Podman, through their command lines.

use std::process::Command;
use std::time::Duration;

use hostctl_system::processes::{Child, Finished};

use crate::helpers::Helper;
use crate::pipe::Pipe;
use crate::{Helpers, Result, Ssh, TargetError, Timeouts, printable};

/// Enough to pull or commit a large image.
const COMMAND_TIME: Duration = Duration::from_secs(3600);
const MAX_OUTPUT: usize = 16 << 20;

/// Where a running container keeps the helper.
const CACHE: &str = "/var/cache/hostctl/helper";

/// Which container engine is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EngineKind {
    Docker,
    Podman,
}

/// A container engine, on this machine or on an SSH host.
#[derive(Clone)]
pub struct Engine {
    kind: EngineKind,
    /// The host that the engine is on, or `None` for this machine.
    via: Option<Ssh>,
}

impl EngineKind {
    const ALL: [EngineKind; 2] = [EngineKind::Docker, EngineKind::Podman];

    pub fn name(self) -> &'static str {
        if self == EngineKind::Docker { "docker" } else { "podman" }
    }

    pub fn named(name: &str) -> Option<EngineKind> {
        EngineKind::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

impl Engine {
    pub fn here(kind: EngineKind) -> Engine {
        Engine { kind, via: None }
    }

    /// The engine that is `chosen`, or else the first that works.
    pub fn find(chosen: Option<&str>, via: Option<Ssh>) -> Result<Engine> {
        let failed = |message: &str| TargetError::Failed(message.into());
        if let Some(name) = chosen {
            let kind = EngineKind::named(name).map(|kind| Engine { kind, via });
            return kind.ok_or_else(|| failed("container_engine must be docker or podman"));
        }
        let mut engines = EngineKind::ALL.into_iter().map(|kind| Engine { kind, via: via.clone() });
        let working = engines.find(|engine| engine.output(&["version"]).is_ok());
        working.ok_or_else(|| failed("neither `docker version` nor `podman version` succeeds"))
    }

    /// Whether the engine is Podman, which some systems install under the name `docker` too.
    pub(crate) fn is_podman(&self) -> Result<bool> {
        Ok(self.kind == EngineKind::Podman || self.output(&["--version"])?.starts_with("podman"))
    }

    pub(crate) fn is_here(&self) -> bool {
        self.via.is_none()
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Result<Command> {
        if let Some(host) = &self.via {
            return host.command(&[&[self.kind.name()], arguments].concat());
        }
        let mut command = Command::new(self.kind.name());
        command.args(arguments);
        Ok(command)
    }

    pub(crate) fn output(&self, arguments: &[&str]) -> Result<String> {
        self.output_for(arguments, vec![])
    }

    fn output_for(&self, arguments: &[&str], input: Vec<u8>) -> Result<String> {
        let failed = |cause: &str| {
            TargetError::Failed(format!(
                "{} {}: {}",
                self.kind.name(),
                arguments[0],
                printable(cause)
            ))
        };
        let (time_limit, size_limit) = (COMMAND_TIME, MAX_OUTPUT);
        let command = self.command(arguments)?;
        let run = Child { command, input, stderr_to_stdout: false, time_limit, size_limit };
        match run.finish().map_err(|cause| failed(&cause.to_string()))? {
            Finished { status: 0, stdout, .. } => Ok(stdout.trim().into()),
            Finished { stderr, .. } => Err(failed(&stderr)),
        }
    }

    pub(crate) fn inspect_image(&self, image: &str, format: &str) -> Result<String> {
        self.output(&["image", "inspect", "--format", format, "--", image])
    }

    /// An image's id, or `None` if there is no such image.
    pub fn image_id(&self, image: &str) -> Result<Option<String>> {
        match self.inspect_image(image, "{{.Id}}") {
            Ok(id) => Ok(Some(printable(id.trim_start_matches("sha256:")))),
            Err(TargetError::Failed(said))
                if ["no such image", "image not known"]
                    .iter()
                    .any(|words| said.to_lowercase().contains(words)) =>
            {
                Ok(None)
            }
            Err(other) => Err(other),
        }
    }

    pub fn pull(&self, image: &str) -> Result {
        self.output(&["pull", "--quiet", "--", image]).map(drop)
    }

    pub fn remove_image(&self, image: &str, force: bool) -> Result {
        self.output(&["rmi", if force { "--force" } else { "--force=false" }, "--", image])
            .map(drop)
    }

    /// Copies the helper into a container with the engine's `cp`, which needs no program there.
    pub(crate) fn copy_in(
        &self,
        container: &str,
        helper: &Helper,
        folder: &str,
        mode: u32,
    ) -> Result {
        let mut archive = tar::Builder::new(Vec::new());
        let (folder, file) = (&folder[1..], format!("{}/{}", &folder[1..], helper.name));
        let entries = [
            (tar::EntryType::Directory, folder, &[][..]),
            (tar::EntryType::Regular, &file, helper.program()),
        ];
        let packed = entries.into_iter().try_for_each(|(kind, path, content)| {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(0);
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, path, content)
        });
        let packed = packed.and_then(|()| archive.into_inner()).map_err(crate::unreachable)?;
        // Podman would otherwise give the files to the container's user, and Docker never does.
        let keep_owner = self.is_podman()?.then_some("--archive=false");
        let target = format!("{container}:/");
        let arguments = ["cp"].into_iter().chain(keep_owner).chain(["--", "-", &target]);
        self.output_for(&arguments.collect::<Vec<_>>(), packed).map(drop)
    }

    /// Starts the helper in a container as root, whoever the container's user is.
    pub(crate) fn exec(
        &self,
        container: &str,
        options: &[&str],
        program: &str,
        timeouts: Timeouts,
    ) -> Result<Pipe> {
        let start = ["exec", "--interactive", "--user=0:0"];
        let command = self.command(&[&start, options, &["--", container, program]].concat())?;
        Pipe::open(command, timeouts.bounds())?.await_greeting(timeouts, |_, _| Ok(()))
    }

    pub(crate) fn start(
        &self,
        container: &str,
        helpers: &Helpers,
        timeouts: Timeouts,
    ) -> Result<Pipe> {
        let format = "{{.State.Running}} {{.Image}}";
        let found = self.output(&["container", "inspect", "--format", format, "--", container])?;
        let image = found.strip_prefix("true");
        let image = image.ok_or_else(|| crate::unreachable("the container is not running"))?;
        let helper = match image.trim() {
            // The container was made from a folder, and has no image.
            "" => helpers.get(std::env::consts::ARCH)?,
            image => helpers.get(&self.inspect_image(image, "{{.Architecture}}")?)?,
        };
        let run = || self.exec(container, &[], &format!("{CACHE}/{}", helper.name), timeouts);
        run().or_else(|_| self.copy_in(container, helper, CACHE, 0o700).and_then(|()| run()))
    }
}
