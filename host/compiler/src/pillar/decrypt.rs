//! `decrypt_pillar`: takes parts of the finished pillar through a renderer.

use std::mem::take;

use hostctl_sandbox::Problem;
use hostctl_value::{Map, Value, map};

use crate::renderer::PillarRenderer;

/// Decrypts, in place, each key that `decrypt_pillar` names.
pub fn named_keys(renderer: &PillarRenderer, pillar: &mut Map) -> Result<(), Problem> {
    let config = renderer.config();
    let delimiter = config.name("decrypt_pillar_delimiter").unwrap_or(":");
    let entries = config.opts.get("decrypt_pillar").into_iter().flat_map(Value::one_or_many);
    let entries = entries.flat_map(|entry| {
        entry.as_map().cloned().unwrap_or_else(|| map! { entry.clone() => Value::Null })
    });
    for (path, chosen) in entries {
        let (path, default) = (path.to_string(), config.name("decrypt_pillar_default"));
        let name = chosen.as_str().or(default).unwrap_or("gpg");
        let failed =
            |problem: Problem| problem.during(format_args!("decrypt_pillar failed for '{path}'"));
        let allowed =
            config.opts.get("decrypt_pillar_renderers").cloned().unwrap_or_else(|| "gpg".into());
        if !allowed.one_or_many().contains(&name.into()) {
            return Err(failed(Problem::new(format!(
                "'{name}' is not in decrypt_pillar_renderers"
            ))));
        }
        if let Some(value) = find(pillar, &path, delimiter).filter(|value| !value.is_null()) {
            *value = renderer
                .run(|render| render.data(name, take(value)))
                .map_err(failed)?
                .output
                .into();
        }
    }
    Ok(())
}

fn find<'a>(map: &'a mut Map, path: &str, delimiter: &str) -> Option<&'a mut Value> {
    let Some((key, rest)) = path.split_once(delimiter) else { return map.get_mut(path) };
    let Value::Map(inner) = map.get_mut(key)? else { return None };
    find(inner, rest, delimiter)
}

/// Takes all the pillar so far through the renderer of this name.
pub fn everything(renderer: &PillarRenderer, name: &str, pillar: &mut Map) -> Result<(), Problem> {
    let outcome = renderer.run(|render| render.data(name, take(pillar).into()))?;
    if let Value::Map(plain) = outcome.output.into() {
        *pillar = plain;
    }
    Ok(())
}
