//! `hostctl exec`, which stands in for `salt`.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use hostctl_api::{Datum, NewJob, Operator, Outcome, Published, Return};
use hostctl_conductor::Batch;
use parking_lot::Mutex;

use super::printer::Printer;
use super::{Reach, invocation, print_now};
use crate::output::{self, Format, Reply};
use crate::view::ViewOptions;

/// Salt's exit status when the target selects no minion.
const NO_MINION: u8 = 2;
/// Each minion of a batch has a thread and a connection.
const MAX_BATCH: usize = 1000;

#[derive(Args)]
pub struct Options {
    /// A glob of minions' ids, unless a flag says otherwise
    target: String,
    /// Such as test.ping or state.apply
    #[arg(required_unless_present = "preview_target")]
    function: Option<String>,
    /// Values, and key=value pairs, in YAML
    #[arg(value_name = "ARGUMENT", allow_negative_numbers = true)]
    arguments: Vec<String>,

    /// Run on this many minions at a time, or on this percentage; each that ends lets another begin
    #[arg(
        short,
        long,
        alias = "batch-size",
        value_name = "COUNT|PERCENT%",
        conflicts_with = "is_async"
    )]
    batch: Option<String>,
    /// Pause before a minion of a batch takes the place of one that has ended
    #[arg(long, value_name = "SECONDS", requires = "batch", default_value_t = 0)]
    batch_wait: u32,
    /// Start no more minions of a batch once one has failed
    #[arg(long, requires = "batch")]
    failhard: bool,
    /// Run on only this many of the minions, chosen at random
    #[arg(long, value_name = "COUNT")]
    subset: Option<usize>,
    /// Give up on a minion that is silent for this long and is not running the job [default: 5]
    #[arg(short, long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Print the job's id, and do not wait
    #[arg(long = "async")]
    is_async: bool,
    /// List the minions that the target selects, and run nothing
    #[arg(long)]
    preview_target: bool,

    #[command(flatten, next_help_heading = "Target")]
    kind: TargetKind,
    #[command(flatten, next_help_heading = "Output")]
    shown: Shown,
    #[command(flatten)]
    pub reach: Reach,
}

#[derive(Args)]
#[group(multiple = false)]
struct TargetKind {
    /// A regular expression for ids
    #[arg(short = 'E', long)]
    pcre: bool,
    /// Ids, with commas between them
    #[arg(short = 'L', long)]
    list: bool,
    /// GRAIN:GLOB
    #[arg(short = 'G', long)]
    grain: bool,
    /// GRAIN:REGEX
    #[arg(short = 'P', long)]
    grain_pcre: bool,
    /// KEY:GLOB, of pillar
    #[arg(short = 'I', long)]
    pillar: bool,
    /// KEY:REGEX, of pillar
    #[arg(short = 'J', long)]
    pillar_pcre: bool,
    /// An address or a network
    #[arg(short = 'S', long)]
    ipcidr: bool,
    /// One of the config's nodegroups
    #[arg(short = 'N', long)]
    nodegroup: bool,
    /// Several of these, with and, or and not
    #[arg(short = 'C', long)]
    compound: bool,
}

#[derive(Args)]
struct Shown {
    #[command(flatten)]
    view: ViewOptions,
    /// Print nothing until all have answered, as --out json and yaml always do
    #[arg(short = 's', long = "static")]
    is_static: bool,
    /// Say the job's id first
    #[arg(short, long, alias = "show-jid")]
    verbose: bool,
    /// Leave out the minions that did not answer
    #[arg(long)]
    hide_timeout: bool,
    /// Write the output to this file, in place of stdout
    #[arg(long, alias = "output-file", value_name = "FILE")]
    out_file: Option<PathBuf>,
    /// Accepted for Salt's sake, to no effect
    #[arg(long, alias = "output-indent", value_name = "N", allow_negative_numbers = true)]
    out_indent: Option<String>,
}

impl TargetKind {
    fn name(&self) -> &'static str {
        let all = [
            ("pcre", self.pcre),
            ("list", self.list),
            ("grain", self.grain),
            ("grain_pcre", self.grain_pcre),
            ("pillar", self.pillar),
            ("pillar_pcre", self.pillar_pcre),
            ("ipcidr", self.ipcidr),
            ("nodegroup", self.nodegroup),
            ("compound", self.compound),
        ];
        all.into_iter().find(|(_, is_set)| *is_set).map_or("glob", |(name, _)| name)
    }
}

fn batch_size(given: &str, minions: usize) -> Result<usize> {
    let size =
        given.parse::<Batch>().map_err(|rule| anyhow!("--batch is wrong: {rule}"))?.size(minions);
    ensure!(size <= MAX_BATCH, "--batch comes to {size} minions, and the most is {MAX_BATCH}");
    Ok(size)
}

fn only_for(job: &NewJob, minions: &[String]) -> NewJob {
    NewJob {
        target: Datum(minions.to_vec().into()),
        target_type: Some("list".into()),
        dry_run: false,
        ..job.clone()
    }
}

impl Options {
    fn wait(
        &self,
        operator: &Operator,
        jid: &str,
        minions: &[String],
        each: impl FnMut(Return),
    ) -> Result<()> {
        if self.shown.verbose {
            output::say("info", format_args!("the job is {jid}"));
        }
        let advice =
            || format!("the job goes on, and `hostctl jobs show {jid}` will have its returns");
        operator.wait(jid, minions, self.timeout, each).with_context(advice)
    }

    /// Gives each minion a job of its own, `size` at a time.
    fn slide(
        &self,
        operator: &Operator,
        job: &NewJob,
        minions: &[String],
        size: usize,
        each: &(impl Fn(Return) + Sync),
    ) -> Result<()> {
        let (waiting, is_stopped) = (Mutex::new(minions.chunks(1)), AtomicBool::new(false));
        let run_one = |minion: &[String]| {
            let jid = operator.publish(&only_for(job, minion))?.jid;
            let jid = jid
                .with_context(|| format!("the key of '{}' is not accepted any more", minion[0]))?;
            self.wait(operator, &jid, minion, |answer| {
                is_stopped.fetch_or(
                    self.failhard && answer.outcome != Outcome::Succeeded,
                    Ordering::Relaxed,
                );
                each(answer);
            })
        };
        let next = || if is_stopped.load(Ordering::Relaxed) { None } else { waiting.lock().next() };
        let take_turns = || {
            while let Some(minion) = next() {
                run_one(minion).inspect_err(|_| is_stopped.store(true, Ordering::Relaxed))?;
                if waiting.lock().len() > 0 {
                    std::thread::sleep(Duration::from_secs(self.batch_wait.into()));
                }
            }
            anyhow::Ok(())
        };
        let ended = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..size).map(|_| scope.spawn(take_turns)).collect();
            threads.into_iter().try_for_each(|thread| {
                thread.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause))
            })
        });
        for id in waiting.into_inner().flatten() {
            output::say("error", format_args!("{}: it was never started", output::harmless(id)));
        }
        ended
    }
}

pub fn run(options: Options) -> Result<Reply> {
    let (Options { shown, batch, subset, .. }, (operator, opts)) =
        (&options, options.reach.connect()?);
    batch.iter().try_for_each(|given| batch_size(given, 1).map(drop))?;
    let job = NewJob {
        target: Datum((&options.target).into()),
        target_type: Some(options.kind.name().into()),
        call: invocation(
            options.function.clone().unwrap_or("test.ping".into()),
            &options.arguments,
        ),
        dry_run: options.preview_target || batch.is_some() || subset.is_some(),
    };
    let Published { mut jid, mut minions, undecided } = operator.publish(&job)?;
    for id in undecided {
        let why =
            "its pillar fails, or its grains are unknown until it runs saltutil.refresh_pillar";
        output::say("warning", format_args!("{} is left out: {why}", output::harmless(&id)));
    }
    if let Some(count) = subset {
        fastrand::shuffle(&mut minions);
        minions.truncate(*count);
    }
    if options.preview_target {
        return Ok(shown.view.out.unwrap_or(Format::Nested).write(minions.into())?.into());
    }
    if job.dry_run && batch.is_none() {
        Published { jid, minions, .. } = operator.publish(&only_for(&job, &minions))?;
    }
    if minions.is_empty() {
        output::say("error", "no minion matches the target, so no job was sent");
        return Ok(Reply { text: String::new(), status: NO_MINION });
    }
    let printer =
        Mutex::new(Printer::new(&shown.view, &opts, shown.is_static || shown.out_file.is_some()));
    let has_failed = AtomicBool::new(false);
    let each = |answer: Return| {
        has_failed.fetch_or(answer.outcome != Outcome::Succeeded, Ordering::Relaxed);
        if !(shown.hide_timeout && answer.outcome == Outcome::Missing) {
            printer.lock().add(answer);
        }
    };
    let ended = match (jid, batch) {
        (Some(jid), _) if options.is_async => {
            return Ok(format!("Executed command with job ID: {jid}\n").into());
        }
        (Some(jid), _) => options.wait(&operator, &jid, &minions, each),
        (None, given) => {
            let size = batch_size(given.as_deref().unwrap_or_default(), minions.len())?;
            options.slide(&operator, &job, &minions, size, &each)
        }
    };
    let text = printer.into_inner().rest()?;
    match &shown.out_file {
        Some(path) => std::fs::write(path, text)
            .with_context(|| format!("cannot write {}", path.display()))?,
        None => _ = print_now(&text),
    }
    ended.map(|()| Reply { text: String::new(), status: has_failed.into_inner().into() })
}
