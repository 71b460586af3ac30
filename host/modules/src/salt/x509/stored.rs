//! The file that holds a key, a request or a certificate.

use std::path::PathBuf;

use hostctl_lowstate::{Result, fail};
use hostctl_system::files::{Content, Links, Mode};
use hostctl_value::Map;

use super::pem::Block;
use crate::arguments::{arguments, choice};
use crate::context::Context;
use crate::plan::Plan;
use crate::salt::file::ownership::Ownership;
use crate::salt::file::write::{ParentMode, Write, WriteOptions};

choice!(Encoding { Pem = "pem", Der = "der" });

arguments! {
    /// The arguments that the `x509` states share with `file.managed`.
    pub struct StoredFile {
        name: PathBuf,
        encoding: Encoding = Encoding::Pem,
        mode: Option<Mode>,
        makedirs: bool,
        dir_mode: Option<ParentMode>,
        create: bool = true,
        follow_symlinks: bool = true,
    }
    with { ownership: Ownership, writing: WriteOptions }
}

impl StoredFile {
    /// The file's bytes. A link that is not to be followed counts as no file.
    pub fn current(&self, context: &Context) -> Result<Option<Vec<u8>>> {
        let is_replaced = !self.follow_symlinks && context.files().is_link(&self.name);
        if is_replaced { Ok(None) } else { context.files().read_regular(&self.name) }
    }

    /// The change of a file that is missing, or that holds something else.
    pub fn renewal(&self, exists: bool) -> Map {
        Map::from_iter([(
            if exists { "replaced" } else { "created" },
            self.name.display().to_string(),
        )])
    }

    pub fn encoded(&self, blocks: &[Block]) -> Vec<u8> {
        match self.encoding {
            Encoding::Pem => blocks.iter().map(Block::text).collect::<String>().into(),
            Encoding::Der => blocks.iter().flat_map(|block| block.bytes.clone()).collect(),
        }
    }

    pub fn write(
        &self,
        context: &Context,
        content: Option<Vec<u8>>,
        usual_mode: Option<Mode>,
    ) -> Write {
        let write =
            Write::new(&self.name, content.map(Content::Bytes)).with(context, &self.writing);
        Write {
            access: self.ownership.with(self.mode.or(usual_mode)),
            links: Links::following(self.follow_symlinks),
            makedirs: self.makedirs,
            dir_mode: self.dir_mode.map(|mode| mode.on(context)),
            ..write.showing(false)
        }
    }

    /// Plans to write what `make` gives, if there are `changes`. Otherwise only the owner and the
    /// mode are seen to.
    pub fn plan<'a>(
        &'a self,
        context: &'a Context,
        usual_mode: Option<Mode>,
        changes: Map,
        make: impl FnOnce() -> Result<Vec<Block>> + 'a,
    ) -> Result<Plan<'a>> {
        if !self.create && !context.files().exists(&self.name) {
            return Plan::unchanged(format_args!(
                "{} is missing, and is not to be created",
                self.name.display()
            ));
        }
        if changes.is_empty() {
            return self.write(context, None, usual_mode).plan(context);
        }
        Plan::change(self.name.display(), "written", changes, move |outcome| {
            let content = Some(self.encoded(&make()?));
            let written = self.write(context, content, usual_mode).plan(context)?.apply();
            if written.has_failed() {
                fail!("{}", written.comment);
            }
            // Salt reports the changes of the `file.managed` that writes the file.
            outcome.changes.extend(written.changes);
            Ok(())
        })
    }
}
