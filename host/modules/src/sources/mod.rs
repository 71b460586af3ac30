//! Where content comes from: the state tree, this machine, or a web server.

mod download;
mod hash;
mod signature;
mod templating;
mod tree;

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub use hash::Hash;
use hostctl_lowstate::{PathContext, Request, Result, fail, failure, redact};
use hostctl_system::files::{Content, Links, Mode, Place};
use hostctl_value::{Map, Value};
pub use signature::Signature;
use signature::Signers;
pub use templating::{Engine, Templating};

use crate::arguments::{Argument, arguments};
use crate::context::Context;

/// A URL, which in a list may be paired with its hash.
#[derive(Clone)]
pub struct Source {
    pub url: String,
    pub hash: Option<String>,
}

impl Argument for Source {
    const WANTED: &str = "a salt://, file://, http:// or https:// URL, or an absolute path";

    fn is_blank(value: &Value) -> bool {
        value.as_str() == Some("")
    }

    fn read(value: &Value) -> Option<Source> {
        let (url, hash) = value.as_map().and_then(Map::first).unwrap_or((value, &Value::Null));
        let url = url.as_str()?;
        let is_known = ["salt://", "file://", "http://", "https://", "/"]
            .iter()
            .any(|start| url.starts_with(start));
        is_known.then(|| Source { url: url.into(), hash: hash.as_str().map(String::from) })
    }
}

/// A source's content, with its mode if that is known.
pub struct Fetched {
    pub source: Source,
    pub content: Content,
    pub mode: Option<Mode>,
}

arguments! {
    /// The arguments that say how a download is verified.
    #[derive(Default)]
    pub struct Verification {
        source_hash_sig: Option<Signature>,
        source_hash: Option<String>,
        source_hash_name: Option<String>,
        skip_verify: bool,
        verify_ssl: Option<bool>,
    }
    with { signers: Signers }
    ignoring "keep_source use_etag"
}

impl Source {
    pub fn at(url: &str) -> Result<Source> {
        Source::read(&url.into())
            .ok_or_else(|| failure!("{} is not {}", redact(url), Source::WANTED))
    }

    pub fn is_remote(&self) -> bool {
        self.url.starts_with("http")
    }

    /// The file on the target that this names, if it is neither in the tree nor a download.
    pub fn local_path(&self) -> Option<&Path> {
        Some(Path::new(self.url.trim_start_matches("file://"))).filter(|path| path.is_absolute())
    }

    pub fn file_name(&self) -> &str {
        let path = self.url.split(['?', '#']).next().unwrap_or_default();
        path.rsplit('/').next().unwrap_or(path)
    }

    /// Fetches the source, or gives `None` if there is no such file.
    pub fn open(&self, context: &Context, verify_ssl: bool) -> Result<Option<Fetched>> {
        let found = if self.is_remote() {
            download::get(context, &self.url, verify_ssl)?.map(|file| (Content::File(file), None))
        } else if self.url.starts_with("salt://") {
            tree::get(context, &self.url)?
        } else {
            let path = Path::new(self.url.trim_start_matches("file://"));
            context.files().existing(path, Links::Follow)?.map(|place| local(&place)).transpose()?
        };
        Ok(found.map(|(content, mode)| Fetched { source: self.clone(), content, mode }))
    }

    /// The source's text without a byte order mark, for a file that is parsed and not copied.
    pub fn fetch_text(&self, context: &Context) -> Result<String> {
        Ok(self.fetch(context)?.into_text(redact(&self.url))?.trim_start_matches('\u{feff}').into())
    }

    /// The source's content, unverified, for what Salt fetches with no hash, such as a key or a
    /// package.
    pub fn fetch(&self, context: &Context) -> Result<Content> {
        let found = self.open(context, true)?;
        Ok(found.ok_or_else(|| failure!("there is no {}", redact(&self.url)))?.content)
    }
}

fn is_binary(content: &Content) -> std::io::Result<bool> {
    let mut sample = Vec::new();
    content.reader()?.take(2048).read_to_end(&mut sample)?;
    Ok(looks_binary(&sample) && str::from_utf8(&content.bytes()?).is_err())
}

/// Whether a sample is binary by Salt's rule: it has a NUL, or more than three in ten of its bytes
/// do not occur in text.
pub fn looks_binary(sample: &[u8]) -> bool {
    let is_utf8 = str::from_utf8(sample).err().is_none_or(|error| error.error_len().is_none());
    let is_odd = |byte: &&u8| {
        if byte.is_ascii() {
            byte.is_ascii_control() && !b"\n\r\t\x0c\x08".contains(byte)
        } else {
            !is_utf8
        }
    };
    sample.contains(&0) || sample.iter().filter(is_odd).count() * 10 > sample.len() * 3
}

fn local(place: &Place) -> Result<(Content, Option<Mode>)> {
    if place.is_folder() {
        fail!("{} is a directory", place.path.display());
    }
    let file: File = place.open()?;
    let mode = file.metadata().or_cannot("read", &place.path)?.mode() & 0o7777;
    Ok((Content::File(file), Some(Mode(mode))))
}

impl Verification {
    /// Only a real `false` turns this off, and null does not.
    fn verifies_ssl(&self) -> bool {
        self.verify_ssl != Some(false)
    }

    fn given<'a>(&'a self, source: &'a Source) -> Option<&'a str> {
        source.hash.as_deref().or(self.source_hash.as_deref()).filter(|hash| !hash.is_empty())
    }

    /// What `source` must hash to. As in Salt, only a download needs a hash.
    pub fn expected(
        &self,
        context: &Context,
        source: &Source,
        target: &Path,
    ) -> Result<Option<Hash>> {
        match self.given(source).filter(|_| !self.skip_verify) {
            Some(given) if self.source_hash_sig.is_some() && Hash::parse(given).is_some() => {
                fail!("'source_hash_sig' needs a 'source_hash' that is a URL")
            }
            Some(given) => Hash::resolve(context, given, self, source, target).map(Some),
            None if source.is_remote() && !self.skip_verify => {
                fail!("{} needs a 'source_hash', or 'skip_verify: true'", redact(&source.url))
            }
            None => Ok(None),
        }
    }

    /// Holds a source on the target to its hash, if it is given one.
    pub fn check_local(&self, context: &Context, fetched: &Fetched, target: &Path) -> Result {
        let Some(path) = fetched.source.local_path() else { return Ok(()) };
        let hash = self.expected(context, &fetched.source, target)?;
        let checked = hash.map_or(Ok(()), |hash| hash.check(&fetched.content));
        checked.map_err(|cause| failure!("{} {cause}", path.display()))
    }

    /// Fetches the first source that exists, and holds a download to its hash. Nothing is
    /// downloaded if `current` already has that hash.
    pub fn first(
        &self,
        context: &Context,
        sources: &[Source],
        target: &Path,
        mut current: Option<Content>,
    ) -> Result<Fetched> {
        let mut tried = Vec::new();
        for source in sources {
            let hash =
                if source.is_remote() { self.expected(context, source, target)? } else { None };
            let has_hash = |content: &mut Content| {
                hash.as_ref().is_some_and(|hash| hash.check(content).is_ok())
            };
            if let Some(content) = current.take_if(has_hash) {
                return Ok(Fetched { source: source.clone(), content, mode: None });
            }
            match source.open(context, self.verifies_ssl()) {
                Ok(Some(fetched)) => {
                    let checked = hash.map_or(Ok(()), |hash| hash.check(&fetched.content));
                    checked.map_err(|cause| failure!("{} {cause}", redact(&source.url)))?;
                    return Ok(fetched);
                }
                Ok(None) => tried.push(redact(&source.url)),
                // A list of servers is a list of mirrors.
                Err(cause) if source.is_remote() => {
                    tried.push(format!("{} ({cause})", redact(&source.url)))
                }
                Err(cause) => return Err(cause),
            }
        }
        fail!("none of its sources exists: {}", tried.join(", "))
    }
}

impl Fetched {
    /// The content, rendered if `engine` makes it a template. `name` is the file that it is for.
    pub fn rendered(
        self,
        context: &Context,
        engine: Option<Engine>,
        name: &Path,
    ) -> Result<Content> {
        if engine.is_none_or(|engine| engine == Engine::Plain) {
            return Ok(self.content);
        }
        // As in Salt, a binary file among templates is copied as it is.
        if is_binary(&self.content).or_cannot("read", redact(&self.source.url))? {
            return Ok(self.content);
        }
        if self.source.local_path() == Some(name) {
            fail!("{} is its own template, which rendering it would destroy", name.display());
        }
        let url = self.source.url;
        let text = (!url.starts_with("salt://"))
            .then(|| self.content.into_text(redact(&url)))
            .transpose()?;
        let accumulated = context.run.accumulators.blocks_for(name);
        let name = name.to_string_lossy().into();
        Ok(context.ask(Request::Template { url, text, name, accumulated })?.to_string().into())
    }
}
