//! Chooses the executors, workers and queue length of one topology.

use super::candidates::{Choice, History};
use super::capacity::FreeCapacity;
use super::diagnosis::{self, Diagnosis, Obstacle};
use super::latency::{shorten, slowest_path};
use super::load::Load;
use super::{Goal, Scaling};
use crate::storm::topology::{Packing, Topology};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// Flink's autoscaler has the same target.
const TARGET_UTILIZATION: f64 = 0.7;
/// The default band round the target. It is narrow enough to exclude a saturated executor.
const BAND: f64 = 0.2;
const FULL_QUEUE: f64 = 0.8;
const QUEUE_TUPLES: (usize, usize) = (64, 1 << 20);
const HALVINGS: usize = 30;

pub struct Sizer<'a> {
    pub scaling: &'a Scaling,
    pub capacity: &'a FreeCapacity<'a>,
    pub max_executors: usize,
    pub max_latency_ms: Option<f64>,
    /// The network delay of a stream once the topology has several workers.
    pub hop_ms: f64,
    pub cancel: &'a Cancel,
}

pub struct Sizes {
    /// The load at the requested rate, with the new sizes, workers and queue length.
    pub load: Load,
    pub obstacle: Option<Diagnosis>,
    pub choice: Option<Choice>,
}

impl Sizer<'_> {
    /// `measured` is the topology as it was given, and `present` its load at the rate to be carried.
    pub fn size(&self, measured: &Topology, present: &Load, history: &History, runs: bool) -> Result<Sizes, Refusal> {
        if let Some(choice) = history.choose(present, self)? {
            let mut load = present.with_sizes(&choice.configuration.sizes)?;
            load.topology.workers = choice.configuration.workers;
            let message = "no candidate is predicted to meet the rate and the limits; this one has the most capacity";
            let obstacle = (!choice.meets_goal).then(|| (Obstacle::History, message.to_owned()));
            return Ok(Sizes { load, obstacle, choice: Some(choice) });
        }
        let (mut load, obstacle) = self.by_queueing(present)?;
        if self.is_settled(present, &load, runs) {
            load = present.clone();
        }
        if !runs || load.sizes() != present.sizes() {
            let (asked, needed) = (load.topology.workers, self.workers_for(&load));
            // Without known loads, nothing shows that fewer workers would do.
            let floor = if load.topology.packing == Packing::Spread { asked } else { 1 };
            load.topology.workers = needed.unwrap_or(asked).max(floor);
        }
        load.topology.queue_tuples = self.queue_tuples(measured, present, &load);
        Ok(Sizes { load, obstacle, choice: None })
    }

    /// The workers that these sizes need. None if there are too many executors, or the cluster cannot hold them.
    pub fn workers_for(&self, load: &Load) -> Option<usize> {
        self.capacity.workers_for(&load.topology).filter(|_| load.topology.executor_count() <= self.max_executors)
    }

    fn target(&self) -> f64 {
        self.scaling.target_utilization.unwrap_or(TARGET_UTILIZATION)
    }

    fn by_queueing(&self, present: &Load) -> Result<(Load, Option<Diagnosis>), Refusal> {
        let fits = |load: &Load| self.workers_for(load).is_some();
        let mut load = self.fitted(present, 1.0)?;
        if !fits(&load) {
            let message = format!("the rate needs {} executors, which is more than", load.topology.executor_count());
            let obstacle = if load.topology.executor_count() > self.max_executors {
                (Obstacle::MaxExecutors, format!("{message} the {} that are allowed", self.max_executors))
            } else {
                (Obstacle::Cluster, format!("{message} the cluster has room for"))
            };
            return Ok((self.greatest(present, 1e-6, 1.0, fits)?, Some(obstacle)));
        }
        let mut obstacle = diagnosis::of_overload(&load, self.target());
        let goal_ms = if self.scaling.goal == Goal::MinLatency { Some(0.0) } else { self.max_latency_ms };
        if self.scaling.goal == Goal::MaxThroughput {
            // The component that runs out of tasks first caps the rate. Sizing the others beyond it would leave them
            // idle.
            let mut widest =
                present.with_sizes(&Vec::from_iter(present.topology.components.iter().map(|it| it.tasks)))?;
            widest.fit(0.0, self.cancel)?;
            let max = widest.bottleneck().map_or(1.0, |(_, busy)| self.target() / busy);
            load = self.greatest(present, 1.0, max.max(1.0), fits)?;
        }
        if let Some(goal_ms) = goal_ms {
            // The second pass is for sizes that need another worker, which adds network delay.
            for _ in 0..2 {
                let hop_ms = self.hop_ms(&load);
                shorten(&mut load, goal_ms, hop_ms, fits, self.cancel)?;
            }
        }
        if let Some(max) = self.max_latency_ms
            && let ms = self.latency_ms(&load)
            && ms > max
        {
            let message =
                format!("more executors will not help: the latency stays at {ms:.3} ms, over the limit of {max}");
            obstacle.get_or_insert((Obstacle::Latency, message));
        }
        Ok((load, obstacle))
    }

    /// The load at `factor` times the rate, sized for it.
    fn fitted(&self, present: &Load, factor: f64) -> Result<Load, Refusal> {
        self.cancel.check()?;
        let mut scaled = present.at_rates(|_, rate| rate * factor)?;
        scaled.fit(self.target(), self.cancel)?;
        Ok(scaled)
    }

    /// Bisects for the greatest multiple of the rate whose sizes `fit`, and returns the load with those sizes.
    fn greatest(
        &self,
        present: &Load,
        mut low: f64,
        mut high: f64,
        fits: impl Fn(&Load) -> bool,
    ) -> Result<Load, Refusal> {
        for _ in 0..HALVINGS {
            let middle = (low * high).sqrt();
            if fits(&self.fitted(present, middle)?) { low = middle } else { high = middle }
        }
        present.with_sizes(&self.fitted(present, low)?.sizes())
    }

    /// Whether the topology runs well enough to be left alone. Every change restarts workers.
    fn is_settled(&self, present: &Load, sized: &Load, runs: bool) -> bool {
        let Some(band) = self.scaling.band.or(runs.then_some(BAND)) else { return false };
        let (now, then) = (present.sizes(), sized.sizes());
        let is_content = |c: usize| {
            let busy = present.busiest(c);
            now[c] == then[c] || (busy - self.target()).abs() <= band && busy < 1.0
        };
        self.scaling.goal == Goal::FewestResources
            && present.topology.executor_count() <= self.max_executors
            && self.max_latency_ms.is_none_or(|max| self.latency_ms(present) <= max)
            && (0..now.len()).all(is_content)
    }

    /// Chooses the queue length. A queue that fills although its executor has spare time is hit by bursts, so it is
    /// doubled. Under a limit on latency, a full queue must drain in time. Storm requires a power of two.
    fn queue_tuples(&self, measured: &Topology, present: &Load, sized: &Load) -> usize {
        let has_bursts = measured.components.iter().enumerate().any(|(c, component)| {
            let is_full = component.measured.iter().any(|seen| seen.queue_fill.is_some_and(|fill| fill >= FULL_QUEUE));
            is_full && present.service[c] > 0.0
        });
        let has_spare_time = present.bottleneck().is_some_and(|(_, busy)| busy <= self.target() + BAND);
        let (min, max) = QUEUE_TUPLES;
        let mut queue = measured.queue_tuples;
        if has_bursts && has_spare_time && queue < max {
            queue = (queue + 1).next_power_of_two();
        }
        let slowest_ms = 1000.0 * sized.service.iter().copied().fold(0.0, f64::max);
        match self.max_latency_ms.map(|ms| ((ms / slowest_ms) as usize).max(min)) {
            Some(drained) if drained < queue => 1 << drained.ilog2(),
            _ => queue,
        }
    }

    fn latency_ms(&self, load: &Load) -> f64 {
        slowest_path(load, self.hop_ms(load)).time
    }

    fn hop_ms(&self, load: &Load) -> f64 {
        if self.capacity.workers_for(&load.topology) == Some(1) { 0.0 } else { self.hop_ms }
    }
}
