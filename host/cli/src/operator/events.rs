//! `hostctl events`.

use anyhow::Result;
use clap::Args;
use hostctl_api::Event;
use hostctl_value::map;

use super::{Reach, print_now};
use crate::output::{self, Format, Reply};

#[derive(Args)]
pub struct Options {
    /// A glob of the tags to show
    #[arg(default_value = "*")]
    pub tag: String,
    /// End after this many
    #[arg(long)]
    pub count: Option<u64>,
    /// Output format [default: the tag, a tab, and the data as JSON]
    #[arg(long, value_enum)]
    pub out: Option<Format>,
    /// The format of the data after the tag, for `state.event`.
    #[arg(skip = Format::Jsonl)]
    pub data_format: Format,
    #[command(flatten)]
    pub reach: Reach,
}

pub fn run(Options { tag, count, out, data_format, reach }: Options) -> Result<Reply> {
    let (mut events, mut left) = (reach.connect()?.0.events(&tag)?, count.unwrap_or(u64::MAX));
    tracing::info!("waiting for events");
    while left > 0 {
        let Some(Event { tag, data }) = events.read()? else { continue };
        let text = match out {
            Some(format) => format.write(map! { "tag" => tag, "data" => data.0 }.into())?,
            None => format!(
                "{}\t{}",
                output::harmless(&tag).replace('\t', " "),
                data_format.write(data.0)?
            ),
        };
        left = if print_now(&text) { left - 1 } else { 0 };
    }
    Ok(String::new().into())
}
