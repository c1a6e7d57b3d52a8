//! The OpenAPI document, and the page that shows it. Routes and types describe themselves; this adds what all share.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use bytes::Bytes;
use utoipa::openapi::path::Parameter;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Header, OpenApi, Ref, RefOr, ResponseBuilder};
use utoipa::{OpenApi as _, PartialSchema, ToSchema};
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::reply::PROBLEM_JSON;
use super::{App, no_route};
use crate::api::json::Count;
use crate::api::problem::Problem;
use crate::service::Failure;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(license(name = "Apache-2.0", identifier = "Apache-2.0")),
    components(schemas(Problem)),
    tags(
        (name = "Workflows", description = "Tasks in; their order, time and memory out"),
        (name = "Estimates", description = "The cost of one query or one ML task"),
        (name = "Tables", description = "The statistics that estimates rest on"),
        (name = "Clusters", description = "The machines, and what they have learned from observed runs"),
        (name = "Runs", description = "A plan as a driver executes it"),
        (name = "Imports", description = "Files that you already have, as request bodies"),
        (name = "Placements", description = "Storm topologies: placing, sizing and simulating them"),
        (name = "Health", description = "For load balancers and orchestrators"),
    )
)]
struct Outline;

/// The document without its paths.
pub fn outline() -> OpenApi {
    Outline::openapi()
}

pub fn routes(document: OpenApi) -> Router<App> {
    let yaml = Bytes::from(completed(document).to_yaml().expect("the document has only text for keys"));
    // The page would otherwise send the document's address to a public validator.
    let config = Config::from("/openapi.yaml").use_base_layout().validator_url("none").default_models_expand_depth(0);
    Router::new()
        .route("/openapi.yaml", get(move || std::future::ready(([(CONTENT_TYPE, "application/yaml")], yaml))))
        .merge(Router::from(SwaggerUi::new("/docs").config(config)).route_layer(map_response(missing_file)))
}

async fn missing_file(uri: Uri, response: Response) -> Result<Response, Failure> {
    if response.status() == StatusCode::NOT_FOUND { Err(no_route(&uri, &[])) } else { Ok(response) }
}

/// Each status that a problem can have, and what it means.
const PROBLEMS: [(StatusCode, &str); 11] = [
    (StatusCode::BAD_REQUEST, "The request is unreadable"),
    (StatusCode::UNAUTHORIZED, "There is no token, or a wrong one"),
    (
        StatusCode::FORBIDDEN,
        "The token is read-only, or the `Origin`, the `Host` or the caller's address is not allowed",
    ),
    (StatusCode::NOT_FOUND, "There is no such route or resource"),
    (StatusCode::REQUEST_TIMEOUT, "The body came too slowly"),
    (StatusCode::PRECONDITION_FAILED, "What is stored is not as `If-Match` or `If-None-Match` expects"),
    (StatusCode::PAYLOAD_TOO_LARGE, "The request is past a limit"),
    (StatusCode::UNPROCESSABLE_ENTITY, "The request is readable, but wrong or impossible"),
    (StatusCode::TOO_MANY_REQUESTS, "The server is busy"),
    (StatusCode::INTERNAL_SERVER_ERROR, "A fault in dagcast"),
    (StatusCode::SERVICE_UNAVAILABLE, "The storage is failing, the deadline has passed, or the server is stopping"),
];

/// Gives every operation the problems that it can have, and those under `/v1` the token.
fn completed(mut document: OpenApi) -> OpenApi {
    let components = document.components.get_or_insert_default();
    components
        .responses
        .extend(PROBLEMS.map(|(status, meaning)| (name_of(status), problem(status, meaning).build().into())));
    components.add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let token_if_set = vec![SecurityRequirement::default(), SecurityRequirement::new("token", [""; 0])];
    for (path, item) in &mut document.paths.paths {
        let operations = [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete];
        for operation in operations.into_iter().flatten() {
            let has_body = operation.request_body.is_some();
            let is_conditional = operation.parameters.iter().flatten().any(is_if_match);
            for (status, _) in
                PROBLEMS.into_iter().filter(|(status, _)| can_have(*status, path, has_body, is_conditional))
            {
                let response = Ref::from_response_name(name_of(status));
                operation.responses.responses.insert(status.as_str().to_owned(), response.into());
            }
            operation.security = path.starts_with("/v1/").then(|| token_if_set.clone());
        }
    }
    document
}

fn is_if_match(parameter: &RefOr<Parameter>) -> bool {
    matches!(parameter, RefOr::T(parameter) if parameter.name == "If-Match")
}

fn can_have(status: StatusCode, path: &str, has_body: bool, is_conditional: bool) -> bool {
    match status {
        StatusCode::PRECONDITION_FAILED => is_conditional,
        StatusCode::INTERNAL_SERVER_ERROR | StatusCode::SERVICE_UNAVAILABLE => true,
        StatusCode::NOT_FOUND => path.contains('{'),
        StatusCode::REQUEST_TIMEOUT | StatusCode::PAYLOAD_TOO_LARGE => has_body,
        StatusCode::UNPROCESSABLE_ENTITY => has_body || path.starts_with("/v1/tables/"),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => !["/healthz", "/readyz"].contains(&path),
        _ => path.starts_with("/v1/"),
    }
}

fn name_of(status: StatusCode) -> String {
    format!("Problem{}", status.as_str())
}

fn problem(status: StatusCode, meaning: &str) -> ResponseBuilder {
    let content = Content::new(Some(Ref::from_schema_name(Problem::name())));
    let response = ResponseBuilder::new().description(meaning).content(PROBLEM_JSON, content);
    match status {
        StatusCode::UNAUTHORIZED => response.header("WWW-Authenticate", Header::new(String::schema())),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
            response.header("Retry-After", Header::new(Count::at_least(1)))
        }
        _ => response,
    }
}
