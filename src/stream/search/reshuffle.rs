//! The moves that empty whole workers or nodes.

use super::Search;
use super::seat::{Filling, around};
use super::state::Cell;

impl Search<'_> {
    /// The node of `slot` and another trade all their workers or, by the chance `of_one`, one each.
    pub fn exchange(&mut self, slot: usize, other: usize, of_one: f64) -> Option<()> {
        let node = Some(self.state.workers[slot].node).filter(|&node| node != other)?;
        let mut slots = [self.state.hosts[node].open.clone(), self.state.hosts[other].open.clone()];
        if self.dice.chance(of_one) {
            let one = around(&slots[1], self.dice.unit()).next().copied();
            slots = [vec![slot], Vec::from_iter(one)];
        }
        let crews = slots.map(|slots| Vec::from_iter(slots.into_iter().map(|slot| self.lift_worker(slot))));
        for (crews, node) in crews.into_iter().zip([other, node]) {
            crews.iter().for_each(|crew| self.move_in(crew, node));
        }
        let first = self.dice.pick(&[node, other]);
        self.finish(Some(first), None)?;
        if self.dice.chance(0.5) {
            self.pull(node);
            self.pull(other);
        }
        Some(())
    }

    /// Seats the lifted cells of one worker on a node: together, if the topology's workers are told apart.
    fn move_in(&mut self, crew: &[Cell], node: usize) {
        let rows = self.state.rows;
        let Some(first) = crew.first().map(|cell| rows.kinds[cell.kind].row) else { return };
        let (topology, state) = (rows.rows[first].topology, &self.state);
        let declared = &state.deployment.topologies[topology];
        let is_plain =
            declared.worker_heap_mb.is_none() && declared.rules.is_empty() && rows.rows[first].home.is_none();
        let running = state.workers_on(node, topology).next();
        let Some(slot) = running.filter(|_| is_plain).or_else(|| state.opening(first, node)).or(running) else {
            return;
        };
        for &Cell { kind, count } in crew {
            self.state.put(slot, kind, count.min(self.state.room(kind, slot)));
        }
    }

    /// Two or three nodes are emptied and filled again.
    pub fn refill(&mut self, slot: usize, other: usize) -> Option<()> {
        let mut nodes = vec![self.state.workers[slot].node, other];
        if self.dice.chance(0.3) {
            let row = self.any_row();
            nodes.extend(self.find(row).map(|(slot, _)| self.state.workers[slot].node));
        }
        nodes.iter().for_each(|&node| self.lift_node(node));
        let mut rows = self.lifted.clone();
        rows.sort_unstable();
        rows.dedup();
        around(&nodes, self.dice.unit()).for_each(|&node| self.fill(node, &rows, Filling::Greedy));
        self.finish(None, None)
    }

    /// A worker or its node is emptied into the others.
    pub fn vacate(&mut self, slot: usize) -> Option<()> {
        let node = self.state.workers[slot].node;
        if self.dice.chance(0.5) {
            self.lift_node(node);
        } else {
            self.lift_worker(slot);
        }
        self.finish(None, Some(node))
    }
}
