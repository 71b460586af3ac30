//! Checks the files that states name: their sources, their templates, and who else manages them.

use std::collections::HashMap;
use std::path::PathBuf;

use hostctl_compiler::renderer::StateRenderer;
use hostctl_compiler::states::files::{self, Accumulator};
use hostctl_compiler::states::{Chunk, Content};
use hostctl_roots::{Kind, States};
use hostctl_sandbox::Read;
use hostctl_value::Value;

use super::checker::Checker;
use super::rules::Rule;

/// The arguments with which a state may be meant not to run.
const CONDITIONS: [&str; 9] = [
    "creates",
    "onchanges",
    "onchanges_any",
    "onfail",
    "onfail_all",
    "onfail_any",
    "onlyif",
    "prereq",
    "unless",
];

fn is_conditional(chunk: &Chunk) -> bool {
    CONDITIONS.iter().any(|key| chunk.data.flag(key))
}

pub fn check(checker: &Checker, renderer: &StateRenderer, chunks: &[Chunk]) {
    let mut accumulator = Accumulator::default();
    chunks.iter().for_each(|chunk| accumulator.add(chunk));
    let mut owners = HashMap::<PathBuf, (&Chunk, Option<Value>)>::new();
    for chunk in chunks {
        let mut content = None;
        if has_sources(checker, renderer, chunk) {
            match renderer.compile.quietly(|| files::contents_of(renderer, chunk, &accumulator)) {
                Ok(mut files) => content = files.remove(&chunk.field("name")),
                Err(problem) => checker.find(renderer, Rule::RENDER, problem),
            }
        }
        let makes_path = ["directory", "managed", "serialize", "symlink"]
            .iter()
            .any(|function| chunk.is_call_of("file", function));
        if !makes_path || is_conditional(chunk) {
            continue;
        }
        if chunk.data.get("replace").is_some_and(|replaces| !replaces.is_truthy()) {
            content = None;
        }
        let content = content.or_else(|| {
            ["dataset", "source", "target"]
                .iter()
                .find_map(|key| chunk.data.get(key))
                .filter(|_| !chunk.data.contains("replace"))
                .cloned()
        });
        let path = PathBuf::from(chunk.field("name"));
        match owners.get(&path) {
            Some(first) => compare(checker, renderer, first, (chunk, content)),
            None => _ = owners.insert(path, (chunk, content)),
        }
    }
}

fn compare(
    checker: &Checker,
    renderer: &StateRenderer,
    (first, its_content): &(&Chunk, Option<Value>),
    (second, content): (&Chunk, Option<Value>),
) {
    let differs = |key: &&str| {
        let [one, other] = [first, second].map(|chunk| {
            let given = chunk.data.get(key).filter(|value| !value.is_null())?.to_string();
            Some(if *key == "mode" { given.trim_start_matches('0').into() } else { given })
        });
        one.zip(other).is_some_and(|(one, other)| one != other)
    };
    let is_file = |chunk: &Chunk| ["managed", "serialize"].contains(&&*chunk.field("fun"));
    let has_other_content =
        its_content.as_ref().zip(content).is_some_and(|(one, other)| *one != other);
    let (rule, difference) = match ["user", "group", "mode"].into_iter().find(differs) {
        _ if first.field("fun") != second.field("fun") && !(is_file(first) && is_file(second)) => {
            (Rule::FILE_OVERLAP, "kind")
        }
        _ if has_other_content => (Rule::FILE_CONFLICT, "content"),
        Some(key) => (Rule::FILE_CONFLICT, key),
        None => return,
    };
    let what = format!(
        "gives {} another {difference} than the state '{}' does",
        second.field("name"),
        first.field("__id__")
    );
    checker.find(renderer, rule, second.fault(what).at([first.place.clone()]));
}

/// Whether a state's sources exist, with a finding if not. Of a list under `source`, one must
/// exist. Of any other argument's, all must.
fn has_sources(checker: &Checker, renderer: &StateRenderer, chunk: &Chunk) -> bool {
    let content = Content { renderer, chunk, accumulated: None };
    let is_missing = |url: &String| {
        let Some(file) = content.locate(url) else { return false };
        let (view, environment, path) =
            (renderer.view(), &file.environment, file.path.trim_end_matches('/'));
        let read = Read::File { environment: environment.clone(), path: path.into() };
        renderer.compile.note(|trace| trace.renders.push((States::NAME, vec![read.into()])));
        let is_folder = || {
            view.entries(environment, path)
                .is_ok_and(|all| path.is_empty() || all.iter().any(|(name, _)| name == path))
        };
        !view.open(environment, path).is_ok_and(|file| file.is_some())
            && (chunk.is_call_of("file", "managed") || !is_folder())
    };
    let mut is_sound = true;
    for (argument, urls) in files::named_urls(chunk) {
        let missing: Vec<_> = urls.iter().filter(|url| is_missing(url)).cloned().collect();
        if !missing.is_empty() && (argument != "source" || missing.len() == urls.len()) {
            let rule = if is_conditional(chunk) { Rule::DOUBTFUL } else { Rule::MISSING_SOURCE };
            checker.find(
                renderer,
                rule,
                chunk.fault(format!("needs {}, which does not exist", missing.join(" or "))),
            );
            is_sound = false;
        }
    }
    is_sound
}
