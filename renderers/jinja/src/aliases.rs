//! Restores the sharing that YAML anchors gave a managed file's variables in their SLS. Without it,
//! dumping them again would write copies where Salt writes anchors.

use hostctl_sdk::Value;

use crate::error::Result;
use crate::eval::Scope;
use crate::object::Obj;

/// Each group lists the paths, from a variable's name down, of one list or dict.
pub fn link(variables: &Scope, groups: &Value) -> Result<()> {
    for group in groups.one_or_many() {
        let mut first = None;
        for path in group.one_or_many().iter().map(Value::one_or_many) {
            let Some(own) = follow(variables, path) else { continue };
            let shared = first.get_or_insert_with(|| own.clone());
            // An `extend` may have replaced one of them.
            if shared.equals(&own)? {
                replace(variables, path, shared.clone())?;
            }
        }
    }
    Ok(())
}

fn follow(variables: &Scope, path: &[Value]) -> Option<Obj> {
    let (name, keys) = path.split_first()?;
    keys.iter().try_fold(variables.own(name.as_str()?)?, |here, key| {
        hostctl_data::traverse::step(&here, key)
    })
}

fn replace(variables: &Scope, path: &[Value], value: Obj) -> Result<()> {
    let Some((last, leading)) = path.split_last() else { return Ok(()) };
    match (follow(variables, leading), last) {
        (None, name) => variables.set(name.to_string(), value),
        (Some(Obj::Dict(dict)), key) => dict.insert(key.clone().into(), value)?,
        (Some(Obj::List(items)), Value::Int(index)) => {
            items
                .borrow_mut()
                .get_mut(*index as usize)
                .into_iter()
                .for_each(|item| *item = value.clone());
        }
        _ => {}
    }
    Ok(())
}
