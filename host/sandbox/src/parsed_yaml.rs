//! Parses a YAML text once for all the templates of a root that import it.
//!
//! The parser has an instance of its own, which is given only the text. So what is kept holds nothing
//! of any minion, and a guest gets the same answer whether or not another has asked before.

use hostctl_store::Kind;
use hostctl_value::{Map, cbor};

use crate::bindings::exports::hostctl::plugin::renderer::Request;
use crate::bindings::hostctl::plugin::types as wit;
use crate::instance::Guest;
use crate::memo;
use crate::source_map::SourceMap;

/// The data of `text`. With none, the guest parses the text itself, and so reports any error.
pub fn of(asker: &Guest, text: String) -> Option<wit::Data> {
    let (render, nesting) = (&asker.render, asker.nesting + 1);
    let memo = render.memo.as_ref()?;
    render.budget.check_nesting(nesting).ok()?;
    let (key, nothing) =
        (memo::digest(&[b"import", text.as_bytes()]), cbor::encode_map(&Map::new()));
    let rendered = memo.find_stage(&key).or_else(|| {
        let plugin = render.plugin(Kind::Renderer, "yaml").ok()?;
        let authority = plugin.authority(&render.sandbox, render.sandbox.ungranted("yaml"), None);
        let request = Request {
            input: wit::Document::Text(text),
            arguments: String::new(),
            context: wit::Data::Cbor(nothing.clone()),
            settings: render.settings(Map::new()),
        };
        let parser = Guest::new(render, &SourceMap::new("", None, ""), nesting, authority);
        let rendered = parser.run_renderer("yaml", plugin, &request).ok()?;
        let rendered = wit::Rendered { landmarks: vec![], aliases: None, ..rendered };
        memo.keep_stage(key, &rendered);
        Some(rendered)
    })?;
    match rendered.output {
        // The renderer gives an empty map for any document that is false.
        wit::Document::Structured(wit::Data::Cbor(data)) if data != nothing => {
            Some(wit::Data::Cbor(data))
        }
        _ => None,
    }
}
