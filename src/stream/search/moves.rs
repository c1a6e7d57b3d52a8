//! The changes that the search tries. Each leaves a state within the hard limits, or says that it could not.

use super::Search;
use super::figures::Figure;
use super::picks::Target;
use super::seat::around;
use super::state::Cell;

#[derive(Clone, Copy)]
enum Move {
    /// Some of a cell go elsewhere, and push out what is least attached there.
    Shift,
    /// The same, with other cells of their worker.
    Chain,
    Exchange,
    Refill,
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
        // Few other moves leave the traffic between nodes as it is.
        if figure == Figure::RackTraffic && self.dice.chance(0.9) {
            let other = self.node_in_other_rack(row, self.state.workers[slot].node);
            return other.and_then(|other| self.exchange(slot, other, 0.1)).is_some();
        }
        let target = self.target(row, slot, figure);
        match self.dice.weighted(&MOVES) {
            Move::Shift => self.shift(slot, cell, 0, target),
            Move::Chain => {
                let others = 1 + self.dice.below(3);
                self.shift(slot, cell, others, target)
            }
            Move::Exchange => self.exchange(slot, target.node, 0.5),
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
            self.lift_worker(home);
        }
        let target = Target { node: self.state.workers[home].node, slot: Some(home) };
        self.bring(vec![Cell { kind, count }], Some(from), target)?;
        self.finish(Some(source), None)
    }

    /// Brings neighbours into the room that was left on a node, where that gains.
    pub fn pull(&mut self, node: usize) -> Option<()> {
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

    /// Ends a move by seating what it has left lifted: most often on `first`, never on `avoided`.
    pub fn finish(&mut self, first: Option<usize>, avoided: Option<usize>) -> Option<()> {
        (self.settle(first, avoided) || self.may_wait).then_some(())
    }
}
