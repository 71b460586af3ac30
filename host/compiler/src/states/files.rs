//! The content that each `file.managed` state would write.

use std::collections::HashMap;

use hostctl_sandbox::Problem;
use hostctl_value::{Map, Value};

use super::{Chunk, Content, StateRenderer};

pub fn render(renderer: &StateRenderer, chunks: &[Chunk]) -> Result<Map, Problem> {
    let mut files = Map::new();
    let mut accumulated = HashMap::<String, Map>::new();
    for chunk in chunks {
        if chunk.is_call_of("file", "accumulated") {
            let blocks = accumulated.entry(chunk.field("filename")).or_default();
            if let Value::List(texts) = blocks.or_insert(chunk.field("name"), Value::List(vec![])) {
                let new = chunk
                    .data
                    .get("text")
                    .map_or(&[][..], Value::one_or_many)
                    .iter()
                    .filter(|text| !texts.contains(text));
                texts.extend(new.cloned().collect::<Vec<_>>());
            }
        } else if chunk.is_call_of("file", "managed") {
            let content =
                Content { renderer, chunk, accumulated: accumulated.get(&chunk.field("name")) };
            files.extend(text_of(&content)?.map(|content| (chunk.field("name"), content)));
        }
    }
    Ok(files)
}

/// Nothing, for a state that manages only a file's owner or mode.
fn text_of(content: &Content) -> Result<Option<Value>, Problem> {
    let Content { renderer, chunk, .. } = content;
    let leave_out = |reason: &str| {
        renderer.warn(chunk.fault(format!("is left out: {reason}")));
        Ok(None)
    };
    let engine = content.engine();
    if let Some(engine) = engine.as_deref().filter(|engine| !["jinja", "py"].contains(engine)) {
        return leave_out(&format!("the template engine '{engine}' is not supported"));
    }
    match content.inline() {
        Err(reason) => return leave_out(&reason),
        Ok(Some(Value::Str(text))) => return content.render_inline(text).map(Some),
        Ok(Some(_)) => return leave_out("its contents are not text"),
        Ok(None) => {}
    }
    let sources = chunk.data.get("source").map_or(&[][..], Value::one_or_many);
    for source in sources {
        // In a list, a source may be paired with its hash.
        let url = source.as_map().and_then(Map::first).map_or(source, |(url, _)| url).to_string();
        let Some(location) = content.locate(&url) else {
            return leave_out("its source is not a salt:// file");
        };
        let file = renderer.view().read(&location.environment, &location.path);
        let Some(file) =
            file.map_err(|error| chunk.fault(format!("cannot read its source: {error}")))?
        else {
            continue;
        };
        return match (str::from_utf8(&file.content), engine) {
            (Err(_), _) => leave_out("its source is not UTF-8 text"),
            (Ok(text), None) => Ok(Some(text.into())),
            (Ok(_), Some(_)) => content.render_source(&url, None, &chunk.field("name")).map(Some),
        };
    }
    let tried = format!(
        "none of its sources exists: {}",
        sources.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
    );
    match (sources, engine) {
        ([], _) => Ok(None),
        (_, None) => leave_out(&tried),
        (_, Some(_)) => Err(chunk.fault(format!("has no template: {tried}"))),
    }
}
