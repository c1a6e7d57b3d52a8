//! Receiving request bodies, in bounded memory and time.

use std::time::Duration;

use axum::body::BodyDataStream;
use axum::extract::{FromRequest, Request};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use bytes::Bytes;
use futures_util::StreamExt;

use super::form::PlainFields;
use super::pace::Pace;
use super::room::{Held, Room};
use super::{App, form};
use crate::refusal::Refusal;
use crate::service::{Failure, Spool, SpooledFiles};
use crate::{limits, units};

pub struct BodyLimits {
    json: SizeLimit,
    upload: SizeLimit,
    patience: Duration,
    requests: Room,
    pub(super) answers: Room,
}

#[derive(Clone, Copy)]
pub(super) struct SizeLimit {
    pub bytes: u64,
    setting: &'static str,
}

impl BodyLimits {
    pub fn new(json_bytes: u64, upload_bytes: u64, patience: Duration) -> Self {
        Self {
            json: SizeLimit { bytes: json_bytes, setting: "json-bytes" },
            upload: SizeLimit { bytes: upload_bytes, setting: "upload-bytes" },
            patience,
            requests: Room::new("the memory for requests", json_bytes),
            answers: Room::new("the memory for answers", json_bytes),
        }
    }

    /// The files of a form, or else the body as one file of this `name`.
    pub(super) async fn spool_files(
        &self,
        request: Request,
        name: String,
        fields: PlainFields,
    ) -> Result<SpooledFiles, Failure> {
        if is_form(&request) {
            return form::spool(request, fields, self.upload, Pace::new(self.patience)).await;
        }
        let mut spool = Spool::new(request.uri().query().unwrap_or_default()).map_err(Failure::storage)?;
        let mut chunks = Chunks::of(request, self.upload, self.patience)?;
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

/// A whole body, whatever its `Content-Type`, and not yet parsed: that is work for the pool.
pub struct JsonBody(pub Bytes);

impl FromRequest<App> for JsonBody {
    type Rejection = Failure;

    async fn from_request(request: Request, App { bodies, .. }: &App) -> Result<Self, Failure> {
        let mut chunks = Chunks::of(request, bodies.json, bodies.patience)?;
        let mut held = Held { bytes: Vec::new(), room: bodies.requests.take(0)? };
        while let Some(chunk) = chunks.next().await? {
            held.room.merge(bodies.requests.take(chunk.len() as u64)?);
            held.bytes.extend_from_slice(&chunk);
        }
        Ok(Self(Bytes::from_owner(held)))
    }
}

struct Chunks {
    stream: BodyDataStream,
    received: u64,
    limit: SizeLimit,
    pace: Pace,
}

impl Chunks {
    fn of(request: Request, limit: SizeLimit, patience: Duration) -> Result<Self, Refusal> {
        let announced = request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        limit.check(announced.unwrap_or(0))?;
        Ok(Self { stream: request.into_body().into_data_stream(), received: 0, limit, pace: Pace::new(patience) })
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        let chunk = self.pace.wait(self.stream.next()).await?.transpose().map_err(|_| {
            Refusal::unreadable("unreadable_body", format!("the body was cut off after {} bytes", self.received))
        })?;
        let length = chunk.as_ref().map_or(0, Bytes::len);
        self.pace.received(length);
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
