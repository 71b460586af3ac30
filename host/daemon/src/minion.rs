//! A minion, as one process that works for it sees it: a job, or `call`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hostctl_api::FileCache;
use hostctl_compiler::{Delivery, PillarInputs};
use hostctl_config::Config;
use hostctl_minion::MinionData;
use hostctl_minion::matcher::Sight;
use hostctl_roots::Layer;
use hostctl_value::{Map, Value, map};
use hostctl_wire::msgpack::pack;
use parking_lot::Mutex;

use crate::client::{Client, Ticket};
use crate::files::{MasterFiles, names};
use crate::folder::replace;
use crate::running::{Running, is_run};
use crate::{DaemonError, Job, Order, Profile, Result, Return, Settings, returns};

/// The file that is replaced to make the resident part fetch its profile again.
pub const STALE: &str = "stale";

pub struct Minion {
    pub settings: Arc<Settings>,
    pub(crate) client: Option<Arc<Client>>,
    /// The config's `saltenv` and `pillarenv`, for which the kept pillar is.
    environments: [Option<String>; 2],
    profile: Mutex<Option<Profile>>,
    /// Whether the next compile may use the kept pillar. One after that is a reload.
    reuses_pillar: AtomicBool,
    /// Whether the profile has turned out to differ from that of the resident part.
    is_stale: AtomicBool,
    pub(crate) jid: Mutex<String>,
}

/// Whether Salt's minion would fetch pillar or modules for this function, and not use those it has.
fn refreshes(function: &str) -> bool {
    is_run(function)
        || syncs(function)
        || ["pillar.data", "pillar.items", "pillar.ls"].contains(&function)
}

fn syncs(function: &str) -> bool {
    function.starts_with("saltutil.sync_") || function.starts_with("saltutil.refresh_")
}

impl Minion {
    /// `order` has what the resident part has passed on, if it has started this process.
    pub fn new(settings: Settings, config: &Config, order: Option<&Order>) -> Result<Arc<Minion>> {
        let settings = Arc::new(settings);
        let ticket = order.and_then(|order| Ticket::unpack(&settings, &order.ticket));
        let client = (!settings.masters.is_empty())
            .then(|| Client::new(settings.clone(), ticket))
            .transpose()?;
        let (reuses_pillar, is_stale, jid) = Default::default();
        Ok(Arc::new(Minion {
            settings,
            client: client.map(Arc::new),
            environments: ["saltenv", "pillarenv"].map(|key| config.name(key).map(String::from)),
            profile: Mutex::new(order.and_then(|order| Profile::unpack(&order.profile))),
            reuses_pillar,
            is_stale,
            jid,
        }))
    }

    pub(crate) fn client(&self) -> Result<&Arc<Client>> {
        self.client.as_ref().ok_or(DaemonError::NoMaster)
    }

    /// Signs in now, so that a call fails before it has done anything if the master cannot be had.
    pub fn sign_in(&self) -> Result<()> {
        self.client()?.sign_in().map(drop)
    }

    /// Lets the compile that `work` starts use the kept pillar.
    pub(crate) fn reusing_pillar<T>(&self, work: impl FnOnce() -> T) -> T {
        self.reuses_pillar.store(true, Ordering::Relaxed);
        let result = work();
        self.reuses_pillar.store(false, Ordering::Relaxed);
        result
    }

    fn pillar(
        &self,
        PillarInputs { grains, overrides, saltenv, pillarenv }: &PillarInputs,
    ) -> Result<Map> {
        let is_usual = overrides.is_empty()
            && self.environments.each_ref().map(Option::as_deref) == [*saltenv, *pillarenv];
        if self.reuses_pillar.swap(false, Ordering::Relaxed)
            && let Some(kept) =
                self.profile.lock().as_ref().filter(|_| is_usual).and_then(|own| own.pillar.clone())
        {
            return Ok(kept);
        }
        let pillar = self.client()?.pillar(map! {
            "grains" => (*grains).clone(), "saltenv" => *saltenv, "pillarenv" => *pillarenv, "ver" => "2",
            "pillar_override" => (*overrides).clone(), "extra_minion_data" => Map::new(),
        })?;
        if let Some(profile) = self.profile.lock().as_mut().filter(|_| is_usual) {
            let old = profile.pillar.replace(pillar.clone());
            self.is_stale.fetch_or(old.is_some_and(|old| old != pillar), Ordering::Relaxed);
        }
        Ok(pillar)
    }

    fn data(
        &self,
        inputs: PillarInputs,
        wants_tops: bool,
    ) -> std::result::Result<MinionData, String> {
        let (pillar, grains) =
            (self.pillar(&inputs).map_err(|cause| cause.to_string())?, inputs.grains.clone());
        if let Some(errors) = pillar.get("_errors").filter(|errors| errors.is_truthy()) {
            let errors = Vec::from_iter(errors.one_or_many().iter().map(Value::to_string));
            return Err(format!(
                "the master cannot compile this minion's pillar: {}",
                errors.join("; ")
            ));
        }
        let ask = || {
            let opts = map! { "id" => &self.settings.id, "grains" => grains.clone(), "saltenv" => inputs.saltenv };
            let tops = self.client()?.ask("_master_tops", map! { "opts" => opts })?;
            Result::Ok(tops.as_map().cloned().unwrap_or_default())
        };
        let tops = wants_tops.then(ask).transpose().map_err(|cause| cause.to_string())?;
        Ok(MinionData { pillar, grains, tops: tops.unwrap_or_default() })
    }

    /// The master's trees and pillar for one call of a function, and the settings that go with them.
    /// Gives `None` if the minion has its own trees. `saltenv` is the one that the call names.
    pub fn delivery(
        self: &Arc<Self>,
        function: &str,
        saltenv: Option<&str>,
    ) -> Result<Option<(Delivery, Map)>> {
        if self.settings.has_own_trees {
            return Ok(None);
        }
        let (client, kept) = (self.client()?, self.profile.lock().clone());
        let profile = match kept {
            Some(kept) if !is_run(function) && saltenv.is_none() => kept,
            kept => {
                let fresh = Profile::fetch(client, saltenv.or(self.environments[0].as_deref()))?;
                let differs =
                    kept.as_ref().is_some_and(|kept| kept.code != fresh.code && saltenv.is_none());
                self.is_stale.fetch_or(differs, Ordering::Relaxed);
                self.profile
                    .lock()
                    .insert(Profile { pillar: kept.and_then(|kept| kept.pillar), ..fresh })
                    .clone()
            }
        };
        self.reuses_pillar.store(!refreshes(function), Ordering::Relaxed);
        let cache = Arc::new(FileCache::default());
        let layer = |(name, code): (&Value, &Value)| {
            let (client, cache, environment) = (client.clone(), cache.clone(), name.to_string());
            let files = MasterFiles {
                client,
                cache,
                environment,
                code: names(code),
                versions: Mutex::default(),
            };
            (name.to_string(), vec![Layer::Mirror(Arc::new(files))])
        };
        let (minion, wants_tops) = (self.clone(), is_run(function));
        let delivery = Delivery {
            states: profile.code.iter().map(layer).collect(),
            tops: Mutex::default(),
            plugins: None,
            fetch: Box::new(move |inputs| minion.data(inputs, wants_tops)),
        };
        Ok(Some((delivery, profile.settings)))
    }

    /// Whether a job is for this minion. `data` gives the minion with its grains, and with `true`
    /// its pillar too. It is called only if the id cannot decide.
    pub fn is_target<E>(
        &self,
        job: &Job,
        data: impl Fn(bool) -> std::result::Result<hostctl_minion::Minion, E>,
    ) -> std::result::Result<bool, E> {
        if let Some(is_selected) = job.selects(&by_id(&self.settings), Sight::Id) {
            return Ok(is_selected);
        }
        match job.selects(&data(false)?, Sight::Grains) {
            Some(is_selected) => Ok(is_selected),
            None => Ok(job.selects(&data(true)?, Sight::Everything) == Some(true)),
        }
    }

    /// Lists a job as running, for as long as the result is held.
    pub fn begin(&self, job: &Job) -> impl Sized + use<> {
        *self.jid.lock() = job.jid().into();
        // Nothing but `saltutil.running` and its kin depends on it, so a full disk must not stop the job.
        Running::begin(&self.settings, job)
            .inspect_err(|cause| tracing::warn!("the job is not listed: {cause}"))
    }

    /// Tells the resident part what has changed, and then the master what the job gave.
    pub fn finish(&self, job: &Job, returns: Vec<Return>) {
        let syncs = job.calls().iter().any(|call| syncs(&call.function));
        if (syncs || self.is_stale.load(Ordering::Relaxed))
            && let Err(cause) = replace(&self.settings.own(STALE), b"")
        {
            tracing::warn!("the daemon keeps its old pillar: {cause}");
        }
        if let Some(client) =
            self.client.as_ref().filter(|_| job.0.get("return_job").is_none_or(Value::is_truthy))
            && let Err(cause) = returns::send(client, returns::load(job, returns))
        {
            tracing::warn!("the return of the job {} is kept for later: {cause}", job.jid());
        }
    }

    /// What the resident part needs to know. `pillar` is missing if it failed to compile.
    pub fn describe(&self, config: &Config, pillar: Option<&Map>) -> Vec<u8> {
        let section = |of: Option<&Map>, key| {
            of.and_then(|all| all.get(key)?.as_map()).cloned().unwrap_or_default()
        };
        let own = config.all_settings();
        let joined = |key, places: [Option<&Map>; 2]| {
            Map::from_iter(places.into_iter().flat_map(|of| section(of, key)))
        };
        let profile = self.profile.lock().clone().map(Profile::pack).unwrap_or_default();
        let described = map! {
            "profile" => Value::Bytes(pack(&profile)),
            "schedule" => joined("schedule", [pillar, Some(&own)]),
            "beacons" => joined("beacons", [Some(&own), pillar]),
            "has_mine" => !joined("mine_functions", [pillar, Some(&own)]).is_empty(),
            "is_whole" => pillar.is_some(),
        };
        pack(&described.into())
    }

    /// Picks the `autosign_grains`, to offer them at the next sign-in. They are also returned, packed.
    pub fn offer(&self, grains: &hostctl_minion::Grains) -> Vec<u8> {
        let wanted = self.settings.plain.autosign_grains.iter();
        let offered = Map::from_iter(wanted.map(|name| (name, grains.get(name).cloned())));
        self.client.iter().for_each(|client| *client.offered_grains.lock() = offered.clone());
        pack(&offered.into())
    }
}

/// A minion of which only the id is known.
pub(crate) fn by_id(settings: &Settings) -> hostctl_minion::Minion {
    let opts = Arc::new(map! { "id" => &settings.id });
    hostctl_minion::Minion { opts, grains: Arc::default(), pillar: Arc::default() }
}
