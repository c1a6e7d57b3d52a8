//! `/v1/placements`.

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use super::auth::Caller;
use super::body::JsonBody;
use super::extract::NoQuery;
use super::reply::JsonText;
use crate::api::placement::PlacementRequest;
use crate::api::placement::answer::PlacementAnswer;
use crate::api::placement::scale::ScaleAnswer;
use crate::api::placement::simulate::SimulationAnswer;
use crate::service::Failure;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(place)).routes(routes!(scale)).routes(routes!(simulate))
}

/// Place the executors of Storm topologies, or re-plan those that run
#[utoipa::path(post, path = "/v1/placements", tag = "Placements", request_body = PlacementRequest,
    responses((status = OK, description = "The placement", body = PlacementAnswer)))]
async fn place(Caller(service): Caller, _: NoQuery, JsonBody(body): JsonBody) -> Result<JsonText, Failure> {
    service.place_topologies(body).await.map(JsonText)
}

/// Size Storm topologies for a rate or a latency, and place them
#[utoipa::path(post, path = "/v1/placements/scale", tag = "Placements",
    request_body(content = PlacementRequest, example = json!({
        "nodes": [{"id": "a", "slots": 4, "cpu": 800, "memory_mb": 8192}],
        "topologies": [{
            "name": "enrich",
            "components": [
                {"id": "events", "kind": "spout", "rate_per_s": 2000},
                {"id": "lookup", "kind": "bolt", "tasks": 32, "service_ms": 2}
            ],
            "streams": [{"from": "events", "to": "lookup"}]
        }],
        "limits": {"max_latency_ms": 5}
    })),
    responses((status = OK, description = "The new sizes, and their placement", body = ScaleAnswer)))]
async fn scale(Caller(service): Caller, _: NoQuery, JsonBody(body): JsonBody) -> Result<JsonText, Failure> {
    service.scale_topologies(body).await.map(JsonText)
}

/// Simulate a placement while rates change and nodes fail
#[utoipa::path(post, path = "/v1/placements/simulate", tag = "Placements",
    request_body(content = PlacementRequest, example = json!({
        "nodes": [{"id": "a", "slots": 4, "cpu": 800, "memory_mb": 8192, "recovery_seconds": 5}],
        "topologies": [{
            "name": "enrich",
            "components": [
                {"id": "events", "kind": "spout", "rate_per_s": 200},
                {"id": "lookup", "kind": "bolt", "service_ms": 2}
            ],
            "streams": [{"from": "events", "to": "lookup"}]
        }],
        "current": [
            {"topology": "enrich", "component": "events", "executor": 0, "node": "a", "slot": 0},
            {"topology": "enrich", "component": "lookup", "executor": 0, "node": "a", "slot": 0}
        ],
        "rates": [{"topology": "enrich", "component": "events", "at_seconds": 40, "rate_per_s": 600}],
        "failures": [{"node": "a", "at_seconds": 10}]
    })),
    responses((status = OK, description = "What became of each topology", body = SimulationAnswer)))]
async fn simulate(Caller(service): Caller, _: NoQuery, JsonBody(body): JsonBody) -> Result<JsonText, Failure> {
    service.simulate_topologies(body).await.map(JsonText)
}
