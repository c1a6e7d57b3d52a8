//! The options of a placement request, and its result.

use std::collections::BTreeMap;

use super::assignment::{Assignment, Executor};
use super::shortage::Shortage;
use crate::schedule::Effort;

/// `Search` is dagcast's own strategy. The others are the [baselines](super::baselines).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    #[default]
    Search,
    Even,
    Isolation,
    Multitenant,
    ResourceAware,
    RStorm,
    SlotAware,
    StreamOrder,
    HeaviestPairs,
    Partition,
}

/// What the search minimises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Objective {
    #[default]
    Throughput,
    Traffic,
    Latency,
    Nodes,
    Energy,
    Balance,
    Recovery,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    pub strategy: Strategy,
    pub objective: Objective,
    pub effort: Effort,
    pub evict: bool,
    /// Whether a running topology that is spread may move executors to get the workers that it asked for.
    pub fill_workers: bool,
    /// If this is None, running executors do not move.
    pub rebalance: Option<Rebalance>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Rebalance {
    pub max_moves: Option<usize>,
    pub max_restarts: Option<usize>,
    pub min_gain: f64,
    pub cooldown_left_seconds: f64,
}

/// The assignment that is running now.
#[derive(Clone, Debug)]
pub struct Current {
    pub assignment: Assignment,
    /// Executors whose node is gone, with that node's id and their slot.
    pub lost: BTreeMap<Executor, (String, usize)>,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    /// Each topology is assigned completely or not at all.
    pub assignment: Assignment,
    pub unplaced: Vec<(usize, Shortage)>,
    pub evicted: Vec<usize>,
    /// Explains why the assignment has changed, or why it has not.
    pub reason: String,
}

/// A strategy's suggestion, before [`place`](super::place) decides whether a rebalance is worth it.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// The assignment with only the necessary changes. Each topology is assigned completely or not at all.
    pub assignment: Assignment,
    pub unplaced: Vec<(usize, Shortage)>,
    pub evicted: Vec<usize>,
    /// The assignment after a rebalance, if one is allowed.
    pub alternative: Option<Assignment>,
}

impl From<Assignment> for Proposal {
    fn from(assignment: Assignment) -> Self {
        Self { assignment, unplaced: Vec::new(), evicted: Vec::new(), alternative: None }
    }
}

impl Strategy {
    pub const BASELINES: [Self; 9] = [
        Self::Even,
        Self::Isolation,
        Self::Multitenant,
        Self::ResourceAware,
        Self::RStorm,
        Self::SlotAware,
        Self::StreamOrder,
        Self::HeaviestPairs,
        Self::Partition,
    ];
}

impl Policy {
    /// Whether running executors may move.
    pub fn may_move(&self) -> bool {
        self.rebalance.is_some_and(|rebalance| rebalance.cooldown_left_seconds == 0.0)
    }
}

impl Current {
    pub fn is_empty(&self) -> bool {
        self.lost.is_empty() && self.assignment.is_empty()
    }
}
