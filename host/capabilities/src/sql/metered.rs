//! A socket that stops at a size limit. PostgreSQL's driver buffers a whole message, whatever size
//! the server claims for it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// How much has been read for the current call.
#[derive(Clone)]
pub struct Meter {
    read: Arc<AtomicUsize>,
    limit: usize,
}

impl Meter {
    pub fn new(limit: usize) -> Meter {
        Meter { read: Arc::default(), limit }
    }

    pub fn restart(&self) {
        self.read.store(0, Ordering::Relaxed);
    }

    pub fn is_past_limit(&self) -> bool {
        self.read.load(Ordering::Relaxed) > self.limit
    }
}

pub struct Metered(pub Box<dyn Socket>, pub Meter);

impl AsyncRead for Metered {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        self.1.read.fetch_add(buffer.filled().len() - before, Ordering::Relaxed);
        Poll::Ready(if self.1.is_past_limit() {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            Ok(())
        })
    }
}

impl AsyncWrite for Metered {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
