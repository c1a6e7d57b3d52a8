//! Routes, extractors, problem responses and the OpenAPI document. Handlers decide nothing.

mod auth;
mod body;
mod clusters;
mod estimates;
mod extract;
mod form;
mod health;
mod imports;
mod journal;
mod linger;
mod metrics;
mod openapi;
mod pace;
mod placements;
mod reply;
mod room;
mod runs;
mod server;
mod sweeps;
mod tables;
mod ui;
mod workflows;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{HeaderValue, X_CONTENT_TYPE_OPTIONS};
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use tracing::Instrument;
use utoipa_axum::router::OpenApiRouter;

pub use auth::Auth;
pub use body::BodyLimits;
pub use metrics::Metrics;
pub use server::{ConnectionLimits, serve};

use self::auth::{Caller, Role};
use self::journal::Entry;
use crate::refusal::Refusal;
use crate::service::{Failure, Service};

#[derive(Clone)]
pub struct App {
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
    let reception = Arc::new(Reception { auth, app: app.clone() });
    routes
        .merge(openapi::routes(document))
        .merge(ui::routes())
        .fallback(move |uri: Uri| async move { no_route(&uri, &paths) })
        .method_not_allowed_fallback(wrong_method)
        .with_state(app)
        .layer(from_fn_with_state(reception, receive))
}

struct Reception {
    auth: Auth,
    app: App,
}

/// What every request passes through. Its client gets an answer even if the handler panics, or the store hangs.
async fn receive(State(reception): State<Arc<Reception>>, request: Request, next: Next) -> Response {
    let Reception { auth, app } = &*reception;
    let (entry, is_safe) = (Entry::begin(&request, &app.metrics), request.method().is_safe());
    let answer = async {
        let (mut head, body) = linger::lingering(request).into_parts();
        if let Some(role) = auth.role(&mut head).await? {
            let service = match role {
                Role::Full => &app.service,
                Role::ReadOnly => &app.read_only_service,
            };
            head.extensions.insert(Caller(Arc::clone(service)));
        }
        let request = Request::from_parts(head, body);
        tokio::select! {
            biased;
            answer = next.run(request) => app.bodies.answers.hold(answer, is_safe).await,
            failure = app.service.until_storage_is_gone() => Err(failure),
        }
    };
    let answered = AssertUnwindSafe(answer).catch_unwind().instrument(entry.span.clone()).await;
    let mut response = answered.unwrap_or_else(|_| Err(Failure::internal("a handler panicked"))).into_response();
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    entry.close(response)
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
