//! Simulates a placed cluster over time, while rates change and nodes fail.
//!
//! Tuples are modelled as a fluid ([`queues`]), so the cost does not depend on the rates. Probes sent through the
//! queues give the latency distribution ([`latency`]). Routing and the nodes' limits come from the judge, whenever a
//! rate changes.
//!
//! For example, a bolt that can handle 500 tuples a second gets 200, and its node fails for 5 s. Its queue grows to
//! 1,000 tuples and then drains at 300 a second, so the latency is back to normal a little over 3 s later.

mod latency;
mod phase;
mod queues;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

pub use latency::Latency;

use self::latency::{ProbePath, Probes};
use self::phase::Phase;
use self::queues::Queues;
use super::assignment::Assignment;
use super::deployment::Deployment;
use super::topology::{Role, Topology};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

const TIMELINE_POINTS: usize = 60;
/// Larger clusters get longer steps and fewer probes, so that all take about as long.
const MAX_STEPS_A_POINT: usize = 10;
const EXECUTOR_STEPS_A_POINT: usize = 20_000;
const MAX_PROBES_A_STEP: usize = 200;
const PROBE_HOPS_A_STEP: usize = 2_000;

pub struct Scenario {
    pub duration_seconds: f64,
    /// The changes of the spouts' rates, in time order.
    pub rates: Vec<RateChange>,
    pub outages: Vec<Outage>,
}

#[derive(Clone, Copy)]
pub struct RateChange {
    pub topology: usize,
    pub spout: usize,
    pub at_seconds: f64,
    pub rate_per_s: f64,
}

/// A period in which a node's executors do no work.
#[derive(Clone, Copy)]
pub struct Outage {
    pub node: usize,
    pub from_seconds: f64,
    pub until_seconds: f64,
}

/// How one topology performed.
pub struct Simulated {
    /// The mean rate at which spout tuples were fully processed.
    pub throughput_per_s: f64,
    pub latency_ms: Latency,
    /// The spout tuples that were not fully processed at the end.
    pub backlog_tuples: f64,
    /// The component whose executor was busiest at any time.
    pub bottleneck: Option<usize>,
    /// The node whose CPU or bandwidth held the topology back.
    pub bottleneck_node: Option<usize>,
    pub timeline: Vec<Interval>,
}

/// One point of the timeline.
#[derive(Default)]
pub struct Interval {
    /// The time at which the interval ends.
    pub at_seconds: f64,
    pub offered_per_s: f64,
    pub throughput_per_s: f64,
    /// The mean latency, or None if the spouts emitted nothing.
    pub latency_ms: Option<f64>,
    pub backlog_tuples: f64,
    /// The share of the interval in which the spouts were held back.
    pub back_pressure: f64,
}

/// The state of one topology during the simulation.
struct TopologyRun {
    /// The rate offered to each spout. It is 0 for a bolt.
    offered: Vec<f64>,
    queues: Queues,
    probes: Probes,
    /// The spout tuples that have been offered, and fully processed, so far.
    arrived: f64,
    completed: f64,
    /// The current interval. Its figures are sums until it is closed.
    interval: Interval,
    timeline: Vec<Interval>,
    /// The greatest utilisation so far, and its component.
    bottleneck: Option<(f64, usize)>,
    bottleneck_node: Option<usize>,
}

/// Every executor must be assigned.
pub fn simulate(
    deployment: &Deployment,
    assignment: &Assignment,
    scenario: &Scenario,
    cancel: &Cancel,
) -> Result<Vec<Simulated>, Refusal> {
    let count = |of: fn(&Topology) -> usize| deployment.topologies.iter().map(of).sum::<usize>().max(1);
    let steps = (EXECUTOR_STEPS_A_POINT / count(Topology::executor_count)).clamp(1, MAX_STEPS_A_POINT);
    let probes = (PROBE_HOPS_A_STEP / count(|topology| topology.components.len())).clamp(2, MAX_PROBES_A_STEP);
    let span = scenario.duration_seconds / TIMELINE_POINTS as f64;

    let mut runs: Vec<TopologyRun> = deployment.topologies.iter().map(TopologyRun::new).collect();
    let (mut loaded, mut changes) = (deployment.clone(), scenario.rates.iter().peekable());
    let (mut phases, mut rng) = (Vec::new(), Xoshiro256PlusPlus::seed_from_u64(0));
    for point in 0..TIMELINE_POINTS {
        for step in scenario.cuts(point as f64 * span, span, steps).windows(2) {
            let (now, seconds) = (step[0], step[1] - step[0]);
            while let Some(change) = changes.next_if(|change| change.at_seconds <= step[0].midpoint(step[1])) {
                runs[change.topology].offer(change, &mut loaded.topologies[change.topology]);
                phases.clear();
            }
            if phases.is_empty() {
                phases = Phase::all(&loaded, assignment, cancel)?;
            }
            let down_seconds = scenario.down_seconds(deployment.nodes.len(), now, seconds);
            for ((run, phase), topology) in runs.iter_mut().zip(&phases).zip(&deployment.topologies) {
                cancel.check()?;
                let emitted = run.advance(phase, &down_seconds, seconds);
                if emitted > 0.0 {
                    let path = ProbePath::of(topology, phase, &run.queues, &down_seconds);
                    run.probes.send(probes, emitted, &path, &mut rng);
                }
            }
        }
        runs.iter_mut().for_each(|run| run.close_interval((point + 1) as f64 * span, span));
    }
    let result = |run: TopologyRun| Simulated {
        throughput_per_s: run.completed / scenario.duration_seconds,
        backlog_tuples: run.backlog(),
        latency_ms: run.probes.latency(),
        bottleneck: run.bottleneck.map(|(_, c)| c),
        bottleneck_node: run.bottleneck_node,
        timeline: run.timeline,
    };
    Ok(runs.into_iter().map(result).collect())
}

impl Scenario {
    /// The times that divide an interval into steps. No rate changes and no node fails inside a step.
    fn cuts(&self, start: f64, span: f64, steps: usize) -> Vec<f64> {
        let of_outages = self.outages.iter().flat_map(|outage| [outage.from_seconds, outage.until_seconds]);
        let events = self.rates.iter().map(|change| change.at_seconds).chain(of_outages);
        let regular = (0..=steps).map(|step| start + span * step as f64 / steps as f64);
        let mut cuts: Vec<f64> = regular.chain(events.filter(|at| (start..start + span).contains(at))).collect();
        cuts.sort_by(f64::total_cmp);
        cuts.dedup_by(|next, kept| *next - *kept < span * 1e-6);
        cuts
    }

    /// How much longer each node stays down, counted from the middle of a step.
    fn down_seconds(&self, nodes: usize, now: f64, seconds: f64) -> Vec<f64> {
        let (mut down, middle) = (vec![0.0_f64; nodes], now + seconds / 2.0);
        for outage in self.outages.iter().filter(|outage| outage.from_seconds <= middle) {
            down[outage.node] = down[outage.node].max(outage.until_seconds - middle);
        }
        down
    }
}

impl TopologyRun {
    fn new(topology: &Topology) -> Self {
        Self {
            offered: topology.components.iter().map(|component| component.spout_rate().unwrap_or(0.0)).collect(),
            queues: Queues::empty(topology),
            probes: Probes::default(),
            arrived: 0.0,
            completed: 0.0,
            interval: Interval::default(),
            timeline: Vec::new(),
            bottleneck: None,
            bottleneck_node: None,
        }
    }

    /// Applies a change of rate. If all spouts stop, `loaded` keeps its old rates, so that the backlog still has routes
    /// to drain by.
    fn offer(&mut self, change: &RateChange, loaded: &mut Topology) {
        self.offered[change.spout] = change.rate_per_s;
        if self.offered.iter().any(|rate| *rate > 0.0) {
            let spouts = loaded.components.iter_mut().zip(&self.offered).filter(|(component, _)| component.is_spout());
            spouts.for_each(|(spout, &rate_per_s)| spout.role = Role::Spout { rate_per_s });
        }
    }

    /// Advances by one step, and returns the tuples that the spouts emitted.
    fn advance(&mut self, phase: &Phase, down_seconds: &[f64], seconds: f64) -> f64 {
        let step = self.queues.advance(phase, &self.offered, down_seconds, seconds);
        let arrived = self.offered.iter().sum::<f64>() * seconds;
        self.arrived += arrived;
        let completed = (self.arrived - self.queues.backlog(phase) - self.completed).max(0.0);
        self.completed += completed;
        self.interval.offered_per_s += arrived;
        self.interval.throughput_per_s += completed;
        self.interval.back_pressure += if step.is_held_back { seconds } else { 0.0 };
        if phase.bottleneck > self.bottleneck {
            self.bottleneck = phase.bottleneck;
        }
        self.bottleneck_node = self.bottleneck_node.or(phase.bottleneck_node);
        step.emitted
    }

    fn close_interval(&mut self, at_seconds: f64, span: f64) {
        let sums = std::mem::take(&mut self.interval);
        let interval = Interval {
            at_seconds,
            offered_per_s: sums.offered_per_s / span,
            throughput_per_s: sums.throughput_per_s / span,
            latency_ms: self.probes.recent_mean(),
            backlog_tuples: self.backlog(),
            back_pressure: (sums.back_pressure / span).min(1.0),
        };
        self.timeline.push(interval);
    }

    fn backlog(&self) -> f64 {
        (self.arrived - self.completed).max(0.0)
    }
}
