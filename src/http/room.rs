//! A bound on the bytes that are held for clients: their bodies until they are read, or their answers until they read.

use std::sync::Arc;

use axum::body::{self, Body, HttpBody};
use axum::response::Response;
use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::service::Failure;

const LARGEST_BODIES_HELD: u64 = 4;
const LEAST_BYTES: u64 = 256 << 20;
/// A smaller answer goes into the socket's buffers at once.
const SMALL_ANSWER_BYTES: u64 = 64 << 10;

pub struct Room {
    /// One permit for each byte.
    free: Arc<Semaphore>,
    size: u64,
    name: &'static str,
}

/// Bytes that take room until they are dropped.
pub struct Held<T> {
    pub bytes: T,
    pub room: OwnedSemaphorePermit,
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Held<T> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

impl Room {
    pub fn new(name: &'static str, largest_body: u64) -> Self {
        let size = largest_body.saturating_mul(LARGEST_BODIES_HELD).clamp(LEAST_BYTES, Semaphore::MAX_PERMITS as u64);
        Self { free: Arc::new(Semaphore::new(size as usize)), size, name }
    }

    pub fn take(&self, bytes: u64) -> Result<OwnedSemaphorePermit, Failure> {
        let permits = bytes.min(self.size).try_into().unwrap_or(u32::MAX);
        Arc::clone(&self.free).try_acquire_many_owned(permits).map_err(|_| Failure::busy(self.name))
    }

    /// The same answer, which takes room until it is sent. Without room it is dropped, if it `can_be_asked_again`.
    pub async fn hold(&self, answer: Response, can_be_asked_again: bool) -> Result<Response, Failure> {
        let Some(length) = answer.size_hint().exact().filter(|length| *length > SMALL_ANSWER_BYTES) else {
            return Ok(answer);
        };
        let room = match self.take(length) {
            Err(_) if !can_be_asked_again => return Ok(answer),
            room => room?,
        };
        let (head, body) = answer.into_parts();
        let bytes = body::to_bytes(body, usize::MAX).await.map_err(Failure::internal)?;
        Ok(Response::from_parts(head, Body::from(Bytes::from_owner(Held { bytes, room }))))
    }
}
