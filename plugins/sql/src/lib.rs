//! The `mysql`, `postgres` and `sqlite3` external pillars: queries whose rows nest into a map.

mod nest;

use hostctl_sdk::{Diagnostic, Host, Map, PillarRequest, Rendered, Result, Value, map, sql};
use serde::Deserialize;

hostctl_sdk::export_pillar!(compile);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Query {
    query: String,
    /// How many columns are keys. 0 is all but the last.
    depth: usize,
    as_list: bool,
    as_json: bool,
    /// The columns, counted from 1, whose values are gathered in lists.
    with_lists: Option<Columns>,
    ignore_null: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected column numbers, such as [1, 3] or '1,3'")]
enum Columns {
    Listed(Vec<usize>),
    One(usize),
    Joined(String),
}

impl Query {
    fn read(setting: &Value) -> Result<Query> {
        let named = match setting {
            Value::List(parts) => ["query", "depth"].into_iter().zip(parts.clone()).collect(),
            Value::Map(named) => named.clone(),
            text => map! { "query" => text.clone() },
        };
        Ok(Value::from(named).parse()?)
    }

    fn lists(&self, column: usize) -> bool {
        match &self.with_lists {
            Some(Columns::Listed(columns)) => columns.contains(&column),
            Some(Columns::One(only)) => *only == column,
            Some(Columns::Joined(text)) => text.split(',').any(|n| n.trim().parse() == Ok(column)),
            None => false,
        }
    }
}

pub fn compile(request: PillarRequest, _host: &'static dyn Host) -> Result<Rendered> {
    let driver = request.config.get("driver").map(Value::to_string).unwrap_or_default();
    let queries: Vec<(Option<&Value>, &Value)> = match request.config.get("queries") {
        Some(Value::Map(named)) => {
            let mut named: Vec<_> = named.iter().map(|(key, query)| (Some(key), query)).collect();
            named.sort_by_key(|(key, _)| key.map(Value::to_string));
            named
        }
        listed => {
            listed.into_iter().flat_map(Value::one_or_many).map(|each| (None, each)).collect()
        }
    };
    let mut pillar = Map::new();
    for (index, (key, setting)) in queries.into_iter().enumerate() {
        let label = key.map_or_else(|| (index + 1).to_string(), |key| format!("'{key}'"));
        let failed = |error: Diagnostic| error.during(format_args!("query {label}"));
        let query = Query::read(setting).map_err(failed)?;
        if query.query.is_empty() {
            continue;
        }
        let (statement, count) = with_native_placeholders(&query.query, &driver);
        let parameters = vec![Value::from(&request.minion_id); count];
        let rows = sql::query(&driver, &statement, &parameters).map_err(failed)?;
        match key {
            Some(key) => {
                pillar.insert(key.clone(), nest::add(Map::new(), rows, &query).map_err(failed)?);
            }
            None => pillar = nest::add(pillar, rows, &query).map_err(failed)?,
        }
    }
    Ok(Rendered::data(pillar))
}

/// Python's drivers for the two servers take `%s` for a parameter and `%%` for a percent sign.
fn with_native_placeholders(query: &str, driver: &str) -> (String, usize) {
    if driver == "sqlite3" {
        return (query.into(), 1);
    }
    let (mut statement, mut count) = (String::new(), 0);
    for (index, part) in query.split("%%").enumerate() {
        statement += if index > 0 { "%" } else { "" };
        for (index, piece) in part.split("%s").enumerate() {
            if index > 0 {
                count += 1;
                statement += &if driver == "postgres" { format!("${count}") } else { "?".into() };
            }
            statement += piece;
        }
    }
    (statement, count)
}
