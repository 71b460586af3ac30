//! The `docker` module and the `docker_image` states. The conductor does their work.

use hostctl_lowstate::{Job, JobRequest, Result, fail};

use crate::arguments::{Word, arguments};
use crate::ask::Ask;
use crate::compile_inputs::{CompileInputs, compiling, request, selection};
use crate::context::Context;
use crate::function::job;
use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, plan_remote_step, state};

pub const MODULE: Module = Module {
    functions: &[
        job("docker.sls", compiling!("name, mods=None, *"), sls),
        job(
            "docker.sls_build",
            compiling!("repository, tag='latest', base=None, mods=None, dryrun=False, *"),
            sls_build,
        ),
    ],
    states: &[
        state::<ImageAbsent>("docker_image.absent").concurrent().asking(&[Ask::RemoteStep]),
        state::<ImagePresent>("docker_image.present").concurrent().asking(&[Ask::RemoteStep]),
    ],
    ..Module::EMPTY
};

fn sls(arguments: Bound) -> Result<JobRequest> {
    let job = Job::InContainer {
        container: arguments.get("name")?,
        selection: selection(&arguments.named),
    };
    request(job, &arguments.named)
}

fn sls_build(arguments: Bound) -> Result<JobRequest> {
    let job = Job::BuildImage {
        repository: arguments.get("repository")?,
        tag: arguments.get("tag")?,
        base: arguments.get("base")?,
        selection: selection(&arguments.named),
        is_dry: arguments.flag("dryrun"),
    };
    request(job, &arguments.named)
}

arguments! {
    /// The state `docker_image.present`.
    pub struct ImagePresent {
        name: Word,
        base: Option<Word>,
        force: bool,
        sls: Vec<String>,
        tag: Option<Word>,
    }
    with { inputs: CompileInputs }
    ignoring "client_timeout"
}

arguments! { pub struct ImageAbsent { name: Word, force: bool, images: Vec<Word> } }

impl State for ImagePresent {
    fn validate(&self, _: &Context) -> Result {
        if !self.sls.is_empty() && (self.tag.is_none() || self.base.is_none()) {
            fail!("with 'sls', it needs 'base' and 'tag'");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        plan_remote_step(context)
    }
}

impl State for ImageAbsent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        plan_remote_step(context)
    }
}
