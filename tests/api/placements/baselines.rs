//! The named schedulers, on cases worked by hand from their rules. `clients/storm` compares Storm's with its classes.

use super::*;

fn by(strategy: &str, request: &Value) -> Value {
    with(request, json!({"strategy": strategy}))
}

#[test]
fn even_deals_executors_in_task_order_over_interleaved_slots() {
    let nodes = json!([{"id": "a", "slots": 1}, {"id": "c", "slots": 2}, {"id": "b", "slots": 2, "cpu": 400}]);
    let topology = with(&chain("t", 4, &[("words", 2, 400), ("Count", 3, 10)]), json!({"ackers": 1}));
    let placed = place(&Server::start(), &by("even", &request(nodes, [topology])));
    assert_eq!(placed.seats("Count"), ["b:0", "c:0", "a:0"]);
    assert_eq!(placed.seats("__acker"), ["b:1"]);
    assert_eq!(placed.seats("words"), ["b:0", "c:0"]);
    assert_eq!(placed.broken(), ["cpu"].into());
}

#[test]
fn even_repairs_with_a_new_worker_or_else_spreads_again() {
    let server = Server::start();
    let current = running("t", 0, &[("a", &["n0", "n1", "gone"]), ("b", &["n0", "n1", "gone"])]);
    let mut case =
        with(&request(nodes(2, 400), [chain("t", 3, &[("a", 3, 10), ("b", 3, 10)])]), json!({"current": current}));
    assert_eq!(place(&server, &by("even", &case)).seats("a"), ["n0:0", "n1:0", "n0:1"]);
    case["nodes"] = json!([{"id": "n0", "slots": 1}, {"id": "n1", "slots": 1}]);
    assert_eq!(place(&server, &by("even", &case)).seats("t"), ["n0:0", "n1:0", "n0:0", "n1:0", "n0:0", "n1:0"]);
}

#[test]
fn isolation_gives_machines_first_and_stops_the_rest_if_it_cannot() {
    let server = Server::start();
    let isolated = with(&chain("vip", 3, &[("a", 6, 10)]), json!({"isolated_nodes": 2}));
    let mut case = by("isolation", &request(nodes(3, 400), [chain("other", 2, &[("b", 2, 10)]), isolated]));
    let placed = place_soundly(&server, &case);
    assert_eq!(Vec::from_iter(placed.workers("vip").into_keys()), ["n0:0", "n0:1", "n1:0"]);
    assert_eq!(placed.seats("other"), ["n2:0", "n2:1"]);

    case["nodes"] = nodes(1, 400);
    case["current"] = running("other", 0, &[("b", &["n0", "n0"])]).into();
    let placed = place(&server, &case);
    assert_eq!((&placed["evicted"], &placed["assignments"]), (&json!(["other"]), &json!([])));
    assert_eq!(placed["unplaced"][0]["missing"], json!({"nodes": 1.0}));
}

#[test]
fn multitenant_serves_pools_first_and_caps_them() {
    let owned = |name, workers| with(&chain(name, workers, &[("a", 8, 10)]), json!({"owner": "ann"}));
    let case = request(nodes(4, 400), [chain("common", 5, &[("a", 5, 10)]), owned("first", 6), owned("second", 1)]);
    let placed =
        place(&Server::start(), &by("multitenant", &with(&case, json!({"owners": [{"id": "ann", "max_nodes": 2}]}))));
    assert_eq!(placed.seats("first")[..6], ["n0:0", "n1:0", "n0:1", "n1:1", "n0:2", "n1:2"]);
    assert_eq!(placed.seats("common"), ["n2:0", "n2:1", "n2:2", "n2:3", "n3:0"]);
    assert_eq!(placed["unplaced"][0]["topology"], "second");
    assert_eq!(placed["unplaced"][0]["missing"], json!({"max_nodes": 1.0}));
}

#[test]
fn resource_aware_packs_neighbours_on_the_richest_node_and_ignores_workers() {
    let nodes = json!([{"id": "small", "cpu": 200}, {"id": "large", "cpu": 400}]);
    let topology = with(&chain("t", 1, &[("a", 3, 100), ("b", 3, 100)]), json!({"worker_heap_mb": 256}));
    let placed = place(&Server::start(), &by("resource_aware", &request(nodes, [topology])));
    assert_eq!(placed.seats("a"), ["large:0", "large:1", "small:0"]);
    assert_eq!(placed.seats("b"), placed.seats("a"));
    assert_eq!(placed.broken(), ["workers"].into());
}

#[test]
fn resource_aware_backtracks_and_evicts_from_the_end_of_its_order() {
    let server = Server::start();
    let uneven = json!([{"id": "n0", "cpu": 100}, {"id": "n1", "cpu": 60}]);
    let placed =
        place(&server, &by("resource_aware", &request(uneven, [chain("t", 2, &[("a", 1, 60), ("b", 1, 100)])])));
    assert_eq!(placed.hosts("t"), ["n1", "n0"]);

    let ranked = |name, priority| with(&chain(name, 1, &[("a", 1, 100)]), json!({"priority": priority}));
    let current = [running("mid", 0, &[("a", &["n0"])]), running("low", 0, &[("a", &["n1"])])].concat();
    let case = request(nodes(2, 100), [ranked("low", 29), ranked("mid", 10), ranked("high", 0)]);
    let placed = place(&server, &by("resource_aware", &with(&case, json!({"current": current, "evict": true}))));
    assert_eq!((&placed["evicted"], placed.hosts("high")), (&json!(["low"]), vec!["n1"]));
}

#[test]
fn r_storm_stays_near_the_first_node_and_overcommits_only_cpu() {
    let server = Server::start();
    let node = |id, rack, cpu| json!({"id": id, "rack": rack, "cpu": cpu});
    let racks = json!([node("far", "r1", 200), node("near", "r2", 200), node("rich", "r2", 400)]);
    let placed =
        place_soundly(&server, &by("r_storm", &request(racks, [chain("t", 3, &[("a", 3, 100), ("b", 3, 100)])])));
    assert_eq!(placed.hosts("a"), ["rich", "rich", "near"]);
    assert_eq!(placed.hosts("b"), placed.hosts("a"));

    let mut crowded = by("r_storm", &request(nodes(1, 100), [chain("t", 1, &[("a", 2, 100)])]));
    assert_eq!(place(&server, &crowded).broken(), ["cpu"].into());
    crowded["nodes"][0]["memory_mb"] = 200.into();
    assert_eq!(place(&server, &crowded)["unplaced"][0]["missing"]["memory_mb"], 56.0);
}

#[test]
fn slot_aware_takes_the_node_with_most_free_slots() {
    let case = request(json!([{"id": "a", "slots": 2}, {"id": "b", "slots": 5}]), [chain("t", 4, &[("s", 4, 10)])]);
    let server = Server::start();
    assert_eq!(place(&server, &by("slot_aware", &case)).hosts("t"), ["b", "b", "b", "a"]);
    assert_eq!(place(&server, &by("even", &case)).hosts("t"), ["b", "a", "b", "a"]);
}

#[test]
fn stream_order_keeps_pipelines_whole() {
    let mut topology = chain("t", 2, &[("a", 1, 10), ("b", 1, 10), ("c", 1, 10), ("d", 1, 10)]);
    topology["components"][2]["kind"] = "spout".into();
    topology["streams"] = json!([{"from": "a", "to": "b"}, {"from": "c", "to": "d"}]);
    let (server, case) = (Server::start(), request(nodes(2, 400), [topology]));
    assert_eq!(place(&server, &by("stream_order", &case)).hosts("t"), ["n0", "n0", "n1", "n1"]);
    assert_eq!(place(&server, &by("even", &case)).traffic(), 200_000.0);
}

#[test]
fn heaviest_pairs_joins_the_busiest_pair_on_the_most_capable_node() {
    let mut topology = chain("t", 3, &[("a", 1, 100), ("b", 1, 100), ("c", 1, 100)]);
    topology["components"][1]["selectivity"] = 10.into();
    let mut case = by("heaviest_pairs", &request(nodes(3, 200), [topology]));
    case["nodes"][2]["speed"] = 2.into();
    assert_eq!(place_soundly(&Server::start(), &case).hosts("t"), ["n0", "n2", "n2"]);
}

#[test]
fn partition_cuts_the_light_streams_between_nodes_and_then_between_workers() {
    let ids = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let mut topology = with(&chain("t", 4, &ids.map(|id| (id, 1, 100))), json!({"worker_heap_mb": 256}));
    for (stream, bytes) in [900, 50, 800, 1, 700, 40, 600].into_iter().enumerate() {
        topology["streams"][stream]["tuple_bytes"] = bytes.into();
    }
    let placed = place_soundly(&Server::start(), &by("partition", &request(nodes(2, 400), [topology])));
    assert_near(placed.traffic(), 1_000.0);
    assert_near(placed.figure("inter_worker_bytes_per_s"), 91_000.0);
}

#[test]
fn a_baseline_rebalances_from_scratch_if_the_budget_allows() {
    let server = Server::start();
    let case = with(
        &request(nodes(2, 400), [chain("t", 2, &[("a", 4, 50)])]),
        json!({"strategy": "even", "objective": "balance", "current": running("t", 0, &[("a", &["n0"; 4])])}),
    );
    assert_eq!(place(&server, &case)["changed"], false);
    assert_eq!(place(&server, &with(&case, json!({"rebalance": {}}))).hosts("a"), ["n0", "n1", "n0", "n1"]);
    let refused = place(&server, &with(&case, json!({"rebalance": {"max_moves": 1}})));
    assert_eq!(refused["changed"], false);
    refused.assert_reason("`max_moves` of 2");
}
