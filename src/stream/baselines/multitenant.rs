//! Storm's `MultitenantScheduler`: owners with `max_nodes` go first, each topology onto nodes of its own. They take
//! idle nodes, then the default pool's least used ones. CPU and memory are ignored.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::even::no_free_slot;
use super::ledger::Ledger;
use crate::refusal::Refusal;
use crate::stream::assignment::Executor;
use crate::stream::deployment::Level;
use crate::stream::shortage::Shortage;
use crate::stream::topology::Demand;
use crate::stream::words::counted;

type Nodes = BTreeSet<usize>;

/// The nodes that no owner holds.
struct Commons {
    idle: Nodes,
    default_pool: Nodes,
}

/// An owner's nodes, by topology.
struct Pool {
    max_nodes: usize,
    nodes: BTreeMap<usize, Nodes>,
}

pub fn schedule(ledger: &mut Ledger) -> Result<(), Refusal> {
    let deployment = ledger.deployment;
    let idle = (0..deployment.nodes.len()).filter(|&node| !ledger.is_closed[node] && ledger.workers[node].is_empty());
    let mut commons = Commons { idle: idle.collect(), default_pool: Nodes::new() };
    let (mut pools, mut unpooled) = (BTreeMap::new(), Vec::new());
    for t in 0..deployment.topologies.len() {
        let nodes = ledger.assignment.nodes(t);
        if let Some((owner, max_nodes)) = deployment.pool(t).filter(|_| ledger.is_alone(t)) {
            pools.entry(owner).or_insert(Pool { max_nodes, nodes: BTreeMap::new() }).nodes.insert(t, nodes);
        } else {
            commons.default_pool.extend(nodes);
            unpooled.push(t);
        }
    }
    for pool in pools.values_mut() {
        for t in Vec::from_iter(pool.nodes.keys().copied()) {
            ledger.judge.cancel.check()?;
            if !ledger.assignment.is_whole(t) {
                let scheduled = pool.schedule(ledger, t, &mut commons);
                ledger.shortages.extend(scheduled.err().map(|shortage| (t, shortage)));
            }
        }
    }
    for t in unpooled {
        ledger.judge.cancel.check()?;
        if !ledger.assignment.is_whole(t) {
            let scheduled = commons.schedule(ledger, t);
            ledger.shortages.extend(scheduled.err().map(|shortage| (t, shortage)));
        }
    }
    Ok(())
}

impl Pool {
    /// Each worker goes to the node with the fewest used slots, then the most free ones.
    fn schedule(&mut self, ledger: &mut Ledger, t: usize, commons: &mut Commons) -> Result<(), Shortage> {
        let topology = &ledger.deployment.topologies[t];
        let taken = match topology.isolated_nodes {
            Some(nodes) => self.nodes_for_isolated(ledger, t, nodes.min(topology.executor_count()), commons)?,
            None => {
                let short = wanted_workers(ledger, t).saturating_sub(free_slots(ledger, &self.nodes[&t]));
                let taken = holding(ledger, commons.offered(ledger), short);
                self.check_room_for(taken.len())?;
                taken
            }
        };
        for &node in &taken {
            ledger.free_node(node);
            for held in [&mut commons.idle, &mut commons.default_pool].into_iter().chain(self.nodes.values_mut()) {
                held.remove(&node);
            }
        }
        let nodes = self.nodes.entry(t).or_default();
        nodes.extend(taken);
        let best = |ledger: &Ledger| {
            let open = nodes.iter().copied().filter(|&node| ledger.free_slot_count(node) > 0);
            open.min_by_key(|&node| (ledger.workers[node].len(), Reverse(ledger.free_slot_count(node))))
        };
        deal(ledger, t, wanted_workers(ledger, t).min(free_slots(ledger, nodes)), best)
    }

    /// From the commons while the pool may grow, then from the owner's topologies that are not isolated.
    fn nodes_for_isolated(
        &self,
        ledger: &Ledger,
        t: usize,
        nodes: usize,
        commons: &Commons,
    ) -> Result<Vec<usize>, Shortage> {
        let needed = nodes.saturating_sub(self.nodes[&t].len());
        let lenders =
            self.nodes.iter().filter(|(other, _)| ledger.deployment.topologies[**other].isolated_nodes.is_none());
        let own: Vec<usize> = lenders.flat_map(|(_, nodes)| nodes).copied().collect();
        self.check_room_for(needed.saturating_sub(own.len()))?;
        let new = commons.offered(ledger).take(self.max_nodes.saturating_sub(self.used()));
        let taken: Vec<usize> = new.chain(own).take(needed).collect();
        match needed - taken.len() {
            0 => Ok(taken),
            short => Err(Shortage::new("nodes", short as f64, format!("it lacks {}", counted(short, "node")))),
        }
    }

    fn used(&self) -> usize {
        self.nodes.values().map(Nodes::len).sum()
    }

    fn check_room_for(&self, more: usize) -> Result<(), Shortage> {
        let (needed, most) = (self.used() + more, self.max_nodes);
        if needed > most {
            let reason = format!("its owner would hold {}, but `max_nodes` is {most}", counted(needed, "node"));
            return Err(Shortage::new("max_nodes", (needed - most) as f64, reason));
        }
        Ok(())
    }
}

impl Commons {
    /// In the order in which owners take them.
    fn offered(&self, ledger: &Ledger) -> impl Iterator<Item = usize> {
        let mut shared: Vec<usize> =
            self.default_pool.iter().copied().filter(|&node| !ledger.is_closed[node]).collect();
        shared.sort_by_key(|&node| ledger.workers[node].len());
        self.idle.iter().copied().chain(shared)
    }

    /// The default pool fills one node before the next.
    fn schedule(&mut self, ledger: &mut Ledger, t: usize) -> Result<(), Shortage> {
        let short = wanted_workers(ledger, t).saturating_sub(free_slots(ledger, &self.default_pool));
        for node in holding(ledger, self.idle.iter().copied(), short) {
            self.idle.remove(&node);
            self.default_pool.insert(node);
        }
        let first = |ledger: &Ledger| self.default_pool.iter().copied().find(|&node| ledger.free_slot_count(node) > 0);
        deal(ledger, t, wanted_workers(ledger, t).min(free_slots(ledger, &self.default_pool)), first)
    }
}

/// Beyond those that run.
fn wanted_workers(ledger: &Ledger, t: usize) -> usize {
    let topology = &ledger.deployment.topologies[t];
    topology.workers.min(topology.executor_count()).saturating_sub(ledger.assignment.workers(t).len())
}

fn free_slots(ledger: &Ledger, nodes: &Nodes) -> usize {
    nodes.iter().map(|&node| ledger.free_slot_count(node)).sum()
}

/// The first nodes that have this many slots between them.
fn holding(ledger: &Ledger, nodes: impl Iterator<Item = usize>, mut slots: usize) -> Vec<usize> {
    let is_needed = |&node: &usize| {
        let was_short = slots > 0;
        slots = slots.saturating_sub(ledger.deployment.nodes[node].slots);
        was_short
    };
    nodes.take_while(is_needed).collect()
}

/// Round robin. Components that are `spread` over nodes go one to a node, and what is left of them to the last worker.
fn deal(ledger: &mut Ledger, t: usize, count: usize, next: impl Fn(&Ledger) -> Option<usize>) -> Result<(), Shortage> {
    if count == 0 {
        return Err(no_free_slot());
    }
    let cancel = ledger.judge.cancel;
    let rules = ledger.deployment.topologies[t].rules.iter();
    let rules = rules.filter(|rule| rule.level == Level::Node && matches!(rule.demand, Demand::Spread(_)));
    let spread: BTreeSet<usize> = rules.flat_map(|rule| rule.components.iter().copied()).collect();
    let (mut to_spread, dealt): (Vec<Executor>, Vec<Executor>) =
        ledger.unseated(t).into_iter().partition(|executor| spread.contains(&executor.component));
    let mut present: BTreeSet<_> = ledger.assignment.seats_of(t).map(|(e, seat)| (seat.node, e.component)).collect();
    for worker in (0..count).take_while(|_| cancel.check().is_ok()) {
        let slot = next(ledger).and_then(|node| ledger.free_slots(node).next()).ok_or_else(no_free_slot)?;
        let joining = to_spread.extract_if(.., |e| worker + 1 == count || present.insert((slot.0, e.component)));
        let own = dealt.iter().copied().skip(worker).step_by(count);
        own.chain(joining).for_each(|executor| ledger.seat(executor, slot));
    }
    Ok(())
}
