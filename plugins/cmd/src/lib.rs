//! The `cmd_json` and `cmd_yaml` external pillars. The config is the format, and the host has the
//! command line.

use hostctl_sdk::value::json;
use hostctl_sdk::{Host, PillarRequest, Rendered, Result};
use hostctl_yaml::Bounds;

hostctl_sdk::export_pillar!(compile);

pub fn compile(request: PillarRequest, _host: &'static dyn Host) -> Result<Rendered> {
    let output = hostctl_sdk::run_command("command", &[])?;
    let text = str::from_utf8(&output).map_err(|_| "the command's output is not UTF-8")?;
    let text = text.trim_start_matches('\u{feff}');
    let bounds = Bounds { depth: request.limits.depth, values: request.limits.values };
    let data = if request.config.as_str() == Some("json") {
        json::parse(text, bounds.depth).map_err(|error| {
            format!("the command's output is not JSON: {error}, on line {}", error.line_in(text))
        })
    } else {
        hostctl_yaml::load(text, bounds).map_err(|error| {
            format!("the command's output is not YAML: {error}, on line {}", error.line_in(text))
        })
    };
    Ok(Rendered::data(data?))
}
