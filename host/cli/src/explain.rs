//! `hostctl explain`.

use anyhow::{Result, bail, ensure};
use clap::Args;
use hostctl_compiler::{Compile, Explanation};
use hostctl_fleet::{Mask, Turn};

use crate::fleet::Scope;
use crate::output::{self, Format, Reply};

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
        let work = |_, compile: &Compile| (compile.explain(&key), compile.take_warnings());
        let mut only = Turn::LeftOut;
        fleet.each(site, work, |_, turn| {
            only = turn;
            Ok(())
        })?;
        let (explained, warnings) = match only {
            Turn::Done(done) => done,
            Turn::Failed(cause) => bail!(cause),
            Turn::LeftOut => bail!("--limit leaves the minion out"),
        };
        warnings.iter().for_each(|warning| output::say("warning", warning));
        let Explanation { facts, secrets } = explained?;
        let mask = if show_secrets { Mask::default() } else { Mask::new(&secrets) };
        Ok(out.write(mask.value(&facts.into()))?.into())
    })
}
