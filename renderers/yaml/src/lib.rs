//! The `yaml` renderer.

use std::collections::BTreeMap;
use std::ops::Range;

use hostctl_sdk::{Diagnostic, Document, Host, Map, Place, RenderRequest, Rendered, Value};
use hostctl_yaml::{Bounds, LoadError, Observer};

hostctl_sdk::export_renderer!(render);

pub fn render(request: RenderRequest, host: &'static dyn Host) -> Result<Rendered, Diagnostic> {
    let text = request.text()?;
    let mut notes =
        Notes { text, host, rendered: Rendered::data(Map::new()), shared: BTreeMap::new() };
    let bounds = Bounds { depth: request.limits.depth, values: request.limits.values };
    let data = hostctl_yaml::load_observed(text, bounds, &mut notes)
        .map_err(|error| notes.explain(error))?;
    if data.is_truthy() {
        notes.rendered.output = Document::Data(data);
    }
    notes.rendered.aliases = notes.shared.into_values().filter(|paths| paths.len() > 1).collect();
    Ok(notes.rendered)
}

struct Notes<'a> {
    text: &'a str,
    host: &'a dyn Host,
    rendered: Rendered,
    /// The paths of each anchor and its aliases.
    shared: BTreeMap<String, Vec<Vec<Value>>>,
}

impl Notes<'_> {
    fn explain(&mut self, error: LoadError) -> Diagnostic {
        let (context, start) = error
            .context
            .map_or((String::new(), error.offset), |(what, start)| (format!(" {what}"), start));
        // The parser notices an unclosed quote or a missing colon only when it is far past the
        // slip.
        let offset = if context.contains("scanning") { start } else { error.offset };
        let fold = self.rendered.warnings.pop().and_then(|warning| warning.help);
        Diagnostic::new(format!("invalid YAML: {}{context}", error.problem))
            .at(Place::InputByte(offset))
            .with_help(fold)
    }

    /// The tag that removed the line break before the `- ` at `dash`, if one did.
    fn tag_that_folded(&self, dash: usize) -> Option<Place> {
        let origin = self.host.origin_of(dash).filter(|origin| origin.offset == dash)?;
        let Place::File { path, .. } = origin.place else { return None };
        Some(Place::File { path, line: origin.trimmed_by? })
    }
}

impl Observer for Notes<'_> {
    fn reached(&mut self, offset: usize) {
        hostctl_sdk::note_progress(offset);
    }

    fn top_level_key(&mut self, key: &Value, offset: usize) {
        self.rendered.landmarks.push((key.to_string(), Place::InputByte(offset)));
    }

    fn shared(&mut self, anchor: &str, path: Vec<Value>) {
        self.shared.entry(anchor.into()).or_default().push(path);
    }

    fn plain_scalar(&mut self, span: Range<usize>) {
        let scalar = self.text.get(span.clone()).unwrap_or_default();
        let mut dashes =
            scalar.match_indices('-').filter(|(at, _)| scalar[*at..].starts_with("- "));
        let Some(tag) = dashes.find_map(|(at, _)| self.tag_that_folded(span.start + at)) else {
            return;
        };
        let warning =
            Diagnostic::new("whitespace control folds two list items into one string").at(tag);
        let help = "put the dash on the tag's other side, as in `{%- ... %}`, so that each item \
            keeps its own line";
        self.rendered.warnings.push(warning.with_help(help.to_owned()));
    }
}
