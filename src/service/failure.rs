//! Every way in which a use case can fail, as the problem that its client is told.

use std::fmt::Display;

use axum::http::StatusCode;

use crate::api::problem::Problem;
use crate::refusal::{Refusal, RefusalKind};
use crate::store::{self, Precondition, Versions};

/// Messages quote the request, and a request may hold a name of many megabytes.
const LONGEST_TEXT: usize = 2000;
const BUSY: &str = "busy";
const STORAGE: &str = "storage_unavailable";

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.detail)]
pub struct Failure(pub Box<Problem>);

impl Failure {
    pub fn new(status: StatusCode, code: &str, detail: impl Into<String>) -> Self {
        Self(Box::new(Problem {
            kind: "about:blank".to_owned(),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            status: status.as_u16(),
            code: code.to_owned(),
            detail: shortened(detail.into()),
            ..Problem::default()
        }))
    }

    /// For a name in the path that means nothing.
    pub fn not_found(refusal: Refusal) -> Self {
        Self::refused(StatusCode::NOT_FOUND, refusal)
    }

    /// For a request that what is stored does not allow just now.
    pub fn conflict(code: &str, detail: String) -> Self {
        Self::new(StatusCode::CONFLICT, code, detail)
    }

    /// The table or cluster of this `name` is not as the request `expected`.
    pub fn precondition_failed(kind: &str, name: impl Display, expected: &Precondition) -> Self {
        let detail = match expected {
            Precondition { one_of: None, none_of: Some(Versions::Any) } => {
                format!("the {kind} `{name}` already exists")
            }
            _ => format!("the {kind} `{name}` is not in the version that the request expects; read it again"),
        };
        Self::new(StatusCode::PRECONDITION_FAILED, "precondition_failed", detail)
    }

    /// `what` is full.
    pub fn busy(what: &str) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, BUSY, format!("{what} is full; try again shortly"))
    }

    /// A fault of ours. The cause goes to the log alone.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "internal error");
        let detail = "dagcast failed, through no fault of the request; its log has the cause under this request's id";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", detail)
    }

    /// The database or the disk failed.
    pub fn storage(cause: impl Display) -> Self {
        tracing::error!(%cause, "storage failed");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, STORAGE, "the server's storage is not working; try again later")
    }

    /// Puts a fault of the request's under a field.
    pub fn within(mut self, field: &str) -> Self {
        if self.0.status < 500 {
            self.0.pointer = Some(format!("/{field}{}", self.0.pointer.unwrap_or_default()));
        }
        self
    }

    /// Whether the request is at fault, and not the server.
    pub fn is_of_request(&self) -> bool {
        self.0.status < 500 && !self.is_passing()
    }

    /// Whether the same work may succeed later.
    pub fn is_passing(&self) -> bool {
        [BUSY, STORAGE].contains(&self.0.code.as_str())
    }

    fn refused(status: StatusCode, refusal: Refusal) -> Self {
        let Self(mut problem) = Self::new(status, refusal.code, refusal.message);
        let place = *refusal.place;
        problem.file = place.file.map(shortened);
        problem.pointer = Some(shortened(place.pointer)).filter(|pointer| !pointer.is_empty());
        problem.line = place.position.map(|position| position.line);
        problem.column = place.position.map(|position| position.column);
        problem.tasks = place.tasks;
        problem.suggestion = place.suggestion;
        Self(problem)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.kind {
            RefusalKind::Unreadable => StatusCode::BAD_REQUEST,
            RefusalKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            RefusalKind::Wrong => StatusCode::UNPROCESSABLE_ENTITY,
            RefusalKind::Cancelled => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::refused(status, refusal)
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        match error {
            // Work that was given up may outlast the store by a moment, which is no cause for an alarm in the log.
            store::Error::PoolClosed => Self::new(StatusCode::SERVICE_UNAVAILABLE, STORAGE, "the server is stopping"),
            error => Self::storage(error),
        }
    }
}

/// Keeps both ends, since the quotation is in the middle of a message.
fn shortened(text: String) -> String {
    if text.len() <= LONGEST_TEXT {
        return text;
    }
    let (head, tail) = (LONGEST_TEXT / 2, text.len() - LONGEST_TEXT / 2);
    format!("{}…{}", &text[..text.floor_char_boundary(head)], &text[text.ceil_char_boundary(tail)..])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;

    #[tokio::test]
    async fn a_store_that_was_closed_has_not_failed() {
        let folder = tempfile::tempdir().unwrap();
        let store =
            Store::open(&format!("sqlite://{}", folder.path().join("dagcast.db").display()), |_| None).await.unwrap();
        store.close().await;
        let failure = Failure::from(store.ping().await.unwrap_err());
        assert_eq!(failure.to_string(), "the server is stopping");
        assert!(failure.is_passing());
    }
}
