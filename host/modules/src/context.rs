//! What the states of one run share, and what each state or function sees.

use std::sync::Arc;

use hostctl_lowstate::{Call, Request, Result, Returned, Settings, Tree};
use hostctl_system::System;
use hostctl_system::accounts::Accounts;
use hostctl_system::files::Files;
use hostctl_system::packages::Packages;
use hostctl_system::processes::{Processes, Program};
use hostctl_value::{Map, Value};

use crate::accumulators::Accumulators;

/// What the states of one run share. A function that is called alone gets a run with no chunks.
pub struct RunContext<'a> {
    pub tree: &'a dyn Tree,
    pub settings: &'a Settings,
    pub chunks: &'a [Map],
    pub system: System,
    pub(crate) accumulators: Accumulators,
}

impl<'a> RunContext<'a> {
    pub fn new(
        system: System,
        tree: &'a dyn Tree,
        settings: &'a Settings,
        chunks: &'a [Map],
    ) -> RunContext<'a> {
        RunContext { tree, settings, chunks, system, accumulators: Accumulators::default() }
    }

    /// The context of the chunk with this index, or of a function that is called alone.
    pub fn context(&self, chunk: Option<usize>) -> Context<'_> {
        Context {
            run: self,
            system: self.system.clone(),
            chunk,
            filled: None,
            extra: Map::new(),
            required: vec![],
            changed: vec![],
            is_preview: self.settings.test,
        }
    }
}

/// All that one state or function can reach: the machine, the site, and its place in the run.
#[derive(Clone)]
pub struct Context<'a> {
    pub run: &'a RunContext<'a>,
    /// The machine, with this state's `runas` and `umask`.
    pub system: System,
    pub chunk: Option<usize>,
    /// The chunk with its slots worked out, if it has any.
    pub filled: Option<Arc<Map>>,
    /// The arguments that the state takes beyond its struct.
    pub extra: Map,
    /// The chunks that the state requires.
    pub required: Vec<usize>,
    /// The watched chunks that have changed.
    pub changed: Vec<usize>,
    pub is_preview: bool,
}

impl Context<'_> {
    pub fn files(&self) -> &Files {
        &self.system.files
    }

    pub fn processes(&self) -> &Processes {
        &self.system.processes
    }

    pub fn accounts(&self) -> &Accounts {
        &self.system.accounts
    }

    /// Starts to build a command line.
    pub fn program(&self, name: impl Into<std::path::PathBuf>) -> Program<'_> {
        self.processes().program(name)
    }

    /// The package manager that the minion's `os_family` grain names.
    pub fn packages(&self) -> Result<Packages<'_>> {
        self.system.packages(&self.os_family()?)
    }

    /// The same context, whose programs run as hostctl's own user.
    pub fn without_runas(&self) -> Self {
        let mut context = self.clone();
        context.system.processes.runas = None;
        context
    }

    /// Asks the site. On a target, only what the table declares for this state is answered.
    pub fn ask(&self, request: Request) -> Result<Value> {
        self.run.tree.answer(self.chunk, request)
    }

    /// Calls a function that runs on the controller.
    pub fn call(&self, name: &str, positional: Vec<Value>, keywords: Map) -> Result<Value> {
        let call = Call { function: name.into(), positional, keywords };
        Ok(Returned::from_answer(self.ask(Request::Call { call })?).value)
    }

    /// The value at a path with colons in pillar.
    pub fn pillar(&self, path: &str) -> Result<Option<Value>> {
        Ok(self.ask(Request::Pillar { path: path.into() })?.one_or_many().first().cloned())
    }

    /// The value at a path with colons in the grains.
    pub fn grain(&self, path: &str) -> Result<Option<Value>> {
        Ok(self.ask(Request::Grain { path: path.into() })?.one_or_many().first().cloned())
    }

    pub fn os_family(&self) -> Result<String> {
        Ok(self.grain("os_family")?.unwrap_or_default().to_string())
    }

    /// An argument of this state, as it was written.
    pub fn given(&self, key: &str) -> Option<&Value> {
        self.arguments()?.get(key)
    }

    /// All the arguments of this state, as they were written.
    pub fn arguments(&self) -> Option<&Map> {
        self.filled.as_deref().or_else(|| Some(&self.run.chunks[self.chunk?]))
    }

    /// A setting, from the config, the grains or pillar. It must be in an [`Ask::Settings`].
    ///
    /// [`Ask::Settings`]: crate::Ask::Settings
    pub fn setting(&self, name: &str) -> Result<Option<Value>> {
        Ok(Some(self.ask(Request::Setting { name: name.into() })?).filter(Value::is_truthy))
    }

    /// Fails unless the machine has this program. Without it, Salt would not have the state either.
    pub fn require_program(&self, name: &str) -> Result {
        if !self.processes().has_program(name) {
            hostctl_lowstate::fail!("this machine has no '{name}' program");
        }
        Ok(())
    }
}
