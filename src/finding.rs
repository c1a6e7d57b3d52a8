//! What an estimate has to tell its reader, and the verdict that sums it up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Something to know about a query or a task before it runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// Stable, for programs and waivers.
    #[schema(example = "missing_statistics")]
    pub code: String,
    pub severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

/// What to do about a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Fix {
    pub text: String,
    /// Settings that clear the finding.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub spark_conf: BTreeMap<String, String>,
}

/// Whether the work will end well. `unknown` means that a statistic or a model that decides it is missing.
// Ordered from best to worst: the verdict of a whole is the greatest of its parts'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Fits,
    Slow,
    Unknown,
    AtRisk,
    Fails,
}

impl Finding {
    pub fn new(severity: Severity, code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), severity, task: None, message: message.into(), fix: None }
    }

    pub fn for_task(self, task: &str) -> Self {
        Self { task: Some(task.to_owned()), ..self }
    }

    pub fn with_fix(self, text: impl Into<String>) -> Self {
        Self { fix: Some(Fix { text: text.into(), spark_conf: BTreeMap::new() }), ..self }
    }
}
