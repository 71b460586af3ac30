//! Whole files, through the contract's `system`.

use super::bindings::hostctl::plugin::system::{self, Error, OpenFlags, OsError};
use crate::{Diagnostic, Result};

const NO_SUCH_FILE: i32 = 2;
const PIECE: u32 = 1 << 20;

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Diagnostic {
        match error {
            Error::Os(cause) => Diagnostic::new(cause.message),
            Error::Refused(diagnostic) => diagnostic.into(),
        }
    }
}

fn with_file<T>(
    path: &str,
    flags: OpenFlags,
    mode: u32,
    work: impl FnOnce(u32) -> Result<T, Error>,
) -> Result<T, Error> {
    let file = system::open(path.as_bytes(), flags, mode)?;
    let result = work(file);
    system::close(file).and(result)
}

fn cannot(verb: &str, path: &str, error: Error) -> Diagnostic {
    Diagnostic::from(error).during(format_args!("cannot {verb} {path}"))
}

pub fn read(path: &str) -> Result<Option<Vec<u8>>> {
    let whole = |file| {
        let mut content = Vec::new();
        while let piece = system::read(file, PIECE)?
            && !piece.is_empty()
        {
            content.extend(piece);
        }
        Ok(content)
    };
    match with_file(path, OpenFlags::READ, 0, whole) {
        Err(Error::Os(OsError { number: NO_SUCH_FILE, .. })) => Ok(None),
        content => content.map(Some).map_err(|error| cannot("read", path, error)),
    }
}

pub fn write(path: &str, mut content: &[u8], mode: u32) -> Result<()> {
    let whole = |file| {
        while !content.is_empty() {
            let written = system::write(file, &content[..content.len().min(PIECE as usize)])?;
            content = &content[written as usize..];
        }
        Ok(())
    };
    let flags = OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::TRUNCATE;
    with_file(path, flags, mode, whole).map_err(|error| cannot("write", path, error))
}

pub fn remove(path: &str) -> Result<()> {
    system::remove(path.as_bytes(), false).map_err(|error| cannot("remove", path, error))
}
