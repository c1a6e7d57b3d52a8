//! What the streams of a placed topology put on the network.

use crate::stream::assignment::{Layout, Seat};
use crate::stream::deployment::Deployment;
use crate::stream::routing::{Part, Pool, total};

/// One stream on the network.
#[derive(Clone, Copy, Debug, Default)]
pub struct Crossing {
    pub bytes_per_s: f64,
    /// As shares of the stream. What leaves a scope also leaves those inside it.
    pub leaves_worker: f64,
    pub leaves_node: f64,
    pub leaves_rack: f64,
    pub delay_ms: f64,
}

/// A node on which the topology runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Host {
    pub node: usize,
    pub sent_bytes_per_s: f64,
    pub received_bytes_per_s: f64,
}

/// The workers, nodes and racks of a layout, numbered densely, so that a pool costs as much as it has executors.
pub struct Wire<'a> {
    deployment: &'a Deployment,
    /// By component and executor.
    worker_of: Vec<Vec<usize>>,
    /// By worker.
    host_of: Vec<usize>,
    /// By host.
    rack_of: Vec<usize>,
    pub hosts: Vec<Host>,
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
    pub fn new(deployment: &'a Deployment, layout: &Layout) -> Self {
        let worker = |seat: &Seat| (seat.node, seat.slot);
        let mut workers: Vec<_> = layout.iter().flatten().map(worker).collect();
        // Neighbours mostly share a worker, so this leaves little to sort.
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

    /// Adds one pool of a stream between two components to the stream's `crossing`, and to the hosts.
    pub fn carry(&mut self, from: usize, to: usize, pool: &Pool, crossing: &mut Crossing) {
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
            let leaving_rack = leaves(senders.on_host[host], receivers.in_rack[self.rack_of[host]]);
            leaves_node += leaving;
            crossing.leaves_rack += leaving_rack;
            self.hosts[host].sent_bytes_per_s += leaving * crossing.bytes_per_s;
            crossing.delay_ms += if !network.has_links() {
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
