//! Stays subscribed to a master, and passes on the jobs that are authentic and new.

use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use hostctl_value::{Map, Value};
use hostctl_wire::{WireError, open_job};

use crate::client::{Client, Ticket};
use crate::settings::seconds;
use crate::{DaemonError, Job, Result};

/// What cannot be opened may be under a new key, or a forgery that is to keep the master busy.
const LEAST_BETWEEN_SIGN_INS: Duration = Duration::from_secs(1);

pub enum Heard {
    /// The minion has subscribed. The flag says that this is another master than the last, or the first.
    Connected(bool),
    Job(Job),
}

pub struct Listener {
    client: Arc<Client>,
    resident: SyncSender<Heard>,
    last_master: String,
    /// The publish key, and the highest serial of a job under it.
    serial: (String, i64),
}

impl Listener {
    /// Never returns. After each failure it waits a random part of a pause that doubles.
    pub fn run(client: Arc<Client>, resident: SyncSender<Heard>) {
        let settings = client.settings.clone();
        let [first, longest] = [settings.plain.recon_default, settings.plain.recon_max]
            .map(|each| Duration::from_millis(each.max(10).into()));
        let (mut pause, mut said) = (first, String::new());
        let mut listener =
            Listener { client, resident, last_master: String::new(), serial: Default::default() };
        loop {
            let start = Instant::now();
            let Err(cause) = listener.listen(&mut said);
            if said != cause.to_string() {
                tracing::warn!("{cause}; trying again");
                said = cause.to_string();
            }
            if start.elapsed() > longest * 2 {
                pause = first;
            }
            let wait = match cause {
                DaemonError::Pending(_) => seconds(settings.plain.acceptance_wait_time.max(1)),
                _ => pause,
            };
            std::thread::sleep(wait.mul_f64(0.5 + fastrand::f64() / 2.0));
            pause = longest.min(pause * 2);
        }
    }

    fn pass_on(&self, heard: Heard) {
        _ = self.resident.send(heard);
    }

    /// Listens to one master until the connection fails. `said` is the last failure that was logged.
    fn listen(&mut self, said: &mut String) -> Result<std::convert::Infallible> {
        let client = self.client.clone();
        let (mut ticket, mut signed_in) = (client.sign_in()?, Instant::now());
        let mut subscriber = client.subscribe(&ticket)?;
        let master = ticket.address.to_string();
        tracing::info!("connected to the master {master}");
        said.clear();
        self.pass_on(Heard::Connected(master != self.last_master));
        self.last_master = master;
        let interval = Some(client.settings.plain.master_alive_interval).filter(|count| *count > 0);
        loop {
            let envelope = match client
                .within(seconds(interval.unwrap_or(u32::MAX >> 8)), subscriber.next())
            {
                Err(WireError::Slow) => {
                    client.ask("_file_envs", Map::new())?;
                    None
                }
                other => Some(other.map_err(|cause| ticket.failed(cause))?),
            };
            let mut opened = envelope.as_ref().map(|envelope| self.open(envelope, &ticket));
            if let Some((Err(_), envelope)) = opened.as_ref().zip(envelope.as_ref()) {
                std::thread::sleep(LEAST_BETWEEN_SIGN_INS.saturating_sub(signed_in.elapsed()));
                (ticket, signed_in) = (client.sign_in()?, Instant::now());
                opened = Some(self.open(envelope, &ticket));
            }
            match opened {
                Some(Ok(Some(job))) => self.pass_on(Heard::Job(job)),
                Some(Err(cause)) => tracing::warn!("a job is dropped: {cause}"),
                _ => {}
            }
            // A request has failed over meanwhile.
            if client.ticket().is_some_and(|now| now.address.to_string() != self.last_master) {
                return Err(ticket.failed(WireError::Closed));
            }
        }
    }

    /// Gives `None` for what is no job, and for a replay.
    fn open(
        &mut self,
        envelope: &Value,
        Ticket { session, .. }: &Ticket,
    ) -> hostctl_wire::Result<Option<Job>> {
        let signer = self.client.settings.plain.sign_pub_messages.then_some(&session.master);
        let fields = open_job(envelope, &session.grant.publish_key, signer)?;
        if let Some(serial) = fields.get("serial").and_then(Value::as_int) {
            let key = session.grant.publish_key.text();
            if key == self.serial.0 && serial <= self.serial.1 {
                tracing::warn!("a job is dropped, since it is older than the last");
                return Ok(None);
            }
            self.serial = (key, serial);
        }
        Ok(Job::published(fields))
    }
}
