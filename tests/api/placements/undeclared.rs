//! Loads and capacities that nobody declared. `clients/storm` makes the same comparison with Storm's real scheduler.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

fn bare_nodes(count: usize) -> Value {
    (0..count).map(|n| json!({"id": format!("n{n}")})).collect()
}

fn bare(name: &str, workers: u32, spouts: u32, bolts: u32) -> Value {
    json!({
        "name": name, "workers": workers, "ackers": workers, "shuffle": "load_aware",
        "components": [
            {"id": "in", "kind": "spout", "parallelism": spouts}, {"id": "work", "kind": "bolt", "parallelism": bolts},
        ],
        "streams": [{"from": "in", "to": "work", "grouping": "fields"}],
    })
}

fn sizes(placed: &Placement, name: &str) -> Vec<usize> {
    let mut sizes = Vec::from_iter(placed.workers(name).into_values());
    sizes.sort_unstable();
    sizes
}

fn quick(nodes: Value, topologies: impl IntoIterator<Item = Value>) -> Value {
    with(&request(nodes, topologies), json!({"effort": "low"}))
}

/// With few tuples pending, Storm would send all to the one receiver in the spout's worker, which cannot keep up.
#[test]
fn a_spread_topology_gives_up_equal_shares_that_would_funnel_its_tuples() {
    let components = json!([
        {"id": "a", "kind": "spout", "rate_per_s": 300},
        {"id": "b", "kind": "bolt", "parallelism": 2, "service_ms": 5},
    ]);
    let streams = json!([{"from": "a", "to": "b"}]);
    let topology = json!({"name": "t", "workers": 2, "ackers": 1, "components": components, "streams": streams});
    let topology = with(&topology, json!({"shuffle": "load_aware", "max_spout_pending": 50}));
    let server = Server::start();
    for objective in ["throughput", "traffic"] {
        let placed = place_soundly(&server, &aiming(objective, &request(nodes(2, 400), [topology.clone()])));
        assert_eq!(Vec::from_iter(placed.workers("t").into_values()), [2, 2]);
        assert_near(placed.figure("throughput_per_s"), 300.0);
    }
}

#[test]
fn unless_loads_and_capacities_are_both_known_a_topology_gets_its_workers() {
    let server = Server::start();
    let plain = bare("t", 8, 4, 20);
    let mut partly = plain.clone();
    partly["components"][0]["cpu"] = 5.into();
    let mut declared = partly.clone();
    declared["components"][1]["cpu"] = 5.into();
    let unknown =
        [(bare_nodes(8), &plain), (nodes(8, 800), &plain), (nodes(8, 800), &partly), (bare_nodes(8), &declared)];
    for (nodes, topology) in unknown {
        let placed = place_soundly(&server, &quick(nodes, [topology.clone()]));
        assert_eq!((sizes(&placed, "t"), placed.nodes("t").len()), (vec![4; 8], 8));
        assert_eq!((sizes(&placed, "__acker"), sizes(&placed, "work")), (vec![1; 8], vec![2, 2, 2, 2, 3, 3, 3, 3]));
    }
    assert_eq!(sizes(&place_soundly(&server, &quick(nodes(8, 800), [declared])), "t"), [32]);
}

#[test]
fn a_lost_worker_is_replaced_without_restarting_the_others() {
    let server = Server::start();
    let first = place_soundly(&server, &quick(bare_nodes(3), [bare("t", 3, 4, 68)]));
    let case = with(&quick(bare_nodes(2), [bare("t", 3, 4, 68)]), json!({"current": first["assignments"]}));
    let placed = place_soundly(&server, &case);
    assert_eq!((sizes(&placed, "t"), placed.list("moves").len(), &placed["restarts"]), (vec![25; 3], 25, &json!(0)));
    assert_eq!(placed.figure("throughput_per_s"), 1000.0);
}

#[test]
fn a_default_figure_guides_packing_but_leaves_nothing_unplaced() {
    let server = Server::start();
    let small = json!([{"id": "a", "cpu": 1600, "memory_mb": 4096}, {"id": "b", "cpu": 1600, "memory_mb": 4096}]);
    let workers = |executors| {
        let topology = chain("t", 3, &[("a", 1, 10), ("b", executors, 10)]);
        sizes(&place_soundly(&server, &quick(small.clone(), [topology])), "t")
    };
    assert_eq!((workers(39), workers(74)), (vec![8, 32], vec![25; 3]));
}

#[test]
fn what_is_declared_still_binds_a_spread_topology() {
    let server = Server::start();
    let mut topology = with(&bare("t", 4, 2, 6), json!({"rules": [{"kind": "together", "components": ["in"]}]}));
    topology["components"][1]["memory_mb"] = 1000.into();
    let cluster = |memory| json!([{"id": "a", "memory_mb": 1000}, {"id": "b", "memory_mb": memory}]);
    let placed = place_soundly(&server, &quick(cluster(5000), [topology.clone()]));
    assert_eq!((placed.workers("t").len(), placed.nodes("in").len()), (4, 1));
    assert_eq!(
        place(&server, &quick(cluster(4000), [topology]))["unplaced"][0]["missing"],
        json!({"memory_mb": 1000.0})
    );
}

#[test]
fn scarce_slots_go_round_and_workers_are_filled_when_more_appear() {
    let server = Server::start();
    let topologies = || [bare("x", 6, 2, 4), bare("y", 2, 1, 1)];
    let first = place_soundly(&server, &quick(bare_nodes(1), topologies()));
    assert_eq!(first.workers("x").len() + first.workers("y").len(), 4);

    let grown = with(&quick(bare_nodes(2), topologies()), json!({"current": first["assignments"]}));
    assert_eq!(place(&server, &grown)["changed"], false);
    let filled = place_soundly(&server, &with(&grown, json!({"fill_workers": true})));
    assert_eq!((sizes(&filled, "x"), sizes(&filled, "y")), (vec![2; 6], vec![2; 2]));
    assert_eq!(filled.list("moves").len(), 4 * 2, "only what the four new workers hold has moved");
    let again = with(&grown, json!({"current": filled["assignments"], "fill_workers": true}));
    assert_eq!(place(&server, &again)["changed"], false);
}

#[test]
fn a_topology_under_repair_gives_a_slot_to_one_that_lost_its_only_worker() {
    let topology = |name, workers, executors| json!({"name": name, "workers": workers, "components": [{"id": "a", "kind": "spout", "parallelism": executors}]});
    let current = [running("x", 0, &[("a", &["n0", "n1", "gone"])]), running("y", 1, &[("a", &["gone"])])].concat();
    let case =
        quick(json!([{"id": "n0", "slots": 1}, {"id": "n1", "slots": 1}]), [topology("x", 3, 3), topology("y", 1, 1)]);
    let placed = place_soundly(&Server::start(), &with(&case, json!({"current": current, "fill_workers": true})));
    assert_eq!((sizes(&placed, "x"), sizes(&placed, "y")), (vec![3], vec![1]));
}

#[test]
fn neither_a_rebalance_nor_a_resize_takes_workers_away() {
    let server = Server::start();
    let mut case = quick(bare_nodes(4), [bare("t", 4, 2, 6)]);
    case["current"] = place_soundly(&server, &case)["assignments"].clone();
    let rebalanced = place_soundly(&server, &with(&case, json!({"rebalance": {"min_gain": 0}})));
    assert_eq!((sizes(&rebalanced, "t"), rebalanced.nodes("t").len()), (vec![3; 4], 4));

    case["topologies"][0]["components"][1]["service_ms"] = 1.into();
    let sizing = &server.post("/v1/placements/scale", &case).ok()["sizing"][0];
    assert_eq!((&sizing["parallelism"]["work"], &sizing["workers"]), (&json!(2), &json!(4)));
}

#[test]
fn a_default_figure_does_not_cap_the_size_that_a_rate_needs() {
    let mut topology = bare("t", 2, 1, 1);
    topology["components"][1] = json!({"id": "work", "kind": "bolt", "tasks": 100, "service_ms": 70});
    let scaled = Server::start().post("/v1/placements/scale", &quick(bare_nodes(2), [topology])).ok();
    let sizing = &scaled["sizing"][0];
    assert_eq!((&sizing["parallelism"]["work"], &sizing["workers"]), (&json!(100), &json!(2)));
    assert_eq!((&sizing["obstacle"], &scaled["unplaced"]), (&Value::Null, &json!([])));
}

#[test]
fn a_spread_topology_has_no_more_traffic_than_under_the_default_scheduler() {
    let (server, mut rng) = (Server::start(), Xoshiro256PlusPlus::seed_from_u64(8));
    for _ in 0..12 {
        let mut topology = bare("t", rng.random_range(2..7), rng.random_range(1..6), rng.random_range(1..9));
        topology["streams"][0]["grouping"] = ["shuffle", "fields", "local_or_shuffle"][rng.random_range(0..3)].into();
        let case = request(bare_nodes(rng.random_range(2..5)), [topology]);
        let even = place(&server, &with(&case, json!({"strategy": "even"})));
        assert!(place_soundly(&server, &case).traffic() <= even.traffic() + 1e-3, "{case}");
    }
}
