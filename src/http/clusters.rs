//! `/v1/clusters`.

use axum::Json;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use super::auth::Caller;
use super::body::JsonBody;
use super::extract::{IdempotencyKey, NoQuery, Path, PreconditionHeaders, Query};
use crate::api::cluster::ClusterBody;
use crate::api::observation::{Accuracy, ObservationsRequest};
use crate::api::page::{Page, Paging};
use crate::api::stored::{Learned, StoredObservation};
use crate::service::{Failure, Precondition, Versioned};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_clusters))
        .routes(routes!(get_cluster, put_cluster, delete_cluster))
        .routes(routes!(list_observations, add_observations, delete_observations))
        .routes(routes!(get_observation, delete_observation))
        .routes(routes!(get_accuracy))
}

/// List the clusters
#[utoipa::path(get, path = "/v1/clusters", tag = "Clusters", params(Paging),
    responses((status = OK, description = "By name", body = Page<ClusterBody>)))]
async fn list_clusters(
    Caller(service): Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<ClusterBody>>, Failure> {
    service.clusters(&paging).await.map(Json)
}

/// Read a cluster
///
/// Every field has the value that estimates use, after the defaults and `spark_conf`.
#[utoipa::path(get, path = "/v1/clusters/{name}", tag = "Clusters", params(("name" = String, Path, example = "default")),
    responses((status = OK, description = "The cluster", body = ClusterBody, headers(("ETag" = String)))))]
async fn get_cluster(
    Caller(service): Caller,
    Path(name): Path<String>,
    _: NoQuery,
) -> Result<Versioned<Json<ClusterBody>>, Failure> {
    Ok(service.cluster(&name).await?.map(Json))
}

/// Describe a cluster
///
/// A cluster that exists keeps what it has learned.
#[utoipa::path(put, path = "/v1/clusters/{name}", tag = "Clusters",
    params(("name" = String, Path, example = "default"), PreconditionHeaders), request_body = ClusterBody,
    responses((status = OK, description = "The cluster", body = ClusterBody, headers(("ETag" = String)))))]
async fn put_cluster(
    Caller(service): Caller,
    Path(name): Path<String>,
    _: NoQuery,
    expected: Precondition,
    JsonBody(body): JsonBody,
) -> Result<Versioned<Json<ClusterBody>>, Failure> {
    Ok(service.put_cluster(name, body, expected).await?.map(Json))
}

/// Delete a cluster and its observations
///
/// `default` always exists, so it returns to the defaults instead.
#[utoipa::path(delete, path = "/v1/clusters/{name}", tag = "Clusters",
    params(("name" = String, Path, example = "default"), PreconditionHeaders),
    responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_cluster(
    Caller(service): Caller,
    Path(name): Path<String>,
    _: NoQuery,
    expected: Precondition,
) -> Result<StatusCode, Failure> {
    service.delete_cluster(&name, &expected).await.map(|()| StatusCode::NO_CONTENT)
}

/// Teach a cluster from observed runs
///
/// The answer comes once its models have learned. If one observation is refused, none is stored. ML runs also teach
/// the other clusters.
#[utoipa::path(post, path = "/v1/clusters/{name}/observations", tag = "Clusters",
    params(("name" = String, Path, example = "default"), IdempotencyKey),
    request_body = ObservationsRequest, responses((status = OK, description = "Learned", body = Learned)))]
async fn add_observations(
    Caller(service): Caller,
    Path(name): Path<String>,
    _: NoQuery,
    IdempotencyKey { key }: IdempotencyKey,
    JsonBody(body): JsonBody,
) -> Result<Json<Learned>, Failure> {
    service.observe(name, body, key).await.map(Json)
}

/// List a cluster's observations
#[utoipa::path(get, path = "/v1/clusters/{name}/observations", tag = "Clusters",
    params(("name" = String, Path, example = "default"), Paging),
    responses((status = OK, description = "Newest first", body = Page<StoredObservation>)))]
async fn list_observations(
    Caller(service): Caller,
    Path(name): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<StoredObservation>>, Failure> {
    service.observations(&name, &paging).await.map(Json)
}

/// Make a cluster forget all its observations
#[utoipa::path(delete, path = "/v1/clusters/{name}/observations", tag = "Clusters",
    params(("name" = String, Path, example = "default")), responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_observations(
    Caller(service): Caller,
    Path(name): Path<String>,
    _: NoQuery,
) -> Result<StatusCode, Failure> {
    service.delete_observations(&name, None).await.map(|()| StatusCode::NO_CONTENT)
}

/// Read an observation
#[utoipa::path(get, path = "/v1/clusters/{name}/observations/{id}", tag = "Clusters",
    params(("name" = String, Path, example = "default"), ("id" = String, Path)),
    responses((status = OK, description = "The observation", body = StoredObservation)))]
async fn get_observation(
    Caller(service): Caller,
    Path((name, id)): Path<(String, String)>,
    _: NoQuery,
) -> Result<Json<StoredObservation>, Failure> {
    service.observation(&name, &id).await.map(Json)
}

/// Make a cluster forget one observation
#[utoipa::path(delete, path = "/v1/clusters/{name}/observations/{id}", tag = "Clusters",
    params(("name" = String, Path, example = "default"), ("id" = String, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_observation(
    Caller(service): Caller,
    Path((name, id)): Path<(String, String)>,
    _: NoQuery,
) -> Result<StatusCode, Failure> {
    service.delete_observations(&name, Some(&id)).await.map(|()| StatusCode::NO_CONTENT)
}

/// Report how well a cluster's times are predicted
///
/// Errors are |actual − predicted| / actual, formula (12) of Xu et al. 2021, each measured on a run that the model
/// had not learned from.
#[utoipa::path(get, path = "/v1/clusters/{name}/accuracy", tag = "Clusters",
    params(("name" = String, Path, example = "default")),
    responses((status = OK, description = "For each kind of observation", body = Accuracy)))]
async fn get_accuracy(
    Caller(service): Caller,
    Path(name): Path<String>,
    _: NoQuery,
) -> Result<Json<Accuracy>, Failure> {
    service.accuracy(name).await.map(Json)
}
