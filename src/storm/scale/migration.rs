//! The keyed state that must move when a component's executors or their locations change.

use std::ops::Range;

use super::ranges::NewExecutor;
use crate::storm::assignment::{Executor, Location};
use crate::storm::deployment::{DEFAULT_BYTES_PER_S, Deployment};
use crate::types::units::Bytes;

#[derive(Debug, Default)]
pub struct Migration {
    pub moved_bytes: Bytes,
    /// The time that the busiest link needs for its transfers.
    pub pause_seconds: f64,
    /// Every executor of the stateful components after the change.
    pub executors: Vec<(Executor, NewExecutor)>,
    pub transfers: Vec<Transfer>,
}

/// The state of some tasks passes from an old executor to a new one.
#[derive(Debug)]
pub struct Transfer {
    pub tasks: Range<usize>,
    pub from: (Executor, Option<Location>),
    pub to: (Executor, Option<Location>),
    pub bytes: Bytes,
}

/// One stateful component before and after the change.
pub struct ComponentChange<'a> {
    pub topology: usize,
    pub component: usize,
    pub old_locations: &'a [Option<Location>],
    pub new_executors: &'a [NewExecutor],
    pub new_locations: &'a [Option<Location>],
}

impl Migration {
    /// `deployment` has the old sizes.
    pub fn of<'a>(deployment: &Deployment, changes: impl Iterator<Item = ComponentChange<'a>>) -> Self {
        let mut migration = Self::default();
        changes.for_each(|change| migration.add(deployment, &change));
        let (mut sent, mut received) = (vec![0.0_f64; deployment.nodes.len()], vec![0.0_f64; deployment.nodes.len()]);
        for Transfer { from, to, bytes, .. } in &migration.transfers {
            let (sender, receiver) = (from.1.map(|at| at.node), to.1.map(|at| at.node));
            if sender != receiver {
                sender.iter().for_each(|&node| sent[node] += bytes.0);
                receiver.iter().for_each(|&node| received[node] += bytes.0);
            }
        }
        let links = deployment.nodes.iter().map(|node| node.bandwidth_bytes_per_s.unwrap_or(DEFAULT_BYTES_PER_S));
        let seconds = links.enumerate().map(|(node, bytes_per_s)| sent[node].max(received[node]) / bytes_per_s);
        Self { pause_seconds: seconds.fold(0.0, f64::max), ..migration }
    }

    fn add(&mut self, deployment: &Deployment, change: &ComponentChange) {
        let ComponentChange { topology, component, .. } = *change;
        let (old, executor) =
            (&deployment.topologies[topology].components[component], |index| Executor { topology, component, index });
        let owners: Vec<usize> = (0..old.parallelism).flat_map(|e| old.task_range(e).map(move |_| e)).collect();
        for (index, (new, &to)) in change.new_executors.iter().zip(change.new_locations).enumerate() {
            for owner in owners[new.tasks.clone()].chunk_by(|a, b| a == b).map(|same| same[0]) {
                let (had, from) = (old.task_range(owner), change.old_locations[owner]);
                if new.predecessor == Some(owner) && from == to {
                    continue;
                }
                let tasks = had.start.max(new.tasks.start)..had.end.min(new.tasks.end);
                let bytes = Bytes(old.task_state_bytes[tasks.clone()].iter().sum());
                self.moved_bytes += bytes;
                self.transfers.push(Transfer {
                    tasks,
                    from: (executor(owner), from),
                    to: (executor(index), to),
                    bytes,
                });
            }
            self.executors.push((executor(index), new.clone()));
        }
    }
}
