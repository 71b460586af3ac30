//! The key that signs an apt repository. It goes where the line's `signed-by` says, or else into a
//! file of its own in `trusted.gpg.d`.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_lowstate::{PathContext, Result, fail, failure};
use hostctl_system::files::{Access, Content, Staging};
use hostctl_value::map;

use super::Repository;
use super::source_line::SourceLine;
use crate::context::Context;
use crate::plan::Plan;
use crate::salt::file::write::Write;

const ARMOR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

fn without_armor(text: &str) -> Result<Vec<u8>> {
    let mut key = Vec::new();
    for block in text.split(ARMOR).skip(1) {
        let lines = block.lines().map(str::trim).take_while(|line| !line.starts_with(['=', '-']));
        let digits: String = lines.filter(|line| !line.contains(':')).collect();
        key.extend(
            BASE64_STANDARD
                .decode(digits)
                .map_err(|_| failure!("the repository's key is damaged"))?,
        );
    }
    Ok(key)
}

fn from_keyserver(context: &Context, repository: &Repository) -> Result<Vec<u8>> {
    let home = Staging::temporary(context.files())?;
    let gpg = || context.program("gpg").args(["--batch", "--homedir"]).arg(&home.folder().path);
    let ids = || repository.keyid.iter().map(|id| &**id);
    gpg()
        .option("--keyserver", repository.keyserver.as_ref())
        .arg("--recv-keys")
        .args(ids())
        .finish()?;
    Ok(gpg().args(["--armor", "--export"]).args(ids()).output()?.into())
}

fn fetch(context: &Context, repository: &Repository, keeps_armor: bool) -> Result<Content> {
    let key = match (&repository.key_url, &repository.key_text) {
        (Some(source), _) => source.fetch(context)?.bytes().or_cannot("read", "the key")?,
        (_, Some(text)) => text.clone().into(),
        _ => from_keyserver(context, repository)?,
    };
    Ok(Content::Bytes(match str::from_utf8(&key).ok().filter(|text| text.contains(ARMOR)) {
        Some(text) if !keeps_armor => without_armor(text)?,
        // The first byte of an OpenPGP packet has its top bit set.
        None if key.first().is_none_or(u8::is_ascii) => {
            fail!("the repository's key is not an OpenPGP key")
        }
        _ => key,
    }))
}

/// Plans the storing of a repository's key. As in Salt, a key is fetched only when its repository
/// is set up, or when its file is missing.
pub fn plan<'a>(
    context: &'a Context,
    repository: &'a Repository,
    line: &SourceLine,
    is_new: bool,
) -> Result<Plan<'a>> {
    let has_key = repository.key_url.is_some()
        || repository.key_text.is_some()
        || !repository.keyid.is_empty();
    let named = line.option("signed-by").filter(|path| path.starts_with('/')).map(PathBuf::from);
    if !has_key || !(is_new || named.as_ref().is_some_and(|path| !context.files().exists(path))) {
        return Plan::unchanged("");
    }
    let place =
        line.uri.rsplit(['@']).next().unwrap_or_default().rsplit("://").next().unwrap_or_default();
    let own_name = place.trim_matches('/').replace(|next: char| !next.is_ascii_alphanumeric(), "-");
    let path = named.unwrap_or_else(|| format!("/etc/apt/trusted.gpg.d/{own_name}.gpg").into());
    let keeps_armor = path.extension().is_some_and(|found| found == "asc");
    let key = (!context.is_preview).then(|| fetch(context, repository, keeps_armor)).transpose()?;
    Plan::change("The key", "stored", map! { "file" => path.display().to_string() }, move |_| {
        Write { access: Access::mode(0o644), makedirs: true, ..Write::new(path, key) }.now(context)
    })
}
