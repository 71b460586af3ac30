//! `hostctl token`, and what it shares with the other commands that work on a server's database.

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use hostctl_api::Permit;
use hostctl_config::{Config, DEFAULT_TENANT};
use hostctl_records::{Records, Revocation, Token};
use hostctl_value::{DEFAULT_DEPTH, Map, json};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use serde::Serialize;

use crate::output::{self, Format, Reply};
use crate::serve::MasterOptions;

#[derive(Args)]
pub struct TokenOptions {
    #[command(flatten)]
    master: MasterOptions,

    #[command(subcommand)]
    command: TokenCommand,
}

#[derive(Subcommand)]
enum TokenCommand {
    /// Print a new token, which cannot be shown again
    Issue {
        /// It may be left out if the config has no `tenants`
        #[arg(long, value_name = "NAME")]
        tenant: Option<String>,
        /// The only minion that it is good for [default: any of the tenant's]
        #[arg(long, value_name = "ID")]
        minion: Option<String>,
        /// Make it an operator's, which runs jobs and manages keys
        #[arg(long, conflicts_with = "minion")]
        operator: bool,
        /// Limit its jobs to the minions of this compound target; repeat it for several
        #[arg(long, value_name = "TARGET", requires = "operator")]
        target: Vec<String>,
        /// Limit its jobs to the functions that match this glob; repeat it for several
        #[arg(long, value_name = "GLOB", requires = "operator")]
        function: Vec<String>,
        /// How long it lasts, such as 90d or 12h [default: until it is revoked]
        #[arg(long, value_name = "SPAN")]
        expires_in: Option<Span>,
    },
    /// List tokens by their ids
    List(Listing),
    /// Make a token useless, from the next request on
    Revoke {
        /// Its id, or the token itself
        #[arg(value_name = "ID|TOKEN", required_unless_present = "minion")]
        token: Option<String>,
        /// Revoke every token of this minion
        #[arg(long, value_name = "ID", conflicts_with = "token")]
        minion: Option<String>,
        /// The minion's tenant
        #[arg(long, value_name = "NAME", requires = "minion")]
        tenant: Option<String>,
    },
}

#[derive(Args)]
pub struct Listing {
    /// Only this tenant's
    #[arg(long, value_name = "NAME")]
    pub tenant: Option<String>,

    /// Output format [default: a table]
    #[arg(long, value_enum)]
    pub out: Option<Format>,
}

/// Gives `work` a server's database, which is made only if `may_create` is set.
pub fn with_records<T>(
    config: &Config,
    may_create: bool,
    work: impl AsyncFnOnce(&Config, &Records) -> Result<T>,
) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let database = config.serve(Map::new())?.database;
        let records = if may_create {
            Records::open(&database).await
        } else {
            Records::open_existing(&database).await
        };
        work(config, &records?).await
    })
}

/// The tenant that a command is for.
pub fn named(config: &Config, tenant: Option<String>) -> Result<String> {
    ensure!(tenant.is_some() || !config.has_tenants(), "say which tenant, with --tenant");
    Ok(tenant.unwrap_or(DEFAULT_TENANT.into()))
}

/// Shows items in a format, or else as a table.
pub fn show<T: Serialize, const N: usize>(
    out: Option<Format>,
    items: &[T],
    heading: [&str; N],
    row: fn(&T) -> [String; N],
) -> Result<String> {
    if let Some(format) = out {
        return format.write(json::parse(&serde_json::to_string(items)?, DEFAULT_DEPTH)?);
    }
    let rows: Vec<_> =
        [heading.map(String::from)].into_iter().chain(items.iter().map(row)).collect();
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default()
    };
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        output::harmless(cells.join("  ").trim_end()) + "\n"
    };
    Ok(rows.iter().map(line).collect())
}

fn token_row(token: &Token) -> [String; 6] {
    let Token { identity, issued, expires, revoked } = token;
    let state = match revoked {
        Some(_) => "revoked",
        None if token.has_expired() => "expired",
        None => "valid",
    };
    let holder = match &identity.operator {
        Some(permit) if permit.is_limited() => "(limited operator)",
        Some(_) => "(operator)",
        None => "(any)",
    };
    let (minion, expires) =
        (identity.minion.as_deref().unwrap_or(holder), expires.as_deref().unwrap_or("never"));
    [&identity.id, &identity.tenant, minion, issued, expires, state].map(String::from)
}

pub fn token(TokenOptions { master, command }: TokenOptions) -> Result<Reply> {
    let may_create = matches!(command, TokenCommand::Issue { .. });
    with_records(&master.load()?, may_create, async |config, records| match command {
        TokenCommand::Issue { tenant, minion, operator, target, function, expires_in } => {
            let tenant = named(config, tenant)?;
            config.tenant(&tenant)?;
            ensure!(
                expires_in.is_none_or(|span| span.is_positive()),
                "--expires-in must be above 0"
            );
            let expires = expires_in
                .map(|span| Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_add(span));
            let expires = expires
                .transpose()
                .context("--expires-in is too long")?
                .map(|time| time.timestamp());
            let permit = operator.then_some(Permit { targets: target, functions: function });
            let (token, id) =
                records.issue(&tenant, minion.as_deref(), permit.as_ref(), expires).await?;
            output::say("info", format_args!("its id is {id}"));
            Ok(token + "\n")
        }
        TokenCommand::List(listing) => {
            let tokens = records.tokens(listing.tenant.as_deref()).await?;
            show(
                listing.out,
                &tokens,
                ["ID", "TENANT", "MINION", "ISSUED", "EXPIRES", "STATE"],
                token_row,
            )
        }
        TokenCommand::Revoke { token, minion, tenant } => {
            let ids = match &minion {
                Some(minion) => {
                    records
                        .revoke(Revocation::OfMinion { tenant: &named(config, tenant)?, minion })
                        .await
                }
                None => records.revoke(Revocation::One(token.unwrap_or_default().trim())).await,
            }?;
            ensure!(!ids.is_empty(), "there is no such token; `hostctl token list` has their ids");
            Ok(ids.iter().map(|id| format!("revoked {id}\n")).collect())
        }
    })
    .map(Reply::from)
}
