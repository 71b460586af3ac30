//! Mail aliases: the `alias` states and the `aliases` functions.

use std::path::PathBuf;

use hostctl_lowstate::{Result, Returned, fail};
use hostctl_value::{Map, map};

use super::file::edit::terminated;
use super::file::write::Write;
use crate::arguments::{Filled, Line, arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, apply_now, state};

pub const MODULE: Module = Module {
    functions: &[
        command("aliases.get_target", "alias", |context, arguments| {
            Ok(Aliases::read(context)?.all().text(arguments.text("alias")?).unwrap_or("").into())
        })
        .reading(FILE),
        command("aliases.has_target", "alias, target", |context, arguments| {
            let wanted = arguments.get::<Vec<String>>("target")?.join(", ");
            Ok((Aliases::read(context)?.all().text(arguments.text("alias")?) == Some(&wanted))
                .into())
        })
        .reading(FILE),
        command("aliases.list_aliases", "", |context, _| Ok(Aliases::read(context)?.all().into()))
            .reading(FILE),
        command("aliases.rm_alias", "alias", change::<Absent>).reading(FILE),
        command("aliases.set_target", "alias, target", change::<Present>).reading(FILE),
    ],
    states: &[
        state::<Absent>("alias.absent").asking(FILE),
        state::<Present>("alias.present").asking(FILE),
    ],
    ..Module::EMPTY
};

const FILE: &[Ask] = &[Ask::Settings(&["aliases.file"])];

/// The file of aliases, as entries. Each entry is a line with the indented ones that continue it.
struct Aliases {
    path: PathBuf,
    entries: Vec<String>,
}

/// An entry's name, its target, and the comment at its end with the space before that.
fn parse(entry: &str) -> Option<(&str, &str, &str)> {
    let code = entry.split('#').next()?.trim_end();
    let (name, target) = code.split_once(':')?;
    Some((name.trim(), target.trim(), entry[code.len()..].trim_end()))
}

impl Aliases {
    fn read(context: &Context) -> Result<Aliases> {
        let path =
            context.setting("aliases.file")?.map_or("/etc/aliases".into(), |path| path.to_string());
        let (path, mut entries) = (PathBuf::from(path), Vec::<String>::new());
        for line in context.files().read_text(&path)?.unwrap_or_default().split_inclusive('\n') {
            let continues = line.starts_with([' ', '\t']) && !line.trim().is_empty();
            match entries.last_mut().filter(|last| continues && parse(last).is_some()) {
                Some(last) => *last += line,
                None => entries.push(line.into()),
            }
        }
        Ok(Aliases { path, entries })
    }

    fn all(&self) -> Map {
        let entries = self.entries.iter().filter_map(|entry| parse(entry));
        entries.map(|(name, target, _)| (name, target)).collect()
    }

    /// Plans to give an alias this target, or with `None` to remove it.
    fn plan<'a>(
        self,
        context: &'a Context,
        name: &str,
        mut target: Option<String>,
    ) -> Result<Plan<'a>> {
        if self.all().text(name) == target.as_deref() {
            return Plan::unchanged(format_args!("The alias {name} is as wanted"));
        }
        let done = if target.is_some() { "set" } else { "removed" };
        let mut own = |comment| target.take().map(|target| format!("{name}: {target}{comment}\n"));
        let kept = self.entries.iter().filter_map(|entry| match parse(entry) {
            Some((other, _, comment)) if other == name => own(comment),
            _ => Some(entry.clone()),
        });
        let kept: String = kept.collect();
        let new = own("").map_or(kept.clone(), |line| terminated(&kept) + &line);
        Plan::change(
            format_args!("The alias {name}"),
            done,
            map! { "alias" => name },
            move |outcome| {
                Write::text(self.path, new).now(context)?;
                if context.processes().has_program("newaliases") {
                    let indexed = context.program("newaliases").finish();
                    outcome.warnings.extend(indexed.err().map(|failure| failure.message));
                }
                Ok(())
            },
        )
    }
}

fn change<S: State>(context: &Context, arguments: Bound) -> Result<Returned> {
    apply_now::<S>(context, arguments.renamed(&[("alias", "name")])).map(|_| true.into())
}

arguments! {
    /// The state `alias.present`.
    pub struct Present { name: Line, target: Vec<Filled<Line>> }
}

impl State for Present {
    fn validate(&self, _: &Context) -> Result {
        if self.name.is_empty() || self.name.contains([':', '#']) {
            fail!("'name' must be the name of an alias");
        }
        if self.target.iter().all(|target| target.is_empty()) {
            fail!("'target' is missing");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let target = Vec::from_iter(self.target.iter().map(|each| each.trim())).join(", ");
        Aliases::read(context)?.plan(context, &self.name, Some(target))
    }
}

arguments! {
    /// The state `alias.absent`.
    pub struct Absent { name: Line }
}

impl State for Absent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        Aliases::read(context)?.plan(context, &self.name, None)
    }
}
