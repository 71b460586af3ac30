//! Proves whose a request is, and answers it from a fixed list of commands.

mod files;
mod pillar;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use files::Download;
use hostctl_records::check_minion_id;
use hostctl_value::{Map, Value};
use hostctl_wire::msgpack::text_in;
use hostctl_wire::{BAD_LOAD, Envelope, Link, RequestServer, Sealed, WireError};
pub use pillar::compile_for;

use crate::error::invalid;
use crate::minion::Minion;
use crate::{Master, MasterError, Result};

/// How often the same request for pillar is answered again. A minion repeats one that is slow, and
/// only its private key opens the answer.
const PILLAR_REPEATS: usize = 3;
const NONCE_SIZE: usize = 32;

const READS: [&str; 13] = [
    "_dir_list",
    "_file_envs",
    "_file_find",
    "_file_hash",
    "_file_list",
    "_file_list_emptydirs",
    "_master_opts",
    "_master_tops",
    "_mine_get",
    "_pillar",
    "_serve_file",
    "_symlink_list",
    "pub_ret",
];
const WRITES: [&str; 7] = [
    "_mine",
    "_mine_delete",
    "_mine_flush",
    "_minion_event",
    "_return",
    "minion_pub",
    "minion_runner",
];

/// A request that is proven to be its minion's.
pub struct Request {
    pub minion: Arc<Minion>,
    pub load: Value,
    pub envelope: Sealed,
}

impl Request {
    /// What tells these very bytes from those of any other request.
    fn digest(&self) -> String {
        hex::encode(self.envelope.load.last_chunk::<16>().copied().unwrap_or_default())
    }
}

impl Master {
    pub(crate) async fn answer_requests(self: Arc<Self>, link: Link, peer: IpAddr) -> Result<()> {
        let (mut connection, mut download) = (RequestServer::accept(link).await?, None);
        loop {
            let (envelope, to) = connection.request().await?;
            // The future is large, and most connections are idle.
            let reply = Box::pin(self.reply(envelope, peer, &mut download)).await?;
            let size = reply
                .one_or_many()
                .iter()
                .chain(reply.get("pillar"))
                .filter_map(hostctl_wire::msgpack::bytes_of);
            let _lease = self
                .tenant()
                .byte_budget(&self.services.budget)
                .lease(size.map(<[u8]>::len).sum())?;
            connection.reply(to, reply).await?;
        }
    }

    /// The reply to one request. An error ends the connection, and the minion asks again later.
    async fn reply(
        self: &Arc<Self>,
        envelope: Value,
        peer: IpAddr,
        download: &mut Option<Download>,
    ) -> Result<Value> {
        let (start, read) = (Instant::now(), Envelope::read(&envelope)?);
        drop(envelope);
        let (command, reply) = match read {
            Envelope::SignIn(request) => ("_auth", self.sign_in(request, peer).await),
            Envelope::Sealed(sealed) => {
                let Some(request) = self.prove(sealed).await? else { return Ok(BAD_LOAD.into()) };
                let named = text_in(&request.load, "cmd")?;
                let command =
                    READS.into_iter().chain(WRITES).find(|each| *each == named).unwrap_or("other");
                let id = request.minion.id.clone();
                let reply = match self.answer(command, request, download).await {
                    // A minion takes any sealed reply for a success, but gives up after two of these.
                    Err(cause @ (MasterError::Invalid(_) | MasterError::Tree(_))) => {
                        self.warn(format_args!("{command} of '{id}' is refused: {cause}"));
                        Ok(BAD_LOAD.into())
                    }
                    other => other,
                };
                (command, reply)
            }
        };
        let is_answered = reply.as_ref().is_ok_and(|reply| reply.as_str() != Some(BAD_LOAD));
        self.services.observer.note_request(&self.name, command, is_answered, start.elapsed());
        reply
    }

    /// Opens a request. The minion is the one whose key it is under, whatever else it says.
    async fn prove(&self, envelope: Sealed) -> Result<Option<Request>> {
        check_minion_id(&envelope.id)?;
        let open = |minion: Arc<Minion>| match minion.grant.session_key.open("", &envelope.load) {
            Err(WireError::NotAuthentic) => None,
            opened => Some((minion, opened)),
        };
        let mut found = self.known(&envelope.id).and_then(open);
        if found.is_none() && self.records().is_shared() {
            // Another replica may have accepted the key just now.
            found = self.refresh(&envelope.id).await?.and_then(open);
        }
        let Some((minion, load)) = found else { return Ok(None) };
        let load = load?;
        if minion.verify(&load).is_err() {
            self.warn(format_args!("a request of '{}' has another id or token", minion.id));
            return Ok(None);
        }
        Ok(Some(Request { minion, load, envelope }))
    }

    async fn answer(
        self: &Arc<Self>,
        command: &str,
        request: Request,
        download: &mut Option<Download>,
    ) -> Result<Value> {
        let Request { minion, load, envelope } = &request;
        let nonce = Some(text_in(load, "nonce")?).filter(|nonce| nonce.len() == NONCE_SIZE);
        let nonce = nonce.ok_or(WireError::Field("nonce"))?;
        let time = load.get("ts").and_then(Value::as_int).ok_or(WireError::Field("ts"))?;
        let (skew, limit) =
            (time.abs_diff(jiff::Timestamp::now().as_second()), self.settings().request_server_ttl);
        if skew > limit.get().into() {
            return Err(invalid(format!(
                "its time is {skew} s from the server's, and request_server_ttl allows {limit}"
            )));
        }
        let repeats = if command == "_pillar" { PILLAR_REPEATS } else { 0 };
        if READS.contains(&command) && !minion.is_fresh(time, &envelope.load, repeats) {
            return Err(invalid("it is a replay"));
        }
        let answer = match command {
            "_pillar" => return self.pillar(request).await,
            "_master_opts" => self.master_opts().await?,
            "_master_tops" => self.tops(minion.clone()).await?,
            "_mine_get" => self.mine_for(minion, load).await?,
            "_serve_file" => self.file_piece(load.clone(), download).await?,
            "pub_ret" => self.returns_for(minion, load).await?,
            // A repeat must not run anything again, so it gets the answer of a refusal.
            "minion_pub" | "minion_runner"
                if !self.records().claim_request(&request.digest()).await? =>
            {
                Map::new().into()
            }
            "minion_pub" => self.publish_for(minion, load).await?,
            "minion_runner" => self.runner_for(minion, load).await?,
            // A job's own row takes only one return.
            "_return" if !matches!(text_in(load, "jid")?, "req" | "nocache") => {
                self.take_return(minion, text_in(load, "jid")?, load).await.map(|()| Value::Null)?
            }
            _ if READS.contains(&command) => self.about_files(load.clone()).await?,
            _ if WRITES.contains(&command) => self.write_once(command, &request).await?,
            _ => self.unsupported(minion, load)?,
        };
        Ok(Value::Bytes(minion.grant.session_key.seal(nonce, &answer)))
    }

    /// Carries out a change, unless any replica has had these very bytes before. A minion repeats a
    /// request whose answer is late, so a repeat gets the same answer.
    async fn write_once(&self, command: &str, request: &Request) -> Result<Value> {
        let (Request { minion, load, .. }, digest) = (request, request.digest());
        let (records, id) = (self.records(), &minion.id);
        let write = async || match command {
            "_return" => self.take_own_return(minion, load).await,
            "_minion_event" => self.take_events(id, load).await,
            "_mine_flush" => Ok(records.clear_mine(&self.name, id, None).await?),
            "_mine_delete" => self.delete_from_mine(id, text_in(load, "fun")?).await,
            _ => {
                let data =
                    load.get("data").and_then(Value::as_map).ok_or(WireError::Field("data"))?;
                self.update_mine(id, data, load.get("clear").is_some_and(Value::is_truthy)).await
            }
        };
        if records.claim_request(&digest).await?
            && let Err(cause) = write().await
        {
            records.release_request(&digest).await?;
            return Err(cause);
        }
        Ok(if command.starts_with("_mine") { true.into() } else { Value::Null })
    }

    fn unsupported(&self, minion: &Minion, load: &Value) -> Result<Value> {
        let command = text_in(load, "cmd")?;
        // Every minion of 3008 sends this, whether or not it manages any.
        if command == "_register_resources" && !load.get("resources").is_some_and(Value::is_truthy)
        {
            return Ok(true.into());
        }
        let shown = &command[..command.floor_char_boundary(64)];
        self.warn(format_args!("'{}' asked for {shown}, which is not supported", minion.id));
        Ok(if command == "_file_recv" { false.into() } else { Map::new().into() })
    }
}
