//! Schedulers, on a graph of plain numbers.
//!
//! A scheduler only proposes. Every figure that users see comes from a judge: [`judge`] for tasks that run one after
//! another, and the one behind [`CostMatrix::schedule`] for tasks that run side by side. Nothing here recurses over a
//! graph.

mod budget;
mod choice;
mod dag;
mod graph;
mod lists;
mod memory;
mod min_cut;
mod parallel;
mod scheduled_task;
mod sequential;
#[cfg(test)]
mod tests;

pub use budget::{Budget, Effort, Rng};
pub use choice::{AutoTask, Candidate, choose_platforms};
pub use dag::{Cycle, Dag, TaskId};
pub use graph::{Edge, Graph, GraphTask, PlatformId};
pub use parallel::{CostMatrix, Infeasible, Parallel, Resource, Timetable};
pub use scheduled_task::ScheduledTask;
pub use sequential::{
    Alternative, Goal, Objective, Overheads, SearchResult, Sequence, SpillSummary, Totals, judge, kahn, platform_first,
    search, totals,
};
