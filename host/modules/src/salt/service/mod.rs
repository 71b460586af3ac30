//! The `service` module. The init systems themselves are part of `System`.

mod functions;

use std::time::Duration;

use hostctl_lowstate::{Result, fail};
use hostctl_value::map;

use crate::arguments::{Word, arguments, same_arguments};
use crate::context::Context;
use crate::function::{command, probe};

use crate::module::Module;
use crate::plan::{Plan, old_and_new};
use crate::state::{Reaction, State, state};

pub const MODULE: Module = Module {
    functions: &[
        command("service.disable", "name", |context, arguments| {
            functions::set_boot(context, arguments, false)
        }),
        probe("service.disabled", "name", |context, arguments| {
            functions::negated(functions::enabled(context, arguments))
        }),
        command(
            "service.enable",
            "name, *, unmask=False, unmask_runtime=False",
            |context, arguments| functions::set_boot(context, arguments, true),
        ),
        command("service.force_reload", STARTING, |context, arguments| {
            functions::control(context, arguments, "force-reload")
        }),
        probe("service.get_all", "", |context, _| functions::list(context, |_| true)),
        probe("service.get_disabled", "", |context, _| {
            functions::list(context, |setting| setting == "disabled")
        }),
        probe("service.get_enabled", "", |context, _| {
            functions::list(context, |setting| setting == "enabled")
        }),
        command("service.mask", MASKING, |context, arguments| {
            functions::set_mask(context, arguments, true)
        }),
        probe("service.masked", MASKING, |context, arguments| {
            Ok(context
                .system
                .init()
                .is_masked(&arguments.get::<Word>("name")?, arguments.flag("runtime"))
                .into())
        }),
        probe("service.missing", "name", |context, arguments| {
            functions::negated(functions::available(context, arguments))
        }),
        command("service.unmask", MASKING, |context, arguments| {
            functions::set_mask(context, arguments, false)
        }),
        probe("service.available", "name", functions::available),
        probe("service.enabled", "name", functions::enabled),
        probe("service.status", "name, sig=None", functions::status),
        command("service.reload", STARTING, |context, arguments| {
            functions::control(context, arguments, "reload")
        }),
        command("service.restart", STARTING, |context, arguments| {
            functions::control(context, arguments, "restart")
        }),
        command("service.start", STARTING, |context, arguments| {
            functions::control(context, arguments, "start")
        }),
        command("service.stop", "name, no_block=False", |context, arguments| {
            functions::control(context, arguments, "stop")
        }),
        command("service.systemctl_reload", "", functions::systemctl_reload),
    ],
    states: &[
        state::<Dead>("service.dead").concurrent(),
        state::<Boot<false>>("service.disabled").concurrent().warning_about("enable"),
        state::<Boot<true>>("service.enabled").concurrent().warning_about("enable"),
        state::<Mask<true>>("service.masked").concurrent(),
        state::<Running>("service.running").concurrent(),
        state::<Mask<false>>("service.unmasked").concurrent(),
    ],
    ..Module::EMPTY
};

const MASKING: &str = "name, runtime=False";
/// The signature of the functions that start a service, or start it again.
const STARTING: &str = "name, no_block=False, unmask=False, unmask_runtime=False";

arguments! {
    /// The arguments that `service.running` and `service.dead` share.
    pub struct Service {
        name: Word,
        enable: Option<bool>,
        /// A pattern for the command line of the service's process, in place of asking its init
/// script.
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
    Plan::unchanged("systemd is not running, so there is nothing to do")
}

/// The plan for a service that does not exist. It fails only when applied, since an earlier state
/// may yet install the service.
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
        context.system.init().is_running(&self.name, self.sig.as_deref())
    }

    fn control(&self, context: &Context, action: &str) -> Result {
        let (init, name) = (context.system.init(), &self.name);
        functions::unmask(context, name, self.unmask, self.unmask_runtime)?;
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
        let (init, name) = (context.system.init().for_control(), &*self.name);
        let (action, done) = if running { ("start", "started") } else { ("stop", "stopped") };
        match (init.is_offline(), init.is_available(name)?, running) {
            (true, ..) => return offline(),
            (_, false, true) => return unavailable(name, done),
            (_, false, false) => {
                return Plan::unchanged(format_args!("There is no service {name}"));
            }
            _ => {}
        }
        let must_switch = self.is_running(context)? != running;
        let boot = match self.enable {
            Some(wanted) if !init.boot_setting_is(name, wanted)? => Some(wanted),
            _ => None,
        };
        let words: Vec<_> =
            must_switch.then_some(done).into_iter().chain(boot.map(boot_word)).collect();
        if words.is_empty() {
            return Plan::unchanged(format_args!(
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
    /// The state `service.running`.
    pub struct Running {} with { service: Service }
}

impl State for Running {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.service.plan(context, true)
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(Self::restart);
}

impl Running {
    fn restart<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let service = &self.service;
        match (service.reload, service.force) {
            _ if context.system.init().for_control().is_offline() => offline(),
            _ if !service.is_running(context)? => service.act(context, "start", "started"),
            (true, true) => service.act(context, "force-reload", "reloaded"),
            (true, false) => service.act(context, "reload", "reloaded"),
            (false, _) => service.act(context, "restart", "restarted"),
        }
    }
}

arguments! {
    /// The state `service.dead`.
    pub struct Dead {} with { service: Service }
}

impl State for Dead {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.service.plan(context, false)
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(Self::check);
}

arguments! {
    /// The argument of `service.enabled` and `service.disabled`.
    pub struct Named { name: Word }
}

/// The state `service.enabled`, or `service.disabled` if `ENABLED` is false.
pub struct Boot<const ENABLED: bool>(Named);

same_arguments!([const ENABLED: bool] Boot<ENABLED>, Named);

impl<const ENABLED: bool> State for Boot<ENABLED> {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (init, name, done) = (context.system.init(), &*self.0.name, boot_word(ENABLED));
        let is_available = init.is_available(name)?;
        if ENABLED && !is_available {
            return unavailable(name, done);
        }
        if !is_available || init.boot_setting_is(name, ENABLED)? {
            return Plan::unchanged(format_args!("Service {name} is {done}"));
        }
        Plan::change(format_args!("Service {name}"), done, map! { name => true }, move |_| {
            init.set_boot(name, ENABLED)
        })
    }
}

arguments! {
    /// The arguments of `service.masked` and `service.unmasked`.
    pub struct Masking { name: Word, runtime: bool }
}

/// The state `service.masked`, or `service.unmasked` if `MASKED` is false.
pub struct Mask<const MASKED: bool>(Masking);

same_arguments!([const MASKED: bool] Mask<MASKED>, Masking);

impl<const MASKED: bool> State for Mask<MASKED> {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (init, Masking { name, runtime }) = (context.system.init(), &self.0);
        let done = if MASKED { "masked" } else { "unmasked" };
        if init.is_masked(name, *runtime) == MASKED {
            return Plan::unchanged(format_args!("Service {name} is {done}"));
        }
        let changes = map! { if *runtime { "runtime masked" } else { "masked" } => old_and_new(!MASKED, MASKED) };
        Plan::change(format_args!("Service {name}"), done, changes, move |_| {
            init.set_mask(name, MASKED, *runtime)
        })
    }
}
