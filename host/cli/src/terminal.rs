//! Shows work on stderr while it goes on, and notices an interrupt.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use hostctl_conductor::{Observer, Progress, Verdict};
use hostctl_system::processes::end_programs_and;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::output;

const INTERRUPTS: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];

pub struct Terminal {
    board: MultiProgress,
    /// A line for each machine that is running states.
    bars: Mutex<BTreeMap<Option<String>, ProgressBar>>,
    verdicts: Mutex<BTreeMap<Verdict, Vec<String>>>,
    handlers: Once,
    is_interrupted: Arc<AtomicBool>,
}

impl Terminal {
    pub fn new() -> Terminal {
        let (board, bars, verdicts, is_interrupted): (MultiProgress, _, _, _) = Default::default();
        // Lines of the log would run into the bars.
        if tracing::enabled!(tracing::Level::INFO) {
            board.set_draw_target(ProgressDrawTarget::hidden());
        }
        Terminal { board, bars, verdicts, handlers: Once::new(), is_interrupted }
    }

    fn add_bar(&self, host: Option<&str>) -> ProgressBar {
        let style = ProgressStyle::with_template("{bar:20} {pos}/{len} {prefix}{wide_msg}");
        let bar = ProgressBar::hidden()
            .with_style(style.expect("the template is valid"))
            .with_prefix(prefix_of(host))
            .with_finish(ProgressFinish::AndClear);
        self.board.add(bar)
    }

    /// Writes a line above the bars.
    fn say(&self, line: &str) {
        self.board.suspend(|| _ = writeln!(io::stderr(), "{}", output::harmless(line)));
    }

    /// Each host that anything went wrong with, by what did.
    pub fn sum_up(&self) {
        for (verdict, hosts) in self.verdicts.lock().range(Verdict::Failed..) {
            self.say(&format!("{verdict}: {}", hosts.join(", ")));
        }
    }
}

fn prefix_of(host: Option<&str>) -> String {
    host.map(|host| format!("{}: ", output::harmless(host))).unwrap_or_default()
}

impl Observer for Terminal {
    fn warn(&self, host: Option<&str>, message: &str) {
        self.board.suspend(|| tracing::warn!("{}{message}", prefix_of(host)));
    }

    fn progress(&self, host: Option<&str>, progress: Option<Progress>) {
        if self.board.is_hidden() {
            return;
        }
        let (mut bars, key) = (self.bars.lock(), host.map(String::from));
        let Some(Progress { done, total, state }) = progress else {
            return drop(bars.remove(&key));
        };
        let bar = bars.entry(key).or_insert_with(|| self.add_bar(host));
        bar.set_message(output::harmless(&state));
        bar.update(|shown| {
            shown.set_len(total as u64);
            shown.set_pos(done as u64);
        });
        // A slow state may follow quick ones, whose updates have used up the bar's rate.
        bar.force_draw();
    }

    fn ended(&self, host: &str, verdict: Verdict) {
        let mut verdicts = self.verdicts.lock();
        let hosts = verdicts.entry(verdict).or_default();
        if let Err(place) = hosts.binary_search(&host.into()) {
            hosts.insert(place, host.into());
        }
        self.say(&format!("[{host}] {verdict}"));
    }

    fn defer_interrupts(&self) {
        self.handlers.call_once(|| {
            let Ok(mut signals) = Signals::new(INTERRUPTS) else { return };
            // The handler itself sets the flag. On a busy machine, a thread would wake a state too late.
            for signal in INTERRUPTS {
                _ = signal_hook::flag::register(signal, self.is_interrupted.clone());
            }
            std::thread::spawn(move || {
                // The first signal lets the state in hand finish, and the second does not.
                for signal in signals.forever().skip(1) {
                    end_programs_and(|| _ = emulate_default_handler(signal));
                }
            });
        });
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }
}
