//! HTTP and HTTPS, to the origins that the operator granted. The host adds their credentials.

use hostctl_value::{DEFAULT_DEPTH, json};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Result, Value, imports};

/// An HTTP request that has not been sent yet.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    /// Starts a request with no headers and no body.
    pub fn new(method: &str, url: impl Into<String>) -> Request {
        Request { method: method.into(), url: url.into(), headers: vec![], body: vec![] }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Request {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Request {
        Request { body: body.into(), ..self }
    }

    /// Sends the request. A status such as 404 gives a response, not an error.
    pub fn send(self) -> Result<Response> {
        imports::send(self)
    }
}

/// Sends a GET request.
pub fn get(url: impl Into<String>) -> Result<Response> {
    Request::new("GET", url).send()
}

/// A server's answer, with its whole body.
#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    /// The body, if the status says that the request succeeded.
    pub fn text(&self) -> Result<&str> {
        if !(200..300).contains(&self.status) {
            return Err(format!("the server answered with status {}", self.status).into());
        }
        let text = str::from_utf8(&self.body).map_err(|_| "the server's answer is not UTF-8")?;
        Ok(text.trim_start_matches('\u{feff}'))
    }

    /// As [`Response::text`], parsed. [`Value::parse`] takes it on to a serde type.
    pub fn json(&self) -> Result<Value> {
        json::parse(self.text()?, DEFAULT_DEPTH)
            .map_err(|error| format!("the server's answer is not JSON: {error}").into())
    }
}

/// Makes a minion id or a grain one segment of a URL's path, or one value of its query.
///
/// Servers tidy paths even when they are escaped, so text that could then lead elsewhere is
/// refused.
pub fn escape(text: &str) -> Result<String> {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    if text.is_empty() || text.split(['/', '\\']).any(|part| matches!(part, "." | "..")) {
        return Err("a value that is empty or has '.' or '..' as a path cannot go in a URL".into());
    }
    Ok(utf8_percent_encode(text, RESERVED).to_string())
}
