//! Random requests, against brute force and an independent account of capacity and traffic.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

use super::*;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn any<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}

/// A tree of components, each fed by an earlier one.
fn topology(rng: &mut Rng, name: &str, components: usize, widest: u32) -> Value {
    let ids = &["a", "b", "c", "d", "e"][..components];
    let sized: Vec<_> =
        ids.iter().map(|&id| (id, rng.random_range(1..=widest), any(rng, &[20, 50, 70, 100]))).collect();
    let mut topology = chain(name, rng.random_range(2..=4), &sized);
    for (at, stream) in topology["streams"].as_array_mut().unwrap().iter_mut().enumerate() {
        let grouping = any(rng, &["shuffle", "fields", "all", "global"]);
        *stream = with(
            stream,
            json!({"from": any(rng, &ids[..=at]), "grouping": grouping, "tuple_bytes": rng.random_range(1..500)}),
        );
    }
    topology
}

/// Traffic, nodes, imbalance and the busiest link with each executor on the node of this index; None if that breaks a limit.
fn account(case: &Value, hosts: &[usize]) -> Option<[f64; 4]> {
    let (topology, nodes) = (&case["topologies"][0], items(&case["nodes"]));
    let (mut cpu, mut unread, mut placed) = (vec![0.0; nodes.len()], hosts, BTreeMap::new());
    for component in items(&topology["components"]) {
        let own = unread.split_off(..number(&component["parallelism"]) as usize).unwrap();
        own.iter().for_each(|&node| cpu[node] += number(&component["cpu"]));
        placed.insert(component["id"].as_str().unwrap(), own);
    }
    let (mut traffic, mut emitted) = (0.0, BTreeMap::from([("a", 1000.0)]));
    let mut links = vec![[0.0; 2]; nodes.len()];
    for stream in items(&topology["streams"]) {
        let (from, to) = (stream["from"].as_str().unwrap(), stream["to"].as_str().unwrap());
        let receivers = if stream["grouping"] == "global" { &placed[to][..1] } else { placed[to] };
        let tuples = emitted[from] * if stream["grouping"] == "all" { receivers.len() as f64 } else { 1.0 };
        let (of_pair, bytes) = (tuples / (placed[from].len() * receivers.len()) as f64, number(&stream["tuple_bytes"]));
        for &sender in placed[from] {
            for &receiver in receivers.iter().filter(|&&node| node != sender) {
                traffic += of_pair * bytes;
                links[sender][0] += of_pair * (bytes + 30.0) * 1.07;
                links[receiver][1] += of_pair * (bytes + 30.0) * 1.07;
            }
        }
        emitted.insert(to, tuples);
    }
    let loads: Vec<f64> = cpu.iter().zip(nodes).map(|(cpu, node)| cpu / number(&node["cpu"])).collect();
    let (used, mean) =
        (cpu.iter().filter(|&&cpu| cpu > 0.0).count() as f64, loads.iter().sum::<f64>() / loads.len() as f64);
    let imbalance = loads.iter().map(|load| (load - mean).abs()).fold(0.0, f64::max);
    (loads.iter().all(|&load| load <= 1.0) && used <= number(&topology["workers"])).then_some([
        traffic,
        used,
        imbalance,
        links.into_iter().flatten().fold(0.0, f64::max),
    ])
}

#[test]
fn small_cases_are_placed_as_well_as_brute_force_can() {
    let (server, mut rng, mut feasible) = (Server::start(), Rng::seed_from_u64(8), 0);
    for _ in 0..12 {
        let nodes = (0..3).map(|n| json!({"id": n.to_string(), "cpu": any(&mut rng, &[120, 180, 250])})).collect();
        let case = with(&request(nodes, [topology(&mut rng, "t", 4, 2)]), json!({"effort": "low"}));
        let executors =
            items(&case["topologies"][0]["components"]).iter().map(|c| number(&c["parallelism"]) as u32).sum();
        let hosts = |code: usize| Vec::from_iter((0..executors).map(|e| code / 3_usize.pow(e) % 3));
        let all: Vec<_> = (0..3_usize.pow(executors)).filter_map(|code| account(&case, &hosts(code))).collect();
        feasible += usize::from(!all.is_empty());
        let objectives = [("traffic", "inter_node_bytes_per_s"), ("nodes", "nodes_used"), ("balance", "imbalance")];
        for (at, (objective, figure)) in objectives.into_iter().enumerate() {
            let placed = place(&server, &with(&case, json!({"objective": objective})));
            assert_eq!(placed.list("unplaced").len(), usize::from(all.is_empty()), "{case}");
            let Some(best) = all.iter().map(|figures| figures[at]).reduce(f64::min) else { continue };
            let hosts: Vec<usize> = placed.hosts("t").iter().map(|id| id.parse().unwrap()).collect();
            assert_near(account(&case, &hosts).unwrap()[at], best);
            assert_near(placed.figure(figure), best);
        }
    }
    assert!((4..12).contains(&feasible), "{feasible}");
}

#[test]
fn the_default_objective_reaches_the_highest_throughput_that_brute_force_finds() {
    const BANDWIDTH: f64 = 1000.0;
    let (server, mut rng, mut beats_packing) = (Server::start(), Rng::seed_from_u64(8), 0);
    for _ in 0..8 {
        let node = |n: u32| json!({"id": n.to_string(), "cpu": 200, "bandwidth_bytes_per_s": BANDWIDTH});
        let case = request((0..3).map(node).collect(), [topology(&mut rng, "t", 4, 2)]);
        let executors =
            items(&case["topologies"][0]["components"]).iter().map(|c| number(&c["parallelism"]) as u32).sum();
        let hosts = |code: usize| Vec::from_iter((0..executors).map(|e| code / 3_usize.pow(e) % 3));
        let busiest_links = (0..3_usize.pow(executors)).filter_map(|code| Some(account(&case, &hosts(code))?[3]));
        let Some(least) = busiest_links.reduce(f64::min) else { continue };
        let best = 1000.0 * (BANDWIDTH / least).min(1.0);
        assert_near(place(&server, &case).figure("throughput_per_s"), best);
        let packed = place(&server, &with(&case, json!({"objective": "nodes", "effort": "low"})));
        beats_packing += usize::from(packed.figure("throughput_per_s") < 0.99 * best);
    }
    assert!(beats_packing > 0);
}

/// Three topologies with some of every constraint, on six nodes in two racks.
fn constrained(rng: &mut Rng) -> Value {
    let topologies = ["x", "y", "z"].map(|name| {
        let (kind, level) = (any(rng, &["together", "apart", "spread"]), any(rng, &["worker", "node", "rack"]));
        let options = [
            json!({"rules": [{"kind": kind, "components": ["b", "c"], "level": level}]}),
            json!({"ackers": 2, "shuffle": "load_aware"}),
            json!({"worker_heap_mb": 512}),
            json!({"owner": "ann"}),
            json!({"isolated_nodes": 2}),
        ];
        let plain = topology(rng, name, 3, 3);
        options.into_iter().filter(|_| rng.random_bool(0.3)).fold(plain, |topology, fields| with(&topology, fields))
    });
    let mut case = request(nodes(6, 500), topologies);
    (0..6).for_each(|node| case["nodes"][node]["rack"] = (node % 2).to_string().into());
    let objective = any(rng, &["throughput", "traffic", "latency", "nodes", "energy", "balance", "recovery"]);
    let limits = json!({"max_utilization": 0.9, "max_executors_per_node": 7});
    with(
        &case,
        json!({"objective": objective, "limits": limits, "owners": [{"id": "ann", "max_nodes": 3}], "effort": "low"}),
    )
}

#[test]
fn the_search_breaks_nothing_repeats_itself_and_keeps_its_budgets() {
    let (server, mut rng, mut moved) = (Server::start(), Rng::seed_from_u64(8), 0);
    for _ in 0..8 {
        let case = constrained(&mut rng);
        let placed = place(&server, &case);
        assert_eq!(placed["violations"], json!([]), "{case}");
        assert_eq!(place(&server, &case).0, placed.0);

        let start = place(&server, &with(&case, json!({"strategy": any(&mut rng, &BASELINES)})));
        let rebalance = json!({"max_moves": 4, "max_restarts": 3});
        let next = place(&server, &with(&case, json!({"current": start["assignments"], "rebalance": rebalance})));
        assert!(next.list("moves").len() <= 4 && number(&next["restarts"]) <= 3.0, "{case}");
        moved += next.list("moves").len();
    }
    assert!(moved > 8);
}

#[test]
fn the_search_is_behind_no_baseline_that_keeps_the_limits() {
    let (server, mut rng, mut compared) = (Server::start(), Rng::seed_from_u64(8), 0);
    for _ in 0..3 {
        let topology = with(&topology(&mut rng, "t", 4, 3), json!({"shuffle": "load_aware", "workers": 4}));
        let case = request(nodes(4, 300), [topology]);
        let traffic = place_soundly(&server, &aiming("traffic", &case)).traffic();
        let others = BASELINES.map(|strategy| place(&server, &with(&case, json!({"strategy": strategy}))));
        for other in others.iter().filter(|other| other.broken().is_empty() && other.list("unplaced").is_empty()) {
            assert!(traffic <= other.traffic() + 1e-3, "{case}");
            compared += 1;
        }
    }
    assert!(compared >= 9);
}
