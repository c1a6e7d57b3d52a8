//! `/v1/sweeps`.

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use super::auth::Caller;
use super::body::JsonBody;
use super::extract::NoQuery;
use super::reply::JsonText;
use crate::api::sweep::{SweepAnswer, SweepRequest};
use crate::service::Failure;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(sweep))
}

/// Plan a workflow on clusters of several sizes
///
/// Each gets its time, core-hours and verdict. Nothing is stored.
#[utoipa::path(post, path = "/v1/sweeps", tag = "Workflows", request_body = SweepRequest,
    responses((status = OK, description = "A point for each cluster, and the cheapest", body = SweepAnswer)))]
async fn sweep(Caller(service): Caller, _: NoQuery, JsonBody(body): JsonBody) -> Result<JsonText, Failure> {
    service.sweep(body).await.map(JsonText)
}
