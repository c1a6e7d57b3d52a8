//! From counts back to the seats of single executors.

use super::state::State;
use crate::stream::assignment::{Assignment, Layout, Seat};

impl State<'_> {
    pub fn assignment(&self) -> Assignment {
        let mut assignment = Assignment::empty(self.deployment);
        for (topology, seats) in assignment.0.iter_mut().enumerate() {
            self.for_each_seat(topology, |component, executor, seat| seats[component][executor] = Some(seat));
        }
        assignment
    }

    /// Of a topology that is whole.
    pub fn layout(&self, topology: usize) -> Layout {
        let components = &self.deployment.topologies[topology].components;
        let mut layout: Layout = components.iter().map(|c| vec![Seat::default(); c.parallelism]).collect();
        self.for_each_seat(topology, |component, executor, seat| layout[component][executor] = seat);
        layout
    }

    fn for_each_seat(&self, topology: usize, mut visit: impl FnMut(usize, usize, Seat)) {
        let rows = &self.rows.groups[topology].rows;
        let mut unseen: Vec<_> = self.rows.rows[rows.clone()].iter().map(|row| row.executors.iter()).collect();
        let mut slots = self.tenancies[topology].open.clone();
        slots.sort_unstable();
        for slot in slots {
            let node = self.workers[slot].node;
            for cell in &self.workers[slot].cells {
                let kind = &self.rows.kinds[cell.kind];
                let seat = Seat { node, slot: slot - self.hosts[node].first_slot, variant: kind.variant };
                let executors = unseen[kind.row - rows.start].by_ref().take(cell.count);
                executors.for_each(|&executor| visit(self.rows.rows[kind.row].component, executor, seat));
            }
        }
    }
}
