//! The content that states would write.

use std::collections::HashMap;
use std::sync::Arc;

use hostctl_modules::{Ask, table};
use hostctl_roots::{File, ReadError};
use hostctl_sandbox::{Declaration, Problem};
use hostctl_value::{Map, Value};

use super::chunks::Chunk;
use super::content::Content;
use crate::renderer::StateRenderer;

fn is_template_engine(name: &str) -> bool {
    Declaration::of_renderer(name).is_template_engine
}

/// The blocks of `file.accumulated`, by file.
#[derive(Default)]
pub struct Accumulator(HashMap<String, Map>);

impl Accumulator {
    pub fn add(&mut self, chunk: &Chunk) {
        if !chunk.is_call_of("file", "accumulated") {
            return;
        }
        let blocks = self.0.entry(chunk.field("filename")).or_default();
        if let Value::List(texts) = blocks.or_insert(chunk.field("name"), Value::List(vec![])) {
            let given = chunk.data.get("text").map_or(&[][..], Value::one_or_many).iter();
            texts.extend(given.filter(|text| !texts.contains(text)).cloned().collect::<Vec<_>>());
        }
    }
}

/// The text that each `file.managed` would write, by path.
pub fn render(renderer: &StateRenderer, chunks: &[Chunk]) -> Result<Map, Problem> {
    let (mut files, mut accumulator) = (Map::new(), Accumulator::default());
    for chunk in chunks {
        accumulator.add(chunk);
        if chunk.is_call_of("file", "managed") {
            let content =
                Content { renderer, chunk, accumulated: accumulator.0.get(&chunk.field("name")) };
            files.extend(text_of(&content)?.map(|content| (chunk.field("name"), content)));
        }
    }
    Ok(files)
}

/// As [`render`], with what is not text, what `file.recurse` copies, and any other state's sources.
pub fn every_content(renderer: &StateRenderer, chunks: &[Chunk]) -> Result<Map, Problem> {
    let (mut files, mut accumulator) = (Map::new(), Accumulator::default());
    for chunk in chunks {
        accumulator.add(chunk);
        files.extend(contents_of(renderer, chunk, &accumulator)?);
    }
    Ok(files)
}

fn asks_of(chunk: &Chunk) -> &'static [Ask] {
    table::state(&hostctl_lowstate::function_of(&chunk.data)).map_or(&[], |state| state.asks)
}

/// Each argument that may name sources, with its URLs.
pub fn named_urls(chunk: &Chunk) -> Vec<(&'static str, Vec<String>)> {
    let url = |argument, item: &Value| match item.as_map().and_then(Map::first) {
        // A package's name comes before its URL, and a URL before its hash.
        Some((key, value)) => if argument == "sources" { value } else { key }.to_string(),
        None => item.to_string(),
    };
    let urls = |argument| {
        Some((
            argument,
            chunk
                .data
                .get(argument)?
                .one_or_many()
                .iter()
                .map(|item| url(argument, item))
                .collect(),
        ))
    };
    let mut named: Vec<_> = table::url_arguments().iter().copied().filter_map(urls).collect();
    if asks_of(chunk).iter().any(|ask| matches!(ask, Ask::FileInName)) && !chunk.data.flag("source")
    {
        named.push(("name", chunk.field("name").split(' ').take(1).map(String::from).collect()));
    }
    named
}

/// The content that one chunk would write or use, by path or by its source's URL.
pub fn contents_of(
    renderer: &StateRenderer,
    chunk: &Chunk,
    accumulator: &Accumulator,
) -> Result<Map, Problem> {
    let name = chunk.field("name");
    let content = Content { renderer, chunk, accumulated: accumulator.0.get(&name) };
    let mut urls = named_urls(chunk).into_iter().flat_map(|(_, urls)| urls);
    let mut files = Map::new();
    if chunk.is_call_of("file", "managed") {
        let mut found = text_of(&content)?.or_else(|| content.inline().ok().flatten());
        while found.is_none()
            && let Some(url) = urls.next()
        {
            found = fetched(&content, &url, None)?;
        }
        files.extend(found.map(|found| (name, found)));
    } else if let Some(Ask::Folder(select)) =
        asks_of(chunk).iter().find(|ask| matches!(ask, Ask::Folder(_)))
    {
        for (folder, location) in
            urls.filter_map(|url| Some((content.locate(&url)?, url))).map(|(at, url)| (url, at))
        {
            let listing = super::listing::of_folder(renderer.view(), location, false)
                .map_err(|cause| chunk.fault(format!("cannot list its source: {cause}")))?;
            for (path, url) in select(&chunk.data, &folder, &listing) {
                let path = format!("{}/{path}", name.trim_end_matches('/'));
                fetched(&content, &url, Some(&path))?.map(|found| files.or_insert(path, found));
            }
            if !listing.is_null() && !chunk.data.flag("merge") {
                break;
            }
        }
    } else {
        for url in urls {
            files.extend(fetched(&content, &url, Some(&name))?.map(|found| (url, found)));
        }
    }
    Ok(files)
}

/// A `salt://` file's text or bytes. With the `name` that it is for, a template is rendered.
fn fetched(content: &Content, url: &str, name: Option<&str>) -> Result<Option<Value>, Problem> {
    let (view, Some(at)) = (content.renderer.view(), content.locate(url)) else { return Ok(None) };
    let file = match view.read(&at.environment, &at.path) {
        Err(ReadError::TooLarge { .. }) => {
            let stream = view.open(&at.environment, &at.path).ok().flatten();
            return Ok(stream
                .and_then(|stream| stream.digest().ok())
                .map(|digest| Value::Bytes(digest.into())));
        }
        file => file.ok().flatten(),
    };
    let is_template = content.engine().is_some_and(|engine| is_template_engine(&engine));
    let read = |file: Arc<File>| match (str::from_utf8(&file.content), name) {
        (Ok(_), Some(name)) if is_template => content.render_source(url, None, name),
        (Ok(text), _) => Ok(text.into()),
        // Enough to tell whether it has changed.
        (Err(_), _) => Ok(Value::Bytes(file.digest().into())),
    };
    file.map(read).transpose()
}

/// The text that a `file.managed` would write. Gives `None` if it manages only a file's owner or
/// mode, or if it is left out with a warning.
fn text_of(content: &Content) -> Result<Option<Value>, Problem> {
    let Content { renderer, chunk, .. } = content;
    let leave_out = |reason: &str| {
        renderer.warn(chunk.fault(format!("is left out: {reason}")));
        Ok(None)
    };
    let engine = content.engine();
    if let Some(engine) = engine.as_deref().filter(|engine| !is_template_engine(engine)) {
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
        if let (Err(ReadError::TooLarge { .. }), None) = (&file, &engine) {
            return leave_out("its source is too large to show (limits.file_mb)");
        }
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
