//! The `vault` external pillar, for both versions of the KV engine. The host logs in and adds the
//! token.

mod pattern;

use hostctl_data::merge::{Strategy, merge};
use hostctl_sdk::{
    Diagnostic, Host, Map, PillarRequest, Rendered, Result, Table, Value, http, map,
};
use serde::Deserialize;

hostctl_sdk::export_pillar!(compile);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    url: String,
    path: String,
    nesting_key: Option<String>,
    merge_strategy: Option<String>,
    merge_lists: Option<bool>,
}

pub fn compile(request: PillarRequest, host: &'static dyn Host) -> Result<Rendered> {
    let config: Config = request.config.parse()?;
    let option = |name| host.lookup(Table::Opts, &[name]).unwrap_or_default();
    let name =
        config.merge_strategy.unwrap_or(option("pillar_source_merging_strategy").to_string());
    let joins_lists = config.merge_lists.unwrap_or(option("pillar_merge_lists").is_truthy());
    let strategy = Strategy::named(&name, joins_lists)
        .ok_or_else(|| format!("the merge strategy '{name}' is not supported"))?;

    let pattern = config.path.split_whitespace().find_map(|word| word.strip_prefix("path="));
    let pattern = pattern.unwrap_or(config.path.trim());
    let paths = pattern::expand(pattern, &request.minion_id, host)?;
    let mut secrets = Map::new();
    for path in paths.iter().flatten() {
        let secret = read(config.url.trim_end_matches('/'), path.trim_matches('/'));
        let secret = secret.map_err(|error| error.during(format_args!("reading '{pattern}'")))?;
        merge(&mut secrets, secret, strategy);
    }
    let mut rendered = Rendered::data(match config.nesting_key.filter(|key| !key.is_empty()) {
        Some(key) => map! { key => secrets },
        None => secrets,
    });
    if paths.is_none() {
        let warning = format!("vault reads nothing: the pillar lacks a key that '{pattern}' names");
        rendered.warnings.push(Diagnostic::new(warning));
    }
    Ok(rendered)
}

/// A secret that does not exist is empty.
fn read(url: &str, path: &str) -> Result<Map> {
    let versioned = versioned_path(url, path)?;
    let response = http::get(format!("{url}/v1/{}", versioned.as_deref().unwrap_or(path)))?;
    // Vault's own "not found" is JSON. Any other comes from something in between.
    if response.status == 404
        && let Ok(answer) = (http::Response { status: 200, ..response.clone() }).json()
    {
        // For a missing secret it says nothing. For a path that no engine has, it says so.
        if ["errors", "warnings"].iter().any(|key| answer.get(key).is_some_and(Value::is_truthy)) {
            return Err("Vault has no secrets engine that serves this path; check its mount".into());
        }
        return Ok(Map::new());
    }
    let answer = response.json()?;
    let data = answer.get("data");
    let data = if versioned.is_some() { data.and_then(|data| data.get("data")) } else { data };
    Ok(data.and_then(Value::as_map).ok_or("the server's answer holds no secret")?.clone())
}

/// Where a secret's data is, if its mount is of version 2.
fn versioned_path(url: &str, path: &str) -> Result<Option<String>> {
    let response = http::get(format!("{url}/v1/sys/internal/ui/mounts/{path}"))?;
    if matches!(response.status, 403 | 404) {
        return Ok(None);
    }
    let answer = response.json()?;
    let mount = answer.get("data").ok_or("the server's answer describes no mount")?;
    Ok(hostctl_data::vault::versioned_path(mount, path, "data"))
}
