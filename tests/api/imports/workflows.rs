//! Workflows in JSON and YAML, and what is no file to import.

use std::io::Write;

use serde_json::json;

use super::{send, send_form};
use crate::harness::Server;

const YAML: &str = "\
# Caf\u{e9}
tasks:
  - &load {id: load, platform: spark, cost: {seconds: 30}}
  - <<: *load
    id: train
    depends_on: [load]
";

#[test]
fn a_workflow_reads_the_same_however_it_is_saved() {
    let server = Server::start();
    let expected = json!({"tasks": [
        {"id": "load", "platform": "spark", "cost": {"seconds": 30.0}},
        {"id": "train", "platform": "spark", "cost": {"seconds": 30.0}, "depends_on": ["load"]},
    ]});
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(YAML.as_bytes()).unwrap();
    let saved: [Vec<u8>; 6] = [
        YAML.into(),
        format!("\u{feff}{}", YAML.replace('\n', "\r\n")).into(),
        format!("\u{feff}{YAML}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        encoding_rs::WINDOWS_1252.encode(YAML).0.into(),
        gzip.finish().unwrap(),
        expected.to_string().into(),
    ];
    for file in saved {
        assert_eq!(send(&server, "", file).ok(), json!({"format": "workflow", "workflow": expected, "findings": []}));
    }
    assert_eq!(server.plan(&expected)["plan"]["order"], json!(["load", "train"]));
}

#[test]
fn a_workflow_keeps_every_field_and_yaml_its_text() {
    let workflow = json!({
        "name": "no", "database": "007", "cluster": {"nodes": 2}, "as_of": "2025-01-15T06:00:00Z", "model": "staged",
        "tables": {"t": {"rows": 5}}, "parameters": {"none": null, "days": [1, 2]},
        "scheduling": {"scheduler": "heft", "effort": "low", "resources": [{"id": "a", "speed": 2.5}]},
        "tasks": [
            {"id": "a", "sql": "SELECT 1", "collect": "pandas", "waive": [{"code": "spill", "reason": "known"}]},
            {"id": "b", "ml": {"algorithm": "kmeans", "params": {"k": 3}}, "cost": {"input_bytes": {"a": 7}}},
        ],
    });
    let yaml = workflow.to_string().replace(r#""no""#, "no").replace(r#""007""#, "007").replace("\":", "\": ");
    assert_eq!(send(&Server::start(), "?name=w.yaml", yaml).ok()["workflow"], workflow);
}

#[test]
fn a_fault_names_its_file_and_place() {
    let server = Server::start();
    let problem = send_form(&server, "", &[("a.yml", YAML), ("b.yml", "tasks:\n  - id: x\n    id: y\n")]);
    let problem = problem.problem(400, "invalid_yaml");
    assert_eq!((&problem["file"], &problem["line"]), (&json!("b.yml"), &json!(3)));
    let problem = send(&server, "", "tasks:\n  - {id: a, depends: [b]}").problem(422, "unknown_field");
    assert_eq!((&problem["pointer"], &problem["suggestion"]), (&json!("/tasks/0/depends"), &json!("depends_on")));
    assert_eq!(send(&server, "", "{\n\"tasks\": [}").problem(400, "invalid_json")["line"], 2);
    for other in [&b""[..], b"shop,amount\nnorth,10\n", b"PK\x03\x04\0\0\0\0", b"<html></html>"] {
        send(&server, "", other).problem(400, "unknown_format");
    }
}

#[test]
fn what_would_expand_without_bound_is_refused() {
    let server = Server::start_with(&[("DAGCAST_MAX_UPLOAD_BYTES", "1m")]);
    let aliases = format!("a: &a {}\ntasks:\n{}", "x".repeat(100_000), "  - *a\n".repeat(100_000));
    send(&server, "", aliases).problem(413, "file_too_complex");
    let tenfold = |level: usize| format!("l{}: &l{0} [{}]\n", level + 1, format!("*l{level},").repeat(10));
    let laughs = format!("l0: &l0 []\n{}", (0..9).map(tenfold).collect::<String>());
    send(&server, "?name=w.yaml", laughs).problem(413, "file_too_complex");
    send(&server, "?name=w.yaml", "[".repeat(500_000)).problem(413, "file_too_complex");
    send(&server, "", format!("SET a=xx;{}", "SET a=${a}${a};".repeat(60))).problem(413, "sql_too_long");
    send_form(&server, "", &[("a.sql", " ".repeat(2 << 20))]).problem(413, "body_too_large");
    let form = [("Content-Type", "multipart/form-data; boundary=cut")];
    server.send("POST", "/v1/imports", &form, "no boundary").problem(400, "unreadable_body");
}
