//! Paths with `{minion}` and `{pillar[key]}` in them. A list or a map gives a path for each item.

use hostctl_sdk::{Host, Result, Table, Value, http};

/// The paths, escaped for a URL. Nothing, if the pillar lacks a key.
pub fn expand(pattern: &str, minion_id: &str, host: &dyn Host) -> Result<Option<Vec<String>>> {
    let Some((_, rest)) = pattern.split_once('{') else { return Ok(Some(vec![pattern.into()])) };
    let (field, _) = rest.split_once('}').ok_or("the path has a `{` without a `}`")?;
    let choices = match field.strip_prefix("pillar[").and_then(|keys| keys.strip_suffix(']')) {
        Some(keys) => match pillar(keys, host) {
            Some(Value::Map(map)) => map.keys().map(Value::to_string).collect(),
            Some(Value::List(items)) => items.iter().map(Value::to_string).collect(),
            Some(scalar) => vec![scalar.to_string()],
            None => return Ok(None),
        },
        None if field == "minion" && !minion_id.contains('/') => vec![minion_id.into()],
        None if field == "minion" => return Err("an id with a `/` cannot go in a path".into()),
        None => {
            return Err(format!(
                "the path may name {{minion}} and {{pillar[key]}}, not {{{field}}}"
            )
            .into());
        }
    };
    let mut paths = Vec::new();
    for choice in choices {
        let segments = choice.split('/').map(http::escape).collect::<Result<Vec<_>>>()?;
        let chosen = pattern.replace(&format!("{{{field}}}"), &segments.join("/"));
        let Some(further) = expand(&chosen, minion_id, host)? else { return Ok(None) };
        paths.extend(further);
    }
    Ok(Some(paths))
}

fn pillar(keys: &str, host: &dyn Host) -> Option<Value> {
    let mut keys = keys.split("][");
    let top = host.lookup(Table::Pillar, &[keys.next()?])?;
    let found = keys.try_fold(&top, |here, key| match here {
        Value::List(items) => items.get(key.parse::<usize>().ok()?),
        _ => here.get(key),
    });
    found.cloned()
}
