//! The best order for a goal.

use super::judge::{peak, switches};
use super::{kahn, platform_first};
use crate::cancel::Cancel;
use crate::refusal::Refusal;
use crate::schedule::{Effort, Graph, TaskId};
use crate::units::Bytes;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Objective {
    #[default]
    Balanced,
    Switches,
    Memory,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Goal {
    pub objective: Objective,
    pub max_switches: Option<usize>,
    pub memory_limit: Option<Bytes>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub order: Vec<TaskId>,
    pub fewest_switches: usize,
    pub lowest_peak: Bytes,
    pub optimal: bool,
    pub alternatives: Vec<Alternative>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Alternative {
    pub switches: usize,
    pub peak: Bytes,
}

/// The better baseline.
pub fn search(graph: &Graph, goal: Goal, _: Effort, cancel: &Cancel) -> Result<Found, Refusal> {
    cancel.check()?;
    let (plain, paper) = (kahn(graph), platform_first(graph));
    let may_switch = goal.objective == Objective::Memory || switches(graph, &plain) <= switches(graph, &paper);
    let order = if may_switch && peak(graph, &plain) < peak(graph, &paper) { plain } else { paper };
    Ok(Found { order, fewest_switches: 0, lowest_peak: Bytes::ZERO, optimal: false, alternatives: Vec::new() })
}
