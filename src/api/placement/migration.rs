//! The plan for moving keyed state, in the answer of `/v1/placements/scale`.

use std::ops::Range;

use serde::Serialize;
use utoipa::ToSchema;

use crate::storm::{self, Deployment, Executor, Location};
use crate::types::units::Bytes;

/// How keyed state reaches its new executors. Stock Storm moves no state, so there it shows what a change costs.
#[derive(Debug, Serialize, ToSchema)]
pub struct Migration {
    pub moved_bytes: Bytes,
    /// The time that the busiest link needs for these bytes. It is the pause if nothing is copied in advance.
    pub pause_seconds: f64,
    /// The new task range of each executor of the stateful components.
    pub ranges: Vec<TaskRange>,
    /// All `copy` steps, then `sync`, `switch` and `stop`. Only `switch` delays tuples.
    pub steps: Vec<MigrationStep>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct TaskRange {
    pub topology: String,
    pub component: String,
    pub executor: usize,
    /// The first and the last task, counted from 0.
    pub tasks: [usize; 2],
    /// The executor of `current` that this one succeeds. Null for a new one.
    #[schema(required)]
    pub was_executor: Option<usize>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct MigrationStep {
    #[schema(inline)]
    pub action: Action,
    pub topology: String,
    pub component: String,
    /// The first and the last task, counted from 0.
    pub tasks: [usize; 2],
    pub from: StateHolder,
    pub to: StateHolder,
    /// The state of these tasks for `copy`, and 0 for the other actions.
    pub bytes: Bytes,
}

/// `copy` sends a snapshot, `sync` the changes since, `switch` reroutes the tuples, and `stop` drops the original.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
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
    /// Null if the executor is not assigned. Its state then comes from the last checkpoint.
    #[schema(required)]
    pub node: Option<String>,
    #[schema(required)]
    pub slot: Option<usize>,
}

impl Migration {
    pub fn new(deployment: &Deployment, migration: &storm::Migration) -> Self {
        let names = |executor: Executor| {
            let topology = &deployment.topologies[executor.topology];
            (topology.name.clone(), topology.components[executor.component].id.clone())
        };
        let holder = |(executor, location): (Executor, Option<Location>)| StateHolder {
            executor: executor.index,
            node: location.map(|location| deployment.nodes[location.node].id.clone()),
            slot: location.map(|location| location.slot),
        };
        let ranges = migration.executors.iter().map(|(executor, new)| {
            let (topology, component) = names(*executor);
            TaskRange {
                topology,
                component,
                executor: executor.index,
                tasks: bounds(&new.tasks),
                was_executor: new.predecessor,
            }
        });
        let actions = [Action::Copy, Action::Sync, Action::Switch, Action::Stop].into_iter();
        let steps = actions.flat_map(|action| migration.transfers.iter().map(move |transfer| (action, transfer)));
        let steps = steps.map(|(action, transfer)| {
            let (topology, component) = names(transfer.to.0);
            let bytes = if action == Action::Copy { transfer.bytes } else { Bytes::ZERO };
            let (from, to) = (holder(transfer.from), holder(transfer.to));
            MigrationStep { action, topology, component, tasks: bounds(&transfer.tasks), from, to, bytes }
        });
        Self {
            moved_bytes: migration.moved_bytes,
            pause_seconds: migration.pause_seconds,
            ranges: ranges.collect(),
            steps: steps.collect(),
        }
    }
}

fn bounds(tasks: &Range<usize>) -> [usize; 2] {
    [tasks.start, tasks.end - 1]
}
