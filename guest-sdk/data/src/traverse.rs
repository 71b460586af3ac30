//! Following a path such as `users:0:name` through maps and lists.

use hostctl_value::Value;

/// Data that a path can be followed through. A handle, so cloning it is cheap.
pub trait Tree: Clone {
    /// The value under `key`, if this is a map that has it.
    fn entry(&self, key: &Value) -> Option<Self>;
    /// The items, if this is a list.
    fn items(&self) -> Option<Vec<Self>>;
}

impl Tree for &Value {
    fn entry(&self, key: &Value) -> Option<Self> {
        self.as_map()?.get_key(key)
    }

    fn items(&self) -> Option<Vec<Self>> {
        Some(self.as_list()?.iter().collect())
    }
}

pub fn traverse<T: Tree>(start: T, path: &str, delimiter: &str) -> Option<T> {
    path.split(delimiter).try_fold(start, |here, name| step(&here, &name.into()))
}

/// In a list, a name is looked for in each map that the list holds, and then tried as an index.
pub fn step<T: Tree>(here: &T, name: &Value) -> Option<T> {
    let Some(items) = here.items() else {
        return here.entry(name).or_else(|| here.entry(&typed_key(name.as_str()?)?));
    };
    let index = name.as_int().or_else(|| name.as_str()?.trim().parse().ok());
    let key = index.map_or_else(|| name.clone(), Value::Int);
    items.iter().find_map(|item| item.entry(&key)).or_else(|| {
        let index = index?;
        items
            .get(usize::try_from(if index < 0 { index + items.len() as i64 } else { index }).ok()?)
            .cloned()
    })
}

/// The number, boolean or null that a name in a path may stand for.
pub fn typed_key(name: &str) -> Option<Value> {
    match name {
        "None" => Some(Value::Null),
        _ if name.trim().is_empty() || name.contains('_') => None,
        _ => Some(hostctl_yaml::plain_value(name.trim())).filter(|key| key.as_str() != Some(name)),
    }
}

#[cfg(test)]
mod tests {
    use hostctl_value::map;

    use super::*;

    #[test]
    fn paths_cross_lists_and_find_typed_keys() {
        let data = Value::from(
            map! { "ports" => map! { 80 => vec![map! { "a" => 1 }, map! { "b" => 2 }] } },
        );
        let found = ["ports:80:b", "ports:80:-2:a", "ports:81", "ports:80:2"]
            .map(|path| traverse(&data, path, ":").cloned());
        assert_eq!(found, [Some(2.into()), Some(1.into()), None, None]);
    }
}
