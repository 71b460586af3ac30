//! Keeps replicas in step. The database has the facts, and a notice says which to read again.

use std::collections::HashMap;
use std::sync::Arc;

use hostctl_api::{Datum, Event};
use hostctl_records::Heard;
use hostctl_value::{Map, Value, map};
use hostctl_wire::msgpack::text_in;
use tokio::sync::mpsc;

use crate::{Master, Result, Services};

impl Master {
    /// Tells the other replicas, if there can be any.
    pub(crate) async fn try_to_announce(&self, mut notice: Map) -> Result<()> {
        if self.records().is_shared() {
            notice.extend([("tenant", &self.name), ("replica", &self.replica)]);
            self.records().announce(&notice.into()).await?;
        }
        Ok(())
    }

    /// As [`Master::try_to_announce`], for what has happened whether or not they hear of it.
    pub(crate) async fn announce(&self, notice: Map) {
        if let Err(cause) = self.try_to_announce(notice).await {
            self.warn(format_args!("the other replicas cannot be told: {cause}"));
        }
    }

    pub(crate) async fn announce_minion(&self, id: &str) {
        self.announce(map! { "minion" => id }).await;
    }

    async fn hear(&self, notice: &Value) -> Result<()> {
        let field = |name| notice.get(name).cloned().unwrap_or_default();
        if let Ok(id) = text_in(notice, "minion") {
            self.refresh(id).await?;
        } else if let Value::Map(job) = field("job") {
            let targets = field("targets");
            self.deliver(
                &job,
                targets.one_or_many().iter().filter_map(|id| self.known(id.as_str()?)),
            );
        } else {
            _ = self.bus.send(
                Event { tag: text_in(notice, "tag")?.into(), data: Datum(field("data")) }.into(),
            );
        }
        Ok(())
    }
}

/// Passes on to these masters what other replicas do. With SQLite it ends at once.
pub async fn follow_replicas(services: Arc<Services>, masters: HashMap<String, Arc<Master>>) {
    let (sender, mut all_heard) = mpsc::channel(256);
    tokio::spawn(async move { services.records.listen(sender).await });
    while let Some(heard) = all_heard.recv().await {
        for master in masters.values() {
            let followed = match &heard {
                Heard::Listening => master.refresh_all().await,
                Heard::Notice(notice) => {
                    let is =
                        |field, own: &str| text_in(notice, field).is_ok_and(|text| text == own);
                    if !is("tenant", &master.name) || is("replica", &master.replica) {
                        continue;
                    }
                    master.hear(notice).await
                }
            };
            followed.unwrap_or_else(|cause| {
                master.warn(format_args!("another replica cannot be followed: {cause}"))
            });
        }
    }
}
