//! The `consul` external pillar: the keys under a prefix, as nested maps.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_data::merge::{Strategy, merge};
use hostctl_sdk::{
    Diagnostic, Host, Map, PillarRequest, Rendered, Result, Table, Value, http, map,
};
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
    let (items, is_filtered) = fetch(&config, &root)?;
    let mut tree = Map::new();
    // Where two keys give the same place, the earlier wins.
    for Item { key, value } in items.into_iter().rev() {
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
    let mut rendered = Rendered::data(match config.pillar_root.as_str() {
        "" => tree.into(),
        path => nested(path, tree.into()),
    });
    rendered.warnings.extend(
        is_filtered.then(|| {
            Diagnostic::new("Consul's ACLs hide some keys under the root from this token")
        }),
    );
    Ok(rendered)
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

/// The keys under `root`, and whether Consul says that it has left some out.
fn fetch(config: &Config, root: &str) -> Result<(Vec<Item>, bool)> {
    let mut url = format!("{}/v1/kv/", config.url);
    for name in root.split_terminator('/') {
        url += &(http::escape(name)? + "/");
    }
    let mut query = String::new();
    if let Some(datacenter) = &config.dc {
        query += &format!("&dc={}", http::escape(datacenter)?);
    }
    if let Some(mode @ ("consistent" | "stale")) = config.consistency.as_deref() {
        query += &format!("&{mode}=1");
    }
    let response = http::get(format!("{url}?recurse=1{query}"))?;
    let is_filtered = response
        .headers
        .iter()
        .any(|(name, value)| name == "x-consul-results-filtered-by-acls" && value == "true");
    // Consul's own "not found" has an index. Any other comes from something in between.
    if response.status == 404 && response.headers.iter().any(|(name, _)| name == "x-consul-index") {
        // A listing hides what the token may not read, while a read of one key is refused.
        if is_filtered || http::get(format!("{url}-?{query}"))?.status == 403 {
            return Err("Consul's ACLs do not let this token read the root".into());
        }
        return Ok((vec![], false));
    }
    let items = response
        .json()?
        .parse()
        .map_err(|error| format!("the server's answer is wrong: {error}"))?;
    Ok((items, is_filtered))
}
