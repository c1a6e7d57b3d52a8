//! Bounds the memory held for clients: request bodies until they are parsed, and answers until they are sent.

use std::sync::Arc;

use axum::body::{self, Body, HttpBody};
use axum::response::Response;
use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::service::Failure;

const MAX_BODIES_HELD: u64 = 4;
const MIN_BYTES: u64 = 256 << 20;
/// A smaller answer goes into the socket's buffers at once.
const SMALL_ANSWER_BYTES: u64 = 64 << 10;

pub struct MemoryBudget {
    /// One permit for each byte.
    free: Arc<Semaphore>,
    size: u64,
    name: &'static str,
}

/// Bytes that count against the budget until they are dropped.
pub struct Held<T> {
    pub bytes: T,
    pub permit: OwnedSemaphorePermit,
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Held<T> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

impl MemoryBudget {
    pub fn new(name: &'static str, max_body_bytes: u64) -> Self {
        let size = max_body_bytes.saturating_mul(MAX_BODIES_HELD).clamp(MIN_BYTES, Semaphore::MAX_PERMITS as u64);
        Self { free: Arc::new(Semaphore::new(size as usize)), size, name }
    }

    pub fn take(&self, bytes: u64) -> Result<OwnedSemaphorePermit, Failure> {
        let permits = bytes.min(self.size).try_into().unwrap_or(u32::MAX);
        Arc::clone(&self.free).try_acquire_many_owned(permits).map_err(|_| Failure::busy(self.name))
    }

    /// Counts an answer against the budget until it is sent. If the budget is used up, a repeatable request gets 429.
    pub async fn hold(&self, answer: Response, is_repeatable: bool) -> Result<Response, Failure> {
        let Some(length) = answer.size_hint().exact().filter(|length| *length > SMALL_ANSWER_BYTES) else {
            return Ok(answer);
        };
        let permit = match self.take(length) {
            Err(_) if !is_repeatable => return Ok(answer),
            permit => permit?,
        };
        let (head, body) = answer.into_parts();
        let bytes = body::to_bytes(body, usize::MAX).await.map_err(Failure::internal)?;
        Ok(Response::from_parts(head, Body::from(Bytes::from_owner(Held { bytes, permit }))))
    }
}
