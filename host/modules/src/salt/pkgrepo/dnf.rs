//! dnf's repositories.

use hostctl_lowstate::{Result, fail};
use hostctl_value::Value;

use super::{Parts, Repository, files_in, rewrite};
use crate::arguments::Argument;
use crate::context::Context;
use crate::salt::ini::Document;

const FOLDER: &str = "/etc/yum.repos.d";

fn written(value: &Value) -> String {
    match value {
        Value::Bool(flag) => u8::from(*flag).to_string(),
        // A line that is indented continues the one before.
        other => other
            .one_or_many()
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join("\n")
            .trim()
            .replace('\n', "\n "),
    }
}

fn configure(context: &Context, repository: &Repository, document: &mut Document) -> Result {
    let id = &*repository.name;
    let is_new = !document.sections.contains_key(id);
    let title = repository.humanname.as_deref().or(is_new.then_some(id));
    let mut options: Vec<_> =
        title.map(|title| ("name".to_owned(), title.to_owned())).into_iter().collect();
    options.extend(
        context
            .extra
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.to_string(), written(value))),
    );
    let is_said =
        is_new || document.sections[id].get("enabled").is_some() || !repository.is_enabled();
    options.extend(is_said.then(|| ("enabled".into(), written(&repository.is_enabled().into()))));
    for (key, value) in options {
        let as_flag = |text: &str| bool::read(&text.into()).filter(|_| !text.is_empty());
        let old = document.sections.get(id).and_then(|section| section.get(&key));
        if as_flag(&value).is_none() || old.and_then(as_flag) != as_flag(&value) {
            document.set(id, &key, &value);
        }
    }
    let section = &mut document.sections[id];
    if ["baseurl", "mirrorlist", "metalink"].iter().all(|key| section.get(key).is_none()) {
        fail!("a repository needs 'baseurl', 'mirrorlist' or 'metalink'");
    }
    repository
        .comments
        .iter()
        .for_each(|line| section.add_comment(format!("# {}", line.trim_start_matches(['#', ' ']))));
    Ok(())
}

/// The plan that adds or removes a dnf repository, if its file must change.
pub fn parts<'a>(
    context: &'a Context,
    repository: &Repository,
    is_wanted: bool,
) -> Result<Parts<'a>> {
    let id = &*repository.name;
    if id.is_empty() || id.contains(['/', '[', ']', ' ']) {
        fail!("'name' must be the id of a repository");
    }
    let mut files = files_in(context, FOLDER, "repo")?
        .into_iter()
        .map(|(path, text)| (path, Document::parse(&text, "=")));
    let own_path = format!("{FOLDER}/{id}.repo");
    let (path, old) = match files.find(|(_, document)| document.sections.contains_key(id)) {
        Some(found) => found,
        None => (
            own_path.clone().into(),
            Document::parse(
                &context.files().read_text(own_path.as_ref())?.unwrap_or_default(),
                "=",
            ),
        ),
    };
    let mut new = old.clone();
    if is_wanted {
        configure(context, repository, &mut new)?;
    } else {
        new.sections.shift_remove(id);
    }
    Ok((new != old).then(|| rewrite(context, path, new.text(false))).into_iter().collect())
}
