//! Counts a large workflow's tasks and edges before it is parsed, since parsing takes thirty times its bytes.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::check::inside;
use super::json;
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;

/// A body up to this size is not worth a second pass.
const SMALL_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
struct Sweep {
    workflow: Workflow,
}

#[derive(Deserialize)]
struct Workflow {
    tasks: Vec<StatedEdges>,
}

#[derive(Deserialize)]
#[serde(from = "Task")]
struct StatedEdges(usize);

/// The lists hold `IgnoredAny`, so they allocate nothing.
#[derive(Deserialize)]
struct Task {
    depends_on: Option<Vec<IgnoredAny>>,
    after: Option<Vec<IgnoredAny>>,
}

impl From<Task> for StatedEdges {
    fn from(task: Task) -> Self {
        Self(task.depends_on.iter().chain(&task.after).map(Vec::len).sum())
    }
}

pub fn check(tasks: usize, edges: usize, limits: Limits) -> Result<(), Refusal> {
    inside("tasks", limits.check_tasks(tasks).and(limits.check_edges(edges)))
}

pub fn check_workflow(body: &[u8], limits: Limits) -> Result<(), Refusal> {
    outline::<Workflow>(body).map_or(Ok(()), |workflow| workflow.check(limits))
}

pub fn check_sweep(body: &[u8], limits: Limits) -> Result<(), Refusal> {
    outline::<Sweep>(body).map_or(Ok(()), |sweep| inside("workflow", sweep.workflow.check(limits)))
}

impl Workflow {
    fn check(&self, limits: Limits) -> Result<(), Refusal> {
        check(self.tasks.len(), self.tasks.iter().map(|edges| edges.0).sum(), limits)
    }
}

/// A body that does not parse passes, so that the full parse reports its fault.
fn outline<T: DeserializeOwned>(body: &[u8]) -> Option<T> {
    let large = Some(body).filter(|body| body.len() > SMALL_BYTES)?;
    serde_json::from_str(&json::decode(large).ok()?).ok()
}
