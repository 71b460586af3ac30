//! One TCP connection, with bounds on what a peer can make it hold and for how long.

use std::io::ErrorKind;
use std::time::Duration;

use hostctl_value::{Map, Value, map};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};

use crate::frames::Decoder;
use crate::msgpack::{MAX_CLEAR_VALUES, pack, unpack};
use crate::{Result, WireError};

/// The time for a greeting, for a message from its first byte to its last, and for one write. A
/// minion gives up on a request after as long.
pub(crate) const MESSAGE_TIME: Duration = Duration::from_secs(60);

/// Salt's `transport` setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    ZeroMq,
    Tcp,
}

/// Is told how many bytes a connection holds, and says whether it may.
pub type Meter = Box<dyn FnMut(usize) -> bool + Send + Sync>;

/// Makes the kernel end a connection whose peer has gone without a word, after about six minutes.
pub fn keep_alive(stream: &TcpStream) {
    let probes = TcpKeepalive::new()
        .with_time(Duration::from_mins(5))
        .with_interval(Duration::from_secs(10));
    _ = SockRef::from(stream).set_tcp_keepalive(&probes);
}

/// A connection, with the bytes that it has read ahead.
pub struct Link {
    stream: TcpStream,
    decoder: Decoder,
    meter: Option<Meter>,
    /// When the message that has begun must be whole.
    deadline: Option<Instant>,
}

impl Link {
    /// Wraps a connection whose messages may have up to `limit` bytes.
    pub fn new(stream: TcpStream, limit: usize, meter: Option<Meter>) -> Link {
        _ = stream.set_nodelay(true);
        Link { stream, decoder: Decoder::new(limit), meter, deadline: None }
    }

    fn read_some(&mut self) -> Result<()> {
        let mut bytes = [0; 16 << 10];
        match self.stream.try_read(&mut bytes) {
            Ok(0) => return Err(WireError::Closed),
            Ok(count) => self.decoder.push(&bytes[..count]),
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => {}
            Err(cause) => return Err(cause.into()),
        }
        Ok(())
    }

    /// Reads until `take` gives something. If the future is dropped, no byte is lost.
    async fn read<T>(&mut self, take: impl Fn(&mut Decoder) -> Result<Option<T>>) -> Result<T> {
        loop {
            if let Some(taken) = take(&mut self.decoder)? {
                self.deadline = None;
                return Ok(taken);
            }
            let held = self.decoder.waiting().len();
            if self.meter.as_mut().is_some_and(|meter| !meter(held)) {
                return Err(WireError::Busy);
            }
            if held == 0 {
                self.stream.readable().await?;
            } else {
                let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + MESSAGE_TIME);
                timeout_at(deadline, self.stream.readable())
                    .await
                    .map_err(|_| WireError::Slow)??;
            }
            self.read_some()?;
            // A peer that never pauses must not keep this thread from the other connections.
            tokio::task::coop::consume_budget().await;
        }
    }

    /// Tells the transport by the first byte that the peer sends.
    pub(crate) async fn detect(&mut self) -> Result<Transport> {
        let first = self.read(|decoder| Ok(decoder.waiting().first().copied()));
        match timeout(MESSAGE_TIME, first).await.map_err(|_| WireError::Slow)?? {
            0xff => Ok(Transport::ZeroMq),
            0x82 => Ok(Transport::Tcp),
            _ => Err(WireError::Malformed("it is neither ZeroMQ nor Salt's TCP")),
        }
    }

    /// Sends ZeroMQ's greeting, and reads the peer's, which has `size` bytes.
    pub(crate) async fn greet(&mut self, own: &[u8], size: usize) -> Result<()> {
        self.write(own).await?;
        let theirs = timeout(MESSAGE_TIME, self.read(|decoder| Ok(decoder.take(size)))).await;
        match theirs.map_err(|_| WireError::Slow)??[..] {
            [0xff, _, _, _, _, _, _, _, _, 0x7f, ..] => Ok(()),
            _ => Err(WireError::Malformed("its greeting is not ZeroMQ's")),
        }
    }

    /// The last frame of a ZeroMQ message, and the frames before it.
    pub(crate) async fn frames(&mut self) -> Result<(Vec<u8>, Vec<Vec<u8>>)> {
        let mut parts = self.read(Decoder::message).await?;
        Ok((parts.pop().unwrap_or_default(), parts))
    }

    /// The body and the head of a message of Salt's TCP.
    pub(crate) async fn body_and_head(&mut self) -> Result<(Value, Value)> {
        let Value::Map(mut both) = unpack(&self.read(Decoder::packed).await?, MAX_CLEAR_VALUES)?
        else {
            return Err(WireError::Field("body"));
        };
        let head = both.remove("head").unwrap_or(Map::new().into());
        Ok((both.remove("body").ok_or(WireError::Field("body"))?, head))
    }

    pub(crate) async fn write_body(&mut self, head: Value, body: Value) -> Result<()> {
        self.write(&pack(&map! { "head" => head, "body" => body }.into())).await
    }

    pub(crate) async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(timeout(MESSAGE_TIME, self.stream.write_all(bytes))
            .await
            .map_err(|_| WireError::Slow)??)
    }
}
