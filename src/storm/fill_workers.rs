//! Gives a spread topology the workers that it asked for, once there are slots for them.
//!
//! For example, 12 executors ask for 4 workers but got 2, of 6 executors each. When a supervisor with two slots joins,
//! each worker gives up 3 executors, and the search places those 6 in two new workers. Storm's default scheduler
//! reaches the same sizes by freeing both workers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::assignment::{Assignment, Executor};
use super::defaults;
use super::judge::Judge;
use super::policy::{Current, Policy};
use super::topology::{Packing, Topology};
use crate::schedule::Effort;
use crate::types::refusal::Refusal;

/// Improves `assignment` in place, and returns the running topologies that it has changed.
pub fn fill_workers(
    judge: &Judge,
    current: &Current,
    policy: &Policy,
    assignment: &mut Assignment,
) -> Result<Vec<usize>, Refusal> {
    let violations =
        |assignment: &Assignment| judge.predict(assignment).map(|it| judge.violations(assignment, &it).len());
    let mut changed = if policy.fill_workers { share_slots(judge, current, policy, assignment)? } else { Vec::new() };
    let mut free = free_slots(judge, assignment);
    for (t, topology) in judge.deployment.topologies.iter().enumerate() {
        let runs = current.assignment.runs(t);
        if topology.packing == Packing::Packed || !assignment.is_complete(t) || runs && !policy.fill_workers {
            continue;
        }
        let (count, Reverse(largest)) = evenness(assignment, t);
        let target = topology.useful_workers().min(count + free);
        let is_uneven = !current.assignment.is_complete(t) && largest > topology.executor_count().div_ceil(count);
        if count >= target && !is_uneven {
            continue;
        }
        let next = place_again(judge, policy, assignment, surplus(judge, assignment, t, target.max(count)))?;
        if next.is_complete(t)
            && evenness(&next, t) > evenness(assignment, t)
            && violations(&next)? <= violations(assignment)?
        {
            *assignment = next;
            free = free_slots(judge, assignment);
            changed.extend(runs.then_some(t));
        }
    }
    changed.sort_unstable();
    changed.dedup();
    Ok(changed)
}

/// While no slot is free, a topology under repair gives up workers for those that have none. Its workers are restarting
/// anyway, and Storm's default scheduler frees them too. Returns the topologies that gave one up.
fn share_slots(
    judge: &Judge,
    current: &Current,
    policy: &Policy,
    assignment: &mut Assignment,
) -> Result<Vec<usize>, Refusal> {
    let topologies = &judge.deployment.topologies;
    let unplaced = |assignment: &Assignment| (0..topologies.len()).filter(|&t| !assignment.is_complete(t)).count();
    let is_under_repair = |t: usize| current.assignment.runs(t) && !current.assignment.is_complete(t);
    let mut donors = Vec::new();
    for t in (0..topologies.len()).filter(|&t| topologies[t].packing == Packing::Spread && is_under_repair(t)) {
        while unplaced(assignment) > 0 && free_slots(judge, assignment) == 0 {
            let workers = by_worker(assignment, t).into_iter();
            let usable = Vec::from_iter(workers.filter(|((node, _), _)| judge.deployment.nodes[*node].schedulable));
            let [_, .., (_, executors)] = &usable[..] else { break };
            let next = place_again(judge, policy, assignment, executors.clone())?;
            if unplaced(&next) >= unplaced(assignment) {
                break;
            }
            *assignment = next;
            donors.push(t);
        }
    }
    Ok(donors)
}

/// Takes these executors out of their workers, and runs the search to place every unassigned executor.
fn place_again(
    judge: &Judge,
    policy: &Policy,
    assignment: &Assignment,
    executors: Vec<Executor>,
) -> Result<Assignment, Refusal> {
    let mut rest = Current { assignment: assignment.clone(), lost: BTreeMap::new() };
    executors.into_iter().for_each(|executor| rest.assignment.set(executor, None));
    let quick = Policy { objective: policy.objective, effort: Effort::Low, ..Policy::default() };
    Ok(defaults::propose(judge, &rest, &quick)?.assignment)
}

fn free_slots(judge: &Judge, assignment: &Assignment) -> usize {
    let nodes = judge.deployment.nodes.iter().zip(judge.loads(assignment));
    nodes.filter(|(node, _)| node.schedulable).map(|(node, load)| node.slots - load.workers).sum()
}

/// The number of workers and the size of the largest. Greater is better.
fn evenness(assignment: &Assignment, t: usize) -> (usize, Reverse<usize>) {
    let workers = by_worker(assignment, t);
    (workers.len(), Reverse(workers.values().map(Vec::len).max().unwrap_or(0)))
}

fn by_worker(assignment: &Assignment, t: usize) -> BTreeMap<(usize, usize), Vec<Executor>> {
    let mut workers: BTreeMap<_, Vec<Executor>> = BTreeMap::new();
    assignment
        .locations_of(t)
        .for_each(|(executor, location)| workers.entry((location.node, location.slot)).or_default().push(executor));
    workers
}

/// The executors that must leave their workers so that `target` workers can be of equal size.
fn surplus(judge: &Judge, assignment: &Assignment, t: usize, target: usize) -> Vec<Executor> {
    let topology = &judge.deployment.topologies[t];
    let (size, mut larger) = (topology.executor_count() / target, topology.executor_count() % target);
    let mut workers = Vec::from_iter(by_worker(assignment, t));
    // A worker that already has one executor more than `size` has first claim to keep it, and so does not restart.
    workers.sort_by_key(|(_, executors)| executors.len());
    let mut surplus = Vec::new();
    for ((node, _), executors) in workers.into_iter().filter(|(_, executors)| executors.len() > size) {
        let kept = size + usize::from(larger > 0);
        larger = larger.saturating_sub(1);
        if judge.deployment.nodes[node].schedulable {
            surplus.extend(fair_share_first(topology, &executors, target).skip(kept));
        } else if executors.len() > kept {
            // A smaller worker would have to restart on a node that takes nothing new, so all of it leaves.
            surplus.extend(executors);
        }
    }
    surplus
}

/// Orders a worker's executors so that those beyond their component's even share come last.
fn fair_share_first(
    topology: &Topology,
    executors: &[Executor],
    workers: usize,
) -> impl Iterator<Item = Executor> + use<> {
    let components = executors.chunk_by(|a, b| a.component == b.component);
    let mut ranked: Vec<(usize, &Executor)> = components.flat_map(|same| same.iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, it)| (rank * workers) as isize - topology.components[it.component].parallelism as isize);
    Vec::from_iter(ranked.into_iter().map(|(_, executor)| *executor)).into_iter()
}
