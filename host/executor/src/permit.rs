//! What an executor on another machine may ask for: only what its own states name.

use std::borrow::Cow;
use std::collections::HashSet;

use hostctl_lowstate::slot::filled;
use hostctl_lowstate::{Call, Lowstate, Request, Settings, function_of};
use hostctl_modules::{Ask, table};
use hostctl_value::{Map, Value};

use crate::task::calls_of;

/// How many requests one state may make. No state needs nearly so many, even with retries.
const REQUESTS: usize = 2000;

/// The further requests allowed for each listed file, which may be fetched and rendered for a
/// preview, a run and a few retries.
const REQUESTS_PER_FILE: usize = 16;

/// What a target may request for one state, or for one function that is called alone.
pub struct Permit<'a> {
    written: &'a Map,
    /// The chunk, with the `slots` that have been worked out so far.
    chunk: Cow<'a, Map>,
    slots: Map,
    /// Whether a plugin runs the state.
    is_handed_over: bool,
    /// What the table declares for the state, and for each function that it calls.
    asks: Vec<Ask>,
    /// The calls that the state names.
    calls: Vec<Call>,
    /// The URLs of the files that the state has selected from listings.
    listed: HashSet<String>,
    used: usize,
}

fn asks_of(function: &str) -> &'static [Ask] {
    table::function(function).map_or(&[], |function| function.asks)
}

fn holds(value: &Value, text: &str) -> bool {
    match value {
        Value::List(items) => items.iter().any(|item| holds(item, text)),
        Value::Map(map) => map.iter().any(|(key, value)| holds(key, text) || holds(value, text)),
        scalar => scalar.to_string() == text,
    }
}

impl<'a> Permit<'a> {
    pub fn for_state(lowstate: &'a Lowstate, index: usize) -> Permit<'a> {
        let (chunk, is_handed_over) =
            (&lowstate.chunks[index], lowstate.handovers.contains_key(&index));
        Permit::for_chunk(chunk, Map::new(), is_handed_over)
    }

    fn for_chunk(written: &'a Map, slots: Map, is_handed_over: bool) -> Permit<'a> {
        let chunk = if slots.is_empty() {
            Cow::Borrowed(written)
        } else {
            Cow::Owned(filled(written, &slots))
        };
        let mut calls = calls_of(&chunk);
        if !slots.is_empty() {
            calls.extend(calls_of(written).iter().map(|call| call.filled(&slots)));
        }
        let native = table::state(&function_of(&chunk)).filter(|_| !is_handed_over);
        let own = native.map_or(&[][..], |state| state.asks);
        let mut asks: Vec<_> = own
            .iter()
            .chain(calls.iter().flat_map(|call| asks_of(&call.function)))
            .copied()
            .collect();
        asks.extend(
            (chunk.flag("reload_grains") || chunk.flag("reload_pillar")).then_some(Ask::Reload),
        );
        Permit {
            written,
            chunk,
            slots,
            is_handed_over,
            asks,
            calls,
            listed: HashSet::new(),
            used: 0,
        }
    }

    pub fn for_call(call: &'a Call) -> Permit<'a> {
        let asks = asks_of(&call.function).into();
        Permit {
            written: &call.keywords,
            chunk: Cow::Borrowed(&call.keywords),
            slots: Map::new(),
            is_handed_over: false,
            asks,
            calls: vec![call.clone()],
            listed: HashSet::new(),
            used: 0,
        }
    }

    /// Counts a request, and refuses it unless it is permitted. The error says what kind of request
    /// it was, and quotes nothing of it.
    pub fn admit(&mut self, request: &Request, settings: &Settings) -> Result<(), &'static str> {
        // A file may have any number of pieces.
        self.used += usize::from(!matches!(request, Request::File { offset: 1.., .. }));
        if self.used > REQUESTS + REQUESTS_PER_FILE * self.listed.len() {
            return Err("more than any state needs");
        }
        let may = |allows: &dyn Fn(&Ask) -> bool| self.asks.iter().any(allows);
        let (is_named, what) = match request {
            Request::Contents { .. } | Request::Grain { .. } | Request::Defines { .. } => {
                return Ok(());
            }
            Request::File { url, .. } => {
                (self.names_file(url), "a file that its states do not name")
            }
            Request::Listing { url, .. } => (
                (may(&|ask| matches!(ask, Ask::Folder(_))) && self.has(&["source"], url))
                    || self.is_named_by_call(url),
                "a folder that its states do not name",
            ),
            Request::Template { url, .. } => (
                self.names_file(url) && self.is_templated(),
                "a template that its states do not name",
            ),
            Request::Pillar { path } => (
                may(&|ask| matches!(ask, Ask::Pillar(arguments) if self.has(arguments, path))),
                "pillar that its states do not name",
            ),
            Request::Setting { name } => (
                may(&|ask| matches!(ask, Ask::Settings(names) if names.contains(&&**name))),
                "a setting that its states do not read",
            ),
            Request::SetGrain { .. } => (
                may(&|ask| matches!(ask, Ask::SetGrains)),
                "a change of grains that its states do not make",
            ),
            Request::Reload { .. } => {
                (may(&|ask| matches!(ask, Ask::Reload)), "a reload that its states do not make")
            }
            Request::Call { call } => (
                self.calls.contains(call)
                    || may(
                        &|ask| matches!(ask, Ask::Functions(names) if names.contains(&&*call.function)),
                    ),
                "a call that its states do not make",
            ),
            Request::RemoteStep { is_preview } => (
                may(&|ask| matches!(ask, Ask::RemoteStep)) && (*is_preview || !settings.test),
                "work that its states do not name",
            ),
            Request::Slot { text } => (
                self.written.values().any(|argument| holds(argument, text)),
                "a slot that its states do not have",
            ),
            Request::DefinesRunner { .. } => (false, "a runner"),
            Request::PluginState { is_preview, .. } => (
                self.is_handed_over && (*is_preview || !settings.test),
                "a plugin that its states do not name",
            ),
        };
        is_named.then_some(()).ok_or(what)
    }

    /// Lets the target ask for what an answer leads to.
    pub fn note_answer(&mut self, request: &Request, answer: &Value) {
        match request {
            Request::Listing { url, .. } => self.note_listing(url, answer),
            Request::Slot { text } => {
                let mut slots = std::mem::take(&mut self.slots);
                slots.insert(text, answer.clone());
                let anew = Permit::for_chunk(self.written, slots, self.is_handed_over);
                *self =
                    Permit { listed: std::mem::take(&mut self.listed), used: self.used, ..anew };
            }
            _ => {}
        }
    }

    /// Lets the target fetch those files of a listing that the state selects.
    fn note_listing(&mut self, url: &str, listing: &Value) {
        for ask in &self.asks {
            if let Ask::Folder(select) = ask {
                self.listed
                    .extend(select(&self.chunk, url, listing).into_iter().map(|(_, url)| url));
            }
        }
    }

    fn has(&self, arguments: &[&str], text: &str) -> bool {
        arguments.iter().filter_map(|key| self.chunk.get(key)).any(|value| holds(value, text))
    }

    fn names_file(&self, url: &str) -> bool {
        let names = |ask: &Ask| match ask {
            Ask::Files(arguments) => self.has(arguments, url),
            Ask::FileInName => {
                self.chunk.text("name").and_then(|line| line.split_whitespace().next()) == Some(url)
            }
            _ => false,
        };
        self.listed.contains(url) || self.asks.iter().any(names) || self.is_named_by_call(url)
    }

    /// Whether a function that fetches files is given this URL, or that of a folder above it.
    fn is_named_by_call(&self, url: &str) -> bool {
        let path = |url: &str| std::path::PathBuf::from(url.split('?').next().unwrap_or_default());
        let fetches = |call: &&Call| {
            asks_of(&call.function).iter().any(|ask| matches!(ask, Ask::FilesInCall))
        };
        let names = |call: &Call| {
            let given = call.positional.iter().chain(call.keywords.values());
            let mut texts = given.flat_map(Value::one_or_many).filter_map(Value::as_str);
            texts.any(|text| text.starts_with("salt://") && path(url).starts_with(path(text)))
        };
        !url.split(['/', '?']).any(|name| name == "..")
            && self.calls.iter().filter(fetches).any(names)
    }

    fn is_templated(&self) -> bool {
        self.asks.iter().any(|ask| match ask {
            Ask::TemplatesOnRequest => self.chunk.flag("template"),
            other => matches!(other, Ask::Templates),
        })
    }
}
