//! Inventory queries, such as `$[ exports:ip if exports:role == self:wanted ]`.

use hostctl_sdk::{Diagnostic, Map, Value};

use crate::hierarchy::Node;
use crate::parameters::{Fault, Outcome, Resolver};

fn malformed() -> Fault {
    Diagnostic::new("an inventory query is malformed").into()
}

/// What follows `exports:` or `self:`.
fn path_in<'a>(word: &'a str, table: &str) -> Option<&'a str> {
    word.split_once(':').filter(|(head, _)| head.eq_ignore_ascii_case(table)).map(|(_, path)| path)
}

impl Resolver<'_> {
    /// A map from node to export, or with only a condition, a list of nodes.
    pub fn query(&self, text: &str) -> Outcome<Value> {
        let words: Vec<_> = text.split_whitespace().collect();
        let (options, words) =
            words.split_at(words.iter().take_while(|w| w.starts_with('+')).count());
        let has = |option: &str| options.iter().any(|given| given.eq_ignore_ascii_case(option));
        let is_if = |word: &str| word.eq_ignore_ascii_case("if");
        let (wanted, condition) = match words {
            [keyword, condition @ ..] if is_if(keyword) => (None, condition),
            [wanted, keyword, condition @ ..] if is_if(keyword) => (Some(*wanted), condition),
            [wanted] => (Some(*wanted), &[][..]),
            _ => return Err(malformed()),
        };
        let wanted =
            wanted.map(|word| path_in(word, "exports").ok_or_else(malformed)).transpose()?;
        let is_lenient =
            has("+IgnoreErrors") || self.inventory.settings.inventory_ignore_failed_render;
        let mut found = Map::new();
        for node in self.inventory.everyone()? {
            let export = |path: &str| self.export(node, path, is_lenient);
            if (has("+AllEnvs") || node.environment == self.environment)
                && self.holds(condition, &export)?
            {
                let value = wanted.map_or(Ok(Some(Value::Null)), export)?;
                found.extend(value.map(|value| (&node.name, value)));
            }
        }
        Ok(if wanted.is_some() { found.into() } else { found.keys().cloned().collect() })
    }

    fn export(&self, node: &Node, path: &str, is_lenient: bool) -> Outcome<Option<Value>> {
        match node.resolver(self.inventory).lookup(&node.exports, path) {
            Err(Fault::Missing(_)) if is_lenient => Ok(None),
            Err(fault) => {
                let doing = format!("the export '{path}' of '{}'", node.name);
                Err(Diagnostic::from(fault).during(doing).into())
            }
            found => found,
        }
    }

    /// `and` and `or` go from left to right, with no precedence.
    fn holds(
        &self,
        words: &[&str],
        export: &dyn Fn(&str) -> Outcome<Option<Value>>,
    ) -> Outcome<bool> {
        let (earlier, [left, operator @ ("==" | "!="), right]) = (match words.split_last_chunk() {
            Some((earlier, test)) => (earlier, *test),
            None if words.is_empty() => return Ok(true),
            None => return Err(malformed()),
        }) else {
            return Err(malformed());
        };
        let (path, other) = path_in(left, "exports")
            .zip(Some(right))
            .or(path_in(right, "exports").zip(Some(left)))
            .ok_or_else(malformed)?;
        let other = self.operand(other)?;
        let last = export(path)?.is_some_and(|value| (value == other) == (operator == "=="));
        match earlier.split_last().map(|(word, rest)| (word.to_lowercase(), rest)) {
            None => Ok(last),
            Some((word, rest)) if word == "and" => Ok(self.holds(rest, export)? && last),
            Some((word, rest)) if word == "or" => Ok(self.holds(rest, export)? || last),
            Some(_) => Err(malformed()),
        }
    }

    fn operand(&self, word: &str) -> Outcome<Value> {
        if let Some(path) = path_in(word, "self") {
            let missing = || Fault::Missing(format!("there is no parameter '{path}'").into());
            return self.lookup(&self.root, path)?.ok_or_else(missing);
        }
        let is_numeric = word.chars().all(|each| each.is_ascii_digit() || "-.".contains(each));
        let number = word.parse::<f64>().ok().filter(|_| is_numeric).map(Value::from);
        let flag = word.to_lowercase().parse::<bool>().ok().map(Value::from);
        Ok(number.or(flag).unwrap_or_else(|| word.into()))
    }
}
