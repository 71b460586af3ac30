//! Bounds the bytes of requests that wait, and of answers that are not yet sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::TenantError;

/// A bound on the bytes that are held at once.
pub struct ByteBudget {
    pub size: usize,
    used: AtomicUsize,
    /// The budget that this one is a part of.
    outer: Option<Arc<ByteBudget>>,
}

/// A share of a budget, which gives its bytes back when it is dropped.
pub struct Lease {
    budget: Arc<ByteBudget>,
    bytes: usize,
    _outer: Option<Box<Lease>>,
}

/// An answer, which counts against a budget until it is dropped.
pub struct LeasedAnswer(Vec<u8>, #[expect(dead_code, reason = "it only has to be dropped")] Lease);

impl AsRef<[u8]> for LeasedAnswer {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl ByteBudget {
    pub fn new(size: usize, outer: Option<Arc<ByteBudget>>) -> Arc<ByteBudget> {
        Arc::new(ByteBudget { size, used: AtomicUsize::new(0), outer })
    }

    /// Takes `bytes` of the budget, unless it is full. The last lease may overfill it, so that no
    /// answer is too large ever to be sent.
    pub fn lease(self: &Arc<Self>, bytes: usize) -> Result<Lease, TenantError> {
        let outer = self.outer.as_ref().map(|outer| outer.lease(bytes)).transpose()?;
        let is_full = self.used.fetch_add(bytes, Ordering::Relaxed) >= self.size;
        let lease = Lease { budget: self.clone(), bytes, _outer: outer.map(Box::new) };
        if is_full {
            return Err(TenantError::Busy(
                "too many bytes are waiting to be read or sent (serve.memory_mb)".into(),
            ));
        }
        Ok(lease)
    }

    /// Counts an answer against the budget until it is dropped.
    pub fn hold(self: &Arc<Self>, answer: Vec<u8>) -> Result<LeasedAnswer, TenantError> {
        let lease = self.lease(answer.capacity())?;
        Ok(LeasedAnswer(answer, lease))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
