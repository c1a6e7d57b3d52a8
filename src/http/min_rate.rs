//! Fails a request body that arrives too slowly. Otherwise a client could keep its slot for ever, one byte at a time.
//!
//! The rate is checked when a chunk arrives. A body that stops altogether is left to tower-http's body timeout.

use std::error::Error;
use std::iter;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use axum::body::{Body, BodyDataStream};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use tower_http::timeout::TimeoutError;

use crate::api::problem::ProblemKind;
use crate::service::Failure;

const MIN_BYTES_PER_S: f64 = 8192.0;

pub struct MinRate {
    chunks: BodyDataStream,
    /// How far the client is behind the minimum rate. Only time spent waiting for it counts.
    lag: Duration,
    max_lag: Duration,
    waiting_since: Option<Instant>,
}

#[derive(Debug, thiserror::Error)]
#[error("the body stopped, or came slower than {MIN_BYTES_PER_S} bytes a second, for longer than the client timeout")]
struct TooSlow;

impl MinRate {
    pub fn new(body: Body, max_lag: Duration) -> Self {
        Self { chunks: body.into_data_stream(), lag: Duration::ZERO, max_lag, waiting_since: None }
    }
}

impl Stream for MinRate {
    type Item = Result<Bytes, axum::Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.waiting_since.get_or_insert_with(Instant::now);
        let chunk = ready!(self.chunks.poll_next_unpin(context));
        let lag = self.waiting_since.take().map_or(Duration::ZERO, |since| since.elapsed()) + self.lag;
        Poll::Ready(match chunk {
            Some(Ok(_)) if lag > self.max_lag => Some(Err(axum::Error::new(TooSlow))),
            Some(Ok(bytes)) => {
                self.lag = lag.saturating_sub(Duration::from_secs_f64(bytes.len() as f64 / MIN_BYTES_PER_S));
                Some(Ok(bytes))
            }
            end_or_error => end_or_error,
        })
    }
}

/// The 408 for an error in reading a body, if a slow client caused it.
pub fn as_timeout(error: &(dyn Error + 'static)) -> Option<Failure> {
    let mut causes = iter::successors(Some(error), |&error| error.source());
    let is_timeout = causes.any(|cause| cause.is::<TooSlow>() || cause.is::<TimeoutError>());
    is_timeout.then(|| Failure::new(ProblemKind::RequestTimeout, "request_timeout", TooSlow.to_string()))
}
