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
        "name": "words", "workers": 2, "ackers": 1,
        "components": [
            {"id": "lines", "kind": "spout", "parallelism": 3, "cpu": 50.0},
            {"id": "count", "kind": "bolt", "parallelism": 2, "memory_mb": 320.0},
            {"id": "log", "kind": "bolt", "parallelism": 1},
        ],
        "streams": [{"from": "lines", "to": "count", "grouping": "fields"}, {"from": "count", "to": "log", "grouping": "shuffle"}],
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
