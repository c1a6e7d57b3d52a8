//! Sizing for latency: executors are added one at a time where they shorten the slowest path most, as in Fu et al.,
//! "DRS: dynamic resource scheduling for real-time analytics over fast streams", ICDCS 2015.
//!
//! Storm gives each executor a queue of its own, so a component is several M/M/1 queues, and not one M/M/k.

use super::load::Load;
use crate::cancel::Cancel;
use crate::refusal::Refusal;

/// An executor that takes less than this share off the latency is not worth having.
const LEAST_GAIN: f64 = 0.001;

/// Adds executors until the latency is at most `goal_ms`, nothing more `fits`, or nothing more helps.
pub fn shorten(
    load: &mut Load,
    goal_ms: f64,
    hop_ms: f64,
    fits: impl Fn(&Load) -> bool,
    cancel: &Cancel,
) -> Result<(), Refusal> {
    let mut is_open: Vec<bool> = (0..load.service.len()).map(|c| load.is_sizable(c)).collect();
    loop {
        cancel.check()?;
        let (latency_ms, path) = slowest_path(load, hop_ms);
        if latency_ms <= goal_ms {
            return Ok(());
        }
        let steps: Vec<_> = path.into_iter().filter(|&c| is_open[c]).filter_map(|c| next_size(load, c)).collect();
        let best = steps.into_iter().max_by(|a, b| a.gain_ms.total_cmp(&b.gain_ms));
        let Some(Growth { component, size, .. }) = best.filter(|it| it.gain_ms > LEAST_GAIN * latency_ms) else {
            return Ok(());
        };
        let before = std::mem::replace(&mut load.topology.components[component].parallelism, size);
        load.settle()?;
        if !fits(load) {
            (load.topology.components[component].parallelism, is_open[component]) = (before, false);
            load.settle()?;
        }
    }
}

/// Its milliseconds and its components, if every stream takes `hop_ms`.
pub fn slowest_path(load: &Load, hop_ms: f64) -> (f64, Vec<usize>) {
    let mut reach: Vec<Option<(f64, Option<usize>)>> = vec![None; load.service.len()];
    for &c in &load.order.components {
        let inputs = load.order.inputs[c].iter().map(|&s| &load.topology.streams[s]).filter(|stream| !stream.acks);
        let ways = inputs.filter_map(|stream| Some((reach[stream.from]?.0 + hop_ms, Some(stream.from))));
        let start = load.topology.components[c].is_spout().then_some((0.0, None));
        let longest = ways.chain(start).max_by(|a, b| a.0.total_cmp(&b.0));
        reach[c] = longest.map(|(ms, from)| (ms + stay_ms(load, c), from));
    }
    let ends = reach.iter().enumerate().filter_map(|(c, reach)| Some(((*reach)?.0, c)));
    let Some((ms, last)) = ends.max_by(|a, b| a.0.total_cmp(&b.0)) else { return (0.0, Vec::new()) };
    (ms, std::iter::successors(Some(last), |&c| reach[c]?.1).collect())
}

struct Growth {
    component: usize,
    size: usize,
    /// For each executor that is added.
    gain_ms: f64,
}

/// Tasks come whole, so one executor more may change nothing where a few more would.
fn next_size(load: &mut Load, c: usize) -> Option<Growth> {
    let (present, stay) = (load.topology.components[c].parallelism, stay_ms(load, c));
    let sizes = load.sizes_from(c, present + 1).filter(|&size| size > present).take_while(|&size| size <= 2 * present);
    let growth = |size| {
        let gain_ms = (stay - load.with_size(c, size, stay_ms)) / (size - present) as f64;
        Growth { component: c, size, gain_ms }
    };
    sizes.map(growth).find(|growth| growth.gain_ms > stay * 1e-9)
}

/// A tuple's mean time in a component.
fn stay_ms(load: &Load, c: usize) -> f64 {
    let (service_ms, busy) = (load.service[c] * 1000.0, load.utilizations(c));
    let all: f64 = busy.iter().sum();
    if load.topology.components[c].is_spout() || all == 0.0 {
        return service_ms;
    }
    service_ms * busy.iter().map(|&busy| busy * load.topology.services_waited(busy)).sum::<f64>() / all
}
