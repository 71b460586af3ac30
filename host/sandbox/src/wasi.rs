//! Just enough of WASI 0.2 for components from other languages to run.
//!
//! There are no files, sockets, arguments or environment; input is empty, output is dropped, and
//! nothing sleeps. The date and secure randomness are real, or Python would quietly give a wrong
//! date or the same password every time. Using either marks the render as not reusable.

use std::time::{SystemTime, UNIX_EPOCH};

use wasmtime::component::types::{ComponentFunc, ComponentItem, Type};
use wasmtime::component::{Component, Linker, Resource, ResourceType, Val};
use wasmtime::{AsContextMut, Result, StoreContextMut, bail, ensure};

use crate::instance::Guest;

const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// Stands for every stream, pollable and network.
struct Nothing;

/// Defines whichever parts of WASI the component imports, from their own types.
pub fn link(linker: &mut Linker<Guest>, component: &Component) -> Result<()> {
    let (engine, imports) = (component.engine(), component.component_type());
    for (interface, import) in imports.imports(engine).filter(|(name, _)| name.starts_with("wasi:"))
    {
        let ComponentItem::ComponentInstance(items) = import.ty else { continue };
        let mut instance = linker.instance(interface)?;
        let interface = interface.split('@').next().unwrap_or(interface);
        for (name, item) in items.exports(engine) {
            match item.ty {
                ComponentItem::Resource(_) => {
                    instance.resource(name, ResourceType::host::<Nothing>(), |_, _| Ok(()))?;
                }
                ComponentItem::ComponentFunc(_) => {
                    let function = format!("{interface}#{name}");
                    instance.func_new(name, move |store, kind, arguments, results| {
                        call(store, &function, &kind, arguments, results)
                    })?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn call(
    mut store: StoreContextMut<Guest>,
    function: &str,
    kind: &ComponentFunc,
    arguments: &[Val],
    results: &mut [Val],
) -> Result<()> {
    let render = store.data().render.clone();
    render.budget.count_host_call()?;
    arguments.iter().try_for_each(|argument| release(&mut store, argument))?;
    ensure!(!function.starts_with("wasi:cli/exit"), "it exited");
    let (Some(result), Some(kind)) = (results.first_mut(), kind.results().next()) else {
        return Ok(());
    };
    *result = match (function, arguments) {
        ("wasi:clocks/wall-clock#now", _) => {
            render.is_volatile.set(true);
            let now = SystemTime::now().duration_since(UNIX_EPOCH)?;
            Val::Record(vec![
                ("seconds".into(), Val::U64(now.as_secs())),
                ("nanoseconds".into(), Val::U32(now.subsec_nanos())),
            ])
        }
        ("wasi:random/random#get-random-u64", _) => {
            render.is_volatile.set(true);
            Val::U64(getrandom::u64()?)
        }
        (_, [Val::U64(count)]) if function.starts_with("wasi:random/") => {
            ensure!(
                *count <= MAX_RANDOM_BYTES,
                "it asked for more than {MAX_RANDOM_BYTES} random bytes"
            );
            let mut bytes = vec![0; *count as usize];
            if function.starts_with("wasi:random/random#") {
                render.is_volatile.set(true);
                getrandom::fill(&mut bytes)?;
            }
            Val::List(bytes.into_iter().map(Val::U8).collect())
        }
        ("wasi:io/poll#poll", [Val::List(all)]) => {
            Val::List((0..all.len() as u32).map(Val::U32).collect())
        }
        ("wasi:io/poll#[method]pollable.ready", _) => Val::Bool(true),
        ("wasi:io/streams#[method]output-stream.check-write", _) => {
            Val::Result(Ok(Some(Val::U64(4096).into())))
        }
        _ => empty(&mut store, &kind, function.contains("output-stream."))?,
    };
    Ok(())
}

/// Gives back the handles in an argument, since a borrowed one must not outlast the call.
fn release(store: &mut StoreContextMut<Guest>, argument: &Val) -> Result<()> {
    match argument {
        Val::Resource(handle) => {
            handle.try_into_resource::<Nothing>(store.as_context_mut()).map(drop)
        }
        Val::List(items) => items.iter().try_for_each(|item| release(store, item)),
        _ => Ok(()),
    }
}

/// The emptiest value of a type. A result is an error, unless `succeeds` is set.
fn empty(store: &mut StoreContextMut<Guest>, kind: &Type, succeeds: bool) -> Result<Val> {
    let mut inner = |kind: &Type| empty(store, kind, succeeds);
    Ok(match kind {
        Type::Bool => Val::Bool(false),
        Type::U8 => Val::U8(0),
        Type::U32 => Val::U32(0),
        Type::U64 => Val::U64(0),
        Type::String => Val::String(String::new()),
        Type::List(_) => Val::List(vec![]),
        Type::Option(_) => Val::Option(None),
        Type::Tuple(tuple) => {
            Val::Tuple(tuple.types().map(|kind| inner(&kind)).collect::<Result<_>>()?)
        }
        Type::Record(record) => {
            let fields = record.fields().map(|field| Ok((field.name.into(), inner(&field.ty)?)));
            Val::Record(fields.collect::<Result<_>>()?)
        }
        Type::Result(result) => {
            let payload = if succeeds { result.ok() } else { result.err() };
            let payload = payload.map(|kind| inner(&kind).map(Box::new)).transpose()?;
            Val::Result(if succeeds { Ok(payload) } else { Err(payload) })
        }
        // The error codes of files and sockets, and of streams.
        Type::Enum(codes)
            if let Some(code) = codes.names().find(|name| name.starts_with("access")) =>
        {
            Val::Enum(code.into())
        }
        Type::Variant(errors) if errors.cases().any(|case| case.name == "closed") => {
            Val::Variant("closed".into(), None)
        }
        Type::Own(_) => Val::Resource(
            Resource::<Nothing>::new_own(0).try_into_resource_any(store.as_context_mut())?,
        ),
        _ => bail!("it used a part of WASI that the sandbox does not have"),
    })
}
