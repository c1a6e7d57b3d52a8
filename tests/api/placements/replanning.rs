//! From a current assignment: whether to act, how far, and that it then stays still.

use super::*;

/// Two pairs that fit a node each, running crosswise.
fn crosswise(rebalance: Value) -> Value {
    let mut topology = chain("t", 2, &[("a", 1, 100), ("b", 1, 100), ("c", 1, 100), ("d", 1, 100)]);
    topology["streams"][1]["tuple_bytes"] = 1.into();
    let current = running("t", 0, &[("a", &["n0"]), ("b", &["n1"]), ("c", &["n0"]), ("d", &["n1"])]);
    with(&request(nodes(2, 200), [topology]), json!({"current": current, "rebalance": rebalance}))
}

/// Posts each answer back as `current` until nothing changes, and returns the moves of each round and the last answer.
#[track_caller]
fn settle(server: &Server, case: &Value) -> (Vec<usize>, Placement) {
    let (mut case, mut moves) = (case.clone(), Vec::new());
    loop {
        let placed = place(server, &case);
        if placed["changed"] == false {
            return (moves, placed);
        }
        moves.push(placed.list("moves").len());
        assert!(moves.len() < 10, "it flaps: {moves:?}");
        case["current"] = placed["assignments"].clone();
    }
}

#[test]
fn a_gain_is_taken_with_the_fewest_moves() {
    let server = Server::start();
    let placed = place_soundly(&server, &crosswise(json!({})));
    assert_eq!((placed.list("moves").len(), &placed["restarts"]), (2, &json!(2)));
    assert_eq!((placed.traffic(), &placed["before"]["inter_node_bytes_per_s"]), (1_000.0, &json!(201_000.0)));
    placed.assert_reason("lowers `latency_ms` from 1.8 to 0.6, by 66.7%");
    place(&server, &aiming("traffic", &crosswise(json!({}))))
        .assert_reason("lowers `inter_node_bytes_per_s` from 201000 to 1000, by 99.5%");
    assert_eq!(settle(&server, &crosswise(json!({"min_gain": 0}))).0, [2]);
}

/// One of two streams must cross, so the latency is the same either way.
#[test]
fn by_default_executors_also_move_for_traffic_alone() {
    let mut topology = chain("t", 2, &[("a", 1, 100), ("b", 1, 100), ("c", 1, 100)]);
    topology["streams"][1]["tuple_bytes"] = 2000.into();
    let current = running("t", 0, &[("a", &["n0"]), ("b", &["n0"]), ("c", &["n1"])]);
    let case = with(&request(nodes(2, 200), [topology]), json!({"current": current, "rebalance": {}}));
    let (moves, placed) = settle(&Server::start(), &case);
    assert_eq!((moves, placed.traffic()), (vec![1], 100_000.0));
}

#[test]
fn nothing_moves_without_leave_or_in_the_cooldown_or_for_too_little() {
    let server = Server::start();
    for (rebalance, words) in [
        (Value::Null, "`rebalance` is not given"),
        (json!({"cooldown_seconds": 300, "since_last_seconds": 100}), "200 s that are left of the cooldown"),
        (json!({"min_gain": 0.999}), "less than `min_gain`"),
        (json!({"max_moves": 1}), "within the limits and budgets"),
        (json!({"max_restarts": 1}), "within the limits and budgets"),
    ] {
        let case = crosswise(rebalance);
        let placed = place(&server, &case);
        assert_eq!(
            (&placed["assignments"], &placed["changed"], &placed["restarts"]),
            (&case["current"], &json!(false), &json!(0))
        );
        placed.assert_reason(words);
    }
}

#[test]
fn only_a_lost_nodes_executors_move_and_a_budget_of_restarts_spares_the_others() {
    let server = Server::start();
    let current = running("t", 0, &[("a", &["n0", "gone"]), ("b", &["n1", "gone"])]);
    let case =
        with(&request(nodes(2, 400), [chain("t", 3, &[("a", 2, 100), ("b", 2, 100)])]), json!({"current": current}));
    let placed = place_soundly(&server, &case);
    assert_eq!((placed.hosts("a")[0], placed.hosts("b")[0], placed.list("moves").len()), ("n0", "n1", 2));
    assert_eq!(placed["moves"][0]["from"], json!({"node": "gone", "slot": 0}));
    let gentle = place_soundly(&server, &with(&case, json!({"rebalance": {"max_moves": 0, "max_restarts": 0}})));
    assert_eq!((gentle.list("moves").len(), &gentle["restarts"]), (2, &json!(0)));
}

#[test]
fn an_added_node_is_filled_within_the_budget_and_then_all_stays_still() {
    let current = running("t", 0, &[("a", &[["n0"; 6], ["n1"; 6]].concat())]);
    let fields = json!({"objective": "balance", "current": current, "rebalance": {"max_moves": 2}});
    let (moves, last) =
        settle(&Server::start(), &with(&request(nodes(3, 400), [chain("t", 3, &[("a", 12, 50)])]), fields));
    assert_eq!((moves, last.figure("imbalance")), (vec![2, 2], 0.0));
}

/// Four executors on each of two nodes and none on a third. Those on the first have grown hot.
fn skewed(limits: Value, rebalance: Value) -> Value {
    let current = running("t", 0, &[("a", &[["n0"; 4], ["n1"; 4]].concat())]);
    let load = |e| json!({"topology": "t", "component": "a", "executor": e, "cpu": if e < 4 { 100 } else { 25 }});
    let measured = json!({"executors": Vec::from_iter((0..8).map(load))});
    let fields = json!({"current": current, "measured": measured, "limits": limits, "rebalance": rebalance});
    with(&request(nodes(3, 400), [chain("t", 3, &[("a", 8, 10)])]), fields)
}

#[test]
fn an_overloaded_node_is_relieved_with_the_fewest_moves() {
    let server = Server::start();
    let limits = json!({"max_utilization": 0.5});
    assert_eq!(place(&server, &skewed(limits.clone(), Value::Null)).broken(), ["max_utilization"].into());
    let placed = place_soundly(&server, &skewed(limits.clone(), json!({})));
    assert_eq!(placed.list("moves").len(), 2);
    placed.assert_reason("`current` breaks `max_utilization`");
    let (moves, last) = settle(&server, &skewed(limits, json!({"max_moves": 1})));
    assert_eq!((moves, last.broken().len()), (vec![1, 1], 0));
}

#[test]
fn max_imbalance_is_a_trigger() {
    let server = Server::start();
    let within = |max: f64| aiming("traffic", &skewed(json!({"max_imbalance": max}), json!({})));
    assert_eq!(place(&server, &within(0.6))["changed"], false);
    let placed = place_soundly(&server, &within(0.35));
    assert_eq!(placed.list("moves").len(), 1);
}

#[test]
fn low_load_is_consolidated() {
    let current = running("t", 0, &[("a", &["n0", "n0", "n0", "n1", "n2", "n3"])]);
    let load = json!({"topology": "t", "component": "a", "executor": 0, "cpu": 20});
    let case = request(nodes(4, 400), [chain("t", 4, &[("a", 6, 130)])]);
    let fields = json!({"objective": "nodes", "current": current, "rebalance": {}, "measured": {"executors": [load]}});
    let (moves, last) = settle(&Server::start(), &with(&case, fields));
    assert_eq!((moves, last.nodes("t")), (vec![3], ["n0"].into()));
}

#[test]
fn when_the_critical_path_changes_its_executors_move() {
    let mut topology = chain("t", 3, &[("s", 1, 0), ("x", 1, 100), ("y", 1, 100)]);
    topology["streams"][1]["from"] = "s".into();
    let current = running("t", 0, &[("s", &["n0"]), ("x", &["n0"]), ("y", &["n1"])]);
    let after = |x_ms: f64, y_ms: f64| {
        let seen = |id, ms| json!({"topology": "t", "component": id, "executor": 0, "service_ms": ms});
        let measured = json!({"executors": [seen("x", x_ms), seen("y", y_ms)]});
        let fields = json!({"objective": "latency", "current": current, "rebalance": {}, "measured": measured});
        let mut case = with(&request(nodes(2, 100), [topology.clone()]), fields);
        case["nodes"][0]["speed"] = 2.into();
        case
    };
    let server = Server::start();
    assert_eq!(place(&server, &after(0.45, 0.1))["changed"], false);
    assert_eq!(place(&server, &after(0.05, 0.9)).hosts("t"), ["n0", "n1", "n0"]);
}

#[test]
fn running_executors_make_room_for_a_newcomer_only_with_leave() {
    let server = Server::start();
    let case = request(nodes(2, 400), [chain("old", 2, &[("a", 2, 100)]), chain("new", 1, &[("b", 1, 400)])]);
    let case = with(&case, json!({"current": running("old", 0, &[("a", &["n0", "n1"])])}));
    assert_eq!(place(&server, &case)["unplaced"][0]["missing"], json!({"cpu": 100.0}));
    assert_eq!(place(&server, &with(&case, json!({"rebalance": {"max_moves": 0}})))["changed"], false);
    assert_eq!(place_soundly(&server, &with(&case, json!({"rebalance": {}}))).list("moves").len(), 1);
}

#[test]
fn a_node_that_is_not_schedulable_keeps_what_runs_and_takes_nothing() {
    let mut case = request(nodes(2, 400), [chain("t", 2, &[("a", 1, 10), ("b", 1, 10)])]);
    case["nodes"][0]["schedulable"] = false.into();
    let case = with(&case, json!({"current": running("t", 0, &[("a", &["n0"])]), "rebalance": {}}));
    let server = Server::start();
    for strategy in BASELINES.into_iter().chain(["search"]) {
        assert_eq!(place(&server, &with(&case, json!({"strategy": strategy}))).hosts("t"), ["n0", "n1"], "{strategy}");
    }
}
