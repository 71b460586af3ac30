//! Values in a dict that are made only when they are read. No template ever holds one.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use super::convert::Copies;
use super::remote::Remote;
use super::{Custom, Obj};

/// Below this many bytes or items, a copy costs less than keeping a buffer.
const WORTH_A_BUFFER: usize = 64;

/// Stands in a dict for a value that is not itself a dict.
pub struct Deferred {
    source: Source,
    value: OnceCell<Obj>,
}

/// A buffer only ever grows, so each value that is a start of it can share it.
#[derive(Clone)]
enum Source {
    Pillar(Rc<Remote>),
    Text(Rc<RefCell<String>>, usize),
    Items(Rc<RefCell<Vec<Obj>>>, usize),
}

impl Custom for Deferred {
    fn type_name(&self) -> &'static str {
        "value"
    }
}

impl Source {
    fn deferred(self) -> Obj {
        Obj::custom(Deferred { source: self, value: OnceCell::new() })
    }
}

impl Deferred {
    pub(super) fn of_pillar(place: Rc<Remote>) -> Obj {
        Source::Pillar(place).deferred()
    }

    fn value(&self) -> &Obj {
        self.value.get_or_init(|| match &self.source {
            Source::Pillar(place) => place.object(),
            Source::Text(buffer, length) => buffer.borrow()[..*length].into(),
            Source::Items(buffer, length) => buffer.borrow()[..*length].to_vec().into(),
        })
    }

    /// Says that every value of its dict is about to be read.
    pub(super) fn prepare(&self) {
        if let (Source::Pillar(place), None) = (&self.source, self.value.get()) {
            place.fetch_with_siblings();
        }
    }

    pub(super) fn deep_copy(&self, copies: &mut Copies) -> Obj {
        match (&self.source, self.value.get()) {
            (Source::Pillar(_), None) => self.source.clone().deferred(),
            _ => self.value().copy_with(copies),
        }
    }
}

impl Obj {
    /// The value that this stands for, if it is deferred.
    pub fn resolved(self) -> Obj {
        self.downcast::<Deferred>().map(|deferred| deferred.value().clone()).unwrap_or(self)
    }

    /// This long string with `more` after it, deferred, so that a loop does not copy it each time.
    pub fn with_text(&self, more: &str) -> Option<Obj> {
        let buffer = match self.downcast::<Deferred>().map(|deferred| &deferred.source) {
            Some(Source::Text(buffer, length)) if buffer.borrow().len() == *length => {
                buffer.clone()
            }
            _ => match self.clone().resolved() {
                Obj::Str(text) if text.len() >= WORTH_A_BUFFER => Rc::new(text.to_string().into()),
                _ => return None,
            },
        };
        buffer.borrow_mut().push_str(more);
        let length = buffer.borrow().len();
        Some(Source::Text(buffer, length).deferred())
    }

    /// As [`Obj::with_text`], for a list. One that has been read may have been changed too.
    pub fn with_items(&self, more: &[Obj]) -> Option<Obj> {
        let unread = self.downcast::<Deferred>().filter(|deferred| deferred.value.get().is_none());
        let buffer = match unread.map(|deferred| &deferred.source) {
            Some(Source::Items(buffer, length)) if buffer.borrow().len() == *length => {
                buffer.clone()
            }
            _ => match self.clone().resolved() {
                Obj::List(items) if items.borrow().len() >= WORTH_A_BUFFER => {
                    Rc::new((*items).clone())
                }
                _ => return None,
            },
        };
        buffer.borrow_mut().extend_from_slice(more);
        let length = buffer.borrow().len();
        Some(Source::Items(buffer, length).deferred())
    }
}
