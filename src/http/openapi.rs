//! The OpenAPI document, and the page that shows it. Routes and types describe themselves; this adds what all share.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use bytes::Bytes;
use utoipa::OpenApi as _;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::reply::PROBLEM_JSON;
use super::{App, no_route};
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

/// Gives every operation its problem responses, and those under `/v1` the token.
fn completed(mut document: OpenApi) -> OpenApi {
    let problem = ResponseBuilder::new()
        .description(
            "400 unreadable; 401 no token, or a wrong one; 403 a foreign `Origin` or `Host`; 404; 413 too large; \
             422 readable, but wrong or impossible; 429 full, with `Retry-After`; 503 not now",
        )
        .content(PROBLEM_JSON, Content::new(Some(Ref::from_schema_name("Problem"))));
    let components = document.components.get_or_insert_default();
    components.responses.insert("Problem".to_owned(), problem.build().into());
    components.add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let token_if_set = vec![SecurityRequirement::default(), SecurityRequirement::new("token", [""; 0])];
    for (path, item) in &mut document.paths.paths {
        let operations = [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete];
        for operation in operations.into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), Ref::from_response_name("Problem").into());
            operation.security = path.starts_with("/v1/").then(|| token_if_set.clone());
        }
    }
    document
}
