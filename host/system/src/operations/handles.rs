//! The files, pipes, sockets and children that plugins have open. As with the kernel's descriptors,
//! there is one table for the process. The sandbox sees that an instance uses only its own.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use hostctl_lowstate::operation::Handle;
use parking_lot::Mutex;
use rustix::io::Errno;

use super::answer::{Performed, checked};
use crate::processes::groups::Running;

/// A program that a plugin has started.
pub struct Child {
    pub process: Mutex<std::process::Child>,
    pub _group: Running,
}

#[derive(Clone)]
enum Open {
    File(Arc<File>),
    Child(Arc<Child>),
}

static TABLE: Mutex<BTreeMap<Handle, Open>> = Mutex::new(BTreeMap::new());
/// Python takes the numbers below this one for its standard streams.
static NEXT: AtomicU32 = AtomicU32::new(3);

fn add(open: Open) -> Handle {
    let handle = NEXT.fetch_add(1, Ordering::Relaxed);
    TABLE.lock().insert(handle, open);
    handle
}

pub fn add_file(descriptor: impl Into<OwnedFd>) -> Handle {
    add(Open::File(Arc::new(descriptor.into().into())))
}

pub fn add_child(child: Child) -> Handle {
    add(Open::Child(child.into()))
}

pub fn file(handle: Handle) -> Performed<Arc<File>> {
    match TABLE.lock().get(&handle) {
        Some(Open::File(file)) => Ok(file.clone()),
        _ => checked(Err(Errno::BADF)),
    }
}

pub fn child(handle: Handle) -> Performed<Arc<Child>> {
    match TABLE.lock().get(&handle) {
        Some(Open::Child(child)) => Ok(child.clone()),
        _ => checked(Err(Errno::CHILD)),
    }
}

/// Closes a handle. A child goes on, as a program in the background does under Salt.
pub fn close(handle: Handle) -> Performed<()> {
    let open = TABLE.lock().remove(&handle);
    if let Open::Child(child) = checked(open.ok_or(Errno::BADF))? {
        _ = child.process.lock().try_wait();
    }
    Ok(())
}
