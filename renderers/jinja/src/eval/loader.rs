//! `include` and `import`: finding other templates in the root, and running them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use hostctl_data::path;
use hostctl_sdk::{Origin, Place, Source};

use super::inheritance::Context;
use super::{Frame, Output, Vm};
use crate::builtin::Args;
use crate::error::{Error, Result, error, fail};
use crate::object::{Custom, Obj, Reason};
use crate::syntax::tree::{Imported, Name, Template};
use crate::syntax::{self, Dialect};

pub struct Loader {
    pub dialect: Dialect,
    /// By the name as it was written, which is how Jinja keeps them.
    templates: RefCell<HashMap<Name, Rc<Template>>>,
    /// A template that is imported without context runs once in a render.
    modules: RefCell<HashMap<*const Template, Rc<Module>>>,
    /// Salt's `tpldir` and `tplfile` for imports without context: those of the template loaded
    /// last.
    last_loaded: RefCell<Option<(String, String)>>,
}

impl Loader {
    pub fn new(dialect: Dialect) -> Loader {
        Loader {
            dialect,
            templates: RefCell::default(),
            modules: RefCell::default(),
            last_loaded: RefCell::default(),
        }
    }
}

/// An imported template: its top-level variables and macros, and the text that it wrote.
pub struct Module {
    context: Rc<Context>,
    pub text: Rc<str>,
    origins: Vec<Origin>,
}

impl Module {
    /// The source line that wrote this line of the text.
    pub fn place_of_line(&self, line: usize) -> Option<Place> {
        let start: usize =
            self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        let origin = self.origins.iter().rfind(|origin| origin.offset <= start)?;
        let Place::File { path, line } = origin.place.clone() else { return None };
        let further =
            if origin.verbatim { self.text[origin.offset..start].matches('\n').count() } else { 0 };
        Some(Place::File { path, line: line + further as u32 })
    }

    pub fn export(&self, name: &str) -> Option<Obj> {
        let hidden = name.starts_with('_')
            || self.context.imported.borrow().iter().any(|imported| **imported == *name);
        self.context.top.own(name).filter(|_| !hidden)
    }
}

impl Custom for Module {
    fn type_name(&self) -> &'static str {
        "module"
    }

    fn attribute(self: Rc<Self>, _vm: &Vm, name: &str) -> Result<Option<Obj>> {
        Ok(self.export(name))
    }

    fn attribute_names(&self) -> Vec<Rc<str>> {
        self.context.top.own_names()
    }

    fn text(&self) -> Result<String> {
        Ok(self.text.to_string())
    }
}

impl Vm {
    pub(super) fn template(&self, name: &Obj) -> Result<Rc<Template>> {
        self.find_template(name.str()?)?.ok_or_else(|| self.not_found(std::slice::from_ref(name)))
    }

    fn current_directory(&self) -> Option<String> {
        let loaded =
            self.loader.last_loaded.borrow().as_ref().map(|(directory, _)| directory.clone());
        loaded.or_else(|| Some(self.globals.own("tpldir")?.as_str()?.into()))
    }

    /// Saltclass looks for templates beside the file that it renders.
    fn in_search_path(&self, name: &str) -> String {
        let directory = self.globals.own("__search_path__");
        path::join(directory.as_ref().and_then(Obj::as_str).unwrap_or_default(), name)
    }

    fn find_template(&self, name: &str) -> Result<Option<Rc<Template>>> {
        if let Some(known) = self.loader.templates.borrow().get(name) {
            return Ok(Some(known.clone()));
        }
        let (directory, file) = match (name.split('/').next(), self.current_directory()) {
            (Some("." | ".."), Some(directory)) => {
                (directory.clone(), path::normalize(&format!("{directory}/{name}")))
            }
            (Some("." | ".."), None) => {
                fail!("'{name}' is a relative path, and this template has no tpldir")
            }
            _ => (path::dirname(name).into(), self.in_search_path(name)),
        };
        self.loader.last_loaded.replace(Some((directory, name.into())));
        let Some(template) = self.load(&file)?.map(Rc::new) else { return Ok(None) };
        self.loader.templates.borrow_mut().insert(name.into(), template.clone());
        Ok(Some(template))
    }

    fn load(&self, file: &str) -> Result<Option<Template>> {
        let (path, dialect) = (Some(file.into()), &self.loader.dialect);
        if let Some(template) = syntax::stored::find(self.host, Source::File(file), 1, dialect) {
            return Ok(Some(Template { path, ..template }));
        }
        let Some(bytes) = self.host.read_file(None, file)? else { return Ok(None) };
        let source = String::from_utf8(bytes)
            .map_err(|problem| error!("'{file}' is not UTF-8 text: {problem}"))?;
        let source = source.trim_start_matches('\u{feff}');
        syntax::parse(source, path, 1, dialect).map(Some).map_err(Error::leave_frame)
    }

    fn not_found(&self, names: &[Obj]) -> Error {
        let listed: Vec<_> = names.iter().map(Obj::as_key_in_error).collect();
        let paths = self.host.paths(None, "").unwrap_or_default();
        let help = names.iter().find_map(|name| hostctl_data::suggestion(name.as_str()?, &paths));
        error!("template not found: {}", listed.join(", ")).with_help(help)
    }

    fn module(&self, template: Rc<Template>, importer: Option<&Frame>) -> Result<Rc<Module>> {
        let key = Rc::as_ptr(&template);
        let visible = match (importer, self.loader.modules.borrow().get(&key)) {
            (Some(frame), _) => frame.scope.snapshot(),
            (None, Some(known)) => return Ok(known.clone()),
            (None, None) => {
                let scope = self.globals.child();
                let (directory, file) =
                    self.loader.last_loaded.borrow().clone().unwrap_or_default();
                scope.set("tplfile", file.into());
                scope.set("tpldot", directory.replace('/', ".").into());
                scope.set(
                    "tpldir",
                    if directory.is_empty() { ".".into() } else { directory.into() },
                );
                scope
            }
        };
        let (output, context) = self.descend(|| {
            self.write_into(Output::traced(), || self.run_template(template, &visible))
        })?;
        let module = Rc::new(Module {
            context,
            text: output.text.into(),
            origins: output.origins.unwrap_or_default(),
        });
        if importer.is_none() {
            self.loader.modules.borrow_mut().insert(key, module.clone());
        }
        Ok(module)
    }

    /// The template of this name, imported without context.
    pub fn import_module(&self, name: &Obj) -> Result<Rc<Module>> {
        self.module(self.template(name)?, None)
    }

    pub(super) fn import(
        &self,
        name: &Obj,
        with_context: bool,
        binding: &Imported,
        frame: &Frame,
    ) -> Result<()> {
        let module = self.module(self.template(name)?, with_context.then_some(frame))?;
        let bind_privately = |name: &Name, value| {
            frame.scope.set(name.clone(), value);
            if frame.is_top_level() {
                frame.context.imported.borrow_mut().push(name.clone());
            }
        };
        match binding {
            Imported::Module(name) => bind_privately(name, Obj::Custom(module)),
            Imported::Loaded(name, filter) => {
                frame.define(name, filter.builtin()?.call(self, Args::of([Obj::Custom(module)]))?)
            }
            Imported::Names(names) => {
                for (name, alias) in names {
                    let missing = || Reason::Member {
                        owner: Obj::Custom(module.clone()),
                        name: name.clone().into(),
                    };
                    bind_privately(
                        alias,
                        module.export(name).unwrap_or_else(|| self.undefined(missing())),
                    );
                }
            }
        }
        Ok(())
    }

    pub(super) fn include(
        &self,
        name: &Obj,
        ignore_missing: bool,
        with_context: bool,
        frame: &Frame,
        line: u32,
    ) -> Result<()> {
        let names = if name.as_str().is_some() || name.is_undefined() {
            vec![name.str()?.into()]
        } else {
            name.items()?
        };
        let mut candidates = names.iter().filter(|name| !name.is_undefined());
        match candidates
            .find_map(|name| name.str().and_then(|name| self.find_template(name)).transpose())
            .transpose()?
        {
            None if ignore_missing => {}
            None => return Err(self.not_found(&names)),
            Some(template) if with_context => {
                _ = self.descend(|| self.run_template(template, &frame.scope))?
            }
            Some(template) => {
                let module = self.module(template, None)?;
                self.output.borrow_mut().print(&module.text, &frame.template, line);
            }
        }
        Ok(())
    }
}
