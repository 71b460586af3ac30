//! The threads that keep a run's instances of modules. An instance cannot leave its thread, and a
//! run's states come from many.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use hostctl_lowstate::{Failure, failure};
use hostctl_roots::{Root, States};
use hostctl_sandbox::{
    Instances, Minion, Outcome, Problem, Render, RenderOptions, RunRequest, Sandbox,
};
use hostctl_value::Value;
use parking_lot::ReentrantMutex;

use crate::Site;
use crate::functions::HostFunctions;

/// All that one call of a module needs of its session, which is free again while the call goes on.
pub struct PluginWork {
    pub(crate) sandbox: Sandbox,
    pub(crate) root: Root<States>,
    pub(crate) minion: Minion,
    pub(crate) functions: HostFunctions,
    pub(crate) synced: Vec<String>,
}

impl PluginWork {
    /// Takes this state function from Salt, as if `prefer_salt` named it.
    pub fn prefer_salts_state(&mut self, function: String) {
        self.functions.salts_state = Some(function);
    }
}

/// What a call of a module gives.
pub type Rendered = Result<Outcome, Problem>;

type Task = Box<dyn FnOnce(&Rc<Instances>) + Send>;

/// What a worker tells the thread that is waiting for it.
enum Event {
    Ask(RunRequest, Sender<Result<Value, Failure>>),
    Done(Box<Rendered>),
}

/// One run's workers. Calls take turns at the first, so that they share `__context__`. A call that is
/// made on behalf of another goes to the next.
#[derive(Default)]
pub struct Workers(ReentrantMutex<Stack>);

#[derive(Default)]
struct Stack {
    workers: RefCell<Vec<(Sender<Task>, JoinHandle<()>)>>,
    busy: Cell<usize>,
}

impl Workers {
    /// Gives `call` a render that has the whole target. `serve` answers what it asks of the run.
    pub fn run(
        &self,
        work: PluginWork,
        serve: impl Fn(RunRequest) -> Result<Value, Failure>,
        call: impl FnOnce(Render) -> Rendered + Send + 'static,
    ) -> Rendered {
        let stack = self.0.lock();
        let worker = stack.next(&work)?;
        let (events, inbox) = mpsc::channel();
        let task = move |instances: &Rc<Instances>| {
            let PluginWork { sandbox, root, minion, mut functions, synced } = work;
            let asking = events.clone();
            functions.run = Some(Box::new(move |request| {
                let (reply, answer) = mpsc::channel();
                _ = asking.send(Event::Ask(request, reply));
                answer.recv().map_err(|_| failure!("the state has ended"))?
            }));
            let options =
                RenderOptions { synced: &synced, run: Some(instances), ..RenderOptions::default() };
            let outcome = call(Render::new(&sandbox, &root, minion, Box::new(functions), options));
            _ = events.send(Event::Done(outcome.into()));
        };
        _ = worker.send(Box::new(task));
        stack.busy.update(|busy| busy + 1);
        let outcome = loop {
            match inbox.recv() {
                Ok(Event::Ask(request, reply)) => _ = reply.send(serve(request)),
                Ok(Event::Done(outcome)) => break *outcome,
                Err(_) => break Err(Problem::new("the plugin's thread has crashed")),
            }
        };
        stack.busy.update(|busy| busy - 1);
        outcome
    }
}

impl Stack {
    /// The first worker that is not busy, which is started if need be.
    fn next(&self, work: &PluginWork) -> Result<Sender<Task>, Problem> {
        let (config, mut workers) = (&work.functions.config, self.workers.borrow_mut());
        let limit = config.limits.nesting;
        if self.busy.get() >= limit {
            return Err(Problem::new(format!(
                "calls of states nest more than {limit} deep (limits.nesting)"
            )));
        }
        if workers.len() == self.busy.get() {
            let (tasks, inbox) = mpsc::channel::<Task>();
            let thread =
                thread::Builder::new().stack_size(Site::stack_size(config)).spawn(move || {
                    let instances = Rc::default();
                    inbox.into_iter().for_each(|task| task(&instances));
                });
            workers.push((tasks, thread.map_err(Problem::new)?));
        }
        Ok(workers[self.busy.get()].0.clone())
    }
}

/// An instance closes its handles as it ends, which must not overlap the connection's next use.
impl Drop for Stack {
    fn drop(&mut self) {
        for (tasks, thread) in self.workers.take() {
            drop(tasks);
            _ = thread.join();
        }
    }
}
