//! Binds a call's arguments to a function's parameters, as Python does. No error quotes an
//! argument, which may be secret.

use std::ops::Index;

use hostctl_data::bind::{self, BindError};
use hostctl_lowstate::{Failure, Result, fail, failure, unsupported};
use hostctl_value::{Map, Value};

use crate::arguments::{Argument, take};

/// A function's parameters, written as in Python: `path, mode=None, *rest, flag=True, **more`.
/// A default is `None`, `True`, `False`, a whole number, or quoted text without a comma.
#[derive(Clone, Copy)]
pub struct Signature {
    pub text: &'static str,
    /// Parameters of Salt's that are here only to keep the others in their positions, with spaces
    /// between them. Any value but the default is refused.
    pub unsupported: &'static str,
}

/// One named parameter of a [`Signature`].
pub struct Parameter {
    pub name: &'static str,
    /// The default value, or `None` if the argument is required.
    pub default: Option<Value>,
    pub is_keyword_only: bool,
}

/// A call's arguments, bound to parameters. Indexing gives the value of a named parameter.
pub struct Bound {
    /// Every named parameter, with its default if it was left out.
    pub named: Map,
    /// The arguments for `*args`.
    pub rest: Vec<Value>,
    /// The arguments for `**kwargs`.
    pub extra: Map,
}

fn default_value(text: &str) -> Value {
    match text {
        "None" => Value::Null,
        "True" | "False" => (text == "True").into(),
        _ => text.parse().map_or_else(|_| text.trim_matches('\'').into(), Value::Int),
    }
}

impl Signature {
    fn items(self) -> impl Iterator<Item = &'static str> {
        self.text.split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    /// The named parameters, in order.
    pub fn parameters(self) -> Vec<Parameter> {
        let mut is_keyword_only = false;
        let parameter = |item: &'static str| {
            is_keyword_only |= item.starts_with('*');
            let (name, default) = item
                .split_once('=')
                .map_or((item, None), |(name, default)| (name, Some(default_value(default))));
            (!item.starts_with('*')).then_some(Parameter { name, default, is_keyword_only })
        };
        self.items().filter_map(parameter).collect()
    }

    pub fn is_supported(self, parameter: &str) -> bool {
        self.unsupported.split_whitespace().all(|name| name != parameter)
    }

    /// Whether a call may give this keyword, with any value.
    pub fn takes(self, keyword: &str) -> bool {
        let is_named = self.parameters().iter().any(|parameter| parameter.name == keyword);
        if is_named { self.is_supported(keyword) } else { self.text.contains("**") }
    }

    /// Binds a call's arguments to the parameters, or fails. No argument is dropped.
    pub fn bind(self, mut positional: Vec<Value>, keywords: Map) -> Result<Bound> {
        let parameters = self.parameters();
        let mut keywords: Vec<_> =
            keywords.into_iter().map(|(key, value)| (key.to_string(), value)).collect();
        let mut given = vec![None; parameters.len()];
        let by_position = parameters.partition_point(|parameter| !parameter.is_keyword_only);
        for (range, positional) in
            [(0..by_position, &mut positional), (by_position..parameters.len(), &mut vec![])]
        {
            let wanted =
                parameters[range.clone()].iter().map(|Parameter { name, default, .. }| {
                    bind::Parameter { name, is_required: default.is_none() }
                });
            bind::take(wanted, positional, &mut keywords, |index, value| {
                given[range.start + index] = Some(value)
            })
            .map_err(misfit)?;
        }
        let takes_rest = self
            .items()
            .any(|item| item.len() > 1 && item.starts_with('*') && !item.starts_with("**"));
        if !positional.is_empty() && !takes_rest {
            fail!("it was given too many arguments");
        }
        if let Some((name, _)) = keywords.first().filter(|_| !self.text.contains("**")) {
            unsupported!("the argument '{name}' is not supported");
        }
        let mut named = Map::with_capacity(parameters.len());
        for (Parameter { name, default, .. }, value) in parameters.into_iter().zip(given) {
            if value.is_some() && value != default && !self.is_supported(name) {
                unsupported!("the argument '{name}' is not supported");
            }
            named.insert(name, value.or(default).unwrap_or_default());
        }
        Ok(Bound { named, rest: positional, extra: keywords.into_iter().collect() })
    }
}

fn misfit(error: BindError) -> Failure {
    match error {
        BindError::Missing(name) => failure!("it needs the argument '{name}'"),
        BindError::GivenTwice(name) => failure!("it was given the argument '{name}' twice"),
    }
}

impl Index<&str> for Bound {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        self.named.get(name).expect("a function reads only the parameters of its own signature")
    }
}

impl Bound {
    /// An argument, read as the states read theirs.
    pub fn get<T: Argument>(&self, name: &str) -> Result<T> {
        take(&self.named, &[name], None)
    }

    /// An argument that must be a string.
    pub fn text(&self, name: &str) -> Result<&str> {
        self[name].as_str().ok_or_else(|| failure!("it needs a string, not {}", self[name].kind()))
    }

    /// The named arguments for a state. Each pair gives a parameter, and the state's name for it.
    pub fn renamed(&self, pairs: &[(&str, &str)]) -> Map {
        let rename = |key: String| match pairs.iter().find(|(old, _)| *old == key) {
            Some((_, new)) => (*new).to_owned(),
            None => key,
        };
        let given = self.named.iter().filter(|(_, value)| !value.is_null());
        given.map(|(key, value)| (rename(key.to_string()), value.clone())).collect()
    }

    /// An argument's truth, by Python's rule.
    pub fn flag(&self, name: &str) -> bool {
        self[name].is_truthy()
    }
}

#[cfg(test)]
mod tests {
    use hostctl_value::map;

    use super::*;

    fn bind(text: &'static str, positional: &[i64], keywords: Map) -> Result<Bound> {
        Signature { text, unsupported: "odd" }
            .bind(positional.iter().map(|each| (*each).into()).collect(), keywords)
    }

    #[test]
    fn arguments_go_by_position_or_by_name_and_the_rest_are_kept() {
        let bound =
            bind("a, b=2, *rest, c='x', d=True, **more", &[7, 8, 9], map! { "d" => 0, "e" => 1 })
                .unwrap();
        assert_eq!(bound.named, map! { "a" => 7, "b" => 8, "c" => "x", "d" => 0 });
        assert_eq!((bound.rest, bound.extra), (vec![9.into()], map! { "e" => 1 }));
        let defaults = bind("a=None, b=2, odd=False", &[], map! { "odd" => false }).unwrap().named;
        assert_eq!(defaults, map! { "a" => Value::Null, "b" => 2, "odd" => false });
    }

    #[test]
    fn no_argument_is_dropped() {
        for (text, positional, keywords, message) in [
            ("a", &[1, 2][..], map! {}, "it was given too many arguments"),
            ("a, *, b=1", &[1, 2], map! {}, "it was given too many arguments"),
            ("a, **more", &[1], map! { "a" => 1 }, "it was given the argument 'a' twice"),
            ("a=1, *rest", &[], map! { "b" => 1 }, "the argument 'b' is not supported"),
            ("a, *, b", &[1], map! {}, "it needs the argument 'b'"),
            ("a, odd=None", &[1, 2], map! {}, "the argument 'odd' is not supported"),
        ] {
            assert_eq!(bind(text, positional, keywords).err().unwrap().message, message, "{text}");
        }
    }
}
