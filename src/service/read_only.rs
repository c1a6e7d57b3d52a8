//! What the read-only token sees: no value of a row, and no literal of a stored request.
//!
//! Its requests go to a `Service` of their own. That one loads every table through [`Table::redacted`] into its own
//! cache, so no estimate, refusal or finding that it gives was computed from a sampled row or a rare value.

use std::sync::Arc;

use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::{Failure, Service, stored};
use crate::api::json;
use crate::api::stored::StoredWorkflow;
use crate::api::workflow::WorkflowRequest;
use crate::redact;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Full,
    /// Without sampled rows, rare values and literals.
    Redacted,
}

impl Service {
    /// Stored workflows or observations, as this service's callers may see them.
    pub(super) async fn visible_requests(self: &Arc<Self>, requests: Vec<String>) -> Result<Vec<String>, Failure> {
        if self.access == Access::Full {
            return Ok(requests);
        }
        self.compute(async move |service, _| {
            requests.into_iter().map(|request| service.visible(request, redact::hide_literals)).collect()
        })
        .await
    }

    /// A run's task. What a driver reports of a failure or an output may quote rows.
    pub(super) fn visible_run_task(&self, task: String) -> Result<Box<RawValue>, Failure> {
        let hide = |task: &mut Json| {
            if let Some(fields) = task.as_object_mut() {
                fields.retain(|field, _| !["error", "details"].contains(&field.as_str()));
            }
        };
        RawValue::from_string(self.visible(task, hide)?).map_err(Failure::internal)
    }

    /// The stored plan was made from the full statistics, so the read-only token gets one that is made anew.
    pub(super) async fn visible_workflow(
        self: &Arc<Self>,
        workflow: StoredWorkflow,
    ) -> Result<StoredWorkflow, Failure> {
        if self.access == Access::Full {
            return Ok(workflow);
        }
        let StoredWorkflow { mut entry, answer } = workflow;
        entry.redacted = Some(true);
        if let Some(problem) = &mut entry.error {
            "the cause may quote the request, so only the full token sees it".clone_into(&mut problem.detail);
            problem.suggestion = None;
        }
        if answer.is_none() {
            return Ok(StoredWorkflow { entry, answer });
        }
        let (id, submitted_at) = (entry.id.clone(), entry.created_at);
        let replan = async move |service: &Self, worker: &super::WorkContext| {
            let request = service.visible(service.stored_request(&id).await?, redact::hide_declared_values)?;
            let request = WorkflowRequest::read(request.as_bytes(), service.limits.request)?.without_unknown_waivers();
            match service.plan(&request, submitted_at, worker).await {
                Ok(answer) => service.visible(json::write(&answer), redact::hide_literals_in_plan).map(Some),
                // One of its tables may be gone, and the refusal may quote the SQL.
                Err(failure) if failure.is_of_request() => Ok(None),
                Err(failure) => Err(failure),
            }
        };
        Ok(StoredWorkflow { entry, answer: self.compute(replan).await? })
    }

    fn visible(&self, document: String, hide: impl FnOnce(&mut Json)) -> Result<String, Failure> {
        if self.access == Access::Full {
            return Ok(document);
        }
        let mut document = stored(&document)?;
        hide(&mut document);
        Ok(json::write(&document))
    }
}
