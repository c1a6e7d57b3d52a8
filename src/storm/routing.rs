//! Which executors send tuples to which, in the steady state of a placed topology.
//!
//! For example, worker A holds one sender and one receiver of a load-aware shuffle, and worker B holds another sender.
//! A's sender keeps its tuples in A while that receiver stays under 95% busy: that is one [`Fanout`]. B's sender has no
//! local receiver, so it looks on its node, then in its rack, and then everywhere: that is a second.

use std::collections::BTreeMap;

use super::assignment::Layout;
use super::deployment::{Deployment, Level};
use super::rates::Rates;
use super::topology::{Locality, Stream, Topology};

/// Above this utilisation a receiver's queue grows, and a load-aware shuffle widens its scope.
pub const CONGESTED: f64 = 0.95;

/// Whether a load-aware shuffle looks beyond the nearest receivers, and favours those with spare time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Widening {
    WhenCongested,
    Never,
}

/// An executor's index and its share of some tuples.
pub type Part = (usize, f64);

pub struct Routing {
    /// The fan-outs of each stream. A sender is in at most one of them.
    pub fanouts: Vec<Vec<Fanout>>,
    /// Each executor's share of the tuples that its component handles.
    pub shares: Vec<Vec<f64>>,
}

/// Senders that all divide their tuples in the same way.
pub struct Fanout {
    /// Each sender, with its share of all that the stream delivers.
    pub senders: Vec<Part>,
    /// Each receiver, with its share of what these senders deliver. The shares add up to 1.
    pub receivers: Vec<Part>,
}

impl Routing {
    pub fn of(
        deployment: &Deployment,
        topology: &Topology,
        rates: &Rates,
        layout: &Layout,
        widening: Widening,
    ) -> Self {
        let mut fanouts: Vec<Vec<Fanout>> = topology.streams.iter().map(|_| Vec::new()).collect();
        // A stream that closes a cycle is routed before its senders' true shares are known.
        let mut shares = rates.shares.clone();
        for &c in &rates.order.components {
            let component = &topology.components[c];
            let locations = layout[c].iter().enumerate();
            // Storm knows a receiver's load only by its queue, so one whose queue stays short seems to have no limit.
            let may_congest = widening == Widening::WhenCongested && rates.can_fill_queue[c];
            let capacity = locations.map(|(executor, &location)| {
                if may_congest { deployment.capacity_per_s(component, executor, location) } else { f64::INFINITY }
            });
            let received = vec![0.0; component.parallelism];
            let mut component_load = Receivers { deployment, layout, capacity: capacity.collect(), received };
            // Load-aware streams are routed last, because they avoid the receivers that other streams have loaded.
            let mut inputs = rates.order.inputs[c].clone();
            inputs.sort_by_key(|&s| topology.locality(&topology.streams[s]) == Locality::LoadAware);
            for s in inputs {
                let stream = &topology.streams[s];
                let senders = rates.sending(topology, stream.from, &shares[stream.from]);
                fanouts[s] = component_load.route(topology, stream, &senders, rates.carried[s]);
            }
            if !component.is_spout() && rates.handled[c] > 0.0 {
                shares[c] = component_load.received.iter().map(|tuples| tuples / rates.handled[c]).collect();
            }
        }
        Self { fanouts, shares }
    }
}

/// The capacity and the load of one component's executors while its inputs are routed, in tuples a second.
struct Receivers<'a> {
    deployment: &'a Deployment,
    layout: &'a Layout,
    capacity: Vec<f64>,
    received: Vec<f64>,
}

impl Receivers<'_> {
    fn route(&mut self, topology: &Topology, stream: &Stream, senders: &[f64], carried: f64) -> Vec<Fanout> {
        if !stream.pairs.is_empty() {
            return measured_fanouts(stream).map(|fanout| self.deliver(fanout, carried)).collect();
        }
        let locality = topology.locality(stream);
        let levels: &[Level] = match locality {
            Locality::None => &[],
            Locality::Worker => &[Level::Worker],
            Locality::LoadAware => &[Level::Worker, Level::Node, Level::Rack],
        };
        let (mut fanouts, mut unrouted) = (Vec::new(), Vec::from_iter(senders.iter().copied().enumerate()));
        for &level in levels {
            let mut scopes: BTreeMap<_, (Vec<Part>, Vec<usize>)> = BTreeMap::new();
            for sender in unrouted.drain(..) {
                let scope = self.deployment.scope(level, self.layout[stream.from][sender.0]);
                scopes.entry(scope).or_default().0.push(sender);
            }
            for (receiver, &location) in self.layout[stream.to].iter().enumerate() {
                scopes.entry(self.deployment.scope(level, location)).and_modify(|(_, near)| near.push(receiver));
            }
            for (senders, near) in scopes.into_values() {
                let load = carried * total(&senders);
                let can_carry = || load <= near.iter().map(|&receiver| self.spare(receiver, CONGESTED)).sum();
                if !near.is_empty() && (locality == Locality::Worker || can_carry()) {
                    let receivers = self.divide(&near, load, locality);
                    fanouts.push(self.deliver(Fanout { senders, receivers }, carried));
                } else {
                    unrouted.extend(senders);
                }
            }
        }
        if !unrouted.is_empty() {
            let receivers = match locality {
                Locality::None => {
                    topology.receiver_shares(stream).into_iter().enumerate().filter(|part| part.1 > 0.0).collect()
                }
                _ => self.divide(&Vec::from_iter(0..self.capacity.len()), carried * total(&unrouted), locality),
            };
            fanouts.push(self.deliver(Fanout { senders: unrouted, receivers }, carried));
        }
        fanouts
    }

    /// Divides a load evenly. If that would congest a receiver of a load-aware shuffle, it divides by spare capacity.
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

    fn deliver(&mut self, fanout: Fanout, carried: f64) -> Fanout {
        let load = carried * total(&fanout.senders);
        fanout.receivers.iter().for_each(|&(receiver, share)| self.received[receiver] += load * share);
        fanout
    }
}

/// One fan-out for each measured sender. The pairs must be sorted by sender.
fn measured_fanouts(stream: &Stream) -> impl Iterator<Item = Fanout> {
    stream.pairs.chunk_by(|a, b| a.sender == b.sender).map(|pairs| {
        let sent: f64 = pairs.iter().map(|pair| pair.share).sum();
        let receivers = pairs.iter().map(|pair| (pair.receiver, pair.share / sent)).collect();
        Fanout { senders: vec![(pairs[0].sender, sent)], receivers }
    })
}

pub fn total(parts: &[Part]) -> f64 {
    parts.iter().map(|(_, share)| share).sum()
}
