//! Receiving request bodies, in bounded memory and time.

use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use bytes::Bytes;
use futures_util::StreamExt;

use super::form::PlainFields;
use super::memory_budget::{Held, MemoryBudget};
use super::min_rate::{self, MinRate};
use super::{App, form};
use crate::service::{Failure, Spool, SpooledFiles};
use crate::types::refusal::Refusal;
use crate::types::{limits, units};

pub struct BodyLimits {
    json: SizeLimit,
    upload: SizeLimit,
    pub(super) client_timeout: Duration,
    requests: MemoryBudget,
    pub(super) answers: MemoryBudget,
}

#[derive(Clone, Copy)]
pub(super) struct SizeLimit {
    pub bytes: u64,
    setting: &'static str,
}

impl BodyLimits {
    pub fn new(json_bytes: u64, upload_bytes: u64, client_timeout: Duration) -> Self {
        Self {
            json: SizeLimit { bytes: json_bytes, setting: "json-bytes" },
            upload: SizeLimit { bytes: upload_bytes, setting: "upload-bytes" },
            client_timeout,
            requests: MemoryBudget::new("the memory for request bodies", json_bytes),
            answers: MemoryBudget::new("the memory for unsent answers", json_bytes),
        }
    }

    /// Spools the files of a form, or else the body as one file called `name`.
    pub(super) async fn spool_files(
        &self,
        request: Request,
        name: String,
        fields: PlainFields,
    ) -> Result<SpooledFiles, Failure> {
        if is_form(&request) {
            return form::spool(request, fields, self.upload, self.client_timeout).await;
        }
        let mut spool = Spool::new(request.uri().query().unwrap_or_default()).map_err(Failure::storage)?;
        let mut chunks = Chunks::of(request, self.upload, self.client_timeout)?;
        while let Some(chunk) = chunks.next().await? {
            spool.write(&chunk).await.map_err(Failure::storage)?;
        }
        let spool = spool.finished().await.map_err(Failure::storage)?;
        Ok(SpooledFiles { files: vec![(name, 0..spool.length())], spool })
    }
}

fn is_form(request: &Request) -> bool {
    request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"))
}

/// A whole body, whatever its `Content-Type`. It is parsed later, on the worker pool.
pub struct JsonBody(pub Bytes);

impl FromRequest<App> for JsonBody {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &App) -> Result<Self, Failure> {
        let bodies = &app.bodies;
        let mut chunks = Chunks::of(request, bodies.json, bodies.client_timeout)?;
        let mut held = Held { bytes: Vec::new(), permit: bodies.requests.take(0)? };
        while let Some(chunk) = chunks.next().await? {
            held.permit.merge(bodies.requests.take(chunk.len() as u64)?);
            held.bytes.extend_from_slice(&chunk);
        }
        Ok(Self(Bytes::from_owner(held)))
    }
}

struct Chunks {
    stream: MinRate,
    received: u64,
    limit: SizeLimit,
}

impl Chunks {
    fn of(request: Request, limit: SizeLimit, client_timeout: Duration) -> Result<Self, Refusal> {
        let announced = request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        limit.check(announced.unwrap_or(0))?;
        Ok(Self { stream: MinRate::new(request.into_body(), client_timeout), received: 0, limit })
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        let chunk = self.stream.next().await.transpose().map_err(|error| {
            let message = format!("the body was cut off after {} bytes", self.received);
            min_rate::as_timeout(&error).unwrap_or_else(|| Refusal::unreadable("unreadable_body", message).into())
        })?;
        let length = chunk.as_ref().map_or(0, Bytes::len);
        self.received += length as u64;
        self.limit.check(self.received)?;
        Ok(chunk)
    }
}

impl SizeLimit {
    fn check(self, length: u64) -> Result<(), Refusal> {
        if length > self.bytes { Err(self.refusal()) } else { Ok(()) }
    }

    pub fn refusal(self) -> Refusal {
        let limit = units::Bytes(self.bytes as f64);
        Refusal::too_large("body_too_large", limits::past("the body is too large", limit, self.setting))
    }
}
