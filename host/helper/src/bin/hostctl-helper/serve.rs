//! Carries out hostctl's orders.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use hostctl_executor::{Call, Failure, Fault, Progress, Request, RunError, Tree};
use hostctl_helper::{Applied, Bounds, GREETING, Message, Order, Wire};
use hostctl_machine::Arguments;
use hostctl_value::{Map, Value};
use parking_lot::Mutex;

/// hostctl is trusted, and has its own limits.
const UNBOUNDED: Bounds = Bounds { bytes: usize::MAX, depth: 2000, values: usize::MAX };

/// Progress waits this long for a request to travel with. OpenSSH leaves Nagle's algorithm on, which
/// holds a second small write until the first is acknowledged.
const PROGRESS_DELAY: Duration = Duration::from_millis(30);

const STACK_SIZE: usize = 8 << 20;

#[derive(Default)]
struct Outbox(Mutex<Vec<u8>>);

impl Outbox {
    fn hold(&self, message: Message) {
        self.0.lock().extend(hostctl_helper::encode(message));
    }

    /// If hostctl has gone, the input says so too.
    fn flush(&self) {
        let mut held = self.0.lock();
        while let Ok(count @ 1..) = rustix::io::write(io::stdout(), &held) {
            held.drain(..count);
        }
    }

    fn send(&self, message: Message) {
        self.hold(message);
        self.flush();
    }
}

struct Server {
    /// Whoever holds it has the conversation.
    orders: Mutex<Receiver<Order>>,
    outbox: Arc<Outbox>,
    is_interrupted: Arc<AtomicBool>,
}

pub fn until_closed() -> io::Result<()> {
    writeln!(io::stdout(), "{GREETING}")?;
    let (sender, orders) = mpsc::channel();
    let (outbox, is_interrupted) = Default::default();
    let server = Server { orders: Mutex::new(orders), outbox, is_interrupted };
    let (outbox, is_interrupted) = (server.outbox.clone(), server.is_interrupted.clone());
    thread::spawn(move || {
        let input = &mut io::stdin().lock();
        while let Ok(order) = hostctl_helper::read_length(input, UNBOUNDED)
            .and_then(|length| hostctl_helper::read_body(input, length, UNBOUNDED))
        {
            match order {
                Order::Interrupt {} => is_interrupted.store(true, Ordering::Relaxed),
                order => _ = sender.send(order),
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
        let Ok(order) = server.orders.lock().recv() else { return Ok(()) };
        server.carry_out(order);
    }
}

impl Server {
    fn carry_out(&self, order: Order) {
        let result = self.result_of(order).map_err(|failure| failure.0);
        self.outbox.send(Message::Done { result });
    }

    fn result_of(&self, order: Order) -> Result<Value, Failure> {
        match order {
            Order::Grains { opts, slow: true, .. } => {
                Ok(hostctl_machine::slow_grains(&opts).into())
            }
            Order::Grains { id, opts, slow: false } => {
                let id = id.unwrap_or_else(hostctl_machine::fqdn);
                let mut grains = hostctl_machine::quick_grains(&id, &opts);
                grains.extend(hostctl_executor::stored_grains(&opts)?);
                Ok(grains.into())
            }
            Order::Probe { call: Call { function, positional, keywords }, time, size } => {
                let function = hostctl_machine::function(&function);
                let function = function.ok_or_else(|| Failure::new("there is no such probe"))?;
                Ok(function(Arguments {
                    positional,
                    keywords,
                    time_limit: time,
                    size_limit: size,
                })?)
            }
            Order::Apply { lowstate, settings } => {
                match hostctl_executor::apply(&lowstate, self, &settings, self) {
                    Ok(run) => {
                        Ok(Applied::Ran { states: run.states, not_started: run.not_started }.pack())
                    }
                    Err(RunError::Faults(faults)) => Ok(Applied::Refused { faults }.pack()),
                    Err(RunError::Locked(failure)) => Err(failure),
                }
            }
            Order::Call { call, settings } => {
                let called = hostctl_executor::call(self, &settings, call)?;
                let called = called.ok_or_else(|| Failure::new("there is no such function"))?;
                Ok((called.value, called.status).pack())
            }
            Order::Answer { .. } | Order::Interrupt {} => Err(Failure::new("nothing was asked")),
        }
    }
}

impl Tree for Server {
    fn stack_size(&self) -> usize {
        STACK_SIZE
    }

    fn answer(&self, chunk: Option<usize>, request: Request) -> Result<Value, Failure> {
        let orders = self.orders.lock();
        self.outbox.send(Message::Ask { chunk, request });
        loop {
            match orders.recv().map_err(|_| Failure::new("hostctl has gone"))? {
                Order::Answer { answer } => return answer.map_err(Failure),
                other => self.carry_out(other),
            }
        }
    }
}

impl Progress for Server {
    fn warn(&self, fault: Fault) {
        let _turn = self.orders.lock();
        self.outbox.hold(Message::Warn { fault });
    }

    fn starting(&self, step: usize, _: usize, _: &Map) {
        let _turn = self.orders.lock();
        self.outbox.hold(Message::Starting { step });
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }
}
