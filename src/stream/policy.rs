//! What is asked of a placement, and what comes of it.

use std::collections::BTreeMap;

use serde::Deserialize;
use utoipa::ToSchema;

use super::assignment::{Assignment, Executor};
use super::shortage::Shortage;
use crate::schedule::Effort;

/// `search` is the default, and the only one that pursues the objective and keeps every rule and limit. `even`,
/// `isolation`, `multitenant` and `resource_aware` are Storm's own schedulers; the others are published ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = PlacementStrategy)]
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

/// What to minimise. `traffic`, the default, is the bytes between nodes, then between racks, then between workers; it
/// also settles the ties of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = PlacementObjective)]
pub enum Objective {
    #[default]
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
    /// Without it, what runs stays put.
    pub rebalance: Option<Rebalance>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Rebalance {
    pub max_moves: Option<usize>,
    pub max_restarts: Option<usize>,
    pub min_gain: f64,
    pub cooldown_left_seconds: f64,
}

/// What runs now.
#[derive(Clone, Debug)]
pub struct Current {
    pub seats: Assignment,
    /// Executors whose node is gone, with that node's id and their slot.
    pub lost: BTreeMap<Executor, (String, usize)>,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    /// Each topology is whole or absent.
    pub assignment: Assignment,
    pub unplaced: Vec<(usize, Shortage)>,
    pub evicted: Vec<usize>,
    /// Why it is, or is not, what runs now.
    pub reason: String,
}

/// What a strategy makes of `current`.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// With no more change than is needed. Each topology is whole or absent.
    pub assignment: Assignment,
    pub unplaced: Vec<(usize, Shortage)>,
    pub evicted: Vec<usize>,
    /// What a rebalance would make of it.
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
    /// Whether executors that run may move.
    pub fn may_move(&self) -> bool {
        self.rebalance.is_some_and(|rebalance| rebalance.cooldown_left_seconds == 0.0)
    }
}

impl Current {
    pub fn is_empty(&self) -> bool {
        self.lost.is_empty() && self.seats.is_empty()
    }
}
