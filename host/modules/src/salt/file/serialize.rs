//! `file.serialize`.

use std::path::PathBuf;

use hostctl_data::merge::{Strategy, merge};
use hostctl_lowstate::{Result, fail, failure};
use hostctl_system::files::{Content, Mode};
use hostctl_value::{Map, Value, map};

use super::cosmetic::Cosmetic;
use super::encoding::{Encoding, Unencodable};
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
        encoding_errors: Unencodable = Unencodable::Strict,
        merge_if_exists: bool,
        mode: Option<Mode>,
        makedirs: bool,
        create: bool = true,
    }
    with { ownership: Ownership, writing: WriteOptions, cosmetic: Cosmetic }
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
            Some(key) => context
                .pillar(key)?
                .filter(|data| !data.is_null())
                .ok_or_else(|| failure!("pillar has no '{key}'"))?,
            None => self.dataset.clone().unwrap_or_default(),
        };
        let (format, options) = self.format();
        if self.merge_if_exists
            && let Some(old) = super::encoding::read(context, &self.name, self.encoding)?
        {
            let old =
                context.call("slsutil.deserialize", vec![format.clone(), old.into()], Map::new());
            // The parser's own message could quote the file.
            match (
                old.map_err(|_| failure!("{} is not valid {format}", self.name.display()))?,
                &data,
            ) {
                (Value::Null, _) => {}
                (Value::Map(mut old), Value::Map(new)) => {
                    if self.serializer == Serializer::Ini {
                        escape_percent_signs(&mut old);
                    }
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

/// Reading an INI file turns `%%` into `%`, and writing one does not turn it back.
fn escape_percent_signs(data: &mut Map) {
    for (_, value) in data.iter_mut() {
        match value {
            Value::Map(section) => escape_percent_signs(section),
            text => *text = text.to_string().replace('%', "%%").into(),
        }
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
        let encode = |text: String| match self.encoding {
            Some(encoding) => encoding.encode(&text, self.encoding_errors).map(Content::Bytes),
            None => super::encoding::written(&text, None),
        };
        let write = Write::new(&self.name, self.text(context)?.map(encode).transpose()?)
            .with(context, &self.writing);
        self.cosmetic.plan(
            context,
            Write { access: self.ownership.with(self.mode), makedirs: self.makedirs, ..write },
        )
    }
}
