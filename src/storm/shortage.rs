//! Explains why a topology cannot be placed: what is short, and by how much.
//!
//! The checks go from coarse to fine. For example, three executors of 250 CPU do not fit on two nodes of 400. The
//! totals are enough (750 of 800), so the check for fragmentation reports that only two of them fit, and that 250 CPU
//! are missing.

use std::collections::{BTreeMap, BTreeSet};

use super::assignment::Assignment;
use super::deployment::{Deployment, EPSILON, Level, MEMORY, Tenant};
use super::format::{counted, rounded};
use super::judge::Judge;
use super::topology::{Constraint, Rule, Topology};

#[derive(Clone, Debug, Default)]
pub struct Shortage {
    pub reason: String,
    pub missing: BTreeMap<String, f64>,
}

/// The capacity that the other topologies leave on a node that this one may use.
struct NodeRoom {
    node: usize,
    free: Vec<f64>,
    slots: usize,
    executors: usize,
}

struct ShortageFinder<'a> {
    deployment: &'a Deployment,
    topology: &'a Topology,
    available: Vec<NodeRoom>,
    /// The most workers that the topology may have.
    workers: usize,
    shortage: Shortage,
}

impl Shortage {
    pub fn new(what: &str, amount: f64, reason: String) -> Self {
        Self { reason, missing: BTreeMap::from([(what.to_owned(), amount)]) }
    }

    /// Diagnoses topology `t`, which has no executors in `others`. `left` of them found no room when it was tried.
    pub fn of(judge: &Judge, others: &Assignment, t: usize, workers: usize, left: usize) -> Self {
        let (deployment, topology) = (judge.deployment, &judge.deployment.topologies[t]);
        let available = available(judge, others, t);
        let mut finder = ShortageFinder { deployment, topology, available, workers, shortage: Self::default() };
        finder.heap();
        finder.slots(t);
        finder.totals();
        if finder.shortage.missing.is_empty() {
            finder.fragments();
        }
        if finder.shortage.missing.is_empty() {
            finder.nodes(others, t);
            topology.rules.iter().for_each(|rule| finder.rule(rule));
        }
        if finder.shortage.missing.is_empty() {
            let left = left.max(1);
            let reason = format!(
                "the cluster has enough of everything in total, but no place was found for {}",
                counted(left, "executor")
            );
            return Self::new("executors", left as f64, reason);
        }
        finder.shortage
    }
}

/// A lower bound on the workers that a topology needs, even on an empty cluster.
pub fn min_workers(deployment: &Deployment, t: usize) -> usize {
    let topology = &deployment.topologies[t];
    let by_resource = (0..deployment.resources.len()).map(|resource| {
        let usable = (0..deployment.nodes.len()).map(|node| deployment.usable(node, resource));
        fewest_holding(topology.min_need(resource), usable)
    });
    let by_count = deployment.limits.max_executors_per_node.map(|max| topology.executor_count().div_ceil(max));
    by_resource.chain(by_count).chain(topology.isolated_nodes).fold(workers_by_heap(topology), usize::max)
}

fn workers_by_heap(topology: &Topology) -> usize {
    let Some(heap) = topology.worker_heap_mb else { return 1 };
    let by_count = topology.components.iter().map(|component| {
        let each = ((heap + EPSILON) / component.min_need(0, MEMORY)) as usize;
        component.parallelism.div_ceil(each.max(1))
    });
    let by_sum = (topology.min_need(MEMORY) / (heap + EPSILON)).ceil() as usize;
    by_count.fold(by_sum, usize::max).clamp(1, topology.executor_count())
}

/// How many of the largest bins hold an amount. Returns all of them if they are not enough.
fn fewest_holding(amount: f64, bins: impl Iterator<Item = f64>) -> usize {
    let mut bins: Vec<f64> = bins.collect();
    bins.sort_by(|a, b| b.total_cmp(a));
    let left_before = bins.iter().scan(amount, |left, bin| Some(std::mem::replace(left, *left - bin)));
    left_before.take_while(|&left| left > EPSILON).count()
}

fn available(judge: &Judge, others: &Assignment, t: usize) -> Vec<NodeRoom> {
    let deployment = judge.deployment;
    let strangers = (0..deployment.topologies.len()).filter(|&other| deployment.tenant(other) != deployment.tenant(t));
    let closed: BTreeSet<usize> = strangers.flat_map(|other| others.nodes(other)).collect();
    let loads = judge.loads(others).into_iter().enumerate();
    let available = loads.filter(|(node, _)| deployment.nodes[*node].schedulable && !closed.contains(node));
    let available = available.map(|(node, load)| NodeRoom {
        node,
        free: load.used.iter().enumerate().map(|(r, used)| (deployment.usable(node, r) - used).max(0.0)).collect(),
        slots: deployment.nodes[node].slots.saturating_sub(load.workers),
        executors: deployment.limits.max_executors_per_node.unwrap_or(u32::MAX as usize).saturating_sub(load.executors),
    });
    available.filter(|room| room.slots > 0).collect()
}

impl ShortageFinder<'_> {
    fn short(&mut self, what: &str, amount: f64, reason: impl FnOnce() -> String) {
        if amount > EPSILON && !self.shortage.missing.contains_key(what) {
            self.shortage.missing.insert(what.to_owned(), amount);
            self.shortage.reason += if self.shortage.reason.is_empty() { "" } else { "; " };
            self.shortage.reason += &reason();
        }
    }

    fn count_short(&mut self, what: &str, needed: usize, had: usize, reason: impl FnOnce() -> String) {
        self.short(what, needed.saturating_sub(had) as f64, reason);
    }

    fn heap(&mut self) {
        let Some(heap) = self.topology.worker_heap_mb else { return };
        let needs = self.topology.components.iter().map(|component| (component.min_need(0, MEMORY), &component.id));
        let Some((need, id)) = needs.max_by(|a, b| a.0.total_cmp(&b.0)) else { return };
        self.short("worker_heap_mb", need - heap, || {
            format!("an executor of `{id}` needs {} MB, but `worker_heap_mb` is {}", rounded(need), rounded(heap))
        });
        let (needed, workers) = (workers_by_heap(self.topology), self.workers);
        if need <= heap {
            self.count_short("workers", needed, workers, || {
                format!("under `worker_heap_mb` it needs {needed} workers, but `workers` is {workers}")
            });
        }
    }

    fn slots(&mut self, t: usize) {
        let (needed, free) = (workers_by_heap(self.topology), self.available.iter().map(|room| room.slots).sum());
        let is_reserved = self.deployment.tenant(t) != Tenant::Everyone;
        let whose = if is_reserved { "nodes that it can have to itself" } else { "nodes that it may use" };
        self.count_short("slots", needed, free, || {
            format!("it needs {}, and the {whose} have {free} free", counted(needed, "slot"))
        });
    }

    fn totals(&mut self) {
        for (resource, name) in self.deployment.resources.iter().enumerate() {
            let need = self.topology.min_need(resource);
            let free = self.available.iter().fold(0.0, |sum, room| sum + room.free[resource]);
            self.short(name, need - free, || {
                format!(
                    "it needs {} of `{name}`, and the nodes that can take it have {} free",
                    rounded(need),
                    rounded(free)
                )
            });
        }
        let (needed, executors) =
            (self.topology.executor_count(), self.available.iter().map(|room| room.executors).sum());
        if self.deployment.limits.max_executors_per_node.is_some() {
            self.count_short("executors", needed, executors, || {
                format!("it has {needed} executors, and `max_executors_per_node` leaves room for {executors}")
            });
        }
    }

    /// Checks whether the free capacity is split into pieces too small for some component's executors.
    fn fragments(&mut self) {
        for (resource, name) in self.deployment.resources.iter().enumerate() {
            let emptiest = self.available.iter().max_by(|a, b| a.free[resource].total_cmp(&b.free[resource]));
            let Some((node, free)) = emptiest.map(|o| (&self.deployment.nodes[o.node].id, o.free[resource])) else {
                return;
            };
            let needs = self.topology.executors().map(|(c, e)| (self.topology.components[c].min_need(e, resource), c));
            let Some((need, c)) = needs.max_by(|a, b| a.0.total_cmp(&b.0)) else { return };
            let id = &self.topology.components[c].id;
            self.short(name, need - free, || {
                let (need, free) = (rounded(need), rounded(free));
                format!(
                    "an executor of `{id}` needs {need} of `{name}`, but the emptiest node, `{node}`, has {free} free"
                )
            });
            for component in &self.topology.components {
                let need = (0..component.parallelism).map(|e| component.min_need(e, resource)).fold(f64::MAX, f64::min);
                let held: f64 =
                    self.available.iter().map(|room| ((room.free[resource] + EPSILON) / need).floor()).sum();
                self.short(name, (component.parallelism as f64 - held).max(0.0) * need, || {
                    let (id, all) = (&component.id, component.parallelism);
                    format!(
                        "the free `{name}` is fragmented: the nodes can hold {held} of the {all} executors of `{id}`"
                    )
                });
            }
        }
    }

    /// Checks whether a limit keeps the topology from as many nodes as it needs.
    fn nodes(&mut self, others: &Assignment, t: usize) {
        let by_resource = (0..self.deployment.resources.len())
            .map(|r| fewest_holding(self.topology.min_need(r), self.available.iter().map(|room| room.free[r])));
        let executors = self.available.iter().map(|room| room.executors as f64);
        let needed = by_resource.fold(fewest_holding(self.topology.executor_count() as f64, executors), usize::max);
        let pool = self.deployment.pool(t).map(|(owner, max)| {
            let siblings = (0..others.0.len()).filter(|&other| self.deployment.topologies[other].owner == Some(owner));
            let held: BTreeSet<usize> = siblings.flat_map(|sibling| others.nodes(sibling)).collect();
            let (own, new): (Vec<_>, Vec<_>) = self.available.iter().partition(|room| held.contains(&room.node));
            let beyond = (0..self.deployment.resources.len()).map(|r| {
                let rest = self.topology.min_need(r) - own.iter().map(|room| room.free[r]).sum::<f64>();
                fewest_holding(rest, new.iter().map(|room| room.free[r]))
            });
            (held.len() + beyond.fold(usize::from(own.is_empty()), usize::max), max)
        });
        let isolated = self.topology.isolated_nodes.map(|max| (needed, max));
        for (field, limit) in
            [("workers", Some((needed, self.workers))), ("isolated_nodes", isolated), ("max_nodes", pool)]
        {
            let Some((needed, max)) = limit else { continue };
            self.count_short(field, needed, max, || {
                format!("it needs {}, but `{field}` is {max}", counted(needed, "node"))
            });
        }
    }

    fn rule(&mut self, rule: &Rule) {
        let members = || rule.components.iter().map(|&c| &self.topology.components[c]);
        let names = members().map(|component| format!("`{}`", component.id)).collect::<Vec<_>>().join(", ");
        let scope = |room: &NodeRoom| {
            if rule.level == Level::Rack { self.deployment.nodes[room.node].rack } else { room.node }
        };
        let mut scopes: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
        for room in &self.available {
            let free = scopes.entry(scope(room)).or_insert_with(|| vec![0.0; room.free.len()]);
            free.iter_mut().zip(&room.free).for_each(|(sum, free)| *sum += free);
        }
        let needed = match rule.constraint {
            Constraint::Apart => rule.components.len(),
            Constraint::Spread(max) => {
                members().map(|component| component.parallelism.div_ceil(max)).max().unwrap_or(0)
            }
            Constraint::Together => return self.together(rule, &names, &scopes),
        };
        let (what, had) = match rule.level {
            Level::Worker => ("slots", self.available.iter().map(|room| room.slots).sum()),
            Level::Node => ("nodes", scopes.len()),
            Level::Rack => ("racks", scopes.len()),
        };
        for (what, had) in [(what, had), ("workers", self.workers)] {
            self.count_short(what, needed, had, || {
                format!("the rule for {names} needs {needed} {what}, and it can have {had}")
            });
        }
    }

    fn together(&mut self, rule: &Rule, names: &str, scopes: &BTreeMap<usize, Vec<f64>>) {
        for (resource, name) in self.deployment.resources.iter().enumerate() {
            let members = rule.components.iter().map(|&c| &self.topology.components[c]);
            let need: f64 = members.flat_map(|c| (0..c.parallelism).map(move |e| c.min_need(e, resource))).sum();
            let heap = self.topology.worker_heap_mb.filter(|_| resource == MEMORY && rule.level == Level::Worker);
            let largest = scopes.values().map(|free| free[resource]).fold(0.0, f64::max);
            for (what, max) in [(name.as_str(), largest), ("worker_heap_mb", heap.unwrap_or(f64::MAX))] {
                self.short(what, need - max, || {
                    format!(
                        "together, {names} need {} of `{what}` in one place, and can have {}",
                        rounded(need),
                        rounded(max)
                    )
                });
            }
        }
    }
}
