//! `hostctl key`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use hostctl_api::{Key, KeyAction, KeyChange, KeyList, KeyState, Operator};
use hostctl_data::glob;
use hostctl_value::{Map, Value, map};

use super::Reach;
use crate::output::{self, Format, Reply};

/// Each state with its heading, and its name in Salt's JSON.
const STATES: [(KeyState, &str, &str); 4] = [
    (KeyState::Accepted, "Accepted Keys", "minions"),
    (KeyState::Denied, "Denied Keys", "minions_denied"),
    (KeyState::Pending, "Unaccepted Keys", "minions_pre"),
    (KeyState::Rejected, "Rejected Keys", "minions_rejected"),
];

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    pub command: Command,
    /// Do not ask first
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// Output format [default: as salt-key]
    #[arg(long, value_enum, global = true)]
    pub out: Option<Format>,
    #[command(flatten)]
    pub reach: Reach,
    #[arg(skip)]
    pub may_find_none: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// List minions by the state of their keys
    List {
        /// An id, a glob, or several with commas between them
        id: Option<String>,
        /// Only keys in this state
        #[arg(long, value_name = "accepted|pending|rejected|denied", value_parser = state_named)]
        state: Option<KeyState>,
    },
    /// Let the minions of pending keys in
    Accept(Choice),
    /// Keep the minions of pending keys out
    Reject(Choice),
    /// Forget keys, with their minions' grains and mine
    Delete {
        /// An id, a glob, or several with commas between them
        id: String,
    },
    /// Show the fingerprints of keys, and with no ID the master's too
    Finger { id: Option<String> },
}

#[derive(Args)]
pub struct Choice {
    /// An id, a glob, or several with commas between them
    pub id: String,
    /// Also the keys that have been accepted or rejected
    #[arg(long)]
    pub include_all: bool,
}

pub fn state_named(name: &str) -> Result<KeyState, &'static str> {
    Ok(match name {
        "acc" | "accepted" => KeyState::Accepted,
        "den" | "denied" => KeyState::Denied,
        "pre" | "un" | "unaccepted" | "pending" => KeyState::Pending,
        "rej" | "rejected" => KeyState::Rejected,
        _ => return Err("it must be accepted, pending, rejected or denied"),
    })
}

fn keep_matching(keys: &mut Vec<Key>, patterns: &str) {
    let matches = |key: &Key| {
        patterns.split(',').any(|each| each == key.minion || glob::matches(each, &key.minion))
    };
    keys.retain(matches);
}

fn listing(keys: &[Key], only: Option<KeyState>, out: Option<Format>) -> Result<String> {
    let ids = |state| keys.iter().filter(move |key| key.state == state).map(|key| &key.minion);
    let states = STATES.into_iter().filter(|(state, ..)| only.is_none_or(|only| only == *state));
    match out {
        Some(format) => format.write(
            states
                .map(|(state, _, name)| (name, ids(state).collect::<Value>()))
                .collect::<Map>()
                .into(),
        ),
        None => {
            let lines = states.flat_map(|(state, heading, _)| {
                [format!("{heading}:")].into_iter().chain(ids(state).cloned())
            });
            Ok(lines.map(|line| output::harmless(&line) + "\n").collect())
        }
    }
}

fn fingerprints(keys: &[Key], master: Option<String>, out: Option<Format>) -> Result<String> {
    let own =
        master.map(|fingerprint| ("Local Keys", "local", map! { "master.pub" => fingerprint }));
    let of = |state| {
        keys.iter()
            .filter(|key| key.state == state)
            .map(|key| (&key.minion, &key.fingerprint))
            .collect::<Map>()
    };
    let groups =
        own.into_iter().chain(STATES.map(|(state, heading, name)| (heading, name, of(state))));
    let groups = groups.filter(|(.., keys)| !keys.is_empty());
    if let Some(format) = out {
        return format.write(groups.map(|(_, name, keys)| (name, keys)).collect::<Map>().into());
    }
    let line = |(id, fingerprint): (&Value, &Value)| {
        output::harmless(&format!("{id}:  {fingerprint}")) + "\n"
    };
    Ok(groups
        .map(|(heading, _, keys)| {
            format!("{heading}:\n{}", keys.iter().map(line).collect::<String>())
        })
        .collect())
}

fn change(
    operator: &Operator,
    action: KeyAction,
    keys: &[Key],
    options: &Options,
) -> Result<String> {
    ensure!(
        options.may_find_none || !keys.is_empty(),
        "there is no such key to {action}; `hostctl key list` has them all"
    );
    if !options.yes && !keys.is_empty() {
        write!(
            io::stderr(),
            "{}Proceed to {action} them? [y/N] ",
            fingerprints(keys, None, None)?
        )?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(
            answer.trim_start().starts_with(['y', 'Y']),
            "no key is changed; pass --yes to go on without a question"
        );
    }
    let changed = operator.change_keys(&KeyChange {
        action,
        minions: keys.iter().map(|key| key.minion.clone()).collect(),
    })?;
    let done = match action {
        KeyAction::Accept => "accepted",
        KeyAction::Reject => "rejected",
        KeyAction::Delete => "deleted",
    };
    match options.out {
        Some(format) => format.write(map! { done => changed }.into()),
        None => Ok(changed.iter().map(|id| format!("{done} {}\n", output::harmless(id))).collect()),
    }
}

pub fn run(options: Options) -> Result<Reply> {
    let (operator, _) = options.reach.connect()?;
    let KeyList { master, mut keys } = operator.keys()?;
    let text = match &options.command {
        Command::List { id, state } => {
            id.iter().for_each(|id| keep_matching(&mut keys, id));
            listing(&keys, *state, options.out)
        }
        Command::Finger { id } => {
            id.iter().for_each(|id| keep_matching(&mut keys, id));
            let is_masters = id.as_deref().is_none_or(|id| id == "master.pub");
            ensure!(is_masters || !keys.is_empty(), "there is no such key");
            fingerprints(&keys, is_masters.then_some(master), options.out)
        }
        Command::Delete { id } => {
            keep_matching(&mut keys, id);
            keys.retain(|key| key.state != KeyState::Denied);
            change(&operator, KeyAction::Delete, &keys, &options)
        }
        Command::Accept(Choice { id, include_all })
        | Command::Reject(Choice { id, include_all }) => {
            let (action, opposite) = match options.command {
                Command::Accept(_) => (KeyAction::Accept, KeyState::Rejected),
                _ => (KeyAction::Reject, KeyState::Accepted),
            };
            keep_matching(&mut keys, id);
            keys.retain(|key| {
                key.state == KeyState::Pending || (*include_all && key.state == opposite)
            });
            change(&operator, action, &keys, &options)
        }
    };
    text.map(Reply::from)
}
