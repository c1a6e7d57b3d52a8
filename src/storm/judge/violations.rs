//! The capacities, rules and limits that an assignment breaks.

use std::collections::{BTreeMap, BTreeSet};

use super::{Judge, Prediction};
use crate::storm::assignment::Assignment;
use crate::storm::deployment::{CPU, EPSILON, Level, MEMORY, Tenant};
use crate::storm::format::rounded;
use crate::storm::topology::{Constraint, Rule};

/// A capacity, rule or limit that the assignments break.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// The name of the request's field that sets the limit.
    pub limit: &'static str,
    pub topology: Option<String>,
    pub node: Option<String>,
    pub value: f64,
    pub allowed: f64,
    pub message: String,
}

struct Checker<'a> {
    judge: &'a Judge<'a>,
    assignment: &'a Assignment,
    found: Vec<Violation>,
}

/// The topology and the node that a violation is about.
#[derive(Clone, Copy, Default)]
struct Subject {
    topology: Option<usize>,
    node: Option<usize>,
}

impl Judge<'_> {
    pub fn violations(&self, assignment: &Assignment, prediction: &Prediction) -> Vec<Violation> {
        let mut checker = Checker { judge: self, assignment, found: Vec::new() };
        (0..self.deployment.nodes.len()).for_each(|node| checker.node(node, prediction));
        (0..self.deployment.topologies.len()).for_each(|topology| checker.topology(topology, prediction));
        checker.tenants();
        let max = self.deployment.limits.max_imbalance;
        checker.check(Subject::default(), "max_imbalance", prediction.imbalance, max, || "the imbalance".into());
        checker.found
    }
}

impl Checker<'_> {
    fn check(&mut self, of: Subject, limit: &'static str, value: f64, max: Option<f64>, what: impl Fn() -> String) {
        let Some(allowed) = max.filter(|max| value > max * (1.0 + 1e-12) + 2.0 * EPSILON) else { return };
        let deployment = self.judge.deployment;
        let topology = of.topology.map(|t| deployment.topologies[t].name.clone());
        let node = of.node.map(|n| deployment.nodes[n].id.clone());
        let named = |word: &str, name: &Option<String>| name.as_ref().map(|name| format!(" {word} `{name}`"));
        let place: String = named("of", &topology).into_iter().chain(named("on", &node)).collect();
        let message = format!("{}{place} is {}, above the limit of {}", what(), rounded(value), rounded(allowed));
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
                format!("the `{name}` in use")
            });
        }
        let utilization = node.utilization(load.used[CPU]);
        self.check(of, "max_utilization", utilization, limits.max_utilization, || "the CPU utilisation".into());
        let max = limits.max_executors_per_node.map(|max| max as f64);
        self.check(of, "max_executors_per_node", load.executors as f64, max, || "the number of executors".into());
        let bytes = load.link.busier_direction();
        self.check(of, "bandwidth_bytes_per_s", bytes, node.bandwidth_bytes_per_s, || {
            "the traffic in bytes/s, with its headers,".into()
        });
    }

    fn topology(&mut self, t: usize, prediction: &Prediction) {
        let (topology, limits) = (&self.judge.deployment.topologies[t], self.judge.deployment.limits);
        let of = Subject { topology: Some(t), node: None };
        let mut heaps: BTreeMap<_, f64> = BTreeMap::new();
        for (executor, location) in self.assignment.locations_of(t) {
            let memory = topology.components[executor.component].need(executor.index, location.variant, MEMORY);
            *heaps.entry((location.node, location.slot)).or_default() += memory;
        }
        self.check(of, "workers", heaps.len() as f64, Some(topology.workers as f64), || "the number of workers".into());
        for ((node, slot), heap) in heaps {
            let what = || format!("the heap in slot {slot}");
            self.check(Subject { node: Some(node), ..of }, "worker_heap_mb", heap, topology.worker_heap_mb, what);
        }
        let (nodes, max) = (self.assignment.nodes(t).len(), topology.isolated_nodes.map(|max| max as f64));
        self.check(of, "isolated_nodes", nodes as f64, max, || "the number of nodes".into());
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
            for &location in self.assignment.0[t][c].iter().flatten() {
                *scopes.entry(deployment.scope(rule.level, location)).or_default().entry(c).or_default() += 1;
            }
        }
        let level = match rule.level {
            Level::Worker => "worker",
            Level::Node => "node",
            Level::Rack => "rack",
        };
        let (limit, value, max, what) = match rule.constraint {
            Constraint::Together => ("together", Some(scopes.len()), 1, format!("{level}s that hold")),
            Constraint::Apart => {
                ("apart", scopes.values().map(BTreeMap::len).max(), 1, format!("components in one {level} among"))
            }
            Constraint::Spread(max) => {
                let crowd = scopes.values().flat_map(BTreeMap::values).copied().max();
                ("spread", crowd, max, format!("executors in one {level} for"))
            }
        };
        let what = || {
            let names = rule.components.iter().map(|&c| format!("`{}`", deployment.topologies[t].components[c].id));
            format!("the number of {what} {}", names.collect::<Vec<_>>().join(", "))
        };
        let of = Subject { topology: Some(t), node: None };
        self.check(of, limit, value.unwrap_or(0) as f64, Some(max as f64), what);
    }

    fn tenants(&mut self) {
        let deployment = self.judge.deployment;
        let mut topologies = vec![Vec::new(); deployment.nodes.len()];
        let mut pools = vec![BTreeSet::new(); deployment.owners.len()];
        for t in 0..deployment.topologies.len() {
            let nodes = self.assignment.nodes(t);
            nodes.iter().for_each(|&node| topologies[node].push(t));
            if let Some((owner, _)) = deployment.pool(t) {
                pools[owner].extend(nodes);
            }
        }
        for (node, topologies) in topologies.iter().enumerate() {
            for &t in topologies {
                let tenant = deployment.tenant(t);
                let limit = match tenant {
                    Tenant::Isolated { .. } => "isolated_nodes",
                    Tenant::Pool { .. } => "max_nodes",
                    Tenant::Everyone => continue,
                };
                let outsiders = topologies.iter().filter(|&&other| deployment.tenant(other) != tenant).count();
                let of = Subject { topology: Some(t), node: Some(node) };
                self.check(of, limit, outsiders as f64, Some(0.0), || {
                    "the number of outside topologies on the nodes".into()
                });
            }
        }
        for (owner, nodes) in deployment.owners.iter().zip(pools) {
            let what = || format!("the number of nodes of the owner `{}`", owner.id);
            self.check(Subject::default(), "max_nodes", nodes.len() as f64, owner.max_nodes.map(|n| n as f64), what);
        }
    }
}
