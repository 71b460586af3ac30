//! `hostctl explain`.

use anyhow::{Result, bail, ensure};
use clap::Args;
use hostctl_analysis::{Explanation, explain};
use hostctl_compiler::{Compile, Secrets};
use hostctl_fleet::{Mask, MinionResult, PublicLines};
use hostctl_value::Value;

use crate::fleet::Scope;
use crate::output::{Format, Reply};

#[derive(Args)]
pub struct Options {
    /// A path in pillar, such as nginx:port, or a state's ID
    key: String,
    /// Show decrypted values, and those from secret stores
    #[arg(long)]
    show_secrets: bool,
    /// Output format
    #[arg(long, value_enum, default_value_t = Format::Yaml)]
    out: Format,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(Options { key, show_secrets, out, scope }: Options) -> Result<Reply> {
    let is_one = scope.fleet.inventory.is_none() || scope.minion.id.is_some();
    ensure!(is_one, "with --inventory, say which minion with --id");
    scope.with_fleet(move |site, fleet, _| {
        let work =
            |_, compile: &Compile| (shown(compile, &key, show_secrets), compile.take_warnings());
        let mut only = MinionResult::LeftOut;
        fleet.each(site, work, |_, result| {
            only = result;
            Ok(())
        })?;
        let (explained, warnings) = match only {
            MinionResult::Done(done) => done,
            MinionResult::Failed(cause) => bail!(cause),
            MinionResult::LeftOut => bail!("--limit leaves the minion out"),
        };
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(out.write(explained?)?.into())
    })
}

/// The explanation, without what a compile with stand-ins for the secrets does not give too.
fn shown(compile: &Compile, key: &str, show_secrets: bool) -> Result<Value> {
    let Explanation { facts, secrets } = explain(compile, key)?;
    if show_secrets || secrets.is_empty() {
        return Ok(facts.into());
    }
    let mut public = PublicLines::default();
    if let Ok(other) = explain(&compile.with_secrets(Secrets::StandIns), key) {
        public.add_value(&other.facts.into(), &Mask::new(&other.secrets));
    }
    Ok(Mask::new(&secrets).value(&public.value(&facts.into())))
}
