//! The execution functions of `service`, and the steps that its states share with them.

use hostctl_lowstate::{Result, Returned};

use crate::arguments::Word;
use crate::context::Context;
use crate::signature::Bound;

/// Removes a service's lasting mask, its runtime mask, or both.
pub fn unmask(context: &Context, name: &str, lasting: bool, runtime: bool) -> Result {
    let init = context.system.init();
    for (wanted, runtime) in [(lasting, false), (runtime, true)] {
        if wanted && init.is_masked(name, runtime) {
            init.set_mask(name, false, runtime)?;
        }
    }
    Ok(())
}

pub fn available(context: &Context, arguments: Bound) -> Result<Returned> {
    Ok(context.system.init().is_available(&arguments.get::<Word>("name")?)?.into())
}

pub fn enabled(context: &Context, arguments: Bound) -> Result<Returned> {
    Ok(context.system.init().is_enabled(&arguments.get::<Word>("name")?)?.into())
}

pub fn status(context: &Context, arguments: Bound) -> Result<Returned> {
    let pattern: Option<String> = arguments.get("sig")?;
    Ok(context
        .system
        .init()
        .is_running(&arguments.get::<Word>("name")?, pattern.as_deref())?
        .into())
}

/// Starts, stops, restarts or reloads a service.
pub fn control(context: &Context, arguments: Bound, action: &str) -> Result<Returned> {
    let (name, given) = (arguments.get::<Word>("name")?, &arguments.named);
    unmask(context, &name, given.flag("unmask"), given.flag("unmask_runtime"))?;
    context.system.init().control(&name, action, given.flag("no_block")).map(|()| true.into())
}

pub fn systemctl_reload(context: &Context, _: Bound) -> Result<Returned> {
    context.system.init().reload_units().map(|()| true.into())
}

pub fn negated(answer: Result<Returned>) -> Result<Returned> {
    Ok((!answer?.value.is_truthy()).into())
}

pub fn set_boot(context: &Context, arguments: Bound, enabled: bool) -> Result<Returned> {
    let (name, given) = (arguments.get::<Word>("name")?, &arguments.named);
    unmask(context, &name, given.flag("unmask"), given.flag("unmask_runtime"))?;
    context.system.init().set_boot(&name, enabled).map(|()| true.into())
}

pub fn set_mask(context: &Context, arguments: Bound, masked: bool) -> Result<Returned> {
    let name = arguments.get::<Word>("name")?;
    context.system.init().set_mask(&name, masked, arguments.flag("runtime")).map(|()| true.into())
}

/// The services whose setting for boot, such as `enabled`, is `wanted`.
pub fn list(context: &Context, wanted: fn(&str) -> bool) -> Result<Returned> {
    let all = context.system.init().boot_settings()?.into_iter();
    Ok(Vec::from_iter(all.filter(|(_, setting)| wanted(setting)).map(|(name, _)| name)).into())
}
