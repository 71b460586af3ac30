//! Turns rows into nested maps: the first columns are keys, and the rest are the value.

use std::collections::HashSet;
use std::mem::take;

use hostctl_data::merge::{Strategy, merge};
use hostctl_sdk::sql::Rows;
use hostctl_sdk::value::{DEFAULT_DEPTH, json};
use hostctl_sdk::{Map, Result, Value};

use crate::Query;

/// Keys of maps and indexes of lists.
type Path = Vec<Value>;

pub fn add(mut data: Map, Rows { columns, rows }: Rows, query: &Query) -> Result<Map> {
    if columns.is_empty() {
        return Err("it selects no columns".into());
    }
    let mut nester = Nester { query, columns: &columns, listed: HashSet::new() };
    for mut row in rows {
        if query.as_json && columns.len() == 1 {
            let strategy =
                if query.as_list { Strategy::RecurseJoiningLists } else { Strategy::Recurse };
            merge(&mut data, document(row.remove(0))?, strategy);
        } else {
            nester.add_row(&mut data, &row);
        }
    }
    let mut listed: Vec<_> = nester.listed.into_iter().collect();
    listed.sort_by_key(|path| std::cmp::Reverse(path.len()));
    listed.iter().for_each(|path| _ = turn_into_list(&mut data, path));
    Ok(data)
}

fn document(cell: Value) -> Result<Map> {
    let parse = |text: &str| {
        json::parse(text, DEFAULT_DEPTH).map_err(|error| format!("a row is not JSON: {error}"))
    };
    let parsed = match cell {
        Value::Str(text) => parse(&text)?,
        Value::Bytes(bytes) => parse(str::from_utf8(&bytes).map_err(|_| "a row is not UTF-8")?)?,
        other => other,
    };
    match parsed {
        Value::Map(map) => Ok(map),
        other => Err(format!("with as_json, a row must hold a map, not {}", other.kind()).into()),
    }
}

struct Nester<'a> {
    query: &'a Query,
    columns: &'a [String],
    /// The values that `with_lists` turns into lists once every row is in.
    listed: HashSet<Path>,
}

impl Nester<'_> {
    fn add_row(&mut self, mut here: &mut Map, row: &[Value]) {
        let last = row.len() - 1;
        let depth = if (1..last).contains(&self.query.depth) { self.query.depth } else { last };
        let has_named_fields = depth < last;
        let mut path = Path::new();
        let parents = if has_named_fields { depth } else { depth.saturating_sub(1) };
        for (index, key) in row[..parents].iter().enumerate() {
            path.push(key.clone());
            if self.query.lists(index + 1) {
                self.listed.insert(path.clone());
            }
            here = self.map_in(here.or_insert(key.clone(), Map::new()), &mut path);
        }
        if !has_named_fields {
            return self.set(here, row[parents].clone(), &row[last], self.query.lists(depth));
        }
        for (index, (name, value)) in self.columns.iter().zip(row).enumerate().skip(depth) {
            if self.query.lists(index + 1) {
                self.listed.insert([&path[..], &[name.into()]].concat());
            }
            self.set(here, name.into(), value, false);
        }
    }

    /// The map at `slot`, or a new one in its place or beside what is there.
    fn map_in<'v>(&self, mut slot: &'v mut Value, path: &mut Path) -> &'v mut Map {
        if slot.is_scalar() {
            *slot = if self.query.as_list { vec![take(slot)].into() } else { Map::new().into() };
        }
        if let Value::List(items) = slot {
            path.push(items.len().into());
            slot = items.push_mut(Map::new().into());
        }
        let Value::Map(map) = slot else { unreachable!("each other kind became a map") };
        map
    }

    fn set(&self, map: &mut Map, key: Value, value: &Value, always_list: bool) {
        if always_list || (self.query.as_list && map.get_key(&key).is_some()) {
            match map.or_insert(key, Value::List(vec![])) {
                Value::List(items) => items.push(value.clone()),
                earlier => *earlier = vec![take(earlier), value.clone()].into(),
            }
        } else if !(self.query.ignore_null && value.is_null()) {
            map.insert(key, value.clone());
        }
    }
}

fn turn_into_list(data: &mut Map, path: &[Value]) -> Option<()> {
    let mut slot = data.get_key_mut(&path[0])?;
    for step in &path[1..] {
        slot = match slot {
            Value::Map(map) => map.get_key_mut(step)?,
            Value::List(items) => items.get_mut(usize::try_from(step.as_int()?).ok()?)?,
            _ => return None,
        };
    }
    *slot = match take(slot) {
        Value::Map(map) => map.into_iter().map(|(_, value)| value).collect(),
        list @ Value::List(_) => Value::List(vec![list]),
        scalar => scalar,
    };
    Some(())
}
