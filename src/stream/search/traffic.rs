//! The traffic that stays local, kept up to date as executors move.
//!
//! A stream keeps on a node the product of the shares that are sent and received there. Locality-aware streams keep
//! all that is sent beside enough receivers. Every executor is taken to handle its even share; the judge is exact.

use super::ports::{Port, RECEIVES, SENDS};
use super::rows::Row;
use super::state::State;
use crate::stream::topology::Locality;

/// One receiver keeps a locality-aware stream as local as ten do. This much of it counts as local only where the
/// receivers match the senders, so that each gets its share of the work.
const MATCHING: f64 = 0.01;
/// What sharing a worker adds to sharing a node, when a place is chosen.
const WORKER_BONUS: f64 = 0.1;

/// In bytes a second.
#[derive(Clone, Copy, Default)]
pub struct Kept {
    pub in_worker: f64,
    pub on_node: f64,
    pub of_all: f64,
}

impl State<'_> {
    /// Before the rest of the state learns that `count` executors join a worker, or leave it.
    pub(super) fn shift_traffic(&mut self, slot: usize, row: &Row, count: f64) {
        let node = self.workers[slot].node;
        let is_alone = self.workers_on(node, row.topology).nth(1).is_none();
        for port in &row.ports {
            let (shift, far) = (port.share * count, 1 - port.side);
            let (in_worker, on_node) = if port.channel.locality == Locality::None {
                let ends = &mut self.workers[slot].ends[port.stream];
                ends[port.side] += shift;
                let beside = ends[far];
                let nearby = if is_alone { beside } else { self.on_node(node, row.topology, port.stream)[far] };
                (shift * beside, shift * nearby)
            } else {
                let before = self.kept_by_locality(node, row.topology, port);
                self.workers[slot].ends[port.stream][port.side] += shift;
                let after = self.kept_by_locality(node, row.topology, port);
                (after.0 - before.0, after.1 - before.1)
            };
            self.kept.in_worker += in_worker * port.channel.bytes_per_s;
            self.kept.on_node += on_node * port.channel.bytes_per_s;
        }
        let (in_worker, on_node) = self.partners_near(row, slot);
        self.kept.in_worker += count * in_worker;
        self.kept.on_node += count * on_node;
    }

    /// About how many bytes one of a row's executors keeps local in a slot, which may be free.
    pub fn affinity(&self, row: &Row, slot: usize) -> f64 {
        let (in_worker, on_node) = self.partners_near(row, slot);
        let mut affinity = on_node + WORKER_BONUS * in_worker;
        for near in self.workers_on(self.workers[slot].node, row.topology) {
            let weight = if near == slot { 1.0 + WORKER_BONUS } else { 1.0 };
            self.spend(row.ports.len());
            for port in &row.ports {
                let ends = self.workers[near].ends[port.stream];
                let (own, far) = (ends[port.side], ends[1 - port.side]);
                let met = match port.channel.locality {
                    Locality::None => far,
                    _ if near == slot => (far / (own + port.share)).min(1.0),
                    _ => 0.0,
                };
                affinity += weight * port.channel.bytes_per_s * port.share * met;
            }
        }
        self.spend(2 + row.partners.len());
        affinity
    }

    /// The bytes a second that a topology sends between racks. Only the search's last pass asks, so it is not kept.
    pub fn between_racks(&self, topology: usize) -> f64 {
        let (group, mut slots) = (&self.rows.groups[topology], self.tenancies[topology].open.clone());
        let rack = |&slot: &usize| self.deployment.nodes[self.workers[slot].node].rack;
        slots.sort_unstable_by_key(rack);
        let mut bytes_per_s = 0.0;
        for in_rack in slots.chunk_by(|a, b| rack(a) == rack(b)) {
            for (stream, channel) in group.channels.iter().enumerate() {
                let [sent, received] = self.ends_in(in_rack.iter().copied(), stream);
                let leaves = if channel.keeps(sent, received) { 0.0 } else { sent * (1.0 - received) };
                bytes_per_s += leaves * channel.bytes_per_s;
            }
        }
        self.spend(10 + slots.len() * (3 + group.channels.len() / 3) + group.rows.len() / 4);
        for row in group.rows.clone() {
            let partners = &self.rows.rows[row].partners;
            let is_apart = |(partner, _): &&(usize, f64)| rack(&self.last_slot[*partner]) != rack(&self.last_slot[row]);
            bytes_per_s += partners.iter().filter(is_apart).map(|(_, bytes)| bytes / 2.0).sum::<f64>();
            self.spend(partners.len());
        }
        bytes_per_s
    }

    fn on_node(&self, node: usize, topology: usize, stream: usize) -> [f64; 2] {
        self.spend(self.hosts[node].open.len());
        self.ends_in(self.workers_on(node, topology), stream)
    }

    /// By side: the share of a stream that is in these workers.
    fn ends_in(&self, slots: impl Iterator<Item = usize>, stream: usize) -> [f64; 2] {
        let ends = slots.map(|slot| self.workers[slot].ends[stream]);
        ends.fold([0.0; 2], |sum, ends| [sum[0] + ends[0], sum[1] + ends[1]])
    }

    /// The shares of a stream that stay in their worker and on their node, of those sent on this node.
    fn kept_by_locality(&self, node: usize, topology: usize, port: &Port) -> (f64, f64) {
        self.spend(2 * self.hosts[node].open.len());
        let (mut kept, mut matched, mut spilled, mut spilled_back, mut receivers) = (0.0, 0.0, 0.0, 0.0, 0.0);
        for slot in self.workers_on(node, topology) {
            let ends = self.workers[slot].ends[port.stream];
            let (sent, received) = (ends[SENDS], ends[RECEIVES]);
            (receivers, matched) = (receivers + received, matched + sent.min(received));
            if port.channel.keeps(sent, received) {
                kept += sent;
            } else {
                (spilled, spilled_back) = (spilled + sent, spilled_back + sent * received);
            }
        }
        let (in_worker, on_node) =
            if port.channel.locality == Locality::LoadAware && port.channel.keeps(kept + spilled, receivers) {
                (kept + spilled_back / receivers, kept + spilled)
            } else {
                (kept + spilled_back, kept + spilled * receivers)
            };
        let blend = |kept: f64| (1.0 - MATCHING) * kept + MATCHING * matched;
        (blend(in_worker), blend(on_node))
    }

    /// The measured bytes between a row's one executor and those in this slot, and on its node.
    fn partners_near(&self, row: &Row, slot: usize) -> (f64, f64) {
        let (mut in_worker, mut on_node) = (0.0, 0.0);
        for &(partner, bytes) in row.partners.iter().filter(|(partner, _)| self.waiting[*partner] == 0) {
            let there = self.last_slot[partner];
            in_worker += if there == slot { bytes } else { 0.0 };
            on_node += if self.workers[there].node == self.workers[slot].node { bytes } else { 0.0 };
        }
        (in_worker, on_node)
    }
}
