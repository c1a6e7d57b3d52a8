//! Requests that are wrong, and those that are merely odd.

use super::*;

fn sound() -> Value {
    let mut case =
        request(nodes(2, 400), [chain("t", 2, &[("a", 2, 10), ("b", 2, 10)]), chain("u", 1, &[("a", 1, 10)])]);
    case["current"] = running("t", 0, &[("a", &["n0", "n1"])]).into();
    case
}

#[test]
fn each_fault_is_named_with_its_place() {
    let server = Server::start();
    let flow = json!({"topology": "t", "from": "b", "to": "a", "tuples_per_s": 1});
    let stranger = running("u", 0, &[("a", &["n0"])]).remove(0);
    let faults = [
        ("/nodes/1", json!({"id": "n0"}), "repeated_name", "/id"),
        ("/nodes/0", json!({"cpu": 0}), "invalid_value", "/cpu"),
        ("/nodes/0", json!({"resources": {"gpu": -1}}), "invalid_value", "/resources/gpu"),
        ("/nodes/0", json!({"idle_watts": 9, "peak_watts": 8}), "conflicting_fields", "/peak_watts"),
        ("/topologies/1", json!({"name": "t"}), "repeated_name", "/name"),
        ("/topologies/0", json!({"workers": 0}), "invalid_value", "/workers"),
        ("/topologies/0", json!({"components": []}), "invalid_value", "/components"),
        (
            "/topologies/0",
            json!({"rules": [{"kind": "apart", "components": ["a", "x"]}]}),
            "unknown_name",
            "/rules/0/components/1",
        ),
        ("/topologies/0/components/0", json!({"selectivity": 2}), "conflicting_fields", "/selectivity"),
        ("/topologies/0/components/1", json!({"tasks": 1}), "conflicting_fields", "/tasks"),
        ("/topologies/0/components/1", json!({"task_shares": [1]}), "conflicting_fields", "/task_shares"),
        ("/topologies/0/components/1", json!({"cpu": 1e300}), "invalid_value", "/cpu"),
        ("/topologies/0/streams/0", json!({"to": "bb"}), "unknown_name", "/to"),
        ("/topologies/0/streams/0", json!({"to": "a"}), "conflicting_fields", "/to"),
        ("/current/1", json!({"executor": 0}), "repeated_executor", ""),
        ("/current/1", json!({"executor": 2}), "conflicting_fields", "/executor"),
        ("/current/1", json!({"slot": 4}), "conflicting_fields", "/slot"),
        ("/current/1", stranger, "conflicting_fields", "/slot"),
        ("", json!({"current": null, "rebalance": {}}), "conflicting_fields", "/rebalance"),
        ("", json!({"limits": {"max_utilization": 80}}), "invalid_value", "/limits/max_utilization"),
        ("", json!({"measured": {"flows": [flow]}}), "conflicting_fields", "/measured/flows/0/to"),
        (
            "",
            json!({"network": {"links": [{"from": "n0", "to": "x", "latency_ms": 1}]}}),
            "unknown_name",
            "/network/links/0/to",
        ),
    ];
    place_soundly(&server, &sound());
    for (place, fields, code, field) in faults {
        let mut case = sound();
        let part = case.pointer_mut(place).unwrap();
        *part = with(part, fields);
        assert_eq!(server.post("/v1/placements", &case).problem(422, code)["pointer"], format!("{place}{field}"));
    }
}

#[test]
fn a_request_too_large_to_hold_is_refused_at_once() {
    let server = Server::start();
    for pointer in ["/nodes/0/slots", "/topologies/0/components/0/parallelism"] {
        let mut case = sound();
        *case.pointer_mut(pointer).unwrap() = u32::MAX.into();
        server.post("/v1/placements", &case).problem(413, "placement_too_large");
    }
}

#[test]
fn an_empty_cluster_or_no_topology_gets_an_answer() {
    let server = Server::start();
    for strategy in BASELINES.into_iter().chain(["search"]) {
        let by = |case: Value| place(&server, &with(&case, json!({"strategy": strategy})));
        assert_eq!(by(request(nodes(1, 100), []))["changed"], false);
        for nodes in [json!([]), json!([{"id": "n", "slots": 0}])] {
            assert_eq!(by(request(nodes, [chain("t", 1, &[("a", 1, 0)])]))["unplaced"][0]["missing"]["slots"], 1.0);
        }
    }
}
