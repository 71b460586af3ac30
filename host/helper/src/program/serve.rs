//! Serves hostctl's requests.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use hostctl_lowstate::{Failure, Fault, Progress, Request, Tree};
use hostctl_system::System;
use hostctl_value::{Map, Value};
use parking_lot::{Mutex, ReentrantMutex};

use crate::{Bounds, Completed, FromHelper, GREETING, ToHelper};

/// The bounds on hostctl's messages, which are loose because it is trusted and has its own limits.
const UNBOUNDED: Bounds = Bounds { bytes: usize::MAX, depth: 2000, values: usize::MAX };

/// Progress waits this long for a request to travel with. OpenSSH leaves Nagle's algorithm on,
/// which holds a second small write until the first is acknowledged.
const PROGRESS_DELAY: Duration = Duration::from_millis(30);

const STACK_SIZE: usize = 8 << 20;

#[derive(Default)]
struct Outbox(Mutex<Vec<u8>>);

impl Outbox {
    fn hold(&self, message: FromHelper) {
        self.0.lock().extend(crate::encode(message));
    }

    /// Writes the held messages. An error is ignored: if hostctl has gone, the input says so too.
    fn flush(&self) {
        let mut held = self.0.lock();
        while let Ok(count @ 1..) = rustix::io::write(io::stdout(), &held) {
            held.drain(..count);
        }
    }

    fn send(&self, message: FromHelper) {
        self.hold(message);
        self.flush();
    }
}

struct Server {
    /// Whoever holds this lock has the conversation. A request that is served while an answer is
    /// awaited may ask in its turn, on the same thread.
    inbox: ReentrantMutex<Receiver<ToHelper>>,
    outbox: Arc<Outbox>,
    is_interrupted: Arc<AtomicBool>,
    /// The machine, while its lock is held for a run that has not begun.
    locked: Mutex<Option<System>>,
}

/// Greets hostctl, and serves its requests until standard input closes.
pub fn until_closed() -> io::Result<()> {
    writeln!(io::stdout(), "{GREETING}")?;
    let (sender, inbox) = mpsc::channel();
    let (outbox, is_interrupted, locked) = Default::default();
    let server = Server { inbox: ReentrantMutex::new(inbox), outbox, is_interrupted, locked };
    let (outbox, is_interrupted) = (server.outbox.clone(), server.is_interrupted.clone());
    thread::spawn(move || {
        let input = &mut io::stdin().lock();
        while let Ok(message) = crate::read_length(input, UNBOUNDED)
            .and_then(|length| crate::read_body(input, length, UNBOUNDED))
        {
            match message {
                ToHelper::Interrupt => is_interrupted.store(true, Ordering::Relaxed),
                message => _ = sender.send(message),
            }
        }
        is_interrupted.store(true, Ordering::Relaxed);
    });
    thread::spawn(move || {
        loop {
            thread::sleep(PROGRESS_DELAY);
            outbox.flush();
        }
    });
    loop {
        let Ok(message) = server.inbox.lock().recv() else { return Ok(()) };
        server.serve(message);
    }
}

impl Server {
    fn serve(&self, message: ToHelper) {
        self.outbox.send(FromHelper::Done(self.result_of(message)));
    }

    fn result_of(&self, message: ToHelper) -> Result<Completed, Failure> {
        match message {
            ToHelper::Grains { opts, slow: true, .. } => Ok(Completed::Grains {
                detected: hostctl_system::slow_grains(&opts),
                stored: Map::new(),
            }),
            ToHelper::Grains { id, opts, slow: false } => {
                let id = id.unwrap_or_else(hostctl_system::fqdn);
                let stored = hostctl_modules::stored_grains(&System::local(None).files, &opts)?;
                Ok(Completed::Grains { detected: hostctl_system::quick_grains(&id, &opts), stored })
            }
            ToHelper::Apply { lowstate, settings } => {
                let system = self.locked.lock().take().unwrap_or_else(|| System::local(None));
                hostctl_executor::apply(system, &lowstate, self, &settings, self)
                    .map(Completed::Run)
            }
            ToHelper::Lock(settings) => {
                let system = System::local(None);
                system.files.lock_for_run(&settings)?;
                *self.locked.lock() = Some(system);
                Ok(Completed::Locked)
            }
            ToHelper::Call { call, settings } => {
                hostctl_modules::dispatch::call_here(self, &settings, call).map(Completed::Call)
            }
            ToHelper::Perform(operation, settings) => {
                Ok(Completed::Performed(hostctl_modules::operations::perform(operation, &settings)))
            }
            ToHelper::Answer(_) | ToHelper::Interrupt => Err(Failure::new("nothing was asked")),
        }
    }
}

impl Tree for Server {
    fn stack_size(&self) -> usize {
        STACK_SIZE
    }

    fn answer(&self, chunk: Option<usize>, request: Request) -> Result<Value, Failure> {
        let inbox = self.inbox.lock();
        self.outbox.send(FromHelper::Ask { chunk, request });
        loop {
            match inbox.recv().map_err(|_| Failure::new("hostctl has gone"))? {
                ToHelper::Answer(answer) => return answer,
                other => self.serve(other),
            }
        }
    }
}

impl Progress for Server {
    fn warn(&self, fault: Fault) {
        let _lock = self.inbox.lock();
        self.outbox.hold(FromHelper::Warn(fault));
    }

    fn starting(&self, step: usize, _: usize, _: &Map) {
        let _lock = self.inbox.lock();
        self.outbox.hold(FromHelper::Starting(step));
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }
}
