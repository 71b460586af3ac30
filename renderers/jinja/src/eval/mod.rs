//! Runs a template.

mod expression;
mod growth;
mod inheritance;
mod loader;
mod loops;
mod macros;
mod output;
mod scope;
mod statement;
mod unseen;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use hostctl_data::regex::{Flags, Regex};
use hostctl_sdk::{Host, Limits, Rendered, Source, Table};
use inheritance::Context;
use loader::Loader;
pub use loader::Module;
use output::Output;
pub use scope::Scope;

use crate::error::{Error, Result, fail};
use crate::object::{Cursor, Dict, Obj, Reason, Undefined};
use crate::syntax::tree::{Template, place};
use crate::syntax::{self, Dialect};

/// The state of one render.
pub struct Vm {
    pub host: &'static dyn Host,
    pub limits: Limits,
    pub grains: Rc<Dict>,
    pub pillar: Rc<Dict>,
    pub opts: Rc<Dict>,
    /// Salt's variables, which every template sees, even one imported without context.
    pub globals: Rc<Scope>,
    pub autoescape: Cell<bool>,
    /// The files of the tree's `_modules`, by the name that templates use.
    pub tree_modules: OnceCell<Vec<String>>,
    this: Weak<Vm>,
    strict: bool,
    loader: Loader,
    output: RefCell<Output>,
    depth: Cell<usize>,
    regexes: RefCell<HashMap<(String, Flags), Rc<Regex>>>,
}

/// Where a statement runs.
#[derive(Clone)]
struct Frame {
    scope: Rc<Scope>,
    context: Rc<Context>,
    template: Rc<Template>,
}

impl Frame {
    fn child(&self) -> Frame {
        Frame {
            scope: self.scope.child(),
            context: self.context.clone(),
            template: self.template.clone(),
        }
    }

    fn locate(&self, error: Error, line: u32) -> Error {
        error.locate(|| place(self.template.path.as_deref(), line))
    }
}

impl Vm {
    pub fn new(host: &'static dyn Host, limits: Limits, dialect: Dialect, strict: bool) -> Rc<Vm> {
        let [grains, pillar, opts] =
            [Table::Grains, Table::Pillar, Table::Opts].map(|table| Dict::on_demand(table, host));
        Rc::new_cyclic(|this| Vm {
            this: this.clone(),
            host,
            limits,
            grains,
            pillar,
            opts,
            globals: Rc::default(),
            autoescape: Cell::new(false),
            tree_modules: OnceCell::new(),
            strict,
            loader: Loader::new(dialect),
            output: RefCell::new(Output::traced()),
            depth: Cell::new(0),
            regexes: RefCell::default(),
        })
    }

    /// Renders `source`, then adds `ending`.
    pub fn render(&self, source: &str, first_line: u32, ending: &str) -> Result<Rendered> {
        let dialect = &self.loader.dialect;
        let template =
            match syntax::stored::find(self.host, Source::Text(source), first_line, dialect) {
                Some(template) => template,
                None => syntax::parse(source, None, first_line, dialect)?,
            };
        // The instance ends with this render, so freeing its variables would only cost time.
        std::mem::forget(self.run_template(Rc::new(template), &self.globals)?);
        let output = self.output.take();
        let mut rendered = Rendered::text(output.text + ending);
        rendered.origins = output.origins.unwrap_or_default();
        Ok(rendered)
    }

    pub fn undefined(&self, reason: Reason) -> Obj {
        Obj::Undefined(Rc::new(Undefined { reason, strict: self.strict }))
    }

    pub fn undefined_because(&self, message: impl Into<String>) -> Obj {
        self.undefined(Reason::Other(message.into()))
    }

    /// A generator of what `step` makes of each item. As in Jinja, nothing runs until it is drawn
    /// on.
    pub fn lazily(
        &self,
        items: Obj,
        step: impl Fn(&Vm, Obj) -> Result<Option<Obj>> + 'static,
    ) -> Obj {
        let vm = self.this.upgrade().expect("a Vm is made in an Rc");
        let mut cursor = None;
        let mut draw = move || {
            if cursor.is_none() {
                cursor =
                    Some(if items.truth()? { items.clone() } else { Obj::tuple([]) }.cursor()?);
            }
            cursor.as_mut().map_or(Ok(None), Cursor::advance)
        };
        let results = std::iter::from_fn(move || draw().transpose());
        let results =
            results.filter_map(move |item| item.and_then(|item| step(&vm, item)).transpose());
        Obj::Generator(Rc::new(RefCell::new(results)))
    }

    pub fn newline(&self) -> &str {
        &self.loader.dialect.newline
    }

    pub fn regex(&self, pattern: &str, flags: Flags) -> Result<Rc<Regex>> {
        let key = (pattern.to_owned(), flags);
        if let Some(known) = self.regexes.borrow().get(&key) {
            return Ok(known.clone());
        }
        let regex = Rc::new(Regex::new(pattern, flags)?);
        self.regexes.borrow_mut().insert(key, regex.clone());
        Ok(regex)
    }

    /// Gives what `write` writes as a value, in place of adding it to the output.
    fn capture<T>(&self, write: impl FnOnce() -> Result<T>) -> Result<(Obj, T)> {
        let (output, result) = self.write_into(Output::default(), write)?;
        let text = output.text.into();
        Ok((if self.autoescape.get() { Obj::Markup(text) } else { Obj::Str(text) }, result))
    }

    fn write_into<T>(
        &self,
        output: Output,
        write: impl FnOnce() -> Result<T>,
    ) -> Result<(Output, T)> {
        let outer = self.output.replace(output);
        let result = write();
        Ok((self.output.replace(outer), result?))
    }

    /// Runs a macro, a block or another template: one step of the trace in an error.
    fn descend<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let depth = self.depth.get();
        if depth >= self.limits.depth {
            fail!(
                "includes, imports and macro calls are nested more than {depth} deep (limits.depth)"
            );
        }
        self.depth.set(depth + 1);
        let result = run();
        self.depth.set(depth);
        result.map_err(Error::leave_frame)
    }
}
