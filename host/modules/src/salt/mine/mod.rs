//! The `mine` module. The compiler keeps the mine itself.

use hostctl_lowstate::{Call, Job, JobRequest, Result, RunnerJob, failure};
use hostctl_value::{Map, Value};

use crate::function::{of_mine, runner};
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module = Module {
    functions: &[
        of_mine("mine.delete", "fun", |arguments| {
            Ok(MineRequest::Set { name: Some(arguments.get("fun")?), definition: Value::Null })
        }),
        of_mine("mine.flush", "", |_| Ok(MineRequest::Set { name: None, definition: Value::Null })),
        of_mine("mine.send", "name, *args, **kwargs", |arguments| {
            let name = Some(arguments.get("name")?);
            let definition = arguments.rest.into_iter().chain([arguments.extra.into()]).collect();
            Ok(MineRequest::Set { name, definition })
        }),
        of_mine("mine.get", "tgt, fun, tgt_type='glob', exclude_minion=False", get),
        of_mine("mine.update", "clear=False, mine_functions=None", |arguments| {
            Ok(MineRequest::Update { clears: arguments.flag("clear") })
        })
        .refusing("mine_functions"),
    ],
    runners: &[
        runner("mine.get", "tgt, fun, tgt_type='glob'", |arguments| {
            let call = Call { keywords: arguments.named, ..Call::of("mine.get") };
            Ok(RunnerJob::Function(JobRequest { skips_pillar: true, ..Job::Function(call).into() }))
        }),
        // Each step of an orchestration asks the hosts anew.
        runner("mine.update", "tgt, tgt_type='glob', clear=False", |_| {
            Ok(RunnerJob::Done(Map::new().into()))
        }),
    ],
    ..Module::EMPTY
};

/// What a function asks of the mine.
pub enum MineRequest {
    Get(MineQuery),
    /// Forget what is known, so that it is worked out anew. With `clears`, a master also forgets what
    /// `mine_functions` no longer has.
    Update {
        clears: bool,
    },
    /// Publish what an entry of `mine_functions` would. Null withdraws it, and no `name` all.
    Set {
        name: Option<String>,
        definition: Value,
    },
}

/// The arguments of `mine.get`.
pub struct MineQuery {
    pub target: Value,
    pub kind: String,
    pub functions: Vec<String>,
    /// Whether the answer has a map for each function, and not that of the only one.
    pub is_by_function: bool,
    pub excludes_asker: bool,
}

fn get(arguments: Bound) -> Result<MineRequest> {
    let (functions, is_list): (Vec<String>, _) = match &arguments["fun"] {
        Value::Str(names) => (names.split(',').map(String::from).collect(), false),
        Value::List(names) => (names.iter().map(Value::to_string).collect(), true),
        other => return Err(failure!("'fun' must be text or a list, not {}", other.kind())),
    };
    Ok(MineRequest::Get(MineQuery {
        target: arguments["tgt"].clone(),
        kind: arguments.text("tgt_type")?.to_lowercase(),
        is_by_function: is_list || functions.iter().any(|name| *name != functions[0]),
        functions,
        excludes_asker: arguments.flag("exclude_minion"),
    }))
}

/// One entry of `mine_functions`.
pub struct MineEntry {
    pub call: Call,
    /// The kind and the expression of the target that may read it, if not every minion may.
    pub readers: Option<(String, Value)>,
}

impl MineEntry {
    /// The entry's `name` is its function, unless the `definition` has a `mine_function`.
    pub fn read(name: &str, definition: &Value) -> MineEntry {
        let items = if definition.is_scalar() { &[] } else { definition.one_or_many() };
        let mut call = Call::with_listed(name, items);
        let mut take = |key| call.keywords.remove(key).filter(Value::is_truthy);
        let function = take("mine_function").map_or(name.into(), |named| named.to_string());
        let kind = take("allow_tgt_type").map_or("glob".into(), |kind| kind.to_string());
        let readers = take("allow_tgt").map(|target| (kind, target));
        MineEntry { call: Call { function, ..call }, readers }
    }
}
