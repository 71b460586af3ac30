//! The `event` module, which sends events to the master.

use hostctl_lowstate::Result;
use hostctl_minion::Minion;
use hostctl_value::{Map, Value, map};

use crate::arguments::arguments;
use crate::ask::Ask;
use crate::context::Context;
use crate::daemon_request::DaemonRequest;
use crate::function::of_daemon;
use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, Wait, state};

pub const MODULE: Module = Module {
    functions: &[
        of_daemon("event.fire_master", "data, tag, preload=None", |_, arguments| {
            event(&arguments, arguments["data"].clone())
        }),
        of_daemon(
            "event.send",
            "tag, data=None, preload=None, with_env=False, with_grains=False, with_pillar=False, \
             with_env_opts=False, **kwargs",
            send,
        )
        .refusing("with_env")
        .with_pillar(),
    ],
    states: &[
        state::<Send>("event.fire_master").asking(SENDING),
        state::<Send>("event.send").asking(SENDING),
        state::<Wait<Send>>("event.wait").asking(SENDING),
    ],
    ..Module::EMPTY
};

const SENDING: &[Ask] = &[Ask::Functions(&["event.send"])];

fn event(arguments: &Bound, data: Value) -> Result<DaemonRequest> {
    let mut fields = map! { "tag" => arguments.get::<String>("tag")?, "data" => data };
    fields.extend(arguments.get::<Map>("preload")?);
    Ok(DaemonRequest::Event(fields))
}

fn send(minion: &Minion, arguments: Bound) -> Result<DaemonRequest> {
    let mut data = Map::new();
    for (key, wanted) in [("grains", "with_grains"), ("pillar", "with_pillar")] {
        if arguments.flag(wanted) {
            let mut all =
                if key == "grains" { minion.grains.all() } else { &minion.pillar }.clone();
            all.retain(|name, _| {
                arguments[wanted].as_list().is_none_or(|names| names.contains(name))
            });
            data.insert(key, all);
        }
    }
    if arguments.flag("with_env_opts") {
        data.extend(["saltenv", "pillarenv"].map(|key| (key, minion.opts.get(key).cloned())));
    }
    data.extend(arguments.extra.clone());
    data.extend(arguments["data"].as_map().cloned().unwrap_or_default());
    event(&arguments, data.into())
}

arguments! {
    /// The state `event.send`.
    pub struct Send {
        name: String,
        data: Option<Value>,
        preload: Map,
        with_grains: Option<Value>,
        with_pillar: Option<Value>,
        show_changed: bool = true,
    }
}

impl State for Send {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let mut changes = map! { "tag" => &self.name, "data" => self.data.clone() };
        let mut keywords = changes.clone();
        keywords.extend([
            ("with_grains", self.with_grains.clone()),
            ("with_pillar", self.with_pillar.clone()),
        ]);
        keywords.insert("preload", self.preload.clone());
        changes.retain(|_, _| self.show_changed);
        Plan::change("The event", "sent", changes, |_| {
            context.call("event.send", vec![], keywords).map(drop)
        })
    }
}
