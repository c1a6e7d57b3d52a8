//! Gives each request an id and a span, and logs one line when it is answered.

use std::time::Duration;

use axum::extract::Request;
use axum::http::header::{HeaderName, HeaderValue};
use axum::response::Response;
use tower_http::request_id::{MakeRequestId, RequestId};
use tracing::Span;

use super::reply::ProblemCode;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_REQUEST_ID_BYTES: usize = 128;

/// The library's `MakeRequestUuid` would make a system call for each request's random bytes.
#[derive(Clone)]
pub struct RandomUuid;

impl MakeRequestId for RandomUuid {
    fn make_request_id<B>(&mut self, _: &Request<B>) -> Option<RequestId> {
        let id = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
        HeaderValue::try_from(id.to_string()).ok().map(RequestId::new)
    }
}

/// Drops a client's own request id unless it is short and printable, since it goes into the log.
pub fn drop_unfit_id(request: &mut Request) {
    let is_fit = |id: &[u8]| (1..=MAX_REQUEST_ID_BYTES).contains(&id.len()) && id.iter().all(u8::is_ascii_graphic);
    if request.headers().get(REQUEST_ID).is_some_and(|id| !is_fit(id.as_bytes())) {
        request.headers_mut().remove(REQUEST_ID);
    }
}

/// The span leaves out the query string, which can hold a partition's value.
pub fn span(request: &Request) -> Span {
    let id = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok());
    let (method, path) = (request.method().as_str(), request.uri().path());
    match path {
        "/healthz" | "/readyz" | "/metrics" => tracing::debug_span!("request", id, method, path),
        _ => tracing::info_span!("request", id, method, path),
    }
}

pub fn log_response(response: &Response, latency: Duration, span: &Span) {
    let code = response.extensions().get::<ProblemCode>().map(|code| code.0.as_str());
    log(response.status().as_u16(), code, latency, span);
}

pub fn log(status: u16, code: Option<&str>, latency: Duration, span: &Span) {
    if !span.is_disabled() {
        span.in_scope(|| tracing::info!(status, code, seconds = latency.as_secs_f64(), "answered"));
    }
}
