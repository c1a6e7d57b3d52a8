//! `/v1/placements`.

use std::sync::Arc;

use axum::extract::State;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use super::body::JsonBody;
use super::extract::NoQuery;
use super::reply::JsonText;
use crate::api::placement::PlacementRequest;
use crate::api::placement::answer::PlacementAnswer;
use crate::service::{Failure, Service};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(place))
}

/// Place the executors of Storm topologies, or re-plan those that run
#[utoipa::path(post, path = "/v1/placements", tag = "Placements", request_body = PlacementRequest,
    responses((status = OK, description = "The placement", body = PlacementAnswer)))]
async fn place(State(service): State<Arc<Service>>, _: NoQuery, JsonBody(body): JsonBody) -> Result<JsonText, Failure> {
    service.place(body).await.map(JsonText)
}
