//! Reads tar and zip files as one kind of thing.

use std::io::{self, BufRead, Read};
use std::path::{Component, Path, PathBuf};

use hostctl_lowstate::{Failure, Result, fail, failure};
use hostctl_system::files::Content;

use super::options::ToolOptions;

/// The type of an archive's member.
pub enum Kind {
    File,
    Folder,
    Link(PathBuf),
    /// A hard link to an earlier member.
    HardLink(PathBuf),
}

/// One entry of an archive.
pub struct Member {
    /// The member's path, which stays inside the folder and is not empty.
    pub path: PathBuf,
    /// Whether the archive writes the path with `./` before it.
    pub is_dotted: bool,
    pub kind: Kind,
    pub mode: Option<u32>,
    pub modified: Option<i64>,
    /// The user and the group, each by name and by number.
    pub owner: Option<[(Option<String>, u32); 2]>,
}

/// A function that is given each member of an archive, and a reader of its data.
pub type Visitor<'a> = &'a mut dyn FnMut(Member, &mut dyn Read) -> Result;

fn damaged(cause: impl std::fmt::Display) -> Failure {
    failure!("cannot read the archive: {cause}")
}

/// A member's path without its first `strip` names, of which `.` is one, as for tar. Fails if the
/// path could lead outside the folder.
fn confined(path: &Path, strip: usize) -> Result<PathBuf> {
    if path.components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir)) {
        fail!("the archive has the member {path:?}, which would be outside its folder");
    }
    Ok(path.components().skip(strip).filter(|part| *part != Component::CurDir).collect())
}

pub fn is_zip(archive: &Content) -> Result<bool> {
    let mut reader = archive.reader().map_err(damaged)?;
    Ok(matches!(reader.fill_buf().map_err(damaged)?, [b'P', b'K', 3 | 5, 4 | 6, ..]))
}

/// Calls `visitor` for each member of an archive. The format is told by the first bytes, whatever
/// the file is called.
pub fn visit(archive: &Content, options: &ToolOptions, visitor: Visitor) -> Result {
    let (is_zip, strip) = (is_zip(archive)?, options.strip);
    let is_flat = is_zip && options.letters.contains('j');
    let mut reader = archive.reader().map_err(damaged)?;
    let mut visit_member = |member: Member, data: &mut dyn Read| {
        let mut path = confined(&member.path, strip)?;
        if options.excludes(&member.path) || (is_flat && matches!(member.kind, Kind::Folder)) {
            return Ok(());
        }
        if is_flat {
            path = path.file_name().unwrap_or_default().into();
        }
        let kind = match member.kind {
            Kind::HardLink(to) => Kind::HardLink(confined(&to, strip)?),
            other => other,
        };
        if path.as_os_str().is_empty() {
            Ok(())
        } else {
            visitor(
                Member {
                    is_dotted: strip == 0 && member.path.starts_with("."),
                    path,
                    kind,
                    ..member
                },
                data,
            )
        }
    };
    let plain: Box<dyn Read> = match reader.fill_buf().map_err(damaged)? {
        _ if is_zip => return visit_zip(reader, &mut visit_member),
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(reader)),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(reader)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new(reader, true)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(super::zstd::Frames::new(reader))
        }
        _ => Box::new(reader),
    };
    visit_tar(plain, &mut visit_member)
}

fn visit_tar(reader: impl Read, visitor: Visitor) -> Result {
    let mut archive = tar::Archive::new(reader);
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let (header, path) = (entry.header(), entry.path().map_err(damaged)?.into_owned());
        let target = entry.link_name().map_err(damaged)?.unwrap_or_default().into_owned();
        let kind = match header.entry_type() {
            tar::EntryType::Directory => Kind::Folder,
            tar::EntryType::Symlink => Kind::Link(target),
            tar::EntryType::Link => Kind::HardLink(target),
            tar::EntryType::Regular | tar::EntryType::Continuous | tar::EntryType::GNUSparse => {
                Kind::File
            }
            tar::EntryType::XGlobalHeader => continue,
            _ => fail!("the archive has the member {path:?}, which is a device or a pipe"),
        };
        let id = |name: Option<&str>, number: io::Result<u64>| {
            (
                name.filter(|name| !name.is_empty()).map(String::from),
                number.ok().and_then(|id| id.try_into().ok()).unwrap_or(0),
            )
        };
        let owner = [
            id(header.username().ok().flatten(), header.uid()),
            id(header.groupname().ok().flatten(), header.gid()),
        ];
        let modified = header.mtime().ok().and_then(|time| time.try_into().ok());
        visitor(
            Member {
                path,
                is_dotted: false,
                kind,
                mode: header.mode().ok(),
                modified,
                owner: Some(owner),
            },
            &mut entry,
        )?;
    }
    // The checksum of compressed data is at its very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).map_err(damaged)
}

fn visit_zip(reader: impl Read + io::Seek, visitor: Visitor) -> Result {
    let mut archive = zip::ZipArchive::new(reader).map_err(damaged)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(damaged)?;
        let kind = if entry.is_symlink() {
            Kind::Link(io::read_to_string(entry.by_ref().take(4096)).map_err(damaged)?.into())
        } else if entry.is_dir() {
            Kind::Folder
        } else {
            Kind::File
        };
        let mode = entry.unix_mode().filter(|mode| mode & 0o777 != 0);
        visitor(
            Member {
                path: entry.name().into(),
                is_dotted: false,
                kind,
                mode,
                modified: None,
                owner: None,
            },
            &mut entry,
        )?;
    }
    Ok(())
}
