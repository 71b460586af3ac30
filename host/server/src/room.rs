//! Bounds the bytes of requests that wait, and of answers that are not yet sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Bytes;

use crate::refusal::Refused;

pub struct Room {
    pub size: usize,
    used: AtomicUsize,
    /// The one that this is a part of.
    outer: Option<Arc<Room>>,
}

/// Gives its bytes back when it is dropped.
pub struct Lease {
    room: Arc<Room>,
    bytes: usize,
    _outer: Option<Box<Lease>>,
}

struct Held(Vec<u8>, #[expect(dead_code, reason = "it only has to be dropped")] Lease);

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Room {
    pub fn new(size: usize, outer: Option<Arc<Room>>) -> Arc<Room> {
        Arc::new(Room { size, used: AtomicUsize::new(0), outer })
    }

    /// The last one in may overfill it, so that no answer is too large ever to be sent.
    pub fn lease(self: &Arc<Self>, bytes: usize) -> Result<Lease, Refused> {
        let outer = self.outer.as_ref().map(|outer| outer.lease(bytes)).transpose()?;
        let is_full = self.used.fetch_add(bytes, Ordering::Relaxed) >= self.size;
        let lease = Lease { room: self.clone(), bytes, _outer: outer.map(Box::new) };
        if is_full {
            return Err(Refused::busy(
                "too many bytes are waiting to be read or sent (serve.memory_mb)",
            ));
        }
        Ok(lease)
    }

    pub fn hold(self: &Arc<Self>, answer: Vec<u8>) -> Result<Bytes, Refused> {
        let lease = self.lease(answer.capacity())?;
        Ok(Bytes::from_owner(Held(answer, lease)))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.room.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
