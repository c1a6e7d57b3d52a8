//! Which executor's tuples go to which, in the steady state of a placed topology.

use std::collections::BTreeMap;

use super::assignment::Layout;
use super::deployment::{Deployment, Level};
use super::rates::Rates;
use super::topology::{Locality, Stream, Topology};

/// The utilisation at which a receiver's queue grows, and a load-aware shuffle looks further.
pub const CONGESTED: f64 = 0.95;

/// An executor, and its share of something.
pub type Part = (usize, f64);

pub struct Routing {
    /// By stream. A sender is in one of its pools at most.
    pub pools: Vec<Vec<Pool>>,
    /// By component and executor: its share of the tuples that the component handles.
    pub shares: Vec<Vec<f64>>,
}

/// Senders that all divide their tuples in the same way.
pub struct Pool {
    /// Each with its share of all that the stream delivers.
    pub senders: Vec<Part>,
    /// Each with its share of what any of these senders delivers. They add up to 1.
    pub receivers: Vec<Part>,
}

impl Routing {
    pub fn of(deployment: &Deployment, topology: &Topology, rates: &Rates, layout: &Layout) -> Self {
        let mut pools: Vec<Vec<Pool>> = topology.streams.iter().map(|_| Vec::new()).collect();
        // A stream that closes a cycle is routed before its senders' true shares are known.
        let mut shares = rates.shares.clone();
        for &c in &rates.order.components {
            let component = &topology.components[c];
            let seats = layout[c].iter().enumerate();
            let capacity = seats.map(|(executor, &seat)| deployment.capacity_per_s(component, executor, seat));
            let received = vec![0.0; component.parallelism];
            let mut bolt = Bolt { deployment, layout, capacity: capacity.collect(), received };
            // Load-aware streams fit themselves around the others.
            let mut inputs = rates.order.inputs[c].clone();
            inputs.sort_by_key(|&s| topology.locality(&topology.streams[s]) == Locality::LoadAware);
            for s in inputs {
                let stream = &topology.streams[s];
                let senders = rates.sending(topology, stream.from, &shares[stream.from]);
                pools[s] = bolt.route(topology, stream, &senders, rates.carried[s]);
            }
            if !component.is_spout() && rates.handled[c] > 0.0 {
                shares[c] = bolt.received.iter().map(|tuples| tuples / rates.handled[c]).collect();
            }
        }
        Self { pools, shares }
    }
}

/// The executors of one component while its inputs are routed, in tuples a second.
struct Bolt<'a> {
    deployment: &'a Deployment,
    layout: &'a Layout,
    capacity: Vec<f64>,
    received: Vec<f64>,
}

impl Bolt<'_> {
    fn route(&mut self, topology: &Topology, stream: &Stream, senders: &[f64], carried: f64) -> Vec<Pool> {
        if !stream.pairs.is_empty() {
            return measured_pools(stream).map(|pool| self.deliver(pool, carried)).collect();
        }
        let locality = topology.locality(stream);
        let levels: &[Level] = match locality {
            Locality::None => &[],
            Locality::Worker => &[Level::Worker],
            Locality::LoadAware => &[Level::Worker, Level::Node, Level::Rack],
        };
        let (mut pools, mut unrouted) = (Vec::new(), Vec::from_iter(senders.iter().copied().enumerate()));
        for &level in levels {
            let mut scopes: BTreeMap<_, (Vec<Part>, Vec<usize>)> = BTreeMap::new();
            for sender in unrouted.drain(..) {
                let scope = self.deployment.scope(level, self.layout[stream.from][sender.0]);
                scopes.entry(scope).or_default().0.push(sender);
            }
            for (receiver, &seat) in self.layout[stream.to].iter().enumerate() {
                scopes.entry(self.deployment.scope(level, seat)).and_modify(|(_, near)| near.push(receiver));
            }
            for (senders, near) in scopes.into_values() {
                let load = carried * total(&senders);
                let can_carry = || load <= near.iter().map(|&receiver| self.spare(receiver, CONGESTED)).sum();
                if !near.is_empty() && (locality == Locality::Worker || can_carry()) {
                    let receivers = self.divide(&near, load, locality);
                    pools.push(self.deliver(Pool { senders, receivers }, carried));
                } else {
                    unrouted.extend(senders);
                }
            }
        }
        if !unrouted.is_empty() {
            let receivers = match locality {
                Locality::None => topology.spread(stream).into_iter().enumerate().filter(|part| part.1 > 0.0).collect(),
                _ => self.divide(&Vec::from_iter(0..self.capacity.len()), carried * total(&unrouted), locality),
            };
            pools.push(self.deliver(Pool { senders: unrouted, receivers }, carried));
        }
        pools
    }

    /// Evenly, unless the shuffle is load-aware and that would congest a receiver: then by the room that each has.
    fn divide(&self, receivers: &[usize], load: f64, locality: Locality) -> Vec<Part> {
        let even = 1.0 / receivers.len() as f64;
        let congests = receivers.iter().any(|&receiver| load * even > self.spare(receiver, CONGESTED));
        let room = |receiver| self.spare(receiver, 1.0).min(load);
        let all_room: f64 = receivers.iter().map(|&receiver| room(receiver)).sum();
        let is_weighted = locality == Locality::LoadAware && congests && all_room > 0.0;
        receivers.iter().map(|&to| (to, if is_weighted { room(to) / all_room } else { even })).collect()
    }

    fn spare(&self, receiver: usize, utilization: f64) -> f64 {
        (self.capacity[receiver] * utilization - self.received[receiver]).max(0.0)
    }

    fn deliver(&mut self, pool: Pool, carried: f64) -> Pool {
        let load = carried * total(&pool.senders);
        pool.receivers.iter().for_each(|&(receiver, share)| self.received[receiver] += load * share);
        pool
    }
}

/// The pairs are in the order of their senders.
fn measured_pools(stream: &Stream) -> impl Iterator<Item = Pool> {
    stream.pairs.chunk_by(|a, b| a.sender == b.sender).map(|pairs| {
        let sent: f64 = pairs.iter().map(|pair| pair.share).sum();
        let receivers = pairs.iter().map(|pair| (pair.receiver, pair.share / sent)).collect();
        Pool { senders: vec![(pairs[0].sender, sent)], receivers }
    })
}

pub fn total(parts: &[Part]) -> f64 {
    parts.iter().map(|(_, share)| share).sum()
}
