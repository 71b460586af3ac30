//! Starts a process for each piece of work.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use hostctl_value::Value;
use hostctl_wire::msgpack::{MAX_VALUES, unpack};

use crate::client::Client;
use crate::{Job, Order, Result, Work};

pub struct Processes {
    command: fn() -> Command,
    client: Option<Arc<Client>>,
    /// The packed profile, which each job is given.
    pub profile: Vec<u8>,
    /// Each job that has not been waited for, with its name in the schedule.
    children: Vec<(Child, Option<String>)>,
}

impl Processes {
    pub fn new(command: fn() -> Command, client: Option<Arc<Client>>) -> Processes {
        Processes { command, client, profile: vec![], children: vec![] }
    }

    fn spawn(&self, work: Work, output: Stdio) -> io::Result<Child> {
        let profile = if matches!(work, Work::Run(_)) { &self.profile[..] } else { &[] };
        let ticket =
            self.client.as_ref().and_then(|client| client.ticket()).map(|ticket| ticket.pack());
        // In a group of its own, a job outlives a daemon that it restarts.
        let mut child =
            (self.command)().process_group(0).stdin(Stdio::piped()).stdout(output).spawn()?;
        // A process that ends before it has read this says why itself.
        _ = child
            .stdin
            .take()
            .map(|mut input| input.write_all(&Order::pack(work, ticket, profile)));
        Ok(child)
    }

    /// Waits for what a process prints.
    pub fn ask(&self, work: Work) -> Result<Value> {
        let done = self.spawn(work, Stdio::piped())?.wait_with_output()?;
        if !done.status.success() {
            return Err(io::Error::other(format!("its process ended with {}", done.status)).into());
        }
        Ok(unpack(&done.stdout, MAX_VALUES)?)
    }

    /// Starts a job, once fewer than `most` are running.
    pub fn start(&mut self, job: Job, most: usize) -> Result<()> {
        self.reap();
        while self.children.len() >= most {
            std::thread::sleep(Duration::from_millis(20));
            self.reap();
        }
        let name = job.0.text("schedule").map(String::from);
        self.children.push((self.spawn(Work::Run(job), Stdio::null())?, name));
        Ok(())
    }

    pub fn reap(&mut self) {
        self.children.retain_mut(|(child, _)| matches!(child.try_wait(), Ok(None)));
    }

    pub fn scheduled_as(&self, name: &str) -> usize {
        self.children.iter().filter(|(_, own)| own.as_deref() == Some(name)).count()
    }
}
