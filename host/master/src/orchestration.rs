//! Orchestrations that run inside the server. They reach the tenant's minions, and nothing else.

use std::sync::Arc;
use std::time::Instant;

use hostctl_api::Operator;
use hostctl_compiler::Site;
use hostctl_conductor::{Conductor, JobRequest, Local, Observer, Verdict};
use hostctl_tenants::{Tenant, TenantError, without_roots};
use hostctl_value::{Map, Value, map};

use crate::error::of_tree;
use crate::{Master, Result, Sender};

/// The id under which an orchestration is rendered, and its pillar is compiled.
const MASTER_ID: &str = "master";

/// Logs an orchestration's warnings.
struct Log(Arc<Master>);

impl Observer for Log {
    fn warn(&self, _: Option<&str>, message: &str) {
        self.0.warn(message);
    }

    fn ended(&self, _: &str, _: Verdict) {}

    fn defer_interrupts(&self) {}

    fn is_interrupted(&self) -> bool {
        *self.0.services.is_stopping.borrow()
    }
}

fn request_of(arguments: &Map) -> JobRequest {
    let names = |key| -> Vec<String> {
        let given =
            arguments.get(key).filter(|names| !names.is_null()).map_or(&[][..], Value::one_or_many);
        given
            .iter()
            .flat_map(|each| each.to_string().split(',').map(String::from).collect::<Vec<_>>())
            .collect()
    };
    JobRequest {
        settings: arguments.flag("test").then_some(("test", true)).into_iter().collect(),
        pillar: arguments.get("pillar").and_then(Value::as_map).cloned().unwrap_or_default(),
        ..JobRequest::to_run(names("mods"), names("exclude"))
    }
}

impl Master {
    fn conduct(
        self: Arc<Self>,
        tenant: &Tenant,
        operator: Operator,
        arguments: &Map,
    ) -> Result<Value> {
        let environments =
            ["saltenv", "pillarenv"].map(|key| arguments.text(key).map(String::from));
        let site =
            tenant.site(&environments, Instant::now())?.reopen(Map::new()).map_err(of_tree)?;
        let local = Local {
            id: MASTER_ID.into(),
            detect_grains: Arc::new(|| Ok(map! { "id" => MASTER_ID }.into())),
        };
        let conductor = Conductor::new(site, Arc::new(Log(self))).confined_to(operator);
        let result = conductor.orchestrate(&local, request_of(arguments));
        let retcode = usize::from(Verdict::of(&result) != Verdict::Succeeded);
        let reply = result
            .map_err(|cause| of_tree(without_roots(&cause.to_string(), tenant.setup().config())))?;
        Ok(map! { "data" => map! { MASTER_ID => reply }, "outputter" => "highstate", "retcode" => retcode }.into())
    }

    /// Runs an orchestration on a thread of its own, since it spends most of its time waiting.
    pub(crate) async fn orchestrate(
        self: &Arc<Self>,
        sender: &Sender,
        arguments: Map,
    ) -> Result<Value> {
        let busy = |cause: String| TenantError::Busy(cause);
        let permit = self.orchestrations.clone().try_acquire_owned();
        let permit = permit.map_err(|_| {
            busy(format!("{} orchestrations are running", crate::MAX_ORCHESTRATIONS))
        })?;
        let (master, tenant, (done, result)) =
            (self.clone(), self.tenant(), tokio::sync::oneshot::channel());
        let operator = Operator::Local {
            socket: self.services.socket.clone(),
            tenant: self.name.clone(),
            sender: Some(sender.name.clone()),
        };
        let thread =
            std::thread::Builder::new().stack_size(Site::stack_size(tenant.setup().config()));
        let work =
            move || (done.send(master.conduct(&tenant, operator, &arguments)).is_ok(), permit);
        thread.spawn(work).map_err(|cause| busy(cause.to_string()))?;
        result.await.map_err(|_| TenantError::Crashed)?
    }
}
