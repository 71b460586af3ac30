//! `service.*`.

mod init;

use std::time::Duration;

use hostctl_value::map;
pub use init::Init;

use super::same_arguments;
use crate::arguments::{Word, arguments};
use crate::context::Context;
use crate::failure::{Result, fail};
use crate::plan::{Plan, State, old_and_new};
use crate::program::Program;

arguments! {
    pub struct Service {
        name: Word,
        enable: Option<bool>,
        /// A pattern for its process's command line, in place of asking the init system.
        sig: Option<String>,
        init_delay: Duration = Duration::ZERO,
        no_block: bool,
        unmask: bool,
        unmask_runtime: bool,
        reload: bool,
        force: bool,
    }
    ignoring "full_restart timeout"
}

fn offline<'a>() -> Result<Plan<'a>> {
    Plan::settled("systemd is not running, so there is nothing to do")
}

/// An earlier state may yet install it.
fn unavailable<'a>(name: &'a str, done: &str) -> Result<Plan<'a>> {
    Plan::change(
        format_args!("Service {name}, once it exists,"),
        done,
        map! { name => true },
        move |_| fail!("there is no service '{name}'"),
    )
}

impl Service {
    fn is_running(&self, context: &Context) -> Result<bool> {
        match &self.sig {
            Some(pattern) => Program::new(context, "pgrep").args(["-f", "--", pattern]).succeeds(),
            None => Init::of(context).is_running(&self.name),
        }
    }

    fn control(&self, context: &Context, action: &str) -> Result {
        let (init, name) = (Init::of(context), &self.name);
        for (wanted, runtime) in [(self.unmask, false), (self.unmask_runtime, true)] {
            if wanted && init.is_masked(name, runtime) {
                init.set_mask(name, false, runtime)?;
            }
        }
        init.control(name, action, self.no_block)?;
        std::thread::sleep(self.init_delay);
        if !self.no_block && self.is_running(context)? == (action == "stop") {
            fail!(
                "the service '{name}' {} after its {action}",
                if action == "stop" { "still runs" } else { "does not run" }
            );
        }
        Ok(())
    }

    fn plan<'a>(&'a self, context: &'a Context, running: bool) -> Result<Plan<'a>> {
        let (init, name) = (Init::of(context), &*self.name);
        let (action, done) = if running { ("start", "started") } else { ("stop", "stopped") };
        match (init.is_offline(), init.is_available(name)?, running) {
            (true, ..) => return offline(),
            (_, false, true) => return unavailable(name, done),
            (_, false, false) => return Plan::settled(format_args!("There is no service {name}")),
            _ => {}
        }
        let must_switch = self.is_running(context)? != running;
        let boot = match self.enable {
            Some(wanted) if !init.boots(name, wanted)? => Some(wanted),
            _ => None,
        };
        let words: Vec<_> =
            must_switch.then_some(done).into_iter().chain(boot.map(boot_word)).collect();
        if words.is_empty() {
            return Plan::settled(format_args!(
                "Service {name} is {}",
                if running { "running" } else { "not running" }
            ));
        }
        let changes = map! { name => running || !must_switch };
        Plan::change(format_args!("Service {name}"), &words.join(" and "), changes, move |_| {
            let switched = if must_switch { self.control(context, action) } else { Ok(()) };
            switched.and(boot.map_or(Ok(()), |enabled| init.set_boot(name, enabled)))
        })
    }

    fn act<'a>(&'a self, context: &'a Context, action: &'a str, done: &str) -> Result<Plan<'a>> {
        Plan::change(
            format_args!("Service {}", self.name),
            done,
            map! { &*self.name => true },
            move |_| self.control(context, action),
        )
    }
}

fn boot_word(enabled: bool) -> &'static str {
    if enabled { "enabled" } else { "disabled" }
}

arguments! {
    pub struct Running {} with { service: Service }
}

impl State for Running {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.service.plan(context, true)
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let service = &self.service;
        match (service.reload, service.force) {
            _ if Init::of(context).is_offline() => offline(),
            _ if !service.is_running(context)? => service.act(context, "start", "started"),
            (true, true) => service.act(context, "force-reload", "reloaded"),
            (true, false) => service.act(context, "reload", "reloaded"),
            (false, _) => service.act(context, "restart", "restarted"),
        }
    }
}

arguments! {
    pub struct Dead {} with { service: Service }
}

impl State for Dead {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.service.plan(context, false)
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.check(context)
    }
}

arguments! {
    pub struct Named { name: Word }
}

pub struct Boot<const ENABLED: bool>(Named);

same_arguments!([const ENABLED: bool] Boot<ENABLED>, Named);

impl<const ENABLED: bool> State for Boot<ENABLED> {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (init, name, done) = (Init::of(context), &*self.0.name, boot_word(ENABLED));
        let is_available = init.is_available(name)?;
        if ENABLED && !is_available {
            return unavailable(name, done);
        }
        if !is_available || init.boots(name, ENABLED)? {
            return Plan::settled(format_args!("Service {name} is {done}"));
        }
        Plan::change(format_args!("Service {name}"), done, map! { name => true }, move |_| {
            init.set_boot(name, ENABLED)
        })
    }
}

arguments! {
    pub struct Masking { name: Word, runtime: bool }
}

pub struct Mask<const MASKED: bool>(Masking);

same_arguments!([const MASKED: bool] Mask<MASKED>, Masking);

impl<const MASKED: bool> State for Mask<MASKED> {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (init, Masking { name, runtime }) = (Init::of(context), &self.0);
        let done = if MASKED { "masked" } else { "unmasked" };
        if init.is_masked(name, *runtime) == MASKED {
            return Plan::settled(format_args!("Service {name} is {done}"));
        }
        let changes = map! { if *runtime { "runtime masked" } else { "masked" } => old_and_new(!MASKED, MASKED) };
        Plan::change(format_args!("Service {name}"), done, changes, move |_| {
            init.set_mask(name, MASKED, *runtime)
        })
    }
}
