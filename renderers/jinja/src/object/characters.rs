//! Finds a string's characters by their index, without going through it each time.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

/// A string of up to this many bytes is quicker to go through than to remember.
const SHORT: usize = 64;

/// How many long strings are remembered. One loop seldom indexes more.
const REMEMBERED: usize = 4;

thread_local! {
    static LATEST: RefCell<VecDeque<Rc<Characters>>> = const { RefCell::new(VecDeque::new()) };
}

/// A string, with the place of each of its characters.
pub struct Characters {
    text: Rc<str>,
    /// The byte at which each character starts. In ASCII, that is its index.
    starts: Option<Vec<usize>>,
}

impl Characters {
    pub fn of(text: &Rc<str>) -> Rc<Characters> {
        let new = || {
            let starts =
                (!text.is_ascii()).then(|| text.char_indices().map(|(at, _)| at).collect());
            Rc::new(Characters { text: text.clone(), starts })
        };
        if text.len() <= SHORT {
            return new();
        }
        LATEST.with_borrow_mut(|latest| {
            let known = latest.iter().position(|each| Rc::ptr_eq(&each.text, text));
            let found = known.and_then(|at| latest.remove(at)).unwrap_or_else(new);
            latest.push_front(found.clone());
            latest.truncate(REMEMBERED);
            found
        })
    }

    pub fn count(text: &Rc<str>) -> usize {
        if text.len() <= SHORT { text.chars().count() } else { Characters::of(text).len() }
    }

    pub fn len(&self) -> usize {
        self.starts.as_ref().map_or(self.text.len(), Vec::len)
    }

    /// The character at an index, which must be below the length.
    pub fn at(&self, index: usize) -> char {
        let start = self.starts.as_ref().map_or(index, |starts| starts[index]);
        self.text[start..].chars().next().expect("the index is below the length")
    }
}
