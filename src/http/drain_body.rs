//! Reads and discards the rest of a body whose request was refused early.
//!
//! Most clients send all of a body before they read. If the server stopped listening, they would report a broken pipe,
//! and never see the 401, 413 or 429 that explains it.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::Request;
use axum::http::header::EXPECT;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};

/// How long the rest of a refused body is waited for.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(30);

pub fn on_drop(request: Request) -> Request {
    if request.body().is_end_stream() {
        return request;
    }
    let is_being_sent = !request.headers().contains_key(EXPECT);
    request.map(|body| Body::from_stream(DrainOnDrop { rest: Some(body.into_data_stream()), is_being_sent }))
}

struct DrainOnDrop {
    rest: Option<BodyDataStream>,
    /// A client that expects `100 Continue` sends nothing until the body is first asked for.
    is_being_sent: bool,
}

impl Stream for DrainOnDrop {
    type Item = Result<Bytes, axum::Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.is_being_sent = true;
        let Some(rest) = &mut self.rest else { return Poll::Ready(None) };
        let chunk = ready!(rest.poll_next_unpin(context));
        if !matches!(chunk, Some(Ok(_))) {
            self.rest = None;
        }
        Poll::Ready(chunk)
    }
}

impl Drop for DrainOnDrop {
    fn drop(&mut self) {
        if let Some(mut rest) = self.rest.take().filter(|_| self.is_being_sent) {
            tokio::spawn(tokio::time::timeout(
                DRAIN_TIMEOUT,
                async move { while let Some(Ok(_)) = rest.next().await {} },
            ));
        }
    }
}
