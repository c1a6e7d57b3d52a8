//! Annealing from many starting points, keeping the best result.
//!
//! For example, with a budget for eight rounds, it starts from the best of the baselines' placements and the greedy
//! one. Rounds 2 to 4 rebuild every topology from scratch. Rounds 5 to 7 continue from the best so far, half of them
//! with one or two topologies rebuilt. Round 8 refines the best at a low temperature.

use super::anneal::{Priority, START_TEMPERATURE, anneal_in_order, place_all};
use super::constraints::Constraints;
use super::construct::Constructor;
use super::draft::Draft;
use super::metrics::Metric;
use super::state::Snapshot;
use crate::schedule::{Budget, Effort};
use crate::storm::assignment::{Assignment, Executor};
use crate::storm::baselines;
use crate::storm::deployment::CPU;
use crate::storm::policy::{Policy, Strategy};
use crate::types::refusal::Refusal;

/// A round gets this many steps for each executor, as long as the number of rounds stays within its bounds.
const ROUND_STEPS_PER_EXECUTOR: f64 = 1500.0;
const MIN_ROUNDS: usize = 4;
const MAX_ROUNDS: usize = 60;
/// The noise in the choice of nodes when a topology is rebuilt.
const REBUILD_NOISE: f64 = 0.3;
/// A rebuild moves nearly every running executor. Beyond this many, the annealer cannot take enough moves back.
const MAX_RUNNING_TO_REBUILD: usize = 100;
/// Some baselines take quadratic time, so larger requests do without them.
const MAX_EXECUTORS_FOR_BASELINES: usize = 1_000;
const MAX_NODES_FOR_BASELINES: usize = 250;

/// The best placement so far, with its exact value for each priority.
struct Incumbent<'p> {
    priorities: &'p [Priority],
    values: Vec<f64>,
    snapshot: Snapshot,
}

impl<'p> Incumbent<'p> {
    fn new(draft: &mut Draft, priorities: &'p [Priority]) -> Self {
        Self { priorities, values: exact_values(draft, priorities), snapshot: draft.state.snapshot() }
    }

    /// Keeps the better of the draft and the incumbent in both. The first metric in which they differ decides.
    fn challenge(&mut self, draft: &mut Draft) {
        let values = exact_values(draft, self.priorities);
        let mut pairs = self.priorities.iter().zip(values.iter().zip(&self.values));
        let differing =
            pairs.find(|((metric, _), (new, old))| (*new - *old).abs() > 2.0 * metric.epsilon(&draft.state, **old));
        if differing.is_some_and(|(_, (new, old))| new > old) {
            draft.state.restore(&self.snapshot);
        } else {
            (self.values, self.snapshot) = (values, draft.state.snapshot());
        }
    }

    /// Whether every metric that is annealed has reached 0.
    fn is_perfect(&self, draft: &Draft) -> bool {
        let mut pairs = self.priorities.iter().zip(&self.values);
        pairs.all(|(&(metric, weight), &value)| weight == 0.0 || value <= metric.epsilon(&draft.state, value))
    }
}

pub fn exact_values(draft: &mut Draft, priorities: &[Priority]) -> Vec<f64> {
    priorities.iter().map(|&(metric, _)| metric.exact_value(draft)).collect()
}

/// Leaves the draft in the best placement found, which is no worse than it was or than any of `starts`.
pub fn optimize(draft: &mut Draft, priorities: &[Priority], starts: &[Snapshot], budget: &mut Budget) {
    if draft.scope.is_empty() {
        return;
    }
    let mut best = Incumbent::new(draft, priorities);
    for start in starts {
        draft.state.restore(start);
        best.challenge(draft);
    }
    draft.state.take_steps();
    let (total_steps, executors) = (budget.left(), &draft.scope.movable_executors);
    let rounds =
        ((total_steps / (ROUND_STEPS_PER_EXECUTOR * executors.len() as f64)) as usize).clamp(MIN_ROUNDS, MAX_ROUNDS);
    let running = executors.iter().filter(|&&group| draft.state.groups[group].home.is_some());
    let may_rebuild = running.count() <= MAX_RUNNING_TO_REBUILD;
    for round in 0..rounds {
        if best.is_perfect(draft) || budget.is_spent() {
            break;
        }
        let share = (total_steps / rounds as f64 / budget.left()).min(1.0);
        budget.share(share, |budget| {
            let mut temperature = START_TEMPERATURE * draft.rng.noise(1.0);
            let is_partial = 2 * round >= rounds;
            if round + 1 == rounds {
                temperature /= 10.0;
            } else if round > 0 && may_rebuild && (!is_partial || draft.rng.chance(0.5)) {
                rebuild(draft, &best, is_partial, budget);
            }
            anneal_in_order(draft, priorities, temperature, budget);
        });
        best.challenge(draft);
    }
}

/// Anneals once from the present placement, and keeps the result unless the judge finds it worse.
pub fn refine(draft: &mut Draft, priorities: &[Priority], budget: &mut Budget) {
    if draft.scope.is_empty() {
        return;
    }
    let mut best = Incumbent::new(draft, priorities);
    anneal_in_order(draft, priorities, START_TEMPERATURE, budget);
    best.challenge(draft);
}

/// Places all topologies from scratch, or just one or two. If that fails, it returns to the incumbent.
fn rebuild(draft: &mut Draft, best: &Incumbent, is_partial: bool, budget: &mut Budget) {
    let mut topologies = draft.shuffled_topologies();
    if is_partial {
        topologies.truncate(1 + draft.rng.below(2));
    }
    // To level the load, each node is filled to just under the cluster's mean utilisation.
    let mut max_utilization = f64::INFINITY;
    if best.priorities.iter().any(|(metric, _)| metric.levels_load(&draft.state)) && draft.rng.chance(0.8) {
        let state = &draft.state;
        let cpus =
            draft.scope.nodes.iter().map(|&node| (state.used_cpu(node), state.deployment.nodes[node].capacity[CPU]));
        let (used, capacity) = cpus.fold((0.0, 0.0), |sum, node| (sum.0 + node.0, sum.1 + node.1));
        max_utilization = (0.97 + 0.03 * draft.rng.unit()) * used / capacity;
    }
    topologies.iter().for_each(|&topology| draft.clear_topology(topology));
    let mut constructor = Constructor::new(draft).up_to(max_utilization);
    topologies.iter().for_each(|&topology| constructor.build(topology, REBUILD_NOISE));
    let is_placed = budget.share(0.5, |budget| place_all(draft, budget));
    let allowed = best.priorities.iter().position(|it| it.0 == Metric::OverBudget).map(|at| best.values[at]);
    if !is_placed || allowed.is_some_and(|allowed| Metric::OverBudget.score(draft).value > allowed) {
        draft.state.restore(&best.snapshot);
    }
}

/// The baselines' placements that are complete and keep the hard constraints. No executor may be running.
pub fn baseline_starts(draft: &mut Draft, effort: Effort) -> Result<Vec<Snapshot>, Refusal> {
    let is_too_large = draft.scope.movable_executors.len() > MAX_EXECUTORS_FOR_BASELINES
        || draft.scope.nodes.len() > MAX_NODES_FOR_BASELINES;
    if effort == Effort::Low || is_too_large {
        return Ok(Vec::new());
    }
    let (before, empty) = (draft.state.snapshot(), Assignment::empty(draft.state.deployment));
    let mut starts = Vec::new();
    for strategy in Strategy::BASELINES {
        let proposal = baselines::schedule(draft.state.judge, &empty, &Policy { strategy, ..Policy::default() })?;
        if copy_into(draft, &proposal.assignment).is_some() {
            draft.state.commit();
            starts.push(draft.state.snapshot());
        }
        draft.state.restore(&before);
    }
    draft.removed.clear();
    Ok(starts)
}

/// Replaces the draft's placement with `assignment`. Fails at the first executor that is missing or does not fit.
fn copy_into(draft: &mut Draft, assignment: &Assignment) -> Option<()> {
    Vec::from_iter(draft.state.admitted()).into_iter().for_each(|topology| draft.clear_topology(topology));
    let (groups, state) = (draft.state.groups, &mut draft.state);
    for (g, group) in draft.scope.movable.iter().map(|&g| (g, &groups[g])) {
        for &index in &group.executors {
            let at = assignment.location(Executor { topology: group.topology, component: group.component, index })?;
            let (profile, slot) = (groups.profile_for(g, at.variant)?, state.nodes[at.node].first_slot + at.slot);
            let is_usable = state.workers[slot].topology.is_some() || Constraints(state).new_slot(g, at.node).is_some();
            (is_usable && Constraints(state).room(profile, slot) > 0).then(|| state.add(slot, profile, 1))?;
        }
    }
    Some(())
}
