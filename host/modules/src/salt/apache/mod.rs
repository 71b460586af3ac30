//! The modules, sites and snippets of Apache, as Debian lays them out. The states of all three are
//! here, since they differ only in their folder and their programs.

use hostctl_lowstate::{Result, Returned};
use hostctl_value::{Value, map};

use crate::arguments::{Word, arguments, same_arguments};
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::plan::{Plan, old_and_new};
use crate::signature::Bound;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        command("apache.a2disconf", "conf", switch::<CONF, false>),
        command("apache.a2dismod", "mod", switch::<MOD, false>),
        command("apache.a2dissite", "site", switch::<SITE, false>),
        command("apache.a2enconf", "conf", switch::<CONF, true>),
        command("apache.a2enmod", "mod", switch::<MOD, true>),
        command("apache.a2ensite", "site", switch::<SITE, true>),
        probe("apache.check_conf_enabled", "conf", check::<CONF>),
        probe("apache.check_mod_enabled", "mod", check::<MOD>),
        probe("apache.check_site_enabled", "site", check::<SITE>),
    ],
    states: &[
        state::<Switch<CONF, false>>("apache_conf.disabled"),
        state::<Switch<CONF, true>>("apache_conf.enabled"),
        state::<Switch<MOD, false>>("apache_module.disabled"),
        state::<Switch<MOD, true>>("apache_module.enabled"),
        state::<Switch<SITE, false>>("apache_site.disabled"),
        state::<Switch<SITE, true>>("apache_site.enabled"),
    ],
    ..Module::EMPTY
};

/// A kind of thing that can be enabled.
struct Kind {
    /// The end of its programs' names.
    word: &'static str,
    title: &'static str,
    folder: &'static str,
    extension: &'static str,
}

const CONF: usize = 0;
const MOD: usize = 1;
const SITE: usize = 2;
const KINDS: [Kind; 3] = [
    Kind { word: "conf", title: "Conf", folder: "conf-enabled", extension: ".conf" },
    Kind { word: "mod", title: "Mod", folder: "mods-enabled", extension: ".load" },
    Kind { word: "site", title: "Site", folder: "sites-enabled", extension: ".conf" },
];

impl Kind {
    fn program(&self, enables: bool) -> String {
        format!("a2{}{}", if enables { "en" } else { "dis" }, self.word)
    }

    fn is_enabled(&self, context: &Context, name: &str) -> bool {
        let is_whole = name.ends_with(self.extension) || name.ends_with(".conf");
        let file = [name, if is_whole { "" } else { self.extension }].concat();
        let has =
            |file: &str| context.files().is_link(format!("/etc/apache2/{}/{file}", self.folder));
        has(&file) || (name == "default" && has("000-default.conf"))
    }
}

fn check<const KIND: usize>(context: &Context, arguments: Bound) -> Result<Returned> {
    Ok(KINDS[KIND].is_enabled(context, &arguments.get::<Word>(KINDS[KIND].word)?).into())
}

fn switch<const KIND: usize, const ON: bool>(
    context: &Context,
    arguments: Bound,
) -> Result<Returned> {
    let (kind, name) = (&KINDS[KIND], arguments.get::<Word>(KINDS[KIND].word)?);
    let (verb, done) = if ON { ("Enable", "enabled") } else { ("Disable", "disabled") };
    let has_worked = context.program(kind.program(ON)).arg(&*name).succeeds()?;
    let status = format!("{} {name} {}", kind.title, if has_worked { done } else { "Not found" });
    let title = format!("Apache2 {verb} {}", kind.title);
    Ok(map! { "Name" => title, kind.title => &*name, "Status" => status }.into())
}

arguments! {
    /// The argument of the Apache states.
    pub struct Named { name: Word }
}

/// The state that enables one of [`KINDS`], or disables it.
pub struct Switch<const KIND: usize, const ON: bool>(Named);

same_arguments!([const KIND: usize, const ON: bool] Switch<KIND, ON>, Named);

impl<const KIND: usize, const ON: bool> State for Switch<KIND, ON> {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        plan(context, &KINDS[KIND], &self.0.name, ON)
    }
}

fn plan<'a>(context: &'a Context, kind: &Kind, name: &'a str, enables: bool) -> Result<Plan<'a>> {
    let (program, done) = (kind.program(enables), if enables { "enabled" } else { "disabled" });
    context.require_program(&program)?;
    if kind.is_enabled(context, name) == enables {
        return Plan::unchanged(format_args!("{name} is {done}"));
    }
    let changes =
        if enables { old_and_new(Value::Null, name) } else { old_and_new(name, Value::Null) };
    Plan::change(name, done, changes, move |_| context.program(program).arg(name).finish())
}
