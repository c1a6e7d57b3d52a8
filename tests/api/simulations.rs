//! Simulations, against queueing theory's closed forms and against a queue that is run tuple by tuple.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};

use crate::harness::Server;

const SIMULATE: &str = "/v1/placements/simulate";

/// A spout and a chain of bolts, each given as its executors and its service time, all in one worker on `a`.
fn chain(rate: f64, bolts: &[(usize, f64)]) -> Value {
    let mut components = vec![json!({"id": "c0", "kind": "spout", "parallelism": 1, "rate_per_s": rate})];
    let (mut streams, mut current) = (Vec::new(), Vec::new());
    for (index, (executors, ms)) in (1..).zip(bolts) {
        components.push(json!({"id": format!("c{index}"), "kind": "bolt", "parallelism": executors, "service_ms": ms}));
        streams.push(json!({"from": format!("c{}", index - 1), "to": format!("c{index}"), "tuple_bytes": 1000}));
    }
    for component in &components {
        let seat = |executor| json!({"topology": "t", "component": component["id"], "executor": executor, "node": "a", "slot": 0});
        current.extend((0..component["parallelism"].as_u64().unwrap()).map(seat));
    }
    let node = |id| json!({"id": id, "slots": 2, "cpu": 800, "memory_mb": 8192});
    json!({
        "nodes": [node("a"), node("b")],
        "topologies": [{"name": "t", "workers": 2, "components": components, "streams": streams}],
        "current": current,
    })
}

fn rate_from(at_seconds: f64, rate: f64) -> Value {
    json!({"topology": "t", "component": "c0", "at_seconds": at_seconds, "rate_per_s": rate})
}

#[track_caller]
fn simulate(server: &Server, request: &Value) -> Value {
    server.post(SIMULATE, request).ok()["topologies"][0].take()
}

#[track_caller]
fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() <= tolerance * expected, "{value} against {expected}");
}

/// `bench/storm_runs.py` recorded these on a real cluster.
#[test]
fn the_throughput_of_real_runs_is_met_within_a_fifth_and_in_their_order() {
    let server = Server::start();
    let run = |line: &str| {
        let mut run: Value = serde_json::from_str(line).unwrap();
        let components = run["request"]["topologies"][0]["components"].as_array_mut().unwrap();
        components.iter_mut().filter(|it| it["kind"] == "spout").for_each(|spout| spout["rate_per_s"] = json!(1e5));
        let (simulated, measured) =
            (simulate(&server, &run["request"])["throughput_per_s"].take(), run["throughput_per_s"].as_f64().unwrap());
        assert_near(&simulated, measured, 0.2);
        ([run["topology"].take(), run["shuffle"].take()], measured, simulated.as_f64().unwrap())
    };
    let runs: Vec<_> = include_str!("../../bench/storm-runs.jsonl").lines().map(run).collect();
    assert!(runs.len() >= 72);
    for (case, measured, simulated) in &runs {
        let mut slower = runs.iter().filter(|other| other.0 == *case && 1.1 * other.1 < *measured);
        assert!(slower.all(|other| other.2 < *simulated), "{case:?} at {measured}");
    }
}

#[test]
fn one_executor_is_an_m_m_1_queue() {
    let server = Server::start();
    for rate in [100.0, 500.0, 900.0] {
        let (result, stay_ms) = (simulate(&server, &chain(rate, &[(1, 1.0)])), 1000.0 / (1000.0 - rate));
        assert_near(&result["throughput_per_s"], rate, 0.001);
        assert_near(&result["latency_ms"]["mean"], stay_ms, 0.02);
        assert_near(&result["latency_ms"]["p50"], stay_ms * 2f64.ln(), 0.02);
        assert_near(&result["latency_ms"]["p99"], stay_ms * 100f64.ln(), 0.03);
        // Little's law.
        assert_near(&result["backlog_tuples"], rate * stay_ms / 1000.0, 0.01);
    }
}

#[test]
fn a_chain_is_a_jackson_network_and_agrees_with_the_placements_prediction() {
    let (server, mut request) = (Server::start(), chain(1500.0, &[(3, 1.0), (1, 0.4)]));
    let result = simulate(&server, &request);
    // Both stays are exponential with a mean of 2 and of 1 ms, so their sum is below t with (1 − exp(−t/2))².
    assert_near(&result["latency_ms"]["mean"], 3.0, 0.02);
    assert_near(&result["latency_ms"]["p99"], -2.0 * (1.0 - 0.99f64.sqrt()).ln(), 0.03);
    assert_eq!(result["bottleneck"], "c2");

    (request["current"][4]["node"], request["network"]) = ("b".into(), json!({"worker_ms": 1, "node_ms": 4}));
    let predicted = server.post("/v1/placements", &request).ok()["predicted"]["topologies"][0].take();
    assert_near(&predicted["latency_ms"], 8.0, 1e-9);
    assert_near(&simulate(&server, &request)["latency_ms"]["mean"], 8.0, 0.02);
}

#[test]
fn overload_fills_the_queue_and_then_holds_the_spout_back() {
    let mut request = chain(1500.0, &[(1, 1.0)]);
    request["topologies"][0]["queue_tuples"] = 2000.into();
    let result = simulate(&Server::start(), &request);
    assert_near(&result["throughput_per_s"], 1000.0, 0.002);
    assert_near(&result["backlog_tuples"], 500.0 * 60.0, 0.002);
    assert_near(&result["latency_ms"]["p50"], 2000.0, 0.01);
    // It is full after 2000 / (1500 − 1000) seconds.
    assert_eq!(
        [&result["timeline"][2]["back_pressure"], &result["timeline"][5]["back_pressure"]]
            .map(|it| it.as_f64().unwrap().round()),
        [0.0, 1.0]
    );
}

#[test]
fn a_hot_key_a_thin_link_and_a_loop_each_set_the_throughput() {
    let server = Server::start();
    let mut skewed = chain(3000.0, &[(4, 1.0)]);
    skewed["topologies"][0]["streams"][0]["grouping"] = "fields".into();
    skewed["topologies"][0]["components"][1]["task_shares"] = json!([5, 1, 1, 1]);
    assert_near(&simulate(&server, &skewed)["throughput_per_s"], 1000.0 / 0.625, 0.005);

    let mut linked = chain(3000.0, &[(1, 0.1)]);
    (linked["current"][1]["node"], linked["nodes"][1]["bandwidth_bytes_per_s"]) = ("b".into(), 2e6.into());
    let result = simulate(&server, &linked);
    assert_near(&result["throughput_per_s"], 2e6 / (1030.0 * 1.07), 0.005);
    assert_eq!(result["bottleneck_node"], "b");

    // Half of the tuples come round again, so each is served twice.
    let mut looped = chain(900.0, &[(1, 1.0)]);
    looped["topologies"][0]["streams"].as_array_mut().unwrap().push(json!({"from": "c1", "to": "c1", "share": 0.5}));
    looped["topologies"][0]["queue_tuples"] = 500.into();
    assert_near(&simulate(&server, &looped)["timeline"][50]["throughput_per_s"], 500.0, 0.02);
}

#[test]
fn a_failure_stalls_the_topology_and_the_backlog_drains_at_the_spare_rate() {
    let mut request = chain(600.0, &[(1, 1.0)]);
    (request["current"][1]["node"], request["nodes"][1]["recovery_seconds"]) = ("b".into(), 10.into());
    request["failures"] = json!([{"node": "b", "at_seconds": 10}]);
    let result = simulate(&Server::start(), &request);
    let at = |second: usize, field: &str| &result["timeline"][second - 1][field];
    assert!(at(15, "throughput_per_s").as_f64().unwrap() < 1e-6);
    assert_near(at(20, "backlog_tuples"), 6000.0, 0.005);
    assert_near(at(30, "backlog_tuples"), 2000.0, 0.02);
    assert_near(at(30, "throughput_per_s"), 1000.0, 0.005);
    assert_near(at(40, "throughput_per_s"), 600.0, 0.005);
    assert!(result["latency_ms"]["p99"].as_f64().unwrap() > 9000.0);
}

#[test]
fn changing_rates_give_the_latency_of_a_queue_that_is_run_tuple_by_tuple() {
    let phases = [(0.0, 400.0), (15.0, 1400.0), (25.0, 700.0), (50.0, 0.0)];
    let mut request = chain(400.0, &[(1, 1.0)]);
    request["rates"] = phases.iter().map(|&(at, rate)| rate_from(at, rate)).collect();
    let result = simulate(&Server::start(), &request);

    // Lindley's recursion, over twenty days.
    let (mut random, mut stays) = (Xoshiro256PlusPlus::seed_from_u64(1), Vec::new());
    let mut exponential = |rate: f64| -(1.0 - random.random::<f64>()).ln() / rate;
    for _ in 0..20 {
        let (mut clock, mut free) = (0.0_f64, 0.0_f64);
        while let Some(&(_, rate)) = phases.iter().rfind(|(at, _)| *at <= clock).filter(|(_, rate)| *rate > 0.0) {
            clock += exponential(rate);
            free = free.max(clock) + exponential(1000.0);
            stays.push((free - clock) * 1000.0);
        }
    }
    stays.sort_by(f64::total_cmp);
    assert_near(&result["latency_ms"]["mean"], stays.iter().sum::<f64>() / stays.len() as f64, 0.05);
    assert_near(&result["latency_ms"]["p99"], stays[stays.len() * 99 / 100], 0.05);
    assert_near(&result["throughput_per_s"], stays.len() as f64 / 20.0 / 60.0, 0.01);
    assert_eq!(result["timeline"][59]["latency_ms"], Value::Null);
}

#[test]
fn a_wrong_scenario_is_refused_with_its_place() {
    let server = Server::start();
    for (field, value, code, pointer) in [
        ("current", json!([]), "missing_field", "/current"),
        ("duration_seconds", json!(0), "invalid_value", "/duration_seconds"),
        ("failures", json!([{"node": "c", "at_seconds": 1}]), "unknown_name", "/failures/0/node"),
        (
            "rates",
            json!([{"topology": "t", "component": "c1", "rate_per_s": 1}]),
            "conflicting_fields",
            "/rates/0/component",
        ),
        ("scale", json!({}), "conflicting_fields", "/scale"),
    ] {
        let mut request = chain(1.0, &[(1, 1.0)]);
        request[field] = value;
        assert_eq!(server.post(SIMULATE, &request).problem(422, code)["pointer"], pointer);
    }
}
