//! Turns the service's answers and failures into responses.

use axum::http::header::{CONTENT_TYPE, ETAG, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};

use crate::api::json;
use crate::service::{Failure, Versioned};

pub const PROBLEM_JSON: &str = "application/problem+json";

/// An answer that is already JSON.
pub struct JsonText(pub String);

impl IntoResponse for JsonText {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, "application/json")], self.0).into_response()
    }
}

impl<T: IntoResponse> IntoResponse for Versioned<T> {
    fn into_response(self) -> Response {
        ([(ETAG, format!("\"{}\"", self.version))], self.value).into_response()
    }
}

/// A problem's code, for the access log. The detail stays out of the log, since it may quote users' data.
#[derive(Clone)]
pub struct ProblemCode(pub String);

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let (is_transient, Self(problem)) = (self.is_transient(), self);
        let status = StatusCode::from_u16(problem.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, [(CONTENT_TYPE, PROBLEM_JSON)], json::write(&problem)).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if is_transient {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(1));
        }
        response.extensions_mut().insert(ProblemCode(problem.code));
        response
    }
}
