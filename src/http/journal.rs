//! What is kept of every request: its id, a line in the log, and its share of the metrics.

use std::mem;
use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::http::Method;
use axum::http::header::{HeaderName, HeaderValue};
use axum::response::Response;
use tracing::Span;

use super::Metrics;
use super::reply::ProblemCode;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const LONGEST_REQUEST_ID: usize = 128;
/// What proxies write for a request whose client left before the answer.
const CLIENT_GONE: u16 = 499;

/// Written when dropped, which is also how a request ends if its client hangs up.
pub struct Entry<'a> {
    pub span: Span,
    metrics: &'a Metrics,
    id: String,
    method: Method,
    route: Option<MatchedPath>,
    began: Instant,
    status: u16,
    code: Option<ProblemCode>,
}

impl<'a> Entry<'a> {
    pub fn begin(request: &Request, metrics: &'a Metrics) -> Self {
        let (id, route) = (request_id(request), request.extensions().get::<MatchedPath>().cloned());
        // Without the query string, which can hold a partition's value.
        let (method, path) = (request.method().clone(), request.uri().path());
        let span = match path {
            "/healthz" | "/readyz" | "/metrics" => tracing::debug_span!("request", id, method = method.as_str(), path),
            _ => tracing::info_span!("request", id, method = method.as_str(), path),
        };
        Self { span, metrics, id, method, route, began: Instant::now(), status: CLIENT_GONE, code: None }
    }

    pub fn close(mut self, mut response: Response) -> Response {
        self.status = response.status().as_u16();
        self.code = response.extensions_mut().remove();
        response.headers_mut().extend(HeaderValue::try_from(mem::take(&mut self.id)).map(|id| (REQUEST_ID, id)));
        response
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        let time = self.began.elapsed();
        self.metrics.count(&self.method, self.route.as_ref().map(MatchedPath::as_str), self.status, time);
        if !self.span.is_disabled() {
            let code = self.code.as_ref().map(|code| code.0.as_str());
            self.span.in_scope(|| tracing::info!(status = self.status, code, seconds = time.as_secs_f64(), "answered"));
        }
    }
}

/// A client's own id is kept only if it is fit for a log.
fn request_id(request: &Request) -> String {
    let is_fit = |id: &&str| (1..=LONGEST_REQUEST_ID).contains(&id.len()) && id.bytes().all(|it| it.is_ascii_graphic());
    let given = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok()).filter(is_fit);
    // `Uuid`'s own constructors would ask the kernel for each request's random bytes.
    given.map_or_else(|| uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string(), str::to_owned)
}
