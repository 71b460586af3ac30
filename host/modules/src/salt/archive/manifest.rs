//! What an archive holds, in a form that can be kept between runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hostctl_lowstate::Result;
use hostctl_system::files::Content;

use super::members::{self, Kind};
use super::options::ToolOptions;

/// An archive's hash and the list of its members.
#[derive(Default)]
pub struct Manifest {
    /// The archive's hash.
    pub identity: String,
    /// Each path, with `/` for a folder, `@` for a link, and a space for a file.
    pub members: Vec<(char, PathBuf)>,
    /// Whether every path is written under `./`, which Salt takes for one top folder. It is not
    /// stored.
    pub is_under_dot: bool,
}

impl Manifest {
    pub fn of(archive: &Content, identity: String, options: &ToolOptions) -> Result<Manifest> {
        let (mut members, mut is_under_dot) = (Vec::new(), true);
        members::visit(archive, options, &mut |member, _| {
            let mark = match member.kind {
                Kind::Folder => '/',
                Kind::Link(_) => '@',
                Kind::File | Kind::HardLink(_) => ' ',
            };
            is_under_dot &= member.is_dotted;
            members.push((mark, member.path));
            Ok(())
        })?;
        Ok(Manifest { identity, members, is_under_dot })
    }

    /// The inverse of [`Manifest::text`].
    pub fn parse(text: &str) -> Manifest {
        let mut fields = text.split_terminator('\0');
        let identity = fields.next().unwrap_or_default().into();
        let member =
            |field: &str| Some((field.chars().next_back()?, field.get(..field.len() - 1)?.into()));
        Manifest { identity, members: fields.filter_map(member).collect(), is_under_dot: false }
    }

    /// The manifest as it is stored: the hash and each marked path, each ended by a NUL.
    pub fn text(&self) -> String {
        let members = self.members.iter().map(|(mark, path)| format!("{}{mark}\0", path.display()));
        [format!("{}\0", self.identity)].into_iter().chain(members).collect()
    }

    pub fn top_level(&self) -> BTreeSet<&Path> {
        self.members.iter().filter_map(|(_, path)| path.iter().next()).map(Path::new).collect()
    }
}
