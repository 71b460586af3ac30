//! Salt's filters for nested data.

use hostctl_data::traverse;

use super::numbers::number_or_text;
use crate::builtin::{Args, Registry};
use crate::error::{Result, error};
use crate::eval::Vm;
use crate::object::{Dict, Obj};
use crate::python::dict_methods::missing;
use crate::python::{self, text};

pub const FILTERS: Registry = &[
    ("traverse", |_, args| {
        let [data, path, default, delimiter] =
            args.bind(["data", "key", "default?", "delimiter?"])?;
        Ok(follow(&data, &path, &delimiter)?.unwrap_or(default.or(Obj::None)))
    }),
    ("to_bool", |_, args| {
        Ok(Obj::Bool(match args.one()? {
            Obj::Str(text) | Obj::Markup(text) => {
                matches!(&*text.to_lowercase(), "yes" | "1" | "true")
            }
            number @ (Obj::Bool(_) | Obj::Int(_) | Obj::BigInt(_)) => {
                Obj::Int(0).is_less(&number)?
            }
            other => !other.is_hashable() && other.truth()?,
        }))
    }),
    ("set_dict_key_value", |vm, args| edit_at_path(vm, args, None)),
    ("update_dict_key_value", |vm, args| edit_at_path(vm, args, Some("update"))),
    ("append_dict_key_value", |vm, args| edit_at_path(vm, args, Some("append"))),
    ("extend_dict_key_value", |vm, args| edit_at_path(vm, args, Some("extend"))),
    ("compare_dicts", compare_dicts),
    ("to_entries", |_, args| {
        let pairs = match args.one()? {
            Obj::Dict(dict) => dict.pairs(),
            list => (0..).map(Obj::Int).zip(list.list()?.borrow().iter().cloned()).collect(),
        };
        Ok(pairs
            .into_iter()
            .map(|(key, value)| Dict::from_names([("key", key), ("value", value)]))
            .collect())
    }),
    ("from_entries", from_entries),
    ("json_encode_dict", as_bytes),
    ("json_decode_dict", as_bytes),
    ("json_encode_list", as_bytes),
    ("json_decode_list", as_bytes),
    ("mysql_to_dict", table_to_dict),
];

/// What a path, as delimited text or as a list of keys, leads to.
pub fn follow(data: &Obj, path: &Obj, delimiter: &Obj) -> Result<Option<Obj>> {
    match (data, path) {
        (Obj::Undefined(undefined), _) => Err(undefined.error()),
        (_, Obj::Str(path) | Obj::Markup(path)) => {
            Ok(traverse::traverse(data.clone(), path, delimiter.str_or(":")?))
        }
        (_, Obj::Int(index)) => Ok(traverse::step(data, &(*index).into())),
        _ => {
            let keys = path.items()?.iter().map(Obj::to_value).collect::<Result<Vec<_>>>()?;
            Ok(keys.iter().try_fold(data.clone(), |here, key| traverse::step(&here, key)))
        }
    }
}

/// Sets the value at a path, or calls a method on what is there. Missing dicts on the way are made.
fn edit_at_path(vm: &Vm, args: Args, method: Option<&str>) -> Result<Obj> {
    let [root, path, value, delimiter, ordered] =
        args.bind(["in_dict", "keys", "value", "delimiter?", "ordered_dict?"])?;
    let (mut parent, ordered) = (root.dict()?.clone(), ordered.truth()?);
    let mut names: Vec<&str> = path.str()?.split(delimiter.str_or(":")?).collect();
    let last = names.pop().unwrap_or_default();
    for name in names {
        let child = if let Some(Obj::Dict(child)) = parent.get_text(name) {
            child
        } else {
            Dict::new(ordered)
        };
        std::mem::replace(&mut parent, child.clone()).insert(name.into(), child.into())?;
    }
    let Some(name) = method else { return parent.insert(last.into(), value).map(|()| root) };
    let empty =
        || if name == "update" { Dict::new(ordered).into() } else { Obj::from(Vec::<Obj>::new()) };
    let target = parent.get_text(last).filter(|target| !target.is_none()).unwrap_or_else(empty);
    let method = python::method(&target, name)
        .ok_or_else(|| error!("cannot {name} the {} at '{last}'", target.type_name()))?;
    method.call_on(vm, target.clone(), Args::of([value]))?;
    parent.insert(last.into(), target).map(|()| root)
}

fn compare_dicts(_: &Vm, args: Args) -> Result<Obj> {
    let [old, new] = args.bind(["old", "new"])?;
    let (old, new, changes) = (old.dict()?, new.dict()?, Dict::new(false));
    for key in [new.keys(), old.keys()].concat() {
        let sides = match (old.get(&key)?, new.get(&key)?) {
            (Some(before), Some(after)) if before.equals(&after)? => continue,
            (before, Some(after)) => [("old", before.unwrap_or("".into())), ("new", after)],
            (before, None) => [("new", "".into()), ("old", before.into())],
        };
        changes.insert(key, Dict::from_names(sides).into())?;
    }
    Ok(changes.into())
}

fn from_entries(_: &Vm, args: Args) -> Result<Obj> {
    let out = Dict::new(false);
    for entry in args.one()?.items()? {
        let fields = entry.dict()?.pairs();
        let field = |wanted| {
            let named = fields.iter().rfind(|(name, _)| {
                name.as_str().is_some_and(|name| name.eq_ignore_ascii_case(wanted))
            });
            named.map_or(Obj::None, |(_, value)| value.clone())
        };
        if let Some(key) =
            super::keep(vec![field("key"), field("name")], Obj::truth)?.into_iter().next()
        {
            out.insert(key, field("value"))?;
        }
    }
    Ok(out.into())
}

/// Despite their names, all four of these filters turn every string into bytes.
fn as_bytes(_: &Vm, args: Args) -> Result<Obj> {
    fn encoded(value: &Obj) -> Result<Obj> {
        Ok(match value {
            Obj::Str(text) | Obj::Markup(text) => Obj::Bytes(text.as_bytes().into()),
            Obj::List(_) | Obj::Tuple(_) => {
                value.items()?.iter().map(encoded).collect::<Result<_>>()?
            }
            Obj::Dict(dict) => {
                let pairs = dict
                    .pairs()
                    .iter()
                    .map(|(key, item)| Ok((encoded(key)?, encoded(item)?)))
                    .collect::<Result<Vec<_>>>()?;
                Dict::from_pairs(pairs)?.into()
            }
            _ => value.clone(),
        })
    }
    let of_list = args.callee.ends_with("list");
    let data = args.one()?;
    encoded(&if of_list { data.items()?.into() } else { data.dict()?.clone().into() })
}

/// Reads the boxed table that the `mysql` client prints into rows, by the value in one column.
fn table_to_dict(_: &Vm, args: Args) -> Result<Obj> {
    let [lines, column] = args.bind(["data", "key"])?;
    let (rows, mut headings) = (Dict::new(false), Vec::new());
    for line in lines.items()? {
        let line = line.str()?;
        let Some((_, (inner, _))) =
            line.split_once('|').and_then(|(edge, rest)| Some((edge, rest.rsplit_once('|')?)))
        else {
            continue;
        };
        let cells = inner.split('|').map(|cell| Obj::from(text::trim(cell)));
        if headings.is_empty() {
            headings = cells.collect();
            continue;
        }
        let row = Dict::from_pairs(
            headings.iter().cloned().zip(cells.map(number_or_text).collect::<Result<Vec<_>>>()?),
        )?;
        rows.insert(row.get(&column)?.ok_or_else(|| missing(&column))?, row.into())?;
    }
    Ok(rows.into())
}
