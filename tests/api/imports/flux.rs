//! Storm's Flux files.

use serde_json::json;

use super::{message, send, send_form};
use crate::harness::Server;

const MAIN: &str = r#"
name: "words"
includes: [{file: "conf/shared.yaml", override: false}]
config: {topology.workers: 2, kafka.password: "${not.needed}"}
spouts:
  - {id: "lines", className: "Lines", parallelism: "${readers}", cpuLoad: 50}
bolts:
  - {id: "count", className: "Count", parallelism: 2, onHeapMemoryLoad: 256, offHeapMemoryLoad: 64}
streams:
  - {name: "by word", from: "lines", to: "count", grouping: {type: FIELDS, args: ["word"]}}
"#;
const SHARED: &str = r#"
config: {topology.workers: 9, topology.acker.executors: 1}
bolts: [{id: "count", parallelism: 7}, {id: "log"}]
streams: [{from: "count", to: "log", grouping: {type: NONE}}]
"#;

#[test]
fn a_flux_file_with_its_includes_can_be_placed() {
    let server = Server::start();
    let import = send_form(&server, "?param=readers=3", &[("shared.yaml", SHARED), ("main.yaml", MAIN)]).ok();
    let expected = json!([{
        "name": "words", "workers": 2, "ackers": 1, "shuffle": "load_aware",
        "components": [
            {"id": "lines", "kind": "spout", "parallelism": 3, "cpu": 50.0},
            {"id": "count", "kind": "bolt", "parallelism": 2, "memory_mb": 320.0},
            {"id": "log", "kind": "bolt", "parallelism": 1},
        ],
        "streams": [{"from": "lines", "to": "count", "grouping": "fields"}, {"from": "count", "to": "log", "grouping": "fields"}],
    }]);
    assert_eq!((&import["format"], &import["topologies"]), (&json!("flux"), &expected));
    let request = json!({"nodes": [{"id": "a", "slots": 2, "cpu": 400, "memory_mb": 4096}], "topologies": expected});
    assert_eq!(server.post("/v1/placements", &request).ok()["assignments"].as_array().unwrap().len(), 7);
}

#[test]
fn a_flux_file_says_what_it_lacks() {
    let server = Server::start();
    assert_eq!(send(&server, "", MAIN).problem(422, "missing_parameter")["pointer"], "/spouts/0/parallelism");
    assert!(message(&send(&server, "?param=readers=1", MAIN).ok(), "missing_file").contains("shared.yaml"));
    send(&server, "", "name: x\ntopologySource: {className: com.example.Words}").problem(422, "no_topology");
}

#[test]
fn what_a_flux_file_leaves_out_is_as_storm_would_run_it() {
    let server = Server::start();
    let import = |config: &str, bolt: &str| {
        let file = format!(
            "name: words\nconfig: {{{config}}}\nspouts: [{{id: lines, parallelism: 4}}]\nbolts: [{{id: split, {bolt}}}]\n\
             streams: [{{from: lines, to: split, grouping: {{type: SHUFFLE}}}}]"
        );
        let topology = send(&server, "", &file).ok()["topologies"][0].clone();
        let placed = server.post("/v1/placements", &json!({"nodes": [{"id": "a"}], "topologies": [topology]})).ok();
        let executors = placed["assignments"].as_array().unwrap().len();
        json!([topology["ackers"], topology["shuffle"], topology["components"][1]["parallelism"], executors])
    };
    assert_eq!(import("topology.workers: 4", "parallelism: 4"), json!([4, "load_aware", 4, 12]));
    assert_eq!(import("", "parallelism: 8, numTasks: 4"), json!([1, "load_aware", 4, 9]));
    assert_eq!(import("topology.max.task.parallelism: 2", "parallelism: 8"), json!([1, "load_aware", 2, 5]));
    let config = "topology.acker.executors: 0, topology.disable.loadaware.messaging: true";
    assert_eq!(import(config, "parallelism: 2"), json!([0, "even", 2, 6]));
}
