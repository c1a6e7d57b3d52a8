//! The latency distribution, sampled by probes that walk the slowest path through the current queues.

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::phase::{Phase, Station};
use super::queues::Queues;
use crate::learn::quantile;
use crate::storm::topology::Topology;

/// The latency in milliseconds over all emitted tuples. All figures are 0 if there were none.
#[derive(Debug)]
pub struct Latency {
    pub mean: f64,
    pub p50: f64,
    pub p99: f64,
}

#[derive(Default)]
pub struct Probes {
    /// Each probe's latency in milliseconds, and the number of tuples that it stands for.
    times: Vec<(f64, f64)>,
    reported: usize,
}

/// A tuple's time in one executor, in seconds: it waits until the node is up, then `fixed`, then an exponential time.
struct Stay {
    down: f64,
    fixed: f64,
    random: f64,
    /// This executor's share of the component's tuples, and the running total up to it.
    share: f64,
    up_to_share: f64,
}

/// The slowest path through the current queues: for each component, the delay of the stream into it and its executors'
/// stays.
pub struct ProbePath(Vec<(f64, Vec<Stay>)>);

impl ProbePath {
    pub fn of(topology: &Topology, phase: &Phase, queues: &Queues, down_seconds: &[f64]) -> Self {
        let mut stays: Vec<Vec<Stay>> = phase.stations.iter().map(|_| Vec::new()).collect();
        phase.stations.iter().for_each(|station| stays[station.component] = stays_in(station, queues, down_seconds));
        let mean = |c: usize| stays[c].iter().map(|stay| stay.share * (stay.down + stay.fixed + stay.random)).sum();
        let path = phase.order.slowest_path(topology, mean, |s| phase.delay_seconds[s]);
        let delay = |c: usize| path.entered_by[c].and_then(|s| phase.delay_seconds[s]).unwrap_or(0.0);
        Self(path.components.iter().map(|&c| (delay(c), std::mem::take(&mut stays[c]))).collect())
    }

    /// The latency of one random tuple.
    fn seconds(&self, rng: &mut Xoshiro256PlusPlus) -> f64 {
        self.0.iter().fold(0.0, |clock, (delay, stays)| {
            let key = rng.random::<f64>();
            let stay = &stays[stays.partition_point(|stay| stay.up_to_share <= key).min(stays.len() - 1)];
            let draw = -(1.0 - rng.random::<f64>()).ln();
            (clock + delay).max(stay.down) + stay.fixed + stay.random * draw
        })
    }
}

impl Probes {
    /// Sends `count` probes, which together stand for the `emitted` tuples.
    pub fn send(&mut self, count: usize, emitted: f64, path: &ProbePath, rng: &mut Xoshiro256PlusPlus) {
        self.times.extend((0..count).map(|_| (path.seconds(rng) * 1000.0, emitted / count as f64)));
    }

    /// The mean latency of the probes sent since the last call.
    pub fn recent_mean(&mut self) -> Option<f64> {
        let from = std::mem::replace(&mut self.reported, self.times.len());
        mean(&self.times[from..])
    }

    pub fn latency(&self) -> Latency {
        let at = |share| quantile(self.times.iter().copied(), share);
        Latency { mean: mean(&self.times).unwrap_or(0.0), p50: at(0.5), p99: at(0.99) }
    }
}

/// The part of a stay that a steady M/M/1 queue explains is exponential. Any backlog beyond that is a fixed wait.
fn stays_in(station: &Station, queues: &Queues, down_seconds: &[f64]) -> Vec<Stay> {
    let mut up_to_share = 0.0;
    let stays = station.servers.iter().zip(&queues.held[station.component]).map(|(server, held)| {
        let mean = (1.0 + held) / server.capacity_per_s;
        let spare = server.capacity_per_s - station.handled_per_s * server.share;
        let random = mean.min(1.0 / if spare > 0.0 { spare } else { server.capacity_per_s });
        up_to_share += server.share;
        Stay { down: down_seconds[server.node], fixed: mean - random, random, share: server.share, up_to_share }
    });
    stays.collect()
}

fn mean(times: &[(f64, f64)]) -> Option<f64> {
    let tuples: f64 = times.iter().map(|(_, tuples)| tuples).sum();
    (tuples > 0.0).then(|| times.iter().map(|(ms, tuples)| ms * tuples).sum::<f64>() / tuples)
}
