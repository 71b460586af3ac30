//! The arguments that go to the package manager.

use hostctl_lowstate::Result;
use hostctl_system::packages::Options;
use hostctl_value::Map;

use crate::arguments::{Arguments, Word, arguments};
use crate::context::Context;

arguments! {
    struct Given {
        fromrepo: Option<Word>,
        enablerepo: Vec<String>,
        disablerepo: Vec<String>,
        skip_verify: bool,
        install_recommends: Option<bool>,
        no_recommends: bool,
        force_conf_new: bool,
        env: Map,
    }
    ignoring "cache_valid_time ignore_epoch normalize skip_suggestions watch_flags"
}

impl Arguments for Options {
    fn read(given: &Map) -> Result<Options> {
        let Given {
            fromrepo,
            enablerepo,
            disablerepo,
            skip_verify,
            install_recommends,
            no_recommends,
            force_conf_new,
            env,
        } = Given::read(given)?;
        let install_recommends = if no_recommends { Some(false) } else { install_recommends };
        let fromrepo = fromrepo.map(|name| name.0);
        Ok(Options {
            fromrepo,
            enablerepo,
            disablerepo,
            skip_verify,
            install_recommends,
            force_conf_new,
            env,
        })
    }

    fn names() -> Vec<&'static str> {
        Given::names()
    }

    fn ignored() -> Vec<&'static str> {
        Given::ignored()
    }
}

/// Fetches the lists of available packages, except in a preview, which goes by them as they are.
pub fn refresh_lists(context: &Context, wanted: Option<bool>, options: &Options) -> Result {
    if context.is_preview { Ok(()) } else { context.packages()?.refresh(wanted, options) }
}
