//! `file.accumulated`: text that a later `file.managed` or `file.blockreplace` takes in.

use std::path::{Path, PathBuf};

use hostctl_value::{Map, Value};

use crate::arguments::arguments;
use crate::context::Context;
use crate::failure::{Result, fail};
use crate::plan::{Plan, State};

arguments! {
    pub struct Accumulate { name: String, filename: PathBuf, text: Value }
}

#[derive(Clone)]
pub struct Accumulated {
    pub name: String,
    pub texts: Vec<Value>,
    /// The IDs of the states that it is meant for.
    pub readers: Vec<Value>,
}

/// The `accumulator` variable of a file's template.
pub fn accumulated_for(context: &Context, file: &Path) -> Option<Map> {
    let all = context.machine.accumulated.lock();
    Some(all.get(file)?.iter().map(|block| (&block.name, block.texts.clone())).collect())
}

fn readers(context: &Context) -> Vec<Value> {
    let lists = ["require_in", "watch_in"].into_iter().filter_map(|key| context.given(key));
    lists.flat_map(Value::one_or_many).filter_map(|entry| entry.get("file")).cloned().collect()
}

impl State for Accumulate {
    fn validate(&self, context: &Context) -> Result {
        if readers(context).is_empty() {
            fail!("it needs 'require_in' or 'watch_in' to name the file state that reads it");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let mut all = context.machine.accumulated.lock();
        let blocks = all.entry(self.filename.clone()).or_default();
        let index = blocks.iter().position(|block| block.name == self.name).unwrap_or_else(|| {
            blocks.push(Accumulated { name: self.name.clone(), texts: vec![], readers: vec![] });
            blocks.len() - 1
        });
        blocks[index].readers.extend(readers(context));
        for text in self.text.one_or_many() {
            if !blocks[index].texts.contains(text) {
                blocks[index].texts.push(text.clone());
            }
        }
        Plan::settled(format_args!("Its text is kept for {}", self.filename.display()))
    }
}
