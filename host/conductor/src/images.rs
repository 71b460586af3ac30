//! `docker_image.present` and `absent`, `docker.sls` and `docker.sls_build`.

use hostctl_lowstate::{Job, JobRequest, Outcome, Selection};
use hostctl_modules::compile_inputs::split_names;
use hostctl_modules::remote_step::{ImageAbsent, ImagePresent};
use hostctl_targets::{Address, Build, Engine, Host};
use hostctl_value::{Map, Value, map};

use crate::Conductor;
use crate::machines::Remote;
use crate::reply::{JobError, Reply, Result};

impl Conductor {
    /// The container engine of the machine whose state or call this is.
    fn engine(&self, remote: Option<&Remote>) -> Result<Engine> {
        let via = match remote.map(|remote| &remote.host.address) {
            None => None,
            Some(Address::Ssh(host)) => Some(host.clone()),
            Some(_) => return Err(JobError::other("containers need this machine or an SSH host")),
        };
        let own = remote.and_then(|remote| remote.host.minion_opts.text("container_engine"));
        Ok(Engine::find(own.or(self.site.config().name("container_engine")), via)?)
    }

    pub(crate) fn with_containers(
        &self,
        remote: Option<&Remote>,
        request: JobRequest,
    ) -> Result<Reply> {
        let engine = self.engine(remote)?;
        match request.job.clone() {
            Job::InContainer { container, selection } => {
                let host = Host::new(&container, Address::Container(engine, container.clone()));
                self.run_on(&host, JobRequest { job: Job::Run(selection), ..request })
            }
            _ => self.build(&engine, request),
        }
    }

    /// Builds an image by running states in a container. The container's minion id is the image's
    /// name, so no pillar that is meant for this machine reaches it.
    fn build(&self, engine: &Engine, mut request: JobRequest) -> Result<Reply> {
        let Job::BuildImage { repository, tag, base, selection, is_dry } = request.job.clone()
        else {
            return Err(JobError::other("this is no image's build"));
        };
        let is_dry = is_dry || request.settings.or_insert("test", false).is_truthy();
        request.job = Job::Run(selection);
        let (build, connection) =
            Build::start(engine, &base, &self.shared.helpers, self.timeouts(&request))?;
        let mut host = Host::new(&repository, build.address());
        host.minion_opts.insert("root_dir", Build::ROOT_DIR);
        let reply =
            self.run_through(&Remote { host: &host, connection: connection.into() }, request)?;
        match &reply {
            _ if is_dry => return Ok(reply),
            Reply::Run(run) if !run.has_succeeded() => {
                let cause = run.failure_summary();
                return Err(JobError::Other(format!("no image was made, because {cause}")));
            }
            _ => {}
        }
        let image = format!("{repository}:{tag}");
        build.commit(&image)?;
        Ok(Value::from(map! { "Id" => engine.image_id(&image)?, "Image" => image }).into())
    }

    pub(crate) fn image_present(
        &self,
        remote: Option<&Remote>,
        ImagePresent { name, base, force, sls, tag, inputs }: ImagePresent,
        is_preview: bool,
    ) -> Result<Outcome> {
        let engine = self.engine(remote)?;
        let image = tag.as_ref().map_or(name.to_string(), |tag| format!("{name}:{tag}"));
        let old = engine.image_id(&image)?;
        if old.is_some() && !force {
            return Ok(Outcome::new(true, format!("The image {image} is present")));
        }
        let done = if sls.is_empty() { "pulled" } else { "built" };
        if is_preview {
            let (comment, changes) =
                (format!("The image {image} would be {done}"), map! { "Image" => image });
            return Ok(Outcome { comment, changes, ..Outcome::default() });
        }
        match base.zip(tag).filter(|_| !sls.is_empty()) {
            None => engine.pull(&image)?,
            Some((base, tag)) => {
                let job = Job::BuildImage {
                    repository: name.to_string(),
                    tag: tag.to_string(),
                    base: base.to_string(),
                    selection: Selection { names: split_names(&sls), ..Selection::default() },
                    is_dry: false,
                };
                self.build(&engine, inputs.request(job))?;
            }
        }
        let new = engine.image_id(&image)?;
        let outcome = Outcome::new(true, format!("The image {image} was {done}"));
        let changes = if new == old {
            Map::new()
        } else {
            map! { "Id" => new, "Image" => image }
        };
        Ok(Outcome { changes, ..outcome })
    }

    pub(crate) fn image_absent(
        &self,
        remote: Option<&Remote>,
        ImageAbsent { name, force, images }: ImageAbsent,
        is_preview: bool,
    ) -> Result<Outcome> {
        let (engine, mut removed) = (self.engine(remote)?, Vec::new());
        let mut outcome = Outcome::new(true, "No such image is present");
        for image in if images.is_empty() { vec![name] } else { images } {
            if engine.image_id(&image)?.is_none() {
                continue;
            }
            match if is_preview { Ok(()) } else { engine.remove_image(&image, force) } {
                Ok(()) => removed.push(image.to_string()),
                Err(cause) => outcome.mark_failed(cause),
            }
        }
        if !removed.is_empty() {
            if !outcome.has_failed() {
                let done = if is_preview { "would be" } else { "was" };
                outcome.comment = format!("{} {done} removed", removed.join(", "));
                outcome.result = (!is_preview).then_some(true);
            }
            outcome.changes = map! { "Tags" => removed };
        }
        Ok(outcome)
    }
}
