//! The `ini` states, which edit the options and sections of INI files.

mod document;

use std::path::PathBuf;

pub use document::Document;
use hostctl_lowstate::Result;
use hostctl_value::{Map, Value, map};

use super::file::encoding::{self, Encoding};
use super::file::write::Write;
use crate::arguments::{Filled, Phrase, arguments};
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        command(
            "ini.get_option",
            "file_name, section, option, separator='='",
            |context, arguments| {
                let document = read(context, &arguments)?;
                let section =
                    document.sections.get(arguments["section"].as_str().unwrap_or_default());
                Ok(section.and_then(|section| section.get(arguments["option"].as_str()?)).into())
            },
        ),
        command("ini.get_section", "file_name, section, separator='='", |context, arguments| {
            let document = read(context, &arguments)?;
            let section = document.sections.get(arguments.text("section")?);
            Ok(Map::from_iter(section.into_iter().flat_map(|section| section.options())).into())
        }),
    ],

    states: &[
        state::<OptionsAbsent>("ini.options_absent").only_writing_files(),
        state::<OptionsPresent>("ini.options_present").only_writing_files(),
        state::<SectionsAbsent>("ini.sections_absent").only_writing_files(),
        state::<SectionsPresent>("ini.sections_present").only_writing_files(),
    ],
    ..Module::EMPTY
};

arguments! {
    /// The arguments that every `ini` state takes.
    pub struct IniFile { name: PathBuf, separator: Phrase = Phrase("=".into()), no_spaces: bool, encoding: Option<Encoding> }
}

/// Each option that differs, by section.
fn differences(old: &Document, new: &Document) -> Map {
    let mut changes = Map::new();
    for name in old.sections.keys().chain(new.sections.keys()) {
        let [old, new] = [old, new].map(|document| document.sections.get(name));
        let mut own = Map::new();
        for (key, _) in old.into_iter().chain(new).flat_map(|section| section.options()) {
            let [before, after] = [old, new].map(|section| section?.get(key));
            own.extend(
                (before != after).then(|| (key, map! { "before" => before, "after" => after })),
            );
        }
        if name.is_empty() {
            changes.extend(own);
        } else if !own.is_empty() || old.is_some() != new.is_some() {
            changes.insert(name, own);
        }
    }
    changes
}

impl IniFile {
    fn plan<'a>(
        &'a self,
        context: &'a Context,
        edit: impl FnOnce(&mut Document),
    ) -> Result<Plan<'a>> {
        let old = Document::parse(
            &encoding::read(context, &self.name, self.encoding)?.unwrap_or_default(),
            &self.separator,
        );
        let mut new = old.clone();
        edit(&mut new);
        let (subject, changes) = (format!("File {}", self.name.display()), differences(&old, &new));
        if changes.is_empty() {
            return Plan::unchanged(format_args!("{subject} is up to date"));
        }
        Plan::change(subject, "updated", changes, move |_| {
            Write::new(&self.name, encoding::written(&new.text(!self.no_spaces), self.encoding)?)
                .now(context)
        })
    }
}

arguments! {
    /// The state `ini.options_present`.
    pub struct OptionsPresent { sections: Map, strict: bool } with { file: IniFile }
}

impl State for OptionsPresent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (headed, top): (Map, Map) =
            self.sections.clone().into_iter().partition(|(_, body)| body.as_map().is_some());
        let mut wanted = vec![(String::new(), &top)];
        wanted.extend(
            headed.iter().filter_map(|(name, body)| Some((name.to_string(), body.as_map()?))),
        );
        self.file.plan(context, |document| {
            // With no sections, `strict` would empty the file.
            if self.sections.is_empty() {
                return;
            }
            if self.strict {
                document.sections.retain(|name, _| wanted.iter().any(|(other, _)| other == name));
            }
            for (name, options) in wanted {
                options.iter().for_each(|(key, value)| {
                    _ = document.set(&name, &key.to_string(), &value.to_string())
                });
                let section = document.sections.entry(name).or_default();
                section.retain(|key| {
                    !self.strict || options.keys().any(|other| other.to_string() == key)
                });
            }
        })
    }
}

arguments! {
    /// The state `ini.options_absent`.
    pub struct OptionsAbsent { sections: Map } with { file: IniFile }
}

impl State for OptionsAbsent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.file.plan(context, |document| {
            for (name, keys) in &self.sections {
                let keys: Vec<_> = keys.one_or_many().iter().map(Value::to_string).collect();
                // A name that is no section's is an option above the first heading.
                match document.sections.get_mut(&name.to_string()) {
                    Some(section) => section.retain(|key| keys.iter().all(|other| other != key)),
                    None => document.sections[0].retain(|key| key != name.to_string()),
                }
            }
        })
    }
}

arguments! {
    /// The state `ini.sections_present`.
    pub struct SectionsPresent { sections: Vec<Filled> } with { file: IniFile }
}

impl State for SectionsPresent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.file.plan(context, |document| {
            self.sections
                .iter()
                .for_each(|name| _ = document.sections.entry(name.to_string()).or_default())
        })
    }
}

arguments! {
    /// The state `ini.sections_absent`.
    pub struct SectionsAbsent { sections: Vec<Filled> } with { file: IniFile }
}

impl State for SectionsAbsent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.file.plan(context, |document| {
            document.sections.retain(|name, _| {
                name.is_empty() || self.sections.iter().all(|other| **other != **name)
            })
        })
    }
}

fn read(context: &Context, arguments: &Bound) -> Result<Document> {
    let text = context.files().read_text(&arguments.get::<std::path::PathBuf>("file_name")?)?;
    Ok(Document::parse(&text.unwrap_or_default(), arguments.text("separator")?))
}
