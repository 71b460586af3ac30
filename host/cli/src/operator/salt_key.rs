//! The flags of `salt-key`, as those of `hostctl key`.

use anyhow::{Result, anyhow};
use clap::Args;

use super::Reach;
use super::key::{self, Choice, Command, state_named};
use crate::output::{Format, Reply};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    action: Action,
    /// Also the keys that have been accepted or rejected
    #[arg(long, aliases = ["include-accepted", "include-rejected"])]
    include_all: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Print nothing
    #[arg(short, long)]
    quiet: bool,
    /// Output format
    #[arg(long, alias = "output", value_enum)]
    out: Option<Format>,
    /// There is never colour
    #[arg(long, alias = "no-colour")]
    no_color: bool,
    #[command(flatten)]
    reach: Reach,
}

#[derive(Args)]
#[group(multiple = false)]
struct Action {
    /// List the keys in one state
    #[arg(short, long, value_name = "accepted|unaccepted|rejected|denied|all")]
    list: Option<String>,
    /// List all keys
    #[arg(short = 'L', long)]
    list_all: bool,
    /// Accept pending keys
    #[arg(short, long, value_name = "ID")]
    accept: Option<String>,
    /// Accept all pending keys
    #[arg(short = 'A', long)]
    accept_all: bool,
    /// Reject pending keys
    #[arg(short, long, value_name = "ID")]
    reject: Option<String>,
    /// Reject all pending keys
    #[arg(short = 'R', long)]
    reject_all: bool,
    /// Delete keys
    #[arg(short, long, value_name = "ID")]
    delete: Option<String>,
    /// Delete all keys
    #[arg(short = 'D', long)]
    delete_all: bool,
    /// Show keys' fingerprints
    #[arg(short, long, value_name = "ID")]
    finger: Option<String>,
    /// Show all fingerprints; a word after it is ignored
    #[arg(short = 'F', long, num_args = 0..=1, default_missing_value = "", value_name = "WORD")]
    finger_all: Option<String>,
}

pub fn run(
    Options { action, include_all, yes, quiet, out, mut reach, .. }: Options,
) -> Result<Reply> {
    reach.use_salts_defaults();
    let chosen = |one: Option<String>, is_all: bool| one.or(is_all.then(|| "*".into()));
    let (accept, reject) =
        (chosen(action.accept, action.accept_all), chosen(action.reject, action.reject_all));
    // Salt's own command succeeds when `-A` finds nothing, and scripts rely on that.
    let may_find_none = action.accept_all || action.reject_all || action.delete_all;
    let command = match (accept, reject, chosen(action.delete, action.delete_all)) {
        (Some(id), ..) => Command::Accept(Choice { id, include_all }),
        (_, Some(id), _) => Command::Reject(Choice { id, include_all }),
        (.., Some(id)) => Command::Delete { id },
        _ if action.finger.is_some() || action.finger_all.is_some() => {
            Command::Finger { id: action.finger }
        }
        _ => {
            let state = action.list.filter(|name| name != "all").map(|name| state_named(&name));
            Command::List {
                id: None,
                state: state.transpose().map_err(|cause| anyhow!("--list is wrong: {cause}"))?,
            }
        }
    };
    key::run(key::Options {
        command,
        yes,
        out: if quiet { Some(Format::Quiet) } else { out },
        reach,
        may_find_none,
    })
}
