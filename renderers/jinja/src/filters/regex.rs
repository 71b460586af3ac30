//! Salt's filters for regular expressions.

use hostctl_data::regex::{Flags, escape};

use crate::builtin::{Args, Registry};
use crate::error::Result;
use crate::eval::Vm;
use crate::object::Obj;

pub const FILTERS: Registry = &[
    ("regex_replace", replace),
    ("regex_match", match_start),
    ("regex_search", |vm, args| find(vm, args, false)),
    ("regex_escape", |_, args| Ok(escape(args.one()?.str()?).into())),
];

fn flags(ignore_case: &Obj, multiline: &Obj) -> Result<Flags> {
    Ok(Flags { ignore_case: ignore_case.truth()?, multiline: multiline.truth()? })
}

pub fn match_start(vm: &Vm, args: Args) -> Result<Obj> {
    find(vm, args, true)
}

/// The groups of the first match, or the whole match if the pattern has none.
fn find(vm: &Vm, args: Args, at_start: bool) -> Result<Obj> {
    let [text, pattern, ignore_case, multiline] =
        args.bind(["txt", "rgx", "ignorecase?", "multiline?"])?;
    let (regex, text) = (vm.regex(pattern.str()?, flags(&ignore_case, &multiline)?)?, text.str()?);
    let Some(groups) = if at_start { regex.match_start(text) } else { regex.search(text, 0) }?
    else {
        return Ok(Obj::None);
    };
    let shown = groups.iter().skip(usize::from(groups.len() > 1));
    Ok(Obj::tuple(
        shown.map(|group| group.clone().map(|range| &text[range]).into()).collect::<Vec<_>>(),
    ))
}

fn replace(vm: &Vm, args: Args) -> Result<Obj> {
    let [text, pattern, replacement, ignore_case, multiline] =
        args.bind(["txt", "rgx", "val", "ignorecase?", "multiline?"])?;
    let regex = vm.regex(pattern.str()?, flags(&ignore_case, &multiline)?)?;
    Ok(regex.replace(text.str()?, replacement.str()?, usize::MAX)?.into())
}
