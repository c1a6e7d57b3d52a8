//! Variations of HEFT, with which the search builds and rebuilds schedules.

use super::draft::{Draft, Slot};
use super::heft::{by_falling_rank, upward_ranks};
use super::judge::Proposal;
use super::pool::Pool;
use crate::cancel::Cancel;
use crate::refusal::Refusal;
use crate::schedule::budget::Dice;
use crate::schedule::dag::TaskId;
use crate::schedule::step::ResourceId;

/// Each task on the fastest resource that serves it: best where transfers cost more than they gain.
pub fn on_fastest(pool: &Pool, cancel: &Cancel) -> Result<Proposal, Refusal> {
    let mut saved = vec![0.0; pool.resources().len()];
    for task in pool.graph.ids() {
        pool.options(task).for_each(|(resource, seconds)| saved[resource] += pool.mean_seconds[task] - seconds);
    }
    let mut draft = Draft::new(pool, cancel);
    for task in by_falling_rank(pool, &upward_ranks(pool, &pool.mean_seconds)) {
        draft.place(task, draft.best_slot(task, |slot| -saved[slot.resource]))?;
    }
    Ok(draft.into_proposal())
}

/// HEFT on noisy ranks, with a random weight of seconds against transfers.
pub fn noisy_heft(pool: &Pool, dice: &mut Dice, cancel: &Cancel) -> Result<Proposal, Refusal> {
    let (noise, weight) = (dice.unit(), dice.noise(2.0));
    let seconds: Vec<f64> = pool.mean_seconds.iter().map(|mean| mean * weight * dice.noise(noise)).collect();
    let order = by_falling_rank(pool, &upward_ranks(pool, &seconds));
    place(pool, &order, vec![None; order.len()], Charges::random(dice), cancel)
}

/// Places a stretch of a schedule anew. All other tasks keep their resource, and may move into idle time.
pub fn replace_stretch(pool: &Pool, old: &Proposal, dice: &mut Dice, cancel: &Cancel) -> Result<Proposal, Refusal> {
    let tasks = old.order.len();
    let mut held: Vec<_> = old.resource.iter().copied().map(Some).collect();
    let length = dice.length(tasks);
    old.order[dice.below(tasks - length + 1)..][..length].iter().for_each(|&task| held[task] = None);
    let order = if dice.chance(0.5) { &old.order } else { &by_falling_rank(pool, &ranks_as_placed(pool, old, dice)) };
    place(pool, order, held, Charges::random(dice), cancel)
}

/// Upward ranks from the seconds and transfers that a schedule really has, with a little noise.
fn ranks_as_placed(pool: &Pool, Proposal { order, resource }: &Proposal, dice: &mut Dice) -> Vec<f64> {
    let noise = 0.3 * dice.unit();
    let mut ranks = vec![0.0; order.len()];
    for &task in order.iter().rev() {
        let onward = pool.children[task]
            .iter()
            .map(|child| ranks[child.task] + if resource[child.task] == resource[task] { 0.0 } else { child.transfer });
        ranks[task] = pool.seconds(task, resource[task]) * dice.noise(noise) + onward.fold(0.0, f64::max);
    }
    ranks
}

/// HEFT sees only when a task ends. These weigh what else a choice of resource costs.
#[derive(Clone, Copy)]
struct Charges {
    incoming_transfers: f64,
    outgoing_transfers: f64,
    time_occupied: f64,
}

impl Charges {
    fn random(dice: &mut Dice) -> Self {
        let mut weight = |chance| if dice.chance(chance) { 1.5 * dice.unit().powi(2) } else { 0.0 };
        Self { incoming_transfers: weight(0.5), outgoing_transfers: weight(0.8), time_occupied: weight(0.3) }
    }
}

/// Places the tasks in `order`. Those that have a `resource` already keep it.
fn place(
    pool: &Pool,
    order: &[TaskId],
    mut resource: Vec<Option<ResourceId>>,
    charges: Charges,
    cancel: &Cancel,
) -> Result<Proposal, Refusal> {
    // A task that has no place yet will probably join the parent with the longest transfer to it.
    let mut likely: Vec<Option<(f64, ResourceId)>> = vec![None; order.len()];
    let mut saved = vec![0.0; pool.resources().len()];
    let mut draft = Draft::new(pool, cancel);
    for &task in order {
        let slot = if let Some(held) = resource[task] {
            draft.slot_on(task, held)
        } else {
            saved.fill(0.0);
            for parent in &pool.parents[task] {
                resource[parent.task]
                    .into_iter()
                    .for_each(|at| saved[at] += charges.incoming_transfers * parent.transfer);
            }
            for child in &pool.children[task] {
                if let Some((rival, at)) = resource[child.task].map(|at| (f64::INFINITY, at)).or(likely[child.task]) {
                    saved[at] += charges.outgoing_transfers * child.transfer.min(rival);
                }
            }
            draft.best_slot(task, |Slot { resource, start, finish }| {
                finish + charges.time_occupied * (finish - start) - saved[resource]
            })
        };
        draft.place(task, slot)?;
        resource[task] = Some(slot.resource);
        for child in &pool.children[task] {
            if likely[child.task].is_none_or(|(rival, _)| child.transfer > rival) {
                likely[child.task] = Some((child.transfer, slot.resource));
            }
        }
    }
    Ok(draft.into_proposal())
}
