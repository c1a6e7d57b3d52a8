//! Schedulers, on a graph of plain numbers.
//!
//! A scheduler only proposes. Every figure that users see comes from a judge: [`judge`] for tasks that run one after
//! another, and the one behind [`Pool::schedule`] for tasks that run side by side. Nothing here recurses over a graph.

mod budget;
mod choice;
mod dag;
mod flow;
mod graph;
mod lists;
mod memory;
mod parallel;
mod sequential;
mod step;
#[cfg(test)]
mod tests;

pub use budget::{Budget, Dice, Effort};
pub use choice::{Candidate, Open, choose_platforms};
pub use dag::{Cycle, Dag, TaskId};
pub use graph::{Edge, Graph, PlatformId, Task};
pub use parallel::{Parallel, Pool, Resource, Timetable, Unfit};
pub use sequential::{
    Alternative, Costs, Found, Goal, Objective, Sequence, Spilling, Totals, judge, kahn, platform_first, search, totals,
};
pub use step::Step;
