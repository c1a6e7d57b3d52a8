//! Simulated annealing of orders.
//!
//! Most moves leave the peak as it is, so it is too flat an objective. The energy is the p-norm of the memory profile,
//! which rewards lowering any step, and the high ones most. As the search cools, p rises from 4 to 64 and the norm
//! nears the peak. Switches have a price even within their limit, which keeps some free for where they lower the peak.

use std::ops::Range;

use super::moves::Mover;
use super::pareto::{Figures, ScoredOrder};
use super::profile::{Profile, Window};
use crate::schedule::budget::{Budget, Rng};
use crate::schedule::graph::Graph;

const STAGES: usize = 20;

/// The first and last temperature: how far a move may raise the norm, as a share of it, times the number of tasks.
const INITIAL_TEMPERATURE: f64 = 2.5;
const FINAL_TEMPERATURE: f64 = 0.2;

/// Which figure to lower. The other is held within a limit.
#[derive(Clone, Copy)]
pub enum Aim {
    Peak { most_switches: usize },
    Switches { highest_peak: f64 },
}

impl Aim {
    fn limits(self) -> Figures {
        match self {
            Self::Peak { most_switches } => Figures::switches(most_switches),
            Self::Switches { highest_peak } => Figures::peak(highest_peak),
        }
    }

    /// Lower is better. Peaks are whole numbers.
    fn rank(self, Figures { switches, peak }: Figures) -> (u128, u128) {
        match self {
            Self::Peak { .. } => (peak as u128, switches as u128),
            Self::Switches { .. } => (switches as u128, peak as u128),
        }
    }

    /// The price of a switch, as a multiple of the temperature.
    fn switch_price(self) -> f64 {
        match self {
            Self::Peak { .. } => 2.0,
            Self::Switches { .. } => 5.0,
        }
    }
}

/// Anneals all `starts` side by side, and drops the worst as it goes. Stops early at an order within `enough`.
/// There is at least one start, and each is within the aim's limit.
pub fn anneal(
    graph: &Graph,
    starts: &[ScoredOrder],
    aim: Aim,
    enough: Figures,
    rng: &mut Rng,
    budget: &mut Budget,
) -> ScoredOrder {
    let minds_switches = graph.platforms() > 1 && aim.limits() != Figures::UNLIMITED;
    let mover = Mover::new(graph, minds_switches);
    let mut annealer =
        Annealer { aim, enough, minds_switches, mover, window: Window::default(), best: starts[0].clone(), rng };
    let mut walks: Vec<Profile> = starts.iter().map(|start| Profile::new(graph, &start.order)).collect();
    budget.spend(10 * graph.size() * (walks.len() + 1));
    for stage in 0..STAGES {
        let progress = stage as f64 / (STAGES - 1) as f64;
        let temperature =
            INITIAL_TEMPERATURE * (FINAL_TEMPERATURE / INITIAL_TEMPERATURE).powf(progress) / graph.tasks.len() as f64;
        let squarings = 2 + (5 * stage / STAGES) as u32;
        budget.share(1.0 / (STAGES - stage) as f64, |budget| {
            for (left, walk) in walks.iter_mut().enumerate().rev() {
                budget.share(1.0 / (left + 1) as f64, |budget| annealer.walk(walk, temperature, squarings, budget));
            }
        });
        walks.sort_by_key(|walk| aim.rank(walk.figures()));
        walks.truncate((starts.len() as f64).powf(1.0 - progress).round() as usize);
    }
    ScoredOrder::new(graph, annealer.best.order)
}

/// The p-th power of a profile's norm.
struct Norm {
    /// p is 2 to this power.
    squarings: u32,
    unit: f64,
    sum: f64,
}

impl Norm {
    /// Powers span so many magnitudes that a sum which has left this range has lost its precision.
    const PRECISE: Range<f64> = 0.01..1e9;

    fn of(profile: &Profile, squarings: u32) -> Self {
        let empty = Self { squarings, unit: 1.0 / profile.figures().peak.max(1.0), sum: 0.0 };
        Self { sum: empty.sum_of(&profile.live), ..empty }
    }

    /// The floor keeps powers out of the subnormal numbers, which are slow.
    fn power(&self, live: f64) -> f64 {
        (0..self.squarings).fold((live * self.unit).max(0.01), |power, _| power * power)
    }

    fn sum_of(&self, live: &[f64]) -> f64 {
        live.iter().map(|&live| self.power(live)).sum()
    }

    /// The sum if the norm grew by a small `share`.
    fn sum_grown_by(&self, share: f64) -> f64 {
        self.sum * (f64::from(1 << self.squarings) * share).exp()
    }
}

struct Annealer<'a> {
    aim: Aim,
    enough: Figures,
    minds_switches: bool,
    mover: Mover<'a>,
    window: Window,
    best: ScoredOrder,
    rng: &'a mut Rng,
}

impl Annealer<'_> {
    fn walk(&mut self, profile: &mut Profile, temperature: f64, squarings: u32, budget: &mut Budget) {
        while !budget.is_spent() && !self.best.figures.within(self.enough) {
            let mut norm = Norm::of(profile, squarings);
            let mut steps = 2 * profile.order.len();
            let most_steps = steps + (200 * steps).min(budget.left() as usize);
            while steps <= most_steps && Norm::PRECISE.contains(&norm.sum) {
                steps += self.mover.propose(profile, &mut self.window, self.rng);
                if !self.window.tasks.is_empty() {
                    steps += self.try_out(profile, &mut norm, temperature);
                }
            }
            budget.spend(steps);
        }
    }

    /// Keeps the proposed move if the limits and the temperature allow it. Returns the steps that it took.
    fn try_out(&mut self, profile: &mut Profile, norm: &mut Norm, temperature: f64) -> usize {
        let (window, limits) = (&mut self.window, self.aim.limits());
        let (switches, mut steps) =
            if self.minds_switches { profile.switches_with(window) } else { (profile.switches, 0) };
        if switches > limits.switches {
            return steps;
        }
        let paid = self.aim.switch_price() * temperature * (switches as f64 - profile.switches as f64);
        let allowed = norm.sum_grown_by(self.rng.tolerance(temperature) - paid);
        let mut sum = norm.sum - norm.sum_of(&profile.live[window.span()]);
        let mut is_kept = true;
        steps += 25 + 2 * window.tasks.len();
        steps += profile.preview(window, |live| {
            sum += norm.power(live);
            is_kept = sum <= allowed && live <= limits.peak;
            is_kept
        });
        if is_kept {
            steps += profile.rewrite(window, switches);
            norm.sum = sum;
            if self.aim.rank(profile.figures()) < self.aim.rank(self.best.figures) {
                self.best.order.clone_from(&profile.order);
                self.best.figures = profile.figures();
                steps += profile.order.len() / 8;
            }
        }
        steps
    }
}
