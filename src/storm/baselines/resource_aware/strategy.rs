//! `DefaultResourceAwareStrategy`: each executor takes the first slot that fits, with backtracking.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

use super::ranking::Ranking;
use crate::storm::assignment::Executor;
use crate::storm::baselines::cluster_state::{ClusterState, Slot, java_order};
use crate::storm::topology::ACKER;
use crate::types::refusal::Refusal;

/// Storm's default for `topology.ras.constraint.max.state.search`.
const MAX_STATES: usize = 10_000;

struct Backtracker<'a, 'b> {
    cluster: &'b mut ClusterState<'a>,
    /// The slots of each node that were free at the start. Storm never adds to a running worker.
    slots: Vec<Vec<Slot>>,
    counts: Vec<usize>,
    /// The unassigned ackers. Each new worker takes one.
    ackers: VecDeque<Executor>,
    with_acker: BTreeSet<Slot>,
}

/// Returns 0 on success. On failure it changes nothing, and returns the fewest executors that any attempt left over.
pub fn schedule(cluster: &mut ClusterState, t: usize) -> Result<usize, Refusal> {
    let (deployment, order) = (cluster.deployment, by_connections(cluster, t));
    if order.len() >= MAX_STATES {
        return Ok(order.len());
    }
    let (mut racks, mut counts) = (vec![Vec::new(); deployment.racks.len()], vec![0; deployment.nodes.len()]);
    for (n, node) in deployment.nodes.iter().enumerate().filter(|(_, node)| node.schedulable) {
        racks[node.rack].push(n);
    }
    cluster.assignment.locations_of(t).for_each(|(_, location)| counts[location.node] += 1);
    let is_acker = |executor: &Executor| deployment.topologies[t].components[executor.component].id == ACKER;
    let mut search = Backtracker {
        slots: (0..deployment.nodes.len()).map(|node| cluster.free_slots(node).collect()).collect(),
        counts,
        ackers: order.iter().copied().filter(is_acker).collect(),
        with_acker: BTreeSet::new(),
        cluster,
    };
    // The path holds each placed executor's position, and the acker that came with it.
    let (mut path, mut tried) = (Vec::<(usize, Option<Executor>)>::new(), vec![0; order.len()]);
    let (mut at, mut states, mut furthest, mut ranking, mut seen) = (0, 0, 0, None, 0);
    while at < order.len() && states <= MAX_STATES {
        search.cluster.judge.cancel.check()?;
        let executor = order[at];
        if search.cluster.assignment.location(executor).is_some() {
            at += 1;
            continue;
        }
        // Storm means to rank anew when the component changes, but its test is inverted.
        if at == 0 || order[at - 1].component == executor.component {
            ranking = None;
        }
        let ranked = ranking.get_or_insert_with(|| {
            seen = 0;
            Ranking::new(search.cluster, &racks, executor, &search.counts)
        });
        if let Some(slot) = search.first_fit(executor, ranked, &mut seen, &mut tried[at]) {
            path.push((at, search.assign(executor, slot)));
            (at, states) = (at + 1, states + 1);
            furthest = furthest.max(at);
        } else {
            let Some((previous, acker)) = path.pop() else { break };
            (tried[at], ranking, at) = (0, None, previous);
            search.unassign(order[at], acker);
        }
    }
    if at == order.len() {
        return Ok(0);
    }
    order.iter().rev().for_each(|&executor| cluster.unassign(executor));
    Ok((order.len() - furthest).max(1))
}

impl Backtracker<'_, '_> {
    /// Finds the first untried slot that fits. `seen` counts the slots visited since the last ranking, and `tried`
    /// those that this executor has tried already.
    fn first_fit(
        &self,
        executor: Executor,
        ranking: &mut Ranking,
        seen: &mut usize,
        tried: &mut usize,
    ) -> Option<Slot> {
        let nodes = (0..).map_while(|position| ranking.get(self.cluster, position));
        let mut slots =
            nodes.filter(|&node| self.fits_node(executor, node)).flat_map(|node| &self.slots[node]).copied();
        slots.find(|&slot| {
            *seen += 1;
            let is_untried = *seen > *tried;
            *tried += usize::from(is_untried);
            is_untried && self.cluster.fits_heap(executor, slot)
        })
    }

    fn fits_node(&self, executor: Executor, node: usize) -> bool {
        self.cluster.fit(&[executor], |resource| self.cluster.free(node, resource))
    }

    /// Assigns an executor, and returns the acker that joins its worker, if any.
    fn assign(&mut self, executor: Executor, slot: Slot) -> Option<Executor> {
        self.cluster.assign(executor, slot);
        self.counts[slot.0] += 1;
        let acker = *self.ackers.front().filter(|acker| acker.component != executor.component)?;
        if self.with_acker.contains(&slot) || !self.fits_node(acker, slot.0) || !self.cluster.fits_heap(acker, slot) {
            return None;
        }
        self.with_acker.insert(slot);
        self.cluster.assign(acker, slot);
        self.counts[slot.0] += 1;
        self.ackers.pop_front()
    }

    fn unassign(&mut self, executor: Executor, acker: Option<Executor>) {
        let Some(location) = self.cluster.assignment.location(executor) else { return };
        for executor in acker.into_iter().chain([executor]) {
            self.cluster.unassign(executor);
            self.counts[location.node] -= 1;
        }
        if let Some(acker) = acker {
            self.ackers.push_front(acker);
            self.with_acker.remove(&(location.node, location.slot));
        }
    }
}

/// `ExecSorterByConnectionCount`: the best connected component first, an executor of it and of each neighbour in turn.
/// Storm's own components follow, and the ackers come last.
fn by_connections(cluster: &ClusterState, t: usize) -> Vec<Executor> {
    let topology = &cluster.deployment.topologies[t];
    let components = &topology.components;
    let is_users = |c: usize| !components[c].id.starts_with("__");
    let (mut neighbours, mut queues) =
        (vec![BTreeSet::new(); components.len()], vec![VecDeque::new(); components.len()]);
    for stream in topology.streams.iter().filter(|stream| is_users(stream.from) && is_users(stream.to)) {
        neighbours[stream.from].insert(stream.to);
        neighbours[stream.to].insert(stream.from);
    }
    cluster.assignment.unassigned(t).for_each(|executor| queues[executor.component].push_back(executor));
    let connections =
        |c: usize| components[c].parallelism * neighbours[c].iter().map(|&n| components[n].parallelism).sum::<usize>();
    let mut ranked: Vec<usize> = (0..components.len()).filter(|&c| is_users(c)).collect();
    ranked.sort_by_cached_key(|&c| (Reverse(connections(c)), java_order(&components[c].id)));
    let mut order = Vec::new();
    for c in ranked {
        let mut neighbourhood = Vec::from_iter(neighbours[c].iter().copied());
        neighbourhood.sort_by_cached_key(|&n| (components[n].parallelism, java_order(&components[n].id)));
        neighbourhood.insert(0, c);
        while !neighbourhood.is_empty() {
            neighbourhood.retain(|&member| queues[member].pop_front().map(|executor| order.push(executor)).is_some());
        }
    }
    let mut rest: Vec<Executor> = queues.into_iter().flatten().collect();
    rest.sort_by_key(|executor| components[executor.component].id == ACKER);
    order.extend(rest);
    order
}
