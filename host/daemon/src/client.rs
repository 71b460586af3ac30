//! Signs in to a master, and asks it things. Each call blocks.

use std::net::{TcpStream, ToSocketAddrs};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hostctl_value::{Map, Value, map};
use hostctl_wire::msgpack::{bytes_in, text_in};
use hostctl_wire::{
    Admission, Grant, Link, PrivateKey, PublicKey, RequestClient, Session, SignIn, Subscriber,
    SymmetricKey, WireError, keep_alive, open_pillar,
};
use parking_lot::Mutex;
use tokio::runtime::Runtime;

use crate::settings::{Address, seconds};
use crate::{DaemonError, Result, Settings, keys};

/// The most bytes in one message from a master, which is Salt's own limit for TCP.
const MAX_MESSAGE: usize = 100 << 20;
/// The port that means "ask the master", since it is Salt's default.
const USUAL_PUBLISH_PORT: u16 = 4505;

/// A session, and the master that it is with. The resident part hands it to each job.
pub struct Ticket {
    pub address: Address,
    pub session: Session,
}

impl Ticket {
    pub fn pack(&self) -> Value {
        let Session { grant, master, token, .. } = &self.session;
        let fields = map! {
            "master" => self.address.to_string(), "key" => master.pem(), "token" => Value::Bytes(token.clone()),
            "publish" => grant.publish_key.text(), "session" => grant.session_key.text(),
        };
        fields.into()
    }

    /// Gives `None` if the config no longer names that master.
    pub fn unpack(settings: &Settings, packed: &Value) -> Option<Ticket> {
        let key = |field| SymmetricKey::from_text(bytes_in(packed, field).ok()?).ok();
        let name = text_in(packed, "master").ok()?;
        let session = Session {
            id: settings.id.clone(),
            grant: Grant {
                publish_port: 0,
                publish_key: key("publish")?,
                session_key: key("session")?,
            },
            master: PublicKey::from_pem(text_in(packed, "key").ok()?).ok()?,
            algorithms: settings.algorithms,
            token: bytes_in(packed, "token").ok()?.into(),
        };
        Some(Ticket {
            address: settings.masters.iter().find(|each| each.to_string() == name)?.clone(),
            session,
        })
    }

    pub fn failed(&self, cause: WireError) -> DaemonError {
        DaemonError::Unreachable { master: self.address.to_string(), cause }
    }
}

pub struct Client {
    pub settings: Arc<Settings>,
    /// The values of `autosign_grains`.
    pub offered_grains: Mutex<Map>,
    key: OnceLock<PrivateKey>,
    ticket: Mutex<Option<Arc<Ticket>>>,
    connection: Mutex<Option<(Address, RequestClient)>>,
    runtime: Runtime,
}

impl Client {
    pub fn new(settings: Arc<Settings>, ticket: Option<Ticket>) -> Result<Client> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (offered_grains, key, connection) = Default::default();
        Ok(Client {
            settings,
            offered_grains,
            key,
            ticket: Mutex::new(ticket.map(Arc::new)),
            connection,
            runtime,
        })
    }

    fn key(&self) -> Result<&PrivateKey> {
        match self.key.get() {
            Some(key) => Ok(key),
            None => keys::own(&self.settings).map(|key| self.key.get_or_init(|| key)),
        }
    }

    pub fn ticket(&self) -> Option<Arc<Ticket>> {
        self.ticket.lock().clone()
    }

    /// Waits for `work`, for at most this long.
    pub fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = hostctl_wire::Result<T>>,
    ) -> hostctl_wire::Result<T> {
        self.runtime.block_on(async {
            tokio::time::timeout(limit, work).await.map_err(|_| WireError::Slow)?
        })
    }

    fn link(&self, host: &str, port: u16) -> hostctl_wire::Result<Link> {
        let (limit, mut stream) =
            (seconds(self.settings.plain.auth_timeout.max(1)), Err(WireError::Closed));
        for address in (host, port).to_socket_addrs()? {
            stream = stream.or_else(|_| Ok(TcpStream::connect_timeout(&address, limit)?));
        }
        let (stream, _inside) = (stream?, self.runtime.enter());
        stream.set_nonblocking(true)?;
        let stream = tokio::net::TcpStream::from_std(stream)?;
        keep_alive(&stream);
        Ok(Link::new(stream, MAX_MESSAGE, None))
    }

    fn connect(&self, Address { host, port }: &Address) -> hostctl_wire::Result<RequestClient> {
        let greeting = RequestClient::connect(self.link(host, *port)?, self.settings.transport);
        self.within(seconds(self.settings.plain.auth_timeout.max(1)), greeting)
    }

    fn sign_in_at(&self, address: &Address) -> Result<Ticket> {
        let (settings, key, master) = (&self.settings, self.key()?, address.to_string());
        let mut request = SignIn::new(&settings.id, key.public());
        (request.algorithms, request.autosign_grains) =
            (settings.algorithms, self.offered_grains.lock().clone());
        let exchange = || {
            let limit = seconds(settings.plain.auth_timeout.max(1));
            let reply = self.within(limit, self.connect(address)?.ask(&request.envelope()))?;
            Ok((request.admission(&reply, key, None)?, reply))
        };
        match exchange()
            .map_err(|cause| DaemonError::Unreachable { master: master.clone(), cause })?
        {
            (Admission::Accepted(grant, masters_key), reply) => {
                keys::trust(settings, &master, &masters_key, &reply)?;
                let session = Session::new(&settings.id, key, grant, masters_key)?;
                Ok(Ticket {
                    address: address.clone(),
                    session: Session { algorithms: settings.algorithms, ..session },
                })
            }
            (Admission::Rejected, _) => Err(DaemonError::Rejected(master)),
            _ => Err(DaemonError::Pending(master)),
        }
    }

    /// Signs in to the first master that accepts this minion, starting with the last one that did.
    pub fn sign_in(&self) -> Result<Arc<Ticket>> {
        let (masters, last) = (&self.settings.masters, self.ticket());
        let start = last.and_then(|last| masters.iter().position(|each| *each == last.address));
        let mut failure = None;
        for address in masters.iter().cycle().skip(start.unwrap_or_default()).take(masters.len()) {
            match self.sign_in_at(address) {
                Ok(ticket) => return Ok(self.ticket.lock().insert(ticket.into()).clone()),
                Err(cause) => failure
                    .replace(cause)
                    .into_iter()
                    .for_each(|earlier| tracing::warn!("{earlier}")),
            }
        }
        Err(failure.unwrap_or(DaemonError::NoMaster))
    }

    pub fn subscribe(&self, ticket: &Ticket) -> Result<Subscriber> {
        let chosen =
            Some(self.settings.plain.publish_port).filter(|port| *port != USUAL_PUBLISH_PORT);
        let subscribe = || {
            let link = self
                .link(&ticket.address.host, chosen.unwrap_or(ticket.session.grant.publish_port))?;
            let limit = seconds(self.settings.plain.auth_timeout.max(1));
            self.within(limit, Subscriber::connect(link, self.settings.transport, &ticket.session))
        };
        subscribe().map_err(|cause| ticket.failed(cause))
    }

    /// Sends the same bytes on each try, so that a master can tell a repeat from a new request.
    fn exchange(&self, address: &Address, envelope: &Value) -> hostctl_wire::Result<Value> {
        let (plain, mut connection) = (&self.settings.plain, self.connection.lock());
        let mut once = || {
            let open = connection.take().filter(|(own, _)| own == address);
            let mut open = open.map_or_else(|| self.connect(address), |(_, open)| Ok(open))?;
            let reply = self.within(seconds(plain.request_channel_timeout), open.ask(envelope))?;
            *connection = Some((address.clone(), open));
            Ok(reply)
        };
        (1..plain.request_channel_tries.get()).fold(once(), |reply, _| reply.or_else(|_| once()))
    }

    fn request(
        &self,
        command: &str,
        fields: Map,
        open: impl Fn(&Session, &Value, &str) -> hostctl_wire::Result<Value>,
    ) -> Result<Value> {
        let ask = |ticket: &Ticket| {
            let (envelope, nonce) = ticket.session.envelope(command, fields.clone());
            open(&ticket.session, &self.exchange(&ticket.address, &envelope)?, &nonce)
        };
        let mut ticket = self.ticket().map_or_else(|| self.sign_in(), Ok)?;
        let mut answer = ask(&ticket);
        // A master that has started again has new keys, and one that is gone may have a successor.
        if matches!(
            answer,
            Err(WireError::SignInAgain | WireError::NotAuthentic | WireError::Io(_))
        ) {
            ticket = self.sign_in()?;
            answer = ask(&ticket);
        }
        answer.map_err(|cause| ticket.failed(cause))
    }

    pub fn ask(&self, command: &str, fields: Map) -> Result<Value> {
        self.request(command, fields, Session::open)
    }

    pub fn pillar(&self, fields: Map) -> Result<Map> {
        let key = self.key()?;
        let open = |session: &Session, reply: &Value, nonce: &str| {
            open_pillar(reply, nonce, &session.master, key, session.algorithms)
        };
        match self.request("_pillar", fields, open)? {
            Value::Map(pillar) => Ok(pillar),
            _ => Err(DaemonError::Answer("_pillar")),
        }
    }

    /// Sends one event, which has a `tag` and its `data`, or several under `events`.
    pub fn fire(&self, mut event: Map) -> Result<()> {
        event.or_insert("pretag", Value::Null);
        self.ask("_minion_event", event).map(drop)
    }
}
