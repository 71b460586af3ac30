//! `file.accumulated`: text that a later `file.managed` or `file.blockreplace` takes in.

use std::path::PathBuf;

use hostctl_lowstate::{Result, fail};
use hostctl_value::Value;

use crate::arguments::arguments;
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

arguments! {
    /// The state `file.accumulated`.
    pub struct Accumulate { name: String, filename: PathBuf, text: Value }
}

fn readers(context: &Context) -> Vec<Value> {
    let lists = ["require_in", "watch_in"].into_iter().filter_map(|key| context.given(key));
    lists
        .flat_map(Value::one_or_many)
        .filter_map(|entry| if entry.is_scalar() { Some(entry) } else { entry.get("file") })
        .cloned()
        .collect()
}

impl State for Accumulate {
    fn validate(&self, context: &Context) -> Result {
        if readers(context).is_empty() {
            fail!("it needs 'require_in' or 'watch_in' to name the file state that reads it");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        context.run.accumulators.add(
            &self.filename,
            &self.name,
            self.text.one_or_many(),
            readers(context),
        );
        Plan::unchanged(format_args!("Its text is kept for {}", self.filename.display()))
    }
}
