//! The operations on open files, pipes and sockets. None waits past a render's limit.

use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use hostctl_lowstate::CommandLimits;
use hostctl_lowstate::operation::{Handle, OpenOptions};
use hostctl_value::Value;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{FlockOperation, Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};

use super::answer::{Performed, checked, within};
use super::handles;

/// The most that one read gives, which fits in any message from a target.
const MAX_READ: u32 = 1 << 20;
/// So much can be written without waiting, once a pipe or a socket is ready.
const READY_FOR: usize = 4096;

pub fn open(path: &Path, options: &OpenOptions) -> Performed {
    let mut flags = match (options.reads, options.writes) {
        (true, true) => OFlags::RDWR,
        (false, true) => OFlags::WRONLY,
        _ => OFlags::RDONLY,
    };
    flags.set(OFlags::APPEND, options.appends);
    flags.set(OFlags::CREATE, options.creates);
    flags.set(OFlags::EXCL, options.is_exclusive);
    flags.set(OFlags::TRUNC, options.truncates);
    flags.set(OFlags::NOFOLLOW, !options.follows_links);
    // Opening a named pipe would otherwise wait for its other end.
    let at_once = flags | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = checked(rustix::fs::open(path, at_once, Mode::from_raw_mode(options.mode as _)))?;
    checked(rustix::fs::fcntl_setfl(&file, flags))?;
    Ok(handles::add_file(file).into())
}

pub fn pipe() -> Performed {
    let (reader, writer) = std::io::pipe()?;
    Ok(vec![handles::add_file(reader), handles::add_file(writer)].into())
}

/// Which of the handles are ready to be read, or to be written where their flag is set.
pub fn poll(
    wanted: &[(Handle, bool)],
    timeout: Option<Duration>,
    limits: Option<CommandLimits>,
) -> Performed<Vec<bool>> {
    let files = wanted.iter().map(|(handle, _)| handles::file(*handle));
    let files = files.collect::<Performed<Vec<_>>>()?;
    let watched = files.iter().zip(wanted).map(|(file, (_, writes))| {
        PollFd::new(file, if *writes { PollFlags::OUT } else { PollFlags::IN })
    });
    let mut watched: Vec<_> = watched.collect();
    within(limits, timeout, |timeout| {
        let timeout = timeout.and_then(|timeout| timeout.try_into().ok());
        let ready = checked(retry_on_intr(|| rustix::event::poll(&mut watched, timeout.as_ref())))?;
        Ok((ready > 0).then_some(()))
    })?;
    Ok(watched.iter().map(|each| !each.revents().is_empty()).collect())
}

pub fn read(source: Handle, most: u32, limits: Option<CommandLimits>) -> Performed {
    poll(&[(source, false)], None, limits)?;
    let mut content = vec![0; most.min(MAX_READ) as usize];
    let count = handles::file(source)?.read(&mut content)?;
    content.truncate(count);
    Ok(Value::Bytes(content))
}

pub fn write(sink: Handle, content: &[u8], limits: Option<CommandLimits>) -> Performed {
    let mut file = handles::file(sink)?;
    if file.metadata()?.is_file() {
        return Ok(file.write(content)?.into());
    }
    // Whoever reads may be waiting to be read in turn, so only the first piece is waited for.
    let mut written = 0;
    for piece in content.chunks(READY_FOR) {
        if poll(&[(sink, true)], (written > 0).then_some(Duration::ZERO), limits)? != [true] {
            break;
        }
        file.write_all(piece)?;
        written += piece.len();
    }
    Ok(written.into())
}

pub fn seek(file: Handle, offset: i64, whence: u8) -> Performed {
    let position = match whence {
        0 => SeekFrom::Start(checked(offset.try_into().map_err(|_| Errno::INVAL))?),
        1 => SeekFrom::Current(offset),
        _ => SeekFrom::End(offset),
    };
    Ok((handles::file(file)?.seek(position)? as i64).into())
}

pub fn lock(file: Handle, operation: u8) -> Performed<()> {
    let operation = match i32::from(operation) & !libc::LOCK_NB {
        libc::LOCK_SH => FlockOperation::NonBlockingLockShared,
        libc::LOCK_EX => FlockOperation::NonBlockingLockExclusive,
        _ => FlockOperation::Unlock,
    };
    checked(rustix::fs::flock(&*handles::file(file)?, operation))
}
