//! Sizing: how many executors and workers each topology needs, where they go, and how its state follows them.
//!
//! For example, a bolt takes 2 ms for each of 2,000 tuples a second. That is 4 executors' worth of work, so at a target
//! utilisation of 0.7 it gets 6. They are placed around the running ones, and if the bolt has state, the change is
//! priced.
//!
//! [`load`] predicts how busy executors would be at any size. [`sizer`] picks sizes by that or, given a history, among
//! [`candidates`]. [`migration`] plans how state moves.

mod candidates;
mod capacity;
mod diagnosis;
mod latency;
mod learned;
mod load;
mod migration;
mod ranges;
mod report;
mod sizer;

use std::collections::BTreeMap;

pub use candidates::{History, MIN_RUNS};
pub use diagnosis::Obstacle;
pub use learned::{Configuration, RunMetrics};
pub use migration::Migration;
pub use report::ScaleReport;

use self::capacity::FreeCapacity;
use self::load::Load;
use self::migration::ComponentChange;
use self::ranges::NewExecutor;
use self::sizer::{Sizer, Sizes};
use super::assignment::Assignment;
use super::deployment::Deployment;
use super::judge::Judge;
use super::measure::is_saturated;
use super::policy::{Current, Outcome, Policy};
use super::replan::place;
use super::simulate::RateChange;
use super::topology::{Component, Packing, Topology};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// How far an executor's share of the keys may lie above the mean, unless `max_imbalance` says.
const IMBALANCE: f64 = 0.2;

/// What the sizes should achieve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    #[default]
    FewestResources,
    MaxThroughput,
    MinLatency,
}

pub struct Scaling {
    pub goal: Goal,
    pub target_utilization: Option<f64>,
    pub band: Option<f64>,
    pub catch_up_seconds: f64,
    /// The most executors that each topology may have.
    pub max_executors: Vec<usize>,
    /// The rates to size for, whatever was measured.
    pub rates: Vec<RateChange>,
    /// The spouts' declared rates, by topology and component. They count under back-pressure, when measured rates are
    /// too low.
    pub declared_rates: BTreeMap<(usize, usize), f64>,
    /// The history of each topology.
    pub history: Vec<History>,
}

pub struct Scaled {
    /// The deployment with the new sizes, at the rates that they were chosen for.
    pub deployment: Deployment,
    /// The running assignment, under the executors' new indexes.
    pub current: Current,
    pub outcome: Outcome,
    /// One entry for each topology.
    pub resizings: Vec<Resizing>,
    pub migration: Migration,
}

pub struct Resizing {
    /// The load at the old sizes.
    pub present: Load,
    pub sized: Sizes,
    /// Whether its executors, workers or queues change.
    pub is_changed: bool,
    pub runs: bool,
    /// The new executors of each component.
    new_executors: Vec<Vec<NewExecutor>>,
    attempt: Attempt,
}

/// Sizing ignores rules and fragmentation, so the placement may fail. Each further attempt then gives up something
/// more.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Attempt {
    KeepLocations,
    KeepState,
    MoveAll,
    MoreWorkers,
    Unchanged,
}

pub fn scale(
    deployment: &Deployment,
    current: &Current,
    policy: &Policy,
    scaling: &Scaling,
    cancel: &Cancel,
) -> Result<Scaled, Refusal> {
    let judge = Judge::new(deployment, cancel)?;
    let (mut capacity, mut resizings) = (FreeCapacity::new(&judge, &current.assignment, scaling.goal), Vec::new());
    for t in 0..deployment.topologies.len() {
        capacity.release(t);
        let resizing = Resizing::of(&judge, current, policy, scaling, t, &capacity);
        let resizing = resizing.map_err(|refusal| refusal.within(t).within("topologies"))?;
        if resizing.is_changed || !current.assignment.runs(t) {
            capacity.take(&resizing.sized.load.topology);
        } else {
            capacity.restore(t);
        }
        resizings.push(resizing);
    }
    loop {
        let topologies = resizings.iter().zip(&deployment.topologies).map(|(it, old)| it.topology(old)).collect();
        let resized = Deployment { topologies, ..deployment.clone() };
        let (renumbered, kept) = (renumber(current, &resizings, false), renumber(current, &resizings, true));
        let judge = Judge::new(&resized, cancel)?;
        let outcome = place(&judge, &kept, policy)?;
        let is_broken = !judge.violations(&outcome.assignment, &judge.predict(&outcome.assignment)?).is_empty();
        let mut is_final = true;
        for (t, resizing) in resizings.iter_mut().enumerate().filter(|(_, resizing)| resizing.is_changed) {
            if !outcome.assignment.is_complete(t) || is_broken && kept.assignment.runs(t) {
                is_final &= !resizing.next_attempt();
            }
        }
        if is_final {
            let migration = migration(deployment, current, &resizings, &outcome.assignment);
            return Ok(Scaled { deployment: resized, current: renumbered, outcome, resizings, migration });
        }
    }
}

impl Resizing {
    fn of(
        judge: &Judge,
        current: &Current,
        policy: &Policy,
        scaling: &Scaling,
        t: usize,
        capacity: &FreeCapacity,
    ) -> Result<Self, Refusal> {
        let (deployment, cancel) = (judge.deployment, judge.cancel);
        let (topology, locations) = (&deployment.topologies[t], &current.assignment.0[t]);
        let runs = current.assignment.runs(t) || topology.components.iter().any(|it| !it.measured.is_empty());
        let variants: Vec<usize> =
            locations.iter().map(|locations| locations[0].map_or(0, |location| location.variant)).collect();
        let present = at_offered_rates(
            &Load::new(topology, &variants, slowest_speed(deployment, current, t))?,
            topology,
            scaling,
            t,
        )?;

        let sizer = Sizer {
            scaling,
            capacity,
            max_executors: scaling.max_executors[t],
            max_latency_ms: deployment.limits.max_latency_ms,
            hop_ms: deployment.network.worker_ms + deployment.network.node_ms,
            cancel,
        };
        let mut sized = sizer.size(topology, &present, &scaling.history[t], runs)?;
        sized.obstacle = diagnosis::of_measurements(deployment, topology, locations).or(sized.obstacle);
        if runs && policy.rebalance.is_some_and(|rebalance| rebalance.cooldown_left_seconds > 0.0) {
            sized = Sizes { load: present.clone(), choice: None, ..sized };
        }
        let imbalance = deployment.limits.max_imbalance.unwrap_or(IMBALANCE);
        let new_executors = topology.components.iter().zip(sized.load.sizes()).map(|(old, size)| {
            if has_state(old) && runs && size != old.parallelism {
                ranges::min_migration_ranges(old, size, imbalance, cancel)
            } else {
                Ok(ranges::even_ranges(old, size))
            }
        });
        let shape = |load: &Load| (load.sizes(), load.topology.workers, load.topology.queue_tuples);
        let (new_executors, is_changed) =
            (new_executors.collect::<Result<_, _>>()?, shape(&sized.load) != shape(&present));
        Ok(Self { present, sized, is_changed, runs, new_executors, attempt: Attempt::KeepLocations })
    }

    /// The resized topology. Measurements of single executors are kept only if its sizes have not changed.
    fn topology(&self, old: &Topology) -> Topology {
        let mut topology = self.sized.load.topology.clone();
        if !self.is_changed {
            topology.streams.clone_from(&old.streams);
            for (new, old) in topology.components.iter_mut().zip(&old.components) {
                new.measured.clone_from(&old.measured);
            }
        }
        topology
    }

    /// Moves on to the next attempt. Returns false if there is none left.
    fn next_attempt(&mut self) -> bool {
        self.attempt = match self.attempt {
            Attempt::KeepLocations if self.runs => Attempt::KeepState,
            Attempt::KeepState => Attempt::MoveAll,
            Attempt::KeepLocations | Attempt::MoveAll => Attempt::MoreWorkers,
            Attempt::MoreWorkers if self.runs => Attempt::Unchanged,
            Attempt::MoreWorkers | Attempt::Unchanged => return false,
        };
        let topology = &mut self.sized.load.topology;
        if self.attempt == Attempt::MoreWorkers {
            (topology.workers, topology.packing) = (topology.executor_count(), Packing::Packed);
        } else if self.attempt == Attempt::Unchanged {
            let message = format!("the {} executors that it needs cannot be placed", topology.executor_count());
            self.sized =
                Sizes { load: self.present.clone(), obstacle: Some((Obstacle::Cluster, message)), choice: None };
            self.new_executors =
                self.present.topology.components.iter().map(|it| ranges::even_ranges(it, it.parallelism)).collect();
            self.is_changed = false;
        }
        true
    }
}

/// The load at the rates to size for: the offered ones, plus what clears the backlog in time.
fn at_offered_rates(load: &Load, measured: &Topology, scaling: &Scaling, t: usize) -> Result<Load, Refusal> {
    let is_held_back = measured.components.iter().any(is_saturated);
    let backlog = |c: usize| measured.components[c].measured.iter().filter_map(|seen| seen.backlog_tuples).sum::<f64>();
    let bolts = (0..load.handled.len()).filter(|&c| !measured.components[c].is_spout() && load.handled[c] > 0.0);
    let seconds_behind = bolts.map(|c| backlog(c) / load.handled[c]).fold(0.0, f64::max);
    load.at_rates(|spout, emitted| {
        let given = scaling.rates.iter().filter(|it| (it.topology, it.spout) == (t, spout)).map(|it| it.rate_per_s);
        let declared = scaling.declared_rates.get(&(t, spout)).filter(|_| is_held_back);
        let offered = given.reduce(f64::max).unwrap_or(emitted.max(declared.copied().unwrap_or(0.0)));
        offered + (backlog(spout) + emitted * seconds_behind) / scaling.catch_up_seconds
    })
}

/// The lowest speed among the nodes that the topology runs on or, if it does not run, that it could run on.
fn slowest_speed(deployment: &Deployment, current: &Current, t: usize) -> f64 {
    let own = current.assignment.nodes(t);
    let usable =
        deployment.nodes.iter().enumerate().filter(|(n, node)| own.contains(n) || own.is_empty() && node.schedulable);
    usable.map(|(_, node)| node.speed).reduce(f64::min).unwrap_or(1.0)
}

/// Translates `current` to the new executors' indexes. If `is_kept`, drops the locations that the present attempts give
/// up.
fn renumber(current: &Current, resizings: &[Resizing], is_kept: bool) -> Current {
    let of_topology = |(t, resizing): (usize, &Resizing)| {
        let topology = &resizing.sized.load.topology;
        let has_workers = current.assignment.workers(t).len() <= topology.workers;
        let of_component = |(c, new_executors): (usize, &Vec<NewExecutor>)| {
            let stays = match resizing.attempt {
                _ if !is_kept || !resizing.is_changed => true,
                Attempt::KeepLocations => has_workers,
                Attempt::KeepState => has_state(&topology.components[c]),
                _ => false,
            };
            new_executors
                .iter()
                .map(|new_executor| current.assignment.0[t][c][new_executor.predecessor.filter(|_| stays)?])
                .collect()
        };
        resizing.new_executors.iter().enumerate().map(of_component).collect()
    };
    let lost = current.lost.iter().filter(|(executor, _)| !resizings[executor.topology].is_changed);
    Current {
        assignment: Assignment(resizings.iter().enumerate().map(of_topology).collect()),
        lost: lost.map(|(executor, location)| (*executor, location.clone())).collect(),
    }
}

fn migration(deployment: &Deployment, current: &Current, resizings: &[Resizing], next: &Assignment) -> Migration {
    let running =
        deployment.topologies.iter().enumerate().filter(|(t, _)| current.assignment.runs(*t) && next.is_complete(*t));
    let changes = running.flat_map(|(t, topology)| {
        topology.components.iter().enumerate().filter(|(_, old)| has_state(old)).map(move |(c, _)| ComponentChange {
            topology: t,
            component: c,
            old_locations: &current.assignment.0[t][c],
            new_executors: &resizings[t].new_executors[c],
            new_locations: &next.0[t][c],
        })
    });
    Migration::of(deployment, changes)
}

fn has_state(component: &Component) -> bool {
    !component.task_state_bytes.is_empty()
}
