//! Which classes a node has, and in what order their data is laid down.

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use hostctl_data::regex::{Flags, Regex};
use hostctl_sdk::{Diagnostic, Host, Limits, Result, Table, Value, map};

use crate::parameters::{Resolver, Slot};
use crate::storage::{Entity, Folder, in_file};
use crate::{Patterns, Settings, mappings};

pub struct Inventory {
    pub settings: Settings,
    pub limits: Limits,
    pub warnings: RefCell<Vec<Diagnostic>>,
    host: &'static dyn Host,
    nodes: Folder,
    classes: Folder,
    everyone: OnceCell<Vec<Node>>,
}

pub struct Node {
    pub name: String,
    pub environment: String,
    pub classes: Vec<String>,
    pub applications: Vec<String>,
    parameters: Rc<Slot>,
    pub exports: Rc<Slot>,
}

impl Node {
    pub fn resolver<'a>(&'a self, inventory: &'a Inventory) -> Resolver<'a> {
        Resolver { inventory, root: self.parameters.clone(), environment: &self.environment }
    }
}

impl Inventory {
    pub fn open(settings: Settings, host: &'static dyn Host, limits: Limits) -> Result<Inventory> {
        let nodes = Folder::open(host, &settings.nodes_uri, limits, |parts| {
            let is_composed = settings.compose_node_name && !parts[0].starts_with('_');
            parts[if is_composed { 0 } else { parts.len() - 1 }..].join(".")
        })?;
        let classes = Folder::open(host, &settings.classes_uri, limits, |parts| {
            parts.strip_suffix(&["init"]).filter(|rest| !rest.is_empty()).unwrap_or(parts).join(".")
        })?;
        let (warnings, everyone) = Default::default();
        Ok(Inventory { settings, limits, warnings, host, nodes, classes, everyone })
    }

    pub fn node(&self, name: &str) -> Result<Node> {
        let entity = self.nodes.get(name)?.ok_or("the inventory has no node with this id")?;
        let settings = &self.settings;
        let environment = entity.environment.as_ref().unwrap_or(&settings.default_environment);
        let path = entity.file.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let mapped = mappings::classes_for(
            if settings.class_mappings_match_path { path } else { name },
            settings.class_mappings.as_deref().unwrap_or_default(),
        )?;
        let given =
            |parameters| Entity { file: entity.file.clone(), parameters, ..Entity::default() };
        let mut walk = Walk {
            inventory: self,
            environment,
            layers: vec![],
            settled: 0,
            open: vec![],
            seen: HashSet::new(),
        };
        let mut names = Names::default();
        walk.visit(Rc::new(Entity { classes: mapped, ..given(Value::Null) }), 0, &mut names)?;
        if settings.propagate_pillar_data_to_reclass {
            walk.layers.push(given(self.host.lookup(Table::Pillar, &[]).into()).into());
        }
        if settings.automatic_parameters {
            let own = map! { "full" => name, "short" => name.split('.').next() };
            let facts = map! { "name" => own, "environment" => environment };
            walk.layers.push(given(map! { "_reclass_" => facts }.into()).into());
        }
        walk.visit(entity.clone(), 0, &mut names)?;
        Ok(Node {
            name: name.into(),
            environment: environment.clone(),
            classes: names.classes,
            applications: names.applications,
            parameters: Slot::of(&walk.layers, |entity| &entity.parameters),
            exports: Slot::of(&walk.layers, |entity| &entity.exports),
        })
    }

    /// Only an inventory query needs the other nodes.
    pub fn everyone(&self) -> Result<&[Node]> {
        if let Some(known) = self.everyone.get() {
            return Ok(known);
        }
        let names = self.nodes.files.keys().filter(|name| {
            !self.settings.inventory_ignore_failed_node || self.nodes.get(name).is_ok()
        });
        let nodes = names.map(|name| self.node(name)).collect::<Result<_>>()?;
        Ok(self.everyone.get_or_init(|| nodes))
    }

    fn class(&self, name: &str) -> Result<Option<Rc<Entity>>> {
        if let Some(class) = self.classes.get(name)? {
            return Ok(Some(class));
        }
        let pattern = match &self.settings.ignore_class_notfound_regexp {
            Patterns::One(pattern) => pattern.clone(),
            Patterns::Any(patterns) => patterns.join("|"),
        };
        let excuse =
            Regex::new(&pattern, Flags::default()).and_then(|regex| regex.match_start(name));
        let missing = Diagnostic::new(format!("there is no class '{name}'"))
            .with_help(hostctl_data::suggestion(name, self.classes.files.keys()));
        if excuse.map_err(|error| error.to_string())?.is_none()
            || !self.settings.ignore_class_notfound
        {
            return Err(missing);
        }
        self.warnings
            .borrow_mut()
            .extend(self.settings.ignore_class_notfound_warning.then_some(missing));
        Ok(None)
    }
}

#[derive(Default)]
struct Names {
    classes: Vec<String>,
    applications: Vec<String>,
}

impl Names {
    /// `~name` takes an application away from those gathered here so far.
    fn add(&mut self, classes: &[String], applications: &[String]) {
        for (names, added) in [(&mut self.classes, classes), (&mut self.applications, applications)]
        {
            for name in added {
                match name.strip_prefix('~') {
                    Some(negated) => names.retain(|known| known != negated),
                    None if !names.contains(name) => names.push(name.clone()),
                    None => {}
                }
            }
        }
    }
}

struct Walk<'a> {
    inventory: &'a Inventory,
    environment: &'a str,
    layers: Vec<Rc<Entity>>,
    /// How many layers came before the class of the node's own list that is being visited.
    settled: usize,
    open: Vec<String>,
    seen: HashSet<String>,
}

impl Walk<'_> {
    /// `names` gathers for this entity alone, whose classes begin at the layer `first`.
    fn visit(&mut self, entity: Rc<Entity>, first: usize, names: &mut Names) -> Result<()> {
        let here = |error: Diagnostic| error.at(in_file(&entity.file));
        for written in &entity.classes {
            if self.open.is_empty() {
                self.settled = self.layers.len();
            }
            let name = self.class_name(written, first).map_err(here)?;
            if self.open.contains(&name) {
                return Err(here(format!("the class '{name}' includes itself").into()));
            }
            if !self.seen.insert(name.clone()) {
                continue;
            }
            let Some(class) = self.inventory.class(&name).map_err(here)? else { continue };
            let mut inner = Names::default();
            self.open.push(name);
            self.visit(class, self.layers.len(), &mut inner).map_err(here)?;
            self.open.pop();
            names.add(&inner.classes, &inner.applications);
        }
        names.add(&entity.classes, &entity.applications);
        self.layers.push(entity);
        Ok(())
    }

    /// A name may refer to the parameters of the classes before it.
    fn class_name(&self, written: &str, first: usize) -> Result<String> {
        if !written.contains("${") {
            return Ok(written.into());
        }
        let within = |layers| {
            let root = Slot::of(layers, |entity| &entity.parameters);
            Resolver { inventory: self.inventory, root, environment: self.environment }
                .text(written)
        };
        within(&self.layers[first..]).or_else(|_| within(&self.layers[..self.settled]))
    }
}
