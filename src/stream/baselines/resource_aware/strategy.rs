//! `DefaultResourceAwareStrategy`: each executor takes the first slot that fits, with backtracking.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

use super::ranking::Ranking;
use crate::refusal::Refusal;
use crate::stream::assignment::Executor;
use crate::stream::baselines::ledger::{Ledger, Slot, java_order};
use crate::stream::topology::ACKER;

/// `topology.ras.constraint.max.state.search`
const MOST_STATES: usize = 10_000;

struct Packing<'a, 'b> {
    ledger: &'b mut Ledger<'a>,
    /// By node. A worker that ran before is never added to.
    slots: Vec<Vec<Slot>>,
    counts: Vec<usize>,
    /// Each new worker takes one.
    ackers: VecDeque<Executor>,
    with_acker: BTreeSet<Slot>,
}

/// Returns the fewest executors that were ever left over: 0 if it succeeds. If not, it has changed nothing.
pub fn schedule(ledger: &mut Ledger, t: usize) -> Result<usize, Refusal> {
    let (deployment, order) = (ledger.deployment, by_connections(ledger, t));
    if order.len() >= MOST_STATES {
        return Ok(order.len());
    }
    let (mut racks, mut counts) = (vec![Vec::new(); deployment.racks.len()], vec![0; deployment.nodes.len()]);
    for (n, node) in deployment.nodes.iter().enumerate().filter(|(_, node)| node.schedulable) {
        racks[node.rack].push(n);
    }
    ledger.assignment.seats_of(t).for_each(|(_, seat)| counts[seat.node] += 1);
    let is_acker = |executor: &Executor| deployment.topologies[t].components[executor.component].id == ACKER;
    let mut packing = Packing {
        slots: (0..deployment.nodes.len()).map(|node| ledger.free_slots(node).collect()).collect(),
        counts,
        ackers: order.iter().copied().filter(is_acker).collect(),
        with_acker: BTreeSet::new(),
        ledger,
    };
    // The path holds each placed executor's position, and the acker that came with it.
    let (mut path, mut tried) = (Vec::<(usize, Option<Executor>)>::new(), vec![0; order.len()]);
    let (mut at, mut states, mut furthest, mut ranking, mut seen) = (0, 0, 0, None, 0);
    while at < order.len() && states <= MOST_STATES {
        packing.ledger.judge.cancel.check()?;
        let executor = order[at];
        if packing.ledger.assignment.seat(executor).is_some() {
            at += 1;
            continue;
        }
        // Storm means to rank anew when the component changes, but its test is inverted.
        if at == 0 || order[at - 1].component == executor.component {
            ranking = None;
        }
        let ranked = ranking.get_or_insert_with(|| {
            seen = 0;
            Ranking::new(packing.ledger, &racks, executor, &packing.counts)
        });
        if let Some(slot) = packing.first_fit(executor, ranked, &mut seen, &mut tried[at]) {
            path.push((at, packing.seat(executor, slot)));
            (at, states) = (at + 1, states + 1);
            furthest = furthest.max(at);
        } else {
            let Some((previous, acker)) = path.pop() else { break };
            (tried[at], ranking, at) = (0, None, previous);
            packing.unseat(order[at], acker);
        }
    }
    if at == order.len() {
        return Ok(0);
    }
    order.iter().rev().for_each(|&executor| ledger.unseat(executor));
    Ok((order.len() - furthest).max(1))
}

impl Packing<'_, '_> {
    /// `seen` counts the slots met since the last ranking, and `tried` those that this executor has had its chance at.
    fn first_fit(
        &self,
        executor: Executor,
        ranking: &mut Ranking,
        seen: &mut usize,
        tried: &mut usize,
    ) -> Option<Slot> {
        let nodes = (0..).map_while(|position| ranking.get(self.ledger, position));
        let mut slots =
            nodes.filter(|&node| self.fits_node(executor, node)).flat_map(|node| &self.slots[node]).copied();
        slots.find(|&slot| {
            *seen += 1;
            let is_untried = *seen > *tried;
            *tried += usize::from(is_untried);
            is_untried && self.ledger.fits_heap(executor, slot)
        })
    }

    fn fits_node(&self, executor: Executor, node: usize) -> bool {
        self.ledger.fit(&[executor], |resource| self.ledger.free(node, resource))
    }

    /// Returns the acker that joins it, if one does.
    fn seat(&mut self, executor: Executor, slot: Slot) -> Option<Executor> {
        self.ledger.seat(executor, slot);
        self.counts[slot.0] += 1;
        let acker = *self.ackers.front().filter(|acker| acker.component != executor.component)?;
        if self.with_acker.contains(&slot) || !self.fits_node(acker, slot.0) || !self.ledger.fits_heap(acker, slot) {
            return None;
        }
        self.with_acker.insert(slot);
        self.ledger.seat(acker, slot);
        self.counts[slot.0] += 1;
        self.ackers.pop_front()
    }

    fn unseat(&mut self, executor: Executor, acker: Option<Executor>) {
        let Some(seat) = self.ledger.assignment.seat(executor) else { return };
        for executor in acker.into_iter().chain([executor]) {
            self.ledger.unseat(executor);
            self.counts[seat.node] -= 1;
        }
        if let Some(acker) = acker {
            self.ackers.push_front(acker);
            self.with_acker.remove(&(seat.node, seat.slot));
        }
    }
}

/// `ExecSorterByConnectionCount`: the best connected component first, an executor of it and of each neighbour in turn.
/// Storm's own components follow, and the ackers come last.
fn by_connections(ledger: &Ledger, t: usize) -> Vec<Executor> {
    let topology = &ledger.deployment.topologies[t];
    let components = &topology.components;
    let is_users = |c: usize| !components[c].id.starts_with("__");
    let (mut neighbours, mut queues) =
        (vec![BTreeSet::new(); components.len()], vec![VecDeque::new(); components.len()]);
    for stream in topology.streams.iter().filter(|stream| is_users(stream.from) && is_users(stream.to)) {
        neighbours[stream.from].insert(stream.to);
        neighbours[stream.to].insert(stream.from);
    }
    ledger.assignment.unseated(t).for_each(|executor| queues[executor.component].push_back(executor));
    let connections =
        |c: usize| components[c].parallelism * neighbours[c].iter().map(|&n| components[n].parallelism).sum::<usize>();
    let mut ranked: Vec<usize> = (0..components.len()).filter(|&c| is_users(c)).collect();
    ranked.sort_by_cached_key(|&c| (Reverse(connections(c)), java_order(&components[c].id)));
    let mut order = Vec::new();
    for c in ranked {
        let mut circle = Vec::from_iter(neighbours[c].iter().copied());
        circle.sort_by_cached_key(|&n| (components[n].parallelism, java_order(&components[n].id)));
        circle.insert(0, c);
        while !circle.is_empty() {
            circle.retain(|&member| queues[member].pop_front().map(|executor| order.push(executor)).is_some());
        }
    }
    let mut rest: Vec<Executor> = queues.into_iter().flatten().collect();
    rest.sort_by_key(|executor| components[executor.component].id == ACKER);
    order.extend(rest);
    order
}
