use std::cell::Cell;

use hostctl_value::{cbor, outline};

use crate::{Diagnostic, Document, Map, Origin, Value};

/// One of the minion's three maps of data, for [`Host::lookup`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    Grains,
    Pillar,
    Opts,
}

/// What [`Host::render`] is to render.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    Text(&'a str),
    /// A path in the render's root.
    File(&'a str),
}

/// What [`Host::entries`] found at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Folder,
    LinkedFolder,
    /// A link that leaves the root, a device, or a folder that cannot be read.
    Unreadable,
}

/// All that a plugin can reach without a grant. `guest-sdk/wit/plugin.wit` states the rules of each
/// call.
pub trait Host {
    /// A file's content, or `None` if there is no such file. Without an `environment`, the render's
    /// own is used.
    fn read_file(
        &self,
        environment: Option<&str>,
        path: &str,
    ) -> Result<Option<Vec<u8>>, Diagnostic>;

    /// The sorted paths of all files that start with `prefix`.
    fn paths(&self, environment: Option<&str>, prefix: &str) -> Result<Vec<String>, Diagnostic>;

    /// As [`Host::paths`], with folders and with what cannot be read.
    fn entries(
        &self,
        environment: Option<&str>,
        prefix: &str,
    ) -> Result<Vec<(String, EntryKind)>, Diagnostic>;

    /// The value under a path of keys. The empty path gives the whole table.
    fn lookup(&self, table: Table, path: &[&str]) -> Option<Value>;

    /// The keys under a path of the pillar, without their values. See [`outline`].
    fn pillar_outline(&self, path: &[&str]) -> Option<Value> {
        let encoded = outline::encode(&self.lookup(Table::Pillar, path)?);
        cbor::decode(&encoded, usize::MAX, usize::MAX).ok()
    }

    /// Whether the render's root is the state tree, and not a pillar's.
    fn sees_states(&self) -> bool {
        true
    }

    /// The data of a YAML text that many renders load. Only built-in plugins get any.
    fn parsed_yaml(&self, _text: &str) -> Option<Value> {
        None
    }

    /// The tree of a template that many renders load. Only built-in plugins get one.
    fn parsed_template(&self, _source: Source<'_>, _options: &Map) -> Option<Value> {
        None
    }

    /// Calls an execution function, such as `match.compound`. One that reaches the machine needs
    /// `allow` among the plugin's grants.
    fn call(&self, name: &str, arguments: Vec<Value>, keywords: Map) -> Result<Value, Diagnostic>;

    /// Whether [`Host::call`] has a function or a module of this name.
    fn has_function(&self, _name: &str) -> Result<bool, Diagnostic> {
        Ok(false)
    }

    /// The names of the modules that the root's own `_modules` may define.
    fn tree_modules(&self) -> Result<Vec<String>, Diagnostic> {
        Ok(vec![])
    }

    /// Whether one of those modules has this function. It runs Python to find out.
    fn tree_defines(&self, _function: &str) -> Result<bool, Diagnostic> {
        Ok(false)
    }

    /// Renders `source` through a pipeline such as `jinja|yaml`, unless its own `#!` line names
    /// another. `context` has the template's variables.
    fn render(
        &self,
        pipeline: &str,
        environment: Option<&str>,
        source: Source<'_>,
        context: &Map,
    ) -> Result<Document, Diagnostic>;

    /// The origin that an earlier stage gave for this byte of the input.
    fn origin_of(&self, input_byte: usize) -> Option<Origin>;
}

thread_local! {
    pub(crate) static PROGRESS: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Says how far into its input the plugin is. If it panics, the error points there.
pub fn note_progress(input_byte: usize) {
    PROGRESS.set(Some(input_byte));
}
