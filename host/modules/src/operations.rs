//! Carries out what a plugin asks of this machine: HTTP here, and the rest in `hostctl-system`.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;

use hostctl_lowstate::operation::{Fetch, Operation, OperationError};
use hostctl_lowstate::{Settings, redact};
use hostctl_system::operations::{self, Performed};
use hostctl_system::processes::ChildError;
use hostctl_value::Value;
use hostctl_web::{Proxy, Trust};
use rustix::io::Errno;
use url::Url;

/// The most of an answer that a state is given. It must fit in the plugin's memory.
const MAX_BODY: usize = 256 << 20;

pub fn perform(operation: Operation, settings: &Settings) -> Performed {
    match operation {
        Operation::Fetch(request) => fetch(*request, settings),
        other => operations::perform(other, settings.command_limits),
    }
}

fn failed(cause: impl ToString) -> OperationError {
    OperationError::Os(0, redact(&cause.to_string()))
}

/// A server's answer.
pub(crate) struct Response {
    pub head: ureq::http::response::Parts,
    pub content: Vec<u8>,
}

fn fetch(request: Fetch, settings: &Settings) -> Performed {
    let Response { head, content } = send(request, settings)?;
    let headers = head.headers.iter().map(|(name, value)| {
        vec![name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()]
    });
    let status = u32::from(head.status.as_u16());
    Ok(Value::List(vec![status.into(), headers.collect(), Value::Bytes(content)]))
}

/// Sends one request, and follows no redirect.
pub(crate) fn send(request: Fetch, settings: &Settings) -> Result<Response, OperationError> {
    let Fetch { method, url, headers, body, checks_certificate, ca_file, timeout } = request;
    let (url, limits) = (Url::parse(&url).map_err(failed)?, settings.command_limits);
    let ca_file = ca_file.as_ref().map(|path| OsStr::from_bytes(path).as_ref());
    let trust =
        if checks_certificate { Trust::in_file_or_system(ca_file) } else { Trust::Anything };
    let config = ureq::Agent::config_builder()
        .allow_non_standard_methods(true)
        .timeout_connect(timeout)
        .timeout_recv_response(timeout)
        .timeout_global(limits.map(|limits| limits.time));
    let client = Proxy::of_settings(&settings.opts, &url)
        .and_then(|proxy| hostctl_web::client(&url, trust, &proxy, config))
        .map_err(failed)?;
    let head = ureq::http::Request::builder().method(&*method).uri(url.as_str());
    let head = headers.iter().fold(head, |head, (name, value)| head.header(name, value));
    let sent = if body.is_empty() && !["PATCH", "POST", "PUT"].contains(&&*method) {
        client.run(head.body(()).map_err(failed)?)
    } else {
        client.run(head.body(&body[..]).map_err(failed)?)
    };
    let response = sent.map_err(|cause| match (cause, limits) {
        (ureq::Error::Io(cause), _) => cause.into(),
        (ureq::Error::Timeout(ureq::Timeout::Global), Some(limits)) => {
            OperationError::Limit(ChildError::TooSlow(limits.time).to_string())
        }
        (ureq::Error::Timeout(_), _) => io::Error::from(Errno::TIMEDOUT).into(),
        (other, _) => failed(other),
    })?;
    let ((head, body), mut content) = (response.into_parts(), Vec::new());
    let limit = limits.map_or(MAX_BODY, |limits| limits.size);
    if body.into_reader().take(limit as u64 + 1).read_to_end(&mut content)? > limit {
        return Err(OperationError::Limit(format!("the answer is larger than {limit} bytes")));
    }
    Ok(Response { head, content })
}
