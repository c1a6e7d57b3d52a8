//! The web UI: the built files of `web/`, which the binary carries.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, REFERRER_POLICY};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use rust_embed::Embed;
use xxhash_rust::xxh3::xxh3_64;

use super::App;
use crate::service::Failure;

#[derive(Embed)]
#[folder = "web/dist"]
struct Files;

/// The page loads only its own files and calls only this server. No string can become markup, a script or a style.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

pub fn routes() -> Router<App> {
    Files::iter().fold(Router::new(), |router, name| {
        let path = if name == "index.html" { "/".to_owned() } else { format!("/{name}") };
        router.route(&path, get(async move |headers: HeaderMap| serve(&name, &headers)))
    })
}

/// A file keeps its name from one version to the next, so the browser asks each time whether it has changed.
fn serve(name: &str, request: &HeaderMap) -> Result<Response, Failure> {
    // A debug build reads them from the disk.
    let file = Files::get(name).ok_or_else(|| Failure::internal(format!("web/dist/{name} is gone")))?;
    let tag = format!("\"{:x}\"", xxh3_64(&file.metadata.sha256_hash()));
    let kind = file.metadata.mimetype();
    let headers = [
        (CONTENT_TYPE, if kind.starts_with("text/") { format!("{kind}; charset=utf-8") } else { kind.to_owned() }),
        (CONTENT_SECURITY_POLICY, POLICY.to_owned()),
        (REFERRER_POLICY, "no-referrer".to_owned()),
        (CACHE_CONTROL, "no-cache".to_owned()),
        (ETAG, tag.clone()),
    ];
    let is_known = request.get(IF_NONE_MATCH).and_then(|tags| tags.to_str().ok()).is_some_and(|it| it.contains(&tag));
    Ok(if is_known {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, file.data).into_response()
    })
}
