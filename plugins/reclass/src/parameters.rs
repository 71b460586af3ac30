//! Merges parameters and follows their references.
//!
//! A [`Slot`] holds what each class says about one place. It is opened one level at a time, when it
//! is first needed, so a map may refer into itself and only a real cycle is an error.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use hostctl_sdk::{Diagnostic, Map, Value};

use crate::hierarchy::Inventory;
use crate::storage::{Entity, in_file};
use crate::syntax::{self, Part};

#[derive(Default)]
pub struct Slot {
    layers: Vec<Layer>,
    opened: OnceCell<Shape>,
    is_opening: Cell<bool>,
}

#[derive(Clone)]
struct Layer {
    content: Content,
    /// `~` before a key replaces what came earlier, and `=` forbids anything later.
    mark: Option<char>,
    file: Rc<str>,
}

#[derive(Clone)]
enum Content {
    /// As in a file. Keys become strings and may have marks, except where reclass merges nothing:
    /// in a list, and in a marked map that is merged with no other.
    Written { value: Value, literal_keys: bool },
    /// What a reference led to.
    Shared(Rc<Slot>),
    /// What a query gave.
    Final(Value),
}

type Children<T> = indexmap::IndexMap<Value, T, foldhash::fast::RandomState>;

/// One level of data.
#[derive(Clone)]
enum Shape<T = Rc<Slot>> {
    Scalar(Value),
    List(Vec<T>),
    Map(Children<T>),
}

/// A [`Shape`] that later layers may still add to.
type Draft = Shape<Vec<Layer>>;

impl<T> Shape<T> {
    fn map<U>(self, change: impl Fn(T) -> U) -> Shape<U> {
        match self {
            Shape::Scalar(value) => Shape::Scalar(value),
            Shape::List(items) => Shape::List(items.into_iter().map(change).collect()),
            Shape::Map(map) => Shape::Map(map.into_iter().map(|(k, v)| (k, change(v))).collect()),
        }
    }

    fn kind(&self) -> &'static str {
        match self {
            Shape::Scalar(value) => value.kind(),
            Shape::List(_) => "a list",
            Shape::Map(_) => "a map",
        }
    }
}

pub enum Fault {
    /// A reference leads nowhere, which a later layer can excuse.
    Missing(Diagnostic),
    Other(Diagnostic),
}

impl From<Diagnostic> for Fault {
    fn from(error: Diagnostic) -> Fault {
        Fault::Other(error)
    }
}

impl From<Fault> for Diagnostic {
    fn from((Fault::Missing(error) | Fault::Other(error)): Fault) -> Diagnostic {
        error
    }
}

impl Fault {
    fn map(self, change: impl FnOnce(Diagnostic) -> Diagnostic) -> Fault {
        match self {
            Fault::Missing(error) => Fault::Missing(change(error)),
            Fault::Other(error) => Fault::Other(change(error)),
        }
    }
}

pub type Outcome<T> = Result<T, Fault>;

impl Slot {
    pub fn of(entities: &[Rc<Entity>], section: fn(&Entity) -> &Value) -> Rc<Slot> {
        let layers =
            entities.iter().filter(|entity| !section(entity).is_null()).map(|entity| Layer {
                content: Content::Written { value: section(entity).clone(), literal_keys: false },
                mark: None,
                file: entity.file.clone(),
            });
        Slot::new(layers.collect())
    }

    fn new(layers: Vec<Layer>) -> Rc<Slot> {
        Rc::new(Slot { layers, ..Slot::default() })
    }
}

/// Evaluates slots for one node.
pub struct Resolver<'a> {
    pub inventory: &'a Inventory,
    /// The node's parameters, which references lead into.
    pub root: Rc<Slot>,
    pub environment: &'a str,
}

impl Resolver<'_> {
    pub fn all(&self) -> Result<Map, Diagnostic> {
        let all = self.value(&self.root, &mut vec![])?;
        Ok(if let Value::Map(all) = all { all } else { Map::new() })
    }

    pub fn text(&self, template: &str) -> Result<String, Diagnostic> {
        Ok(self.join(&syntax::parse(template)?)?)
    }

    /// The value under a path such as `a:b`.
    pub fn lookup(&self, start: &Rc<Slot>, path: &str) -> Outcome<Option<Value>> {
        self.find(start, path)?.map(|slot| self.value(&slot, &mut vec![])).transpose()
    }

    fn find(&self, start: &Rc<Slot>, path: &str) -> Outcome<Option<Rc<Slot>>> {
        let mut here = start.clone();
        for key in path.split(':') {
            let next = match self.open(&here)? {
                Shape::Map(children) => children.get(&Value::from(key)),
                Shape::List(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
                Shape::Scalar(_) => None,
            };
            let Some(next) = next.cloned() else { return Ok(None) };
            here = next;
        }
        Ok(Some(here))
    }

    fn value(&self, slot: &Slot, keys: &mut Vec<Value>) -> Outcome<Value> {
        let named = |keys: &[Value], fault: Fault| {
            let keys: Vec<_> = keys.iter().take(8).map(Value::to_string).collect();
            fault.map(|error| if keys.is_empty() { error } else { error.during(keys.join(":")) })
        };
        if keys.len() > self.inventory.limits.depth {
            return Err(named(keys, Diagnostic::new("it refers to what holds it").into()));
        }
        let shape = self.open(slot).map_err(|fault| named(keys, fault))?;
        let mut child = |key: Value, slot: &Slot| {
            keys.push(key);
            let value = self.value(slot, keys)?;
            Ok((keys.pop().unwrap_or_default(), value))
        };
        Ok(match shape {
            Shape::Scalar(value) => value.clone(),
            Shape::List(items) => {
                let items = items.iter().enumerate().map(|(index, item)| child(index.into(), item));
                items.map(|item| item.map(|(_, value)| value)).collect::<Outcome<_>>()?
            }
            Shape::Map(children) => {
                let entries = children.iter().map(|(key, slot)| child(key.clone(), slot));
                entries.collect::<Outcome<Map>>()?.into()
            }
        })
    }

    fn open<'s>(&self, slot: &'s Slot) -> Outcome<&'s Shape> {
        if let Some(shape) = slot.opened.get() {
            return Ok(shape);
        }
        if slot.is_opening.replace(true) {
            return Err(Diagnostic::new("its references form a cycle").into());
        }
        let merged = self.merge(&slot.layers);
        slot.is_opening.set(false);
        let shape = merged?.map(Slot::new);
        Ok(slot.opened.get_or_init(|| shape))
    }

    fn merge(&self, layers: &[Layer]) -> Outcome<Draft> {
        let settings = &self.inventory.settings;
        let (mut merged, mut excused) = (Draft::Scalar(Value::Null), None);
        for (index, layer) in layers.iter().enumerate() {
            let here = |error: Diagnostic| error.at(in_file(&layer.file));
            let later = layers.get(index + 1);
            let replaces = layer.mark.is_some_and(|mark| mark == '~' || index == 0);
            let draft = match self
                .draft(layer, replaces && later.is_none())
                .map_err(|fault| fault.map(here))
            {
                Err(missing @ Fault::Missing(_))
                    if settings.ignore_overwritten_missing_references
                        && later.is_some()
                        && matches!(merged, Shape::Scalar(_)) =>
                {
                    excused = Some(missing);
                    Shape::Scalar(Value::Null)
                }
                draft => draft?,
            };
            merged = if layer.mark == Some('~') {
                draft
            } else {
                self.lay(merged, draft).map_err(here)?
            };
            match later.filter(|_| layer.mark == Some('=')) {
                Some(later) if settings.strict_constant_parameters => {
                    return Err(
                        here(Diagnostic::new("it is a constant").at(in_file(&later.file))).into()
                    );
                }
                Some(_) => break,
                None => {}
            }
        }
        excused.filter(|_| !matches!(merged, Shape::Scalar(_))).map_or(Ok(merged), Err)
    }

    fn lay(&self, lower: Draft, upper: Draft) -> Result<Draft, Diagnostic> {
        let settings = &self.inventory.settings;
        let clears = settings.allow_none_override && matches!(upper, Shape::Scalar(Value::Null));
        let is_allowed = match (&lower, &upper) {
            (Shape::Scalar(Value::Null), _) | (Shape::Scalar(_), Shape::Scalar(_)) => {
                return Ok(upper);
            }
            (Shape::Map(_), Shape::Map(_)) | (Shape::List(_), Shape::List(_)) => true,
            (Shape::Map(_), Shape::Scalar(_)) => settings.allow_scalar_over_dict || clears,
            (Shape::List(_), Shape::Scalar(_)) => settings.allow_scalar_over_list || clears,
            (Shape::Scalar(_), Shape::Map(_)) => settings.allow_dict_over_scalar,
            (Shape::Scalar(_), Shape::List(_)) => settings.allow_list_over_scalar,
            _ => false,
        };
        if !is_allowed {
            return Err(format!("{} cannot go over {}", upper.kind(), lower.kind()).into());
        }
        Ok(match (lower, upper) {
            (Shape::Map(mut lower), Shape::Map(upper)) => {
                upper
                    .into_iter()
                    .for_each(|(key, more)| lower.entry(key).or_default().extend(more));
                Shape::Map(lower)
            }
            (Shape::List(lower), Shape::List(upper)) => Shape::List([lower, upper].concat()),
            (Shape::Scalar(first), Shape::List(mut items)) => {
                let content = Content::Final(first);
                items.insert(0, vec![Layer { content, mark: None, file: "".into() }]);
                Shape::List(items)
            }
            (_, upper) => upper,
        })
    }

    fn draft(&self, layer: &Layer, is_unmerged: bool) -> Outcome<Draft> {
        let child = |content| Layer { content, mark: None, file: layer.file.clone() };
        let (value, literal_keys) = match &layer.content {
            Content::Shared(slot) => {
                return Ok(self.open(slot)?.clone().map(|slot| vec![child(Content::Shared(slot))]));
            }
            Content::Written { value: Value::Str(text), .. } if syntax::is_template(text) => {
                return self.draft(&child(self.evaluate(&syntax::parse(text)?)?), false);
            }
            Content::Written { value, literal_keys } => (value, *literal_keys || is_unmerged),
            Content::Final(value) => (value, true),
        };
        let wrap = |value: &Value, literal_keys| match layer.content {
            Content::Final(_) => child(Content::Final(value.clone())),
            _ => child(Content::Written { value: value.clone(), literal_keys }),
        };
        Ok(match value {
            Value::List(items) => {
                Shape::List(items.iter().map(|item| vec![wrap(item, true)]).collect())
            }
            Value::Map(map) => {
                let mut children = Children::<Vec<Layer>>::default();
                for (key, value) in map {
                    let name = key.to_string();
                    let mark =
                        name.chars().next().filter(|first| !literal_keys && "~=".contains(*first));
                    let key =
                        if literal_keys { key.clone() } else { name[mark.iter().len()..].into() };
                    children
                        .entry(key)
                        .or_default()
                        .push(Layer { mark, ..wrap(value, literal_keys) });
                }
                Shape::Map(children)
            }
            scalar => Shape::Scalar(scalar.clone()),
        })
    }

    /// A reference or a query on its own keeps its type.
    fn evaluate(&self, parts: &[Part]) -> Outcome<Content> {
        match parts {
            [Part::Reference(inner)] => {
                let path = self.join(inner)?;
                let missing = || Fault::Missing(format!("there is no parameter '{path}'").into());
                self.find(&self.root, &path)?.map(Content::Shared).ok_or_else(missing)
            }
            [Part::Query(query)] => self.query(query).map(Content::Final),
            [Part::Text(text)] => Ok(Content::Final(text.into())),
            _ => Ok(Content::Final(self.join(parts)?.into())),
        }
    }

    fn join(&self, parts: &[Part]) -> Outcome<String> {
        let text = |part| match self.evaluate(part)? {
            Content::Shared(slot) => Ok(self.value(&slot, &mut vec![])?.to_string()),
            Content::Final(value) | Content::Written { value, .. } => Ok(value.to_string()),
        };
        parts.chunks(1).map(text).collect()
    }
}
