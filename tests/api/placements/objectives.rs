//! What each objective and each limit does to a placement.

use super::*;

/// Four executors that fit any one of four nodes.
fn light_load() -> Value {
    request(nodes(4, 400), [chain("t", 4, &[("a", 2, 100), ("b", 2, 100)])])
}

#[test]
fn traffic_is_cut_between_nodes_and_then_between_workers() {
    let mut topology = chain("t", 4, &["a", "b", "c", "d", "e", "f"].map(|id| (id, 1, 100)));
    topology["worker_heap_mb"] = 256.into();
    for (stream, bytes) in [10, 900, 20, 5, 800].into_iter().enumerate() {
        topology["streams"][stream]["tuple_bytes"] = bytes.into();
    }
    let placed = place_soundly(&Server::start(), &aiming("traffic", &request(nodes(2, 400), [topology])));
    assert_near(placed.traffic(), 5_000.0);
    assert_near(placed.figure("inter_worker_bytes_per_s"), 35_000.0);
}

/// With node `n` in the rack `n % racks`.
fn in_racks(racks: usize, mut case: Value) -> Value {
    for (n, node) in case["nodes"].as_array_mut().unwrap().iter_mut().enumerate() {
        node["rack"] = (n % racks).to_string().into();
    }
    case
}

fn racks_of(placed: &Placement, name: &str, racks: usize) -> BTreeSet<usize> {
    placed.hosts(name).iter().map(|id| id[1..].parse::<usize>().unwrap() % racks).collect()
}

#[test]
fn of_equal_traffic_between_nodes_the_least_crosses_racks() {
    let server = Server::start();
    let topologies = ["w", "x", "y", "z"].map(|name| chain(name, 3, &[("a", 1, 100), ("b", 1, 100), ("c", 1, 100)]));
    let placed = place_soundly(&server, &in_racks(4, request(nodes(12, 100), topologies)));
    assert_eq!(["w", "x", "y", "z"].map(|name| racks_of(&placed, name, 4).len()), [1; 4]);

    // No rack holds it all, so the lightest stream is cut: as declared, and as measured between executors.
    let mut topology = chain("t", 4, &["a", "b", "c", "d"].map(|id| (id, 1, 100)));
    topology["streams"][1]["tuple_bytes"] = 1.into();
    let case = in_racks(2, request(nodes(4, 100), [topology]));
    let flows = [("a", "b"), ("b", "c"), ("c", "d")].map(|(from, to)| {
        json!({"topology": "t", "from": from, "to": to, "from_executor": 0, "to_executor": 0, "tuples_per_s": 10})
    });
    for case in [with(&case, json!({"measured": {"flows": flows}})), case] {
        let placed = place_soundly(&server, &case);
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|id| racks_of(&placed, id, 2));
        assert_eq!((a, c), (b, d));
    }
}

#[test]
fn a_new_executor_joins_its_senders_rack_and_one_that_runs_moves_there_unless_only_traffic_counts() {
    let server = Server::start();
    let case = in_racks(3, request(nodes(6, 100), [chain("t", 2, &[("a", 1, 100), ("b", 1, 100)])]));
    let half = with(&case, json!({"current": running("t", 0, &[("a", &["n2"])])}));
    assert_eq!(place_soundly(&server, &half).hosts("t"), ["n2", "n5"]);
    let current = running("t", 0, &[("a", &["n0"]), ("b", &["n1"])]);
    let apart = with(&case, json!({"current": current, "rebalance": {}}));
    assert_eq!(place(&server, &aiming("traffic", &apart))["changed"], false);
    assert_eq!(racks_of(&place(&server, &apart), "t", 3).len(), 1);
}

#[test]
fn locality_aware_shuffles_get_a_whole_pipeline_in_each_worker() {
    let topology = chain("t", 4, &[("a", 4, 100), ("b", 4, 100), ("c", 8, 100)]);
    let case = request(nodes(4, 400), [with(&topology, json!({"shuffle": "load_aware"}))]);
    let placed = place_soundly(&Server::start(), &case);
    assert_eq!(placed.figure("inter_worker_bytes_per_s"), 0.0);
    assert_eq!(["a", "b", "c"].map(|id| placed.nodes(id).len()), [4; 3]);
}

#[test]
fn latency_puts_the_critical_path_on_the_fast_node() {
    let mut topology = chain("t", 3, &[("s", 1, 0), ("slow", 1, 100), ("quick", 1, 100)]);
    topology["components"][1]["service_ms"] = 0.8.into();
    topology["components"][2]["service_ms"] = 0.1.into();
    topology["streams"][1] = json!({"from": "s", "to": "quick", "tuple_bytes": 5000});
    let mut case = request(nodes(3, 100), [topology]);
    case["nodes"][1]["speed"] = 4.into();
    let server = Server::start();
    let placed = place_soundly(&server, &aiming("latency", &case));
    assert_eq!(placed.hosts("slow"), ["n1"]);
    // With the spout beside `quick`: a hop, then M/M/1 at a utilisation of 0.2. Beside `slow`: a hop, then one of 0.1.
    assert_near(placed.figure("latency_ms"), 0.6 + 0.1 / 0.9);
    assert!(place(&server, &aiming("traffic", &case)).figure("latency_ms") > placed.figure("latency_ms"));
}

#[test]
fn latency_follows_racks_and_links() {
    let server = Server::start();
    let mut case = aiming("latency", &request(nodes(4, 100), [chain("t", 2, &[("a", 1, 100), ("b", 1, 100)])]));
    for (node, rack) in ["r0", "r1", "r2", "r1"].into_iter().enumerate() {
        case["nodes"][node]["rack"] = rack.into();
    }
    assert_eq!(place(&server, &case).nodes("t"), ["n1", "n3"].into());
    case["network"] = json!({"links": [{"from": "n2", "to": "n0", "latency_ms": 0.25}]});
    let placed = place(&server, &case);
    assert_eq!((placed.nodes("t"), placed.figure("latency_ms")), (["n0", "n2"].into(), 0.25));
}

#[test]
fn nodes_packs_as_tightly_as_the_limits_allow() {
    let server = Server::start();
    let topologies = ["x", "y", "z"].map(|name| chain(name, 4, &[("a", 1, 130), ("b", 1, 130)]));
    let case = request(nodes(6, 400), topologies);
    assert_eq!(place(&server, &case).figure("nodes_used"), 3.0);
    let used =
        |limits| place_soundly(&server, &with(&aiming("nodes", &case), json!({"limits": limits}))).figure("nodes_used");
    assert_eq!(used(json!({})), 2.0);
    assert_eq!(used(json!({"max_executors_per_node": 2})), 3.0);
    assert_eq!(used(json!({"max_utilization": 0.5})), 6.0);
}

#[test]
fn energy_takes_the_frugal_node_unless_it_is_too_slow() {
    let server = Server::start();
    let mut case = aiming("energy", &light_load());
    case["nodes"][2] = with(&case["nodes"][2], json!({"idle_watts": 20, "peak_watts": 60, "speed": 0.5}));
    case["topologies"][0]["components"][1]["service_ms"] = 0.5.into();
    let placed = place_soundly(&server, &case);
    assert_eq!((placed.nodes("t"), placed.figure("watts")), (["n2"].into(), 60.0));
    let hurried = place_soundly(&server, &with(&case, json!({"limits": {"max_latency_ms": 1}})));
    assert_eq!(hurried.figure("watts"), 200.0);
}

#[test]
fn balance_evens_out_unequal_nodes() {
    let unequal = json!([{"id": "a", "cpu": 200}, {"id": "b", "cpu": 400}, {"id": "c", "cpu": 600}]);
    let case = aiming("balance", &request(unequal, [chain("t", 3, &[("s", 4, 50), ("x", 4, 100)])]));
    let placed = place_soundly(&Server::start(), &case);
    assert_eq!((placed.figure("imbalance"), placed.figure("max_utilization")), (0.0, 0.5));
}

#[test]
fn max_imbalance_spreads_only_as_far_as_it_must() {
    let placed = place_soundly(&Server::start(), &with(&light_load(), json!({"limits": {"max_imbalance": 0.25}})));
    assert_eq!((placed.figure("nodes_used"), placed.traffic()), (2.0, 50_000.0));
}

#[test]
fn recovery_puts_the_critical_path_on_nodes_that_come_back_soon_within_the_deadline() {
    let server = Server::start();
    let mut case = aiming("recovery", &light_load());
    for node in [1, 3] {
        case["nodes"][node] = with(&case["nodes"][node], json!({"recovery_seconds": 5, "cpu": 200}));
    }
    let placed = place_soundly(&server, &case);
    assert_eq!((placed.nodes("t"), placed.figure("recovery_seconds")), (["n1", "n3"].into(), 5.0));
    let hurried = place_soundly(&server, &with(&case, json!({"limits": {"max_latency_ms": 0.1}})));
    assert_eq!(hurried.figure("recovery_seconds"), 30.0);
}

#[test]
fn max_recovery_seconds_costs_nodes() {
    let mut case = with(&aiming("nodes", &light_load()), json!({"limits": {"max_recovery_seconds": 10}}));
    for node in [1, 3] {
        case["nodes"][node] = with(&case["nodes"][node], json!({"recovery_seconds": 5, "cpu": 200}));
    }
    assert_eq!(place_soundly(&Server::start(), &case).nodes("t"), ["n1", "n3"].into());
}

#[test]
fn a_thin_link_is_avoided() {
    let mut case = request(nodes(3, 100), [chain("t", 2, &[("a", 1, 100), ("b", 1, 100)])]);
    case["nodes"][0]["bandwidth_bytes_per_s"] = "10k".into();
    assert_eq!(place_soundly(&Server::start(), &case).nodes("t"), ["n1", "n2"].into());
}

#[test]
fn no_objective_overloads_an_executor_that_could_keep_up() {
    let mut case = light_load();
    case["topologies"][0]["components"][1]["service_ms"] = 3.into();
    case["nodes"][3] = with(&case["nodes"][3], json!({"speed": 2, "cpu": 200}));
    let placed = place_soundly(&Server::start(), &case);
    assert_eq!((placed.hosts("b"), placed.figure("throughput_per_s")), (vec!["n3", "n3"], 1000.0));
}

#[test]
fn a_limit_that_cannot_be_kept_is_reported() {
    let mut case = with(&light_load(), json!({"limits": {"max_latency_ms": 0.5}}));
    case["topologies"][0]["components"][1]["service_ms"] = 1.into();
    let placed = place(&Server::start(), &case);
    let violation = &placed["violations"][0];
    assert_eq!(violation["message"], "the latency in ms of `t` is 2, above the limit of 0.5");
    assert_eq!((&violation["limit"], placed.hosts("t").len()), (&json!("max_latency_ms"), 4));
}
