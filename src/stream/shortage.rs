//! Why a topology cannot be placed: what is short, and by how much.

use std::collections::{BTreeMap, BTreeSet};

use super::assignment::Assignment;
use super::deployment::{Deployment, Level, MEMORY, SLACK, Tenant};
use super::judge::Judge;
use super::topology::{Demand, Rule, Topology};
use super::words::{counted, rounded};

#[derive(Clone, Debug, Default)]
pub struct Shortage {
    pub reason: String,
    pub missing: BTreeMap<String, f64>,
}

/// What the other topologies leave of a node on which this one may run.
struct Offer {
    node: usize,
    free: Vec<f64>,
    slots: usize,
    seats: usize,
}

struct Inquiry<'a> {
    deployment: &'a Deployment,
    topology: &'a Topology,
    offers: Vec<Offer>,
    /// The most workers that it can have.
    workers: usize,
    shortage: Shortage,
}

impl Shortage {
    pub fn new(what: &str, amount: f64, reason: String) -> Self {
        Self { reason, missing: BTreeMap::from([(what.to_owned(), amount)]) }
    }

    /// Beside `others`, in which the topology has no seat. `left` of its executors found no room when it was tried.
    pub fn of(judge: &Judge, others: &Assignment, t: usize, workers: usize, left: usize) -> Self {
        let (deployment, topology) = (judge.deployment, &judge.deployment.topologies[t]);
        let offers = offers(judge, others, t);
        let mut inquiry = Inquiry { deployment, topology, offers, workers, shortage: Self::default() };
        inquiry.heap();
        inquiry.slots(t);
        inquiry.totals();
        if inquiry.shortage.missing.is_empty() {
            inquiry.fragments();
        }
        if inquiry.shortage.missing.is_empty() {
            inquiry.nodes(others, t);
            topology.rules.iter().for_each(|rule| inquiry.rule(rule));
        }
        if inquiry.shortage.missing.is_empty() {
            let left = left.max(1);
            let reason =
                format!("nothing is short in total, but no way was found to seat {}", counted(left, "executor"));
            return Self::new("executors", left as f64, reason);
        }
        inquiry.shortage
    }
}

/// A bound from below, on an empty cluster.
pub fn least_workers(deployment: &Deployment, t: usize) -> usize {
    let topology = &deployment.topologies[t];
    let by_resource = (0..deployment.resources.len()).map(|resource| {
        let usable = (0..deployment.nodes.len()).map(|node| deployment.usable(node, resource));
        fewest_holding(topology.least_need(resource), usable)
    });
    let by_count = deployment.limits.max_executors_per_node.map(|most| topology.executor_count().div_ceil(most));
    by_resource.chain(by_count).chain(topology.isolated_nodes).fold(workers_by_heap(topology), usize::max)
}

fn workers_by_heap(topology: &Topology) -> usize {
    let Some(heap) = topology.worker_heap_mb else { return 1 };
    let by_count = topology.components.iter().map(|component| {
        let each = ((heap + SLACK) / component.least_need(0, MEMORY)) as usize;
        component.parallelism.div_ceil(each.max(1))
    });
    let by_sum = (topology.least_need(MEMORY) / (heap + SLACK)).ceil() as usize;
    by_count.fold(by_sum, usize::max).clamp(1, topology.executor_count())
}

/// How many of the largest bins it takes to hold an amount; all of them, if they do not.
fn fewest_holding(amount: f64, bins: impl Iterator<Item = f64>) -> usize {
    let mut bins: Vec<f64> = bins.collect();
    bins.sort_by(|a, b| b.total_cmp(a));
    let left_before = bins.iter().scan(amount, |left, bin| Some(std::mem::replace(left, *left - bin)));
    left_before.take_while(|&left| left > SLACK).count()
}

fn offers(judge: &Judge, others: &Assignment, t: usize) -> Vec<Offer> {
    let deployment = judge.deployment;
    let strangers = (0..deployment.topologies.len()).filter(|&other| deployment.tenant(other) != deployment.tenant(t));
    let closed: BTreeSet<usize> = strangers.flat_map(|other| others.nodes(other)).collect();
    let loads = judge.loads(others).into_iter().enumerate();
    let offers = loads.filter(|(node, _)| deployment.nodes[*node].schedulable && !closed.contains(node));
    let offers = offers.map(|(node, load)| Offer {
        node,
        free: load.used.iter().enumerate().map(|(r, used)| (deployment.usable(node, r) - used).max(0.0)).collect(),
        slots: deployment.nodes[node].slots.saturating_sub(load.workers),
        seats: deployment.limits.max_executors_per_node.unwrap_or(u32::MAX as usize).saturating_sub(load.executors),
    });
    offers.filter(|offer| offer.slots > 0).collect()
}

impl Inquiry<'_> {
    fn short(&mut self, what: &str, amount: f64, reason: impl FnOnce() -> String) {
        if amount > SLACK && !self.shortage.missing.contains_key(what) {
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
        let needs = self.topology.components.iter().map(|component| (component.least_need(0, MEMORY), &component.id));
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
        let (needed, free) = (workers_by_heap(self.topology), self.offers.iter().map(|offer| offer.slots).sum());
        let is_reserved = self.deployment.tenant(t) != Tenant::Everyone;
        let whose = if is_reserved { "nodes that it can have to itself" } else { "nodes open to it" };
        self.count_short("slots", needed, free, || {
            format!("it needs {}, and the {whose} have {free} free", counted(needed, "slot"))
        });
    }

    fn totals(&mut self) {
        for (resource, name) in self.deployment.resources.iter().enumerate() {
            let need = self.topology.least_need(resource);
            let free = self.offers.iter().fold(0.0, |sum, offer| sum + offer.free[resource]);
            self.short(name, need - free, || {
                format!(
                    "it needs {} of `{name}`, and the nodes that can take it have {} free",
                    rounded(need),
                    rounded(free)
                )
            });
        }
        let (needed, seats) = (self.topology.executor_count(), self.offers.iter().map(|offer| offer.seats).sum());
        if self.deployment.limits.max_executors_per_node.is_some() {
            self.count_short("executors", needed, seats, || {
                format!("it has {needed} executors, and `max_executors_per_node` leaves room for {seats}")
            });
        }
    }

    /// Enough is free, but in pieces too small for some component's executors.
    fn fragments(&mut self) {
        for (resource, name) in self.deployment.resources.iter().enumerate() {
            let emptiest = self.offers.iter().max_by(|a, b| a.free[resource].total_cmp(&b.free[resource]));
            let Some((node, free)) = emptiest.map(|o| (&self.deployment.nodes[o.node].id, o.free[resource])) else {
                return;
            };
            let needs =
                self.topology.executors().map(|(c, e)| (self.topology.components[c].least_need(e, resource), c));
            let Some((need, c)) = needs.max_by(|a, b| a.0.total_cmp(&b.0)) else { return };
            let id = &self.topology.components[c].id;
            self.short(name, need - free, || {
                let (need, free) = (rounded(need), rounded(free));
                format!(
                    "an executor of `{id}` needs {need} of `{name}`, but the emptiest node, `{node}`, has {free} free"
                )
            });
            for component in &self.topology.components {
                let need =
                    (0..component.parallelism).map(|e| component.least_need(e, resource)).fold(f64::MAX, f64::min);
                let room: f64 = self.offers.iter().map(|offer| ((offer.free[resource] + SLACK) / need).floor()).sum();
                self.short(name, (component.parallelism as f64 - room).max(0.0) * need, || {
                    let (id, all) = (&component.id, component.parallelism);
                    format!(
                        "the `{name}` that is free lies in pieces that hold {room} of the {all} executors of `{id}`"
                    )
                });
            }
        }
    }

    /// It may not spread over as many nodes as it needs.
    fn nodes(&mut self, others: &Assignment, t: usize) {
        let by_resource = (0..self.deployment.resources.len())
            .map(|r| fewest_holding(self.topology.least_need(r), self.offers.iter().map(|offer| offer.free[r])));
        let seats = self.offers.iter().map(|offer| offer.seats as f64);
        let needed = by_resource.fold(fewest_holding(self.topology.executor_count() as f64, seats), usize::max);
        let pool = self.deployment.pool(t).map(|(owner, most)| {
            let siblings = (0..others.0.len()).filter(|&other| self.deployment.topologies[other].owner == Some(owner));
            let held: BTreeSet<usize> = siblings.flat_map(|sibling| others.nodes(sibling)).collect();
            let (own, new): (Vec<_>, Vec<_>) = self.offers.iter().partition(|offer| held.contains(&offer.node));
            let beyond = (0..self.deployment.resources.len()).map(|r| {
                let rest = self.topology.least_need(r) - own.iter().map(|offer| offer.free[r]).sum::<f64>();
                fewest_holding(rest, new.iter().map(|offer| offer.free[r]))
            });
            (held.len() + beyond.fold(usize::from(own.is_empty()), usize::max), most)
        });
        let isolated = self.topology.isolated_nodes.map(|most| (needed, most));
        for (field, limit) in
            [("workers", Some((needed, self.workers))), ("isolated_nodes", isolated), ("max_nodes", pool)]
        {
            let Some((needed, most)) = limit else { continue };
            self.count_short(field, needed, most, || {
                format!("it takes {}, but `{field}` is {most}", counted(needed, "node"))
            });
        }
    }

    fn rule(&mut self, rule: &Rule) {
        let members = || rule.components.iter().map(|&c| &self.topology.components[c]);
        let names = members().map(|component| format!("`{}`", component.id)).collect::<Vec<_>>().join(", ");
        let scope =
            |offer: &Offer| if rule.level == Level::Rack { self.deployment.nodes[offer.node].rack } else { offer.node };
        let mut scopes: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
        for offer in &self.offers {
            let free = scopes.entry(scope(offer)).or_insert_with(|| vec![0.0; offer.free.len()]);
            free.iter_mut().zip(&offer.free).for_each(|(sum, free)| *sum += free);
        }
        let needed = match rule.demand {
            Demand::Apart => rule.components.len(),
            Demand::Spread(most) => members().map(|component| component.parallelism.div_ceil(most)).max().unwrap_or(0),
            Demand::Together => return self.together(rule, &names, &scopes),
        };
        let (what, had) = match rule.level {
            Level::Worker => ("slots", self.offers.iter().map(|offer| offer.slots).sum()),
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
            let need: f64 = members.flat_map(|c| (0..c.parallelism).map(move |e| c.least_need(e, resource))).sum();
            let heap = self.topology.worker_heap_mb.filter(|_| resource == MEMORY && rule.level == Level::Worker);
            let largest = scopes.values().map(|free| free[resource]).fold(0.0, f64::max);
            for (what, most) in [(name.as_str(), largest), ("worker_heap_mb", heap.unwrap_or(f64::MAX))] {
                self.short(what, need - most, || {
                    format!(
                        "together, {names} need {} of `{what}` in one place, and can have {}",
                        rounded(need),
                        rounded(most)
                    )
                });
            }
        }
    }
}
