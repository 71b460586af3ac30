//! The command line of `cmd_json` and `cmd_yaml`.

use super::{Split, arguments, require};
use crate::Grants;

pub fn split(config: &hostctl_value::Value, format: &str) -> Split {
    let line: String = require(&mut arguments(config, &["command"])?, "command")?;
    let words = shlex::split(&line).filter(|words| !words.is_empty());
    let mut words = words.ok_or("the command is empty, or has an unclosed quote")?;
    let is_script = |pair: &[String]| pair[0] == "-c" && pair[1].contains("%s");
    // Salt gives only cmd_yaml to a shell.
    if let Some(script) = as_script(&line).filter(|_| format == "yaml") {
        if words.windows(2).any(is_script) {
            return Err(
                "the id would become part of a script; pass `%s` as an argument of it".into()
            );
        }
        words = vec!["/bin/sh".into(), "-c".into(), script, "sh".into(), "%s".into()];
    }
    Ok((
        format.into(),
        Grants { commands: [("command".into(), words)].into(), ..Grants::default() },
    ))
}

/// Nothing, unless the line uses a shell's syntax. Each `%s` becomes a quoted `$1`, so that the
/// shell reads only what the operator wrote.
fn as_script(line: &str) -> Option<String> {
    let (mut script, mut quote) = (String::new(), None);
    let mut needs_shell = line.split_whitespace().next().is_some_and(|word| word.contains('='));
    let mut rest = line.trim().chars();
    while let Some(next) = rest.next() {
        if next == '%' && rest.as_str().starts_with('s') {
            rest.next();
            script += match quote {
                Some('\'') => "'\"$1\"'",
                Some(_) => "${1}",
                None => "\"$1\"",
            };
            continue;
        }
        script.push(next);
        match (quote, next) {
            (Some(open), _) if open == next => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => script.extend(rest.next()),
            (None, '\'' | '"') => quote = Some(next),
            (None, _) => needs_shell |= "|&;<>()$`*?[~\n".contains(next),
            (Some(_), _) => needs_shell |= "$`".contains(next),
        }
    }
    needs_shell.then_some(script)
}
