//! The web UI.

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;

use super::App;

pub fn routes() -> Router<App> {
    Router::new().route("/", get(async || Redirect::temporary("/docs/")))
}
