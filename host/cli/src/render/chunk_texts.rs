//! The JSON of a lowstate, in which a chunk that an earlier minion had too is not written again.

use std::cell::RefCell;

use anyhow::Result;
use hostctl_value::{Map, Value};

use crate::output::Format;

/// How many chunks are remembered for each position in a lowstate.
const REMEMBERED: usize = 4;

thread_local! {
    static LATEST: RefCell<Vec<Vec<(Map, String)>>> = const { RefCell::new(Vec::new()) };
}

/// Adds the items of a list of maps to `out`, each after `indent`, with `between` between them. One
/// thread must always give the same `format` and `indent`.
pub fn write(
    format: Format,
    chunks: &[&Map],
    indent: &str,
    between: &str,
    out: &mut String,
) -> Result<()> {
    LATEST.with_borrow_mut(|latest| {
        latest.resize_with(latest.len().max(chunks.len()), Vec::new);
        for (index, (chunk, known)) in chunks.iter().zip(latest).enumerate() {
            match known.iter().position(|(earlier, _)| earlier.shares_entries_with(chunk)) {
                Some(at) => known[..=at].rotate_right(1),
                None => {
                    let text = format.write(Value::Map(Map::clone(chunk)))?;
                    known.truncate(REMEMBERED - 1);
                    known.insert(0, (Map::clone(chunk), text.trim_end().replace('\n', indent)));
                }
            }
            out.extend([if index == 0 { "" } else { between }, indent, &known[0].1]);
        }
        Ok(())
    })
}
