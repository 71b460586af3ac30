//! The Jinja renderer, natively, from its tokens to its output.

use std::sync::LazyLock;

use hostctl_minion::Minion;
use hostctl_sdk::{Diagnostic, Document, EntryKind, Host, Origin, RenderRequest, Source, Table};
use hostctl_value::{DEFAULT_DEPTH, Map, Value, cbor, map};

const FILES: [(&str, &str); 3] = [
    ("base.jinja", "{% block a %}a{% endblock %}"),
    ("macros.jinja", "{% macro m(a, b=a) %}{{ [a, b, varargs, kwargs] }}{% endmacro %}"),
    ("data.yaml", "a: &a [1]\nb: *a\n"),
];

struct Site(Minion);

static SITE: LazyLock<Site> = LazyLock::new(|| Site(crate::minion()));

impl Host for Site {
    fn read_file(&self, _: Option<&str>, path: &str) -> Result<Option<Vec<u8>>, Diagnostic> {
        Ok(FILES.into_iter().find(|(name, _)| *name == path).map(|(_, text)| text.into()))
    }

    fn paths(&self, _: Option<&str>, prefix: &str) -> Result<Vec<String>, Diagnostic> {
        let names = FILES.into_iter().map(|(name, _)| name);
        Ok(names.filter(|name| name.starts_with(prefix)).map(String::from).collect())
    }

    fn entries(&self, _: Option<&str>, _: &str) -> Result<Vec<(String, EntryKind)>, Diagnostic> {
        Ok(vec![])
    }

    fn lookup(&self, table: Table, path: &[&str]) -> Option<Value> {
        let path: Vec<_> = path.iter().map(ToString::to_string).collect();
        cbor::decode(&self.0.encode_at(table, &path)?, DEFAULT_DEPTH, usize::MAX).ok()
    }

    fn call(&self, _: &str, _: Vec<Value>, _: Map) -> Result<Value, Diagnostic> {
        Err("there is no host".into())
    }

    fn render(&self, _: &str, _: Option<&str>, _: Source, _: &Map) -> Result<Document, Diagnostic> {
        Ok(Document::Data(Map::clone(&self.0.pillar).into()))
    }

    fn origin_of(&self, _: usize) -> Option<Origin> {
        None
    }
}

pub fn render(input: &[u8]) {
    let mut request = RenderRequest::new(Document::Text(String::from_utf8_lossy(input).into()));
    request.context = map! { "sls" => "a", "saltenv" => "base", "tpldir" => "." };
    request.limits.values = crate::MAX_VALUES;
    let Ok(rendered) = hostctl_renderer_jinja::render(request, &*SITE) else { return };
    // The host searches these by halves.
    assert!(rendered.origins.is_sorted_by_key(|origin| origin.offset));
}
