//! Resources, rules, isolation, pools and priorities; and what is said when they cannot be met.

use super::*;

fn ruled(topology: &Value, rules: Value) -> Value {
    with(topology, json!({"rules": rules}))
}

#[test]
fn named_resources_draw_executors_to_the_nodes_that_have_them() {
    let mut case = request(nodes(3, 400), [chain("t", 3, &[("a", 1, 10), ("b", 3, 10)])]);
    case["topologies"][0]["components"][1]["resources"] = json!({"gpu": 1});
    case["nodes"][1]["resources"] = json!({"gpu": 1});
    case["nodes"][2]["resources"] = json!({"gpu": 2});
    let placed = place_soundly(&Server::start(), &case);
    assert_eq!((placed.hosts("a"), placed.hosts("b")), (vec!["n2"], vec!["n1", "n2", "n2"]));
}

#[test]
fn executors_run_on_a_gpu_while_there_is_one_and_else_on_the_cpu() {
    let server = Server::start();
    let mut case = request(nodes(2, 800), [chain("t", 2, &[("a", 1, 10), ("infer", 3, 10)])]);
    case["topologies"][0]["components"][1]["variants"] = json!([
        {"name": "cpu", "cpu": 200, "service_ms": 2},
        {"name": "gpu", "cpu": 20, "service_ms": 0.2, "resources": {"gpu": 1}},
    ]);
    let without = place_soundly(&server, &case);
    case["nodes"][1]["resources"] = json!({"gpu": 2});
    for objective in ["traffic", "latency"] {
        let placed = place_soundly(&server, &with(&case, json!({"objective": objective})));
        assert_eq!(placed.of("infer").filter(|seat| seat["variant"] == "gpu" && seat["node"] == "n1").count(), 2);
        assert!(placed.figure("latency_ms") < without.figure("latency_ms") / 2.0);
    }
}

#[test]
fn together_overrides_the_traffic() {
    let mut topology = chain("t", 4, &[("a", 2, 100), ("b", 2, 100), ("c", 2, 100)]);
    topology["streams"][1]["tuple_bytes"] = 1.into();
    let server = Server::start();
    let free = place(&server, &request(nodes(3, 400), [topology.clone()]));
    assert!(free.nodes("a").is_disjoint(&free.nodes("c")));
    let rules = json!([{"kind": "together", "components": ["a", "c"], "level": "worker"}]);
    let placed = place_soundly(&server, &request(nodes(3, 400), [ruled(&topology, rules)]));
    assert_eq!((placed.workers("a").len(), placed.seats("a")), (1, placed.seats("c")));
}

#[test]
fn apart_and_spread_hold_at_every_level() {
    let server = Server::start();
    let mut racks = nodes(4, 400);
    (0..4).for_each(|node| racks[node]["rack"] = format!("r{}", node / 2).into());
    let topology = chain("t", 4, &[("a", 2, 10), ("b", 2, 10)]);
    let by = |rule: Value| place_soundly(&server, &request(racks.clone(), [ruled(&topology, json!([rule]))]));

    let placed = by(json!({"kind": "apart", "components": ["a", "b"], "level": "worker"}));
    assert_eq!((placed.workers("t").len(), placed.traffic()), (2, 0.0));
    let placed = by(json!({"kind": "apart", "components": ["a", "b"]}));
    assert!(placed.nodes("a").is_disjoint(&placed.nodes("b")));
    let placed = by(json!({"kind": "spread", "components": ["b"], "level": "rack"}));
    assert!(placed.hosts("b")[0] < "n2" && placed.hosts("b")[1] >= "n2");
    let placed = by(json!({"kind": "spread", "components": ["a", "b"], "level": "node", "max": 1}));
    assert_eq!((placed.nodes("a").len(), placed.nodes("a")), (2, placed.nodes("b")));
}

#[test]
fn an_isolated_topology_has_its_nodes_to_itself() {
    let isolated = with(&chain("vip", 4, &[("a", 2, 10), ("b", 2, 10)]), json!({"isolated_nodes": 2}));
    let case = request(nodes(3, 400), [chain("other", 3, &[("c", 3, 10)]), isolated]);
    let placed = place_soundly(&Server::start(), &with(&case, json!({"objective": "balance"})));
    assert_eq!((placed.nodes("vip").len(), placed.nodes("other").len()), (2, 1));
    assert!(placed.nodes("vip").is_disjoint(&placed.nodes("other")));
}

#[test]
fn an_owner_keeps_to_a_pool() {
    let owned = |name| with(&chain(name, 4, &[("a", 3, 100)]), json!({"owner": "ann"}));
    let case = request(nodes(5, 400), [owned("x"), owned("y"), owned("z"), chain("other", 4, &[("a", 4, 10)])]);
    let placed = place(
        &Server::start(),
        &with(&case, json!({"objective": "balance", "owners": [{"id": "ann", "max_nodes": 2}]})),
    );
    let pool = &placed.nodes("x") | &placed.nodes("y");
    assert!(pool.len() == 2 && pool.is_disjoint(&placed.nodes("other")));
    assert_eq!(
        (&placed["unplaced"][0]["topology"], &placed["unplaced"][0]["missing"]),
        (&json!("z"), &json!({"max_nodes": 1.0}))
    );
}

#[test]
fn ackers_take_room_and_are_spread_over_the_workers() {
    let topology = with(&chain("t", 3, &[("a", 3, 100), ("b", 3, 100)]), json!({"ackers": 3}));
    let placed = place_soundly(&Server::start(), &request(nodes(3, 250), [topology]));
    assert_eq!(placed.workers("__acker").len(), 3);
    assert_eq!(placed["predicted"]["nodes"][0]["cpu"], 210.0);
}

#[test]
fn a_packing_that_greedy_rules_miss_is_found() {
    // Only 5 + 3 + 2 and 4 + 3 + 3 fill both nodes.
    let topology = chain("t", 2, &[("a", 1, 50), ("b", 1, 40), ("c", 3, 30), ("d", 1, 20)]);
    assert_eq!(place_soundly(&Server::start(), &request(nodes(2, 100), [topology])).figure("max_utilization"), 1.0);
}

fn ranked(name: &str, priority: u32, executors: u32) -> Value {
    with(&chain(name, 4, &[("a", executors, 100)]), json!({"priority": priority}))
}

#[test]
fn priority_decides_who_runs_and_a_guarantee_outranks_it() {
    let server = Server::start();
    let mut case = request(nodes(1, 400), [ranked("low", 20, 3), ranked("high", 1, 3), ranked("small", 25, 1)]);
    let placed = place(&server, &case);
    assert_eq!((placed.hosts("high").len(), placed.hosts("small").len()), (3, 1));
    assert_eq!(placed["unplaced"][0]["missing"], json!({"cpu": 200.0}));

    case["topologies"][0]["owner"] = "ann".into();
    case["owners"] = json!([{"id": "ann", "guaranteed_cpu": 300}]);
    assert_eq!(place(&server, &case)["unplaced"][0]["topology"], "high");
}

#[test]
fn eviction_takes_no_more_than_it_needs_and_only_if_that_helps() {
    let server = Server::start();
    let current = [
        running("tiny", 0, &[("a", &["n0"])]),
        running("big", 1, &[("a", &["n0"; 3])]),
        running("dear", 0, &[("a", &["n1"; 4])]),
    ];
    let beside = |newcomer, evict| {
        let case =
            request(nodes(2, 400), [ranked("tiny", 29, 1), ranked("big", 20, 3), ranked("dear", 10, 4), newcomer]);
        place(&server, &with(&case, json!({"current": current.concat(), "evict": evict})))
    };
    assert_eq!(beside(ranked("new", 0, 1), true)["evicted"], json!(["tiny"]));
    assert_eq!(beside(ranked("new", 0, 3), true)["evicted"], json!(["big"]));
    assert_eq!(beside(ranked("new", 0, 4), true)["evicted"], json!(["tiny", "big"]));
    for (newcomer, evict) in [(ranked("new", 0, 9), true), (ranked("new", 20, 2), true), (ranked("new", 0, 1), false)] {
        let placed = beside(newcomer, evict);
        assert_eq!((&placed["changed"], &placed["unplaced"][0]["topology"]), (&json!(false), &json!("new")));
    }
}

#[test]
fn what_is_short_is_named_with_its_amount() {
    let server = Server::start();
    let topology = |executors, cpu, fields| with(&chain("t", 8, &[("a", executors, cpu)]), fields);
    let rule = |kind, level| json!({"rules": [{"kind": kind, "components": ["a"], "level": level}]});
    let gpus = json!({"components": [{"id": "a", "kind": "spout", "parallelism": 2, "resources": {"gpu": 1}}]});
    let cases = [
        (topology(9, 100, json!({})), json!({"cpu": 100.0}), "needs 900 of `cpu`"),
        (topology(1, 450, json!({})), json!({"cpu": 50.0}), "the emptiest node"),
        (topology(3, 250, json!({})), json!({"cpu": 250.0}), "hold 2 of the 3 executors of `a`"),
        (topology(2, 10, gpus), json!({"gpu": 2.0}), "`gpu`"),
        (topology(5, 100, json!({"workers": 1})), json!({"workers": 1.0}), "needs 2 nodes"),
        (topology(5, 100, json!({"isolated_nodes": 1})), json!({"isolated_nodes": 1.0}), "needs 2 nodes"),
        (topology(1, 10, json!({"worker_heap_mb": 100})), json!({"worker_heap_mb": 28.0}), "needs 128 MB"),
        (topology(10, 10, json!({"worker_heap_mb": 128, "workers": 10})), json!({"slots": 2.0}), "needs 10 slots"),
        (topology(5, 10, rule("spread", "node")), json!({"nodes": 3.0}), "needs 5 nodes"),
        (topology(2, 10, rule("spread", "rack")), json!({"racks": 1.0}), "needs 2 racks"),
        (topology(5, 100, rule("together", "node")), json!({"cpu": 100.0}), "in one place"),
    ];
    for (topology, missing, words) in cases {
        let placed = place(&server, &with(&request(nodes(2, 400), [topology]), json!({"effort": "low"})));
        let unplaced = &placed["unplaced"][0];
        assert_eq!((&unplaced["missing"], &placed["assignments"]), (&missing, &json!([])));
        assert!(unplaced["reason"].as_str().unwrap().contains(words), "{unplaced}");
    }
}
