//! Receiving request bodies, in bounded memory and time.

use std::sync::Arc;
use std::time::Duration;

use axum::body::BodyDataStream;
use axum::extract::{FromRequest, Request};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::pace::Pace;
use super::{App, form};
use crate::refusal::Refusal;
use crate::service::{Failure, Spool, SpooledFiles};
use crate::units;

/// The JSON bodies in memory at one time may add up to this many of the largest.
const LARGEST_BODIES_HELD: u64 = 4;
const LEAST_HELD_BYTES: u64 = 256 << 20;

pub struct BodyLimits {
    json_bytes: u64,
    upload_bytes: u64,
    patience: Duration,
    /// One permit for each byte.
    memory: Arc<Semaphore>,
}

impl BodyLimits {
    pub fn new(json_bytes: u64, upload_bytes: u64, patience: Duration) -> Self {
        let held =
            json_bytes.saturating_mul(LARGEST_BODIES_HELD).clamp(LEAST_HELD_BYTES, Semaphore::MAX_PERMITS as u64);
        Self { json_bytes, upload_bytes, patience, memory: Arc::new(Semaphore::new(held as usize)) }
    }

    fn reserve(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Failure> {
        let reserved = Arc::clone(&self.memory).try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX));
        reserved.map_err(|_| Failure::busy("the memory for requests"))
    }

    pub async fn spool(&self, request: Request) -> Result<Spool, Failure> {
        if is_form(&request) {
            let message = "send the file itself as the body, not a form: with curl, -T FILE in place of -F";
            return Err(Refusal::unreadable("unreadable_body", message).into());
        }
        let mut spool = Spool::new(request.uri().query().unwrap_or_default()).map_err(Failure::storage)?;
        let mut chunks = Chunks::of(request, self.upload_bytes, self.patience)?;
        while let Some(chunk) = chunks.next().await? {
            spool.write(&chunk).await.map_err(Failure::storage)?;
        }
        spool.finished().await.map_err(Failure::storage)
    }

    /// The files of a form, or else the body as one file of this `name`.
    pub async fn spool_files(&self, request: Request, name: String) -> Result<SpooledFiles, Failure> {
        if is_form(&request) {
            return form::spool(request, self.upload_bytes, Pace::new(self.patience)).await;
        }
        let spool = self.spool(request).await?;
        Ok(SpooledFiles { files: vec![(name, 0..spool.length())], spool })
    }
}

fn is_form(request: &Request) -> bool {
    request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"))
}

/// A whole body, whatever its `Content-Type`, and not yet parsed: that is work for the pool.
pub struct JsonBody(pub Bytes);

struct HeldBody {
    bytes: Vec<u8>,
    memory: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for HeldBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl FromRequest<App> for JsonBody {
    type Rejection = Failure;

    async fn from_request(request: Request, App { bodies, .. }: &App) -> Result<Self, Failure> {
        let mut chunks = Chunks::of(request, bodies.json_bytes, bodies.patience)?;
        let mut held = HeldBody { bytes: Vec::new(), memory: bodies.reserve(0)? };
        while let Some(chunk) = chunks.next().await? {
            held.memory.merge(bodies.reserve(chunk.len())?);
            held.bytes.extend_from_slice(&chunk);
        }
        Ok(Self(Bytes::from_owner(held)))
    }
}

struct Chunks {
    stream: BodyDataStream,
    received: u64,
    limit: u64,
    pace: Pace,
}

impl Chunks {
    fn of(request: Request, limit: u64, patience: Duration) -> Result<Self, Refusal> {
        let announced = request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        check_length(announced.unwrap_or(0), limit)?;
        Ok(Self { stream: request.into_body().into_data_stream(), received: 0, limit, pace: Pace::new(patience) })
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        let chunk = self.pace.wait(self.stream.next()).await?.transpose().map_err(|_| {
            Refusal::unreadable("unreadable_body", format!("the body was cut off after {} bytes", self.received))
        })?;
        let length = chunk.as_ref().map_or(0, Bytes::len);
        self.pace.received(length);
        self.received += length as u64;
        check_length(self.received, self.limit)?;
        Ok(chunk)
    }
}

fn check_length(length: u64, limit: u64) -> Result<(), Refusal> {
    if length > limit { Err(over_limit(limit)) } else { Ok(()) }
}

pub(super) fn over_limit(limit: u64) -> Refusal {
    let message = format!("the body is over this server's limit of {}", units::Bytes(limit as f64));
    Refusal::too_large("body_too_large", message)
}
