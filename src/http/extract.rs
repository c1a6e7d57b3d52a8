//! Extractors of the path, the query string and headers, which fail with a problem like everything else.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use utoipa::IntoParams;

use crate::api::json;
use crate::service::{Failure, Precondition, Versions};
use crate::stats::TableName;
use crate::types::refusal::Refusal;

const MAX_KEY_BYTES: usize = 255;

pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(axum::extract::Path(value)) => Ok(Self(value)),
            Err(rejection) => Err(Refusal::unreadable("invalid_path", rejection.body_text()).into()),
        }
    }
}

impl<S: Send + Sync> FromRequestParts<S> for TableName {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let Path::<String>(name) = Path::from_request_parts(parts, state).await?;
        Ok(Self::parse(&name)?)
    }
}

/// A query string, read as strictly as a body: `?dryrun=true` must not store a workflow.
pub struct Query<T>(pub T);

/// The query string of a route that takes none.
pub type NoQuery = Query<NoParameters>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParameters {}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let pairs = axum::extract::Query::<Vec<(String, String)>>::try_from_uri(&parts.uri)
            .map_err(|rejection| Refusal::unreadable("invalid_parameter", rejection.body_text()))?;
        let mut parameters = Map::new();
        for (name, value) in pairs.0 {
            let entry = parameters.entry(name).or_insert(Value::Null);
            match entry {
                Value::Null => *entry = value.into(),
                Value::Array(values) => values.push(value.into()),
                _ => *entry = Value::Array(vec![entry.take(), value.into()]),
            }
        }
        Ok(Self(json::from_value(parameters.into()).map_err(of_parameter)?))
    }
}

/// Rewords a refusal of a field, since a pointer would lead into the body.
fn of_parameter(mut refusal: Refusal) -> Refusal {
    let name = refusal.place.pointer.trim_start_matches('/');
    let mut reworded = if refusal.code == "unknown_field" {
        Refusal::unreadable("unknown_parameter", refusal.message.replace("field", "parameter"))
    } else if refusal.message.starts_with("invalid type: sequence") {
        Refusal::unreadable("invalid_parameter", format!("the parameter `{name}` is given twice"))
    } else {
        Refusal::unreadable("invalid_parameter", format!("the parameter `{name}`: {}", refusal.message))
    };
    reworded.place.suggestion = refusal.place.suggestion.take();
    reworded
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Header)]
pub struct IdempotencyKey {
    /// Makes a retry safe: a second request with the same key and body changes nothing, and one with the same key
    /// and another body is refused.
    #[serde(rename = "Idempotency-Key")]
    #[param(nullable = false, min_length = 1, max_length = 255)]
    pub key: Option<String>,
}

impl<S: Send + Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let Some(header) = parts.headers.get("idempotency-key") else { return Ok(Self { key: None }) };
        match str::from_utf8(header.as_bytes()) {
            Ok(key) if (1..=MAX_KEY_BYTES).contains(&key.len()) => Ok(Self { key: Some(key.to_owned()) }),
            _ => {
                let message = format!("an Idempotency-Key is 1 to {MAX_KEY_BYTES} bytes of text");
                Err(Refusal::unreadable("invalid_header", message).into())
            }
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "it only describes the headers, which `Precondition` extracts")]
pub struct PreconditionHeaders {
    /// The `ETag` that was read. If another change has come since, the answer is 412 and nothing changes.
    #[serde(rename = "If-Match")]
    #[param(nullable = false)]
    if_match: Option<String>,
    /// With `*`, the answer is 412 and nothing changes if the name is taken.
    #[serde(rename = "If-None-Match")]
    #[param(nullable = false)]
    if_none_match: Option<String>,
}

impl<S: Send + Sync> FromRequestParts<S> for Precondition {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        Ok(Self { one_of: entity_tags(parts, "If-Match")?, none_of: entity_tags(parts, "If-None-Match")? })
    }
}

/// A weak tag counts as the strong one, since a proxy that compresses answers puts `W/` before their tags.
fn entity_tags(parts: &Parts, header: &str) -> Result<Option<Versions>, Refusal> {
    let lines: Vec<_> = parts.headers.get_all(header).iter().map(|line| line.to_str().unwrap_or_default()).collect();
    let unquoted = |tag: &str| Some(tag.trim().trim_start_matches("W/").strip_prefix('"')?.strip_suffix('"')?.into());
    match lines.as_slice() {
        [] => Ok(None),
        ["*"] => Ok(Some(Versions::Any)),
        _ => match lines.iter().flat_map(|line| line.split(',')).map(unquoted).collect() {
            Some(versions) => Ok(Some(Versions::Listed(versions))),
            None => {
                Err(Refusal::unreadable("invalid_header", format!("{header} takes `*`, or an ETag with its quotes")))
            }
        },
    }
}
