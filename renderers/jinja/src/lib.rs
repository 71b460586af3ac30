//! The `jinja` renderer: Jinja2 as Salt sets it up, with Python's values and Salt's additions.

mod aliases;
mod builtin;
mod error;
mod eval;
mod filters;
mod globals;
mod object;
mod options;
mod predicates;
mod python;
mod salt;
mod syntax;

pub use builtin::Family;
use eval::Vm;
use hostctl_sdk::{Diagnostic, Host, Map, RenderRequest, Rendered};
use object::Obj;
use options::Options;
pub use syntax::TAGS;

hostctl_sdk::export_renderer!(render);

pub fn render(mut request: RenderRequest, host: &'static dyn Host) -> Result<Rendered, Diagnostic> {
    let for_stack = match request.arguments.as_str() {
        "" | "-s" | "--call" => false,
        "--stack" => true,
        "--parse" => {
            let (options, depth) = (&request.context, request.limits.depth);
            return Ok(Rendered::data(syntax::stored::store(request.text()?, options, depth)?));
        }
        other => {
            return Err(Diagnostic::new(format!("the jinja renderer has no option '{other}'")));
        }
    };
    let mut context = std::mem::take(&mut request.context);
    let call = context.remove("__call__").filter(|_| request.arguments == "--call");
    let text = request.text()?;
    let mut options =
        if for_stack { Options::plain() } else { Options::from_config(host, context.flag("sls")) };
    let (source, lines_removed) = options.take_header(text);
    let is_strict = !options.allow_undefined;
    let vm = Vm::new(host, request.limits, options.dialect(request.limits.depth)?, is_strict);
    define_globals(&vm, context, for_stack)?;
    if let Some(call) = call {
        return Ok(Rendered::data(salt::for_host::answer(&vm, &call)?));
    }
    // Jinja drops a template's last newline, and Salt puts it back.
    let ending = if !for_stack && text.ends_with('\n') { "\n" } else { "" };
    let rendered = vm.render(&source, 1 + lines_removed, ending);
    // The instance ends with this call, so freeing would only cost time.
    std::mem::forget(vm);
    Ok(rendered?)
}

fn define_globals(vm: &Vm, mut context: Map, for_stack: bool) -> error::Result<()> {
    let tables = [
        ("salt", Obj::custom(salt::Functions)),
        ("grains", vm.grains.clone().into()),
        ("opts", vm.opts.clone().into()),
    ];
    for (name, table) in tables {
        vm.globals.set(if for_stack { format!("__{name}__") } else { name.into() }, table);
    }
    vm.globals.set("pillar", vm.pillar.clone().into());
    vm.globals.set("proxy", object::Dict::new(false).into());
    let aliases = context.remove("__aliases__").unwrap_or_default();
    for (name, value) in context {
        vm.globals.set(name.to_string(), Obj::from_value(value, !for_stack));
    }
    if for_stack && let Some(Obj::Dict(helpers)) = vm.globals.own("__stack__") {
        helpers.insert("traverse".into(), Family::Filter.get("traverse")?.into())?;
    }
    aliases::link(&vm.globals, &aliases)
}
