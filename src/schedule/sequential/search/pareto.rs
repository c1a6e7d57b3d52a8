//! The Pareto front: the orders found so far that no other beats in both switches and peak.

use crate::schedule::dag::TaskId;
use crate::schedule::graph::Graph;
use crate::schedule::sequential::judge::{peak, switches};

/// An order's two figures, or limits on them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figures {
    pub switches: usize,
    pub peak: f64,
}

impl Figures {
    pub const UNLIMITED: Self = Self { switches: usize::MAX, peak: f64::INFINITY };

    pub fn switches(switches: usize) -> Self {
        Self { switches, ..Self::UNLIMITED }
    }

    pub fn peak(peak: f64) -> Self {
        Self { peak, ..Self::UNLIMITED }
    }

    pub fn within(self, limits: Self) -> bool {
        self.switches <= limits.switches && self.peak <= limits.peak
    }
}

#[derive(Clone)]
pub struct ScoredOrder {
    pub order: Vec<TaskId>,
    pub figures: Figures,
}

impl ScoredOrder {
    pub fn new(graph: &Graph, order: Vec<TaskId>) -> Self {
        Self { figures: Figures { switches: switches(graph, &order), peak: peak(graph, &order).0 }, order }
    }
}

/// Never empty. By rising switches, and so by falling peak.
pub struct ParetoFront(Vec<ScoredOrder>);

impl ParetoFront {
    pub fn new(first: ScoredOrder) -> Self {
        Self(vec![first])
    }

    pub fn offer(&mut self, new: &ScoredOrder) {
        if !self.0.iter().any(|known| known.figures.within(new.figures)) {
            self.0.retain(|known| !new.figures.within(known.figures));
            let index = self.0.partition_point(|known| known.figures.switches < new.figures.switches);
            self.0.insert(index, new.clone());
        }
    }

    /// The lowest peak with at most so many switches, or else the fewest switches.
    pub fn lowest_peak(&self, switches: usize) -> &ScoredOrder {
        &self.0[self.0.partition_point(|known| known.figures.switches <= switches).saturating_sub(1)]
    }

    /// The fewest switches within both limits, or else the lowest peak within that on switches.
    pub fn fewest_switches(&self, limits: Figures) -> &ScoredOrder {
        self.0.iter().find(|known| known.figures.within(limits)).unwrap_or(self.lowest_peak(limits.switches))
    }

    pub fn figures(&self) -> Vec<Figures> {
        self.0.iter().map(|known| known.figures).collect()
    }
}
