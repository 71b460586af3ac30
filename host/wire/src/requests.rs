//! The connection on which a minion asks and its master answers.

use hostctl_value::{Value, map};

use crate::frames::{self, GREETING_3_SIZE};
use crate::msgpack::{MAX_CLEAR_VALUES, pack, unpack};
use crate::{Link, Result, Transport};

/// The master's end of a connection to `ret_port`.
pub struct RequestServer(Link, Transport);

/// What pairs a reply with its request.
pub enum ReplyTo {
    Frames(Vec<Vec<u8>>),
    Head(Value),
}

impl RequestServer {
    /// Greets a minion, in whichever transport it speaks.
    pub async fn accept(mut link: Link) -> Result<RequestServer> {
        let transport = link.detect().await?;
        if transport == Transport::ZeroMq {
            link.greet(&frames::greeting_3("ROUTER"), GREETING_3_SIZE).await?;
        }
        Ok(RequestServer(link, transport))
    }

    /// Waits for the next request.
    pub async fn request(&mut self) -> Result<(Value, ReplyTo)> {
        if self.1 == Transport::Tcp {
            return self.0.body_and_head().await.map(|(body, head)| (body, ReplyTo::Head(head)));
        }
        let (body, before) = self.0.frames().await?;
        Ok((unpack(&body, MAX_CLEAR_VALUES)?, ReplyTo::Frames(before)))
    }

    pub async fn reply(&mut self, to: ReplyTo, reply: Value) -> Result<()> {
        match to {
            ReplyTo::Frames(before) => self.0.write(&frames::message(&before, &pack(&reply))).await,
            ReplyTo::Head(head) => self.0.write_body(head, reply).await,
        }
    }
}

/// The minion's end of a connection to `ret_port`.
pub struct RequestClient {
    link: Link,
    transport: Transport,
    sent: i64,
}

impl RequestClient {
    pub async fn connect(mut link: Link, transport: Transport) -> Result<RequestClient> {
        if transport == Transport::ZeroMq {
            link.greet(&frames::greeting_3("REQ"), GREETING_3_SIZE).await?;
        }
        Ok(RequestClient { link, transport, sent: 0 })
    }

    /// Sends an envelope, and waits for the reply. After an error the connection is of no use.
    pub async fn ask(&mut self, envelope: &Value) -> Result<Value> {
        self.sent += 1;
        if self.transport == Transport::Tcp {
            self.link.write_body(map! { "mid" => self.sent }.into(), envelope.clone()).await?;
            return Ok(self.link.body_and_head().await?.0);
        }
        self.link.write(&frames::message(&[b""], &pack(envelope))).await?;
        unpack(&self.link.frames().await?.0, MAX_CLEAR_VALUES)
    }
}
