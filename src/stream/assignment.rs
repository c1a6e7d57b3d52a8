//! Where executors run.

use std::collections::BTreeSet;

use super::deployment::Deployment;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seat {
    pub node: usize,
    pub slot: usize,
    pub variant: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Executor {
    pub topology: usize,
    pub component: usize,
    pub index: usize,
}

/// The seats of a whole topology, by component and executor.
pub type Layout = Vec<Vec<Seat>>;

/// By topology, component and executor. No slot holds two topologies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment(pub Vec<Vec<Vec<Option<Seat>>>>);

impl Assignment {
    pub fn empty(deployment: &Deployment) -> Self {
        let topologies = deployment.topologies.iter();
        Self(topologies.map(|t| t.components.iter().map(|c| vec![None; c.parallelism]).collect()).collect())
    }

    pub fn seat(&self, executor: Executor) -> Option<Seat> {
        self.0[executor.topology][executor.component][executor.index]
    }

    pub fn set(&mut self, executor: Executor, seat: Option<Seat>) {
        self.0[executor.topology][executor.component][executor.index] = seat;
    }

    pub fn seats(&self) -> impl Iterator<Item = (Executor, Seat)> {
        (0..self.0.len()).flat_map(|topology| self.seats_of(topology))
    }

    pub fn seats_of(&self, topology: usize) -> impl Iterator<Item = (Executor, Seat)> {
        self.executors(topology).filter_map(|(executor, seat)| Some((executor, seat?)))
    }

    pub fn unseated(&self, topology: usize) -> impl Iterator<Item = Executor> {
        self.executors(topology).filter(|(_, seat)| seat.is_none()).map(|(executor, _)| executor)
    }

    /// Whether no executor has a seat.
    pub fn is_empty(&self) -> bool {
        self.seats().next().is_none()
    }

    pub fn is_whole(&self, topology: usize) -> bool {
        self.unseated(topology).next().is_none()
    }

    /// Whether any of its executors has a seat.
    pub fn runs(&self, topology: usize) -> bool {
        self.seats_of(topology).next().is_some()
    }

    /// None unless the topology is whole.
    pub fn layout(&self, topology: usize) -> Option<Layout> {
        self.0[topology].iter().map(|seats| seats.iter().copied().collect()).collect()
    }

    /// Each as its node and slot.
    pub fn workers(&self, topology: usize) -> BTreeSet<(usize, usize)> {
        self.seats_of(topology).map(|(_, seat)| (seat.node, seat.slot)).collect()
    }

    pub fn nodes(&self, topology: usize) -> BTreeSet<usize> {
        self.seats_of(topology).map(|(_, seat)| seat.node).collect()
    }

    /// The executors that have a seat here and another in `next`.
    pub fn moves(&self, next: &Self) -> impl Iterator<Item = (Executor, Seat, Seat)> {
        self.seats()
            .filter_map(|(executor, from)| Some((executor, from, next.seat(executor).filter(|&to| to != from)?)))
    }

    /// Storm restarts every running worker whose set of executors changes.
    pub fn restarts(&self, next: &Self) -> usize {
        let worker = |(executor, seat): (Executor, Seat)| (executor.topology, seat.node, seat.slot);
        let running: BTreeSet<_> = self.seats().map(worker).collect();
        let left = self.seats().filter(|&(executor, seat)| next.seat(executor) != Some(seat));
        let joined = next.seats().filter(|&(executor, seat)| self.seat(executor) != Some(seat));
        left.chain(joined).map(worker).collect::<BTreeSet<_>>().intersection(&running).count()
    }

    fn executors(&self, topology: usize) -> impl Iterator<Item = (Executor, Option<Seat>)> {
        self.0[topology].iter().enumerate().flat_map(move |(component, seats)| {
            seats.iter().enumerate().map(move |(index, &seat)| (Executor { topology, component, index }, seat))
        })
    }
}
