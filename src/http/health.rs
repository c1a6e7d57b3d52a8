//! Liveness and readiness probes. Neither waits for the worker pool.

use std::sync::atomic::Ordering;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use crate::api::problem::ProblemKind;
use crate::service::Failure;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(health)).routes(routes!(readiness))
}

#[derive(Serialize, ToSchema)]
struct Health {
    #[schema(example = "ok")]
    status: &'static str,
    /// The server's version.
    #[schema(example = "1.2.3")]
    version: &'static str,
}

const HEALTHY: Health = Health { status: "ok", version: env!("CARGO_PKG_VERSION") };

/// Check that the server is alive
#[utoipa::path(get, path = "/healthz", tag = "Health", responses((status = OK, description = "Alive", body = Health)))]
async fn health() -> Json<Health> {
    Json(HEALTHY)
}

/// Check that the server is ready
///
/// It is ready while the database answers, until it is told to stop. Otherwise the status is 503.
#[utoipa::path(get, path = "/readyz", tag = "Health", responses((status = OK, description = "Ready", body = Health)))]
async fn readiness(State(app): State<App>) -> Result<Json<Health>, Failure> {
    if app.draining.load(Ordering::Relaxed) {
        return Err(Failure::new(ProblemKind::Unavailable, "draining", "the server is shutting down"));
    }
    app.service.check_storage().await?;
    Ok(Json(HEALTHY))
}
