//! Carries out what a plugin asks of this machine. Each operation is one plain system call or
//! nearly, as Salt's Python would make it.

mod answer;
mod children;
mod handles;
mod paths;
mod sockets;
mod streams;

pub use answer::Performed;
use answer::{bytes, checked, path};
use hostctl_lowstate::CommandLimits;
use hostctl_lowstate::operation::Operation;
use hostctl_value::Value;
use rustix::process;

use crate::accounts::{AccountEntry, Accounts};
use crate::processes::environment;

/// Carries out any operation but [`Operation::Fetch`]. `limits` are those of a render.
pub fn perform(operation: Operation, limits: Option<CommandLimits>) -> Performed {
    use Operation::*;
    let done = |()| Value::Null;
    match operation {
        Status(subject) => paths::status(&subject),
        NamesIn(at) => paths::names_in(path(&at)),
        ReadLink(at) => Ok(bytes(path(&at).read_link()?)),
        Access { path: at, rights } => paths::access(path(&at), rights).map(done),
        Space(at) => paths::space(path(&at)),
        MakeDirectory { path: at, mode } => paths::make_directory(path(&at), mode).map(done),
        MakeNode { path: at, mode, device } => paths::make_node(path(&at), mode, device).map(done),
        MakeLink { target, path: at, is_symbolic } => {
            paths::make_link(path(&target), path(&at), is_symbolic).map(done)
        }
        Remove { path: at, is_directory } => paths::remove(path(&at), is_directory).map(done),
        Rename { old, new } => Ok(std::fs::rename(path(&old), path(&new)).map(done)?),
        SetMode { subject, mode } => paths::set_mode(&subject, mode).map(done),
        SetOwner { subject, uid, gid } => paths::set_owner(&subject, uid, gid).map(done),
        SetTimes { subject, accessed, modified } => {
            paths::set_times(&subject, accessed, modified).map(done)
        }

        Identity => identity(),
        Accounts { database, key } => accounts(&database, key.as_deref(), limits),
        Variables => {
            let pair = |(name, value)| vec![bytes(name), bytes(value)];
            Ok(environment::all().into_iter().map(pair).collect())
        }
        SetVariable { name, value } => {
            environment::set(path(&name).into(), value.map(|value| path(&value).into()));
            Ok(Value::Null)
        }

        Open { path: at, options } => streams::open(path(&at), &options),
        Pipe => streams::pipe(),
        Read { source, most } => streams::read(source, most, limits),
        Write { sink, content } => streams::write(sink, &content, limits),
        Seek { file, offset, whence } => streams::seek(file, offset, whence),
        SetLength { file, length } => Ok(handles::file(file)?.set_len(length).map(done)?),
        Sync(file) => Ok(handles::file(file)?.sync_all().map(done)?),
        Lock { file, operation } => streams::lock(file, operation).map(done),
        Close(open) => handles::close(open).map(done),
        Poll { handles, timeout } => streams::poll(&handles, timeout, limits).map(Value::from),

        Spawn(spawn) => children::spawn(*spawn),
        Wait { child, timeout } => children::wait(child, timeout, limits).map(Value::from),
        Signal { pid, number } => children::signal(pid, number).map(done),

        Connect { address, timeout } => sockets::connect(&address, timeout, limits),
        LocalAddress(socket) => sockets::local_address(socket),
        ShutDown(socket) => sockets::shut_down(socket).map(done),
        Resolve(host) => sockets::resolve(&host),
        Fetch(_) => Err(std::io::Error::other("the modules have the HTTP client").into()),
    }
}

fn identity() -> Performed {
    let uname = rustix::system::uname();
    let fields =
        [uname.sysname(), uname.nodename(), uname.release(), uname.version(), uname.machine()];
    Ok(Value::List(vec![
        std::process::id().into(),
        process::geteuid().as_raw().into(),
        process::getegid().as_raw().into(),
        checked(process::getgroups())?.iter().map(|group| group.as_raw()).collect(),
        (*crate::UMASK).into(),
        bytes(std::env::current_dir().unwrap_or("/".into())),
        bytes(environment::get("PATH").unwrap_or_default()),
        fields.iter().map(|field| field.to_string_lossy().into_owned()).collect(),
        std::thread::available_parallelism().map_or(1, usize::from).into(),
    ]))
}

fn accounts(database: &str, key: Option<&str>, limits: Option<CommandLimits>) -> Performed {
    if !["passwd", "group", "shadow", "gshadow", "hosts", "services"].contains(&database) {
        return checked(Err(rustix::io::Errno::INVAL));
    }
    let entries = Accounts::new(limits.map(|limits| limits.time)).entries(database, key.as_slice());
    Ok(entries.map_err(std::io::Error::other)?.iter().map(AccountEntry::line).collect())
}
