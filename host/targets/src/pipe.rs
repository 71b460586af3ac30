//! A program's standard streams, on which no read or write can block hostctl or fill its memory.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hostctl_helper::{Bounds, FrameError, FromHelper, GREETING};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{Result, TargetError, Timeouts, printable, unreachable};

/// How many bytes a login script may print before the helper starts.
const MAX_PREAMBLE: u64 = 64 << 10;
const KEPT_ERRORS: usize = 4096;

/// How long a program has to end once its input has.
const GRACE: Duration = Duration::from_secs(2);

/// What comes from a program's output: lines of text up to its greeting, and then messages.
pub enum Event {
    Text(String),
    /// A message of this many bytes has begun.
    Begun(usize),
    Message(FromHelper),
    Broken(FrameError),
}

/// A running program whose standard streams are served by threads.
pub struct Pipe {
    child: Mutex<Child>,
    input: Mutex<Option<Sender<Vec<u8>>>>,
    events: Mutex<Receiver<Event>>,
    errors: Arc<Mutex<Vec<u8>>>,
    error_reader: JoinHandle<()>,
}

fn read_events(output: impl Read, bounds: Bounds, events: &SyncSender<Event>) -> FrameError {
    let mut output = BufReader::new(output);
    let mut has_greeted = false;
    for line in (&mut output).take(MAX_PREAMBLE).split(b'\n').map_while(io::Result::ok) {
        has_greeted = line == GREETING.as_bytes();
        _ = events.send(Event::Text(String::from_utf8_lossy(&line).into()));
        if has_greeted {
            break;
        }
    }
    let mut next = || {
        let length = hostctl_helper::read_length(&mut output, bounds)?;
        if !has_greeted {
            return Err(FrameError::Garbled);
        }
        _ = events.send(Event::Begun(length));
        let message = hostctl_helper::read_body(&mut output, length, bounds)?;
        events.send(Event::Message(message)).map_err(|_| FrameError::Garbled)
    };
    loop {
        if let Err(error) = next() {
            return error;
        }
    }
}

impl Pipe {
    /// Starts a program in a process group of its own, so that the terminal's interrupt reaches
    /// only hostctl.
    pub fn open(mut command: Command, bounds: Bounds) -> Result<Pipe> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.process_group(0).spawn().map_err(|cause| {
            unreachable(format!("cannot run {}: {cause}", command.get_program().display()))
        })?;
        let streams = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) = streams else {
            unreachable!("all three are piped")
        };
        let (input, waiting) = mpsc::channel::<Vec<u8>>();
        thread::spawn(move || waiting.into_iter().try_for_each(|bytes| stdin.write_all(&bytes)));
        let (sender, events) = mpsc::sync_channel(2);
        thread::spawn(move || _ = sender.send(Event::Broken(read_events(stdout, bounds, &sender))));
        let errors = Arc::new(Mutex::new(Vec::new()));
        let kept = errors.clone();
        let error_reader = thread::spawn(move || {
            let mut buffer = [0; KEPT_ERRORS];
            while let Ok(count @ 1..) = stderr.read(&mut buffer) {
                let mut kept = kept.lock();
                let excess = (kept.len() + count).saturating_sub(KEPT_ERRORS);
                kept.drain(..excess);
                kept.extend(&buffer[..count]);
            }
        });
        let (child, input, events) = (child.into(), Some(input).into(), events.into());
        Ok(Pipe { child, input, events, errors, error_reader })
    }

    pub fn send(&self, bytes: Vec<u8>) {
        _ = self.input.lock().as_ref().map(|input| input.send(bytes));
    }

    /// The next event, or `None` if none came within `wait`.
    pub fn next(&self, wait: Duration) -> Option<Event> {
        match self.events.lock().recv_timeout(wait) {
            Err(RecvTimeoutError::Disconnected) => {
                Some(Event::Broken(io::Error::from(io::ErrorKind::BrokenPipe).into()))
            }
            event => event.ok(),
        }
    }

    /// Waits for the helper's first line. `hear` is given each line before it.
    pub fn await_greeting(
        self,
        timeouts: Timeouts,
        mut hear: impl FnMut(&Pipe, &str) -> Result,
    ) -> Result<Pipe> {
        let (limit, start) = (timeouts.to_answer(), Instant::now());
        loop {
            match self.next(limit.saturating_sub(start.elapsed())) {
                Some(Event::Text(text)) if text == GREETING => return Ok(self),
                Some(Event::Text(text)) if text.starts_with("hostctl-helper ") => {
                    let found = printable(&text);
                    return Err(unreachable(format!("it runs {found}, and not {GREETING}")));
                }
                Some(Event::Text(text)) => hear(&self, &text)?,
                Some(Event::Broken(FrameError::Closed(_))) => {
                    let said = self.stderr_tail();
                    let silent = "the helper did not start".into();
                    return Err(unreachable(if said.is_empty() { silent } else { said }));
                }
                Some(_) => return Err(TargetError::Garbage("text without end".into())),
                None if Some(limit) == timeouts.overall => {
                    return Err(TargetError::TimedOut(limit));
                }
                None => return Err(TargetError::Silent(limit)),
            }
        }
    }

    /// The end of the program's standard error, once it has closed its output.
    pub fn stderr_tail(&self) -> String {
        wait_until(GRACE, || self.error_reader.is_finished());
        printable(&String::from_utf8_lossy(&self.errors.lock()))
    }

    /// Closes the program's input, which lets the helper finish the state that it is in.
    pub fn hang_up(&self) {
        self.input.lock().take();
    }

    /// Hangs up, and kills the program's process group if it has not ended within `grace`.
    pub fn finish(&self, grace: Duration) {
        self.hang_up();
        let mut child = self.child.lock();
        if !wait_until(grace, || !matches!(child.try_wait(), Ok(None))) {
            _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            _ = child.wait();
        }
    }
}

fn wait_until(limit: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() >= limit {
            return false;
        }
        thread::sleep(Duration::from_millis(1));
    }
    true
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.finish(GRACE);
    }
}
