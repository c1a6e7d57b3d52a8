//! The earliest finish that the effort allows.
//!
//! The search starts from the best of the papers' schedules. Each round then builds variations of HEFT, rebuilds
//! stretches of the best, and anneals it. Rounds in the middle start afresh, in the hope of a better valley.

use super::anneal::anneal;
use super::construct::{noisy_heft, on_fastest, replace_stretch};
use super::cpop::cpop;
use super::heft::heft;
use super::judge::{Proposal, ROUNDING};
use super::pets::pets;
use super::pool::Pool;
use crate::cancel::Cancel;
use crate::refusal::Refusal;
use crate::schedule::budget::{Budget, Dice, Effort};

const MOST_ROUNDS: usize = 12;

/// A round needs about so many schedules built to be worth its restart.
const BUILDS_PER_ROUND: f64 = 600.0;

pub fn search(pool: &Pool, lower_bound: f64, effort: Effort, cancel: &Cancel) -> Result<Proposal, Refusal> {
    let budget = &mut Budget::new(effort, pool.graph.size(), cancel);
    let rebuild_steps = 40 * pool.graph.size() + 20 * pool.resources().len();
    let build_steps = rebuild_steps + 4 * pool.graph.size() * pool.resources().len();
    let enough = lower_bound * (1.0 + ROUNDING);
    let mut best = Timed::new(pool, heft(pool, cancel)?);
    for scheduler in [cpop, pets, on_fastest] {
        if best.makespan > enough {
            best.keep_better(Timed::new(pool, scheduler(pool, cancel)?));
        }
    }
    budget.spend(4 * build_steps);

    let dice = &mut Dice::new();
    let rounds = ((budget.left() / BUILDS_PER_ROUND) as usize / build_steps.max(1)).clamp(1, MOST_ROUNDS);
    for round in 0..rounds {
        if best.makespan <= enough || budget.is_spent() {
            break;
        }
        let resumes = round == 0 || round == rounds - 1;
        let mut own = if resumes { best.clone() } else { Timed::new(pool, noisy_heft(pool, dice, cancel)?) };
        budget.share(1.0 / (rounds - round) as f64, |budget| {
            budget.share(0.15, |budget| {
                own.improve(pool, build_steps, enough, budget, |_| noisy_heft(pool, dice, cancel))
            })?;
            let steps = (3 * rebuild_steps + build_steps) / 4;
            budget.share(0.25, |budget| {
                own.improve(pool, steps, enough, budget, |old| replace_stretch(pool, old, dice, cancel))
            })?;
            best.keep_better(Timed::new(pool, anneal(pool, &own.proposal, enough, dice, budget)));
            Ok(())
        })?;
    }
    Ok(best.proposal)
}

#[derive(Clone)]
struct Timed {
    proposal: Proposal,
    makespan: f64,
}

impl Timed {
    fn new(pool: &Pool, proposal: Proposal) -> Self {
        Self { makespan: proposal.slots(pool).iter().map(|slot| slot.finish).fold(0.0, f64::max), proposal }
    }

    /// An equal one is taken too, so that the search drifts across plateaus.
    fn keep_better(&mut self, other: Self) {
        if other.makespan <= self.makespan {
            *self = other;
        }
    }

    /// Tries variations, at `steps` each, until the budget is spent or the makespan is down to `enough`.
    fn improve(
        &mut self,
        pool: &Pool,
        steps: usize,
        enough: f64,
        budget: &mut Budget,
        mut vary: impl FnMut(&Proposal) -> Result<Proposal, Refusal>,
    ) -> Result<(), Refusal> {
        while !budget.is_spent() && self.makespan > enough {
            self.keep_better(Self::new(pool, vary(&self.proposal)?));
            budget.spend(steps);
        }
        Ok(())
    }
}
