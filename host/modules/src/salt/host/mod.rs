//! Names in /etc/hosts: the `host` states and the `hosts` functions.

use std::net::IpAddr;

use hostctl_lowstate::{Result, Returned, fail};
use hostctl_value::{Map, Value, map};

use super::file::edit::terminated;
use super::file::write::Write;
use crate::arguments::{Argument, Filled, Line, Phrase, Word, arguments};
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::plan::{Plan, old_and_new};
use crate::signature::Bound;
use crate::state::{State, apply_now, state};

pub const MODULE: Module = Module {
    functions: &[
        command("hosts.add_host", "ip, alias", change::<Present>),
        command("hosts.get_alias", "ip", |context, arguments| {
            let own = entries(context)?
                .into_iter()
                .filter(|entry| Some(&*entry.address) == arguments["ip"].as_str());
            Ok(Value::from_iter(own.flat_map(|entry| entry.names)).into())
        }),
        command("hosts.get_ip", "host", |context, arguments| {
            let name = arguments.get::<String>("host")?;
            Ok(entries(context)?
                .into_iter()
                .find(|entry| entry.names.contains(&name))
                .unwrap_or_default()
                .address
                .into())
        }),
        command("hosts.has_pair", "ip, alias", |context, arguments| {
            let (all, names) = (entries(context)?, arguments.get::<Vec<String>>("alias")?);
            let has = |name| {
                all.iter().any(|entry| {
                    Some(&*entry.address) == arguments["ip"].as_str() && entry.names.contains(name)
                })
            };
            Ok(names.iter().all(has).into())
        }),
        command("hosts.rm_host", "ip, alias", change::<Absent>),
    ],

    states: &[
        state::<Absent>("host.absent").only_writing_files(),
        state::<Only>("host.only").only_writing_files(),
        state::<Present>("host.present").only_writing_files(),
    ],
    ..Module::EMPTY
};

/// An IP address as it was written, perhaps with a zone.
pub struct Address(String);

impl Argument for Address {
    const WANTED: &str = "an IP address";

    fn read(value: &Value) -> Option<Address> {
        let text = Word::read(value)?.0;
        text.split('%').next()?.parse::<IpAddr>().is_ok().then_some(Address(text))
    }
}

#[derive(Clone, Default, PartialEq)]
struct Entry {
    address: String,
    names: Vec<String>,
    comment: String,
}

impl Entry {
    fn parse(line: &str) -> Entry {
        let (fields, comment) = line.split_once('#').unwrap_or((line, ""));
        let mut words = fields.split_whitespace().map(String::from);
        Entry {
            address: words.next().unwrap_or_default(),
            names: words.collect(),
            comment: comment.trim().into(),
        }
    }

    fn text(&self) -> String {
        let comment =
            if self.comment.is_empty() { String::new() } else { format!("\t\t# {}", self.comment) };
        if self.names.is_empty() {
            String::new()
        } else {
            format!("{}\t\t{}{comment}\n", self.address, self.names.join(" "))
        }
    }
}

fn file(context: &Context) -> std::path::PathBuf {
    context.run.settings.path("hosts.file", "/etc/hosts")
}

fn entries(context: &Context) -> Result<Vec<Entry>> {
    Ok(context
        .files()
        .read_text(&file(context))?
        .unwrap_or_default()
        .lines()
        .map(Entry::parse)
        .collect())
}

fn change<S: State>(context: &Context, arguments: Bound) -> Result<Returned> {
    apply_now::<S>(context, arguments.renamed(&[("alias", "name")])).map(|_| true.into())
}

/// Plans an edit of the hosts file. Only the lines that `edit` changes are written anew, and it
/// returns what Salt reports of them.
fn plan<'a>(context: &'a Context, edit: impl FnOnce(&mut Vec<Entry>) -> Map) -> Result<Plan<'a>> {
    let path = file(context);
    let old = context.files().read_text(&path)?.unwrap_or_default();
    let mut lines = old.split_inclusive('\n');
    let mut entries: Vec<_> = lines.clone().map(Entry::parse).collect();
    let changes = edit(&mut entries);
    let new = entries.iter().fold(String::new(), |new, entry| match lines.next() {
        Some(line) if Entry::parse(line) == *entry => new + line,
        _ => terminated(&new) + &entry.text(),
    });
    Ok(Write::text(path, new).plan(context)?.also_reporting(|_| changes))
}

fn first_for<'a>(entries: &'a mut Vec<Entry>, address: &str, name: &str) -> &'a mut Entry {
    let is_its = |entry: &Entry| entry.address == address;
    let with_name = entries
        .iter()
        .position(|entry| is_its(entry) && entry.names.iter().any(|other| other == name));
    let index = with_name.or_else(|| entries.iter().position(is_its)).unwrap_or_else(|| {
        entries.push(Entry { address: address.into(), ..Entry::default() });
        entries.len() - 1
    });
    &mut entries[index]
}

arguments! {
    /// The name and the addresses that `host.present` and `host.absent` take.
    pub struct Pairs { name: Word, ip: Vec<Address> }
}

impl Pairs {
    /// Removes the name from its own addresses, or without `from_own` from all others. Returns
    /// the addresses that had it.
    fn remove_name(&self, entries: &mut [Entry], from_own: bool) -> Vec<String> {
        let is_struck = |entry: &&mut Entry| {
            self.ip.iter().any(|address| address.0 == entry.address) == from_own
        };
        let mut struck = Vec::new();
        for entry in entries.iter_mut().filter(is_struck) {
            let gone = entry.names.extract_if(.., |name| *name == *self.name).count();
            struck.extend((gone > 0).then(|| entry.address.clone()));
        }
        struck
    }

    fn validate(&self) -> Result {
        self.ip.first().map(drop).ok_or_else(|| hostctl_lowstate::failure!("'ip' is missing"))
    }
}

arguments! {
    /// The state `host.present`.
    pub struct Present { comment: Option<Filled<Line>>, clean: bool } with { pairs: Pairs }
}

impl State for Present {
    fn validate(&self, _: &Context) -> Result {
        self.pairs.validate()
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let name = self.pairs.name.to_string();
        plan(context, |entries| {
            let (mut added, mut commented) = (Map::new(), Map::new());
            for Address(address) in &self.pairs.ip {
                let entry = first_for(entries, address, &name);
                if !entry.names.contains(&name) {
                    entry.names.push(name.clone());
                    added.insert(address, vec![name.clone()]);
                }
                if let Some(comment) = &self.comment {
                    entry.comment = comment.trim().into();
                    commented.insert(address, vec![entry.comment.clone()]);
                }
            }
            let struck = if self.clean { self.pairs.remove_name(entries, false) } else { vec![] };
            let removed: Map = struck.iter().map(|address| (address, vec![name.clone()])).collect();
            let all = [("added", added), ("comment_added", commented), ("removed", removed)];
            all.into_iter().filter(|(_, each)| !each.is_empty()).collect()
        })
    }
}

arguments! {
    /// The state `host.absent`.
    pub struct Absent {} with { pairs: Pairs }
}

impl State for Absent {
    fn validate(&self, _: &Context) -> Result {
        self.pairs.validate()
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        plan(context, |entries| {
            self.pairs.remove_name(entries, true);
            map! { "host" => self.pairs.name.to_string() }
        })
    }
}

arguments! {
    /// The state `host.only`.
    pub struct Only { name: Address, hostnames: Vec<Phrase> }
}

impl State for Only {
    fn validate(&self, context: &Context) -> Result {
        if context.given("hostnames").is_none_or(Value::is_null) {
            fail!("'hostnames' is missing; an empty list removes the address");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let Address(address) = &self.name;
        let wanted: Vec<_> = self
            .hostnames
            .iter()
            .flat_map(|names| names.split_whitespace())
            .map(String::from)
            .collect();
        plan(context, |entries| {
            let own = entries.iter().filter(|entry| entry.address == *address);
            let old: Vec<_> = own.flat_map(|entry| entry.names.clone()).collect();
            let changes = map! { address => old_and_new(old.join(" "), wanted.join(" ")) };
            if old == wanted {
                return changes;
            }
            let own = entries.iter_mut().filter(|entry| entry.address == *address);
            own.for_each(|entry| entry.names.clear());
            first_for(entries, address, "").names = wanted;
            changes
        })
    }
}
