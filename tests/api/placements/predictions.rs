//! The judge's figures for given assignments, against sums done by hand.

use super::*;

/// `a` has one executor on each of two nodes. `b` has two beside the first, and two on a third node.
fn judged(server: &Server, change: impl FnOnce(&mut Value)) -> Placement {
    let current = running("t", 0, &[("a", &["n0", "n1"]), ("b", &["n0", "n0", "n2", "n2"])]);
    let mut case =
        with(&request(nodes(3, 400), [chain("t", 9, &[("a", 2, 50), ("b", 4, 50)])]), json!({"current": current}));
    change(&mut case);
    let placed = place(server, &case);
    assert_eq!((&placed["changed"], &placed["predicted"]), (&json!(false), &placed["before"]));
    placed
}

#[test]
fn every_grouping_routes_its_own_way() {
    let server = Server::start();
    let crossing_shares = [
        ("shuffle", 0.75),
        ("local_or_shuffle", 0.5),
        ("fields", 0.6),
        ("direct", 0.6),
        ("partial_key", 0.675),
        ("all", 3.0),
        ("global", 0.5),
    ];
    for (grouping, share) in crossing_shares {
        let placed = judged(&server, |case| {
            case["topologies"][0]["streams"][0]["grouping"] = grouping.into();
            case["topologies"][0]["components"][1]["task_shares"] = json!([7, 1, 1, 1]);
        });
        assert_near(placed.traffic(), share * 100_000.0);
        let links = placed["predicted"]["links"].as_array().unwrap().iter();
        assert_near(links.map(|link| link["bytes_per_s"].as_f64().unwrap()).sum(), placed.traffic());
    }
}

#[test]
fn a_load_aware_shuffle_widens_when_the_near_receivers_cannot_carry_it() {
    let server = Server::start();
    let at = |service_ms: f64| {
        judged(&server, |case| {
            case["topologies"][0]["shuffle"] = "load_aware".into();
            case["topologies"][0]["components"][1]["service_ms"] = service_ms.into();
            case["topologies"][0]["components"][0]["task_shares"] = json!([1, 0]);
        })
    };
    assert_eq!(at(1.0).traffic(), 0.0);
    assert_near(at(3.0).traffic(), 50_000.0);
    assert_eq!(at(3.0).figure("throughput_per_s"), 1000.0);
}

#[test]
fn acks_and_second_workers_add_traffic() {
    let placed = judged(&Server::start(), |case| {
        case["topologies"][0]["ackers"] = 1.into();
        case["current"].as_array_mut().unwrap().extend(running("t", 1, &[("__acker", &["n0"])]));
    });
    // Each tuple is reported by its spout and by its bolt, half of which share the acker's node.
    assert_near(placed.traffic(), 75_000.0 + 24_000.0);
    assert_near(placed.figure("inter_worker_bytes_per_s"), 75_000.0 + 48_000.0);
    assert_eq!(placed["predicted"]["topologies"][0]["critical_path"], json!(["a", "b"]));
}

#[test]
fn latency_is_queueing_and_service_and_network() {
    let placed = judged(&Server::start(), |case| {
        case["topologies"][0]["components"][1]["service_ms"] = 2.into();
        case["nodes"][2]["rack"] = "other".into();
        case["network"] = json!({"worker_ms": 1, "node_ms": 2, "rack_ms": 10});
    });
    assert_near(placed.figure("latency_ms"), 2.0 / (1.0 - 0.5) + 0.25 * 3.0 + 0.5 * 13.0);
    assert_near(placed.figure("watts"), 137.5 + 112.5 + 125.0);
    assert_near(placed.figure("imbalance"), 0.125);
}

#[test]
fn the_tightest_executor_cpu_or_link_sets_the_throughput() {
    let server = Server::start();
    let slow = judged(&server, |case| case["topologies"][0]["components"][1]["service_ms"] = 8.into());
    assert_eq!(
        (slow.figure("throughput_per_s"), &slow["predicted"]["topologies"][0]["bottleneck"]),
        (500.0, &json!("b"))
    );
    // On a link, a tuple of 100 bytes takes 30 more, and TCP adds 7%.
    for (field, value) in [("cpu", 25.0), ("bandwidth_bytes_per_s", 125.0 * 130.0 * 1.07)] {
        let placed = judged(&server, |case| case["nodes"][2][field] = value.into());
        assert_near(placed.figure("throughput_per_s"), 250.0);
        assert_eq!(
            (placed.broken(), &placed["predicted"]["topologies"][0]["bottleneck_node"]),
            ([field].into(), &json!("n2"))
        );
    }
}

/// The spout's one local receiver handles 500 tuples a second, and the other node has three more.
#[test]
fn a_load_aware_shuffle_widens_only_if_a_queue_can_fill_and_the_link_carries_more() {
    let server = Server::start();
    let throughput = |fields: Value, bandwidth: f64| {
        let mut topology = chain("t", 2, &[("a", 1, 10), ("b", 4, 10)]);
        topology["components"][1]["service_ms"] = 2.into();
        topology["streams"][0]["tuple_bytes"] = 10_000.into();
        let topology = with(&with(&topology, json!({"shuffle": "load_aware", "ackers": 1})), fields);
        let current = running("t", 0, &[("a", &["n0"]), ("b", &["n0", "n1", "n1", "n1"]), ("__acker", &["n0"])]);
        let mut case = with(&request(nodes(2, 400), [topology]), json!({"current": current}));
        case["nodes"][0]["bandwidth_bytes_per_s"] = bandwidth.into();
        place(&server, &case).figure("throughput_per_s")
    };
    assert_near(throughput(json!({}), 1e9), 1000.0);
    assert_near(throughput(json!({"max_spout_pending": 30_000}), 1e9), 1000.0);
    assert_near(throughput(json!({"max_spout_pending": 1000}), 1e9), 500.0);
    assert_near(throughput(json!({"max_spout_pending": 1000, "queue_tuples": 1024}), 1e9), 1000.0);
    assert_near(throughput(json!({}), 1e6), 500.0);
}

#[test]
fn a_cycle_settles_at_its_geometric_sum() {
    let server = Server::start();
    let mut topology = chain("t", 3, &[("a", 1, 100), ("b", 1, 100), ("c", 1, 100)]);
    topology["streams"].as_array_mut().unwrap().push(json!({"from": "c", "to": "b"}));
    let mut case = request(nodes(3, 100), [topology]);
    for strategy in BASELINES {
        assert_eq!(place(&server, &with(&case, json!({"strategy": strategy}))).hosts("t").len(), 3);
    }
    case["topologies"][0]["components"][2]["selectivity"] = 0.5.into();
    assert_near(place(&server, &case).traffic(), 100.0 * (1000.0 + 2000.0 + 1000.0));
    case["topologies"][0]["components"][2]["selectivity"] = 1.into();
    assert_eq!(server.post("/v1/placements", &case).problem(422, "diverging_rates")["pointer"], "/topologies/0");
}
