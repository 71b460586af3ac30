//! The `http_json` and `http_yaml` external pillars.

use hostctl_data::traverse::traverse;
use hostctl_sdk::{Host, PillarRequest, Rendered, Result, Table, Value, http, map};
use hostctl_yaml::Bounds;
use serde::Deserialize;

hostctl_sdk::export_pillar!(compile);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    is_json: bool,
    url: String,
    #[serde(default)]
    with_grains: bool,
    namespace: Option<String>,
}

pub fn compile(request: PillarRequest, host: &'static dyn Host) -> Result<Rendered> {
    let config: Config = request.config.parse()?;
    // Piece by piece, so that neither an id nor a grain is read as a placeholder.
    let mut pieces = Vec::new();
    for piece in config.url.split("%s") {
        pieces.push(if config.with_grains { with_grains(piece, host)? } else { piece.into() });
    }
    let id = if pieces.len() > 1 { http::escape(&request.minion_id)? } else { String::new() };
    let response = http::get(pieces.join(&id))?;
    let data = if config.is_json {
        response.json()?
    } else {
        let bounds = Bounds { depth: request.limits.depth, values: request.limits.values };
        hostctl_yaml::load(response.text()?, bounds)
            .map_err(|error| format!("the server's answer is not YAML: {error}"))?
    };
    Ok(Rendered::data(match config.namespace.filter(|key| !key.is_empty()) {
        Some(key) => map! { key => data }.into(),
        None => data,
    }))
}

/// Replaces each `<name>` with that grain.
fn with_grains(mut text: &str, host: &dyn Host) -> Result<String> {
    let mut filled = String::new();
    while let Some((before, rest)) = text.split_once('<')
        && let Some((name, after)) = rest.split_once('>')
    {
        let first = name.split(':').next().unwrap_or(name);
        let grains = Value::from(map! { first => host.lookup(Table::Grains, &[first]) });
        let grain = traverse(&grains, name, ":").filter(|grain| grain.is_truthy());
        let grain = grain.ok_or_else(|| format!("the minion has no grain '{name}' for the URL"))?;
        let escaped = http::escape(&grain.to_string());
        filled += before;
        filled += &escaped.map_err(|error| error.during(format_args!("the grain '{name}'")))?;
        text = after;
    }
    Ok(filled + text)
}
