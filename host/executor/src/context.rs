//! What the states of one run share, and what each one sees.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use hostctl_value::{Map, Value};
use parking_lot::Mutex;

use crate::accounts::Accounts;
use crate::failure::Result;
use crate::journal::Journal;
use crate::states::{Accumulated, PackageCache};
use crate::{Call, Request, Tree};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Only preview.
    pub test: bool,
    /// Wait for another run to end, where the default is to fail.
    pub queue: bool,
    /// Let states reach other machines, and take no lock.
    pub is_orchestration: bool,
    /// The minion's `opts`.
    pub opts: Map,
}

impl Settings {
    pub(crate) fn path(&self, key: &str, default: &str) -> PathBuf {
        self.opts.text(key).unwrap_or(default).into()
    }
}

/// The only portable way to read it is to set it, which two threads must not do at once.
static UMASK: LazyLock<u32> = LazyLock::new(|| {
    let umask = rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
    rustix::process::umask(umask);
    umask.as_raw_mode() as _
});

pub struct Machine<'a> {
    pub tree: &'a dyn Tree,
    pub settings: &'a Settings,
    pub chunks: &'a [Map],
    pub journal: Journal,
    pub accounts: Accounts,
    pub packages: PackageCache,
    /// By file name.
    pub accumulated: Mutex<HashMap<PathBuf, Vec<Accumulated>>>,
    umask: u32,
}

impl<'a> Machine<'a> {
    pub fn new(tree: &'a dyn Tree, settings: &'a Settings, chunks: &'a [Map]) -> Machine<'a> {
        Machine {
            tree,
            settings,
            chunks,
            journal: Journal::default(),
            accounts: Accounts::default(),
            packages: PackageCache::default(),
            accumulated: Mutex::default(),
            umask: *UMASK,
        }
    }

    /// A program has run that may have changed anything.
    pub fn forget(&self) {
        self.accounts.forget();
        self.packages.forget();
    }

    pub fn context(&self, chunk: Option<usize>) -> Context<'_> {
        Context {
            machine: self,
            chunk,
            extra: Map::new(),
            required: vec![],
            changed: vec![],
            runas: None,
            umask: self.umask,
            is_preview: self.settings.test,
        }
    }
}

#[derive(Clone)]
pub struct Context<'a> {
    pub machine: &'a Machine<'a>,
    pub chunk: Option<usize>,
    /// The arguments that the state takes beyond its struct.
    pub extra: Map,
    /// The chunks that it requires.
    pub required: Vec<usize>,
    /// The watched chunks that have changed.
    pub changed: Vec<usize>,
    pub runas: Option<String>,
    /// Applied by hand, since parallel states share the process's.
    pub umask: u32,
    pub is_preview: bool,
}

impl Context<'_> {
    pub fn ask(&self, request: Request) -> Result<Value> {
        self.machine.tree.answer(self.chunk, request)
    }

    pub fn call(&self, name: &str, positional: Vec<Value>, keywords: Map) -> Result<Value> {
        self.ask(Request::Call { call: Call { function: name.into(), positional, keywords } })
    }

    pub fn pillar(&self, path: &str) -> Result<Option<Value>> {
        Ok(self.ask(Request::Pillar { path: path.into() })?.one_or_many().first().cloned())
    }

    pub fn grain(&self, path: &str) -> Result<Option<Value>> {
        Ok(self.ask(Request::Grain { path: path.into() })?.one_or_many().first().cloned())
    }

    pub fn os_family(&self) -> Result<String> {
        Ok(self.grain("os_family")?.unwrap_or_default().to_string())
    }

    /// An argument of this state, as it was written.
    pub fn given(&self, key: &str) -> Option<&Value> {
        self.machine.chunks[self.chunk?].get(key)
    }
}
