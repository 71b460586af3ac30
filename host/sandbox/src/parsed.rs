//! Parses a text once for all the renders of a root that load it: imported YAML, or a template.
//!
//! The parser has an instance of its own, which is given only the text and may read nothing. So what
//! is kept holds nothing of any minion. When there is no answer, the guest parses the text itself, and
//! so reports any error.

use hostctl_store::Kind;
use hostctl_value::{Map, cbor};
use sha2::{Digest, Sha256};

use crate::bindings::exports::hostctl::plugin::renderer::Request;
use crate::bindings::hostctl::plugin::services::Source;
use crate::bindings::hostctl::plugin::types as wit;
use crate::instance::Guest;
use crate::memo::{self, Key};
use crate::problem::Failure;
use crate::source_map::SourceMap;

/// Parsing about this many bytes again costs as much as an instance that parses them once more.
const WORTH_AN_INSTANCE: usize = 4096;

/// A built-in renderer, as it is run to parse a text.
struct Parser<'a> {
    renderer: &'a str,
    arguments: &'a str,
    /// A map, as CBOR.
    context: &'a [u8],
}

pub fn yaml(asker: &Guest, text: &str) -> Option<wit::Data> {
    let nothing = cbor::encode_map(&Map::new());
    let parser = Parser { renderer: "yaml", arguments: "", context: &nothing };
    let data = parser.of_text(asker, text)?;
    // The renderer gives an empty map for any document that is false.
    (data != nothing).then_some(wit::Data::Cbor(data))
}

pub fn template(
    asker: &Guest,
    source: &Source,
    options: &wit::Data,
) -> Result<Option<wit::Data>, Failure> {
    let wit::Data::Cbor(context) = options else { return Ok(None) };
    let parser = Parser { renderer: "jinja", arguments: "--parse", context };
    let data = match source {
        Source::Text(text) => parser.of_text(asker, text),
        // The renderer drops a file's byte order mark, so such a file is left to it.
        Source::File(path) => (asker.render.read_file(&asker.sources.environment, path)?)
            .filter(|file| !file.content.starts_with("\u{feff}".as_bytes()))
            .and_then(|file| parser.data(asker, || *file.digest(), &file.content)),
    };
    Ok(data.map(wit::Data::Cbor))
}

impl Parser<'_> {
    fn of_text(&self, asker: &Guest, text: &str) -> Option<Vec<u8>> {
        self.data(asker, || Sha256::digest(text).into(), text.as_bytes())
    }

    /// The parser's output as CBOR, if the text has been parsed often enough to be worth keeping.
    fn data(&self, asker: &Guest, digest: impl FnOnce() -> Key, text: &[u8]) -> Option<Vec<u8>> {
        // An answer shows that other renders have had this text, which a third party must not learn.
        let memo = asker.render.parsed.as_ref().filter(|_| !asker.authority.is_foreign)?;
        let limits = &asker.render.sandbox.limits;
        let [depth, values] = [limits.depth, limits.values].map(usize::to_le_bytes);
        let renderer = self.renderer.as_bytes();
        let key = memo::digest(&[b"parsed", renderer, self.context, &depth, &values, &digest()]);
        let rendered = memo.find_stage(&key).or_else(|| {
            (memo.count_work(key, text.len()) >= WORTH_AN_INSTANCE).then_some(())?;
            let rendered = self.run(asker, str::from_utf8(text).ok()?);
            // A text that the parser fails on is not given to it again.
            let failed = wit::Document::Text(String::new());
            let (warnings, origins, landmarks, aliases) = Default::default();
            let output = rendered.map_or(failed, |rendered| rendered.output);
            let rendered = wit::Rendered { output, warnings, origins, landmarks, aliases };
            memo.keep_stage(key, &rendered);
            Some(rendered)
        })?;
        match rendered.output {
            wit::Document::Structured(wit::Data::Cbor(data)) => {
                tracing::debug!("using a kept parse of {}", self.renderer);
                Some(data)
            }
            _ => None,
        }
    }

    fn run(&self, asker: &Guest, text: &str) -> Option<wit::Rendered> {
        let (render, nesting) = (&asker.render, asker.nesting + 1);
        render.budget.check_nesting(nesting).ok()?;
        let plugin = render.plugin(Kind::Renderer, self.renderer).ok()?;
        let ungranted = render.sandbox.ungranted(self.renderer);
        let authority = plugin.authority(&render.sandbox, ungranted, None);
        let request = Request {
            input: wit::Document::Text(text.into()),
            arguments: self.arguments.into(),
            context: wit::Data::Cbor(self.context.into()),
            settings: render.settings(Map::new()),
        };
        let mut guest = Guest::new(render, &SourceMap::new("", None, ""), nesting, authority);
        guest.is_parser = true;
        let calls = render.budget.host_calls();
        let rendered = guest.run_renderer(self.renderer, plugin, &request).ok()?;
        (render.budget.host_calls() == calls).then_some(rendered)
    }
}
