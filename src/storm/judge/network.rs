//! Adds up the network traffic of a placed topology.
//!
//! For example, half of a fan-out's senders and a quarter of its receivers are on node A. Then 1/2 × 3/4 of its bytes
//! leave A, and 1/2 × 1/4 arrive there from other nodes.

use std::ops::AddAssign;

use crate::storm::assignment::{Layout, Location};
use crate::storm::deployment::{Deployment, Node};
use crate::storm::routing::{Fanout, Part, total};
use crate::storm::topology::Measured;

/// Storm sends each tuple with its two tasks, its stream, its anchor and its length.
const FRAMING_BYTES: f64 = 30.0;
/// The headers of Ethernet, IP and TCP on a full packet, and TCP's acknowledgements.
const PROTOCOL_FACTOR: f64 = 1.07;

/// The traffic of one stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct StreamTraffic {
    pub tuples_per_s: f64,
    pub bytes_per_s: f64,
    /// The shares of the stream that leave their worker, node and rack. A tuple that leaves its node also leaves its
    /// worker.
    pub leaves_worker: f64,
    pub leaves_node: f64,
    pub leaves_rack: f64,
    pub delay_ms: f64,
}

/// The traffic of one node that the topology runs on.
#[derive(Clone, Copy, Debug, Default)]
pub struct NodeTraffic {
    pub node: usize,
    pub sent_bytes_per_s: f64,
    pub received_bytes_per_s: f64,
    pub link: LinkLoad,
    /// The CPU that the topology's executors here were measured to use.
    pub measured_cpu: f64,
}

/// The bytes a second on a node's link, headers included.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinkLoad {
    pub sent: f64,
    pub received: f64,
}

impl LinkLoad {
    pub fn busier_direction(self) -> f64 {
        self.sent.max(self.received)
    }

    /// 0 if the node declares no bandwidth.
    pub fn utilization(self, node: &Node) -> f64 {
        node.bandwidth_bytes_per_s.map_or(0.0, |max| self.busier_direction() / max)
    }
}

impl AddAssign for LinkLoad {
    fn add_assign(&mut self, other: Self) {
        self.sent += other.sent;
        self.received += other.received;
    }
}

/// Numbers a layout's workers, nodes and racks densely, so that a fan-out takes time in proportion to its executors.
pub struct NetworkLoad<'a> {
    deployment: &'a Deployment,
    /// The worker of each executor, by component and executor.
    worker_of: Vec<Vec<usize>>,
    /// The host of each worker.
    host_of: Vec<usize>,
    /// The rack of each host.
    rack_of: Vec<usize>,
    pub hosts: Vec<NodeTraffic>,
    senders: Tally,
    receivers: Tally,
}

/// The shares of a fan-out's senders, or of its receivers, in each worker, host and rack.
struct Tally {
    in_worker: Vec<f64>,
    on_host: Vec<f64>,
    in_rack: Vec<f64>,
    workers: Vec<usize>,
    hosts: Vec<usize>,
}

impl<'a> NetworkLoad<'a> {
    pub fn new(deployment: &'a Deployment, layout: &Layout) -> Self {
        let worker = |location: &Location| (location.node, location.slot);
        let mut workers: Vec<_> = layout.iter().flatten().map(worker).collect();
        // Consecutive executors mostly share a worker, so removing repeats first leaves little to sort.
        workers.dedup();
        workers.sort_unstable();
        workers.dedup();
        let number = |location: &Location| workers.partition_point(|&other| other < worker(location));
        let worker_of = layout.iter().map(|locations| locations.iter().map(number).collect()).collect();
        let (mut hosts, mut host_of) = (Vec::new(), Vec::new());
        for on_node in workers.chunk_by(|a, b| a.0 == b.0) {
            host_of.extend(on_node.iter().map(|_| hosts.len()));
            hosts.push(NodeTraffic { node: on_node[0].0, ..NodeTraffic::default() });
        }
        let rack = |host: &NodeTraffic| deployment.nodes[host.node].rack;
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

    /// Adds the measured CPU use of a component's executors to their hosts.
    pub fn add_cpu(&mut self, c: usize, measured: &[Measured]) {
        for (seen, &worker) in measured.iter().zip(&self.worker_of[c]) {
            self.hosts[self.host_of[worker]].measured_cpu += seen.cpu.unwrap_or(0.0);
        }
    }

    /// Adds one fan-out between two components to the stream's `traffic`, and to the hosts.
    pub fn carry(&mut self, from: usize, to: usize, fanout: &Fanout, traffic: &mut StreamTraffic) {
        self.senders.count(&fanout.senders, &self.worker_of[from], &self.host_of, &self.rack_of);
        self.receivers.count(&fanout.receivers, &self.worker_of[to], &self.host_of, &self.rack_of);
        let (senders, receivers, network) = (&self.senders, &self.receivers, &self.deployment.network);
        // These are summed in the tallies' order, so that a fully local stream leaves exactly 0.
        let (sent, received) = (total(&fanout.senders), total(&fanout.receivers));
        let leaves = |sent: f64, near: f64| sent * (received - near).max(0.0);
        let leaves_worker: f64 =
            senders.workers.iter().map(|&w| leaves(senders.in_worker[w], receivers.in_worker[w])).sum();
        let on_link = (traffic.bytes_per_s + FRAMING_BYTES * traffic.tuples_per_s) * PROTOCOL_FACTOR;
        let mut leaves_node = 0.0;
        for &host in &senders.hosts {
            let leaving = leaves(senders.on_host[host], receivers.on_host[host]);
            let leaving_rack = leaves(senders.on_host[host], receivers.in_rack[self.rack_of[host]]);
            leaves_node += leaving;
            traffic.leaves_rack += leaving_rack;
            self.hosts[host].sent_bytes_per_s += leaving * traffic.bytes_per_s;
            self.hosts[host].link.sent += leaving * on_link;
            traffic.delay_ms += if !network.has_links() {
                leaving * (network.worker_ms + network.node_ms) + leaving_rack * network.rack_ms
            } else {
                let delay = |far: usize| self.deployment.delay_ms(self.hosts[host].node, self.hosts[far].node);
                let others = receivers.hosts.iter().filter(|&&far| far != host);
                senders.on_host[host] * others.map(|&far| receivers.on_host[far] * delay(far)).sum::<f64>()
            };
        }
        for &host in &receivers.hosts {
            let arriving = receivers.on_host[host] * (sent - senders.on_host[host]).max(0.0);
            self.hosts[host].received_bytes_per_s += arriving * traffic.bytes_per_s;
            self.hosts[host].link.received += arriving * on_link;
        }
        traffic.delay_ms += (leaves_worker - leaves_node).max(0.0) * network.worker_ms;
        traffic.leaves_worker += leaves_worker;
        traffic.leaves_node += leaves_node;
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
