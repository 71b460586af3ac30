//! Compiles a site for every minion of an inventory, on every core, and gives the results in order.

mod check;
mod diff;
mod inventory;
mod mask;

use std::sync::mpsc;
use std::{io, thread};

pub use check::{Fault, Faults};
pub use diff::{Change, ChangeKind, Comparison, Group};
use hostctl_compiler::{Compile, Machine, Site};
use hostctl_value::{Map, Value};
pub use inventory::{Inventory, InventoryError};
pub use mask::Mask;

/// How many results a thread may be ahead of the one that takes them.
const LEAD: usize = 32;

pub struct Fleet {
    pub inventory: Inventory,
    /// A compound target.
    pub limit: Option<String>,
    pub pillar: Map,
    pub reuses: bool,
    pub machine: Machine,
}

/// What became of one minion. An error says why it could not be compiled at all.
pub enum Turn<T> {
    Done(T),
    Failed(String),
    LeftOut,
}

pub fn threads() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

impl Fleet {
    fn compile<'a>(&self, site: &'a Site, index: usize) -> Turn<Compile<'a>> {
        let grains = match self.inventory.grains(index) {
            Ok(grains) => grains,
            Err(cause) => return Turn::Failed(cause),
        };
        let compile =
            site.compile_for(self.inventory.id(index), grains.into(), self.pillar.clone());
        let mut compile = compile.reusing(self.reuses);
        compile.machine = self.machine.clone();
        match self
            .limit
            .as_ref()
            .map(|limit| compile.is_selected("compound", &Value::from(limit), false))
        {
            Some(Ok(Some(false))) => Turn::LeftOut,
            Some(Err(report)) => Turn::Failed(report.to_string()),
            _ => Turn::Done(compile),
        }
    }

    /// `work` and `take` are given the minion's index. An error of `take` ends it all.
    pub fn each<T: Send>(
        &self,
        site: &Site,
        work: impl Fn(usize, &Compile) -> T + Sync,
        mut take: impl FnMut(usize, Turn<T>) -> io::Result<()>,
    ) -> io::Result<()> {
        let count = self.inventory.len();
        let turn = &|index| match self.compile(site, index) {
            Turn::Done(compile) => Turn::Done(work(index, &compile)),
            Turn::Failed(cause) => Turn::Failed(cause),
            Turn::LeftOut => Turn::LeftOut,
        };
        let threads = threads().min(count);
        thread::scope(|scope| {
            let start = |first| {
                let (sender, receiver) = mpsc::sync_channel(LEAD);
                let run = move || {
                    (first..count)
                        .step_by(threads)
                        .try_for_each(|index| sender.send(turn(index)).ok())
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
