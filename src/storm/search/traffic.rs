//! A fast estimate of the traffic that stays inside workers, nodes and racks.
//!
//! For example, a node holds half of a stream's senders and a quarter of its receivers. A `fields` grouping keeps
//! 1/2 × 1/4 of the stream on that node. A load-aware shuffle keeps the whole half, if those receivers can carry it.
//!
//! The estimate assumes that every executor handles its even share. The judge does not, and has the last word.

use super::endpoints::{Endpoint, RECEIVES, SENDS};
use super::groups::Group;
use super::state::State;
use crate::storm::topology::Locality;

/// One receiver keeps a load-aware stream as local as ten do, which would starve the other nine. So this share of the
/// stream counts as local only as far as a worker's receivers match its senders.
const MATCHING: f64 = 0.01;
/// How much more a slot attracts an executor if its peers are in that very worker, and not just on the node.
const WORKER_BONUS: f64 = 0.1;

/// The traffic of the admitted topologies in bytes a second, and the parts of it that stay local.
#[derive(Clone, Copy, Default)]
pub struct LocalTraffic {
    pub in_worker: f64,
    pub on_node: f64,
    pub total: f64,
}

/// Accounts for `count` executors that join a worker, or leave it. Call it before updating the rest of the state.
pub fn update(state: &mut State, slot: usize, group: &Group, count: f64) {
    let node = state.workers[slot].node;
    let is_only_worker = state.workers_on(node, group.topology).nth(1).is_none();
    for end in &group.endpoints {
        let (shift, far) = (end.share * count, 1 - end.side);
        let (in_worker, on_node) = if end.channel.locality == Locality::None {
            let ends = &mut state.workers[slot].ends[end.stream];
            ends[end.side] += shift;
            let beside = ends[far];
            let nearby =
                if is_only_worker { beside } else { ends_on_node(state, node, group.topology, end.stream)[far] };
            (shift * beside, shift * nearby)
        } else {
            let before = kept_by_locality(state, node, group.topology, end);
            state.workers[slot].ends[end.stream][end.side] += shift;
            let after = kept_by_locality(state, node, group.topology, end);
            (after.0 - before.0, after.1 - before.1)
        };
        state.local.in_worker += in_worker * end.channel.bytes_per_s;
        state.local.on_node += on_node * end.channel.bytes_per_s;
    }
    let (in_worker, on_node) = partner_bytes(state, group, slot);
    state.local.in_worker += count * in_worker;
    state.local.on_node += count * on_node;
}

/// Roughly the bytes a second that one of a group's executors would keep local in a slot. The slot may be free.
pub fn affinity(state: &State, group: &Group, slot: usize) -> f64 {
    let (in_worker, on_node) = partner_bytes(state, group, slot);
    let mut affinity = on_node + WORKER_BONUS * in_worker;
    for near in state.workers_on(state.workers[slot].node, group.topology) {
        let weight = if near == slot { 1.0 + WORKER_BONUS } else { 1.0 };
        state.count_steps(group.endpoints.len());
        for end in &group.endpoints {
            let ends = state.workers[near].ends[end.stream];
            let (own, far) = (ends[end.side], ends[1 - end.side]);
            let kept = match end.channel.locality {
                Locality::None => far,
                _ if near == slot => (far / (own + end.share)).min(1.0),
                _ => 0.0,
            };
            affinity += weight * end.channel.bytes_per_s * end.share * kept;
        }
    }
    state.count_steps(2 + group.partners.len());
    affinity
}

/// The bytes a second that a topology sends between racks. Only the last pass needs it, so it has no running total.
pub fn between_racks(state: &State, topology: usize) -> f64 {
    let (own, mut slots) = (&state.groups.topologies[topology], state.topologies[topology].slots.clone());
    let rack = |&slot: &usize| state.deployment.nodes[state.workers[slot].node].rack;
    slots.sort_unstable_by_key(rack);
    let mut bytes_per_s = 0.0;
    for in_rack in slots.chunk_by(|a, b| rack(a) == rack(b)) {
        for (stream, channel) in own.channels.iter().enumerate() {
            let [sent, received] = ends_in(state, in_rack.iter().copied(), stream);
            let leaves = if channel.stays_local(sent, received) { 0.0 } else { sent * (1.0 - received) };
            bytes_per_s += leaves * channel.bytes_per_s;
        }
    }
    state.count_steps(10 + slots.len() * (3 + own.channels.len() / 3) + own.groups.len() / 4);
    for group in own.groups.clone() {
        let partners = &state.groups[group].partners;
        let is_apart = |(partner, _): &&(usize, f64)| rack(&state.last_slot[*partner]) != rack(&state.last_slot[group]);
        bytes_per_s += partners.iter().filter(is_apart).map(|(_, bytes)| bytes / 2.0).sum::<f64>();
        state.count_steps(partners.len());
    }
    bytes_per_s
}

fn ends_on_node(state: &State, node: usize, topology: usize, stream: usize) -> [f64; 2] {
    state.count_steps(state.nodes[node].slots.len());
    ends_in(state, state.workers_on(node, topology), stream)
}

/// The shares of a stream's senders and receivers that these workers hold.
fn ends_in(state: &State, slots: impl Iterator<Item = usize>, stream: usize) -> [f64; 2] {
    let ends = slots.map(|slot| state.workers[slot].ends[stream]);
    ends.fold([0.0; 2], |sum, ends| [sum[0] + ends[0], sum[1] + ends[1]])
}

/// The shares of a locality-aware stream that are sent on this node and stay in their worker, and on the node.
fn kept_by_locality(state: &State, node: usize, topology: usize, end: &Endpoint) -> (f64, f64) {
    state.count_steps(2 * state.nodes[node].slots.len());
    let (mut kept, mut matched, mut spilled, mut spilled_back, mut receivers) = (0.0, 0.0, 0.0, 0.0, 0.0);
    for slot in state.workers_on(node, topology) {
        let ends = state.workers[slot].ends[end.stream];
        let (sent, received) = (ends[SENDS], ends[RECEIVES]);
        (receivers, matched) = (receivers + received, matched + sent.min(received));
        if end.channel.stays_local(sent, received) {
            kept += sent;
        } else {
            (spilled, spilled_back) = (spilled + sent, spilled_back + sent * received);
        }
    }
    let (in_worker, on_node) =
        if end.channel.locality == Locality::LoadAware && end.channel.stays_local(kept + spilled, receivers) {
            (kept + spilled_back / receivers, kept + spilled)
        } else {
            (kept + spilled_back, kept + spilled * receivers)
        };
    let blend = |kept: f64| (1.0 - MATCHING) * kept + MATCHING * matched;
    (blend(in_worker), blend(on_node))
}

/// The measured bytes a second between a group's one executor and its partners in this slot, and on the slot's node.
fn partner_bytes(state: &State, group: &Group, slot: usize) -> (f64, f64) {
    let (mut in_worker, mut on_node) = (0.0, 0.0);
    for &(partner, bytes) in group.partners.iter().filter(|(partner, _)| state.waiting[*partner] == 0) {
        let there = state.last_slot[partner];
        in_worker += if there == slot { bytes } else { 0.0 };
        on_node += if state.workers[there].node == state.workers[slot].node { bytes } else { 0.0 };
    }
    (in_worker, on_node)
}
