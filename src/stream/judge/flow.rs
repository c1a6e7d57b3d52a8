//! The steady state of one placed topology: what crosses the network, and how long a tuple takes.

use super::Judge;
use crate::stream::assignment::{Layout, Seat};
use crate::stream::deployment::Deployment;
use crate::stream::rates::Rates;
use crate::stream::routing::{Part, Pool, Routing, total};
use crate::stream::topology::Topology;

/// All at the rates that the spouts offer.
#[derive(Clone, Debug, Default)]
pub struct Steady {
    /// By stream.
    pub crossings: Vec<Crossing>,
    /// The nodes that it runs on, in order.
    pub hosts: Vec<Host>,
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

#[derive(Clone, Copy, Debug, Default)]
pub struct Crossing {
    pub bytes_per_s: f64,
    /// As shares of the stream. What leaves its node also leaves its worker.
    pub leaves_worker: f64,
    pub leaves_node: f64,
    pub delay_ms: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Host {
    pub node: usize,
    pub sent_bytes_per_s: f64,
    pub received_bytes_per_s: f64,
}

impl Steady {
    /// `slowdown` is how many times over a node's CPU is taken, and at least 1.
    /// If the work is cancelled, the figures mean nothing.
    pub fn of(judge: &Judge, t: usize, layout: &Layout, slowdown: impl Fn(usize) -> f64) -> Self {
        let (deployment, topology, rates) = (judge.deployment, &judge.deployment.topologies[t], &judge.rates[t]);
        let routing = Routing::of(deployment, topology, rates, layout);
        let mut wire = Wire::new(deployment, layout);
        let crossings = topology.streams.iter().enumerate().map(|(s, stream)| {
            let mut crossing = Crossing { bytes_per_s: rates.carried[s] * stream.tuple_bytes, ..Crossing::default() };
            let pools = routing.pools[s].iter().take_while(|_| judge.cancel.check().is_ok());
            pools.for_each(|pool| wire.carry(stream.from, stream.to, pool, &mut crossing));
            crossing
        });
        let mut steady = Self { crossings: crossings.collect(), hosts: wire.hosts, ..Self::default() };
        let mut sojourns = Vec::with_capacity(layout.len());
        for (c, component) in topology.components.iter().enumerate() {
            let (mut busiest, mut sojourn) = (0.0_f64, 0.0);
            for (executor, (seat, share)) in layout[c].iter().zip(&routing.shares[c]).enumerate() {
                let service_ms = component.service_ms(executor, seat.variant) / deployment.nodes[seat.node].speed;
                let busy = rates.handled[c] * share * service_ms / 1000.0;
                let slowdown = slowdown(seat.node);
                let waits = if component.is_spout() { 1.0 } else { topology.services_waited(busy * slowdown) };
                busiest = busiest.max(busy);
                steady.overload += (busy - 1.0).max(0.0);
                sojourn += share * service_ms * slowdown * waits;
            }
            steady.utilization.push(busiest);
            sojourns.push(sojourn);
        }
        steady.trace_critical_path(topology, rates, &sojourns);
        let seats = steady.critical_path.iter().flat_map(|&c| &layout[c]);
        let recoveries = seats.map(|seat| deployment.nodes[seat.node].recovery_seconds);
        steady.recovery_seconds = recoveries.clone().fold(0.0, f64::max);
        steady.mean_recovery_seconds = recoveries.clone().sum::<f64>() / recoveries.count().max(1) as f64;
        steady
    }

    /// Acks are on no tuple's path, and a cycle is walked once.
    fn trace_critical_path(&mut self, topology: &Topology, rates: &Rates, sojourns: &[f64]) {
        // The time and the number of components up to each. Among equal times, the longer path is the critical one.
        let mut reach: Vec<Option<(f64, usize)>> = vec![None; sojourns.len()];
        let mut previous = vec![None; sojourns.len()];
        let mut last = None;
        for &c in &rates.order.components {
            let mut arrival = topology.components[c].is_spout().then_some((0.0, 0));
            for &s in &rates.order.inputs[c] {
                let stream = &topology.streams[s];
                let Some((ms, length)) = reach[stream.from].filter(|_| !stream.acks) else { continue };
                self.total_delay_ms += self.crossings[s].delay_ms;
                let through = Some((ms + self.crossings[s].delay_ms, length));
                if through > arrival {
                    (arrival, previous[c]) = (through, Some(stream.from));
                }
            }
            reach[c] = arrival.map(|(ms, length)| (ms + sojourns[c], length + 1));
            self.total_delay_ms += sojourns[c];
            if reach[c] > last.and_then(|last: usize| reach[last]) {
                last = Some(c);
            }
        }
        self.latency_ms = last.and_then(|last| reach[last]).map_or(0.0, |(ms, _)| ms);
        self.critical_path = std::iter::successors(last, |&c| previous[c]).collect();
        self.critical_path.reverse();
    }
}

/// The workers, nodes and racks of a layout, numbered densely, so that a pool costs as much as it has executors.
struct Wire<'a> {
    deployment: &'a Deployment,
    /// By component and executor.
    worker_of: Vec<Vec<usize>>,
    /// By worker.
    host_of: Vec<usize>,
    /// By host.
    rack_of: Vec<usize>,
    hosts: Vec<Host>,
    senders: Tally,
    receivers: Tally,
}

/// One side of a pool, by worker, host and rack.
struct Tally {
    in_worker: Vec<f64>,
    on_host: Vec<f64>,
    in_rack: Vec<f64>,
    workers: Vec<usize>,
    hosts: Vec<usize>,
}

impl<'a> Wire<'a> {
    fn new(deployment: &'a Deployment, layout: &Layout) -> Self {
        let worker = |seat: &Seat| (seat.node, seat.slot);
        let mut workers: Vec<_> = layout.iter().flatten().map(worker).collect();
        workers.dedup();
        workers.sort_unstable();
        workers.dedup();
        let number = |seat: &Seat| workers.partition_point(|&other| other < worker(seat));
        let worker_of = layout.iter().map(|seats| seats.iter().map(number).collect()).collect();
        let (mut hosts, mut host_of) = (Vec::new(), Vec::new());
        for on_node in workers.chunk_by(|a, b| a.0 == b.0) {
            host_of.extend(on_node.iter().map(|_| hosts.len()));
            hosts.push(Host { node: on_node[0].0, ..Host::default() });
        }
        let rack = |host: &Host| deployment.nodes[host.node].rack;
        let mut racks: Vec<usize> = hosts.iter().map(rack).collect();
        racks.sort_unstable();
        racks.dedup();
        let rack_of = hosts.iter().map(|host| racks.partition_point(|&other| other < rack(host))).collect();
        let tally = || Tally {
            in_worker: vec![0.0; workers.len()],
            on_host: vec![0.0; hosts.len()],
            in_rack: vec![0.0; racks.len()],
            workers: Vec::new(),
            hosts: Vec::new(),
        };
        Self { deployment, worker_of, host_of, rack_of, senders: tally(), receivers: tally(), hosts }
    }

    fn carry(&mut self, from: usize, to: usize, pool: &Pool, crossing: &mut Crossing) {
        self.senders.count(&pool.senders, &self.worker_of[from], &self.host_of, &self.rack_of);
        self.receivers.count(&pool.receivers, &self.worker_of[to], &self.host_of, &self.rack_of);
        let (senders, receivers, network) = (&self.senders, &self.receivers, &self.deployment.network);
        // Summed in the order of the tallies, so that nothing is left over where all are in one place.
        let (sent, received) = (total(&pool.senders), total(&pool.receivers));
        let leaves = |sent: f64, near: f64| sent * (received - near).max(0.0);
        let leaves_worker: f64 =
            senders.workers.iter().map(|&w| leaves(senders.in_worker[w], receivers.in_worker[w])).sum();
        let mut leaves_node = 0.0;
        for &host in &senders.hosts {
            let leaving = leaves(senders.on_host[host], receivers.on_host[host]);
            leaves_node += leaving;
            self.hosts[host].sent_bytes_per_s += leaving * crossing.bytes_per_s;
            crossing.delay_ms += if !network.has_links() {
                let leaving_rack = leaves(senders.on_host[host], receivers.in_rack[self.rack_of[host]]);
                leaving * (network.worker_ms + network.node_ms) + leaving_rack * network.rack_ms
            } else {
                let delay = |far: usize| self.deployment.delay_ms(self.hosts[host].node, self.hosts[far].node);
                let others = receivers.hosts.iter().filter(|&&far| far != host);
                senders.on_host[host] * others.map(|&far| receivers.on_host[far] * delay(far)).sum::<f64>()
            };
        }
        for &host in &receivers.hosts {
            let arriving = receivers.on_host[host] * (sent - senders.on_host[host]).max(0.0);
            self.hosts[host].received_bytes_per_s += arriving * crossing.bytes_per_s;
        }
        crossing.delay_ms += (leaves_worker - leaves_node).max(0.0) * network.worker_ms;
        crossing.leaves_worker += leaves_worker;
        crossing.leaves_node += leaves_node;
    }
}

impl Tally {
    fn count(&mut self, parts: &[Part], worker_of: &[usize], host_of: &[usize], rack_of: &[usize]) {
        self.workers.drain(..).for_each(|worker| self.in_worker[worker] = 0.0);
        self.hosts.drain(..).for_each(|host| (self.on_host[host], self.in_rack[rack_of[host]]) = (0.0, 0.0));
        for &(executor, share) in parts.iter().filter(|(_, share)| *share > 0.0) {
            let worker = worker_of[executor];
            let host = host_of[worker];
            self.workers.extend((self.in_worker[worker] == 0.0).then_some(worker));
            self.hosts.extend((self.on_host[host] == 0.0).then_some(host));
            self.in_worker[worker] += share;
            self.on_host[host] += share;
            self.in_rack[rack_of[host]] += share;
        }
    }
}
