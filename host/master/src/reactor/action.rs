//! What a rendered reactor file asks for.

use hostctl_api::{Data, Datum, Invocation, KeyAction, KeyChange, KeyState, NewJob};
use hostctl_data::glob;
use hostctl_value::{Map, Value};

use crate::error::of_tree;
use crate::{Master, Result, Sender};

const MAX_ACTIONS: usize = 1000;

pub enum Action {
    Job(NewJob),
    Runner(Invocation),
    /// With a glob of ids.
    Keys(KeyAction, String),
}

/// The entries of a map, or of each map in a list.
fn merged(maps: &Value) -> std::result::Result<Map, String> {
    let each = maps.one_or_many().iter().filter(|each| !each.is_null());
    let each = each.map(|each| {
        each.as_map().cloned().ok_or(format!("it has {} where `NAME: VALUE` belongs", each.kind()))
    });
    Ok(each.collect::<std::result::Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

impl Action {
    /// Reads them all, so that none is carried out if one is wrong.
    pub fn all_in(rendered: &Value) -> Result<Vec<Action>> {
        let mut all = Vec::new();
        for (id, body) in merged(rendered).map_err(of_tree)? {
            let about = |cause| of_tree(format!("in '{id}': {cause}"));
            let calls = body.as_str().map_or_else(
                || merged(&body),
                |name| Ok([(name, Value::Null)].into_iter().collect()),
            );
            for (name, arguments) in calls.map_err(about)? {
                all.push(
                    merged(&arguments)
                        .and_then(|fields| Action::read(&name.to_string(), fields))
                        .map_err(about)?,
                );
            }
        }
        if all.len() > MAX_ACTIONS {
            return Err(of_tree(format!("it has more than {MAX_ACTIONS} reactions")));
        }
        Ok(all)
    }

    fn read(name: &str, mut fields: Map) -> std::result::Result<Action, String> {
        let (kind, function) = name.split_once('.').unwrap_or_default();
        let positional =
            fields.remove("arg").filter(|all| !all.is_null()).map(|all| all.one_or_many().to_vec());
        let mut arguments: Vec<_> = positional.unwrap_or_default().into_iter().map(Datum).collect();
        let mut keywords = merged(&fields.remove("kwarg").unwrap_or_default())?;
        keywords.extend(merged(&fields.remove("args").unwrap_or_default())?);
        // As on Salt's command line, `name=value` is a keyword.
        arguments.retain(|Datum(argument)| {
            let pair = argument.as_str().and_then(hostctl_api::keyword_argument);
            pair.map(|(name, value)| keywords.insert(name, value)).is_none()
        });
        let call = |keywords| Invocation {
            function: function.into(),
            arguments,
            keywords: Data(keywords),
        };
        match (kind, function) {
            ("local" | "cmd", _) => {
                let target = Datum(fields.remove("tgt").ok_or("it needs 'tgt'")?);
                let target_type = fields
                    .remove("tgt_type")
                    .or(fields.remove("expr_form"))
                    .map(|kind| kind.to_string());
                // Nothing waits for a reaction's job.
                fields.remove("timeout");
                match fields.first() {
                    Some((other, _)) => Err(format!("'{other}' is not supported in {name}")),
                    None => Ok(Action::Job(NewJob {
                        target,
                        target_type,
                        call: call(keywords),
                        dry_run: false,
                    })),
                }
            }
            ("runner", _) => Ok(Action::Runner(call(keywords.into_iter().chain(fields).collect()))),
            ("wheel", "key.accept" | "key.reject" | "key.delete") => {
                keywords.extend(fields);
                let pattern = keywords.remove("match").filter(|_| keywords.is_empty());
                let pattern = pattern
                    .ok_or(format!("{name} needs 'match', and takes nothing else"))?
                    .to_string();
                Ok(match function {
                    "key.accept" => Action::Keys(KeyAction::Accept, pattern),
                    "key.reject" => Action::Keys(KeyAction::Reject, pattern),
                    _ => Action::Keys(KeyAction::Delete, pattern),
                })
            }
            _ => Err(format!(
                "{name} is not supported; there are local.*, runner.* and wheel.key.accept, reject and delete"
            )),
        }
    }
}

impl Master {
    /// As in Salt, only a pending key is accepted or rejected.
    pub(super) async fn change_matching_keys(
        &self,
        sender: &Sender,
        action: KeyAction,
        pattern: &str,
    ) -> Result<()> {
        let mut records = self.records().minions(&self.name).await?;
        // A stranger chooses its id, and a reaction that quotes it must not match others by that.
        let is_an_id = records.iter().any(|record| record.id == pattern);
        records.retain(|record| {
            if is_an_id { record.id == pattern } else { glob::matches(pattern, &record.id) }
        });
        records.retain(|record| action == KeyAction::Delete || record.state == KeyState::Pending);
        let minions = records.into_iter().map(|record| record.id).collect();
        self.change_keys(sender, &KeyChange { action, minions }).await.map(drop)
    }
}
