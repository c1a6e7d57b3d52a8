//! The steps that take keyed state from the old executors to the new, while they run.

use serde::Serialize;
use utoipa::ToSchema;

use super::ranges::Heir;
use crate::stream::assignment::Seat;
use crate::stream::deployment::Deployment;
use crate::stream::topology::Component;
use crate::units::Bytes;

/// A gigabit link, for nodes that name no bandwidth.
const BANDWIDTH: f64 = 125e6;

/// How keyed state gets to its new executors. Stock Storm cannot follow it: to Storm's users it is the price of a change.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Migration {
    pub moved_bytes: Bytes,
    /// How long the busiest link needs for them: the pause, if nothing is copied ahead.
    pub pause_seconds: f64,
    /// The tasks of each executor of the components with state, afterwards.
    pub ranges: Vec<TaskRange>,
    /// All `copy` steps, then `sync`, `switch` and `stop`. Only `switch` holds tuples up.
    pub steps: Vec<MigrationStep>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct TaskRange {
    pub topology: String,
    pub component: String,
    pub executor: usize,
    /// The first and the last, counted from 0.
    pub tasks: [usize; 2],
    /// The executor of `current` that this one carries on. Null for a new one.
    #[schema(required)]
    pub was_executor: Option<usize>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct MigrationStep {
    #[schema(inline)]
    pub action: Action,
    pub topology: String,
    pub component: String,
    /// The first and the last, counted from 0.
    pub tasks: [usize; 2],
    pub from: StateHolder,
    pub to: StateHolder,
    /// The state of these tasks for `copy`, and 0 for the other actions.
    pub bytes: Bytes,
}

/// `copy` sends a snapshot, `sync` the changes since, `switch` reroutes the tuples, and `stop` drops the original.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Copy,
    Sync,
    Switch,
    Stop,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct StateHolder {
    pub executor: usize,
    /// Null where the executor has no seat: its state then comes from the last checkpoint.
    #[schema(required)]
    pub node: Option<String>,
    #[schema(required)]
    pub slot: Option<usize>,
}

/// One component with state, before and after.
pub struct Handover<'a> {
    pub topology: &'a str,
    pub old: &'a Component,
    pub old_seats: &'a [Option<Seat>],
    pub heirs: &'a [Heir],
    pub new_seats: &'a [Option<Seat>],
}

impl Migration {
    pub fn of<'a>(deployment: &Deployment, handovers: impl Iterator<Item = Handover<'a>>) -> Self {
        let mut migration = Self::default();
        // By node: sent and received.
        let mut traffic = vec![(0.0_f64, 0.0_f64); deployment.nodes.len()];
        let holder = |executor, seat: Option<Seat>| StateHolder {
            executor,
            node: seat.map(|seat| deployment.nodes[seat.node].id.clone()),
            slot: seat.map(|seat| seat.slot),
        };
        for Handover { topology, old, old_seats, heirs, new_seats } in handovers {
            let owners: Vec<usize> = (0..old.parallelism).flat_map(|e| old.task_range(e).map(move |_| e)).collect();
            for (executor, (heir, &seat)) in heirs.iter().zip(new_seats).enumerate() {
                let (topology, component) = (topology.to_owned(), old.id.clone());
                for owner in owners[heir.tasks.clone()].chunk_by(|a, b| a == b).map(|same| same[0]) {
                    let (had, from) = (old.task_range(owner), old_seats[owner]);
                    if heir.of == Some(owner) && from == seat {
                        continue;
                    }
                    let tasks = had.start.max(heir.tasks.start)..had.end.min(heir.tasks.end);
                    let bytes = Bytes(old.task_state_bytes[tasks.clone()].iter().sum());
                    let (sender, receiver) = (from.map(|seat| seat.node), seat.map(|seat| seat.node));
                    if sender != receiver {
                        sender.iter().for_each(|&node| traffic[node].0 += bytes.0);
                        receiver.iter().for_each(|&node| traffic[node].1 += bytes.0);
                    }
                    migration.add(MigrationStep {
                        action: Action::Copy,
                        topology: topology.clone(),
                        component: component.clone(),
                        tasks: [tasks.start, tasks.end - 1],
                        from: holder(owner, from),
                        to: holder(executor, seat),
                        bytes,
                    });
                }
                let tasks = [heir.tasks.start, heir.tasks.end - 1];
                migration.ranges.push(TaskRange { topology, component, executor, tasks, was_executor: heir.of });
            }
        }
        migration.steps.sort_by_key(|step| step.action);
        let links = deployment.nodes.iter().map(|node| node.bandwidth_bytes_per_s.unwrap_or(BANDWIDTH));
        let seconds = traffic.iter().zip(links).map(|((sent, received), link)| sent.max(*received) / link);
        Self { pause_seconds: seconds.fold(0.0, f64::max), ..migration }
    }

    fn add(&mut self, copy: MigrationStep) {
        let then = |action| MigrationStep { action, bytes: Bytes::ZERO, ..copy.clone() };
        self.steps.extend([Action::Sync, Action::Switch, Action::Stop].map(then));
        self.moved_bytes += copy.bytes;
        self.steps.push(copy);
    }
}
