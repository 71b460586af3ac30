//! The `pillar` module.

use hostctl_lowstate::{Result, RunnerJob};

use crate::function::{in_guest, runner};
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module = Module {
    functions: &[
        in_guest("pillar.data", "*args, pillarenv=None, saltenv=None, unmask=None")
            .taking_compile_inputs(),
        in_guest("pillar.items", "*args, pillarenv=None, saltenv=None, unmask=None")
            .taking_compile_inputs(),
        in_guest("pillar.ls", "*args, pillarenv=None, saltenv=None, unmask=None")
            .taking_compile_inputs(),
        in_guest("pillar.fetch", GET).taking_compile_inputs(),
        in_guest("pillar.get", GET).taking_compile_inputs(),
        in_guest(
            "pillar.filter_by",
            "lookup_dict, pillar, merge=None, default='default', base=None",
        )
        .taking_compile_inputs(),
        in_guest(
            "pillar.item",
            "*args, default='', delimiter=':', pillarenv=None, saltenv=None, unmask=None",
        )
        .taking_compile_inputs(),
        in_guest("pillar.keys", "key, delimiter=':', *, pillarenv=None, saltenv=None, unmask=None")
            .taking_compile_inputs(),
        in_guest("pillar.raw", "key=None, *, pillarenv=None, saltenv=None, unmask=None")
            .taking_compile_inputs(),
    ],
    runners: &[runner(
        "pillar.show_pillar",
        "minion='*', *, saltenv=None, pillarenv=None, **kwargs",
        show_pillar,
    )],
    ..Module::EMPTY
};

const GET: &str = "key, default='', merge=False, merge_nested_lists=None, delimiter=':', *, \
    pillarenv=None, saltenv=None, unmask=None";

/// The runner `pillar.show_pillar`. As in Salt, any further keyword is a grain of the minion.
fn show_pillar(Bound { named: mut settings, extra: grains, .. }: Bound) -> Result<RunnerJob> {
    let minion = settings.remove("minion").unwrap_or_default().to_string();
    settings.retain(|_, name| !name.is_null());
    Ok(RunnerJob::ShowPillar { minion, settings, grains })
}
