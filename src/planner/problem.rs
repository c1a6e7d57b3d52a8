//! A workflow as the planner takes it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use super::scheduling::Scheduling;
use crate::cluster::Cluster;
use crate::engine::Model;
use crate::feedback::{Feedback, RecentRuns, TaskScale};
use crate::schedule::TaskId;
use crate::stats::TableName;
use crate::types::refusal::Refusal;
use crate::workflow::{Origin, Task, Workflow};

/// A workflow whose names are resolved to tables, and how it is to be planned.
pub struct Problem {
    /// The name and the database under which the tasks' earlier runs are kept.
    pub name: Option<String>,
    pub database: Option<String>,
    pub workflow: Workflow,
    pub as_of: DateTime<Utc>,
    pub model: Model,
    pub scheduling: Scheduling,
}

impl Problem {
    /// The stored tables whose statistics are used.
    pub fn stored_tables(&self) -> BTreeSet<&TableName> {
        let links = (0..self.workflow.tasks().len()).map(|id| self.workflow.links(id));
        let origins = links.flat_map(|links| links.sources.values().chain(&links.changes));
        origins
            .filter_map(|origin| if let Origin::Stored(stored) = origin { Some(&stored.name) } else { None })
            .collect()
    }

    /// `scales` are today's, by task. The list is empty if no run needs them.
    pub(super) fn runs<'a>(
        &self,
        id: TaskId,
        feedback: &'a Feedback,
        scales: &'a [Option<TaskScale>],
    ) -> RecentRuns<'a> {
        let today = scales.get(id).and_then(Option::as_ref);
        feedback.tasks.runs(self.name.as_deref(), self.database.as_deref(), self.workflow.task(id), today)
    }
}

/// The cluster with the task's own settings laid over it.
pub fn cluster_for<'a>(task: &Task, cluster: &'a Cluster) -> Result<Cow<'a, Cluster>, Refusal> {
    if task.spark_conf.is_empty() {
        return Ok(Cow::Borrowed(cluster));
    }
    cluster.with_conf(&task.spark_conf).map(Cow::Owned).map_err(|refusal| refusal.within("spark_conf"))
}
