use std::rc::Rc;

use crate::builtin::{Args, Registry};
use crate::error::{Error, Result, error};
use crate::eval::Vm;
use crate::object::{Dict, Key, Obj, View};

pub const METHODS: Registry = &[
    ("get", |_, args| {
        let [dict, key, default] = args.bind(["self", "key", "default?"])?;
        Ok(dict.dict()?.get(&key)?.unwrap_or(default.or(Obj::None)))
    }),
    ("items", |_, args| view(args, View::Items)),
    ("keys", |_, args| view(args, View::Keys)),
    ("values", |_, args| view(args, View::Values)),
    ("update", |_, mut args| {
        fill(args.positional.remove(0).dict()?.clone(), args).map(|_| Obj::None)
    }),
    ("copy", |_, args| Ok(args.one()?.dict()?.copy().into())),
    ("pop", |_, args| {
        let [dict, key, default] = args.bind(["self", "key", "default?"])?;
        let hashed = Key::new(key.clone())?;
        let removed = dict.dict()?.entries_mut().shift_remove(&hashed);
        removed.or((!default.is_absent()).then_some(default)).ok_or_else(|| missing(&key))
    }),
    ("popitem", pop_item),
    ("setdefault", |_, args| {
        let [dict, key, default] = args.bind(["self", "key", "default?"])?;
        let key = Key::new(key)?;
        Ok(dict.dict()?.entries_mut().entry(key).or_insert(default.or(Obj::None)).clone())
    }),
    ("clear", |_, args| {
        args.one()?.dict()?.entries_mut().clear();
        Ok(Obj::None)
    }),
    ("fromkeys", |_, args| {
        let [_, keys, value] = args.bind(["self", "iterable", "value?"])?;
        Ok(Dict::from_pairs(
            keys.items()?.into_iter().map(|key| (key, value.clone().or(Obj::None))),
        )?
        .into())
    }),
];

pub const OF_ORDERED: Registry = &[("move_to_end", |_, args| {
    let [dict, key, last] = args.bind(["self", "key", "last?"])?;
    let (hashed, to) = (
        Key::new(key.clone())?,
        if last.or(true).truth()? { dict.len()?.saturating_sub(1) } else { 0 },
    );
    let mut entries = dict.dict()?.entries_mut();
    let from = entries.get_index_of(&hashed).ok_or_else(|| missing(&key))?;
    entries.move_index(from, to);
    Ok(Obj::None)
})];

pub fn missing(key: &Obj) -> Error {
    error!("the dict has no key {}", key.as_key_in_error())
}

fn view(args: Args, view: View) -> Result<Obj> {
    Ok(Obj::View(view, args.one()?.dict()?.clone()))
}

fn pop_item(_: &Vm, args: Args) -> Result<Obj> {
    let [dict, last] = args.bind(["self", "last?"])?;
    let at = if last.or(true).truth()? { dict.len()?.saturating_sub(1) } else { 0 };
    let (key, value) = dict
        .dict()?
        .entries_mut()
        .shift_remove_index(at)
        .ok_or_else(|| error!("popitem() on an empty dict"))?;
    Ok(View::Items.of(&key, &value))
}

/// Adds what Python's `dict(...)` takes: another dict or a list of pairs, and keyword arguments.
pub fn fill(dict: Rc<Dict>, mut args: Args) -> Result<Rc<Dict>> {
    let keywords = std::mem::take(&mut args.keywords);
    let pairs = match args.bind(["source?"])? {
        [Obj::Absent] => vec![],
        [Obj::Dict(source)] => source.pairs(),
        [Obj::Undefined(undefined)] => return Err(undefined.error()),
        [source] => source.items()?.iter().map(Obj::pair).collect::<Result<_>>()?,
    };
    for (key, value) in
        pairs.into_iter().chain(keywords.into_iter().map(|(name, value)| (name.into(), value)))
    {
        dict.insert(key, value)?;
    }
    Ok(dict)
}
