//! Routes, extractors, problem responses and the OpenAPI document. Handlers decide nothing.

mod body;
mod clusters;
mod estimates;
mod extract;
mod form;
mod guard;
mod health;
mod imports;
mod journal;
mod linger;
mod metrics;
mod openapi;
mod pace;
mod placements;
mod reply;
mod runs;
mod server;
mod sweeps;
mod tables;
mod ui;
mod workflows;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::header::{HeaderValue, X_CONTENT_TYPE_OPTIONS};
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;

pub use body::BodyLimits;
pub use guard::Guard;
pub use metrics::Metrics;
pub use server::{ConnectionLimits, serve};

use crate::refusal::Refusal;
use crate::service::{Failure, Service};

#[derive(Clone, axum::extract::FromRef)]
pub struct App {
    pub service: Arc<Service>,
    pub bodies: Arc<BodyLimits>,
    pub metrics: Arc<Metrics>,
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
        .merge(metrics::routes())
        .split_for_parts();
    let paths: Vec<String> = document.paths.paths.keys().cloned().collect();
    let metrics = Arc::clone(&app.metrics);
    // From the innermost layer to the outermost.
    routes
        .merge(openapi::routes(document))
        .merge(ui::routes())
        .fallback(move |uri: Uri| async move { no_route(&uri, &paths) })
        .method_not_allowed_fallback(wrong_method)
        .with_state(app)
        .layer(from_fn_with_state(Arc::new(guard), guard::check))
        .layer(from_fn(shield))
        .layer(from_fn_with_state(metrics, journal::keep))
}

/// Sees to it that every client gets an answer, even from a handler that panics, and takes it for what it is.
async fn shield(request: Request, next: Next) -> Response {
    let answered = AssertUnwindSafe(next.run(linger::lingering(request))).catch_unwind().await;
    let mut response = answered.unwrap_or_else(|_| Failure::internal("a handler panicked").into_response());
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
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
