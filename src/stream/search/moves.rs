//! The changes that the search tries. Each leaves a state within the hard limits, or says that it could not.

use super::Search;
use super::figures::Figure;
use super::picks::Target;
use super::seat::{Filling, around};
use super::state::Cell;
use crate::stream::deployment::{MEMORY, SLACK};

#[derive(Clone, Copy)]
enum Move {
    /// Some of a cell go elsewhere, and push out what is least attached there.
    Shift,
    /// The same, with other cells of their worker.
    Chain,
    /// Two nodes trade all their workers, or one each.
    Exchange,
    /// Two or three nodes are emptied and filled again.
    Refill,
    /// A worker or a node is emptied into the others.
    Vacate,
}

const MOVES: [(Move, f64); 5] =
    [(Move::Shift, 0.74), (Move::Chain, 0.16), (Move::Exchange, 0.06), (Move::Refill, 0.01), (Move::Vacate, 0.03)];

impl Search<'_> {
    /// Unless it returns true, the state must be undone.
    pub fn try_move(&mut self, figure: Figure) -> bool {
        self.lifted.clear();
        self.state.spend(20);
        if self.may_wait {
            self.lifted.extend(self.movable.iter().filter(|&&row| self.state.waiting[row] > 0));
            if !self.lifted.is_empty() && self.dice.chance(0.4) {
                return self.push_in(figure).is_some();
            }
        }
        if self.state.moves > 0 && self.dice.chance(if figure == Figure::Moves { 0.7 } else { 0.25 }) {
            let is_home = self.go_home().is_some();
            // At the end of a budget, one move must be taken back for another to be made.
            if !is_home || self.dice.chance(0.5) {
                return is_home;
            }
        }
        let Some((slot, cell)) = self.source(figure) else { return false };
        let row = self.state.rows.kinds[cell.kind].row;
        let target = self.target(row, slot, figure);
        match self.dice.weighted(&MOVES) {
            Move::Shift => self.shift(slot, cell, 0, target),
            Move::Chain => {
                let others = 1 + self.dice.below(3);
                self.shift(slot, cell, others, target)
            }
            Move::Exchange => self.exchange(slot, target.node),
            Move::Refill => self.refill(slot, target.node),
            Move::Vacate => self.vacate(slot),
        }
        .is_some()
    }

    fn shift(&mut self, from: usize, cell: Cell, others: usize, target: Target) -> Option<()> {
        let (rows, source) = (self.state.rows, self.state.workers[from].node);
        let first = Cell { count: self.some_of(cell.count), ..cell };
        let kind = self.any_variant(cell.kind);
        if target.slot == Some(from) && kind == cell.kind {
            return None;
        }
        self.lift(from, first);
        let mut cargo = vec![Cell { kind, ..first }];
        let part = if self.dice.chance(0.5) { 1.0 } else { first.count as f64 / cell.count as f64 };
        for _ in 0..others {
            let along = rows.kinds[self.dice.pick(&cargo).kind].row;
            let Some(linked) = self.neighbour(along).filter(|&row| self.may_leave(row, source)) else { continue };
            let cells = &self.state.workers[from].cells;
            let Some(&cell) = cells.iter().find(|cell| rows.kinds[cell.kind].row == linked) else { continue };
            let cell = Cell { count: (cell.count as f64 * part).ceil() as usize, ..cell };
            self.lift(from, cell);
            cargo.push(cell);
        }
        self.bring(cargo, Some(from), target)?;
        self.finish(Some(source), None)?;
        if self.dice.chance(0.3) {
            self.pull(source);
        }
        Some(())
    }

    /// Forces in some executors that wait.
    fn push_in(&mut self, figure: Figure) -> Option<()> {
        let row = self.dice.pick(&self.lifted);
        let kind = self.any_variant(self.state.rows.rows[row].kinds.start);
        let cargo = vec![Cell { kind, count: self.some_of(self.state.waiting[row]) }];
        let open = &self.state.tenancies[self.state.rows.rows[row].topology].open;
        let from = (!open.is_empty()).then(|| self.dice.pick(open));
        let target = match from {
            Some(slot) if self.dice.chance(0.4) => Target { node: self.state.workers[slot].node, slot: from },
            Some(slot) => self.target(row, slot, figure),
            None => Target { node: self.dice.pick(&self.nodes), slot: None },
        };
        self.bring(cargo, from, target)?;
        self.finish(None, None)
    }

    /// Takes back a move, and pushes out what has since taken the room.
    fn go_home(&mut self) -> Option<()> {
        let (state, offset) = (&self.state, self.dice.unit());
        let strayed = around(&self.movable, offset).inspect(|_| state.spend(3)).copied().find(|&row| {
            state.home(row).is_some_and(|(slot, kind)| {
                let at_home =
                    || state.workers[slot].cells.iter().find(|cell| cell.kind == kind).map_or(0, |cell| cell.count);
                state.workers[slot].changes > 0 && at_home() < state.rows.rows[row].executors.len()
            })
        })?;
        let (home, kind) = self.state.home(strayed)?;
        let (from, cell) = (0..4)
            .find_map(|_| self.find_movable(strayed).filter(|(slot, cell)| (*slot, cell.kind) != (home, kind)))?;
        let (count, source) = (self.some_of(cell.count), self.state.workers[from].node);
        self.lift(from, Cell { count, ..cell });
        if self.state.workers[home].topology.is_some_and(|other| other != self.state.rows.rows[strayed].topology) {
            self.lift_from(home, |_| true);
        }
        self.bring(
            vec![Cell { kind, count }],
            Some(from),
            Target { node: self.state.workers[home].node, slot: Some(home) },
        )?;
        self.finish(Some(source), None)
    }

    /// Puts lifted executors of one topology into one worker, whatever must make way for them.
    fn bring(&mut self, mut cargo: Vec<Cell>, from: Option<usize>, target: Target) -> Option<()> {
        let rows = self.state.rows;
        let (row, r) = (rows.kinds[cargo[0].kind].row, rows.row_of(cargo[0].kind));
        if !r.companions.is_empty() && target.slot.is_none_or(|slot| self.state.rule_room(cargo[0].kind, slot) <= 0) {
            for slot in self.state.tenancies[r.topology].open.clone() {
                cargo.extend(self.lift_from(slot, |other| r.companions.contains(&rows.rows[other].component)));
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
            cargo.extend(self.lift_from(from?, |_| true));
        }
        if !self.state.admits(node, topology) {
            self.lift_node(node);
        } else if !self.state.has_free_slot(node) {
            let slot = self.dice.pick(&self.state.hosts[node].open);
            self.lift_from(slot, |_| true);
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

    /// Brings neighbours into the room that was left on a node, where that gains.
    fn pull(&mut self, node: usize) -> Option<()> {
        for _ in 0..3 {
            let slot = *around(&self.state.hosts[node].open, self.dice.unit()).next()?;
            let resident = self.state.rows.kinds[self.dice.pick(&self.state.workers[slot].cells).kind].row;
            let row = self.neighbour(resident)?;
            let Some((from, cell)) = self.find_movable(row) else { continue };
            let (state, r) = (&self.state, &self.state.rows.rows[row]);
            let count = state.room(cell.kind, slot).min(cell.count);
            if count > 0 && state.affinity(r, slot) > state.affinity(r, from) {
                self.state.lift(from, cell.kind, count);
                self.state.put(slot, cell.kind, count);
            }
        }
        Some(())
    }

    fn exchange(&mut self, slot: usize, other: usize) -> Option<()> {
        let node = Some(self.state.workers[slot].node).filter(|&node| node != other)?;
        let mut slots = [self.state.hosts[node].open.clone(), self.state.hosts[other].open.clone()];
        if self.dice.chance(0.5) {
            let one = around(&slots[1], self.dice.unit()).next().copied();
            slots = [vec![slot], Vec::from_iter(one)];
        }
        let crews = slots.map(|slots| Vec::from_iter(slots.into_iter().map(|slot| self.lift_from(slot, |_| true))));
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

    fn refill(&mut self, slot: usize, other: usize) -> Option<()> {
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

    fn vacate(&mut self, slot: usize) -> Option<()> {
        let node = self.state.workers[slot].node;
        if self.dice.chance(0.5) {
            self.lift_node(node);
        } else {
            self.lift_from(slot, |_| true);
        }
        self.finish(None, Some(node))
    }

    fn finish(&mut self, first: Option<usize>, avoided: Option<usize>) -> Option<()> {
        (self.settle(first, avoided) || self.may_wait).then_some(())
    }
}
