//! The `toml` renderer. Dates and times stay text, as they do in Salt's YAML.

use hostctl_sdk::{Diagnostic, Host, Place, RenderRequest, Rendered, Value};

hostctl_sdk::export_renderer!(render);

pub fn render(request: RenderRequest, _host: &'static dyn Host) -> Result<Rendered, Diagnostic> {
    let table: toml::Table = request.text()?.parse().map_err(|error: toml::de::Error| {
        let offset = error.span().unwrap_or_default().start;
        Diagnostic::new(format!("invalid TOML: {}", error.message())).at(Place::InputByte(offset))
    })?;
    Ok(Rendered::data(convert(toml::Value::Table(table))))
}

fn convert(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(moment) => moment.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(convert).collect(),
        toml::Value::Table(table) => {
            Value::Map(table.into_iter().map(|(key, value)| (key, convert(value))).collect())
        }
    }
}
