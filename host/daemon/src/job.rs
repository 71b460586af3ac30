//! A job, and the order with which the resident part starts a process for it.

use std::io::Read;

use hostctl_lowstate::Call;
use hostctl_minion::matcher::{MatchError, Matcher, Sight};
use hostctl_modules::table;
use hostctl_value::{Map, Value, map};
use hostctl_wire::msgpack::{MAX_VALUES, bytes_in, pack, unpack};

use crate::Result;

const MAX_JID: usize = 64;

/// A job in Salt's fields, such as `fun`, `arg`, `tgt` and `jid`.
#[derive(Clone)]
pub struct Job(pub(crate) Map);

/// The parameter from which a function learns which minion asked for its job.
const ASKER: &str = "__pub_id";

fn call(function: &Value, arguments: &Value, asker: Option<&str>) -> Call {
    let mut call = Call::of(&function.to_string());
    for argument in arguments.as_list().into_iter().flatten() {
        match argument {
            Value::Map(keywords) if keywords.flag("__kwarg__") => {
                let own = keywords
                    .clone()
                    .into_iter()
                    .filter(|(key, _)| !key.to_string().starts_with("__"));
                call.keywords.extend(own);
            }
            Value::Str(word) if let Some((key, value)) = hostctl_api::keyword_argument(word) => {
                call.keywords.insert(key, value);
            }
            other => call.positional.push(other.clone()),
        }
    }
    // Only the master says who asked, and never the job's arguments.
    call.keywords.remove(ASKER);
    let wants_asker = table::function(&call.function)
        .is_some_and(|native| native.signature.parameters().iter().any(|each| each.name == ASKER));
    call.keywords.extend(asker.filter(|_| wants_asker).map(|id| (ASKER, id)));
    call
}

impl Job {
    /// A job that a master has sent. Its jid will be the name of a file.
    pub(crate) fn published(fields: Value) -> Option<Job> {
        let Value::Map(fields) = fields else { return None };
        let is_plain = |jid: &str| {
            (1..=MAX_JID).contains(&jid.len())
                && jid.chars().all(|next| next.is_ascii_alphanumeric() || next == '_')
        };
        (fields.text("jid").is_some_and(is_plain)
            && fields.contains("fun")
            && fields.contains("tgt"))
        .then_some(Job(fields))
    }

    /// A job that the minion starts itself. The master gives its return another jid.
    pub fn own(Call { function, mut positional, mut keywords }: Call) -> Job {
        if !keywords.is_empty() {
            keywords.insert("__kwarg__", true);
            positional.push(keywords.into());
        }
        let now = jiff::Timestamp::now().strftime("%Y%m%d%H%M%S%6f").to_string();
        Job(map! { "fun" => function, "arg" => positional, "jid" => now })
    }

    pub(crate) fn field(&self, key: &str) -> Value {
        self.0.get(key).cloned().unwrap_or_default()
    }

    pub fn jid(&self) -> &str {
        self.0.text("jid").unwrap_or_default()
    }

    pub(crate) fn is_published(&self) -> bool {
        self.0.contains("tgt")
    }

    /// Its one call, or those of a compound job.
    pub fn calls(&self) -> Vec<Call> {
        let (functions, arguments) = (self.field("fun"), self.field("arg"));
        let asker = self.0.text("id");
        let Some(functions) = functions.as_list() else {
            return vec![call(&functions, &arguments, asker)];
        };
        let lists = arguments.one_or_many().iter().chain(std::iter::repeat(&Value::Null));
        functions.iter().zip(lists).map(|(function, own)| call(function, own, asker)).collect()
    }

    /// The returner that it names. hostctl has none.
    pub fn returner(&self) -> Option<&str> {
        self.0.text("ret").filter(|name| !name.is_empty())
    }

    /// Whether the job is for this minion, or `None` if `sight` is not enough to tell.
    pub(crate) fn selects(&self, minion: &hostctl_minion::Minion, sight: Sight) -> Option<bool> {
        let Some(target) = self.0.get("tgt") else { return Some(true) };
        let mut matcher = Matcher::with_sight(minion, sight);
        matcher.delimiter = self.0.text("delimiter").unwrap_or(":");
        match matcher.matches(self.0.text("tgt_type").unwrap_or("glob"), target) {
            Err(MatchError::Unseen) => None,
            Err(cause) => {
                tracing::warn!("the target of the job {} is of no use: {cause}", self.jid());
                Some(false)
            }
            Ok(is_selected) => Some(is_selected),
        }
    }
}

/// What a process is started for.
pub enum Work {
    Run(Job),
    /// Print the profile, the schedule and the beacons.
    Describe,
    /// Print the values of `autosign_grains`.
    OfferGrains,
}

/// What a process reads on its standard input.
pub struct Order {
    pub work: Work,
    pub(crate) ticket: Value,
    pub(crate) profile: Value,
}

impl Order {
    /// `profile` is packed already, since the resident part never looks into it.
    pub(crate) fn pack(work: Work, ticket: Option<Value>, profile: &[u8]) -> Vec<u8> {
        let work: Value = match work {
            Work::Run(job) => job.0.into(),
            Work::Describe => true.into(),
            Work::OfferGrains => false.into(),
        };
        pack(
            &map! { "work" => work, "ticket" => ticket, "profile" => Value::Bytes(profile.into()) }
                .into(),
        )
    }

    pub fn read(mut input: impl Read) -> Result<Order> {
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes)?;
        let whole = unpack(&bytes, MAX_VALUES)?;
        let work = match whole.get("work") {
            Some(Value::Map(job)) => Work::Run(Job(job.clone())),
            Some(Value::Bool(true)) => Work::Describe,
            _ => Work::OfferGrains,
        };
        let profile = unpack(bytes_in(&whole, "profile")?, MAX_VALUES).unwrap_or_default();
        Ok(Order { work, ticket: whole.get("ticket").cloned().unwrap_or_default(), profile })
    }
}
