//! Simulated annealing on one metric after another, in order of importance.
//!
//! For example, with the priorities `Nodes` and `NodeTraffic`, it first anneals the number of nodes and reaches 3. It
//! then anneals the traffic, and rejects every move that would use a fourth node.

use super::construct::Constructor;
use super::draft::Draft;
use super::metrics::{Metric, Score};
use super::moves::try_move;
use crate::schedule::Budget;

/// The starting temperature, as a share of what a typical move changes the metric by.
pub const START_TEMPERATURE: f64 = 0.3;
/// The temperature falls by this factor over one run.
const COOLING: f64 = 300.0;
/// The penalty for moving a running executor, as a share of what a typical move changes the metric by.
const MOVE_PENALTY: f64 = 0.2;
/// The same while hard constraints are being repaired, where the fewest moves matter more.
const REPAIR_MOVE_PENALTY: f64 = 0.5;

/// A metric, and its weight when the budget is divided. A metric of weight 0 is not annealed, only kept from rising.
pub type Priority = (Metric, f64);

/// Anneals each metric in turn, with the earlier ones capped at the values that they reached.
pub fn anneal_in_order(draft: &mut Draft, priorities: &[Priority], temperature: f64, budget: &mut Budget) {
    let mut caps = Vec::new();
    for (at, &(metric, weight)) in priorities.iter().enumerate() {
        if weight > 0.0 && !is_implied(draft, metric, &caps) {
            let weights_left: f64 = priorities[at..].iter().map(|(_, weight)| weight).sum();
            budget.share(weight / weights_left, |budget| anneal(draft, metric, &caps, temperature, budget));
        }
        let value = metric.score(draft).value;
        caps.push((metric, value + metric.epsilon(&draft.state, value)));
    }
}

/// Places all waiting executors, and moves others to make room if it must. Returns whether it succeeded.
pub fn place_all(draft: &mut Draft, budget: &mut Budget) -> bool {
    Constructor::new(draft).place_removed(None, None, true);
    draft.state.commit();
    if draft.waiting() > 0 && !draft.scope.nodes.is_empty() {
        anneal(draft, Metric::Unplaced, &[], START_TEMPERATURE, budget);
    }
    draft.waiting() == 0
}

/// With one worker on each node, the traffic between workers equals that between nodes, and needs no run of its own.
fn is_implied(draft: &Draft, metric: Metric, caps: &[(Metric, f64)]) -> bool {
    metric == Metric::WorkerTraffic
        && caps.iter().any(|cap| cap.0 == Metric::NodeTraffic)
        && draft.state.topologies.iter().all(|topology| topology.slots.len() == topology.nodes)
}

/// Anneals one metric, and leaves the draft in the best state that it has seen.
fn anneal(draft: &mut Draft, metric: Metric, caps: &[(Metric, f64)], start_temperature: f64, budget: &mut Budget) {
    let mut now = metric.score(draft);
    let epsilon = metric.epsilon(&draft.state, now.value);
    if now.value <= epsilon {
        return;
    }
    let scale = typical_change(draft, metric, now, budget);
    let move_penalty = scale * if metric == Metric::HardViolation { REPAIR_MOVE_PENALTY } else { MOVE_PENALTY };
    let total_steps = budget.left();
    // The best state is saved only when the walk leaves it.
    let (mut best, mut saved_best) = (now.value, None);
    // The guide and the move penalty fade out as the budget runs down, so that the run ends on the metric itself.
    let (mut temperature, mut share_left, mut iteration) = (0.0, 0.0, 0_usize);
    while best > epsilon && !budget.is_spent() {
        if iteration.is_multiple_of(16) {
            share_left = budget.left() / total_steps;
            temperature = start_temperature * scale * COOLING.powf(share_left - 1.0);
        }
        iteration += 1;
        let (moves, local) = (draft.state.moves as f64, draft.state.local.on_node);
        let accepted = try_move(draft, metric).then(|| metric.score(draft)).filter(|next| {
            let penalty = move_penalty * (draft.state.moves as f64 - moves);
            let rise = next.value - now.value + share_left * (next.guide - now.guide + penalty);
            // A neutral move that adds traffic is mostly rejected, because a later run would have to win that back.
            let is_wasteful = rise.abs() <= epsilon && draft.state.local.on_node < local && draft.rng.chance(0.8);
            !is_wasteful
                && (rise <= epsilon || rise < draft.rng.tolerance(temperature))
                && caps.iter().all(|&(earlier, cap)| earlier.score(draft).value <= cap)
        });
        match accepted {
            None => draft.state.undo(),
            Some(next) => {
                if next.value <= best + epsilon {
                    (best, saved_best) = (next.value.min(best), None);
                } else if saved_best.is_none() {
                    saved_best = Some(draft.state.snapshot());
                }
                draft.state.commit();
                now = next;
            }
        }
        budget.spend(draft.state.take_steps());
    }
    if let Some(snapshot) = saved_best {
        draft.state.restore(&snapshot);
    }
}

/// The median change of the metric over some random moves. It sets the scale of the temperature.
fn typical_change(draft: &mut Draft, metric: Metric, now: Score, budget: &mut Budget) -> f64 {
    let (epsilon, reserve) = (metric.epsilon(&draft.state, now.value), 0.9 * budget.left());
    let mut changes = Vec::new();
    while changes.len() < 25 && budget.left() > reserve {
        if try_move(draft, metric) {
            let next = metric.score(draft);
            changes.extend(Some((next.value + next.guide - now.value - now.guide).abs()).filter(|&by| by > epsilon));
        }
        draft.state.undo();
        budget.spend(draft.state.take_steps());
    }
    changes.sort_by(f64::total_cmp);
    changes.get(changes.len() / 2).copied().unwrap_or(0.1 * now.value)
}
