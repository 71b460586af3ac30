//! The reactor: it renders a tenant's files for each event that they are for, and does what they say.

mod action;
mod injection;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use action::Action;
use hostctl_api::Event;
use hostctl_data::glob;
use hostctl_value::{Map, Value, map};
use tokio::sync::{Semaphore, mpsc};

use crate::error::of_tree;
use crate::requests::compile_for;
use crate::{Master, Result, Sender};

/// The time in which `reactor_limit` counts.
const WINDOW: Duration = Duration::from_secs(60);
/// How many runners of one tenant's reactor may be under way. With that many, events wait.
const MAX_RUNNERS: usize = 8;

impl Master {
    pub(crate) async fn keep_reacting(self: Arc<Self>, mut events: mpsc::Receiver<Arc<Event>>) {
        let (mut counts, mut window_start) =
            (HashMap::<(String, String), u32>::new(), Instant::now());
        let runners = Arc::new(Semaphore::new(MAX_RUNNERS));
        while let Some(event) = events.recv().await {
            if window_start.elapsed() > WINDOW {
                (counts, window_start) = (HashMap::new(), Instant::now());
            }
            let (settings, tag) = (self.settings(), &event.tag);
            let matching =
                settings.reactions.iter().filter(|(pattern, _)| glob::matches(pattern, tag));
            for file in matching.flat_map(|(_, files)| files) {
                let id = event.data.0.get("id").map(Value::to_string).unwrap_or_default();
                let (key, limit) = ((file.clone(), id.clone()), settings.reactor_limit.get());
                // Leaving one out is what ends a loop of reactions.
                let count = counts.get(&key).copied().unwrap_or_default();
                if count > limit {
                    continue;
                }
                let actions = self.render_reaction(file.clone(), event.clone()).await;
                if actions.as_ref().is_ok_and(Vec::is_empty) {
                    continue;
                }
                counts.insert(key, count + 1);
                match actions {
                    _ if count == limit => self.warn(format_args!(
                        "{file} has reacted {limit} times to '{id}' within a minute, and pauses (reactor_limit)"
                    )),
                    Ok(actions) => self.carry_out(file, actions, &runners).await,
                    Err(cause) => self.warn(format_args!("{file} cannot react to '{tag}': {cause}")),
                }
            }
        }
    }

    async fn render_reaction(&self, file: String, event: Arc<Event>) -> Result<Vec<Action>> {
        let (asked, mine) = (Instant::now(), self.mine.clone());
        self.in_turn(move |tenant, job| {
            let site = tenant.site(&[None, None], asked)?;
            let compile =
                compile_for(&site, &mine, job, "master", Map::new(), Map::new()).reusing(false);
            let context = map! { "tag" => &event.tag, "data" => event.data.0.clone() };
            let rendered = injection::render_as_data(context, |context| {
                compile.reactor_file(&file, context).map_err(of_tree)
            })?;
            Action::all_in(&rendered)
        })
        .await
    }

    async fn carry_out(
        self: &Arc<Self>,
        file: &str,
        actions: Vec<Action>,
        runners: &Arc<Semaphore>,
    ) {
        let sender = Sender::named(format!("reactor:{file}"));
        for action in actions {
            let done = match action {
                Action::Job(job) => self.publish(&sender, &job).await.map(drop),
                Action::Keys(action, pattern) => {
                    self.change_matching_keys(&sender, action, &pattern).await
                }
                Action::Runner(call) => {
                    let (master, sender, permit) =
                        (self.clone(), sender.clone(), runners.clone().acquire_owned().await);
                    tokio::spawn(async move {
                        match master.runner(&sender, &call).await {
                            Ok(value) if !value.get("retcode").is_some_and(Value::is_truthy) => {}
                            Ok(_) => master.warn(format_args!(
                                "{}: a step of {} failed",
                                sender.name, call.function
                            )),
                            Err(cause) => master.warn(format_args!("{}: {cause}", sender.name)),
                        }
                        drop(permit);
                    });
                    Ok(())
                }
            };
            done.unwrap_or_else(|cause| self.warn(format_args!("{}: {cause}", sender.name)));
        }
    }
}
