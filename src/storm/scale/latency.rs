//! Sizing for latency: executors are added one at a time where they shorten the slowest path most, as in Fu et al.,
//! "DRS: dynamic resource scheduling for real-time analytics over fast streams", ICDCS 2015.
//!
//! Storm gives each executor a queue of its own, so a component is several M/M/1 queues, and not one M/M/k.

use super::load::Load;
use crate::storm::order::Path;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// An executor that takes less than this share off the latency is not worth having.
const MIN_GAIN: f64 = 0.001;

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
        let Path { time: latency_ms, components, .. } = slowest_path(load, hop_ms);
        if latency_ms <= goal_ms {
            return Ok(());
        }
        let growths = components.into_iter().filter(|&c| is_open[c]).filter_map(|c| next_size(load, c, cancel));
        let best = growths.min_by(|a, b| b.gain_ms.total_cmp(&a.gain_ms));
        let Some(Growth { component, size, .. }) = best.filter(|it| it.gain_ms > MIN_GAIN * latency_ms) else {
            return cancel.check();
        };
        let before = std::mem::replace(&mut load.topology.components[component].parallelism, size);
        load.update_rates()?;
        if !fits(load) {
            (load.topology.components[component].parallelism, is_open[component]) = (before, false);
            load.update_rates()?;
        }
    }
}

/// The slowest path in milliseconds, if every stream takes `hop_ms`.
pub fn slowest_path(load: &Load, hop_ms: f64) -> Path {
    load.order.slowest_path(&load.topology, |c| stay_ms(load, c), |_| Some(hop_ms))
}

struct Growth {
    component: usize,
    size: usize,
    /// The latency saved for each added executor.
    gain_ms: f64,
}

/// The next size that lowers a component's latency. Tasks are indivisible, so that may take several executors.
fn next_size(load: &mut Load, c: usize, cancel: &Cancel) -> Option<Growth> {
    let (present, stay) = (load.topology.components[c].parallelism, stay_ms(load, c));
    let sizes = load.sizes_from(c, present + 1).filter(|&size| size > present).take_while(|&size| size <= 2 * present);
    let growth = |size| {
        let gain_ms = (stay - load.with_size(c, size, stay_ms)) / (size - present) as f64;
        Growth { component: c, size, gain_ms }
    };
    sizes.take_while(|_| cancel.check().is_ok()).map(growth).find(|growth| growth.gain_ms > stay * 1e-9)
}

/// A tuple's mean time in a component.
fn stay_ms(load: &Load, c: usize) -> f64 {
    let (service_ms, busy) = (load.service[c] * 1000.0, load.utilizations(c));
    let all: f64 = busy.iter().sum();
    if load.topology.components[c].is_spout() || all == 0.0 {
        return service_ms;
    }
    service_ms * busy.iter().map(|&busy| busy * load.topology.sojourn_factor(busy)).sum::<f64>() / all
}
