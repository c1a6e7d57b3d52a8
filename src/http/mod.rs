//! Routes, extractors, problem responses and the OpenAPI document. Handlers decide nothing.

mod body;
mod clusters;
mod estimates;
mod extract;
mod form;
mod guard;
mod health;
mod imports;
mod openapi;
mod placements;
mod reply;
mod runs;
mod sweeps;
mod tables;
mod ui;
mod workflows;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{MatchedPath, Request};
use axum::http::header::{HeaderName, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Router, middleware};
use tokio_util::sync::CancellationToken;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer};
use tower_http::set_header::SetResponseHeaderLayer;
use tower_http::trace::TraceLayer;
use tracing::Span;
use utoipa_axum::router::OpenApiRouter;

pub use body::BodyLimits;
pub use guard::Guard;

use crate::refusal::Refusal;
use crate::service::{Failure, Service};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const LONGEST_REQUEST_ID: usize = 128;

#[derive(Clone, axum::extract::FromRef)]
pub struct App {
    pub service: Arc<Service>,
    pub bodies: Arc<BodyLimits>,
    /// Set when the server has been told to stop.
    pub draining: CancellationToken,
}

pub fn router(app: App, guard: Guard) -> Router {
    let (routes, document) = OpenApiRouter::with_openapi(openapi::outline())
        .merge(workflows::routes())
        .merge(sweeps::routes())
        .merge(estimates::routes())
        .merge(tables::routes())
        .merge(clusters::routes())
        .merge(runs::routes())
        .merge(imports::routes())
        .merge(placements::routes())
        .merge(health::routes())
        .split_for_parts();
    let paths: Vec<String> = document.paths.paths.keys().cloned().collect();
    let trace = TraceLayer::new_for_http().make_span_with(span).on_request(()).on_response(log).on_failure(());
    // From the innermost layer to the outermost.
    routes
        .merge(openapi::routes(document))
        .merge(ui::routes())
        .fallback(move |uri: Uri| async move { no_route(&uri, &paths) })
        .method_not_allowed_fallback(wrong_method)
        .with_state(app)
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::check))
        .layer(CatchPanicLayer::custom(|_| Failure::internal("a handler panicked").into_response()))
        .layer(middleware::map_request(body::linger))
        .layer(SetResponseHeaderLayer::overriding(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")))
        .layer(trace)
        .layer(PropagateRequestIdLayer::new(REQUEST_ID))
        .layer(SetRequestIdLayer::new(REQUEST_ID, MakeRequestUuid))
        .layer(middleware::map_request(drop_unfit_request_id))
}

fn no_route(uri: &Uri, known: &[String]) -> Failure {
    let path = uri.path();
    let refusal = Refusal::wrong("unknown_route", format!("there is no route `{path}` (/docs lists them)"));
    Failure::not_found(refusal.suggesting(path, known))
}

/// The router adds the `Allow` header.
async fn wrong_method(method: Method, uri: Uri) -> Failure {
    let detail = format!("`{}` does not take {method}; the Allow header lists what it takes", uri.path());
    Failure::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
}

/// A client's own id is kept only if it is fit for a log.
async fn drop_unfit_request_id(mut request: Request) -> Request {
    let is_fit = |id: &[u8]| (1..=LONGEST_REQUEST_ID).contains(&id.len()) && id.iter().all(u8::is_ascii_graphic);
    if request.headers().get(REQUEST_ID).is_some_and(|id| !is_fit(id.as_bytes())) {
        request.headers_mut().remove(REQUEST_ID);
    }
    request
}

/// Without the query string, which can hold a partition's value.
fn span(request: &Request) -> Span {
    let id = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok());
    let (method, path) = (request.method().as_str(), request.uri().path());
    match request.extensions().get::<MatchedPath>().map(MatchedPath::as_str) {
        Some("/healthz" | "/readyz") => tracing::debug_span!("request", id, method, path),
        _ => tracing::info_span!("request", id, method, path),
    }
}

fn log(response: &Response, latency: Duration, span: &Span) {
    if !span.is_disabled() {
        let code = response.extensions().get::<reply::ProblemCode>().map(|code| code.0.as_str());
        tracing::info!(status = response.status().as_u16(), code, seconds = latency.as_secs_f64(), "answered");
    }
}
