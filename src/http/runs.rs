//! `/v1/runs`.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::IntoResponse;
use utoipa::openapi::{RefOr, Required};
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};
use utoipa_axum::routes;

use super::App;
use super::auth::Caller;
use super::body::JsonBody;
use super::extract::{IdempotencyKey, NoQuery, Path, Query};
use crate::api::page::Page;
use crate::api::run::{RunAnswer, RunChange, RunEvents, RunListing, RunRequest};
use crate::service::Failure;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(with_optional_body(routes!(begin_run)))
        .routes(routes!(list_runs))
        .routes(routes!(get_run, change_run, delete_run))
        .routes(routes!(report_events))
}

/// `request_body = Option<…>` would also allow null.
fn with_optional_body(mut route: UtoipaMethodRouter<App>) -> UtoipaMethodRouter<App> {
    for operation in route.1.paths.values_mut().filter_map(|item| item.post.as_mut()) {
        if let Some(RefOr::T(body)) = &mut operation.request_body {
            body.required = Some(Required::False);
        }
    }
    route
}

/// Start a run of a planned workflow
///
/// The service executes nothing: the driver that starts a run reports its events. The body may be empty.
#[utoipa::path(post, path = "/v1/workflows/{id}/runs", tag = "Runs", params(("id" = String, Path), IdempotencyKey),
    request_body = RunRequest,
    responses((status = CREATED, description = "The run", body = RunAnswer, headers(("Location" = String)))))]
async fn begin_run(
    Caller(service): Caller,
    Path(id): Path<String>,
    _: NoQuery,
    IdempotencyKey { key }: IdempotencyKey,
    JsonBody(body): JsonBody,
) -> Result<impl IntoResponse, Failure> {
    let run = service.begin_run(id, body, key).await?;
    Ok((StatusCode::CREATED, [(LOCATION, format!("/v1/runs/{}", run.id))], Json(run)))
}

/// List the runs
#[utoipa::path(get, path = "/v1/runs", tag = "Runs", params(RunListing),
    responses((status = OK, description = "Newest first", body = Page<RunAnswer>)))]
async fn list_runs(
    Caller(service): Caller,
    Query(listing): Query<RunListing>,
) -> Result<Json<Page<RunAnswer>>, Failure> {
    service.runs(listing).await.map(Json)
}

/// Inspect a run
#[utoipa::path(get, path = "/v1/runs/{id}", tag = "Runs", params(("id" = String, Path)),
    responses((status = OK, description = "The run, with its tasks", body = RunAnswer)))]
async fn get_run(Caller(service): Caller, Path(id): Path<String>, _: NoQuery) -> Result<Json<RunAnswer>, Failure> {
    service.run(&id).await.map(Json)
}

/// Pause, resume or cancel a run, or set its breakpoints
#[utoipa::path(patch, path = "/v1/runs/{id}", tag = "Runs", params(("id" = String, Path)), request_body = RunChange,
    responses((status = OK, description = "The run, with its tasks", body = RunAnswer)))]
async fn change_run(
    Caller(service): Caller,
    Path(id): Path<String>,
    _: NoQuery,
    JsonBody(body): JsonBody,
) -> Result<Json<RunAnswer>, Failure> {
    service.change_run(&id, &body).await.map(Json)
}

/// Delete a run
///
/// The observations that it made stay.
#[utoipa::path(delete, path = "/v1/runs/{id}", tag = "Runs", params(("id" = String, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_run(Caller(service): Caller, Path(id): Path<String>, _: NoQuery) -> Result<StatusCode, Failure> {
    service.delete_run(&id).await.map(|()| StatusCode::NO_CONTENT)
}

/// Report what has happened in a run
///
/// A finished task becomes an observation. The answer tells the driver whether to go on.
#[utoipa::path(post, path = "/v1/runs/{id}/events", tag = "Runs", params(("id" = String, Path)),
    request_body = RunEvents, responses((status = OK, description = "The run, without its tasks", body = RunAnswer)))]
async fn report_events(
    Caller(service): Caller,
    Path(id): Path<String>,
    _: NoQuery,
    JsonBody(body): JsonBody,
) -> Result<Json<RunAnswer>, Failure> {
    service.report(&id, &body).await.map(Json)
}
