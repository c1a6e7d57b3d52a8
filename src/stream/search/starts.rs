//! The baselines as places to start from, so that the search is behind none that keeps the limits.

use super::Search;
use crate::refusal::Refusal;
use crate::schedule::Effort;
use crate::stream::assignment::{Assignment, Executor};
use crate::stream::baselines;
use crate::stream::policy::{Policy, Strategy};

/// Some baselines take quadratic time.
const MOST_EXECUTORS: usize = 1_000;
const MOST_NODES: usize = 250;

impl Search<'_> {
    /// Keeps those of the baselines' placements that are whole and within the hard limits. Nothing may be running.
    pub fn collect_starts(&mut self) -> Result<(), Refusal> {
        if self.effort == Effort::Low || self.tickets.len() > MOST_EXECUTORS || self.nodes.len() > MOST_NODES {
            return Ok(());
        }
        let (before, empty) = (self.state.snapshot(), Assignment::empty(self.state.deployment));
        for strategy in Strategy::BASELINES {
            let proposal = baselines::schedule(self.judge, &empty, &Policy { strategy, ..Policy::default() })?;
            if self.adopt(&proposal.assignment).is_some() {
                self.state.commit();
                self.starts.push(self.state.snapshot());
            }
            self.state.restore(&before);
        }
        self.lifted.clear();
        Ok(())
    }

    fn adopt(&mut self, assignment: &Assignment) -> Option<()> {
        Vec::from_iter(self.state.wanted()).into_iter().for_each(|topology| self.lift_topology(topology));
        let rows = self.state.rows;
        let state = &mut self.state;
        for (r, row) in self.movable.iter().map(|&r| (r, &rows.rows[r])) {
            for &index in &row.executors {
                let seat = assignment.seat(Executor { topology: row.topology, component: row.component, index })?;
                let kind = row.kinds.clone().find(|&kind| rows.kinds[kind].variant == seat.variant)?;
                let slot = state.hosts[seat.node].first_slot + seat.slot;
                let is_open = state.workers[slot].topology.is_some() || state.opening(r, seat.node).is_some();
                (is_open && state.room(kind, slot) > 0).then(|| state.put(slot, kind, 1))?;
            }
        }
        Some(())
    }
}
