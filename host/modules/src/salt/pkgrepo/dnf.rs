//! The repositories of dnf and zypper, whose files have one format.

use hostctl_lowstate::{Result, fail};
use hostctl_system::packages::Family;
use hostctl_value::Value;

use super::{IMPORTS_KEYS, Parts, Repository, files_in, rewrite};
use crate::arguments::Argument;
use crate::context::Context;
use crate::salt::ini::Document;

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
    let is_zypper = context.packages()?.family == Family::Zypper;
    let id = &*repository.name;
    let is_new = !document.sections.contains_key(id);
    let title = repository.humanname.as_deref().or(is_new.then_some(id));
    let mut options: Vec<_> =
        title.map(|title| ("name".to_owned(), title.to_owned())).into_iter().collect();
    options.extend(
        context
            .extra
            .iter()
            .filter(|(key, value)| !value.is_null() && key.as_str() != Some(IMPORTS_KEYS))
            .map(|(key, value)| match &*key.to_string() {
                "url" | "mirrorlist" if is_zypper => ("baseurl".into(), written(value)),
                key => (key.into(), written(value)),
            }),
    );
    if is_zypper && (is_new || context.given("refresh").is_some()) {
        let wanted = context.given("refresh").is_some_and(Value::is_truthy);
        options.push(("autorefresh".into(), written(&wanted.into())));
    }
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

/// The plan that adds or removes a repository, if its file must change.
pub fn parts<'a>(
    context: &'a Context,
    repository: &Repository,
    is_wanted: bool,
) -> Result<Parts<'a>> {
    let id = &*repository.name;
    if id.is_empty() || id.contains(['/', '[', ']', ' ']) {
        fail!("'name' must be the id of a repository");
    }
    let is_zypper = context.packages()?.family == Family::Zypper;
    let folder = if is_zypper { "/etc/zypp/repos.d" } else { "/etc/yum.repos.d" };
    let mut files = files_in(context, folder, "repo")?
        .into_iter()
        .map(|(path, text)| (path, Document::parse(&text, "=")));
    let own_path = format!("{folder}/{id}.repo");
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
