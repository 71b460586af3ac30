//! Each answer that is not a success.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hostctl_api::{Place, Refusal};
use hostctl_compiler::Report;
use hostctl_config::Config;
use hostctl_tenants::{TenantError, without_roots};

/// An error response, with its status and its body.
pub struct Refused {
    status: StatusCode,
    refusal: Box<Refusal>,
    /// What a minion is told in place of the error, where that may quote pillar or the config.
    for_minion: Option<&'static str>,
}

impl Refused {
    pub fn new(status: StatusCode, error: impl Display) -> Refused {
        let refusal = Refusal { error: error.to_string(), ..Refusal::default() }.into();
        Refused { status, refusal, for_minion: None }
    }

    pub fn malformed(cause: impl Display) -> Refused {
        Refused::new(StatusCode::BAD_REQUEST, format!("the request is wrong: {cause}"))
    }

    pub fn busy(cause: impl Display) -> Refused {
        Refused::new(StatusCode::TOO_MANY_REQUESTS, cause)
    }

    /// Logs a failure of the database, and gives a refusal without the cause, which is for whoever
    /// runs the server alone.
    pub fn of_database(cause: hostctl_records::RecordsError) -> Refused {
        tracing::error!("{cause}");
        Refused::new(StatusCode::SERVICE_UNAVAILABLE, "the server cannot use its database")
    }

    /// A refusal for a fault of the tenant's trees. A minion is told `what`, and not the cause.
    pub fn of_tree(what: &'static str, cause: impl Display) -> Refused {
        Refused {
            for_minion: Some(what),
            ..Refused::new(StatusCode::UNPROCESSABLE_ENTITY, format!("{what}: {cause}"))
        }
    }

    /// A refusal for a compile that failed, with its paths made relative to their roots.
    pub fn of_compile(report: &Report, config: &Config) -> Refused {
        let place = |(file, line, text): (&str, u32, Option<&str>)| Place {
            file: without_roots(file, config),
            line,
            text: text.map(String::from),
        };
        let refusal = Refusal {
            error: without_roots(report.message(), config),
            help: report.help().map(|help| without_roots(help, config)),
            places: report.places().map(place).collect(),
        };
        let for_minion = report.is_secret().then_some("the pillar does not compile");
        Refused { status: StatusCode::UNPROCESSABLE_ENTITY, refusal: refusal.into(), for_minion }
    }

    /// The refusal without anything that may quote pillar or the config.
    pub fn redacted_for_minion(mut self) -> Refused {
        if let Some(error) = self.for_minion {
            self.refusal.error = error.into();
            self.refusal.help =
                Some("the same request with the tenant's token gives the cause".into());
            self.refusal.places.iter_mut().for_each(|place| place.text = None);
        }
        self
    }
}

impl From<TenantError> for Refused {
    fn from(error: TenantError) -> Refused {
        match error {
            TenantError::Busy(cause) => Refused::busy(cause),
            TenantError::Crashed => Refused::new(StatusCode::INTERNAL_SERVER_ERROR, error),
            TenantError::WrongEnvironment(cause) => Refused::malformed(cause),
            TenantError::ForeignEnvironment => Refused::new(StatusCode::FORBIDDEN, error),
            TenantError::TreesUnreadable(cause) => {
                Refused::of_tree("the tenant's trees cannot be opened", cause)
            }
        }
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, "1"))
            }
            _ => None,
        };
        let mut response = (self.status, Json(self.refusal)).into_response();
        response
            .headers_mut()
            .extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
