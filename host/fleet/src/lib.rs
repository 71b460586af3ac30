//! Compiles a site for every minion of an inventory, on every core, and gives the results in order.

mod changes;
mod check;
mod diff;
mod inventory;
mod mask;
mod public;

use std::sync::{Arc, mpsc};
use std::{io, thread};

pub use changes::{Change, ChangeKind};
pub use check::{Fault, Faults};
pub use diff::{Comparison, Group};
use hostctl_compiler::{Compile, Machine, Mine, Secrets, Site};
use hostctl_value::{Map, Value};
use inventory::Members;
pub use inventory::{Inventory, InventoryError};
pub use mask::Mask;
pub use public::PublicLines;

/// How many results a thread may be ahead of the one that takes them.
const LEAD: usize = 32;

/// An inventory, with the options that all its minions are compiled with.
pub struct Fleet {
    pub inventory: Inventory,
    /// A compound target, which leaves out the minions that it does not match.
    pub limit: Option<String>,
    pub pillar: Map,
    pub reuses: bool,
    pub machine: Machine,
    pub secrets: Secrets,
}

/// What became of one minion. `Failed` says why it could not be compiled at all.
pub enum MinionResult<T> {
    Done(T),
    Failed(String),
    LeftOut,
}

/// How many threads compile a fleet: one for each core.
pub fn threads() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

impl Fleet {
    fn compile<'a>(&self, site: &'a Site, index: usize) -> MinionResult<Compile<'a>> {
        let grains = match self.inventory.grains(self.inventory.id(index)) {
            Ok(grains) => grains,
            Err(cause) => return MinionResult::Failed(cause),
        };
        let compile =
            site.compile_for(self.inventory.id(index), grains.into(), self.pillar.clone());
        let mut compile = compile.given(self.secrets).reusing(self.reuses);
        compile.machine = self.machine.clone();
        let population = Arc::new(Members(self.inventory.clone(), self.machine.clone()));
        compile.mine = Mine::Of { population, has_own: true };
        match self
            .limit
            .as_ref()
            .map(|limit| compile.is_selected("compound", &Value::from(limit), false))
        {
            Some(Ok(Some(false))) => MinionResult::LeftOut,
            Some(Err(report)) => MinionResult::Failed(report.to_string()),
            _ => MinionResult::Done(compile),
        }
    }

    /// Does `work` for each minion in parallel, and gives the results to `take` in order. Both are
    /// given the minion's index. An error from `take` ends it all.
    pub fn each<T: Send>(
        &self,
        site: &Site,
        work: impl Fn(usize, &Compile) -> T + Sync,
        mut take: impl FnMut(usize, MinionResult<T>) -> io::Result<()>,
    ) -> io::Result<()> {
        let count = self.inventory.len();
        let result_for = &|index| match self.compile(site, index) {
            MinionResult::Done(compile) => MinionResult::Done(work(index, &compile)),
            MinionResult::Failed(cause) => MinionResult::Failed(cause),
            MinionResult::LeftOut => MinionResult::LeftOut,
        };
        let threads = threads().min(count);
        thread::scope(|scope| {
            let start = |first| {
                let (sender, receiver) = mpsc::sync_channel(LEAD);
                let run = move || {
                    (first..count)
                        .step_by(threads)
                        .try_for_each(|index| sender.send(result_for(index)).ok())
                };
                let thread = thread::Builder::new().stack_size(Site::stack_size(site.config()));
                thread.spawn_scoped(scope, run).map(|_| receiver)
            };
            let receivers = (0..threads).map(start).collect::<io::Result<Vec<_>>>()?;
            (0..count).try_for_each(|index| {
                take(index, receivers[index % threads].recv().map_err(io::Error::other)?)
            })
        })
    }
}
