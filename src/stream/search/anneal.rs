//! Simulated annealing on one figure after another, each without giving up what the earlier ones have reached.

use super::Search;
use super::figures::{Figure, Reading};
use super::journal::Snapshot;
use crate::schedule::Budget;
use crate::stream::deployment::CPU;

/// From the start of a run to its end.
const COOLING: f64 = 300.0;
/// Against a typical worsening: what it costs to move an executor that runs.
const MOVE_PRICE: f64 = 0.2;
const MENDING_MOVE_PRICE: f64 = 0.5;
/// The first temperature of a run, against a typical worsening.
pub const HEAT: f64 = 0.3;
const POLISHING_HEAT: f64 = 0.3;
/// A round gets this many steps for each executor, within the bounds on their number.
const ROUND_STEPS_EACH: f64 = 1500.0;
const FEWEST_ROUNDS: usize = 4;
const MOST_ROUNDS: usize = 60;
/// How far chance sways the choice of nodes when a topology is built anew.
const NODE_LUCK: f64 = 0.3;
/// Building anew moves nearly all that runs, and of many moves too few are taken back.
const MOST_REBUILT_RUNNING: usize = 100;

/// A figure, and its part of the budget. With none, it is only kept from growing.
pub type Stage = (Figure, f64);

struct Best {
    values: Vec<f64>,
    snapshot: Snapshot,
}

impl Search<'_> {
    /// Starts afresh a few times, then again and again from the best so far, with a part of it built anew.
    pub fn optimise(&mut self, stages: &[Stage], budget: &mut Budget) {
        if self.movable.is_empty() || self.nodes.is_empty() {
            return;
        }
        let mut best = Best { values: self.values(stages), snapshot: self.state.snapshot() };
        for at in 0..self.starts.len() {
            self.state.restore(&self.starts[at]);
            self.keep_better(stages, &mut best);
        }
        self.state.take_spent();
        let all = budget.left();
        let rounds =
            ((all / (ROUND_STEPS_EACH * self.tickets.len() as f64)) as usize).clamp(FEWEST_ROUNDS, MOST_ROUNDS);
        let running = self.tickets.iter().filter(|&&row| self.state.rows.rows[row].home.is_some());
        let may_rebuild = running.count() <= MOST_REBUILT_RUNNING;
        for round in 0..rounds {
            if self.is_ideal(stages, &best.values) || budget.is_spent() {
                break;
            }
            let share = (all / rounds as f64 / budget.left()).min(1.0);
            budget.share(share, |budget| {
                let mut heat = HEAT * self.dice.noise(1.0);
                let is_partial = 2 * round >= rounds;
                if round + 1 == rounds {
                    heat /= 10.0;
                } else if round > 0 && may_rebuild && (!is_partial || self.dice.chance(0.5)) {
                    self.rebuild(stages, &best, is_partial, budget);
                }
                self.descend(stages, heat, budget);
            });
            self.keep_better(stages, &mut best);
        }
    }

    /// One descent from the present state, which stays if the judge finds the result worse.
    pub fn polish(&mut self, stages: &[Stage], budget: &mut Budget) {
        if self.movable.is_empty() || self.nodes.is_empty() {
            return;
        }
        let mut best = Best { values: self.values(stages), snapshot: self.state.snapshot() };
        self.descend(stages, POLISHING_HEAT, budget);
        self.keep_better(stages, &mut best);
    }

    /// Afterwards the state and `best` are the same.
    fn keep_better(&mut self, stages: &[Stage], best: &mut Best) {
        let values = self.values(stages);
        if self.is_worse(stages, &values, &best.values) {
            self.state.restore(&best.snapshot);
        } else {
            *best = Best { values, snapshot: self.state.snapshot() };
        }
    }

    /// Places anew all that may move, or one or two topologies. Falls back on the best if that fails.
    fn rebuild(&mut self, stages: &[Stage], best: &Best, is_partial: bool, budget: &mut Budget) {
        let mut topologies = self.shuffled_topologies();
        if is_partial {
            topologies.truncate(1 + self.dice.below(2));
        }
        if stages.iter().any(|&(figure, _)| self.is_levelling(figure)) && self.dice.chance(0.8) {
            let utilizations =
                self.nodes.iter().map(|&node| (self.state.cpu(node), self.state.deployment.nodes[node].capacity[CPU]));
            let (used, all) = utilizations.fold((0.0, 0.0), |sum, node| (sum.0 + node.0, sum.1 + node.1));
            self.ceiling = (0.97 + 0.03 * self.dice.unit()) * used / all;
        }
        topologies.iter().for_each(|&topology| self.lift_topology(topology));
        topologies.iter().for_each(|&topology| self.build(topology, NODE_LUCK));
        self.ceiling = f64::INFINITY;
        let is_seated = budget.share(0.5, |budget| self.seat_all(budget));
        let overdraft = stages.iter().position(|stage| stage.0 == Figure::Overdraft).map(|at| best.values[at]);
        if !is_seated || overdraft.is_some_and(|allowed| self.read(Figure::Overdraft).value > allowed) {
            self.state.restore(&best.snapshot);
        }
    }

    /// The wanted topologies that have something to move.
    pub fn shuffled_topologies(&mut self) -> Vec<usize> {
        let mut topologies: Vec<usize> = self.movable.iter().map(|&row| self.state.rows.rows[row].topology).collect();
        topologies.dedup();
        (1..topologies.len()).for_each(|at| topologies.swap(at, self.dice.below(at + 1)));
        topologies
    }

    /// Seats what waits, and moves others to make room if it must. Returns whether all have a seat.
    pub fn seat_all(&mut self, budget: &mut Budget) -> bool {
        self.may_wait = true;
        self.settle(None, None);
        self.state.commit();
        if self.waiting() > 0 && !self.nodes.is_empty() {
            self.anneal(Figure::Unseated, &[], HEAT, budget);
        }
        self.may_wait = false;
        self.waiting() == 0
    }

    /// Anneals each figure in turn, with the earlier ones capped where they stand.
    pub fn descend(&mut self, stages: &[Stage], heat: f64, budget: &mut Budget) {
        let mut caps = Vec::new();
        for (at, &(figure, part)) in stages.iter().enumerate() {
            if part > 0.0 && !self.is_settled(figure, &caps) {
                let parts_left: f64 = stages[at..].iter().map(|stage| stage.1).sum();
                budget.share(part / parts_left, |budget| self.anneal(figure, &caps, heat, budget));
            }
            let value = self.read(figure).value;
            caps.push((figure, value + self.noise(figure, value)));
        }
    }

    /// With one worker to a node, the traffic between workers is that between nodes.
    fn is_settled(&self, figure: Figure, caps: &[(Figure, f64)]) -> bool {
        figure == Figure::WorkerTraffic
            && caps.iter().any(|cap| cap.0 == Figure::NodeTraffic)
            && self.state.tenancies.iter().all(|tenancy| tenancy.open.len() == tenancy.nodes)
    }

    /// Ends in the best state that it has seen.
    fn anneal(&mut self, figure: Figure, caps: &[(Figure, f64)], heat: f64, budget: &mut Budget) {
        let mut now = self.read(figure);
        let noise = self.noise(figure, now.value);
        if now.value <= noise {
            return;
        }
        let typical = self.typical_rise(figure, now, budget);
        let move_price = typical * if figure == Figure::Excess { MENDING_MOVE_PRICE } else { MOVE_PRICE };
        let all = budget.left();
        let (mut best, mut left_behind) = (now.value, None);
        let (mut temperature, mut guidance, mut turn) = (0.0, 0.0, 0_usize);
        while best > noise && !budget.is_spent() {
            if turn.is_multiple_of(16) {
                guidance = budget.left() / all;
                temperature = heat * typical * COOLING.powf(guidance - 1.0);
            }
            turn += 1;
            let (moves, kept) = (self.state.moves as f64, self.state.kept.on_node);
            let accepted = self.try_move(figure).then(|| self.read(figure)).filter(|next| {
                let price = move_price * (self.state.moves as f64 - moves);
                let rise = next.value - now.value + guidance * (next.guide - now.guide + price);
                // A move that gains nothing should seldom spoil the traffic, which a later stage must win back.
                let is_idle = rise.abs() <= noise && self.state.kept.on_node < kept && self.dice.chance(0.8);
                !is_idle
                    && (rise <= noise || rise < self.dice.tolerance(temperature))
                    && caps.iter().all(|&(earlier, cap)| self.read(earlier).value <= cap)
            });
            match accepted {
                None => self.state.undo(),
                Some(next) => {
                    if next.value <= best + noise {
                        (best, left_behind) = (next.value.min(best), None);
                    } else if left_behind.is_none() {
                        left_behind = Some(self.state.snapshot());
                    }
                    self.state.commit();
                    now = next;
                }
            }
            budget.spend(self.state.take_spent());
        }
        if let Some(snapshot) = left_behind {
            self.state.restore(&snapshot);
        }
    }

    /// The median by which some random moves change a figure: the scale of the temperature.
    fn typical_rise(&mut self, figure: Figure, now: Reading, budget: &mut Budget) -> f64 {
        let (noise, reserve) = (self.noise(figure, now.value), 0.9 * budget.left());
        let mut changes = Vec::new();
        while changes.len() < 25 && budget.left() > reserve {
            if self.try_move(figure) {
                let next = self.read(figure);
                changes.extend(Some((next.value + next.guide - now.value - now.guide).abs()).filter(|&by| by > noise));
            }
            self.state.undo();
            budget.spend(self.state.take_spent());
        }
        changes.sort_by(f64::total_cmp);
        changes.get(changes.len() / 2).copied().unwrap_or(0.1 * now.value)
    }

    pub fn values(&mut self, stages: &[Stage]) -> Vec<f64> {
        stages.iter().map(|&(figure, _)| self.judged(figure)).collect()
    }

    fn is_ideal(&self, stages: &[Stage], values: &[f64]) -> bool {
        stages.iter().zip(values).all(|(&(figure, part), &value)| part == 0.0 || value <= self.noise(figure, value))
    }

    /// By the first figure in which they differ.
    fn is_worse(&self, stages: &[Stage], values: &[f64], others: &[f64]) -> bool {
        let mut pairs = stages.iter().zip(values.iter().zip(others));
        let differing = pairs.find(|(stage, (a, b))| (*a - *b).abs() > 2.0 * self.noise(stage.0, **b));
        differing.is_some_and(|(_, (a, b))| a > b)
    }
}
