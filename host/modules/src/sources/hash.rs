//! `source_hash`: a digest, or the URL of a file that lists digests.

use std::io;
use std::path::Path;

use hostctl_lowstate::{Result, fail, failure, redact};
use hostctl_system::Algorithm;
use hostctl_system::files::Content;

use super::{Source, Verification};
use crate::context::Context;

/// A digest that content must have, and its algorithm.
pub struct Hash {
    algorithm: Algorithm,
    pub digits: String,
}

impl Hash {
    pub fn sha256(content: &Content) -> io::Result<String> {
        Algorithm::SHA256.digest(content.reader()?)
    }

    /// Parses a digest that is written `DIGITS` or `NAME=DIGITS`.
    pub fn parse(text: &str) -> Option<Hash> {
        let (named, digits) = text.split_once(['=', ':']).unwrap_or(("", text));
        let (named, digits) = (named.trim(), digits.trim().to_lowercase());
        let algorithm = Algorithm::ALL.into_iter().find(|each| each.digits == digits.len())?;
        let is_valid = digits.bytes().all(|digit| digit.is_ascii_hexdigit())
            && (named.is_empty() || named == algorithm.name);
        is_valid.then_some(Hash { algorithm, digits })
    }

    /// The hash that `given` stands for: a digest itself, or the entry for this file in the list at
    /// that URL. If no entry names the file, the first is taken.
    pub fn resolve(
        context: &Context,
        given: &str,
        options: &Verification,
        source: &Source,
        target: &Path,
    ) -> Result<Hash> {
        if let Some(hash) = Hash::parse(given) {
            return Ok(hash);
        }
        let list = Source::at(given)
            .map_err(|_| failure!("'source_hash' is neither a digest nor a URL"))?;
        let shown = redact(given);
        let list = list
            .open(context, options.verifies_ssl())
            .map_err(|cause| failure!("cannot fetch {shown}: {cause}"))?;
        let list = list.ok_or_else(|| failure!("there is no {shown}"))?.content;
        if let Some(signature) = &options.source_hash_sig {
            options.signers.check(context, signature, &list, &shown)?;
        }
        let text = list.into_text(&shown)?;
        let entries: Vec<(&str, Hash)> = text
            .lines()
            .filter_map(|line| {
                Some((
                    line,
                    line.split(|next: char| !next.is_ascii_alphanumeric()).find_map(Hash::parse)?,
                ))
            })
            .collect();
        let names = [
            options.source_hash_name.as_deref(),
            target.file_name().and_then(|name| name.to_str()),
            Some(source.file_name()),
        ];
        let is_for = |line: &str, name: &str| {
            line.split([' ', '\t', '*', '(', ')']).any(|word| {
                word.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
            })
        };
        let named = names
            .into_iter()
            .flatten()
            .find_map(|name| entries.iter().position(|(line, _)| is_for(line, name)));
        let entry = entries.into_iter().nth(named.unwrap_or(0));
        Ok(entry.ok_or_else(|| failure!("{shown} holds no digest"))?.1)
    }

    /// Fails unless `content` has this hash. The message is worded to follow the content's name.
    pub fn check(&self, content: &Content) -> Result {
        let actual = content.reader().and_then(|reader| self.algorithm.digest(reader));
        let actual = actual.map_err(|cause| failure!("cannot be read: {cause}"))?;
        if actual != self.digits {
            fail!(
                "has the {} hash {actual}, but 'source_hash' says {}",
                self.algorithm.name,
                self.digits
            );
        }
        Ok(())
    }
}
