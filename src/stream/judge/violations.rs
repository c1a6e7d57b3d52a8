//! The capacities, rules and limits that an assignment breaks.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use utoipa::ToSchema;

use super::{Judge, Prediction};
use crate::stream::assignment::Assignment;
use crate::stream::deployment::{CPU, Level, MEMORY, SLACK, Tenant};
use crate::stream::topology::{Demand, Rule};
use crate::stream::words::rounded;

/// A capacity, rule or limit that the assignments break.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[schema(as = PlacementViolation)]
pub struct Violation {
    /// The field that sets it: `cpu`, `memory_mb`, `resources`, `bandwidth_bytes_per_s`, `workers`, `worker_heap_mb`,
    /// `isolated_nodes`, `max_nodes`, a rule's kind, or one of `limits`.
    pub limit: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    pub value: f64,
    pub allowed: f64,
    pub message: String,
}

struct Audit<'a> {
    judge: &'a Judge<'a>,
    assignment: &'a Assignment,
    found: Vec<Violation>,
}

/// What a violation is about.
#[derive(Clone, Copy, Default)]
struct Subject {
    topology: Option<usize>,
    node: Option<usize>,
}

impl Judge<'_> {
    pub fn violations(&self, assignment: &Assignment, prediction: &Prediction) -> Vec<Violation> {
        let mut audit = Audit { judge: self, assignment, found: Vec::new() };
        (0..self.deployment.nodes.len()).for_each(|node| audit.node(node, prediction));
        (0..self.deployment.topologies.len()).for_each(|topology| audit.topology(topology, prediction));
        audit.tenants();
        let most = self.deployment.limits.max_imbalance;
        audit.check(Subject::default(), "max_imbalance", prediction.imbalance, most, || "the imbalance".into());
        audit.found
    }
}

impl Audit<'_> {
    fn check(&mut self, of: Subject, limit: &'static str, value: f64, most: Option<f64>, what: impl Fn() -> String) {
        let Some(allowed) = most.filter(|most| value > most * (1.0 + 1e-12) + 2.0 * SLACK) else { return };
        let deployment = self.judge.deployment;
        let topology = of.topology.map(|t| deployment.topologies[t].name.clone());
        let node = of.node.map(|n| deployment.nodes[n].id.clone());
        let named = |word: &str, name: &Option<String>| name.as_ref().map(|name| format!(" {word} `{name}`"));
        let place: String = named("of", &topology).into_iter().chain(named("on", &node)).collect();
        let message = format!("{}{place} is {}, and may be {} at most", what(), rounded(value), rounded(allowed));
        self.found.push(Violation { limit, topology, node, value, allowed, message });
    }

    fn node(&mut self, n: usize, prediction: &Prediction) {
        let deployment = self.judge.deployment;
        let (node, load, limits) = (&deployment.nodes[n], &prediction.nodes[n], deployment.limits);
        let of = Subject { node: Some(n), topology: None };
        for (resource, name) in deployment.resources.iter().enumerate() {
            let limit = match resource {
                CPU => "cpu",
                MEMORY => "memory_mb",
                _ => "resources",
            };
            self.check(of, limit, load.booked(node, resource), Some(node.capacity[resource]), || {
                format!("the `{name}` taken")
            });
        }
        let utilization = node.utilization(load.used[CPU]);
        self.check(of, "max_utilization", utilization, limits.max_utilization, || "the CPU utilisation".into());
        let most = limits.max_executors_per_node.map(|most| most as f64);
        self.check(of, "max_executors_per_node", load.executors as f64, most, || "the number of executors".into());
        let bytes = load.sent_bytes_per_s.max(load.received_bytes_per_s);
        self.check(of, "bandwidth_bytes_per_s", bytes, node.bandwidth_bytes_per_s, || "the traffic in bytes/s".into());
    }

    fn topology(&mut self, t: usize, prediction: &Prediction) {
        let (topology, limits) = (&self.judge.deployment.topologies[t], self.judge.deployment.limits);
        let of = Subject { topology: Some(t), node: None };
        let mut heaps: BTreeMap<_, f64> = BTreeMap::new();
        for (executor, seat) in self.assignment.seats_of(t) {
            let memory = topology.components[executor.component].need(executor.index, seat.variant, MEMORY);
            *heaps.entry((seat.node, seat.slot)).or_default() += memory;
        }
        self.check(of, "workers", heaps.len() as f64, Some(topology.workers as f64), || "the number of workers".into());
        for ((node, slot), heap) in heaps {
            let what = || format!("the heap in slot {slot}");
            self.check(Subject { node: Some(node), ..of }, "worker_heap_mb", heap, topology.worker_heap_mb, what);
        }
        let (nodes, most) = (self.assignment.nodes(t).len(), topology.isolated_nodes.map(|most| most as f64));
        self.check(of, "isolated_nodes", nodes as f64, most, || "the number of nodes".into());
        topology.rules.iter().for_each(|rule| self.rule(t, rule));
        if let Some(steady) = prediction.topologies[t].as_ref().map(|performance| &performance.steady) {
            self.check(of, "max_latency_ms", steady.latency_ms, limits.max_latency_ms, || "the latency in ms".into());
            let what = || "the time to recover in seconds".into();
            self.check(of, "max_recovery_seconds", steady.recovery_seconds, limits.max_recovery_seconds, what);
        }
    }

    fn rule(&mut self, t: usize, rule: &Rule) {
        let deployment = self.judge.deployment;
        let mut scopes: BTreeMap<_, BTreeMap<usize, usize>> = BTreeMap::new();
        for &c in &rule.components {
            for &seat in self.assignment.0[t][c].iter().flatten() {
                *scopes.entry(deployment.scope(rule.level, seat)).or_default().entry(c).or_default() += 1;
            }
        }
        let level = match rule.level {
            Level::Worker => "worker",
            Level::Node => "node",
            Level::Rack => "rack",
        };
        let (limit, value, most, what) = match rule.demand {
            Demand::Together => ("together", Some(scopes.len()), 1, format!("{level}s that hold")),
            Demand::Apart => {
                ("apart", scopes.values().map(BTreeMap::len).max(), 1, format!("components in one {level} among"))
            }
            Demand::Spread(most) => {
                let crowd = scopes.values().flat_map(BTreeMap::values).copied().max();
                ("spread", crowd, most, format!("executors in one {level} for"))
            }
        };
        let what = || {
            let names = rule.components.iter().map(|&c| format!("`{}`", deployment.topologies[t].components[c].id));
            format!("the number of {what} {}", names.collect::<Vec<_>>().join(", "))
        };
        let of = Subject { topology: Some(t), node: None };
        self.check(of, limit, value.unwrap_or(0) as f64, Some(most as f64), what);
    }

    fn tenants(&mut self) {
        let deployment = self.judge.deployment;
        let mut guests = vec![Vec::new(); deployment.nodes.len()];
        let mut pools = vec![BTreeSet::new(); deployment.owners.len()];
        for t in 0..deployment.topologies.len() {
            let nodes = self.assignment.nodes(t);
            nodes.iter().for_each(|&node| guests[node].push(t));
            if let Some((owner, _)) = deployment.pool(t) {
                pools[owner].extend(nodes);
            }
        }
        for (node, guests) in guests.iter().enumerate() {
            for &t in guests {
                let tenant = deployment.tenant(t);
                let limit = match tenant {
                    Tenant::Isolated { .. } => "isolated_nodes",
                    Tenant::Pool { .. } => "max_nodes",
                    Tenant::Everyone => continue,
                };
                let strangers = guests.iter().filter(|&&other| deployment.tenant(other) != tenant).count();
                let of = Subject { topology: Some(t), node: Some(node) };
                self.check(of, limit, strangers as f64, Some(0.0), || "the number of foreign neighbours".into());
            }
        }
        for (owner, nodes) in deployment.owners.iter().zip(pools) {
            let what = || format!("the number of nodes of the owner `{}`", owner.id);
            self.check(Subject::default(), "max_nodes", nodes.len() as f64, owner.max_nodes.map(|n| n as f64), what);
        }
    }
}
