//! `/v1/workflows`.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use super::auth::Caller;
use super::body::JsonBody;
use super::extract::{IdempotencyKey, NoQuery, Path, Query};
use super::reply::JsonText;
use crate::api::page::Page;
use crate::api::problem::Problem;
use crate::api::stored::{DryRun, StoredWorkflow, SubmitParameters, WorkflowEntry, WorkflowListing, WorkflowStatus};
use crate::api::workflow::WorkflowRequest;
use crate::service::Failure;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(submit_workflow, list_workflows))
        .routes(routes!(get_workflow, delete_workflow))
        .routes(routes!(get_workflow_request))
}

/// Plan a workflow
///
/// The workflow is checked, stored and planned on a worker. If that takes more than a moment, the answer is 202, and
/// `Location` is where to ask until the status is `planned` or `failed`.
#[utoipa::path(post, path = "/v1/workflows", tag = "Workflows", params(SubmitParameters, IdempotencyKey),
    request_body = WorkflowRequest,
    responses(
        (status = OK, description = "The plan of a dry run", body = DryRun),
        (status = CREATED, description = "Stored and finished", body = StoredWorkflow, headers(("Location" = String))),
        (status = ACCEPTED, description = "Stored and queued", body = WorkflowEntry, headers(("Location" = String))),
    ))]
async fn submit_workflow(
    Caller(service): Caller,
    Query(SubmitParameters { dry_run }): Query<SubmitParameters>,
    IdempotencyKey { key }: IdempotencyKey,
    JsonBody(body): JsonBody,
) -> Result<Response, Failure> {
    if dry_run {
        return Ok(JsonText(service.dry_run(body).await?).into_response());
    }
    let workflow = service.submit(body, key).await?;
    let status = match workflow.entry.status {
        WorkflowStatus::Queued | WorkflowStatus::Running => StatusCode::ACCEPTED,
        WorkflowStatus::Planned | WorkflowStatus::Failed => StatusCode::CREATED,
    };
    let location = format!("/v1/workflows/{}", workflow.entry.id);
    Ok((status, [(LOCATION, location)], JsonText(workflow.into_json())).into_response())
}

/// List the stored workflows
#[utoipa::path(get, path = "/v1/workflows", tag = "Workflows", params(WorkflowListing),
    responses((status = OK, description = "Newest first", body = Page<WorkflowEntry>)))]
async fn list_workflows(
    Caller(service): Caller,
    Query(listing): Query<WorkflowListing>,
) -> Result<Json<Page<WorkflowEntry>>, Failure> {
    service.workflows(listing).await.map(Json)
}

/// Read a workflow's status and plan
#[utoipa::path(get, path = "/v1/workflows/{id}", tag = "Workflows", params(("id" = String, Path)),
    responses((status = OK, description = "The workflow", body = StoredWorkflow)))]
async fn get_workflow(Caller(service): Caller, Path(id): Path<String>, _: NoQuery) -> Result<JsonText, Failure> {
    Ok(JsonText(service.workflow(&id).await?.into_json()))
}

/// Read a workflow as it was submitted
///
/// Keys, passwords and tokens in it are masked. The read-only token sees no literals.
#[utoipa::path(get, path = "/v1/workflows/{id}/request", tag = "Workflows", params(("id" = String, Path)),
    responses((status = OK, description = "The request", body = WorkflowRequest)))]
async fn get_workflow_request(
    Caller(service): Caller,
    Path(id): Path<String>,
    _: NoQuery,
) -> Result<JsonText, Failure> {
    service.workflow_request(&id).await.map(JsonText)
}

/// Delete a workflow
///
/// Its runs go with it, so it is refused while one of them has not ended. If it is still being planned, that
/// stops.
#[utoipa::path(delete, path = "/v1/workflows/{id}", tag = "Workflows", params(("id" = String, Path)),
    responses((status = NO_CONTENT, description = "Deleted"),
        (status = CONFLICT, description = "A run has not ended", body = Problem, content_type = "application/problem+json")))]
async fn delete_workflow(Caller(service): Caller, Path(id): Path<String>, _: NoQuery) -> Result<StatusCode, Failure> {
    service.delete_workflow(&id).await.map(|()| StatusCode::NO_CONTENT)
}
