//! The plain topological order: take a task that waits for nothing, and remove its edges. O(V + E).
//!
//! Kahn, "Topological sorting of large networks", CACM 5(11), 1962.

use crate::schedule::dag::{Countdown, TaskId};
use crate::schedule::graph::Graph;

/// Tasks run in the order in which they became ready.
pub fn kahn(graph: &Graph) -> Vec<TaskId> {
    let dag = &graph.dag;
    let mut waiting = Countdown::of(&dag.parents);
    let mut order = Vec::with_capacity(graph.tasks.len());
    order.extend(dag.sources());
    let mut head = 0;
    while let Some(&task) = order.get(head) {
        order.extend(waiting.tick(dag.children(task)));
        head += 1;
    }
    order
}
