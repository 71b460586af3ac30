//! Bearer tokens. Each is 256 random bits, so a plain hash keeps it safe.

use hostctl_api::{Identity, Permit};
use hostctl_store::sha256;
use jiff::Timestamp;
use serde::Serialize;

use crate::{Records, RecordsError, Result, Row, columns, failed, now, random_hex};

/// It lets a scanner know a leaked token.
const PREFIX: &str = "hostctl_";
const ID_DIGITS: usize = 16;

#[derive(Serialize)]
pub struct Token {
    #[serde(flatten)]
    pub identity: Identity,
    pub issued: String,
    pub expires: Option<String>,
    pub revoked: Option<String>,
}

pub enum Revocation<'a> {
    /// By its id, or by the token itself.
    One(&'a str),
    OfMinion {
        tenant: &'a str,
        minion: &'a str,
    },
}

/// An id becomes part of URLs, and in many trees part of a path.
pub fn check_minion_id(id: &str) -> Result<()> {
    let is_plain = !id.contains(|each: char| each.is_control() || "/\\".contains(each));
    let is_sound = is_plain && (1..=255).contains(&id.len()) && id != "." && id != "..";
    is_sound.then_some(()).ok_or(RecordsError::MinionId)
}

impl Token {
    fn of(row: Row) -> Result<Token> {
        let [id, tenant, minion, issued, expires, revoked, permit] = columns(row)?;
        let operator = (!permit.is_empty())
            .then(|| serde_json::from_str(&permit))
            .transpose()
            .map_err(failed)?;
        let [minion, expires, revoked] =
            [minion, expires, revoked].map(|text| (!text.is_empty()).then_some(text));
        Ok(Token { identity: Identity { id, tenant, minion, operator }, issued, expires, revoked })
    }

    pub fn has_expired(&self) -> bool {
        let is_ahead =
            |time: &String| time.parse().is_ok_and(|time: Timestamp| time > Timestamp::now());
        !self.expires.as_ref().is_none_or(is_ahead)
    }
}

impl Records {
    /// Gives the token, which is not kept, and its id.
    pub async fn issue(
        &self,
        tenant: &str,
        minion: Option<&str>,
        operator: Option<&Permit>,
        expires: Option<Timestamp>,
    ) -> Result<(String, String)> {
        minion.map(check_minion_id).transpose()?;
        let permit =
            operator.map(serde_json::to_string).transpose().map_err(failed)?.unwrap_or_default();
        let secret = format!("{PREFIX}{}", random_hex()?);
        let digest = sha256(secret.as_bytes());
        let expires = expires.map(|time| format!("{time:.3}")).unwrap_or_default();
        let row = [
            &digest,
            &digest[..ID_DIGITS],
            tenant,
            minion.unwrap_or_default(),
            &now(),
            &expires,
            &permit,
        ];
        self.write("INSERT INTO hostctl_tokens VALUES ($1, $2, $3, $4, $5, $6, '', $7)", &row)
            .await?;
        Ok((secret, digest[..ID_DIGITS].into()))
    }

    /// Nothing, unless the token holds now.
    pub async fn holder(&self, secret: &str) -> Result<Option<Identity>> {
        let statement = "SELECT id, tenant, minion, issued, expires, revoked, permit FROM hostctl_tokens WHERE sha256 = $1";
        let found = self
            .read(statement, &[&sha256(secret.as_bytes())])
            .await?
            .pop()
            .map(Token::of)
            .transpose()?;
        Ok(found
            .filter(|token| token.revoked.is_none() && !token.has_expired())
            .map(|token| token.identity))
    }

    pub async fn tokens(&self, tenant: Option<&str>) -> Result<Vec<Token>> {
        let statement = "SELECT id, tenant, minion, issued, expires, revoked, permit FROM hostctl_tokens \
                         WHERE $1 IN (tenant, '') ORDER BY tenant, minion, issued, id";
        self.read(statement, &[tenant.unwrap_or_default()])
            .await?
            .into_iter()
            .map(Token::of)
            .collect()
    }

    /// Gives the ids of those that it names, whether or not they still held.
    pub async fn revoke(&self, revocation: Revocation<'_>) -> Result<Vec<String>> {
        let statement = "UPDATE hostctl_tokens SET revoked = coalesce(nullif(revoked, ''), $1) \
                         WHERE id = $2 OR sha256 = $3 OR (tenant = $4 AND minion = $5) RETURNING id";
        let parameters = match revocation {
            Revocation::One(name) => {
                [&now(), name, &sha256(name.as_bytes()), "", ""].map(String::from)
            }
            Revocation::OfMinion { tenant, minion } => {
                check_minion_id(minion)?;
                [&now(), "", "", tenant, minion].map(String::from)
            }
        };
        Ok(self.write(statement, &parameters.each_ref().map(String::as_str)).await?.concat())
    }
}
