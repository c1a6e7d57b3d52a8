//! Executors are lifted and put. Whatever was done since the last commit can be undone, and a snapshot restored.

use super::state::State;
use super::traffic::Kept;

#[derive(Default)]
pub struct Journal {
    changes: Vec<Change>,
    /// Undoing the changes would leave errors of rounding in these sums.
    committed: Kept,
}

/// So many executors of a kind join a slot, or leave it.
#[derive(Clone, Copy)]
pub struct Change {
    pub slot: usize,
    pub kind: usize,
    pub by: isize,
}

pub struct Snapshot {
    wanted: Vec<bool>,
    changes: Vec<Change>,
}

impl State<'_> {
    pub fn put(&mut self, slot: usize, kind: usize, count: usize) {
        self.record(Change { slot, kind, by: count as isize });
    }

    pub fn lift(&mut self, slot: usize, kind: usize, count: usize) {
        self.record(Change { slot, kind, by: -(count as isize) });
    }

    pub fn commit(&mut self) {
        self.journal.changes.clear();
        self.journal.committed = self.kept;
    }

    pub fn undo(&mut self) {
        while let Some(change) = self.journal.changes.pop() {
            self.apply(Change { by: -change.by, ..change });
        }
        self.kept = self.journal.committed;
    }

    /// Of the state at the last commit.
    pub fn snapshot(&self) -> Snapshot {
        let slots = self.tenancies.iter().flat_map(|tenancy| &tenancy.open);
        let cells = slots.flat_map(|&slot| self.workers[slot].cells.iter().map(move |cell| (slot, cell)));
        let seated = cells.map(|(slot, cell)| Change { slot, kind: cell.kind, by: cell.count as isize });
        let undone = self.journal.changes.iter().rev().map(|&change| Change { by: -change.by, ..change });
        let changes: Vec<Change> = seated.chain(undone).collect();
        self.spend(changes.len() / 2);
        Snapshot { wanted: self.tenancies.iter().map(|tenancy| tenancy.is_wanted).collect(), changes }
    }

    pub fn restore(&mut self, snapshot: &Snapshot) {
        (0..self.tenancies.len()).for_each(|topology| self.want(topology, false));
        // The running sums have drifted.
        self.kept = Kept::default();
        snapshot.wanted.iter().enumerate().for_each(|(topology, &is_wanted)| self.want(topology, is_wanted));
        snapshot.changes.iter().for_each(|&change| self.apply(change));
        self.commit();
    }

    fn record(&mut self, change: Change) {
        if change.by != 0 {
            self.journal.changes.push(change);
            self.apply(change);
        }
    }
}
