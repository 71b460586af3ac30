//! Plugins that are one function with serde types.

use hostctl_value::json;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{
    Diagnostic, Host, Limits, PillarRequest, RenderRequest, Rendered, Result, Table, Value,
};

/// The minion that a render is for.
pub struct Minion {
    id: String,
    /// The way to files, execution functions and nested renders.
    pub host: &'static dyn Host,
}

impl Minion {
    pub(crate) fn of(host: &'static dyn Host) -> Minion {
        Minion { id: host.lookup(Table::Opts, &["id"]).unwrap_or_default().to_string(), host }
    }

    /// The minion's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Reads a grain, with `:` between nested keys. A minion can forge its grains.
    pub fn grain<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.lookup(Table::Grains, path)
    }

    /// Reads a pillar key, with `:` between nested keys. An external pillar sees the data that came
    /// before it.
    pub fn pillar<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.lookup(Table::Pillar, path)
    }

    fn lookup<T: DeserializeOwned>(&self, table: Table, path: &str) -> Result<Option<T>> {
        let found = self.host.lookup(table, &path.split(':').collect::<Vec<_>>());
        found.map(|value| parse(&value, &format!("cannot read '{path}'"))).transpose()
    }
}

pub fn compile<C: DeserializeOwned, D: Serialize>(
    function: fn(Minion, C) -> Result<D>,
    request: PillarRequest,
    host: &'static dyn Host,
) -> Result<Rendered> {
    let config = parse(&request.config, "its config is wrong")?;
    rendered(&function(Minion { id: request.minion_id, host }, config)?, request.limits)
}

pub fn render<I: DeserializeOwned, O: Serialize>(
    function: fn(Minion, I) -> Result<O>,
    request: RenderRequest,
    host: &'static dyn Host,
) -> Result<Rendered> {
    let input = parse(&request.input.into(), "its input is wrong")?;
    rendered(&function(Minion::of(host), input)?, request.limits)
}

pub(crate) fn parse<T: DeserializeOwned>(value: &Value, doing: &str) -> Result<T> {
    value.parse().map_err(|error| Diagnostic::from(error).during(doing))
}

pub(crate) fn value_of(output: &impl Serialize, limits: Limits) -> Result<Value> {
    let text = serde_json::to_string(output).map_err(|error| error.to_string())?;
    Ok(json::parse(&text, limits.depth).map_err(|error| error.problem)?)
}

fn rendered(output: &impl Serialize, limits: Limits) -> Result<Rendered> {
    Ok(match value_of(output, limits)? {
        Value::Str(text) => Rendered::text(text),
        data => Rendered::data(data),
    })
}
