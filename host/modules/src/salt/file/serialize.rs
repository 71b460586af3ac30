//! `file.serialize`.

use std::path::PathBuf;

use hostctl_data::merge::{Strategy, merge};
use hostctl_lowstate::{Result, fail, failure};
use hostctl_system::files::Mode;
use hostctl_value::{Map, Value, map};

use super::managed::Encoding;
use super::ownership::Ownership;
use super::write::{Write, WriteOptions};
use crate::arguments::{arguments, choice};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

choice!(Serializer { Yaml = "yaml", Json = "json", Ini = "configparser" });

arguments! {
    /// The state `file.serialize`.
    pub struct Serialize {
        name: PathBuf,
        dataset: Option<Value>,
        dataset_pillar: Option<String>,
        serializer | formatter: Serializer = Serializer::Yaml,
        serializer_opts: Map,
        encoding: Option<Encoding>,
        merge_if_exists: bool,
        mode: Option<Mode>,
        makedirs: bool,
        create: bool = true,
    }
    with { ownership: Ownership, writing: WriteOptions }
    ignoring "encoding_errors"
}

impl Serialize {
    /// The serializer's name, and its options.
    fn format(&self) -> (Value, Map) {
        let is_ascii = self.encoding.is_none();
        let (name, mut options) = match self.serializer {
            Serializer::Yaml => {
                ("yaml", map! { "default_flow_style" => false, "allow_unicode" => !is_ascii })
            }
            Serializer::Json => (
                "json",
                map! { "indent" => 2, "separators" => vec![",", ": "], "sort_keys" => true, "ensure_ascii" => false },
            ),
            Serializer::Ini => ("configparser", Map::new()),
        };
        options.extend(self.serializer_opts.clone());
        (name.into(), options)
    }

    /// The text to write, or `None` if `merge_if_exists` finds that the file has all of the data.
    fn text(&self, context: &Context) -> Result<Option<String>> {
        let mut data = match &self.dataset_pillar {
            Some(key) => context.pillar(key)?.ok_or_else(|| failure!("pillar has no '{key}'"))?,
            None => self.dataset.clone().unwrap_or_default(),
        };
        let (format, options) = self.format();
        if self.merge_if_exists
            && let Some(old) = context.files().read_text(&self.name)?
        {
            let old =
                context.call("slsutil.deserialize", vec![format.clone(), old.into()], Map::new());
            // The parser's own message could quote the file.
            match (
                old.map_err(|_| failure!("{} is not valid {format}", self.name.display()))?,
                &data,
            ) {
                (Value::Null, _) => {}
                (Value::Map(old), Value::Map(new)) => {
                    let mut merged = old.clone();
                    merge(&mut merged, new.clone(), Strategy::Recurse);
                    if merged == old {
                        return Ok(None);
                    }
                    data = merged.into();
                }
                _ => fail!("'merge_if_exists' needs a map in the file and in the dataset"),
            }
        }
        Ok(Some(format!("{}\n", context.call("slsutil.serialize", vec![format, data], options)?)))
    }
}

impl State for Serialize {
    fn validate(&self, _: &Context) -> Result {
        if self.dataset.is_some() == self.dataset_pillar.is_some() {
            fail!("it needs one of 'dataset' and 'dataset_pillar'");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        if !self.create && !context.files().is_file(&self.name) {
            return Plan::unchanged(format_args!(
                "File {} is missing, and is not to be created",
                self.name.display()
            ));
        }
        let write = Write::new(&self.name, self.text(context)?.map(Into::into))
            .with(context, &self.writing);
        Write { access: self.ownership.with(self.mode), makedirs: self.makedirs, ..write }
            .plan(context)
    }
}
