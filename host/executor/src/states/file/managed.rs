//! `file.managed`.

use std::path::PathBuf;

use hostctl_value::{Map, Value};

use super::write::Writing;
use super::{Write, accumulated_for};
use crate::Request;
use crate::arguments::{Argument, Mode, arguments, at_most_one, choice};
use crate::context::Context;
use crate::disk::{Content, Links, Ownership, Place};
use crate::failure::{Result, fail};
use crate::plan::{Plan, State};
use crate::sources::{Engine, Source, Verification};

/// Salt's own, which must not pass for variables of a template.
const UNSUPPORTED: &str = "attrs gnupghome ignore_comment_characters ignore_ordering \
    ignore_whitespace keyring selinux sig_backend signature signed_by_all signed_by_any \
    source_hash_sig win_deny_perms win_inheritance win_owner win_perms win_perms_reset";

choice!(Encoding { Utf8 = "utf-8", Plain = "utf8" });

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileMode {
    Given(Mode),
    /// That of the source.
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
    pub fn given(self, of_source: Option<Mode>) -> Option<Mode> {
        match self {
            FileMode::Given(mode) => Some(mode),
            FileMode::Keep => of_source,
        }
    }
}

arguments! {
    /// The tree reads `context` and `defaults` when it renders.
    pub struct Templating { template: Option<Engine>, _context: Map, _defaults: Map }
}

impl Templating {
    /// Any other argument is a variable of the template.
    pub fn takes(&self, argument: &str) -> bool {
        let is_template = self.template.is_some_and(|engine| engine != Engine::Plain);
        is_template && !UNSUPPORTED.split(' ').any(|name| name == argument)
    }
}

arguments! {
    pub struct Managed {
        name: PathBuf,
        source: Vec<Source>,
        contents: Option<Value>,
        contents_pillar: Option<Value>,
        contents_grains: Option<Value>,
        _contents_newline: bool = true,
        _contents_delimiter: Option<String>,
        allow_empty: bool = true,
        _encoding: Option<Encoding>,
        mode: Option<FileMode>,
        makedirs: bool,
        dir_mode: Option<Mode>,
        replace: bool = true,
        create: bool = true,
        follow_symlinks: bool = true,
    }
    with {
        ownership: Ownership,
        templating: Templating,
        verification: Verification,
        writing: Writing,
    }
    ignoring "encoding_errors"
}

impl Managed {
    fn is_inline(&self) -> bool {
        self.contents.is_some() || self.contents_pillar.is_some() || self.contents_grains.is_some()
    }

    /// With the mode of its source.
    fn content(
        &self,
        context: &Context,
        old: Option<&Place>,
    ) -> Result<(Option<Content>, Option<Mode>)> {
        if self.is_inline() {
            let accumulated = accumulated_for(context, &self.name);
            let bytes = match context.ask(Request::Contents { accumulated })? {
                Value::Bytes(bytes) => bytes,
                text => text.to_string().into(),
            };
            if bytes.is_empty() && !self.allow_empty {
                fail!("{} would be empty, and 'allow_empty' is false", self.name.display());
            }
            return Ok((Some(Content::Bytes(bytes)), None));
        }
        if self.source.is_empty() {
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
        let mode = fetched.mode;
        Ok((Some(fetched.rendered(context, engine, &self.name)?), mode))
    }
}

impl State for Managed {
    fn validate(&self, _: &Context) -> Result {
        if self.mode == Some(FileMode::Keep) && self.is_inline() {
            fail!("'mode: keep' needs a 'source'");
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
        let links = Links::following(self.follow_symlinks);
        let needs_old = !self.create || !self.replace || self.source.iter().any(Source::is_remote);
        let old = if needs_old { Place::existing(&self.name, links)? } else { None };
        if old.is_none() && !self.create {
            return Plan::settled(format_args!(
                "File {} is missing, and is not to be created",
                self.name.display()
            ));
        }
        let (content, source_mode) = if old.is_some() && !self.replace {
            (None, None)
        } else {
            self.content(context, old.as_ref())?
        };
        let access = self.ownership.with(self.mode.and_then(|mode| mode.given(source_mode)));
        let write = Write::new(&self.name, content).with(context, &self.writing);
        Write { access, links, makedirs: self.makedirs, dir_mode: self.dir_mode, ..write }
            .plan(context)
    }
}
