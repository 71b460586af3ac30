//! One request, as `http.query` describes it and reports it.

use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_lowstate::operation::{Fetch, OperationError};
use hostctl_lowstate::{Result, fail, failure, redact};
use hostctl_value::{DEFAULT_DEPTH, Map, Value, json, map};
use url::Url;

use crate::arguments::{Filled, Line, Word, arguments, choice};
use crate::context::Context;
use crate::operations::{Response, send};

const MAX_REDIRECTS: usize = 5;

choice!(Format { Auto = "auto", Json = "json", Yaml = "yaml", Plain = "plain" });

arguments! {
    /// The arguments that describe a request.
    pub struct Query {
        method: Word = Word("GET".into()),
        params: Map,
        data: Option<Value>,
        header_dict: Map,
        header_list: Vec<Line>,
        username: Option<Filled>,
        password: Option<Filled>,
        agent: Option<Line>,
        verify_ssl: Option<bool>,
        ca_bundle: Option<PathBuf>,
        timeout: Duration = Duration::from_secs(3600),
        raise_error: bool = true,
        decode: bool,
        decode_type: Format = Format::Auto,
    }
    ignoring "backend hide_fields"
}

/// The parts of an answer that are reported beside its body.
#[derive(Clone, Copy)]
pub struct Parts {
    pub status: bool,
    pub text: bool,
    pub headers: bool,
}

fn encoded(fields: &Map) -> String {
    let pairs = fields.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// A header's name with a capital at the start of each word, as Salt reports it.
fn capitalised(name: &str) -> String {
    let word =
        |word: &str| word.get(..1).map_or(String::new(), |first| first.to_uppercase() + &word[1..]);
    Vec::from_iter(name.split('-').map(word)).join("-")
}

impl Query {
    fn request(&self, url: &Url) -> Fetch {
        let body: Vec<u8> = match &self.data {
            Some(Value::Map(fields)) => encoded(fields).into(),
            Some(Value::Bytes(bytes)) => bytes.clone(),
            other => other.iter().map(Value::to_string).collect::<String>().into(),
        };
        let listed = self.header_list.iter().filter_map(|line| line.split_once(':'));
        let mut headers: Vec<(String, String)> =
            listed.map(|(name, value)| (name.trim().into(), value.trim().into())).collect();
        headers.extend(
            self.header_dict.iter().map(|(name, value)| (name.to_string(), value.to_string())),
        );
        let login =
            self.username.as_deref().zip(self.password.as_deref()).map(|(user, password)| {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
            });
        let form = (&*self.method == "POST").then(|| "application/x-www-form-urlencoded".into());
        let agent = self.agent.as_ref().map(Line::to_string);
        for (name, value) in
            [("Authorization", login), ("Content-Type", form), ("User-Agent", agent)]
        {
            let is_given = headers.iter().any(|(given, _)| given.eq_ignore_ascii_case(name));
            headers.extend(value.filter(|_| !is_given).map(|value| (name.into(), value)));
        }
        Fetch {
            method: self.method.to_string(),
            url: url.to_string(),
            headers,
            body: body.into(),
            checks_certificate: self.verify_ssl != Some(false),
            ca_file: self
                .ca_bundle
                .as_ref()
                .map(|path| path.as_os_str().as_encoded_bytes().to_vec().into()),
            timeout: Some(self.timeout),
        }
    }

    /// Sends the request and follows its redirects. The inner error is that of the connection.
    fn exchange(
        &self,
        context: &Context,
        url: &str,
    ) -> Result<std::result::Result<Response, String>> {
        let invalid = |cause| failure!("{} is not a valid URL: {cause}", redact(url));
        let mut url = Url::parse(url).map_err(invalid)?;
        if !self.params.is_empty() {
            let all = url.query().map(String::from).into_iter().chain([encoded(&self.params)]);
            url.set_query(Some(&Vec::from_iter(all).join("&")));
        }
        let mut request = self.request(&url);
        for _ in 0..=MAX_REDIRECTS {
            let response = match send(request.clone(), context.run.settings) {
                Ok(response) => response,
                Err(OperationError::Os(_, cause)) => return Ok(Err(cause)),
                Err(OperationError::Limit(cause)) => fail!("{cause}"),
            };
            let location = response.head.headers.get("location").and_then(|to| to.to_str().ok());
            let status = response.head.status.as_u16();
            let Some(location) = location.filter(|_| matches!(status, 301..=303 | 307 | 308))
            else {
                return Ok(Ok(response));
            };
            let next = url.join(location).map_err(invalid)?;
            // Any header may be a credential, which is not for another server.
            if next.origin() != url.origin() {
                request.headers.clear();
            }
            if status == 303 || (status < 303 && request.method == "POST") {
                (request.method, request.body) = ("GET".into(), Vec::new().into());
            }
            (request.url, url) = (next.to_string(), next);
        }
        Ok(Err(format!("there were more than {MAX_REDIRECTS} redirects")))
    }

    /// What `http.query` gives. A server that fails or cannot be reached is an `error` in that.
    pub fn run(&self, context: &Context, url: &str, parts: Parts) -> Result<Map> {
        let Response { head, content } = match self.exchange(context, url)? {
            Ok(response) => response,
            Err(cause) => {
                let status = parts.status.then_some(("status", Value::Int(0)));
                return Ok(status.into_iter().chain([("error", cause.into())]).collect());
            }
        };
        let body = String::from_utf8(content)
            .map_or_else(|raw| Value::Bytes(raw.into_bytes()), Value::from);
        let status = u32::from(head.status.as_u16());
        if self.raise_error && !head.status.is_success() {
            let error =
                format!("HTTP {status}: {}", head.status.canonical_reason().unwrap_or("Unknown"));
            return Ok(map! { "status" => status, "error" => error, "body" => body });
        }
        let text = |value: &ureq::http::HeaderValue| {
            String::from_utf8_lossy(value.as_bytes()).into_owned()
        };
        let mut report = map! { "body" => body.clone() };
        report.extend(parts.status.then_some(("status", status)));
        report.extend(parts.text.then(|| ("text", body.clone())));
        report.extend(parts.headers.then(|| {
            let all =
                head.headers.iter().map(|(name, value)| (capitalised(name.as_str()), text(value)));
            ("headers", all.collect::<Map>())
        }));
        let kind = head.headers.get("content-type").map_or("application/json".into(), text);
        let is = |format, word| {
            self.decode_type == format || (self.decode_type == Format::Auto && kind.contains(word))
        };
        if self.decode && is(Format::Json, "json") {
            let data = json::parse(&body.to_string(), DEFAULT_DEPTH);
            report.insert("dict", data.map_err(|_| failure!("the answer is not JSON"))?);
        } else if self.decode && is(Format::Yaml, "yaml") {
            let arguments = vec!["yaml".into(), body];
            report.insert("dict", context.call("slsutil.deserialize", arguments, Map::new())?);
        } else if self.decode && is(Format::Auto, "xml") && kind.contains("xml") {
            hostctl_lowstate::unsupported!("decoding XML is not supported");
        } else if self.decode {
            report.insert("text", body);
        }
        Ok(report)
    }
}
