//! The runners that need a master's minions, jobs or files.

mod jobs;

use std::sync::Arc;
use std::time::Instant;

use hostctl_api::{Datum, Invocation, NewJob, Outcome, RUNNERS, Return};
use hostctl_compiler::Stage;
use hostctl_value::{Map, Value, map};
use serde_json::json;

use crate::error::{invalid, of_tree};
use crate::requests::compile_for;
use crate::targets::Selection;
use crate::{Master, Result, Sender, events};

/// Binds a call's arguments to parameters such as `fun tgt=*`. One with a bare `=` may be left out.
fn bind(parameters: &str, call: &Invocation) -> Result<Map> {
    let (mut keywords, mut positional) = (call.keywords.0.clone(), call.arguments.iter());
    let wrong =
        |problem: String| invalid(format!("{} {problem}; it takes ({parameters})", call.function));
    let mut bound = Map::new();
    for parameter in parameters.split_whitespace() {
        let (name, default) = parameter
            .split_once('=')
            .map_or((parameter, None), |(name, usual)| (name, Some(usual)));
        let given =
            positional.next().map(|argument| argument.0.clone()).or_else(|| keywords.remove(name));
        let usual = default.map(|usual| Value::from(Some(usual).filter(|usual| !usual.is_empty())));
        bound.insert(
            name,
            given
                .filter(|value| !value.is_null())
                .or(usual)
                .ok_or_else(|| wrong(format!("needs '{name}'")))?,
        );
    }
    match (positional.next(), keywords.first()) {
        (Some(_), _) => Err(wrong("has too many arguments".into())),
        (_, Some((name, _))) => Err(wrong(format!("cannot use '{name}'"))),
        _ => Ok(bound),
    }
}

fn by_minion(returns: Vec<Return>) -> Map {
    let answered = returns.into_iter().filter(|each| each.outcome != Outcome::Missing);
    answered.map(|each| (each.minion, each.value.0)).collect()
}

/// A runner's bound arguments.
struct Arguments(Map);

impl Arguments {
    fn value(&self, name: &str) -> Value {
        self.0.get(name).cloned().unwrap_or_default()
    }

    fn text(&self, name: &str) -> Option<String> {
        self.0.get(name).filter(|value| !value.is_null()).map(Value::to_string)
    }
}

impl Master {
    /// Calls one of [`RUNNERS`], or runs an orchestration.
    pub async fn runner(self: &Arc<Self>, sender: &Sender, call: &Invocation) -> Result<Value> {
        let name = &*call.function;
        let is_orchestration = matches!(name, "state.orch" | "state.orchestrate" | "state.sls");
        let parameters =
            RUNNERS.iter().find(|(known, _)| *known == name).map(|(_, parameters)| *parameters);
        let Some(parameters) = parameters
            .or(is_orchestration.then_some("mods saltenv= test= exclude= pillar= pillarenv="))
        else {
            let known = RUNNERS.map(|(known, _)| known).join(", ");
            return Err(invalid(format!(
                "the runner '{name}' is not supported; there are state.orchestrate, {known}"
            )));
        };
        let arguments = Arguments(bind(parameters, call)?);
        self.audit(json!({"action": "runner", "sender": sender.name, "function": name}))?;
        match name.split_once('.').unwrap_or_default() {
            _ if is_orchestration => self.orchestrate(sender, arguments.0).await,
            ("cache", function) => self.cache_runner(function, &arguments).await,
            ("fileserver", function) => self.fileserver_runner(function, &arguments).await,
            ("jobs", function) => self.jobs_runner(sender, function, &arguments).await,
            ("manage", function) => self.manage_runner(sender, function, &arguments).await,
            ("match", _) => {
                let asked = arguments.text("minion_id").and_then(|id| self.known(&id));
                let target = arguments.value("expr");
                let found = self
                    .select_from(Vec::from_iter(asked), "compound_pillar_exact", &target)
                    .await?;
                let id = found.matched.first().map(|minion| Value::from(&minion.id));
                Ok(map! { "res" => id.unwrap_or(false.into()) }.into())
            }
            ("pillar", function) => {
                let stage = if function == "show_top" { Stage::Top } else { Stage::High };
                self.pillar_of(
                    arguments.text("minion").unwrap_or_default(),
                    stage,
                    [arguments.text("saltenv"), arguments.text("pillarenv")],
                )
                .await
            }
            ("mine", "get") => {
                let kind = arguments.text("tgt_type").unwrap_or_default();
                Ok(self
                    .mine_get(None, &kind, &arguments.value("tgt"), &arguments.value("fun"))
                    .await?
                    .into())
            }
            ("mine", _) => {
                let mut job = job_for("mine.update", &arguments);
                job.call.keywords.0.insert("clear", arguments.value("clear").is_truthy());
                Ok(by_minion(self.run(sender, &job, None).await?).into())
            }
            _ => {
                let (tag, data) =
                    (arguments.text("tag").unwrap_or_default(), arguments.value("data"));
                events::check_tag(&tag, None)?;
                let data = if data.is_null() { Some(Map::new()) } else { data.as_map().cloned() };
                self.fire(&tag, data.ok_or_else(|| invalid("an event's data must be a map"))?)
                    .await;
                Ok(true.into())
            }
        }
    }

    /// A minion's pillar, from the grains that it last sent. Any other id has only its name.
    async fn pillar_of(
        &self,
        id: String,
        stage: Stage,
        environments: [Option<String>; 2],
    ) -> Result<Value> {
        let (grains, asked) =
            (self.known(&id).and_then(|minion| minion.known_grains()), Instant::now());
        let mine = self.mine.clone();
        self.in_turn(move |tenant, job| {
            let (site, grains) =
                (tenant.site(&environments, asked)?, grains.unwrap_or(map! { "fqdn" => &id }));
            let compiled =
                compile_for(&site, &mine, job, &id, grains, Map::new()).render(true, &[], stage);
            compiled.map_err(|report| {
                of_tree(hostctl_tenants::without_roots(&report.to_string(), site.config()))
            })
        })
        .await
    }

    async fn cache_runner(&self, function: &str, arguments: &Arguments) -> Result<Value> {
        let kind = arguments.text("tgt_type").unwrap_or_default();
        let Selection { matched, .. } = self.select(&kind, &arguments.value("tgt")).await?;
        let (records, mut all) = (self.records(), Map::new());
        for minion in &matched {
            let id = &minion.id;
            match function {
                "grains" => all.extend(minion.known_grains().map(|grains| (id, grains))),
                "pillar" => {
                    _ = all.insert(id, self.pillar_of(id.clone(), Stage::High, [None, None]).await?)
                }
                "mine" => {
                    let mut own = Map::new();
                    for name in records.mine_functions(&self.name, id).await? {
                        let value = self
                            .mine_values(None, std::slice::from_ref(id), &name)
                            .await?
                            .remove(id);
                        own.extend(value.map(|value| (name, value)));
                    }
                    all.insert(id, own);
                }
                _ => {
                    if function != "clear_grains" {
                        records.clear_mine(&self.name, id, None).await?;
                    }
                    if function != "clear_mine" {
                        records.keep_grains(&self.name, id, None).await?;
                        self.refresh(id).await?;
                        self.announce_minion(id).await;
                    }
                }
            }
        }
        Ok(if function.starts_with("clear_") { true.into() } else { all.into() })
    }

    async fn fileserver_runner(&self, function: &str, arguments: &Arguments) -> Result<Value> {
        let mut warnings = vec![];
        if function == "update" {
            warnings = self.in_turn(|tenant, _| Ok(tenant.fetch())).await?;
            warnings.iter().for_each(|warning| self.warn(warning));
        }
        *self.last_job.lock() = Instant::now();
        let command = match function {
            "envs" => "_file_envs",
            "file_list" => "_file_list",
            "dir_list" => "_dir_list",
            "empty_dir_list" => "_file_list_emptydirs",
            "symlink_list" => "_symlink_list",
            _ if warnings.is_empty() => return Ok(true.into()),
            _ => return Err(of_tree("a remote could not be fetched; the server's log says why")),
        };
        self.about_files(map! { "cmd" => command, "saltenv" => arguments.value("saltenv") }.into())
            .await
    }

    async fn manage_runner(
        self: &Arc<Self>,
        sender: &Sender,
        function: &str,
        arguments: &Arguments,
    ) -> Result<Value> {
        let timeout =
            arguments.value("timeout").as_int().and_then(|seconds| seconds.try_into().ok());
        let returns = self.run(sender, &job_for("test.ping", arguments), timeout).await?;
        let those = |is_up: bool| -> Value {
            returns
                .iter()
                .filter(|each| (each.outcome != Outcome::Missing) == is_up)
                .map(|each| &each.minion)
                .collect()
        };
        Ok(match function {
            "status" => map! { "up" => those(true), "down" => those(false) }.into(),
            other => those(other != "down"),
        })
    }
}

/// A job with no arguments, for the target that a runner was given, or else for all.
fn job_for(function: &str, arguments: &Arguments) -> NewJob {
    let call = Invocation { function: function.into(), ..Invocation::default() };
    let target = Datum(arguments.0.get("tgt").cloned().unwrap_or("*".into()));
    NewJob { target, target_type: arguments.text("tgt_type"), call, dry_run: false }
}
