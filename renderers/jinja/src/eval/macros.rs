use std::rc::Rc;

use super::{Frame, Vm};
use crate::builtin::Args;
use crate::error::{Result, error, fail};
use crate::object::{Custom, Dict, Obj};
use crate::syntax::tree::Macro;

/// A macro with the variables around its definition.
struct Closure {
    definition: Rc<Macro>,
    home: Frame,
    autoescape: bool,
}

impl Vm {
    pub(super) fn macro_object(&self, definition: &Rc<Macro>, frame: &Frame) -> Obj {
        Obj::custom(Closure {
            definition: definition.clone(),
            home: frame.clone(),
            autoescape: self.autoescape.get(),
        })
    }
}

impl Closure {
    /// Sets the parameters that were given, and gives the positions of the others.
    fn bind(&self, vm: &Vm, mut args: Args, frame: &Frame) -> Result<Vec<usize>> {
        let Macro { name, parameters, uses_varargs, uses_kwargs, uses_caller, .. } =
            &*self.definition;
        let mut positional = std::mem::take(&mut args.positional).into_iter();
        let mut missing = Vec::new();
        for (index, (parameter, _)) in parameters.iter().enumerate() {
            let value = match positional.next().unwrap_or_else(|| args.keyword(parameter)) {
                Obj::Absent => {
                    missing.push(index);
                    vm.undefined_because(format!(
                        "the parameter '{parameter}' of the macro '{name}' was not given"
                    ))
                }
                given => given,
            };
            frame.scope.set(parameter.clone(), value);
        }
        if *uses_caller {
            let caller = args.keyword("caller").given().cloned();
            frame.scope.set(
                "caller",
                caller.unwrap_or_else(|| {
                    vm.undefined_because("there is no 'call' block to be the caller")
                }),
            );
        }
        if *uses_kwargs {
            frame.scope.set("kwargs", Dict::from_names(args.keywords).into());
        } else if let Some((extra, _)) = args.keywords.first() {
            let help =
                hostctl_data::suggestion(extra, parameters.iter().map(|(parameter, _)| parameter));
            return Err(error!("the macro '{name}' takes no keyword argument '{extra}' here")
                .with_help(help));
        }
        if *uses_varargs {
            frame.scope.set("varargs", Obj::tuple(positional.collect::<Vec<_>>()));
        } else if positional.len() > 0 {
            fail!("the macro '{name}' takes at most {} arguments", parameters.len());
        }
        Ok(missing)
    }
}

impl Custom for Closure {
    fn type_name(&self) -> &'static str {
        "macro"
    }

    fn attribute(self: Rc<Self>, _vm: &Vm, name: &str) -> Result<Option<Obj>> {
        let definition = &self.definition;
        Ok(Some(match name {
            "name" => definition.name.clone().into(),
            "arguments" => Obj::tuple(
                definition
                    .parameters
                    .iter()
                    .map(|(name, _)| name.clone().into())
                    .collect::<Vec<_>>(),
            ),
            "catch_varargs" => definition.uses_varargs.into(),
            "catch_kwargs" => definition.uses_kwargs.into(),
            "caller" => definition.uses_caller.into(),
            _ => return Ok(None),
        }))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, vm: &Vm, args: Args) -> Result<Obj> {
        let frame = self.home.child();
        let missing = self.bind(vm, args, &frame)?;
        let body = || {
            // A default is computed at each call, and can use the other parameters.
            for (parameter, default) in
                missing.iter().map(|index| &self.definition.parameters[*index])
            {
                if let Some(default) = default {
                    frame.scope.set(parameter.clone(), vm.evaluate(default, &frame)?);
                }
            }
            let at_call = vm.autoescape.replace(self.autoescape);
            vm.run(&self.definition.body, &frame).inspect(|_| vm.autoescape.set(at_call))
        };
        Ok(vm.descend(|| vm.capture(body))?.0)
    }

    fn text(&self) -> Result<String> {
        Ok(format!("<Macro '{}'>", self.definition.name))
    }
}
