//! The steady state of one placed topology: what crosses the network, and how long a tuple takes.

use super::Judge;
use super::network::{NetworkLoad, NodeTraffic, StreamTraffic};
use crate::storm::assignment::Layout;
use crate::storm::deployment::EPSILON;
use crate::storm::routing::{Routing, Widening};
use crate::storm::topology::Shuffle;

/// Below this utilisation, it does no harm that an executor gets more than its even share.
const BUSY: f64 = 0.5;

/// All figures are at the rates that the spouts offer, before any back-pressure.
#[derive(Clone, Debug)]
pub struct SteadyState {
    pub widening: Widening,
    /// The traffic of each stream.
    pub traffic: Vec<StreamTraffic>,
    /// The traffic of each node that the topology runs on, in node order.
    pub hosts: Vec<NodeTraffic>,
    /// Each executor's share of its component's tuples.
    pub shares: Vec<Vec<f64>>,
    /// The utilisation of each component's busiest executor. Above 1, it falls behind.
    pub utilization: Vec<f64>,
    /// The sum of executors' utilisations above 1.
    pub overload: f64,
    /// The utilisation that load-aware shuffles add to busy executors, where Storm never relieves them.
    pub funnelling: f64,
    /// The latency of the slowest path from a spout to a sink.
    pub latency_ms: f64,
    pub critical_path: Vec<usize>,
    /// The longest recovery time of any node on the critical path.
    pub recovery_seconds: f64,
    /// The mean recovery time over the critical path's executors.
    pub mean_recovery_seconds: f64,
    /// The sum of the delays of all components and streams, on or off the critical path.
    pub total_delay_ms: f64,
}

impl SteadyState {
    /// `slowdown` gives the factor by which a node's CPU is overbooked, and is at least 1. After a cancellation the
    /// figures are incomplete, so the caller must check for one.
    pub fn of(judge: &Judge, t: usize, layout: &Layout, slowdown: impl Fn(usize) -> f64) -> Self {
        let widened = Self::routed(judge, t, layout, Widening::WhenCongested, &slowdown);
        let links = |it: &Self| {
            it.hosts.iter().map(|host| host.link.utilization(&judge.deployment.nodes[host.node])).fold(0.0, f64::max)
        };
        let topology = &judge.deployment.topologies[t];
        if topology.shuffle == Shuffle::Even || links(&widened) <= 1.0 {
            return widened;
        }
        // Full links hold the spouts back, so the nearest receivers may never get the load that would congest them.
        let local = Self::routed(judge, t, layout, Widening::Never, &slowdown);
        let peak = |it: &Self| it.utilization.iter().copied().fold(links(it), f64::max);
        if peak(&local) < peak(&widened) { local } else { widened }
    }

    fn routed(judge: &Judge, t: usize, layout: &Layout, widening: Widening, slowdown: &dyn Fn(usize) -> f64) -> Self {
        let (deployment, topology, rates) = (judge.deployment, &judge.deployment.topologies[t], &judge.rates[t]);
        let routing = Routing::of(deployment, topology, rates, layout, widening);
        let mut network = NetworkLoad::new(deployment, layout);
        topology.components.iter().enumerate().for_each(|(c, component)| network.add_cpu(c, &component.measured));
        let traffic = topology.streams.iter().enumerate().map(|(s, stream)| {
            let mut stream_traffic = StreamTraffic {
                tuples_per_s: rates.carried[s],
                bytes_per_s: rates.bytes_per_s[s],
                ..StreamTraffic::default()
            };
            let fanouts = routing.fanouts[s].iter().take_while(|_| judge.cancel.check().is_ok());
            fanouts.for_each(|fanout| network.carry(stream.from, stream.to, fanout, &mut stream_traffic));
            stream_traffic
        });
        let traffic: Vec<StreamTraffic> = traffic.collect();

        let (mut utilization, mut stays_ms, mut overload) = (vec![0.0; layout.len()], vec![0.0; layout.len()], 0.0);
        for (c, component) in topology.components.iter().enumerate() {
            for (executor, (location, share)) in layout[c].iter().zip(&routing.shares[c]).enumerate() {
                let service_ms =
                    component.service_ms(executor, location.variant) / deployment.nodes[location.node].speed;
                let (busy, slowdown) = (rates.handled[c] * share * service_ms / 1000.0, slowdown(location.node));
                let waits = if component.is_spout() { 1.0 } else { topology.sojourn_factor(busy * slowdown) };
                utilization[c] = busy.max(utilization[c]);
                overload += (busy - 1.0).max(0.0);
                stays_ms[c] += share * service_ms * slowdown * waits;
            }
        }

        let funnelling = (0..layout.len()).filter(|&c| !rates.can_fill_queue[c] && utilization[c] > BUSY).map(|c| {
            let [even, actual] =
                [&rates.shares[c], &routing.shares[c]].map(|it| it.iter().copied().fold(0.0, f64::max));
            (utilization[c] - f64::max(utilization[c] * even / actual * (1.0 + EPSILON), BUSY)).max(0.0)
        });
        let funnelling = funnelling.sum();

        let mut total_delay_ms = stays_ms.iter().sum();
        let delay_ms = |s: usize| {
            total_delay_ms += traffic[s].delay_ms;
            Some(traffic[s].delay_ms)
        };
        let path = rates.order.slowest_path(topology, |c| stays_ms[c], delay_ms);
        let locations = path.components.iter().flat_map(|&c| &layout[c]);
        let recoveries = locations.map(|location| deployment.nodes[location.node].recovery_seconds);
        Self {
            widening,
            traffic,
            hosts: network.hosts,
            shares: routing.shares,
            utilization,
            overload,
            funnelling,
            latency_ms: path.time,
            recovery_seconds: recoveries.clone().fold(0.0, f64::max),
            mean_recovery_seconds: recoveries.clone().sum::<f64>() / recoveries.count().max(1) as f64,
            critical_path: path.components,
            total_delay_ms,
        }
    }
}
