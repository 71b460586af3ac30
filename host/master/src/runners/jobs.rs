//! The `jobs` runners.

use std::sync::Arc;

use hostctl_api::{HistoryFilter, Outcome, Return};
use hostctl_value::{Map, Value, map};

use super::{Arguments, by_minion, job_for};
use crate::jobs::listed;
use crate::{Master, Result, Sender};

impl Master {
    /// A job, with the keys that Salt's `jobs` runners have.
    async fn describe_job(&self, jid: &str) -> Result<Map> {
        let Some(detail) = self.records().job(&self.name, jid).await? else {
            return Ok(Map::new());
        };
        let (job, time) = (detail.job, jiff::civil::DateTime::strptime("%Y%m%d%H%M%S", &jid[..14]));
        Ok(map! {
            "Function" => &job.call.function, "Arguments" => listed(&job.call), "Target" => job.target.0,
            "Target-type" => job.target_type.unwrap_or("glob".into()), "User" => detail.sender,
            "StartTime" => time.ok().map(|time| format!("{}.{}", time.strftime("%Y, %b %d %H:%M:%S"), &jid[14..])),
        })
    }

    pub(super) async fn jobs_runner(
        self: &Arc<Self>,
        sender: &Sender,
        function: &str,
        arguments: &Arguments,
    ) -> Result<Value> {
        let mut all = Map::new();
        if function == "list_jobs" {
            let (mut filter, pattern) =
                (HistoryFilter::default(), arguments.text("search_function").unwrap_or_default());
            while let page @ [.., last] = &self.history(sender, &filter).await?[..] {
                for entry in page.iter().filter(|entry| !entry.sender.is_empty()) {
                    if !all.contains(&entry.jid)
                        && hostctl_data::glob::matches(&pattern, &entry.function)
                    {
                        all.insert(&entry.jid, self.describe_job(&entry.jid).await?);
                    }
                }
                (filter.since, filter.after) = (Some(last.jid.clone()), Some(last.minion.clone()));
            }
            return Ok(all.into());
        }
        if function == "active" {
            let job = job_for("saltutil.running", arguments);
            for (id, running) in by_minion(self.run(sender, &job, None).await?) {
                for job in running.one_or_many() {
                    let Some(jid) = job
                        .get("jid")
                        .map(Value::to_string)
                        .filter(|jid| jid.bytes().all(|byte| byte.is_ascii_digit()))
                    else {
                        continue;
                    };
                    let Value::Map(entry) = all.or_insert(&jid, self.describe_job(&jid).await?)
                    else {
                        continue;
                    };
                    if let Value::List(minions) = entry.or_insert("Running", Value::List(vec![])) {
                        minions.push(map! { id.clone() => job.get("pid").cloned() }.into());
                    }
                }
            }
            return Ok(all.into());
        }
        let jid = arguments.text("jid").unwrap_or_default();
        let returns = self.job(sender, &jid).await?.returns;
        match function {
            "lookup_jid" => return Ok(by_minion(returns).into()),
            "exit_success" => all.extend(
                returns.iter().map(|each| (&each.minion, each.outcome == Outcome::Succeeded)),
            ),
            _ => {
                let result = |each: &Return| {
                    map! { "return" => each.value.0.clone(), "retcode" => each.retcode, "success" => each.outcome == Outcome::Succeeded }
                };
                let answered = returns.iter().filter(|each| each.outcome != Outcome::Missing);
                all = self.describe_job(&jid).await?;
                all.insert("Minions", returns.iter().map(|each| &each.minion).collect::<Value>());
                all.insert(
                    "Result",
                    answered.map(|each| (&each.minion, result(each))).collect::<Map>(),
                );
            }
        }
        Ok(if function == "print_job" {
            map! { jid => all }
        } else {
            all
        }
        .into())
    }
}
