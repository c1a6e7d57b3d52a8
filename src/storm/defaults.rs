//! What to do with CPU and memory figures that nobody declared.
//!
//! Storm assumes 400 CPU and 4096 MB for a supervisor, and 10 CPU and 128 MB for an executor. These are guesses, so
//! they never justify using fewer workers than were asked for, and never leave a topology unplaced.
//!
//! For example, take 75 executors that ask for 3 workers on two supervisors:
//!
//! | Declared | Result |
//! | --- | --- |
//! | Nothing | Spread: 3 workers of 25 executors, although Storm's defaults allow only 32 executors on a node |
//! | 1600 CPU and 16 GB a node, 10 CPU an executor | Packed: one worker, which keeps all traffic local |
//! | The same, but 4 GB a node | At 128 MB each the executors would not fit. Nobody declared that figure, so spread |

use super::deployment::{CPU, Deployment, MEMORY};
use super::judge::Judge;
use super::policy::{Current, Objective, Policy, Proposal};
use super::search;
use super::topology::{Component, Packing, Topology};
use crate::types::refusal::Refusal;

/// A node without a declared capacity gets this multiple of what all executors need, so that it never fills up.
const UNLIMITED: f64 = 1e6;

impl Deployment {
    /// Decides which topologies are packed and which are spread. Call it once measurements have been applied.
    pub fn choose_packing(&mut self, objective: Objective) {
        let mut usable_nodes = self.nodes.iter().filter(|node| node.schedulable && node.slots > 0);
        let is_capacity_known = usable_nodes.all(|node| node.is_declared[CPU]);
        // These objectives are about the nodes' loads, so whoever picks one asks for the defaults to be used.
        let wants_packing = matches!(objective, Objective::Nodes | Objective::Energy | Objective::Balance);
        let limits_cpu = self.limits.max_utilization.or(self.limits.max_imbalance).is_some();
        for topology in &mut self.topologies {
            let is_packed = wants_packing || is_capacity_known && topology.components.iter().all(is_cpu_known);
            topology.packing = if is_packed { Packing::Packed } else { Packing::Spread };
            // A limit on CPU or on the heap would mean nothing without the defaults, so it makes them count.
            for variant in topology.components.iter_mut().flat_map(|component| &mut component.variants) {
                variant.is_declared[CPU] |= limits_cpu;
                variant.is_declared[MEMORY] |= topology.worker_heap_mb.is_some();
            }
        }
        self.nodes.iter_mut().for_each(|node| node.is_declared[CPU] |= limits_cpu);
    }
}

/// Storm's own components, such as the ackers, are light and seldom declared.
fn is_cpu_known(component: &Component) -> bool {
    component.id.starts_with("__") || component.variants.iter().all(|variant| variant.is_declared[CPU])
}

/// Runs the search. Packed topologies keep to the default figures if they can; if not, only declared figures count.
pub fn propose(judge: &Judge, current: &Current, policy: &Policy) -> Result<Proposal, Refusal> {
    let run = |deployment: &Deployment| search::propose(&Judge::new(deployment, judge.cancel)?, current, policy);
    let mut deployment = judge.deployment.clone();
    let is_packed = |topology: &Topology| topology.packing == Packing::Packed;
    deployment.topologies.iter_mut().filter(|topology| !is_packed(topology)).for_each(drop_default_needs);
    let mut topologies = deployment.topologies.iter().enumerate();
    if !topologies.any(|(t, topology)| is_packed(topology) && (policy.may_move() || !current.assignment.is_complete(t)))
    {
        drop_defaults(&mut deployment);
        return run(&deployment);
    }

    let mut cautious = run(&deployment)?;
    let failures = |proposal: &Proposal| proposal.unplaced.len() + proposal.evicted.len();
    if failures(&cautious) == 0 || !has_defaults(judge.deployment) {
        return Ok(cautious);
    }
    drop_defaults(&mut deployment);
    for (t, topology) in deployment.topologies.iter_mut().enumerate() {
        if !current.assignment.is_complete(t) {
            topology.packing = Packing::Spread;
        }
    }
    let relaxed = run(&deployment)?;
    if failures(&relaxed) < failures(&cautious) {
        return Ok(relaxed);
    }
    // The second run's explanations blame no default figure.
    for (t, shortage) in relaxed.unplaced {
        if let Some(entry) = cautious.unplaced.iter_mut().find(|(other, _)| *other == t) {
            entry.1 = shortage;
        }
    }
    Ok(cautious)
}

fn has_defaults(deployment: &Deployment) -> bool {
    let components = deployment.topologies.iter().flat_map(|topology| &topology.components);
    let of_executors = components.flat_map(|component| &component.variants).map(|variant| variant.is_declared);
    deployment.nodes.iter().map(|node| node.is_declared).chain(of_executors).any(|flags| flags.contains(&false))
}

fn drop_default_needs(topology: &mut Topology) {
    for variant in topology.components.iter_mut().flat_map(|component| &mut component.variants) {
        for resource in [CPU, MEMORY].into_iter().filter(|&resource| !variant.is_declared[resource]) {
            variant.needs[resource] = 0.0;
        }
    }
}

fn drop_defaults(deployment: &mut Deployment) {
    deployment.topologies.iter_mut().for_each(drop_default_needs);
    for resource in [CPU, MEMORY] {
        let needed: f64 = deployment.topologies.iter().map(|topology| topology.min_need(resource)).sum();
        for node in deployment.nodes.iter_mut().filter(|node| !node.is_declared[resource]) {
            node.capacity[resource] = UNLIMITED * (needed + 1.0);
        }
    }
}
