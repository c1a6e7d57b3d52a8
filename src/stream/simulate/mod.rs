//! A placed cluster through time, while rates change and nodes fail.
//!
//! Tuples are a fluid (`queues`), so a million a second cost no more than ten. Probes that walk through the queues give
//! the distribution of latency (`latency`). Routing and the nodes' limits are the judge's, for the rates of the moment.

mod latency;
mod phase;
mod queues;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::Serialize;
use utoipa::ToSchema;

pub use latency::Latency;

use self::latency::{Probes, Route};
use self::phase::Phase;
use self::queues::Queues;
use super::assignment::Assignment;
use super::deployment::Deployment;
use super::topology::{Role, Topology};
use crate::cancel::Cancel;
use crate::refusal::Refusal;

const TIMELINE_POINTS: usize = 60;
/// Larger clusters get longer steps and fewer probes, so that all take about as long.
const MOST_STEPS_A_POINT: usize = 10;
const EXECUTOR_STEPS_A_POINT: usize = 20_000;
const MOST_PROBES_A_STEP: usize = 200;
const PROBE_HOPS_A_STEP: usize = 2_000;

pub struct Scenario {
    pub duration_seconds: f64,
    /// By time.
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

/// A node's executors stand still for a time.
#[derive(Clone, Copy)]
pub struct Outage {
    pub node: usize,
    pub from_seconds: f64,
    pub until_seconds: f64,
}

/// What became of one topology.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = SimulatedTopology)]
pub struct Simulated {
    pub name: String,
    /// The spouts' tuples that went all the way through, as a mean over the whole time.
    pub throughput_per_s: f64,
    /// From a spout to the end of the slowest path. The wait in the source is not in it.
    pub latency_ms: Latency,
    /// At the end: the spouts' tuples that wait in the source, or are still on their way.
    pub backlog_tuples: f64,
    /// The component whose executor was busiest at any time. Null if no service time is known.
    #[schema(required)]
    pub bottleneck: Option<String>,
    /// The node whose CPU or bandwidth held the topology back, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bottleneck_node: Option<String>,
    pub timeline: Vec<Interval>,
}

/// A sixtieth of the time.
#[derive(Debug, Default, Serialize, ToSchema)]
#[schema(as = SimulatedInterval)]
pub struct Interval {
    /// Its end.
    pub at_seconds: f64,
    pub offered_per_s: f64,
    pub throughput_per_s: f64,
    /// The mean. Null if the spouts emitted nothing.
    #[schema(required)]
    pub latency_ms: Option<f64>,
    pub backlog_tuples: f64,
    /// The share of the interval in which the spouts were held back.
    pub back_pressure: f64,
}

/// One topology while it is simulated.
struct Trace {
    /// By component; 0 for a bolt.
    offered: Vec<f64>,
    queues: Queues,
    probes: Probes,
    /// Of the spouts' tuples.
    arrived: f64,
    completed: f64,
    /// The one under way. Until it is closed, its figures are sums.
    interval: Interval,
    timeline: Vec<Interval>,
    /// The greatest utilisation so far, and whose it was.
    bottleneck: Option<(f64, usize)>,
    bottleneck_node: Option<usize>,
}

/// Every topology of `assignment` is whole.
pub fn simulate(
    deployment: &Deployment,
    assignment: &Assignment,
    scenario: &Scenario,
    cancel: &Cancel,
) -> Result<Vec<Simulated>, Refusal> {
    let count = |of: fn(&Topology) -> usize| deployment.topologies.iter().map(of).sum::<usize>().max(1);
    let steps = (EXECUTOR_STEPS_A_POINT / count(Topology::executor_count)).clamp(1, MOST_STEPS_A_POINT);
    let probes = (PROBE_HOPS_A_STEP / count(|topology| topology.components.len())).clamp(2, MOST_PROBES_A_STEP);
    let span = scenario.duration_seconds / TIMELINE_POINTS as f64;

    let mut traces: Vec<Trace> = deployment.topologies.iter().map(Trace::new).collect();
    let (mut loaded, mut changes) = (deployment.clone(), scenario.rates.iter().peekable());
    let (mut phases, mut random) = (Vec::new(), Xoshiro256PlusPlus::seed_from_u64(0));
    for point in 0..TIMELINE_POINTS {
        for step in scenario.cuts(point as f64 * span, span, steps).windows(2) {
            let (now, seconds) = (step[0], step[1] - step[0]);
            while let Some(change) = changes.next_if(|change| change.at_seconds <= step[0].midpoint(step[1])) {
                traces[change.topology].offer(change, &mut loaded.topologies[change.topology]);
                phases.clear();
            }
            if phases.is_empty() {
                phases = Phase::all(&loaded, assignment, cancel)?;
            }
            let down_seconds = scenario.down_seconds(deployment.nodes.len(), now, seconds);
            for ((trace, phase), topology) in traces.iter_mut().zip(&phases).zip(&deployment.topologies) {
                cancel.check()?;
                let emitted = trace.advance(phase, &down_seconds, seconds);
                if emitted > 0.0 {
                    let route = Route::of(topology, phase, &trace.queues, &down_seconds);
                    trace.probes.send(probes, emitted, &route, &mut random);
                }
            }
        }
        traces.iter_mut().for_each(|trace| trace.close_interval((point + 1) as f64 * span, span));
    }
    let result = |(trace, topology): (Trace, &Topology)| Simulated {
        name: topology.name.clone(),
        throughput_per_s: trace.completed / scenario.duration_seconds,
        backlog_tuples: trace.backlog(),
        latency_ms: trace.probes.latency(),
        bottleneck: trace.bottleneck.map(|(_, c)| topology.components[c].id.clone()),
        bottleneck_node: trace.bottleneck_node.map(|node| deployment.nodes[node].id.clone()),
        timeline: trace.timeline,
    };
    Ok(traces.into_iter().zip(&deployment.topologies).map(result).collect())
}

impl Scenario {
    /// The bounds of an interval's steps. Nothing changes inside a step.
    fn cuts(&self, start: f64, span: f64, steps: usize) -> Vec<f64> {
        let of_outages = self.outages.iter().flat_map(|outage| [outage.from_seconds, outage.until_seconds]);
        let events = self.rates.iter().map(|change| change.at_seconds).chain(of_outages);
        let regular = (0..=steps).map(|step| start + span * step as f64 / steps as f64);
        let mut cuts: Vec<f64> = regular.chain(events.filter(|at| (start..start + span).contains(at))).collect();
        cuts.sort_by(f64::total_cmp);
        cuts.dedup_by(|next, kept| *next - *kept < span * 1e-6);
        cuts
    }

    /// By node: how long it stays down from the middle of a step.
    fn down_seconds(&self, nodes: usize, now: f64, seconds: f64) -> Vec<f64> {
        let (mut down, middle) = (vec![0.0_f64; nodes], now + seconds / 2.0);
        for outage in self.outages.iter().filter(|outage| outage.from_seconds <= middle) {
            down[outage.node] = down[outage.node].max(outage.until_seconds - middle);
        }
        down
    }
}

impl Trace {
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

    /// When all spouts fall silent, `loaded` keeps its rates: the backlog still drains the way that it came.
    fn offer(&mut self, change: &RateChange, loaded: &mut Topology) {
        self.offered[change.spout] = change.rate_per_s;
        if self.offered.iter().any(|rate| *rate > 0.0) {
            let spouts = loaded.components.iter_mut().zip(&self.offered).filter(|(component, _)| component.is_spout());
            spouts.for_each(|(spout, &rate_per_s)| spout.role = Role::Spout { rate_per_s });
        }
    }

    /// Returns the tuples that the spouts emitted.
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
