//! What an estimate has to tell its reader, and the verdict that sums it up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::units::Seconds;

/// Something to know about a query or a task before it runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// Stable, for programs and waivers.
    #[schema(example = "missing_statistics")]
    pub code: String,
    pub severity: Severity,
    /// What this finding alone leads to. An answer's verdict is the worst of its findings'.
    #[serde(default)]
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// In place of `task`, where one finding stands for many of its kind that are not listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<String>,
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
    /// The predicted time of the query with those settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<Seconds>,
}

/// Whether the work will end well. `unknown` means that a statistic or a model that decides it is missing.
// Ordered from best to worst: the verdict of a whole is the greatest of its parts'.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[default]
    Fits,
    Slow,
    Unknown,
    AtRisk,
    Fails,
}

impl Finding {
    /// A warning leads to `unknown`, and an error to `fails`.
    pub fn new(severity: Severity, code: &str, message: impl Into<String>) -> Self {
        let verdict = match severity {
            Severity::Info => Verdict::Fits,
            Severity::Warning => Verdict::Unknown,
            Severity::Error => Verdict::Fails,
        };
        let (code, message) = (code.to_owned(), message.into());
        Self { code, severity, verdict, task: None, tasks: Vec::new(), message, fix: None }
    }

    /// With the severity that goes with `verdict`.
    pub fn of(verdict: Verdict, code: &str, message: impl Into<String>) -> Self {
        Self::new(Severity::Info, code, message).leading_to(verdict)
    }

    /// Sets the severity too.
    pub fn leading_to(self, verdict: Verdict) -> Self {
        let severity = match verdict {
            Verdict::Fits => Severity::Info,
            Verdict::Slow | Verdict::Unknown | Verdict::AtRisk => Severity::Warning,
            Verdict::Fails => Severity::Error,
        };
        Self { severity, verdict, ..self }
    }

    pub fn for_task(self, task: &str) -> Self {
        Self { task: Some(task.to_owned()), ..self }
    }

    pub fn with_fix(self, text: impl Into<String>) -> Self {
        Self { fix: Some(Fix { text: text.into(), spark_conf: BTreeMap::new(), seconds: None }), ..self }
    }
}
