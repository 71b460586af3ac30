//! The `json` renderer.

use hostctl_sdk::value::json;
use hostctl_sdk::{Diagnostic, Host, Map, Place, RenderRequest, Rendered};

hostctl_sdk::export_renderer!(render);

pub fn render(request: RenderRequest, _host: &'static dyn Host) -> Result<Rendered, Diagnostic> {
    let text = request.text()?;
    let start = if text.starts_with("#!") { text.find('\n').unwrap_or(text.len()) } else { 0 };
    if text[start..].trim().is_empty() {
        return Ok(Rendered::data(Map::new()));
    }
    json::parse(&text[start..], request.limits.depth).map(Rendered::data).map_err(|error| {
        Diagnostic::new(format!("invalid JSON: {error}")).at(Place::InputByte(start + error.offset))
    })
}
