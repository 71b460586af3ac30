//! What an executor on another machine may ask for: only what its own states name.

use std::collections::HashSet;

use hostctl_value::{Map, Value};

use crate::engine::calls_of;
use crate::lowstate::function_of;
use crate::states::errands::Errand;
use crate::states::recursed_files;
use crate::{Request, Settings};

/// The arguments whose values may be the URLs of files.
pub const URL_ARGUMENTS: [&str; 6] =
    ["key_url", "requirements", "source", "source_hash", "source_hashes", "sources"];

/// No state needs nearly so many for itself, even with retries.
const REQUESTS: usize = 2000;

/// A listed file may be fetched and rendered, for a trial, a run and a few retries.
const REQUESTS_PER_FILE: usize = 16;

/// That of one chunk.
pub struct Permit<'a> {
    chunk: &'a Map,
    listed: HashSet<String>,
    used: usize,
}

fn holds(value: &Value, text: &str) -> bool {
    match value {
        Value::List(items) => items.iter().any(|item| holds(item, text)),
        Value::Map(map) => map.iter().any(|(key, value)| holds(key, text) || holds(value, text)),
        scalar => scalar.to_string() == text,
    }
}

impl<'a> Permit<'a> {
    pub fn new(chunk: &'a Map) -> Permit<'a> {
        Permit { chunk, listed: HashSet::new(), used: 0 }
    }

    /// Counts the request. The error says what it was, and quotes nothing of it.
    pub fn admit(&mut self, request: &Request, settings: &Settings) -> Result<(), &'static str> {
        self.used += 1;
        if self.used > REQUESTS + REQUESTS_PER_FILE * self.listed.len() {
            return Err("more than any state needs");
        }
        let function = function_of(self.chunk);
        let calls_any =
            |start: &str| calls_of(self.chunk).iter().any(|call| call.function.starts_with(start));
        let (is_named, what) = match request {
            Request::Contents { .. } | Request::Grain { .. } | Request::HasFunction { .. } => {
                return Ok(());
            }
            Request::File { url } => (self.names_file(url), "a file that its states do not name"),
            Request::Listing { url, .. } => (
                function == "file.recurse" && self.has(&["source"], url),
                "a folder that its states do not name",
            ),
            Request::Template { url, .. } => (
                self.names_file(url) && self.is_templated(),
                "a template that its states do not name",
            ),
            Request::Pillar { path } => (
                self.has(&["dataset_pillar"], path)
                    || (function == "test.check_pillar"
                        && self.chunk.values().any(|keys| holds(keys, path))),
                "pillar that its states do not name",
            ),
            Request::SetGrain { .. } => (
                function.starts_with("grains.") || calls_any("grains."),
                "a change of grains that its states do not make",
            ),
            Request::Reload { .. } => (
                self.chunk.flag("reload_grains")
                    || self.chunk.flag("reload_pillar")
                    || calls_any("saltutil.refresh_"),
                "a reload that its states do not make",
            ),
            Request::Call { call } => (
                (function == "file.serialize"
                    && ["slsutil.serialize", "slsutil.deserialize"].contains(&&*call.function))
                    || calls_of(self.chunk).contains(call),
                "a call that its states do not make",
            ),
            Request::Errand { is_preview } => (
                Errand::of(self.chunk).is_ok() && (*is_preview || !settings.test),
                "work that its states do not name",
            ),
        };
        is_named.then_some(()).ok_or(what)
    }

    /// The files of a listing that `file.recurse` wants may be fetched afterwards.
    pub fn note_listing(&mut self, url: &str, listing: &Value) {
        self.listed
            .extend(recursed_files(self.chunk, url, listing).into_iter().map(|(_, url)| url));
    }

    fn has(&self, arguments: &[&str], text: &str) -> bool {
        arguments.iter().filter_map(|key| self.chunk.get(key)).any(|value| holds(value, text))
    }

    fn names_file(&self, url: &str) -> bool {
        let is_script = function_of(self.chunk).ends_with("script");
        self.listed.contains(url)
            || self.has(&URL_ARGUMENTS, url)
            || (is_script
                && self.chunk.text("name").and_then(|line| line.split_whitespace().next())
                    == Some(url))
    }

    /// These three render their sources unless they are told not to.
    fn is_templated(&self) -> bool {
        self.chunk.flag("template")
            || ["file.append", "file.blockreplace", "file.prepend"]
                .contains(&&*function_of(self.chunk))
    }
}
