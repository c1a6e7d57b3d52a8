//! Summaries that were made inside Spark.

use serde_json::{Value, json};
use xxhash_rust::xxh64::xxh64;

use crate::harness::Server;

const ROWS: i64 = 40_000;

/// `shiftrightunsigned(xxhash64(key), 11) / pow(2, 53)`, as the documentation gives it.
fn priority(key: i64) -> f64 {
    (xxh64(&key.to_le_bytes(), 42) >> 11) as f64 / 2f64.powi(53)
}

/// Rows whose `id` counts up, and whose `kind` is `rare` for the first three and `usual` for the rest.
fn sample(ids: impl Iterator<Item = i64>) -> Value {
    let (ids, kinds): (Vec<_>, Vec<_>) = ids.map(|id| (id, if id < 3 { "rare" } else { "usual" })).unzip();
    json!({"id": ids, "kind": kinds})
}

fn profile() -> Value {
    let kinds = json!([{"value": "rare", "rows": 3}, {"value": "usual", "rows": ROWS - 3}]);
    json!({
        "table": {"rows": ROWS, "size_bytes": "1m", "source_version": "7", "columns": [
            {"name": "id", "type": "bigint", "nulls": 0, "distinct": 39_900, "min": 0, "max": ROWS - 1},
            {"name": "kind", "type": "string", "nulls": 0, "distinct": 2, "most_common": kinds}
        ]},
        "sample": sample((5..ROWS).step_by(10)),
        "key_samples": [{"key": "id", "rate": 0.1, "sample": sample((0..ROWS).filter(|&id| priority(id) < 0.1))}]
    })
}

fn rows(server: &Server, sql: &str) -> f64 {
    server.estimate(&json!({"sql": sql}))["rows"].as_f64().unwrap()
}

#[test]
fn counts_answer_what_the_sample_missed() {
    let server = Server::start();
    let table = server.put("/v1/tables/t/profile", &profile()).ok();
    assert_eq!((&table["columns"][0]["distinct"], &table["columns"][0]["min"]), (&json!(ROWS), &json!(0)));
    assert_eq!(server.get("/v1/tables/t").ok()["source_version"], "7");
    assert_eq!(rows(&server, "SELECT * FROM t WHERE kind = 'rare'"), 3.0);
    assert!((rows(&server, "SELECT * FROM t WHERE id % 4 = 1") / 20_000.0 - 1.0).abs() < 0.05, "half of the sample");
}

#[test]
fn key_samples_join_those_of_an_upload() {
    let server = Server::start();
    server.put("/v1/tables/t/profile", &profile()).ok();
    // The ranges overlap in full, but only one key in eight has a partner.
    let key = |row: i64| if row % 8 == 0 { row } else { row + ROWS * (row % 8) };
    server.upload("u", (0..ROWS).fold("id\n".to_owned(), |file, row| file + &format!("{}\n", key(row))));
    assert!((rows(&server, "SELECT * FROM t JOIN u USING (id)") / 5000.0 - 1.0).abs() < 0.15);
}

#[test]
fn a_file_can_be_added_and_outdates_the_version() {
    let server = Server::start();
    server.put("/v1/tables/t/profile", &profile()).ok();
    let table = server.send("POST", "/v1/tables/t/data", &[], "id,kind\n40000,rare\n40001,new\n").ok();
    assert_eq!((&table["rows"], &table["source_version"]), (&json!(ROWS + 2), &Value::Null));
    assert_eq!(rows(&server, "SELECT * FROM t WHERE kind = 'rare'"), 4.0);
}

#[test]
fn a_whole_sample_gives_exact_counts_of_nested_values_too() {
    let server = Server::start();
    let column = |name, kind| json!({"name": name, "type": kind, "nulls": 0, "distinct": 1});
    let columns = [column("n", "int"), column("tags", "map<string,int>"), column("point", "struct<x:double,y:date>")];
    let sample = json!({
        "n": [1, 2, 2],
        "tags": [[["a", 1]], [], [["a", 2], ["b", null]]],
        "point": [[0.5, "2025-01-01"], ["NaN", null], [0.25, "2025-01-02"]]
    });
    let body = json!({"table": {"rows": 3, "columns": columns}, "sample": sample});
    let table = server.put("/v1/tables/t/profile", &body).ok();
    assert_eq!((&table["columns"][0]["distinct"], &table["size_bytes"]), (&json!(2), &Value::Null));
    assert_eq!(rows(&server, "SELECT * FROM t WHERE point.x < 1"), 2.0);
}

#[test]
fn a_faulty_profile_is_refused_at_its_fault() {
    let server = Server::start();
    let keyed = &profile()["key_samples"][0];
    for (place, value, status, code, pointer) in [
        ("/table/rows", Value::Null, 422, "missing_field", "/table/rows"),
        ("/table/columns/1/nulls", Value::Null, 422, "missing_field", "/table/columns/1/nulls"),
        ("/table/columns/0/type", json!("bigynt"), 422, "invalid_type", "/table/columns/0/type"),
        ("/sample/id/2", json!("x"), 422, "invalid_value", "/sample/id/2"),
        ("/sample/id", json!([1]), 422, "inconsistent_statistics", "/sample/id"),
        ("/sample", json!({"di": [1]}), 422, "unknown_column", "/sample/di"),
        ("/sample", sample(0..30_001), 413, "sample_too_large", "/sample"),
        ("/key_samples", json!([keyed, keyed]), 422, "duplicate_column", "/key_samples/1/key"),
        ("/key_samples", json!(vec![keyed; 9]), 413, "sample_too_large", "/key_samples"),
        ("/key_samples/0/rate", json!(0), 422, "invalid_value", "/key_samples/0/rate"),
        ("/key_samples/0/sample", json!({"kind": ["usual"]}), 422, "missing_field", "/key_samples/0/sample"),
        ("/key_samples/0/sample", sample(0..100), 422, "inconsistent_statistics", "/key_samples/0/sample/id"),
    ] {
        let mut body = profile();
        *body.pointer_mut(place).unwrap() = value;
        assert_eq!(server.put("/v1/tables/t/profile", &body).problem(status, code)["pointer"], pointer);
    }
    assert_eq!(server.get("/v1/tables/t").status, 404);
}
