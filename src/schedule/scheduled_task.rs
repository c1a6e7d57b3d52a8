//! One task's place in a schedule.

use super::dag::TaskId;
use super::graph::PlatformId;
use crate::types::units::{Bytes, Seconds};

/// Resources are numbered from 0 in the order of the request.
pub type ResourceId = usize;

#[derive(Clone, Debug, PartialEq)]
pub struct ScheduledTask {
    pub task: TaskId,
    /// A task that runs anywhere takes the current platform, or else the next. `None` if there is neither.
    pub platform: Option<PlatformId>,
    pub resource: Option<ResourceId>,
    /// Switches, moves and spills happen between steps, so a step lasts as long as its task.
    pub start: Seconds,
    pub finish: Seconds,
    /// How many times as long the task takes because it shares its cluster. At least 1.
    pub slowdown: f64,
    /// Once the task has started: its output, and every output that an unfinished task will read, spilled or not.
    pub live: Bytes,
    /// The outputs that nobody reads after this step.
    pub release: Vec<TaskId>,
    /// The outputs to move to disk after this step. Each is read back for its next reader.
    pub spill: Vec<TaskId>,
}
