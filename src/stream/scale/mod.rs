//! How many executors and workers each topology needs, where they go, and how its state follows them.
//!
//! A topology's `load` says how busy its executors would be at any size. The `sizer` picks sizes by that or, given a
//! history, among `candidates`. The placer then seats what is new, and `migration` prices the change.

mod candidates;
mod diagnosis;
mod latency;
mod learned;
mod load;
mod migration;
mod ranges;
mod room;
mod sizer;

use std::collections::BTreeMap;

use serde::Deserialize;
use utoipa::ToSchema;

pub use candidates::{LEAST_TRIALS, Past};
pub use diagnosis::Obstacle;
pub use learned::{Configuration, Figures};
pub use load::Load;
pub use migration::Migration;

use self::migration::Handover;
use self::ranges::Heir;
use self::room::Room;
use self::sizer::{Sizer, Sizes};
use super::assignment::Assignment;
use super::deployment::Deployment;
use super::judge::Judge;
use super::measure::is_saturated;
use super::policy::{Current, Outcome, Policy};
use super::replan::place;
use super::simulate::RateChange;
use super::topology::{Component, Packing, Topology};
use crate::cancel::Cancel;
use crate::refusal::Refusal;

/// How far an executor's share of the keys may lie above the mean, unless `max_imbalance` says.
const IMBALANCE: f64 = 0.2;

/// `fewest_resources`, the default, meets the rate and the limits. The others take what the cluster has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ScalingGoal)]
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
    /// By topology.
    pub max_executors: Vec<usize>,
    /// The rates to size for, whatever was measured.
    pub rates: Vec<RateChange>,
    /// By topology and spout. Under back-pressure a spout emits less than it is offered, so these then count.
    pub declared_rates: BTreeMap<(usize, usize), f64>,
    /// By topology.
    pub past: Vec<Past>,
}

pub struct Scaled {
    /// With the new sizes, at the rates that they are for.
    pub deployment: Deployment,
    /// What runs now, under the executors' new numbers.
    pub current: Current,
    pub outcome: Outcome,
    /// By topology.
    pub resizings: Vec<Resizing>,
    pub migration: Migration,
}

pub struct Resizing {
    /// At the old sizes.
    pub present: Load,
    pub sized: Sizes,
    /// Whether its executors, workers or queues change.
    pub is_changed: bool,
    pub runs: bool,
    /// By component.
    heirs: Vec<Vec<Heir>>,
    attempt: Attempt,
}

/// Sizing sees neither rules nor fragments of nodes. Where the placer then fails, each attempt asks less than the last.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Attempt {
    KeepSeats,
    KeepState,
    Anew,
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
    let (mut room, mut resizings) = (Room::beside(&judge, &current.seats), Vec::new());
    for t in 0..deployment.topologies.len() {
        room.vacate(t);
        let resizing = Resizing::of(&judge, current, policy, scaling, t, &room);
        let resizing = resizing.map_err(|refusal| refusal.within(t).within("topologies"))?;
        if resizing.is_changed || !current.seats.runs(t) {
            room.take(&resizing.sized.load.topology);
        } else {
            room.restore(t);
        }
        resizings.push(resizing);
    }
    loop {
        let topologies = resizings.iter().zip(&deployment.topologies).map(|(it, old)| it.topology(old)).collect();
        let resized = Deployment { topologies, ..deployment.clone() };
        let (carried, kept) = (carry(current, &resizings, false), carry(current, &resizings, true));
        let judge = Judge::new(&resized, cancel)?;
        let outcome = place(&judge, &kept, policy)?;
        let is_broken = !judge.violations(&outcome.assignment, &judge.predict(&outcome.assignment)?).is_empty();
        let mut is_final = true;
        for (t, resizing) in resizings.iter_mut().enumerate().filter(|(_, resizing)| resizing.is_changed) {
            if !outcome.assignment.is_whole(t) || is_broken && kept.seats.runs(t) {
                is_final &= !resizing.ask_less();
            }
        }
        if is_final {
            let migration = migration(deployment, current, &resizings, &outcome.assignment);
            return Ok(Scaled { deployment: resized, current: carried, outcome, resizings, migration });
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
        room: &Room,
    ) -> Result<Self, Refusal> {
        let (deployment, cancel) = (judge.deployment, judge.cancel);
        let (topology, seats) = (&deployment.topologies[t], &current.seats.0[t]);
        let runs = current.seats.runs(t) || topology.components.iter().any(|it| !it.measured.is_empty());
        let variants: Vec<usize> = seats.iter().map(|seats| seats[0].map_or(0, |seat| seat.variant)).collect();
        let present =
            demanded(&Load::new(topology, &variants, slowest_speed(deployment, current, t))?, topology, scaling, t)?;

        let sizer = Sizer {
            scaling,
            room,
            max_executors: scaling.max_executors[t],
            max_latency_ms: deployment.limits.max_latency_ms,
            hop_ms: deployment.network.worker_ms + deployment.network.node_ms,
            cancel,
        };
        let mut sized = sizer.size(topology, &present, &scaling.past[t], runs)?;
        sized.obstacle = diagnosis::of_measurements(deployment, topology, seats).or(sized.obstacle);
        if runs && policy.rebalance.is_some_and(|rebalance| rebalance.cooldown_left_seconds > 0.0) {
            sized = Sizes { load: present.clone(), choice: None, ..sized };
        }
        let imbalance = deployment.limits.max_imbalance.unwrap_or(IMBALANCE);
        let heirs = topology.components.iter().zip(sized.load.sizes()).map(|(old, size)| {
            if has_state(old) && runs && size != old.parallelism {
                ranges::least_moving(old, size, imbalance, cancel)
            } else {
                Ok(ranges::as_storm_cuts(old, size))
            }
        });
        let shape = |load: &Load| (load.sizes(), load.topology.workers, load.topology.queue_tuples);
        let (heirs, is_changed) = (heirs.collect::<Result<_, _>>()?, shape(&sized.load) != shape(&present));
        Ok(Self { present, sized, is_changed, runs, heirs, attempt: Attempt::KeepSeats })
    }

    /// What was measured of single executors still holds while the sizes do.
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

    /// False if there is nothing left to give up.
    fn ask_less(&mut self) -> bool {
        self.attempt = match self.attempt {
            Attempt::KeepSeats if self.runs => Attempt::KeepState,
            Attempt::KeepState => Attempt::Anew,
            Attempt::KeepSeats | Attempt::Anew => Attempt::MoreWorkers,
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
            self.heirs =
                self.present.topology.components.iter().map(|it| ranges::as_storm_cuts(it, it.parallelism)).collect();
            self.is_changed = false;
        }
        true
    }
}

/// At the rates to size for: those that are offered, and what clears the backlog in time.
fn demanded(load: &Load, measured: &Topology, scaling: &Scaling, t: usize) -> Result<Load, Refusal> {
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

/// Of the nodes that the topology runs on or, if it does not run, that it could.
fn slowest_speed(deployment: &Deployment, current: &Current, t: usize) -> f64 {
    let own = current.seats.nodes(t);
    let usable =
        deployment.nodes.iter().enumerate().filter(|(n, node)| own.contains(n) || own.is_empty() && node.schedulable);
    usable.map(|(_, node)| node.speed).reduce(f64::min).unwrap_or(1.0)
}

/// `current` under the new executors' numbers; if `is_kept`, with only the seats that the present attempts keep.
fn carry(current: &Current, resizings: &[Resizing], is_kept: bool) -> Current {
    let of_topology = |(t, resizing): (usize, &Resizing)| {
        let topology = &resizing.sized.load.topology;
        let has_workers = current.seats.workers(t).len() <= topology.workers;
        let of_component = |(c, heirs): (usize, &Vec<Heir>)| {
            let stays = match resizing.attempt {
                _ if !is_kept || !resizing.is_changed => true,
                Attempt::KeepSeats => has_workers,
                Attempt::KeepState => has_state(&topology.components[c]),
                _ => false,
            };
            heirs.iter().map(|heir| current.seats.0[t][c][heir.of.filter(|_| stays)?]).collect()
        };
        resizing.heirs.iter().enumerate().map(of_component).collect()
    };
    let lost = current.lost.iter().filter(|(executor, _)| !resizings[executor.topology].is_changed);
    Current {
        seats: Assignment(resizings.iter().enumerate().map(of_topology).collect()),
        lost: lost.map(|(executor, seat)| (*executor, seat.clone())).collect(),
    }
}

fn migration(deployment: &Deployment, current: &Current, resizings: &[Resizing], next: &Assignment) -> Migration {
    let running = deployment.topologies.iter().enumerate().filter(|(t, _)| current.seats.runs(*t) && next.is_whole(*t));
    let handovers = running.flat_map(|(t, topology)| {
        topology.components.iter().enumerate().filter(|(_, old)| has_state(old)).map(move |(c, old)| Handover {
            topology: &topology.name,
            old,
            old_seats: &current.seats.0[t][c],
            heirs: &resizings[t].heirs[c],
            new_seats: &next.0[t][c],
        })
    });
    Migration::of(deployment, handovers)
}

fn has_state(component: &Component) -> bool {
    !component.task_state_bytes.is_empty()
}
