//! The canned answers of a fixture, under `plugin test`.

use hostctl_sdk::http::{Request, Response};
use hostctl_sdk::sql::Rows;
use hostctl_value::{Map, Value, json};

use crate::{Error, Result};

fn find<'a>(answers: &'a Map, capability: &str, key: &str) -> Result<&'a Value> {
    answers.get(capability).and_then(|known| known.get(key)).ok_or_else(|| {
        Error::Failed(format!("the fixture has no `answers: {{{capability}: {{'{key}': ...}}}}`"))
    })
}

fn as_text(answer: &Value) -> Result<String> {
    match answer {
        Value::Str(text) => Ok(text.clone()),
        data => json::write(data, &json::Style::default())
            .map_err(|cause| Error::failed("the fixture is wrong", cause)),
    }
}

pub fn text(answers: &Map, capability: &str, key: &str) -> Result<String> {
    as_text(find(answers, capability, key)?)
}

pub fn response(answers: &Map, request: &Request) -> Result<Response> {
    let answer = find(answers, "http", &request.url)?;
    let status =
        answer.get("status").and_then(Value::as_int).and_then(|status| status.try_into().ok());
    let headers = answer.get("headers").and_then(Value::as_map).into_iter().flatten();
    Ok(Response {
        status: status.unwrap_or(200),
        headers: headers
            .map(|(name, value)| (name.to_string().to_lowercase(), value.to_string()))
            .collect(),
        body: answer.get("body").map_or(Ok(String::new()), as_text)?.into(),
    })
}

/// Each row is a map. The first one's keys are the columns.
pub fn rows(answers: &Map, connection: &str) -> Result<Rows> {
    let rows = find(answers, "sql", connection)?.one_or_many();
    let keys = rows.first().and_then(Value::as_map).into_iter().flat_map(Map::keys);
    let columns: Vec<_> = keys.map(Value::to_string).collect();
    let cells = |row: &Value| columns.iter().map(|name| row.get(name).cloned().into()).collect();
    Ok(Rows { rows: rows.iter().map(cells).collect(), columns })
}
