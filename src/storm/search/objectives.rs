//! Turns a request into metrics in order of importance, and gives each run its budget.
//!
//! For example, a rebalance for the objective `nodes` with `max_moves` minimises `OverBudget`, then `Nodes`, then
//! `Moves`, and then `NodeTraffic` and `WorkerTraffic` to break ties. If the result breaks a limit on latency, it runs
//! again with `SoftViolation` ahead of `Nodes`.

use super::anneal::Priority;
use super::draft::Draft;
use super::metrics::Metric;
use super::multistart::{exact_values, optimize, refine};
use super::spread::Unevenness;
use super::state::Snapshot;
use crate::schedule::{Budget, Effort};
use crate::storm::policy::Objective;

/// The share of a run's budget that goes to the traffic between racks, if there are several.
const RACK_SHARE: f64 = 0.2;
/// The judge is slow. With more executors than this, the budget for latency alone falls with their square.
const FEW_EXECUTORS: f64 = 60.0;
/// A smaller multiple of the usual budget would score too few moves to find any.
const MIN_MULTIPLE: f64 = 0.003;

pub struct Optimizer<'a> {
    pub draft: Draft<'a>,
    pub objective: Objective,
    pub effort: Effort,
    /// Placements that every run also starts from.
    pub starts: Vec<Snapshot>,
}

impl Optimizer<'_> {
    /// Finds the best places for the new executors. Running ones that moved to make room return if they can.
    pub fn improve_new(&mut self) {
        self.pursue_objective(&[(Metric::Moves, 1.0)], &[]);
    }

    /// Finds the best places for all executors, and then the fewest moves that reach them.
    pub fn rebalance(&mut self) {
        self.pursue_objective(&[], &[(Metric::Moves, 0.4)]);
    }

    /// Repairs the limits that the running placement breaks, with the fewest moves.
    pub fn repair_limits(&mut self) {
        let violations = [(Metric::HardViolation, 1.0), (Metric::SoftViolation, 1.0)];
        if exact_values(&mut self.draft, &violations).iter().any(|&value| value > 0.0) {
            let repair = [&[(Metric::OverBudget, 0.2)], &violations[..], &[(Metric::Moves, 1.0)]].concat();
            self.run(&[repair, self.evenness(false), self.objective_metrics()].concat(), 1.0);
        }
    }

    /// Optimises with `before` ranked ahead of the objective, and `after` right behind it.
    fn pursue_objective(&mut self, before: &[Priority], after: &[Priority]) {
        if self.objective == Objective::Throughput {
            return self.pursue_throughput(before, after);
        }
        let is_rebalance = !after.is_empty();
        let first = [&self.hard_limits(), before].concat();
        let (even, bunching) = (self.evenness(!is_rebalance), (Metric::Bunching, if is_rebalance { 0.0 } else { 0.3 }));
        let goals = self.with_racks([&[bunching], &self.objective_metrics()[..], after, &self.tie_breakers()].concat());
        // Metrics that need the judge are slow. So traffic is cut first, and the soft limits join only if they are
        // broken.
        let soft = [(Metric::SoftViolation, 1.0), (Metric::Funnelling, 1.0), (Metric::Overload, 1.0)];
        let (soft_at_start, start) = (exact_values(&mut self.draft, &soft), self.draft.state.snapshot());
        if self.needs_judge() && self.draft.state.moves == 0 && !is_rebalance {
            self.run(&[&first[..], &even, &[bunching, (Metric::NodeTraffic, 1.0)]].concat(), 0.3);
        }
        self.run(&[&first[..], &even, &goals].concat(), 1.0);
        let soft_now = exact_values(&mut self.draft, &soft);
        if soft_now.iter().any(|&value| value > 0.0) {
            if soft_at_start < soft_now {
                self.draft.state.restore(&start);
            }
            let even = with_funnelling(even, if soft_now[1] > 0.0 { 1.0 } else { 0.0 });
            self.run(&[&first, &soft[..1], &even, &soft[2..], &goals].concat(), 2.0);
        }
    }

    /// Cutting traffic is fast, and gives the judge's slower metrics a good start.
    fn pursue_throughput(&mut self, before: &[Priority], after: &[Priority]) {
        let start = self.draft.state.snapshot();
        self.objective = Objective::Traffic;
        self.pursue_objective(before, after);
        self.objective = Objective::Throughput;

        let is_loaded = Metric::Saturation.score(&mut self.draft).value > 0.0;
        let executors: usize = self.draft.state.groups.all.iter().map(|group| group.executors.len()).sum();
        let multiple = if is_loaded { 1.0 } else { 0.2 * (FEW_EXECUTORS / executors as f64).powi(2).min(1.0) };
        if multiple < MIN_MULTIPLE {
            return;
        }
        let limits = [&self.hard_limits(), before, &[(Metric::LimitViolation, 0.0)]].concat();
        let even = with_funnelling(self.evenness(after.is_empty()), 0.0);
        let mut goals = [&self.objective_metrics(), after, &self.tie_breakers()].concat();
        // An acker in every worker can take the room that would keep a heavy stream local.
        goals.insert(1, (Metric::Bunching, if after.is_empty() { 0.3 } else { 0.0 }));
        self.starts.push(start);
        self.run(&self.with_racks([limits, even, goals].concat()), multiple);
        self.starts.pop();
    }

    /// Racks rank behind moves, so no running executor moves for a rack alone. Latency already includes their delays.
    fn with_racks(&self, mut goals: Vec<Priority>) -> Vec<Priority> {
        if self.draft.scope.racks.len() > 1 && self.objective != Objective::Latency {
            let behind = goals.iter().rposition(|(metric, _)| matches!(metric, Metric::NodeTraffic | Metric::Moves));
            goals.insert(behind.map_or(0, |at| at + 1), (Metric::RackTraffic, 1.0));
        }
        goals
    }

    /// The budgets for moves and restarts, and the constraints that are already broken and must not get worse.
    fn hard_limits(&mut self) -> Vec<Priority> {
        let is_broken = Metric::HardViolation.score(&mut self.draft).value > 0.0;
        let Draft { state, scope, .. } = &self.draft;
        let has_budget = scope.max_moves.or(scope.max_restarts).is_some();
        let may_worsen = is_broken && scope.movable.iter().any(|&group| state.home(group).is_some());
        let limits = [(has_budget, Metric::OverBudget), (may_worsen, Metric::HardViolation)];
        limits.into_iter().filter(|(applies, _)| *applies).map(|(_, metric)| (metric, 0.2)).collect()
    }

    /// Keeps spread topologies as even as they were constructed. A rebalance has its own budget for restarts.
    fn evenness(&self, counts_restarts: bool) -> Vec<Priority> {
        let is_any_spread = self.draft.state.admitted().any(|topology| self.draft.state.is_spread(topology));
        let applies = |measure: &Unevenness| is_any_spread && (counts_restarts || *measure != Unevenness::Restarts);
        Unevenness::ALL.into_iter().filter(applies).map(|measure| (Metric::Uneven(measure), 0.0)).collect()
    }

    fn objective_metrics(&self) -> Vec<Priority> {
        match self.objective {
            Objective::Throughput => vec![
                (Metric::Saturation, 4.0),
                (Metric::TotalLatency, 2.0),
                (Metric::NodeTraffic, 1.0),
                (Metric::WorkerTraffic, 0.2),
            ],
            Objective::Traffic => vec![(Metric::NodeTraffic, 1.0), (Metric::WorkerTraffic, 0.3)],
            Objective::Latency if self.draft.state.topologies.len() > 1 => {
                vec![(Metric::WorstLatency, 2.0), (Metric::TotalLatency, 2.0)]
            }
            Objective::Latency => vec![(Metric::WorstLatency, 4.0)],
            Objective::Nodes => vec![(Metric::Nodes, 1.0)],
            Objective::Energy => vec![(Metric::Watts, 1.0)],
            Objective::Balance => vec![(Metric::Imbalance, 2.0)],
            Objective::Recovery => vec![(Metric::Recovery, 2.0)],
        }
    }

    fn tie_breakers(&self) -> Vec<Priority> {
        let (groups, nodes) = (self.draft.state.groups, &self.draft.state.deployment.nodes);
        let mut ties = Vec::new();
        if !matches!(self.objective, Objective::Traffic | Objective::Throughput) {
            ties.extend([(Metric::NodeTraffic, 1.0), (Metric::WorkerTraffic, 0.2)]);
        }
        let has_choice = groups.has_variants() || nodes.iter().any(|node| node.speed != nodes[0].speed);
        ties.extend((has_choice && groups.profiles.iter().any(|it| it.busy > 0.0)).then_some((Metric::BusyTime, 0.2)));
        ties
    }

    /// Whether scoring a move needs the judge's figures, which is slow.
    fn needs_judge(&self) -> bool {
        matches!(self.objective, Objective::Throughput | Objective::Latency | Objective::Recovery)
    }

    fn run(&mut self, priorities: &[Priority], multiple: f64) {
        let Draft { state, scope, .. } = &self.draft;
        let is_all_spread = scope.movable.iter().all(|&group| state.is_spread(state.groups[group].topology));
        // Even shares leave the search little to choose, so a tenth of the steps is enough.
        let multiple = if is_all_spread { 0.1 * multiple } else { multiple };
        let budget = &mut budget(&self.draft, self.effort, if self.needs_judge() { 3.0 * multiple } else { multiple });
        let Self { draft, starts, .. } = self;
        let Some(at) = priorities.iter().position(|(metric, _)| *metric == Metric::RackTraffic) else {
            return optimize(draft, priorities, starts, budget);
        };
        // Every rebuild would scatter the nodes over the racks again, so the racks get one pass at the end.
        let (earlier, later) = priorities.split_at(at);
        budget.share(1.0 - RACK_SHARE, |budget| optimize(draft, &[earlier, &later[1..]].concat(), starts, budget));
        let capped = earlier.iter().map(|&(metric, _)| (metric, 0.0));
        refine(draft, &Vec::from_iter(capped.chain(later.iter().copied())), budget);
    }
}

/// Equal shares put a receiver beside each sender, so funnelling must rank above them. If it is annealed, so are they.
fn with_funnelling(mut evenness: Vec<Priority>, weight: f64) -> Vec<Priority> {
    if let Some(at) = evenness.iter().position(|(metric, _)| *metric == Metric::Uneven(Unevenness::WorkerSizes)) {
        evenness[at + 1..].iter_mut().for_each(|(_, own)| *own = 0.3 * weight);
        evenness.insert(at + 1, (Metric::Funnelling, weight));
    }
    evenness
}

/// A multiple of the usual budget for a problem of this size. A step is about one look at an endpoint or a resource.
pub fn budget<'a>(draft: &Draft<'a>, effort: Effort, multiple: f64) -> Budget<'a> {
    let executors = draft.state.groups.all.iter().map(|group| group.executors.len()).sum::<usize>() as f64;
    // Small, tight cases need the most rounds. In large ones the greedy start is already near the best.
    let max_steps = (20e6 * (800.0 / executors.max(800.0))).max(3e3 * executors);
    let normal = (4e4 * executors * draft.scope.nodes.len().min(16) as f64).clamp(1e5, max_steps);
    let effort = match effort {
        Effort::Low => 0.1,
        Effort::Normal => 1.0,
        Effort::High => 10.0,
    };
    Budget::of_steps(normal * effort * multiple, draft.state.judge.cancel)
}
