//! The random choices of a move: what goes, how much of it, and where to.

use super::Search;
use super::figures::Figure;
use super::seat::around;
use super::state::Cell;
use crate::stream::deployment::SLACK;

/// Where executors are sent: a node, and perhaps one of its slots.
#[derive(Clone, Copy)]
pub struct Target {
    pub node: usize,
    pub slot: Option<usize>,
}

impl Search<'_> {
    /// A cell to move; often from a node that the figure blames.
    pub fn source(&mut self, figure: Figure) -> Option<(usize, Cell)> {
        let blamed = match figure {
            Figure::Excess if self.dice.chance(0.7) => {
                let is_over = |&node: &usize| self.state.hosts[node].free.iter().any(|&free| free < -SLACK);
                around(&self.nodes, self.dice.unit()).copied().find(is_over)
            }
            _ if self.is_levelling(figure) && self.dice.chance(0.6) => Some(self.extreme_node(1.0)),
            _ => None,
        };
        let Some(node) = blamed.filter(|&node| self.state.hosts[node].executors > 0) else {
            let row = self.any_row();
            return self.find_movable(row);
        };
        let slot = self.dice.pick(&self.state.hosts[node].open);
        let cell = self.dice.pick(&self.state.workers[slot].cells);
        self.may_leave(self.state.rows.kinds[cell.kind].row, node).then_some((slot, cell))
    }

    pub fn is_levelling(&self, figure: Figure) -> bool {
        figure == Figure::Imbalance
            || (figure == Figure::Breach && self.state.deployment.limits.max_imbalance.is_some())
    }

    /// The fullest of some nodes or, with a negative `sign`, the emptiest.
    fn extreme_node(&mut self, sign: f64) -> usize {
        let mut extreme = self.dice.pick(&self.nodes);
        for _ in 0..self.dice.length(self.nodes.len().min(64)) {
            let node = self.dice.pick(&self.nodes);
            self.state.spend(2);
            if sign * self.state.utilization(node) > sign * self.state.utilization(extreme) {
                extreme = node;
            }
        }
        extreme
    }

    /// Large rows come up more often than small ones, but not in proportion.
    pub fn any_row(&mut self) -> usize {
        if self.dice.chance(0.5) { self.dice.pick(&self.movable) } else { self.dice.pick(&self.tickets) }
    }

    /// One of the places where a row has executors.
    pub fn find(&mut self, row: usize) -> Option<(usize, Cell)> {
        let (state, r) = (&self.state, &self.state.rows.rows[row]);
        let within = |slot: usize| {
            state.spend(1 + state.workers[slot].cells.len() / 2);
            state.workers[slot].cells.iter().find(|cell| r.kinds.contains(&cell.kind)).map(|&cell| (slot, cell))
        };
        let open = &state.tenancies[r.topology].open;
        if state.waiting[row] == r.executors.len() {
            return None;
        }
        if r.executors.len() == 1 {
            return within(state.last_slot[row]);
        }
        let probed = (0..8).find_map(|_| within(self.dice.pick(open)));
        probed.or_else(|| around(open, self.dice.unit()).find_map(|&slot| within(slot)))
    }

    pub fn find_movable(&mut self, row: usize) -> Option<(usize, Cell)> {
        self.find(row).filter(|&(slot, _)| self.may_leave(row, self.state.workers[slot].node))
    }

    /// A row that this one exchanges tuples with; more often one with which it exchanges many.
    pub fn neighbour(&mut self, row: usize) -> Option<usize> {
        let (rows, r) = (self.state.rows, &self.state.rows.rows[row]);
        let is_by_weight = self.dice.chance(0.6);
        let all = if is_by_weight { r.weight } else { (r.ports.len() + r.partners.len()) as f64 };
        let mut left = self.dice.unit() * all;
        let mut reaches = |bytes: f64| {
            left -= if is_by_weight { bytes } else { 1.0 };
            left < 0.0
        };
        self.state.spend(4 + (r.ports.len() + r.partners.len()) / 2);
        if let Some(port) = r.ports.iter().find(|port| reaches(port.bytes_per_s())) {
            return Some(self.dice.pick(&rows.groups[r.topology].ends[port.stream][1 - port.side]));
        }
        r.partners.iter().find(|(_, bytes)| reaches(*bytes)).map(|&(partner, _)| partner)
    }

    pub fn target(&mut self, row: usize, from: usize, figure: Figure) -> Target {
        let (topology, source) = (self.state.rows.rows[row].topology, self.state.workers[from].node);
        let (anywhere, same_node) = match figure {
            Figure::NodeTraffic => (0.15, 0.02),
            Figure::WorkerTraffic => (0.02, 0.7),
            _ => (0.45, 0.05),
        };
        let slot = if self.dice.chance(anywhere) {
            None
        } else if self.dice.chance(same_node) {
            let other = around(&self.state.hosts[source].open, self.dice.unit()).copied();
            let mut other = other.filter(|&slot| slot != from && self.state.workers[slot].topology == Some(topology));
            other.next().or_else(|| self.state.opening(row, source)).or(Some(from))
        } else {
            let guide = if self.dice.chance(0.8) { self.neighbour(row).unwrap_or(row) } else { row };
            (0..2).find_map(|_| self.find(guide).map(|(slot, _)| slot).filter(|&slot| slot != from))
        };
        let Some(slot) = slot else {
            let node = if self.is_levelling(figure) && self.dice.chance(0.7) {
                self.extreme_node(-1.0)
            } else {
                self.dice.pick(&self.nodes)
            };
            // Joining a running worker restarts it.
            let is_apart = self.state.restarts > 0 && self.dice.chance(0.3);
            return Target { node, slot: is_apart.then(|| self.state.opening(row, node)).flatten() };
        };
        Target { node: self.state.workers[slot].node, slot: Some(slot) }
    }

    /// Mostly in the rack of one of a row's neighbours. Of two such nodes the emptier, which has less to lose.
    pub fn node_in_other_rack(&mut self, row: usize, source: usize) -> Option<usize> {
        let nodes = &self.state.deployment.nodes;
        let near = if self.dice.chance(0.8) {
            let neighbour = self.neighbour(row)?;
            self.find(neighbour).map(|(slot, _)| self.state.workers[slot].node)?
        } else {
            self.dice.pick(&self.nodes)
        };
        let rack = &self.racks[nodes[near].rack];
        if rack.is_empty() || nodes[near].rack == nodes[source].rack {
            return None;
        }
        [self.dice.pick(rack), self.dice.pick(rack)].into_iter().min_by_key(|&node| self.state.hosts[node].executors)
    }

    /// One, some or all of a count.
    pub fn some_of(&mut self, count: usize) -> usize {
        match self.dice.below(10) {
            0..4 => 1,
            4..7 => self.dice.length(count),
            _ => count,
        }
    }

    pub fn any_variant(&mut self, kind: usize) -> usize {
        let kinds = &self.state.rows.row_of(kind).kinds;
        if kinds.len() > 1 && self.dice.chance(0.5) { kinds.start + self.dice.below(kinds.len()) } else { kind }
    }
}
