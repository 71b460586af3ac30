//! The host's side of the contract's `system`. The answers may come from a target, so their shapes
//! are checked.

use std::time::Duration;

use hostctl_lowstate::operation::{
    Address, Fetch, Handle, OpenOptions, Operation, OperationError, Spawn, Subject,
};
use hostctl_value::Value;
use rustix::io::Errno;
use serde::de::DeserializeOwned;
use wasmtime::Result;

use crate::bindings::hostctl::plugin::system::{self as wit, OpenFlags, OsString};
use crate::instance::Guest;
use crate::problem::{Problem, ProblemKind};

/// The most that one instance may have open.
const MAX_HANDLES: usize = 512;

type Reply<T> = Result<Result<T, wit::Error>>;

fn os_error(number: i32, message: impl Into<String>) -> wit::Error {
    wit::Error::Os(wit::OsError { number, message: message.into() })
}

fn duration(seconds: Option<f64>) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds?.max(0.0)).ok()
}

fn content_of(value: Value) -> Option<Vec<u8>> {
    if let Value::Bytes(bytes) = value { Some(bytes) } else { None }
}

impl From<wit::Subject> for Subject {
    fn from(subject: wit::Subject) -> Subject {
        match subject {
            wit::Subject::Path(path) => Subject::Path(path.into()),
            wit::Subject::Link(path) => Subject::Link(path.into()),
            wit::Subject::Open(handle) => Subject::Open(handle),
        }
    }
}

impl Guest {
    /// Has an operation carried out, and reads its answer with `read`.
    fn perform_with<T>(
        &self,
        operation: Operation,
        read: impl FnOnce(Value) -> Option<T>,
    ) -> Reply<T> {
        let render = &self.render;
        if !operation.handles().iter().all(|handle| self.handles.contains(handle)) {
            render.budget.count_host_call()?;
            return Ok(Err(os_error(Errno::BADF.raw_os_error(), "Bad file descriptor")));
        }
        let foreign = self.authority.is_foreign.then_some(&*self.authority.capabilities);
        let answer = self.serve(|| {
            render.is_volatile.set(true);
            let perform = || render.functions.perform(operation, foreign);
            // A state may wait as long as any command of a state may.
            let answer = if render.is_run {
                render.budget.off_the_clock(perform)
            } else {
                render.budget.wait_for(perform)?
            };
            let refusal = |message| Problem::new(message).of_kind(ProblemKind::Unsupported).into();
            match answer? {
                Ok(value) => read(value)
                    .map(Ok)
                    .ok_or_else(|| refusal("the machine's answer has the wrong shape".into())),
                Err(OperationError::Os(number, message)) => Ok(Err(os_error(number, message))),
                Err(OperationError::Limit(message)) => Err(refusal(message)),
            }
        })?;
        Ok(answer.unwrap_or_else(|problem| Err(wit::Error::Refused(problem.into()))))
    }

    fn perform<T: DeserializeOwned>(&self, operation: Operation) -> Reply<T> {
        self.perform_with(operation, |value| value.parse().ok())
    }

    fn act(&self, operation: Operation) -> Reply<()> {
        self.perform_with(operation, |_| Some(()))
    }

    /// Carries out an operation that gives handles, which become this instance's.
    fn acquire<T: DeserializeOwned, const N: usize>(
        &mut self,
        operation: Operation,
        handles: fn(&T) -> [Handle; N],
    ) -> Reply<T> {
        if self.handles.len() >= MAX_HANDLES {
            self.render.budget.count_host_call()?;
            return Ok(Err(os_error(Errno::MFILE.raw_os_error(), "Too many open files")));
        }
        let answer = self.perform(operation)?;
        self.handles.extend(answer.iter().flat_map(handles));
        Ok(answer)
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let foreign = self.authority.is_foreign.then_some(&*self.authority.capabilities);
        for handle in &self.handles {
            _ = self.render.functions.perform(Operation::Close(*handle), foreign);
        }
    }
}

impl wit::Host for Guest {
    fn status(&mut self, subject: wit::Subject) -> Reply<wit::FileStatus> {
        let numbers = self.perform::<[i64; 12]>(Operation::Status(subject.into()))?;
        Ok(numbers.map(
            |[
                mode,
                inode,
                device,
                links,
                uid,
                gid,
                size,
                accessed,
                modified,
                changed,
                special,
                blocks,
            ]| {
                let [inode, device, links, size, special_device, blocks] =
                    [inode, device, links, size, special, blocks].map(|number| number as u64);
                let [mode, uid, gid] = [mode, uid, gid].map(|number| number as u32);
                wit::FileStatus {
                    mode,
                    inode,
                    device,
                    links,
                    uid,
                    gid,
                    size,
                    accessed,
                    modified,
                    changed,
                    special_device,
                    blocks,
                }
            },
        ))
    }

    fn names_in(&mut self, path: OsString) -> Reply<Vec<OsString>> {
        self.perform(Operation::NamesIn(path.into()))
    }

    fn read_link(&mut self, path: OsString) -> Reply<OsString> {
        self.perform_with(Operation::ReadLink(path.into()), content_of)
    }

    fn access(&mut self, path: OsString, rights: u32) -> Reply<()> {
        self.act(Operation::Access { path: path.into(), rights })
    }

    fn space(&mut self, path: OsString) -> Reply<Vec<u64>> {
        let numbers = self.perform::<[i64; 10]>(Operation::Space(path.into()))?;
        Ok(numbers.map(|all| all.map(|number| number as u64).into()))
    }

    fn identity(&mut self) -> Reply<wit::ProcessIdentity> {
        let fields = self.perform(Operation::Identity)?;
        Ok(fields.map(|(pid, uid, gid, groups, umask, directory, search_path, uname, cpus)| {
            wit::ProcessIdentity {
                pid,
                uid,
                gid,
                groups,
                umask,
                directory,
                search_path,
                uname,
                cpus,
            }
        }))
    }

    fn accounts(&mut self, database: String, key: Option<String>) -> Reply<Vec<String>> {
        self.perform(Operation::Accounts { database, key })
    }

    fn variables(&mut self) -> Reply<Vec<(OsString, OsString)>> {
        self.perform(Operation::Variables)
    }

    fn set_variable(&mut self, name: OsString, value: Option<OsString>) -> Reply<()> {
        self.act(Operation::SetVariable { name: name.into(), value: value.map(Into::into) })
    }

    fn open(&mut self, path: OsString, flags: OpenFlags, mode: u32) -> Reply<Handle> {
        let options = OpenOptions {
            reads: flags.contains(OpenFlags::READ),
            writes: flags.contains(OpenFlags::WRITE),
            appends: flags.contains(OpenFlags::APPEND),
            creates: flags.contains(OpenFlags::CREATE),
            is_exclusive: flags.contains(OpenFlags::EXCLUSIVE),
            truncates: flags.contains(OpenFlags::TRUNCATE),
            follows_links: !flags.contains(OpenFlags::NO_FOLLOW),
            mode,
        };
        self.acquire(Operation::Open { path: path.into(), options }, |file| [*file])
    }

    fn pipe(&mut self) -> Reply<(Handle, Handle)> {
        self.acquire(Operation::Pipe, |(source, sink)| [*source, *sink])
    }

    fn read(&mut self, source: Handle, most: u32) -> Reply<Vec<u8>> {
        self.perform_with(Operation::Read { source, most }, content_of)
    }

    fn write(&mut self, sink: Handle, content: Vec<u8>) -> Reply<u32> {
        self.perform(Operation::Write { sink, content: content.into() })
    }

    fn seek(&mut self, file: Handle, offset: i64, whence: u8) -> Reply<u64> {
        self.perform(Operation::Seek { file, offset, whence })
    }

    fn set_length(&mut self, file: Handle, length: u64) -> Reply<()> {
        self.act(Operation::SetLength { file, length })
    }

    fn sync(&mut self, file: Handle) -> Reply<()> {
        self.act(Operation::Sync(file))
    }

    fn lock(&mut self, file: Handle, operation: u8) -> Reply<()> {
        self.act(Operation::Lock { file, operation })
    }

    fn close(&mut self, open: Handle) -> Reply<()> {
        let closed = self.act(Operation::Close(open));
        self.handles.remove(&open);
        closed
    }

    fn poll(&mut self, handles: Vec<(Handle, bool)>, seconds: Option<f64>) -> Reply<Vec<bool>> {
        if handles.is_empty() && !self.render.is_run {
            self.render.budget.count_host_call()?;
            return Ok(Ok(vec![]));
        }
        self.perform(Operation::Poll { handles, timeout: duration(seconds) })
    }

    fn make_directory(&mut self, path: OsString, mode: u32) -> Reply<()> {
        self.act(Operation::MakeDirectory { path: path.into(), mode })
    }

    fn make_node(&mut self, path: OsString, mode: u32, device: u64) -> Reply<()> {
        self.act(Operation::MakeNode { path: path.into(), mode, device })
    }

    fn make_link(&mut self, target: OsString, path: OsString, is_symbolic: bool) -> Reply<()> {
        self.act(Operation::MakeLink { target: target.into(), path: path.into(), is_symbolic })
    }

    fn remove(&mut self, path: OsString, is_directory: bool) -> Reply<()> {
        self.act(Operation::Remove { path: path.into(), is_directory })
    }

    fn rename(&mut self, old: OsString, new: OsString) -> Reply<()> {
        self.act(Operation::Rename { old: old.into(), new: new.into() })
    }

    fn set_mode(&mut self, subject: wit::Subject, mode: u32) -> Reply<()> {
        self.act(Operation::SetMode { subject: subject.into(), mode })
    }

    fn set_owner(
        &mut self,
        subject: wit::Subject,
        uid: Option<u32>,
        gid: Option<u32>,
    ) -> Reply<()> {
        self.act(Operation::SetOwner { subject: subject.into(), uid, gid })
    }

    fn set_times(&mut self, subject: wit::Subject, accessed: i64, modified: i64) -> Reply<()> {
        self.act(Operation::SetTimes { subject: subject.into(), accessed, modified })
    }

    fn spawn(&mut self, command: wit::Command) -> Reply<(Handle, u32)> {
        let pair = |(name, value): (OsString, OsString)| (name.into(), value.into());
        let spawn = Spawn {
            program: command.program.into(),
            arguments: command.arguments.into_iter().map(Into::into).collect(),
            environment: command.environment.map(|all| all.into_iter().map(pair).collect()),
            directory: command.directory.map(Into::into),
            streams: [command.input, command.output, command.errors],
            uid: command.uid,
            gid: command.gid,
            groups: command.groups,
            umask: command.umask,
        };
        self.acquire(Operation::Spawn(spawn.into()), |(child, _)| [*child])
    }

    fn wait(&mut self, child: Handle, seconds: Option<f64>) -> Reply<Option<i32>> {
        self.perform(Operation::Wait { child, timeout: duration(seconds) })
    }

    fn signal(&mut self, pid: i32, number: i32) -> Reply<()> {
        self.act(Operation::Signal { pid, number })
    }

    fn connect(&mut self, address: wit::Address, seconds: Option<f64>) -> Reply<Handle> {
        let address = match address {
            wit::Address::Tcp((host, port)) => Address::Tcp(host, port),
            wit::Address::Udp((host, port)) => Address::Udp(host, port),
            wit::Address::Unix(path) => Address::Unix(path.into()),
        };
        self.acquire(Operation::Connect { address, timeout: duration(seconds) }, |socket| [*socket])
    }

    fn local_address(&mut self, socket: Handle) -> Reply<(String, u16)> {
        self.perform(Operation::LocalAddress(socket))
    }

    fn shut_down(&mut self, socket: Handle) -> Reply<()> {
        self.act(Operation::ShutDown(socket))
    }

    fn resolve(&mut self, host: String) -> Reply<Vec<String>> {
        self.perform(Operation::Resolve(host))
    }

    fn fetch(&mut self, request: wit::HttpRequest) -> Reply<wit::HttpResponse> {
        let wit::HttpRequest { method, url, headers, body, checks_certificate, ca_file, seconds } =
            request;
        let (body, ca_file, timeout) = (body.into(), ca_file.map(Into::into), duration(seconds));
        let fetch = Fetch { method, url, headers, body, checks_certificate, ca_file, timeout };
        self.perform_with(Operation::Fetch(fetch.into()), |answer| {
            let Value::List(mut parts) = answer else { return None };
            let body = content_of(parts.pop()?)?;
            let (status, headers) = Value::List(parts).parse().ok()?;
            Some(wit::HttpResponse { status, headers, body })
        })
    }
}
