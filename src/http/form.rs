//! Receiving several files as `multipart/form-data`.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::extract::multipart::MultipartError;
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::StatusCode;
use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::body::SizeLimit;
use super::min_rate::{self, MinRate};
use crate::service::{Failure, Spool, SpooledFiles};
use crate::types::refusal::Refusal;

const MAX_FILES: usize = 100_000;
const MAX_NAME_BYTES: usize = 2048;
/// The parser holds in memory whatever is not yet known to be a file's content.
const MAX_UNPARSED_BYTES: usize = 64 << 20;

/// What to do with a part that has no file name, as from `curl -F name=value`.
#[derive(Clone, Copy, PartialEq)]
pub enum PlainFields {
    ReadAsFiles,
    Refuse,
}

pub async fn spool(
    request: Request,
    fields: PlainFields,
    limit: SizeLimit,
    client_timeout: Duration,
) -> Result<SpooledFiles, Failure> {
    let mut spool = Spool::new(request.uri().query().unwrap_or_default()).map_err(Failure::storage)?;
    let unparsed = Arc::new(AtomicUsize::new(0));
    let mut request = request.map(|body| bounded(MinRate::new(body, client_timeout), Arc::clone(&unparsed)));
    DefaultBodyLimit::max(limit.bytes.try_into().unwrap_or(usize::MAX)).apply(&mut request);
    let mut form = Multipart::from_request(request, &()).await.map_err(|rejection| broken(&rejection.body_text()))?;
    let refused = |error: MultipartError| match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => limit.refusal().into(),
        _ => min_rate::as_timeout(&error).unwrap_or_else(|| broken(&error.body_text()).into()),
    };

    let mut files = Vec::new();
    while let Some(mut field) = form.next_field().await.map_err(refused)? {
        let (name, start) = (field.file_name().or(field.name()).unwrap_or_default().to_owned(), spool.length());
        if files.len() == MAX_FILES || name.len() > MAX_NAME_BYTES {
            let message = format!("a form has at most {MAX_FILES} files, with names of at most {MAX_NAME_BYTES} bytes");
            return Err(Refusal::too_large("body_too_large", message).into());
        }
        if fields == PlainFields::Refuse && field.file_name().is_none() {
            let message = format!("the form's part `{name}` is not a file; parameters go in the query string");
            return Err(Refusal::unreadable("unreadable_body", message).into());
        }
        while let Some(chunk) = field.chunk().await.map_err(refused)? {
            unparsed.fetch_sub(chunk.len(), Ordering::Relaxed);
            spool.write(&chunk).await.map_err(Failure::storage)?;
        }
        spool.end_file();
        files.push((name, start..spool.length()));
    }
    Ok(SpooledFiles { spool: spool.finished().await.map_err(Failure::storage)?, files })
}

/// Counts what arrives as `unparsed`, and fails when that is too much.
///
/// The stream yields before each chunk, because the parser buffers every ready chunk before it returns any. It also
/// yields before the end, or the parser may take a short form that arrives at once for a truncated one.
fn bounded(body: MinRate, unparsed: Arc<AtomicUsize>) -> Body {
    let pause = stream::once(tokio::task::yield_now()).filter_map(async |()| None);
    let chunks = body.then(move |chunk| {
        let length = chunk.as_ref().map_or(0, Bytes::len);
        let is_too_much = unparsed.fetch_add(length, Ordering::Relaxed) > MAX_UNPARSED_BYTES;
        async move {
            tokio::task::yield_now().await;
            if is_too_much { Err(axum::Error::new(io::Error::other("its boundary was not found"))) } else { chunk }
        }
    });
    Body::from_stream(chunks.chain(pause))
}

fn broken(cause: &str) -> Refusal {
    Refusal::unreadable("unreadable_body", format!("the form is broken or cut off: {cause}"))
}
