//! The functions that list, read or render other files of the root.

use std::collections::BTreeSet;

use hostctl_data::path;
use hostctl_sdk::Source;
use hostctl_sdk::value::json;

use crate::builtin::{Args, Registry};
use crate::error::{Result, error, fail};
use crate::eval::Vm;
use crate::filters::salt_data::follow;
use crate::filters::serialize::{read_json, read_yaml, write_json};
use crate::object::{Dict, Obj};

pub const FUNCTIONS: Registry = &[
    ("slsutil.renderer", render),
    ("slsutil.file_exists", |vm, args| exists(vm, args, true, false)),
    ("slsutil.dir_exists", |vm, args| exists(vm, args, false, true)),
    ("slsutil.path_exists", |vm, args| exists(vm, args, true, true)),
    ("slsutil.findup", find_upwards),
    ("cp.get_file_str", file_text),
    ("cp.list_master", |vm, args| Ok(listing(vm, args)?.1.into_iter().collect())),
    ("cp.list_master_dirs", |vm, args| {
        let (prefix, files) = listing(vm, args)?;
        let directories =
            files.iter().flat_map(|file| file.match_indices('/').map(|(slash, _)| &file[..slash]));
        Ok(directories
            .filter(|directory| directory.starts_with(&prefix))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect())
    }),
    ("cp.list_states", |vm, args| {
        let name = |file: &String| {
            Some(file.strip_suffix("/init.sls").or(file.strip_suffix(".sls"))?.replace('/', "."))
        };
        Ok(listing(vm, args)?
            .1
            .iter()
            .filter_map(name)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect())
    }),
    ("defaults.get", formula_default),
    ("jinja.import_yaml", |vm, args| {
        as_json(vm, &read_yaml(vm, &vm.import_module(&args.one()?)?.text)?.into())
    }),
    ("jinja.import_json", |vm, args| {
        as_json(vm, &read_json(vm, &vm.import_module(&args.one()?)?.text)?.into())
    }),
    ("jinja.load_map", |vm, args| {
        let [file, name] = args.bind(["path", "value"])?;
        let value = vm.import_module(&file)?.export(name.str()?);
        as_json(
            vm,
            &value.ok_or_else(|| {
                error!("{} does not define {}", file.as_key_in_error(), name.as_key_in_error())
            })?,
        )
    }),
];

/// Salt passes the value through JSON and the yaml renderer: keys become strings, and what is false
/// `{}`.
fn as_json(vm: &Vm, value: &Obj) -> Result<Obj> {
    let data = read_yaml(vm, &write_json(value, &json::Style::default())?)?;
    Ok(if data.is_truthy() { data.into() } else { Dict::new(false).into() })
}

fn listing(vm: &Vm, args: Args) -> Result<(String, Vec<String>)> {
    let [environment, prefix] = args.bind(["saltenv?", "prefix?"])?;
    let environment =
        if environment.truth()? { environment } else { vm.opts.get_text("saltenv").into() };
    let prefix = prefix.str_or("")?.trim_matches('/');
    Ok((prefix.into(), vm.host.paths(Some(environment.str_or("base")?), prefix)?))
}

fn has_path(
    vm: &Vm,
    wanted: &str,
    environment: &Obj,
    as_file: bool,
    as_directory: bool,
) -> Result<bool> {
    let is_match =
        |rest: &str| (as_file && rest.is_empty()) || (as_directory && rest.starts_with('/'));
    Ok(vm
        .host
        .paths(Some(environment.str_or("base")?), wanted)?
        .iter()
        .any(|file| is_match(&file[wanted.len()..])))
}

fn exists(vm: &Vm, args: Args, as_file: bool, as_directory: bool) -> Result<Obj> {
    let [wanted, environment] = args.bind(["path", "saltenv?"])?;
    has_path(vm, wanted.str()?, &environment, as_file, as_directory).map(Obj::from)
}

fn find_upwards(vm: &Vm, args: Args) -> Result<Obj> {
    let [start, names, environment] = args.bind(["startpath", "filenames", "saltenv?"])?;
    let names = if names.as_str().is_some() { vec![names] } else { names.items()? };
    let start = if start.truth()? { path::normalize(start.str()?) } else { String::new() };
    if !start.is_empty() && !has_path(vm, &start, &environment, true, true)? {
        fail!("slsutil.findup() starts at '{start}', which is not in the tree");
    }
    for directory in std::iter::successors(Some(&*start), |inner| {
        (!inner.is_empty()).then(|| path::dirname(inner))
    }) {
        for name in &names {
            let candidate =
                path::normalize(&path::join(directory, name.str()?.trim_start_matches('/')));
            if has_path(vm, &candidate, &environment, true, true)? {
                return Ok(candidate.into());
            }
        }
    }
    fail!("slsutil.findup() found none of the files in '{start}' or above it")
}

fn render(vm: &Vm, mut args: Args) -> Result<Obj> {
    let [file, text, pipeline] = args.take(["path?", "string?", "default_renderer?"])?;
    let environment = args.keyword("saltenv");
    let mut environment = environment.str_or("base")?;
    let source = match (file.truth()?, text.truth()?) {
        (false, true) => Source::Text(text.str()?),
        (true, false) => {
            let (file, named) = path::salt_url(file.str()?).unwrap_or((file.str()?, None));
            environment = named.unwrap_or(environment);
            Source::File(file)
        }
        _ => fail!("slsutil.renderer() takes either 'path' or 'string'"),
    };
    let output = vm.host.render(
        pipeline.str_or("jinja|yaml")?,
        Some(environment),
        source,
        &super::keywords(&args)?,
    )?;
    vm.grains.forget_absent();
    Ok(Obj::from_value(output.into(), true))
}

/// Looks `formula:path` up in the formula's `defaults.yaml` or `defaults.json`.
fn formula_default(vm: &Vm, args: Args) -> Result<Obj> {
    let [key, default] = args.bind(["key", "default?"])?;
    let (formula, rest) = key.str()?.split_once(':').unwrap_or((key.str()?, ""));
    let mut defaults = Obj::None;
    for (extension, read) in [("json", read_json as fn(&Vm, &str) -> _), ("yaml", read_yaml)] {
        if let Some(bytes) =
            vm.host.read_file(Some("base"), &format!("{formula}/defaults.{extension}"))?
        {
            let text = String::from_utf8(bytes).map_err(|problem| {
                error!("{formula}/defaults.{extension} is not UTF-8 text: {problem}")
            })?;
            defaults = Some(read(vm, text.trim_start_matches('\u{feff}'))?)
                .filter(|data| data.is_truthy())
                .map_or_else(|| Dict::new(false).into(), Obj::from);
        }
    }
    if rest.is_empty() {
        Ok(defaults)
    } else {
        Ok(follow(&defaults, &rest.into(), &Obj::None)?.unwrap_or(default.or("")))
    }
}

/// A file of the root needs no grant. Any other is left to a function that does.
fn file_text(vm: &Vm, args: Args) -> Result<Obj> {
    let [url, environment] = args.bind(["path", "saltenv?"])?;
    let Some((path, named)) = path::salt_url(url.str()?) else {
        let arguments = vec![url.to_value()?, hostctl_sdk::Value::Null];
        return Ok(vm.host.call("cp.get_url", arguments, Default::default())?.into());
    };
    Ok(match vm.host.read_file(named.or(environment.as_str()), path)? {
        Some(bytes) => String::from_utf8(bytes)
            .map_err(|_| error!("{} is not UTF-8 text", url.as_key_in_error()))?
            .into(),
        None if vm.host.sees_states() => false.into(),
        // Salt would look in the state tree, so `False` could be another answer than Salt's.
        None => fail!(
            "cp.get_file_str() finds no {}, and this render sees only its own root",
            url.as_key_in_error()
        ),
    })
}
