//! NetBox's REST API. The host adds the token.

use std::collections::HashSet;

use hostctl_sdk::{Diagnostic, Map, Result, Value, http};

pub struct Api<'a> {
    pub url: &'a str,
    /// How many results to ask for at a time.
    pub page: Option<u32>,
}

impl Api<'_> {
    pub fn object(&self, endpoint: &str, id: i64) -> Result<Map> {
        fetch(endpoint, &format!("{}/{endpoint}/{id}/", self.url))
    }

    /// The results of every page.
    pub fn list(&self, endpoint: &str, filter: &str, value: &str) -> Result<Vec<Map>> {
        let limit = self.page.map(|size| format!("&limit={size}")).unwrap_or_default();
        let mut url = format!("{}/{endpoint}/?{filter}={}{limit}", self.url, http::escape(value)?);
        let wrong = |problem| Diagnostic::new(problem).during(endpoint);
        let (mut results, mut seen) = (Vec::new(), HashSet::new());
        loop {
            let page = fetch(endpoint, &url)?;
            let items = page.get("results").and_then(Value::as_list);
            let items = items.ok_or_else(|| wrong("the server's answer has no results"))?;
            for item in items {
                results.push(item.as_map().ok_or_else(|| wrong("a result is not a map"))?.clone());
            }
            let Some(next) = page.text("next") else { return Ok(results) };
            let count = page.get("count").and_then(Value::as_int).unwrap_or(i64::MAX);
            if items.is_empty() || results.len() as i64 > count || !seen.insert(next.to_owned()) {
                return Err(wrong("the server's pages never end"));
            }
            url = next.into();
        }
    }
}

fn fetch(endpoint: &str, url: &str) -> Result<Map> {
    let response = http::Request::new("GET", url).header("Accept", "application/json").send();
    match response.and_then(|response| response.json()) {
        Ok(Value::Map(answer)) => Ok(answer),
        Ok(_) => Err(Diagnostic::new("the server's answer is not a map").during(endpoint)),
        Err(error) => Err(error.during(endpoint)),
    }
}

pub fn id_of(object: &Map) -> Result<i64> {
    Ok(object.get("id").and_then(Value::as_int).ok_or("an object from the server has no id")?)
}
