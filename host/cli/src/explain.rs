//! `hostctl explain`.

use anyhow::{Result, bail, ensure};
use clap::Args;
use hostctl_analysis::{Explanation, explain};
use hostctl_compiler::Compile;
use hostctl_fleet::{Mask, MinionResult};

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
        let work = |_, compile: &Compile| (explain(compile, &key), compile.take_warnings());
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
        let Explanation { facts, secrets } = explained?;
        let mask = if show_secrets { Mask::default() } else { Mask::new(&secrets) };
        Ok(out.write(mask.value(&facts.into()))?.into())
    })
}
