//! The text that `file.accumulated` states leave for later states of the same run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hostctl_value::{Map, Value};
use parking_lot::Mutex;

/// The accumulators of one run, by the file that they are for.
#[derive(Default)]
pub struct Accumulators(Mutex<HashMap<PathBuf, Vec<Accumulator>>>);

/// One named list of texts.
#[derive(Clone)]
pub struct Accumulator {
    pub name: String,
    pub texts: Vec<Value>,
    /// The IDs of the states that the accumulator is meant for.
    pub readers: Vec<Value>,
}

impl Accumulators {
    /// Adds those of `texts` that the accumulator does not have yet.
    pub fn add(&self, file: &Path, name: &str, texts: &[Value], readers: Vec<Value>) {
        let mut all = self.0.lock();
        let own = all.entry(file.into()).or_default();
        let index = own.iter().position(|each| each.name == name).unwrap_or_else(|| {
            own.push(Accumulator { name: name.into(), texts: vec![], readers: vec![] });
            own.len() - 1
        });
        own[index].readers.extend(readers);
        for text in texts {
            if !own[index].texts.contains(text) {
                own[index].texts.push(text.clone());
            }
        }
    }

    pub fn of(&self, file: &Path) -> Vec<Accumulator> {
        self.0.lock().get(file).cloned().unwrap_or_default()
    }

    /// The `accumulator` variable of a file's template.
    pub fn blocks_for(&self, file: &Path) -> Option<Map> {
        Some(self.0.lock().get(file)?.iter().map(|each| (&each.name, each.texts.clone())).collect())
    }
}
