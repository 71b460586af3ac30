//! The log on stderr, with Salt's levels.

use std::{fmt, io};

use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

#[derive(Args)]
pub struct LogOptions {
    /// What to log on stderr [default: warning, or info for `serve`]
    #[arg(short, long, value_enum, value_name = "LEVEL", global = true, ignore_case = true)]
    #[arg(overrides_with = "log_level", help_heading = "Log")]
    log_level: Option<LogLevel>,
}

/// Salt's levels. hostctl has fewer, so some show the same.
#[derive(Clone, Copy, ValueEnum)]
pub enum LogLevel {
    Quiet,
    Critical,
    Error,
    #[value(alias = "warn")]
    Warning,
    Info,
    Profile,
    Debug,
    Trace,
    Garbage,
    All,
}

impl LogOptions {
    /// Starts the log, at the level `usual` unless the operator chose another.
    pub fn start(self, usual: LogLevel) {
        let level = match self.log_level.unwrap_or(usual) {
            LogLevel::Quiet | LogLevel::Critical => LevelFilter::OFF,
            LogLevel::Error => LevelFilter::ERROR,
            LogLevel::Warning => LevelFilter::WARN,
            LogLevel::Info | LogLevel::Profile => LevelFilter::INFO,
            LogLevel::Debug => LevelFilter::DEBUG,
            LogLevel::Trace | LogLevel::Garbage | LogLevel::All => LevelFilter::TRACE,
        };
        // Libraries log queries and headers, which may hold secrets.
        let only_ours = Targets::new().with_target("hostctl", level);
        let lines = tracing_subscriber::fmt::layer()
            .event_format(Line)
            .with_writer(io::stderr)
            .log_internal_errors(false);
        tracing_subscriber::registry().with(only_ours).with(lines).init();
    }
}

/// Writes `level: message`. The journal or the terminal that receives it knows the time.
struct Line;

impl<S, N> FormatEvent<S, N> for Line
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<S, N>,
        mut out: Writer,
        event: &Event,
    ) -> fmt::Result {
        let level = match *event.metadata().level() {
            Level::WARN => "warning".into(),
            other => other.as_str().to_lowercase(),
        };
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        // A report's own lines are indented. Any other line break comes from data, and could forge
        // a line.
        let lines: Vec<_> = message.split("\n  ").map(crate::output::harmless).collect();
        writeln!(out, "{level}: {}", lines.join("\n  "))
    }
}
