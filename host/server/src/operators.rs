//! Who may run jobs and manage keys: the holder of an operator's token, or whoever may use the socket.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use hostctl_api::{Identity, Permit, SENDER_HEADER, TENANT_HEADER};
use hostctl_master::{Master, MasterError, Sender};
use serde::de::DeserializeOwned;

use crate::App;
use crate::access::{Caller, bearer_token, parse_object, read_body};
use crate::audit::Notes;
use crate::refusal::Refused;

/// How often a stream makes sure that its token still holds.
pub const CHECK_PAUSE: Duration = Duration::from_secs(1);

/// The user at the other end of the socket, who is root or the server's own.
#[derive(Clone, Copy)]
pub struct LocalUser(pub u32);

/// An operator, with the master of its tenant.
pub struct Operator {
    caller: Caller,
    token: Option<String>,
    pub master: Arc<Master>,
    pub sender: Sender,
}

impl FromRequestParts<Arc<App>> for Operator {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Operator, Refused> {
        let (caller, token, name) = match parts.extensions.get() {
            Some(LocalUser(uid)) => {
                let header = |name| parts.headers.get(name).and_then(|value| value.to_str().ok());
                let (id, tenant) =
                    (format!("uid:{uid}"), header(TENANT_HEADER).unwrap_or_default().into());
                let name = header(SENDER_HEADER).map_or(id.clone(), String::from);
                let identity =
                    Identity { id, tenant, minion: None, operator: Some(Permit::default()) };
                (Caller::new(app, identity, parts.extensions.get::<Notes>())?, None, name)
            }
            None => {
                let caller = Caller::of_any_token(parts, app).await?;
                let name = format!("token:{}", caller.identity.id);
                (caller, Some(bearer_token(parts)?.into()), name)
            }
        };
        let permit = caller.identity.operator.clone().ok_or_else(|| {
            Refused::new(
                StatusCode::FORBIDDEN,
                "this needs an operator's token, from `hostctl token issue --operator`",
            )
        })?;
        let master = app.master(&caller.tenant.name).cloned().ok_or_else(|| {
            Refused::new(
                StatusCode::NOT_FOUND,
                "the server has no ports for this tenant's minions (serve.salt_minions, ret_port)",
            )
        })?;
        Ok(Operator { caller, token, master, sender: Sender { name, permit } })
    }
}

impl Operator {
    /// Refuses a token that is limited to some targets or functions.
    pub fn require_unlimited(&self) -> Result<(), Refused> {
        match self.sender.permit.is_limited() {
            true => Err(Refused::new(
                StatusCode::FORBIDDEN,
                "this needs an operator's token with no --target or --function",
            )),
            false => Ok(()),
        }
    }

    pub async fn body<T: DeserializeOwned>(&self, request: Request) -> Result<T, Refused> {
        parse_object(&read_body(&self.caller, request.into_body()).await?.0)
    }

    /// Whether a stream may go on: the server is not stopping, and the token still holds.
    pub async fn may_go_on(&self) -> bool {
        let app = &self.caller.app;
        let holds = match &self.token {
            Some(token) => app.records.holder(token).await.is_ok_and(|holder| holder.is_some()),
            None => true,
        };
        holds && !*app.is_stopping.borrow()
    }
}

impl From<MasterError> for Refused {
    fn from(error: MasterError) -> Refused {
        let status = match error {
            MasterError::Tenant(cause) => return cause.into(),
            MasterError::Records(cause) => return Refused::of_database(cause),
            MasterError::Audit => StatusCode::SERVICE_UNAVAILABLE,
            MasterError::Invalid(_) => StatusCode::BAD_REQUEST,
            MasterError::Forbidden(_) => StatusCode::FORBIDDEN,
            MasterError::Missing(_) => StatusCode::NOT_FOUND,
            MasterError::Tree(_) => StatusCode::UNPROCESSABLE_ENTITY,
            MasterError::Wire(_) | MasterError::File { .. } => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Refused::new(status, error)
    }
}
