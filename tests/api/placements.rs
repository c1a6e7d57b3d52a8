//! Placing Storm topologies.

mod baselines;
mod constraints;
mod measurements;
mod objectives;
mod predictions;
mod properties;
mod refusals;
mod replanning;
mod undeclared;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::harness::{Server, project_file};

const BASELINES: [&str; 9] = [
    "even",
    "isolation",
    "multitenant",
    "resource_aware",
    "r_storm",
    "slot_aware",
    "stream_order",
    "heaviest_pairs",
    "partition",
];

/// Equal nodes `n0`, `n1`, ... with four slots and memory to spare.
fn nodes(count: usize, cpu: u32) -> Value {
    (0..count).map(|n| json!({"id": format!("n{n}"), "slots": 4, "cpu": cpu, "memory_mb": 65536})).collect()
}

/// A spout of 1,000 tuples a second and a line of bolts, each as its id, parallelism and CPU. A tuple has 100 bytes.
fn chain(name: &str, workers: u32, components: &[(&str, u32, u32)]) -> Value {
    let bodies = components.iter().enumerate().map(|(at, (id, parallelism, cpu))| {
        json!({"id": id, "kind": if at == 0 { "spout" } else { "bolt" }, "parallelism": parallelism, "cpu": cpu})
    });
    let streams = components.windows(2).map(|pair| json!({"from": pair[0].0, "to": pair[1].0}));
    json!({"name": name, "workers": workers, "components": Vec::from_iter(bodies), "streams": Vec::from_iter(streams)})
}

fn request(nodes: Value, topologies: impl IntoIterator<Item = Value>) -> Value {
    json!({"nodes": nodes, "topologies": Vec::from_iter(topologies)})
}

/// With these fields added or replaced.
fn with(base: &Value, fields: Value) -> Value {
    let mut changed = base.clone();
    changed.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    changed
}

fn aiming(objective: &str, request: &Value) -> Value {
    with(request, json!({"objective": objective}))
}

/// Assignments of one topology: for each component, the node of each executor. All are in the same slot.
fn running(topology: &str, slot: u32, components: &[(&str, &[&str])]) -> Vec<Value> {
    let of_component = |&(component, nodes): &(&str, &[&str])| {
        let seat = |(executor, node)| json!({"topology": topology, "component": component, "executor": executor, "node": node, "slot": slot});
        nodes.iter().enumerate().map(seat).collect::<Vec<_>>()
    };
    components.iter().flat_map(of_component).collect()
}

struct Placement(Value);

#[track_caller]
fn place(server: &Server, request: &Value) -> Placement {
    Placement(server.post("/v1/placements", request).ok())
}

/// A placement of all topologies that breaks nothing.
#[track_caller]
fn place_soundly(server: &Server, request: &Value) -> Placement {
    let placement = place(server, request);
    assert_eq!((&placement["unplaced"], &placement["violations"]), (&json!([]), &json!([])));
    placement
}

impl std::ops::Index<&str> for Placement {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.0[field]
    }
}

impl Placement {
    fn list(&self, field: &str) -> &[Value] {
        self[field].as_array().unwrap()
    }

    /// The assignments whose topology or component has this name.
    fn of(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.list("assignments").iter().filter(move |seat| seat["topology"] == name || seat["component"] == name)
    }

    /// The node of each executor.
    fn hosts(&self, name: &str) -> Vec<&str> {
        self.of(name).map(|seat| seat["node"].as_str().unwrap()).collect()
    }

    fn nodes(&self, name: &str) -> BTreeSet<&str> {
        self.hosts(name).into_iter().collect()
    }

    /// The worker of each executor, such as `n0:1`.
    fn seats(&self, name: &str) -> Vec<String> {
        self.of(name).map(|seat| format!("{}:{}", seat["node"].as_str().unwrap(), seat["slot"])).collect()
    }

    /// The executors in each worker.
    fn workers(&self, name: &str) -> BTreeMap<String, usize> {
        let mut workers = BTreeMap::new();
        self.seats(name).into_iter().for_each(|seat| *workers.entry(seat).or_default() += 1);
        workers
    }

    /// A figure of `predicted`, or of its first topology.
    #[track_caller]
    fn figure(&self, name: &str) -> f64 {
        self["predicted"][name].as_f64().or(self["predicted"]["topologies"][0][name].as_f64()).unwrap()
    }

    fn traffic(&self) -> f64 {
        self.figure("inter_node_bytes_per_s")
    }

    fn broken(&self) -> BTreeSet<&str> {
        self.list("violations").iter().map(|violation| violation["limit"].as_str().unwrap()).collect()
    }

    #[track_caller]
    fn assert_reason(&self, words: &str) {
        assert!(self["reason"].as_str().unwrap().contains(words), "{}", self["reason"]);
    }
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!((value - expected).abs() <= 1e-6 * expected.abs().max(1.0), "{value} is not {expected}");
}

#[test]
fn the_example_is_placed_with_its_gpu_in_use() {
    let example = std::fs::read(project_file("examples/storm-clicks.json")).unwrap();
    let example = with(&serde_json::from_slice(&example).unwrap(), json!({"effort": "low"}));
    assert!(place_soundly(&Server::start(), &example).of("score").any(|seat| seat["variant"] == "gpu"));
}
