//! Whether a state reacts to `watch`. For any that does not, Salt makes it `require`.

use std::collections::HashMap;

use hostctl_lowstate::{Call, field, function_of};
use hostctl_modules::table;
use hostctl_sandbox::{Callable, Described};
use hostctl_value::Map;

use crate::renderer::StateRenderer;

/// The test for one lowstate, which asks a plugin once for each function.
pub fn reacts<'a>(renderer: &'a StateRenderer) -> impl FnMut(&Map) -> bool + 'a {
    let mut known = HashMap::new();
    move |chunk| {
        let (module, function) = (field(chunk, "state"), function_of(chunk));
        let has_states = |environment| {
            renderer.view().paths(environment, "_states/").is_ok_and(|paths| !paths.is_empty())
        };
        let environment = chunk.text("__env__").unwrap_or("base");
        let is_plain = table::state(&function).is_some()
            && !has_states("base")
            && !has_states(environment)
            && renderer.compile.site.sandbox().modules().is_ok_and(<[_]>::is_empty);
        if is_plain {
            return table::reacts_to_watch(&module);
        }
        *known.entry(function).or_insert_with_key(|function| {
            let describe = || renderer.describe(environment, Callable::State, &Call::of(function));
            match renderer.compile.quietly(describe) {
                Ok(Described::Present { reacts_to_watch, .. }) => reacts_to_watch,
                Ok(Described::Absent(_)) => table::reacts_to_watch(&module),
                // A run asks again with the whole target, and can still take `watch` for `require`.
                Err(_) if renderer.compile.is_on_target => true,
                Err(_) => {
                    table::reacts_to_watch(&module)
                        || mentions_mod_watch(renderer, environment, &module)
                }
            }
        })
    }
}

/// A guess from the text of the root's `_states`, for where they cannot be loaded.
fn mentions_mod_watch(renderer: &StateRenderer, environment: &str, module: &str) -> bool {
    let view = renderer.view();
    let mentions = |environment: &str, path: &String| {
        view.read(environment, path).ok().flatten().is_some_and(|file| {
            hostctl_sandbox::may_load_as(&path["_states/".len()..], &file.content, module)
                && String::from_utf8_lossy(&file.content).contains("mod_watch")
        })
    };
    ["base", environment].into_iter().any(|environment| {
        view.paths(environment, "_states/")
            .unwrap_or_default()
            .iter()
            .any(|path| mentions(environment, path))
    })
}
