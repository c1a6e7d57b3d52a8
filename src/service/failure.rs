//! The error of every use case. It holds the problem that the client is told.

use std::fmt::Display;

use crate::api::problem::{Problem, ProblemKind};
use crate::store::{self, Precondition, Versions};
use crate::types::refusal::{Refusal, RefusalKind};

/// Messages quote the request, and a request may hold a name of many megabytes.
const MAX_TEXT_BYTES: usize = 2000;
const BUSY: &str = "busy";
const STORAGE: &str = "storage_unavailable";

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.detail)]
pub struct Failure(pub Box<Problem>);

impl Failure {
    pub fn new(kind: ProblemKind, code: &str, detail: impl Into<String>) -> Self {
        Self(Box::new(Problem::new(kind, code, shortened(detail.into()))))
    }

    /// The resource that the request addresses does not exist.
    pub fn not_found(refusal: Refusal) -> Self {
        Self::refused(ProblemKind::NotFound, refusal)
    }

    /// The stored state does not allow this request yet.
    pub fn conflict(code: &str, detail: String) -> Self {
        Self::new(ProblemKind::Conflict, code, detail)
    }

    /// The table or cluster of this `name` is not as the request `expected`.
    pub fn precondition_failed(kind: &str, name: impl Display, expected: &Precondition) -> Self {
        let detail = match expected {
            Precondition { one_of: None, none_of: Some(Versions::Any) } => {
                format!("the {kind} `{name}` already exists")
            }
            _ => format!("the {kind} `{name}` is not in the version that the request expects; read it again"),
        };
        Self::new(ProblemKind::PreconditionFailed, "precondition_failed", detail)
    }

    /// The queue, limit or budget that `what` names is used up.
    pub fn busy(what: &str) -> Self {
        Self::new(ProblemKind::Busy, BUSY, format!("the server is busy: {what} is used up; try again shortly"))
    }

    /// A bug in dagcast. Only the log gets the cause.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "internal error");
        let detail = "dagcast failed, through no fault of the request; its log has the cause under this request's id";
        Self::new(ProblemKind::Internal, "internal_error", detail)
    }

    /// The database or the disk failed.
    pub fn storage(cause: impl Display) -> Self {
        tracing::error!(%cause, "storage failed");
        Self::new(ProblemKind::Unavailable, STORAGE, "the server's storage is not working; try again later")
    }

    /// Moves the pointer under `field`, if the request is at fault.
    pub fn within(mut self, field: &str) -> Self {
        if self.is_of_request() {
            self.0.pointer = Some(format!("/{field}{}", self.0.pointer.unwrap_or_default()));
        }
        self
    }

    /// Whether the request is at fault, and not the server.
    pub fn is_of_request(&self) -> bool {
        self.0.is_fault_of_request()
    }

    /// Whether the same work may succeed later.
    pub fn is_transient(&self) -> bool {
        [BUSY, STORAGE].contains(&self.0.code.as_str())
    }

    fn refused(kind: ProblemKind, refusal: Refusal) -> Self {
        let Self(mut problem) = Self::new(kind, refusal.code, refusal.message);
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
        let kind = match refusal.kind {
            RefusalKind::Unreadable => ProblemKind::Unreadable,
            RefusalKind::TooLarge => ProblemKind::TooLarge,
            RefusalKind::Wrong => ProblemKind::Invalid,
            RefusalKind::Cancelled => ProblemKind::Unavailable,
        };
        Self::refused(kind, refusal)
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        match error {
            // Cancelled work can still be running when the store closes, which is not worth an error in the log.
            store::Error::PoolClosed => Self::new(ProblemKind::Unavailable, STORAGE, "the server is stopping"),
            error => Self::storage(error),
        }
    }
}

/// Cuts the middle out of a long message, which is where it quotes the request.
fn shortened(text: String) -> String {
    if text.len() <= MAX_TEXT_BYTES {
        return text;
    }
    let (head, tail) = (MAX_TEXT_BYTES / 2, text.len() - MAX_TEXT_BYTES / 2);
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
        assert!(failure.is_transient());
    }
}
