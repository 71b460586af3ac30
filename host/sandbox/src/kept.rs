//! The instances of modules, which last for one render or one run of states.

use std::cell::RefCell;
use std::sync::Arc;

use hostctl_store::Kind;
use hostctl_value::Map;
use wasmtime::Store;

use crate::bindings::hostctl::plugin::types as wit;
use crate::bindings::module::ModulePlugin;
use crate::bindings::module::exports::hostctl::plugin::module as api;
use crate::dispatch::Caller;
use crate::instance::{Guest, enter};
use crate::problem::{Failure, Problem};
use crate::source_map::SourceMap;
use crate::{Minion, PYTHON};

/// The instances that are not in a call. One that is cannot be entered again, so a call that comes
/// back round to its plugin gets another.
#[derive(Default)]
pub struct Instances(RefCell<Vec<Kept>>);

struct Kept {
    plugin: String,
    store: Store<Guest>,
    exports: ModulePlugin,
    /// The minion, as it was at the start of the instance's last call.
    minion: Minion,
}

/// What a module gives, or why it lacks the function.
pub type Offered<T> = Result<T, Option<String>>;

impl Caller<'_> {
    /// Makes one call into a module. `call` is given the request's settings.
    pub(crate) fn enter_module<T>(
        &self,
        name: &str,
        mut settings: Map,
        call: impl FnOnce(
            &api::Guest,
            &mut Store<Guest>,
            wit::Data,
        ) -> wasmtime::Result<Result<T, api::Failure>>,
    ) -> Result<Offered<T>, Failure> {
        let render = self.render;
        render.budget.check_nesting(self.nesting)?;
        // Each short call ends before its own deadline comes round.
        render.budget.check_time()?;
        let instances = render.instances.upgrade().expect("a render outlasts its calls");
        let mut kept = self.instance_of(name, &instances)?;
        let minion = render.minion.borrow().clone();
        let is_same = Arc::ptr_eq(&minion.grains, &kept.minion.grains)
            && Arc::ptr_eq(&minion.pillar, &kept.minion.pillar);
        settings.insert("is_stale", !is_same);
        let (settings, sources) =
            (render.module_settings(self.environment, settings), self.sources());
        let guest = kept.store.data_mut();
        (guest.render, guest.sources, guest.nesting) =
            (render.clone(), sources.clone(), self.nesting);
        let exports = kept.exports.hostctl_plugin_module();
        let answer = enter(&mut kept.store, name, |store| call(exports, store, settings))?;
        instances.0.borrow_mut().push(Kept { minion, ..kept });
        match answer {
            Ok(answer) => Ok(Ok(answer)),
            Err(api::Failure::Absent(reason)) => Ok(Err(reason)),
            Err(api::Failure::Failed(diagnostic)) => {
                Err(render.problem(diagnostic, &sources).into())
            }
        }
    }

    pub(crate) fn sources(&self) -> std::rc::Rc<SourceMap> {
        SourceMap::new(self.environment, None, "")
    }

    /// Takes an idle instance that has just the authority of this call, or else makes one.
    fn instance_of(&self, name: &str, instances: &Instances) -> Result<Kept, Failure> {
        let (render, is_python) = (self.render, name == PYTHON);
        let plugin = render.plugin(if is_python { Kind::Renderer } else { Kind::Module }, name)?;
        let own = render.sandbox.capabilities_of(name);
        let authority = plugin.authority(&render.sandbox, own, self.authority);
        let fits = |kept: &Kept| kept.plugin == name && kept.store.data().authority == authority;
        let index = instances.0.borrow().iter().rposition(fits);
        if let Some(index) = index {
            return Ok(instances.0.borrow_mut().remove(index));
        }
        let module = plugin.module.ok_or_else(|| Problem::new(format!("'{name}' is no module")))?;
        let mut guest = Guest::new(render, &self.sources(), self.nesting, authority);
        guest.loads_tree_modules = is_python;
        let mut store = guest.into_store();
        let exports = enter(&mut store, name, |store| module.instantiate(store))?;
        Ok(Kept { plugin: name.into(), store, exports, minion: render.minion.borrow().clone() })
    }
}
