//! Downloads over HTTP and HTTPS.

use std::fs::File;
use std::io;
use std::time::Duration;

use hostctl_lowstate::{Failure, Result, fail, failure, redact};
use hostctl_system::files::Staging;
use hostctl_web::{Proxy, Trust};
use ureq::Body;
use ureq::http::Response;
use url::Url;

use crate::context::Context;

const ANSWER_TIME: Duration = Duration::from_secs(60);

/// Salt's own limit for a whole request.
const BODY_TIME: Duration = Duration::from_secs(3600);

const MAX_REDIRECTS: usize = 10;

/// Downloads a URL into a file with no name. `None` if the server has no such file.
pub fn get(context: &Context, url: &str, verify: bool) -> Result<Option<File>> {
    let invalid = |cause| failure!("the URL is not valid: {cause}");
    let mut url = Url::parse(url).map_err(invalid)?;
    // Redirects are followed here, since each host may have another proxy.
    for _ in 0..=MAX_REDIRECTS {
        let response = request(context, &url, verify)?;
        let location = response.headers().get("location").and_then(|value| value.to_str().ok());
        match (response.status().as_u16(), location) {
            (301..=303 | 307 | 308, Some(location)) => url = url.join(location).map_err(invalid)?,
            (404 | 410, _) => return Ok(None),
            (200..=299, _) => {
                let mut file = Staging::unnamed_file(context.files())?;
                io::copy(&mut response.into_body().into_reader(), &mut file)
                    .map_err(|cause| failure!("the download broke off: {cause}"))?;
                return Ok(Some(file));
            }
            (status, _) => fail!("the server answered with status {status}"),
        }
    }
    fail!("there were more than {MAX_REDIRECTS} redirects")
}

fn request(context: &Context, url: &Url, verify: bool) -> Result<Response<Body>> {
    let config = ureq::Agent::config_builder()
        .timeout_connect(Some(ANSWER_TIME))
        .timeout_recv_response(Some(ANSWER_TIME))
        .timeout_recv_body(Some(BODY_TIME))
        // The hash is that of the file as it is stored.
        .accept_encoding("identity");
    let trust = if verify { Trust::System } else { Trust::Anything };
    let client = Proxy::of_settings(&context.run.settings.opts, url)
        .and_then(|proxy| hostctl_web::client(url, trust, &proxy, config))
        .map_err(Failure::new)?;
    client.get(url.as_str()).call().map_err(|cause| Failure::new(redact(&cause.to_string())))
}
