//! `file.managed`.

use std::path::PathBuf;

use hostctl_lowstate::{Request, Result, fail, redact};
use hostctl_system::files::{Content, Links, Mode, Place};
use hostctl_value::Value;

use super::cosmetic::Cosmetic;
use super::encoding::{Encoding, Unencodable};
use super::ownership::Ownership;
use super::write::{ParentMode, Write, WriteOptions};
use crate::arguments::{Argument, arguments, at_most_one};
use crate::context::Context;
use crate::plan::Plan;
use crate::sources::{Engine, Signature, Source, Templating, Verification};
use crate::state::State;

/// The `mode` of a managed file: a given mode, or `keep`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileMode {
    Given(Mode),
    /// Keep the mode of the source.
    Keep,
}

impl Argument for FileMode {
    const WANTED: &str = "an octal mode such as '0644', or keep";

    fn read(value: &Value) -> Option<FileMode> {
        let is_keep = value.to_string().eq_ignore_ascii_case("keep");
        if is_keep { Some(FileMode::Keep) } else { Mode::read(value).map(FileMode::Given) }
    }
}

impl FileMode {
    /// The mode to set, where `of_source` is the source's mode.
    pub fn given(self, of_source: Option<Mode>) -> Option<Mode> {
        match self {
            FileMode::Given(mode) => Some(mode),
            FileMode::Keep => of_source,
        }
    }
}

arguments! {
    /// The state `file.managed`.
    pub struct Managed {
        name: PathBuf,
        source: Vec<Source>,
        contents: Option<Value>,
        contents_pillar: Option<Value>,
        contents_grains: Option<Value>,
        _contents_newline: bool = true,
        _contents_delimiter: Option<String>,
        allow_empty: bool = true,
        encoding: Option<Encoding>,
        encoding_errors: Unencodable = Unencodable::Strict,
        mode: Option<FileMode>,
        makedirs: bool,
        dir_mode: Option<ParentMode>,
        replace: bool = true,
        create: bool = true,
        follow_symlinks: bool = true,
        signature: Option<Signature>,
    }
    with {
        ownership: Ownership,
        templating: Templating,
        verification: Verification,
        writing: WriteOptions,
        cosmetic: Cosmetic,
    }
}

impl Managed {
    fn is_inline(&self) -> bool {
        self.contents.is_some() || self.contents_pillar.is_some() || self.contents_grains.is_some()
    }

    /// The content that the file is to have, if the state gives any, and the mode of its source.
    fn content(
        &self,
        context: &Context,
        old: Option<&Place>,
    ) -> Result<(Option<Content>, Option<Mode>)> {
        if self.is_inline() {
            let accumulated = context.run.accumulators.blocks_for(&self.name);
            let bytes = match context.ask(Request::Contents { accumulated })? {
                // A pillar key or a grain that is null gives no content, and so blanks no file.
                Value::Null => return Ok((None, None)),
                Value::Bytes(bytes) => bytes,
                text => match self.encoding {
                    Some(encoding) => encoding.encode(&text.to_string(), self.encoding_errors)?,
                    None => text.to_string().into(),
                },
            };
            if bytes.is_empty() && !self.allow_empty {
                fail!("{} would be empty, and 'allow_empty' is false", self.name.display());
            }
            return Ok((Some(Content::Bytes(bytes)), None));
        }
        if self.source.is_empty() {
            let is_list = matches!(context.given("source"), Some(Value::List(_)));
            if is_list && !context.files().exists(&self.name) {
                fail!("its list of sources is empty");
            }
            return Ok((None, None));
        }
        let engine = self.templating.template.filter(|engine| *engine != Engine::Plain);
        let may_spare_download = engine.is_none() && self.source.iter().any(Source::is_remote);
        let current =
            old.filter(|old| old.is_file() && may_spare_download).map(Place::open).transpose()?;
        let fetched = self.verification.first(
            context,
            &self.source,
            &self.name,
            current.map(Content::File),
        )?;
        if engine.is_none() {
            self.verification.check_local(context, &fetched, &self.name)?;
        }
        let mode = fetched.mode;
        let (shown, content) =
            (redact(&fetched.source.url), fetched.rendered(context, engine, &self.name)?);
        if let Some(signature) = &self.signature {
            self.verification.signers.check(context, signature, &content, &shown)?;
        }
        Ok((Some(content), mode))
    }
}

impl State for Managed {
    fn validate(&self, _: &Context) -> Result {
        if self.mode == Some(FileMode::Keep) && self.is_inline() {
            fail!("'mode: keep' needs a 'source'");
        }
        if self.signature.is_some() && self.source.is_empty() {
            fail!("'signature' needs a 'source'");
        }
        at_most_one(&[
            ("source", !self.source.is_empty()),
            ("contents", self.contents.is_some()),
            ("contents_pillar", self.contents_pillar.is_some()),
            ("contents_grains", self.contents_grains.is_some()),
        ])
    }

    fn takes(&self, argument: &str) -> bool {
        self.templating.takes(argument)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let is_directory = context.files().is_dir(&self.name);
        if is_directory && self.create {
            fail!("{} is a directory", self.name.display());
        }
        let links = Links::following(self.follow_symlinks);
        let needs_old = !self.create || !self.replace || self.source.iter().any(Source::is_remote);
        let old = if needs_old { context.files().existing(&self.name, links)? } else { None };
        let is_left_out = (old.is_none() || is_directory) && !self.create;
        let keeps_content = old.is_some() && !self.replace;
        // A pillar key or a grain that is missing is an error, even where it is not needed.
        if (is_left_out || keeps_content) && self.is_inline() {
            self.content(context, None)?;
        }
        if is_left_out {
            return Plan::unchanged(format_args!(
                "File {} is missing, and is not to be created",
                self.name.display()
            ));
        }
        let (content, source_mode) =
            if keeps_content { (None, None) } else { self.content(context, old.as_ref())? };
        let access = self.ownership.with(self.mode.and_then(|mode| mode.given(source_mode)));
        let write = Write::new(&self.name, content).with(context, &self.writing);
        self.cosmetic.plan(
            context,
            Write {
                access,
                links,
                makedirs: self.makedirs,
                dir_mode: self.dir_mode.map(|mode| mode.on(context)),
                ..write
            },
        )
    }
}
