//! How near topologies are to their first bottleneck: an executor, a node's CPU or a link.
//!
//! For example, a topology's busiest executor is 30% busy, and one of its nodes sends at 60% of its bandwidth. Its
//! saturation is 0.6, so its spouts could emit 1 ÷ 0.6 times as fast.

use super::{LinkLoad, SteadyState};
use crate::storm::deployment::{CPU, DEFAULT_BYTES_PER_S, Deployment};

/// A topology this far from its bottleneck can carry ten times its load, so more headroom is worth nothing.
const AMPLE_HEADROOM: f64 = 0.1;

#[derive(Clone, Copy, Default)]
pub struct Saturation {
    /// The sum over topologies, each counted as at least [`AMPLE_HEADROOM`].
    pub total: f64,
    /// The part of `total` that a better placement could save.
    pub excess: f64,
    /// A norm of all utilisations, which also falls when one of several equal bottlenecks is relieved.
    pub smoothed: f64,
}

impl Saturation {
    pub fn of<'a>(deployment: &Deployment, topologies: impl Iterator<Item = &'a SteadyState> + Clone) -> Self {
        let mut loads = vec![(LinkLoad::default(), 0.0); deployment.nodes.len()];
        for host in topologies.clone().flat_map(|steady| &steady.hosts) {
            loads[host.node].0 += host.link;
            loads[host.node].1 += host.measured_cpu;
        }
        let of_node = |n: usize| {
            let (node, (link, cpu)) = (&deployment.nodes[n], loads[n]);
            let bandwidth = node.bandwidth_bytes_per_s.unwrap_or(DEFAULT_BYTES_PER_S);
            // Declared CPU is a reservation, and does not grow with the rate.
            let cpu = if node.is_declared[CPU] { node.utilization(cpu) } else { 0.0 };
            [link.sent / bandwidth, link.received / bandwidth, cpu]
        };
        let mut sums = Self::default();
        for steady in topologies {
            let all = steady.hosts.iter().flat_map(|host| of_node(host.node)).chain(steady.utilization.iter().copied());
            let (peak, powers) = all.fold((AMPLE_HEADROOM, 0.0), |(peak, sum), it| (it.max(peak), sum + it.powi(4)));
            sums.total += peak;
            sums.excess += peak - AMPLE_HEADROOM;
            sums.smoothed += f64::sqrt(powers).sqrt();
        }
        sums
    }
}
