//! `/v1/estimates`.

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use super::auth::Caller;
use super::body::JsonBody;
use super::extract::NoQuery;
use super::reply::JsonText;
use crate::api::estimate::{MlEstimateAnswer, MlEstimateRequest, SqlEstimateAnswer, SqlEstimateRequest};
use crate::service::Failure;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(estimate_sql)).routes(routes!(estimate_ml))
}

/// Estimate the rows and the time of a Spark SQL statement
#[utoipa::path(post, path = "/v1/estimates/sql", tag = "Estimates", request_body = SqlEstimateRequest,
    responses((status = OK, description = "The estimate", body = SqlEstimateAnswer)))]
async fn estimate_sql(Caller(service): Caller, _: NoQuery, JsonBody(body): JsonBody) -> Result<JsonText, Failure> {
    service.estimate_sql(body).await.map(JsonText)
}

/// Estimate the time and the memory of an ML task, on scikit-learn and on Spark
#[utoipa::path(post, path = "/v1/estimates/ml", tag = "Estimates", request_body = MlEstimateRequest,
    responses((status = OK, description = "The estimate", body = MlEstimateAnswer)))]
async fn estimate_ml(Caller(service): Caller, _: NoQuery, JsonBody(body): JsonBody) -> Result<JsonText, Failure> {
    service.estimate_ml(body).await.map(JsonText)
}
