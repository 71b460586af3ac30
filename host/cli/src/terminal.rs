//! Shows work on stderr while it goes on, and notices an interrupt.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use hostctl_conductor::{Observer, Verdict};
use hostctl_system::processes::end_programs_and;
use parking_lot::{Mutex, MutexGuard};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::output;

/// A longer line of progress could wrap, and then not be erased.
const PROGRESS_WIDTH: usize = 78;

pub struct Terminal {
    shows_progress: bool,
    board: Mutex<Board>,
    handlers: Once,
    is_interrupted: Arc<AtomicBool>,
}

#[derive(Default)]
struct Board {
    /// What each machine is doing.
    doing: BTreeMap<Option<String>, String>,
    verdicts: BTreeMap<Verdict, Vec<String>>,
}

impl Terminal {
    pub fn new() -> Terminal {
        let (board, is_interrupted) = Default::default();
        // Lines of the log would run into the line of progress.
        let shows_progress = io::stderr().is_terminal() && !tracing::enabled!(tracing::Level::INFO);
        Terminal { shows_progress, board, handlers: Once::new(), is_interrupted }
    }

    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock()
    }

    /// Writes `line`, if there is one, above the line of progress.
    fn draw(&self, board: &Board, line: Option<String>) {
        let mut text = String::from(if self.shows_progress { "\r\x1b[K" } else { "" });
        text.extend(line.map(|line| line + "\n"));
        if self.shows_progress {
            let hosts =
                board.doing.iter().filter_map(|(host, doing)| Some((host.as_ref()?, doing)));
            let hosts: Vec<_> = hosts.collect();
            let progress = match hosts[..] {
                [] => board.doing.values().cloned().collect(),
                [(host, doing)] => format!("{host} {doing}"),
                _ => {
                    let count =
                        |doing: &str| doing.split(' ').next().unwrap_or_default().to_owned();
                    hosts.iter().map(|(host, doing)| format!("{host} {}  ", count(doing))).collect()
                }
            };
            text.extend(output::harmless(&progress).chars().take(PROGRESS_WIDTH));
        }
        _ = io::stderr().write_all(text.as_bytes());
    }

    /// Each host that anything went wrong with, by what did.
    pub fn sum_up(&self) {
        let board = self.board();
        for (verdict, hosts) in board.verdicts.range(Verdict::Failed..) {
            self.draw(&board, Some(output::harmless(&format!("{verdict}: {}", hosts.join(", ")))));
        }
    }
}

impl Observer for Terminal {
    fn warn(&self, host: Option<&str>, message: &str) {
        let host = host.map(|host| format!("{}: ", output::harmless(host))).unwrap_or_default();
        let board = self.board();
        self.draw(&Board::default(), None);
        tracing::warn!("{host}{message}");
        self.draw(&board, None);
    }

    fn progress(&self, host: Option<&str>, doing: Option<&str>) {
        if self.shows_progress {
            let (mut board, host) = (self.board(), host.map(String::from));
            match doing {
                Some(doing) => board.doing.insert(host, doing.into()),
                None => board.doing.remove(&host),
            };
            self.draw(&board, None);
        }
    }

    fn ended(&self, host: &str, verdict: Verdict) {
        let mut board = self.board();
        let hosts = board.verdicts.entry(verdict).or_default();
        if let Err(place) = hosts.binary_search(&host.into()) {
            hosts.insert(place, host.into());
        }
        self.draw(&board, Some(output::harmless(&format!("[{host}] {verdict}"))));
    }

    fn defer_interrupts(&self) {
        self.handlers.call_once(|| {
            let Ok(mut signals) = Signals::new([SIGINT, SIGTERM, SIGHUP]) else { return };
            let is_interrupted = self.is_interrupted.clone();
            std::thread::spawn(move || {
                for signal in &mut signals {
                    // The first signal lets the state in hand finish, and the second does not.
                    if is_interrupted.swap(true, Ordering::Relaxed) {
                        end_programs_and(|| _ = emulate_default_handler(signal));
                    }
                }
            });
        });
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }
}
