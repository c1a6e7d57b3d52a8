//! The phases of the search, and what they have found and ruled out.

use super::anneal::{Aim, anneal};
use super::bound::{Bounds, largest_task, least_live_during};
use super::depth_first::{Strategy, depth_first};
use super::exact::{Feasibility, order_within};
use super::fewest_switches::fewest_switches;
use super::pareto::{Figures, ParetoFront, ScoredOrder};
use super::profile::Profile;
use super::regroup::{into_runs, within_reach};
use crate::schedule::budget::{Budget, Rng};
use crate::schedule::dag::{Direction, TaskId};
use crate::schedule::graph::Graph;

/// The budget steps, for each task and edge, that building and scoring one order takes.
const PASS_STEPS: usize = 16;

/// The fewest budget steps, for each task and edge, for which a further annealing walk is worth starting.
const WALK_STEPS: usize = 3000;

const MAX_ROUNDS: usize = 3;
const MAX_WALKS: usize = 8;

pub struct Searcher<'a> {
    graph: &'a Graph,
    pub front: ParetoFront,
    pub bounds: Bounds,
    rng: Rng,
}

impl<'a> Searcher<'a> {
    /// Begins with the baselines, the fewest switches that the budget can find, and one order of each construction.
    pub fn start(graph: &'a Graph, paper: ScoredOrder, plain: &ScoredOrder, budget: &mut Budget) -> Self {
        let fewest = fewest_switches(graph, budget);
        let bounds = Bounds::new(Figures { switches: fewest.bound, peak: largest_task(graph) });
        let mut searcher = Self { graph, front: ParetoFront::new(paper), bounds, rng: Rng::new() };
        searcher.front.offer(plain);
        searcher.offer(fewest.order, budget);
        for goals in Strategy::ALL {
            if !searcher.has_reached(Figures::peak(0.0)) {
                searcher.guide(goals, 0.0, budget);
            }
        }
        searcher
    }

    /// Gives both ends of the front and its middle a short search, so that the alternatives are fair.
    pub fn sketch_front(&mut self, budget: &mut Budget) {
        let fewest = self.front.lowest_peak(0).figures.switches;
        for (left, switches) in [(3, usize::MAX), (2, fewest), (1, 2 * fewest + 1)] {
            if self.walks(budget) > 0 {
                budget.share(1.0 / f64::from(left), |budget| self.lower_peak(Figures { switches, peak: 0.0 }, budget));
            }
        }
    }

    /// Lowers the peak within the target's switches, until it reaches the target or cannot be lower.
    pub fn lower_peak(&mut self, target: Figures, budget: &mut Budget) {
        let rounds = self.walks(budget).clamp(1, MAX_ROUNDS);
        for round in 0..rounds {
            // The middle rounds restart, to escape a local optimum.
            let resumes = round == 0 || round == rounds - 1;
            budget.share(1.0 / (rounds - round) as f64, |budget| self.lower_peak_once(target, resumes, budget));
        }
    }

    fn lower_peak_once(&mut self, target: Figures, resumes: bool, budget: &mut Budget) {
        budget.share(0.03, |budget| self.prove_peak(target, budget));
        if self.has_reached(target) {
            return;
        }
        let mut starts = budget.share(0.1, |budget| self.construct(target, budget));
        if self.has_reached(target) || budget.is_spent() {
            return;
        }
        if resumes {
            starts.insert(0, self.front.lowest_peak(target.switches).clone());
        }
        starts.truncate(self.walks(budget).clamp(1, MAX_WALKS));
        let (aim, enough) = (Aim::Peak { most_switches: target.switches }, self.enough(target));
        let best = budget.share(0.95, |budget| anneal(self.graph, &starts, aim, enough, &mut self.rng, budget));
        self.front.offer(&best);
        self.prove_peak(target, budget);
    }

    /// Saves switches within a peak that some order has reached.
    pub fn save_switches(&mut self, peak: f64, budget: &mut Budget) {
        budget.share(0.1, |budget| self.prove_switches(peak, budget));
        let enough = Figures { switches: self.bounds.fewest_switches(peak), peak };
        let start = self.front.fewest_switches(Figures::peak(peak));
        if !start.figures.within(enough) && !budget.is_spent() {
            let (starts, aim) = (std::slice::from_ref(start), Aim::Switches { highest_peak: peak });
            let best = budget.share(0.9, |budget| anneal(self.graph, starts, aim, enough, &mut self.rng, budget));
            self.front.offer(&best);
            self.prove_switches(peak, budget);
        }
    }

    /// How many annealing walks the budget allows.
    fn walks(&self, budget: &Budget) -> usize {
        budget.left() as usize / (WALK_STEPS * self.graph.size()).max(1)
    }

    fn enough(&self, target: Figures) -> Figures {
        Figures { peak: target.peak.max(self.bounds.lowest_peak(target.switches)), ..target }
    }

    fn has_reached(&self, target: Figures) -> bool {
        self.front.lowest_peak(target.switches).figures.within(self.enough(target))
    }

    fn offer(&mut self, order: Vec<TaskId>, budget: &mut Budget) -> ScoredOrder {
        budget.spend(PASS_STEPS * self.graph.size());
        let judged = ScoredOrder::new(self.graph, order);
        self.front.offer(&judged);
        judged
    }

    fn guide(&mut self, goals: Strategy, noise: f64, budget: &mut Budget) -> ScoredOrder {
        budget.spend(PASS_STEPS * self.graph.size());
        let order = depth_first(self.graph, goals, noise, &mut self.rng);
        self.offer(order, budget)
    }

    /// At least one order within the target's switches, the lowest peak first.
    fn construct(&mut self, target: Figures, budget: &mut Budget) -> Vec<ScoredOrder> {
        let (mut starts, switches) = (Vec::new(), target.switches);
        let mut guide = self.front.lowest_peak(usize::MAX).clone();
        loop {
            starts.push(if guide.figures.switches <= switches {
                guide
            } else {
                self.regroup(&guide.order, switches, budget)
            });
            starts.sort_by(|a, b| a.figures.peak.total_cmp(&b.figures.peak));
            starts.dedup_by_key(|start| start.figures);
            starts.truncate(MAX_WALKS);
            if budget.is_spent() || self.has_reached(target) {
                return starts;
            }
            let (goals, noise) = (self.rng.pick(&Strategy::ALL), 2.0 * self.rng.unit());
            guide = self.guide(goals, noise, budget);
        }
    }

    /// The better of two ways to bring a guide within the switches: into known runs, or with the shortest reach.
    fn regroup(&mut self, guide: &[TaskId], switches: usize, budget: &mut Budget) -> ScoredOrder {
        let direction = self.rng.pick(&Direction::BOTH);
        let pattern = &self.front.lowest_peak(switches).order;
        let mut best = self.offer(into_runs(self.graph, guide, pattern, direction), budget);
        let (mut short, mut long) = (0.5, 2.0 * guide.len() as f64);
        while long > 1.2 * short + 1.0 {
            let reach = f64::sqrt(short * long);
            let regrouped = self.offer(within_reach(self.graph, guide, reach as usize, direction), budget);
            if regrouped.figures.switches > switches {
                short = reach;
            } else {
                long = reach;
                best = if regrouped.figures.peak < best.figures.peak { regrouped } else { best };
            }
        }
        best
    }

    fn prove_peak(&mut self, target: Figures, budget: &mut Budget) {
        if !self.has_reached(target) && budget.left() > (4 * PASS_STEPS * self.graph.size()) as f64 {
            // Only a task that runs at the peak can show that the peak cannot be avoided.
            let profile = Profile::new(self.graph, &self.front.lowest_peak(usize::MAX).order);
            let peak_position = profile.order[profile.peak_position];
            let least = budget.share(0.5, |budget| least_live_during(self.graph, peak_position, budget));
            self.bounds.rule_out(Figures::peak(least - 1.0));
        }
        while !self.has_reached(target) {
            let peak = self.front.lowest_peak(target.switches).figures.peak - 1.0;
            if !self.find_or_rule_out(Figures { peak, ..target }, budget) {
                break;
            }
        }
    }

    fn prove_switches(&mut self, peak: f64, budget: &mut Budget) {
        loop {
            let known = self.front.fewest_switches(Figures::peak(peak)).figures.switches;
            if known <= self.bounds.fewest_switches(peak)
                || !self.find_or_rule_out(Figures { switches: known - 1, peak }, budget)
            {
                break;
            }
        }
    }

    /// Whether an order within the limits was found.
    fn find_or_rule_out(&mut self, limits: Figures, budget: &mut Budget) -> bool {
        match order_within(self.graph, limits, budget) {
            Feasibility::Possible(order) => {
                return self.offer(order, budget).figures.within(limits) && !budget.is_spent();
            }
            Feasibility::Impossible => self.bounds.rule_out(limits),
            Feasibility::Unknown => {}
        }
        false
    }
}
