//! The `consul` external pillar: the keys under a prefix, as nested maps.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_data::merge::{Strategy, merge};
use hostctl_sdk::{Host, Map, PillarRequest, Rendered, Result, Table, Value, http, map};
use hostctl_yaml::Bounds;
use serde::Deserialize;

hostctl_sdk::export_pillar!(compile);

/// The host makes this from Salt's line of options and from the profile.
#[derive(Deserialize)]
struct Config {
    url: String,
    root: String,
    pillar_root: String,
    target: Option<String>,
    expand_keys: bool,
    dc: Option<String>,
    consistency: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Item {
    key: String,
    value: Option<String>,
}

pub fn compile(request: PillarRequest, host: &'static dyn Host) -> Result<Rendered> {
    let config: Config = request.config.parse()?;
    if let Some(target) = &config.target
        && !host.call("match.compound", vec![target.into()], Map::new())?.is_truthy()
    {
        return Ok(Rendered::data(Map::new()));
    }
    let root = fill(&config.root, &request.minion_id, host)?;
    let bounds = Bounds { depth: request.limits.depth, values: request.limits.values };
    let mut tree = Map::new();
    // Where two keys give the same place, the earlier wins.
    for Item { key, value } in fetch(&config, &root)?.into_iter().rev() {
        let path = key.strip_prefix(&root).ok_or("the server gave a key outside the root")?;
        let Some(value) = value.filter(|_| !path.is_empty() && !path.ends_with('/')) else {
            continue;
        };
        let bytes = BASE64_STANDARD.decode(value).map_err(|_| "a value is not base64")?;
        let value = match String::from_utf8(bytes) {
            Ok(text) if config.expand_keys => hostctl_yaml::load(&text, bounds)
                .map_err(|error| format!("the key '{key}' is not YAML: {error}"))?,
            Ok(text) => text.into(),
            Err(raw) => Value::Bytes(raw.into_bytes()),
        };
        if let Value::Map(branch) = nested(path, value) {
            merge(&mut tree, branch, Strategy::Recurse);
        }
    }
    Ok(Rendered::data(match config.pillar_root.as_str() {
        "" => tree.into(),
        path => nested(path, tree.into()),
    }))
}

fn nested(path: &str, value: Value) -> Value {
    path.rsplit('/').fold(value, |inner, key| map! { key => inner }.into())
}

/// The prefix, with a final slash unless it is empty.
fn fill(root: &str, minion_id: &str, host: &dyn Host) -> Result<String> {
    let mut pieces = root.split("%(");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once(")s").unwrap_or_default();
        let value = match name {
            "minion_id" => minion_id.into(),
            "role" | "environment" => {
                host.lookup(Table::Grains, &[name]).unwrap_or_default().to_string()
            }
            _ => return Err("root may name %(minion_id)s, %(role)s and %(environment)s".into()),
        };
        if value.is_empty() || value.contains('/') {
            return Err(format!("the {name} is empty or has a `/`, so it names no folder").into());
        }
        filled += &(value + rest);
    }
    Ok(filled.split('/').filter(|name| !name.is_empty()).flat_map(|name| [name, "/"]).collect())
}

fn fetch(config: &Config, root: &str) -> Result<Vec<Item>> {
    let mut url = format!("{}/v1/kv/", config.url);
    for name in root.split_terminator('/') {
        url += &(http::escape(name)? + "/");
    }
    url += "?recurse=1";
    if let Some(datacenter) = &config.dc {
        url += &format!("&dc={}", http::escape(datacenter)?);
    }
    if let Some(mode @ ("consistent" | "stale")) = config.consistency.as_deref() {
        url += &format!("&{mode}=1");
    }
    let response = http::get(url)?;
    // Consul's own "not found" has an index. Any other comes from something in between.
    if response.status == 404 && response.headers.iter().any(|(name, _)| name == "x-consul-index") {
        return Ok(vec![]);
    }
    Ok(response
        .json()?
        .parse()
        .map_err(|error| format!("the server's answer is wrong: {error}"))?)
}
