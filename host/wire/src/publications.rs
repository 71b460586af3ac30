//! The connection on which a master sends jobs to a minion.

use hostctl_value::{Map, Value, map};
use tokio::time::timeout;

use crate::frames::{self, GREETING_2_SIZE};
use crate::link::MESSAGE_TIME;
use crate::msgpack::{MAX_CLEAR_VALUES, bytes_in, bytes_of, pack, unpack};
use crate::{Link, Result, Session, Transport, WireError};

const PUB: u8 = 1;
const SUB: u8 = 2;
const NO_TOPIC: &[&[u8]] = &[];

/// Who a subscriber says that it is.
pub enum Claim {
    /// ZeroMQ's identity, which anyone can give.
    Named(String),
    /// `{id, tok}`, sealed with the minion's publish key.
    Sealed(Vec<u8>),
}

/// The master's end of a connection to `publish_port`.
pub struct Publisher {
    link: Link,
    transport: Transport,
    /// The topic that a minion with `zmq_filtering` needs before each job. Others choke on one.
    topic: Option<Vec<u8>>,
}

impl Publisher {
    /// Greets a subscriber, in whichever transport it speaks.
    pub async fn accept(link: Link) -> Result<(Publisher, Claim)> {
        timeout(MESSAGE_TIME, Publisher::greet(link)).await.map_err(|_| WireError::Slow)?
    }

    async fn greet(mut link: Link) -> Result<(Publisher, Claim)> {
        let transport = link.detect().await?;
        if transport == Transport::Tcp {
            let sealed = bytes_in(&link.body_and_head().await?.0, "load")?.to_vec();
            return Ok((Publisher { link, transport, topic: None }, Claim::Sealed(sealed)));
        }
        link.greet(&frames::greeting_2(PUB, ""), GREETING_2_SIZE).await?;
        let id = String::from_utf8(link.frames().await?.0).map_err(|_| WireError::Field("id"))?;
        let topic = match &link.frames().await?.0[..] {
            [1] => None,
            [1, topic @ ..] => Some(topic.to_vec()),
            _ => return Err(WireError::Malformed("it is no subscription")),
        };
        Ok((Publisher { link, transport, topic }, Claim::Named(id)))
    }

    /// Sends what [`seal_job`](crate::seal_job) made.
    pub async fn send(&mut self, job: &[u8]) -> Result<()> {
        match self.transport {
            Transport::ZeroMq => {
                self.link.write(&frames::message(self.topic.as_slice(), job)).await
            }
            Transport::Tcp => {
                self.link.write_body(Map::new().into(), Value::Bytes(job.into())).await
            }
        }
    }

    /// Waits until the subscriber leaves, and drops whatever it sends. The future may be dropped.
    pub async fn closed(&mut self) {
        match self.transport {
            Transport::ZeroMq => while self.link.frames().await.is_ok() {},
            Transport::Tcp => while self.link.body_and_head().await.is_ok() {},
        }
    }
}

/// The minion's end of a connection to `publish_port`.
pub struct Subscriber(Link, Transport);

impl Subscriber {
    pub async fn connect(
        mut link: Link,
        transport: Transport,
        session: &Session,
    ) -> Result<Subscriber> {
        if transport == Transport::Tcp {
            let claim = map! { "id" => &session.id, "tok" => Value::Bytes(session.token.clone()) };
            let load = Value::Bytes(session.grant.publish_key.seal("", &claim.into()));
            let body = map! { "enc" => "aes", "load" => load, "version" => 3 };
            link.write_body(Map::new().into(), body.into()).await?;
        } else {
            link.greet(&frames::greeting_2(SUB, &session.id), GREETING_2_SIZE).await?;
            // The publisher's identity, which is empty.
            link.frames().await?;
            link.write(&frames::message(NO_TOPIC, &[1])).await?;
        }
        Ok(Subscriber(link, transport))
    }

    /// Waits for the next job, which [`open_job`](crate::open_job) reads.
    pub async fn next(&mut self) -> Result<Value> {
        let packed = match self.1 {
            Transport::ZeroMq => self.0.frames().await?.0,
            Transport::Tcp => {
                let (body, _) = self.0.body_and_head().await?;
                bytes_of(&body).map_or_else(|| pack(&body), <[u8]>::to_vec)
            }
        };
        unpack(&packed, MAX_CLEAR_VALUES)
    }
}
