//! Where executors run.

use std::collections::BTreeSet;

use super::deployment::Deployment;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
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

/// The locations of all of a topology's executors, by component and executor.
pub type Layout = Vec<Vec<Location>>;

/// Each executor's location, if it has one, by topology, component and executor. No slot holds two topologies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment(pub Vec<Vec<Vec<Option<Location>>>>);

impl Assignment {
    pub fn empty(deployment: &Deployment) -> Self {
        let topologies = deployment.topologies.iter();
        Self(topologies.map(|t| t.components.iter().map(|c| vec![None; c.parallelism]).collect()).collect())
    }

    pub fn location(&self, executor: Executor) -> Option<Location> {
        self.0[executor.topology][executor.component][executor.index]
    }

    pub fn set(&mut self, executor: Executor, location: Option<Location>) {
        self.0[executor.topology][executor.component][executor.index] = location;
    }

    pub fn locations(&self) -> impl Iterator<Item = (Executor, Location)> {
        (0..self.0.len()).flat_map(|topology| self.locations_of(topology))
    }

    pub fn locations_of(&self, topology: usize) -> impl Iterator<Item = (Executor, Location)> {
        self.executors(topology).filter_map(|(executor, location)| Some((executor, location?)))
    }

    pub fn unassigned(&self, topology: usize) -> impl Iterator<Item = Executor> {
        self.executors(topology).filter(|(_, location)| location.is_none()).map(|(executor, _)| executor)
    }

    /// Whether no executor is assigned.
    pub fn is_empty(&self) -> bool {
        self.locations().next().is_none()
    }

    pub fn is_complete(&self, topology: usize) -> bool {
        self.unassigned(topology).next().is_none()
    }

    /// Whether any of the topology's executors is assigned.
    pub fn runs(&self, topology: usize) -> bool {
        self.locations_of(topology).next().is_some()
    }

    /// Returns None if any of the topology's executors is unassigned.
    pub fn layout(&self, topology: usize) -> Option<Layout> {
        self.0[topology].iter().map(|locations| locations.iter().copied().collect()).collect()
    }

    /// The node and slot of each of the topology's workers.
    pub fn workers(&self, topology: usize) -> BTreeSet<(usize, usize)> {
        self.locations_of(topology).map(|(_, location)| (location.node, location.slot)).collect()
    }

    pub fn nodes(&self, topology: usize) -> BTreeSet<usize> {
        self.locations_of(topology).map(|(_, location)| location.node).collect()
    }

    /// The executors that are assigned here, and somewhere else in `next`.
    pub fn moves(&self, next: &Self) -> impl Iterator<Item = (Executor, Location, Location)> {
        self.locations()
            .filter_map(|(executor, from)| Some((executor, from, next.location(executor).filter(|&to| to != from)?)))
    }

    /// Counts the running workers whose set of executors changes in `next`. Storm restarts each of them.
    pub fn restarts(&self, next: &Self) -> usize {
        let worker = |(executor, location): (Executor, Location)| (executor.topology, location.node, location.slot);
        let running: BTreeSet<_> = self.locations().map(worker).collect();
        let left = self.locations().filter(|&(executor, location)| next.location(executor) != Some(location));
        let joined = next.locations().filter(|&(executor, location)| self.location(executor) != Some(location));
        left.chain(joined).map(worker).collect::<BTreeSet<_>>().intersection(&running).count()
    }

    fn executors(&self, topology: usize) -> impl Iterator<Item = (Executor, Option<Location>)> {
        self.0[topology].iter().enumerate().flat_map(move |(component, locations)| {
            locations
                .iter()
                .enumerate()
                .map(move |(index, &location)| (Executor { topology, component, index }, location))
        })
    }
}
