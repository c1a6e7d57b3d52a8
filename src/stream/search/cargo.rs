//! Forcing lifted executors into a worker: it is opened if need be, and what is in their way is lifted in turn.

use super::Search;
use super::picks::Target;
use super::state::Cell;
use crate::stream::deployment::{MEMORY, SLACK};

impl Search<'_> {
    /// The cargo is of one topology, and was lifted `from` a slot unless it had none.
    pub fn bring(&mut self, mut cargo: Vec<Cell>, from: Option<usize>, target: Target) -> Option<()> {
        let rows = self.state.rows;
        let (row, r) = (rows.kinds[cargo[0].kind].row, rows.row_of(cargo[0].kind));
        if r.party.is_some() && target.slot.is_none_or(|slot| self.state.rule_room(cargo[0].kind, slot) <= 0) {
            for slot in self.state.tenancies[r.topology].open.clone() {
                cargo.extend(self.lift_from(slot, |other| rows.rows[other].party == r.party));
            }
        }
        let slot = self.worker_for(row, &mut cargo, from, target)?;
        for &Cell { kind, count } in &cargo {
            let most =
                self.state.room_when_empty(kind, target.node).min(self.state.rule_room(kind, slot).max(0) as usize);
            self.state.put(slot, kind, count.min(most));
        }
        self.make_way(slot, &cargo, from)
    }

    /// If the topology has no worker to spare, the one that the cargo came from moves with it.
    fn worker_for(&mut self, row: usize, cargo: &mut Vec<Cell>, from: Option<usize>, target: Target) -> Option<usize> {
        let (topology, node) = (self.state.rows.rows[row].topology, target.node);
        let state = &self.state;
        let is_usable = |&slot: &usize| match state.workers[slot].topology {
            Some(holder) => holder == topology,
            None => state.opening(row, node).is_some(),
        };
        if let Some(slot) = target.slot.filter(is_usable).or_else(|| state.workers_on(node, topology).next()) {
            return Some(slot);
        }
        let is_capped =
            state.deployment.topologies[topology].isolated_nodes.is_some() || state.deployment.pool(topology).is_some();
        if !state.has_spare_worker(topology) || (is_capped && !state.admits(node, topology)) {
            cargo.extend(self.lift_worker(from?));
        }
        if !self.state.admits(node, topology) {
            self.lift_node(node);
        } else if !self.state.has_free_slot(node) {
            let slot = self.dice.pick(&self.state.hosts[node].open);
            self.lift_worker(slot);
        }
        let wished = target.slot.filter(|&slot| self.state.workers[slot].topology.is_none());
        self.state.opening(row, node).map(|slot| wished.unwrap_or(slot))
    }

    /// Lifts what is least attached until a worker and its node are within their capacities.
    fn make_way(&mut self, slot: usize, cargo: &[Cell], source: Option<usize>) -> Option<()> {
        let (node, is_blind) = (self.state.workers[slot].node, self.dice.chance(0.25));
        let heap_limit = self.state.heap_limit(cargo[0].kind);
        loop {
            let (state, host) = (&self.state, &self.state.hosts[node]);
            let crowd = host.executors.saturating_sub(state.most_executors(node));
            let (slots, resource, over) = match host.free.iter().position(|&free| free < -SLACK) {
                _ if state.workers[slot].heap > heap_limit + SLACK => {
                    (std::slice::from_ref(&slot), Some(MEMORY), state.workers[slot].heap - heap_limit)
                }
                Some(resource) => (&host.open[..], Some(resource), -host.free[resource]),
                None if crowd > 0 => (&host.open[..], None, crowd as f64),
                None => return Some(()),
            };
            let mut victim: Option<((bool, f64), usize, Cell)> = None;
            for (at, cell) in slots.iter().flat_map(|&at| state.workers[at].cells.iter().map(move |cell| (at, cell))) {
                let kind = &state.rows.kinds[cell.kind];
                let need = resource.map_or(1.0, |resource| kind.needs[resource]);
                state.spend(3);
                if need == 0.0 || !self.may_leave(kind.row, node) {
                    continue;
                }
                let row = &state.rows.rows[kind.row];
                let loss = || state.affinity(row, at) - source.map_or(0.0, |source| state.affinity(row, source));
                let is_cargo = at == slot && cargo.iter().any(|cargo| cargo.kind == cell.kind);
                let rank = (is_cargo, if is_blind { self.dice.unit() } else { loss() / need.min(over) });
                if victim.is_none_or(|(least, ..)| rank < least) {
                    let count = (((over - SLACK) / need).ceil() as usize).clamp(1, cell.count);
                    victim = Some((rank, at, Cell { count, ..*cell }));
                }
            }
            let (_, at, cell) = victim.filter(|_| !self.is_cancelled())?;
            self.lift(at, cell);
        }
    }
}
