//! The distribution of latency, from probes that walk the slowest path through the queues as they stand.

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::Serialize;
use utoipa::ToSchema;

use super::phase::{Input, Phase, Stage};
use super::queues::Queues;
use crate::learn::quantile;

/// Over the tuples that the spouts emitted. All 0 if there were none.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = SimulatedLatency)]
pub struct Latency {
    pub mean: f64,
    pub p50: f64,
    pub p99: f64,
}

#[derive(Default)]
pub struct Probes {
    /// Each one's milliseconds, and the tuples that it stands for.
    times: Vec<(f64, f64)>,
    reported: usize,
}

/// A tuple's time in one executor, in seconds: it waits until the node is up, then `fixed`, then an exponential time.
struct Stay {
    down: f64,
    fixed: f64,
    random: f64,
    /// The share of the component's tuples that go to this executor or an earlier one.
    up_to_share: f64,
}

impl Probes {
    pub fn send(
        &mut self,
        count: usize,
        emitted: f64,
        phase: &Phase,
        queues: &Queues,
        down_seconds: &[f64],
        random: &mut Xoshiro256PlusPlus,
    ) {
        if emitted <= 0.0 {
            return;
        }
        let mut stays: Vec<Vec<Stay>> = phase.stages.iter().map(|_| Vec::new()).collect();
        phase.stages.iter().for_each(|stage| stays[stage.component] = stays_in(stage, queues, down_seconds));
        let path = slowest_path(phase, &stays);
        for _ in 0..count {
            let mut clock = 0.0_f64;
            for &(component, delay) in &path {
                let (stays, key) = (&stays[component], random.random::<f64>());
                let stay = &stays[stays.partition_point(|stay| stay.up_to_share <= key).min(stays.len() - 1)];
                let draw = -(1.0 - random.random::<f64>()).ln();
                clock = (clock + delay).max(stay.down) + stay.fixed + stay.random * draw;
            }
            self.times.push((clock * 1000.0, emitted / count as f64));
        }
    }

    /// Of the probes since the last call.
    pub fn recent_mean(&mut self) -> Option<f64> {
        let from = std::mem::replace(&mut self.reported, self.times.len());
        mean(&self.times[from..])
    }

    pub fn latency(&self) -> Latency {
        let at = |share| quantile(self.times.iter().copied(), share);
        Latency { mean: mean(&self.times).unwrap_or(0.0), p50: at(0.5), p99: at(0.99) }
    }
}

/// As much of a stay as the steady M/M/1 queue explains is exponential. A backlog beyond that is a certain wait.
fn stays_in(stage: &Stage, queues: &Queues, down_seconds: &[f64]) -> Vec<Stay> {
    let mut up_to_share = 0.0;
    let stays = stage.servers.iter().zip(&queues.held[stage.component]).map(|(server, held)| {
        let mean = (1.0 + held) / server.capacity_per_s;
        let spare = server.capacity_per_s - stage.handled_per_s * server.share;
        let random = mean.min(1.0 / if spare > 0.0 { spare } else { server.capacity_per_s });
        up_to_share += server.share;
        Stay { down: down_seconds[server.node], fixed: mean - random, random, up_to_share }
    });
    stays.collect()
}

/// From a spout on: each component, and the delay of the stream that leads to it. Acks are on no tuple's path.
fn slowest_path(phase: &Phase, stays: &[Vec<Stay>]) -> Vec<(usize, f64)> {
    // By component: the mean time up to its end, and the input by which that comes.
    let mut reach: Vec<(f64, Option<&Input>)> = vec![(f64::NEG_INFINITY, None); stays.len()];
    for stage in &phase.stages {
        let inputs = stage.inputs.iter().filter(|input| !input.closes_cycle && !input.acks && input.tuples > 0.0);
        let ways = inputs.map(|input| (reach[input.from].0 + input.delay_seconds, Some(input)));
        let start = (if stage.is_spout { 0.0 } else { f64::NEG_INFINITY }, None);
        let (before, by) = ways.fold(start, |best, way| if way.0 > best.0 { way } else { best });
        let shared = stage.servers.iter().zip(&stays[stage.component]);
        let stay: f64 = shared.map(|(server, stay)| server.share * (stay.down + stay.fixed + stay.random)).sum();
        reach[stage.component] = (before + stay, by);
    }
    let last = (0..reach.len()).max_by(|&a, &b| reach[a].0.total_cmp(&reach[b].0));
    let backwards = std::iter::successors(last, |&c| reach[c].1.map(|input| input.from));
    let mut path: Vec<_> = backwards.map(|c| (c, reach[c].1.map_or(0.0, |input| input.delay_seconds))).collect();
    path.reverse();
    path
}

fn mean(times: &[(f64, f64)]) -> Option<f64> {
    let tuples: f64 = times.iter().map(|(_, tuples)| tuples).sum();
    (tuples > 0.0).then(|| times.iter().map(|(ms, tuples)| ms * tuples).sum::<f64>() / tuples)
}
