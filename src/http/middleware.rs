//! The layers that every request passes through.

use std::any::Any;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT_ENCODING, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use tower_http::CompressionLevel;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use tower_http::compression::predicate::SizeAbove;
use tower_http::request_id::{PropagateRequestIdLayer, SetRequestIdLayer};
use tower_http::set_header::SetResponseHeaderLayer;
use tower_http::timeout::RequestBodyTimeoutLayer;
use tower_http::trace::TraceLayer;

use super::auth::{Auth, Caller, Role};
use super::{App, access_log, drain_body};
use crate::service::Failure;

/// A smaller answer fits in a few packets, and compressing it would cost more than planning it.
const MIN_COMPRESSED_BYTES: u64 = 32 << 10;

pub fn wrap(routes: Router, app: App, auth: Auth) -> Router {
    let trace = TraceLayer::new_for_http().make_span_with(access_log::span).on_response(access_log::log_response);
    let compression = CompressionLayer::new().quality(CompressionLevel::Fastest);
    let body_timeout = RequestBodyTimeoutLayer::new(app.bodies.client_timeout);
    // The first is the outermost. As one tuple, they are boxed once for each route.
    routes.layer((
        SetRequestIdLayer::x_request_id(access_log::RandomUuid),
        PropagateRequestIdLayer::x_request_id(),
        SetResponseHeaderLayer::overriding(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        compression.compress_when(SizeAbove::new(MIN_COMPRESSED_BYTES)),
        trace.on_request(()).on_body_chunk(()).on_eos(()).on_failure(()),
        from_fn_with_state(Arc::new((app, auth)), admit),
        CatchPanicLayer::custom(|_: Box<dyn Any + Send>| Failure::internal("a handler panicked").into_response()),
        body_timeout,
    ))
}

/// Drops the headers that the layers must not see.
pub fn clean_headers(request: &mut Request) {
    access_log::drop_unfit_id(request);
    // The compression layer answers 406 to a client that accepts none of its encodings, after the work is done.
    let accepted = request.headers().get(ACCEPT_ENCODING);
    if accepted.is_some_and(|accepted| !accepted.to_str().is_ok_and(|accepted| accepted.contains("gzip"))) {
        request.headers_mut().remove(ACCEPT_ENCODING);
    }
}

/// Authenticates a request and counts it in the metrics. It is answered even if the database hangs.
async fn admit(State(state): State<Arc<(App, Auth)>>, request: Request, next: Next) -> Response {
    let (app, auth) = &*state;
    let (timer, is_repeatable) = (app.metrics.start_request(&request), request.method().is_safe());
    let answer = async {
        let (mut head, body) = drain_body::on_drop(request).into_parts();
        if let Some(role) = auth.role(&mut head).await? {
            let service = match role {
                Role::Full => &app.service,
                Role::ReadOnly => &app.read_only_service,
            };
            head.extensions.insert(Caller(Arc::clone(service)));
        }
        tokio::select! {
            biased;
            answer = next.run(Request::from_parts(head, body)) => app.bodies.answers.hold(answer, is_repeatable).await,
            failure = app.service.until_storage_is_gone() => Err(failure),
        }
    };
    let response = answer.await.into_response();
    timer.finish(response.status());
    response
}
