//! Routes, extractors, problem responses and the OpenAPI document. Handlers decide nothing.

mod access_log;
mod auth;
mod body;
mod clusters;
mod comparisons;
mod drain_body;
mod estimates;
mod extract;
mod form;
mod health;
mod history;
mod imports;
mod memory_budget;
mod metrics;
mod middleware;
mod min_rate;
mod openapi;
mod optimizations;
mod placements;
mod reply;
mod runs;
mod server;
mod tables;
mod ui;
mod workflows;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use axum::Router;
use axum::http::{Method, Uri};
use utoipa_axum::router::OpenApiRouter;

pub use auth::Auth;
pub use body::BodyLimits;
pub use metrics::Metrics;
pub use server::{ConnectionLimits, serve};

use crate::api::problem::ProblemKind;
use crate::service::{Failure, Service};
use crate::types::refusal::Refusal;

/// One pointer, since the router clones its state several times for each request.
pub type App = Arc<AppState>;

pub struct AppState {
    pub service: Arc<Service>,
    /// Answers the read-only token.
    pub read_only_service: Arc<Service>,
    pub bodies: Arc<BodyLimits>,
    pub metrics: Arc<Metrics>,
    /// Set when the server has been told to stop.
    pub draining: Arc<AtomicBool>,
}

pub fn router(app: App, auth: Auth) -> Router {
    let (routes, document) = OpenApiRouter::with_openapi(openapi::outline())
        .merge(workflows::routes())
        .merge(optimizations::routes())
        .merge(comparisons::routes())
        .merge(estimates::routes())
        .merge(tables::routes())
        .merge(clusters::routes())
        .merge(runs::routes())
        .merge(history::routes())
        .merge(imports::routes())
        .merge(placements::routes())
        .merge(health::routes())
        .merge(metrics::routes())
        .split_for_parts();
    let paths: Vec<String> = document.paths.paths.keys().cloned().collect();
    let routes = routes
        .merge(openapi::routes(document))
        .merge(ui::routes())
        .fallback(move |uri: Uri| async move { no_route(&uri, &paths) })
        .method_not_allowed_fallback(wrong_method)
        .with_state(app.clone());
    middleware::wrap(routes, app, auth)
}

fn no_route(uri: &Uri, known: &[String]) -> Failure {
    let path = uri.path();
    let refusal = Refusal::wrong("unknown_route", format!("there is no route `{path}` (/docs lists them)"));
    Failure::not_found(refusal.suggesting(path, known))
}

/// The router adds the `Allow` header.
async fn wrong_method(method: Method, uri: Uri) -> Failure {
    let detail = format!("`{}` does not take {method}; the Allow header lists what it takes", uri.path());
    Failure::new(ProblemKind::MethodNotAllowed, "method_not_allowed", detail)
}
