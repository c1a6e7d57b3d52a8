//! The steady state of one placed topology: what crosses the network, and how long a tuple takes.

use super::Judge;
use super::wire::{Crossing, Host, Wire};
use crate::stream::assignment::Layout;
use crate::stream::routing::Routing;

/// All at the rates that the spouts offer.
#[derive(Clone, Debug)]
pub struct Steady {
    /// By stream.
    pub crossings: Vec<Crossing>,
    /// The nodes that it runs on, in order.
    pub hosts: Vec<Host>,
    /// By component and executor: its share of the component's tuples.
    pub shares: Vec<Vec<f64>>,
    /// By component: the share of its time that the busiest executor works. Above 1, it falls behind.
    pub utilization: Vec<f64>,
    /// The sum of executors' utilisations above 1.
    pub overload: f64,
    /// Of the slowest path from a spout to a sink.
    pub latency_ms: f64,
    pub critical_path: Vec<usize>,
    /// Of the slowest node that runs a part of the critical path.
    pub recovery_seconds: f64,
    /// The same, as a mean over the path's executors.
    pub mean_recovery_seconds: f64,
    /// Over all components and streams, whatever path they are on.
    pub total_delay_ms: f64,
}

impl Steady {
    /// `slowdown` is how many times over a node's CPU is taken, and at least 1.
    /// If the work is cancelled, the figures mean nothing.
    pub fn of(judge: &Judge, t: usize, layout: &Layout, slowdown: impl Fn(usize) -> f64) -> Self {
        let (deployment, topology, rates) = (judge.deployment, &judge.deployment.topologies[t], &judge.rates[t]);
        let routing = Routing::of(deployment, topology, rates, layout);
        let mut wire = Wire::new(deployment, layout);
        let crossings = topology.streams.iter().enumerate().map(|(s, stream)| {
            let mut crossing = Crossing { bytes_per_s: rates.bytes_per_s[s], ..Crossing::default() };
            let pools = routing.pools[s].iter().take_while(|_| judge.cancel.check().is_ok());
            pools.for_each(|pool| wire.carry(stream.from, stream.to, pool, &mut crossing));
            crossing
        });
        let crossings: Vec<Crossing> = crossings.collect();

        let (mut utilization, mut stays_ms, mut overload) = (vec![0.0; layout.len()], vec![0.0; layout.len()], 0.0);
        for (c, component) in topology.components.iter().enumerate() {
            for (executor, (seat, share)) in layout[c].iter().zip(&routing.shares[c]).enumerate() {
                let service_ms = component.service_ms(executor, seat.variant) / deployment.nodes[seat.node].speed;
                let (busy, slowdown) = (rates.handled[c] * share * service_ms / 1000.0, slowdown(seat.node));
                let waits = if component.is_spout() { 1.0 } else { topology.services_waited(busy * slowdown) };
                utilization[c] = busy.max(utilization[c]);
                overload += (busy - 1.0).max(0.0);
                stays_ms[c] += share * service_ms * slowdown * waits;
            }
        }

        let mut total_delay_ms = stays_ms.iter().sum();
        let delay_ms = |s: usize| {
            total_delay_ms += crossings[s].delay_ms;
            Some(crossings[s].delay_ms)
        };
        let path = rates.order.slowest_path(topology, |c| stays_ms[c], delay_ms);
        let seats = path.components.iter().flat_map(|&c| &layout[c]);
        let recoveries = seats.map(|seat| deployment.nodes[seat.node].recovery_seconds);
        Self {
            crossings,
            hosts: wire.hosts,
            shares: routing.shares,
            utilization,
            overload,
            latency_ms: path.time,
            recovery_seconds: recoveries.clone().fold(0.0, f64::max),
            mean_recovery_seconds: recoveries.clone().sum::<f64>() / recoveries.count().max(1) as f64,
            critical_path: path.components,
            total_delay_ms,
        }
    }
}
