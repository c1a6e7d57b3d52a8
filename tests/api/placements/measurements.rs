//! What was measured replaces what was declared.

use super::*;

/// Three executors in a line, of which only two fit a node. As declared, the first stream is the heavier.
fn line() -> Value {
    let mut topology = chain("t", 2, &[("a", 1, 100), ("b", 1, 100), ("c", 1, 100)]);
    topology["components"][1]["selectivity"] = 0.5.into();
    request(nodes(2, 200), [topology])
}

fn measured(case: &Value, part: &str, entries: &[Value]) -> Value {
    let entries: Vec<Value> = entries.iter().map(|entry| with(&json!({"topology": "t"}), entry.clone())).collect();
    with(case, json!({"measured": {"window_seconds": 600, part: entries}}))
}

#[test]
fn measured_rates_change_which_stream_is_cut() {
    let server = Server::start();
    let declared = place(&server, &line());
    assert_eq!((declared.hosts("a"), declared.traffic()), (declared.hosts("b"), 50_000.0));
    let rates = [
        json!({"component": "a", "executor": 0, "out_per_s": 200}),
        json!({"component": "b", "executor": 0, "in_per_s": 200, "out_per_s": 4000}),
    ];
    let placed = place(&server, &measured(&line(), "executors", &rates));
    assert_eq!((placed.hosts("b"), placed.traffic()), (placed.hosts("c"), 20_000.0));
}

#[test]
fn logged_traffic_between_components_changes_it_too() {
    let server = Server::start();
    for (flow, traffic) in [
        (json!({"tuples_per_s": 100}), 5_000.0),
        (json!({"bytes_per_s": 7_000}), 3_500.0),
        (json!({"tuples_per_s": 1000, "bytes_per_s": 8_000}), 8_000.0),
    ] {
        let flow = with(&flow, json!({"from": "a", "to": "b"}));
        assert_near(place(&server, &measured(&line(), "flows", &[flow])).traffic(), traffic);
    }
}

#[test]
fn hot_pairs_of_executors_share_a_worker() {
    let case = request(nodes(3, 200), [chain("t", 3, &[("a", 3, 100), ("b", 3, 100)])]);
    let flows = (0..9).map(|pair| {
        let (sender, receiver) = (pair / 3, pair % 3);
        let tuples = if receiver == (sender + 1) % 3 { 1000 } else { 1 };
        json!({"from": "a", "to": "b", "from_executor": sender, "to_executor": receiver, "tuples_per_s": tuples})
    });
    let (server, case) = (Server::start(), measured(&case, "flows", &Vec::from_iter(flows)));
    for strategy in ["search", "heaviest_pairs", "partition"] {
        let placed = place_soundly(&server, &with(&case, json!({"strategy": strategy})));
        assert_eq!(placed.seats("a"), [1, 2, 0].map(|receiver| placed.seats("b")[receiver].clone()));
        assert_near(placed.traffic(), 600.0);
    }
}

#[test]
fn measured_skew_draws_the_hot_executor_to_its_sender() {
    let mut case = request(nodes(2, 200), [chain("t", 2, &[("a", 1, 100), ("b", 3, 100)])]);
    case["topologies"][0]["streams"][0]["grouping"] = "fields".into();
    let inputs = [100, 100, 800].into_iter().enumerate();
    let inputs: Vec<_> = inputs.map(|(e, rate)| json!({"component": "b", "executor": e, "in_per_s": rate})).collect();
    let placed = place(&Server::start(), &measured(&case, "executors", &inputs));
    assert_eq!(placed.hosts("b")[2], placed.hosts("a")[0]);
    assert_near(placed.traffic(), 20_000.0);
}

#[test]
fn measured_loads_are_balanced_and_stand_in_for_executors_that_were_not_measured() {
    let server = Server::start();
    let case = with(&request(nodes(2, 400), [chain("t", 2, &[("a", 4, 10)])]), json!({"objective": "balance"}));
    let loads = [50, 50, 150, 50].into_iter().enumerate();
    let loads: Vec<_> = loads.map(|(e, cpu)| json!({"component": "a", "executor": e, "cpu": cpu})).collect();
    let placed = place(&server, &measured(&case, "executors", &loads));
    assert_eq!((placed.figure("imbalance"), placed.workers("a")[&placed.seats("a")[2]]), (0.0, 1));
    assert_eq!(place(&server, &measured(&case, "executors", &loads[2..3])).figure("max_utilization"), 0.75);
}

#[test]
fn a_saturated_bolt_shows_its_capacity_and_not_its_demand() {
    let case = with(&line(), json!({"current": running("t", 0, &[("a", &["n0"]), ("b", &["n0"]), ("c", &["n1"])])}));
    let seen = [json!({"component": "b", "executor": 0, "in_per_s": 250, "service_ms": 4})];
    let placed = place(&Server::start(), &measured(&case, "executors", &seen));
    assert_eq!(
        (placed.figure("throughput_per_s"), &placed["predicted"]["topologies"][0]["bottleneck"]),
        (250.0, &json!("b"))
    );
}
