//! Stored tables: declaring, changing, adding files, and what survives a failure.

use std::io::Write;
use std::net::Shutdown;
use std::ops::Range;
use std::thread;

use serde_json::{Value, json};

use crate::harness::{Server, answer_on};

fn orders() -> Value {
    json!({
        "rows": 1000, "size_bytes": 64000, "format": "orc", "compression": "zstd", "files": 3, "partitioned_by": ["day"],
        "columns": [
            {"name": "Id", "type": "bigint", "distinct": 1000, "nulls": 0, "min": 1, "max": 9007199254740993_u64},
            {"name": "day", "type": "date", "histogram": ["2025-01-01", "2025-03-01", "2025-12-31"]},
            {"name": "note", "type": "string", "average_bytes": 7.25, "most_common": [{"value": "ok", "rows": 900}]},
            {"name": "tags", "type": "array<string>", "average_items": 2.5},
        ]
    })
}

fn figures(mut table: Value) -> Value {
    table.as_object_mut().unwrap().retain(|field, _| !["name", "updated_at", "detected"].contains(&field.as_str()));
    table
}

fn csv(ids: Range<u32>) -> String {
    ids.fold("id,kind\n".to_owned(), |text, id| text + &format!("{id},k{}\n", id % 4))
}

fn rows_of(server: &Server, sql: &str) -> u64 {
    server.estimate(&json!({"sql": sql}))["rows"].as_u64().unwrap()
}

#[test]
fn a_declared_table_reads_back_as_it_was_given_and_survives_a_crash() {
    let mut server = Server::start();
    server.put("/v1/tables/Shop.Orders", &orders()).ok();
    server.restart();
    let table = server.get("/v1/tables/SHOP.orders").ok();
    assert_eq!(table["name"], "shop.orders");
    assert!(table["updated_at"].is_string());
    assert_eq!(figures(table.clone()), orders());
    assert_eq!(figures(server.put("/v1/tables/copy", &table).ok()), orders());
    assert_eq!(server.get("/v1/tables/shop.order").problem(404, "unknown_table")["suggestion"], "shop.orders");
}

#[test]
fn a_refused_declaration_points_at_its_fault_and_leaves_the_old_one() {
    let server = Server::start();
    server.put("/v1/tables/t", &orders()).ok();
    for (method, column, code, pointer) in [
        ("PUT", json!({"name": "a"}), "missing_field", "/columns/0/type"),
        ("PUT", json!({"name": "a", "type": "date", "min": "soon"}), "invalid_value", "/columns/0/min"),
        ("PUT", json!({"name": "a", "type": "int", "histogram": [1, "x"]}), "invalid_value", "/columns/0/histogram/1"),
        ("PUT", json!({"name": "a", "type": "int", "min": 2, "max": 1}), "inconsistent_statistics", "/columns/0/min"),
        ("PATCH", json!({"name": "new"}), "missing_field", "/columns/0/type"),
        ("PATCH", json!({"name": "day", "max": 7.5}), "invalid_value", "/columns/0/max"),
        ("PATCH", json!({"name": "note", "nulls": 2000}), "inconsistent_statistics", "/columns/0/nulls"),
    ] {
        let reply = server.send(method, "/v1/tables/t", &[], json!({"columns": [column]}).to_string());
        assert_eq!(reply.problem(422, code)["pointer"], pointer);
    }
    assert_eq!(figures(server.get("/v1/tables/t").ok()), orders());
}

#[test]
fn a_patch_changes_what_it_names_and_keeps_the_rest() {
    let server = Server::start();
    server.patch("/v1/tables/t", &json!({})).problem(404, "unknown_table");
    server.put("/v1/tables/t", &orders()).ok();
    server.patch("/v1/tables/t", &json!({"rows": 5000, "columns": [{"name": "NOTE", "nulls": 7}]})).ok();
    let change = json!({"columns": [{"name": "new", "type": "int"}, {"name": "id", "type": "string"}]});
    let changed = server.patch("/v1/tables/t", &change).ok();

    let mut expected = orders();
    expected["rows"] = json!(5000);
    expected["columns"][0] = json!({"name": "id", "type": "string"});
    expected["columns"][2]["nulls"] = json!(7);
    expected["columns"].as_array_mut().unwrap().push(json!({"name": "new", "type": "int"}));
    assert_eq!(figures(changed), expected);
}

#[test]
fn estimates_follow_every_change_at_once() {
    let server = Server::start();
    server.put("/v1/tables/t", &json!({"rows": 10})).ok();
    assert_eq!(rows_of(&server, "SELECT * FROM t"), 10);
    server.patch("/v1/tables/t", &json!({"rows": 20})).ok();
    assert_eq!(rows_of(&server, "SELECT * FROM t"), 20);
    server.upload("t", csv(0..40));
    assert_eq!(rows_of(&server, "SELECT * FROM t"), 40);
    let problem = server.post("/v1/estimates/sql", &json!({"sql": "SELECT * FROM tt"})).problem(422, "unknown_table");
    assert_eq!(problem["suggestion"], "t");
    assert_eq!(server.delete("/v1/tables/t").status, 204);
    server.post("/v1/estimates/sql", &json!({"sql": "SELECT * FROM t"})).problem(422, "unknown_table");
    server.delete("/v1/tables/t").problem(404, "unknown_table");
}

#[test]
fn a_patch_outweighs_the_files_and_later_files_still_count() {
    let server = Server::start();
    server.upload("t", csv(0..400));
    server.patch("/v1/tables/t", &json!({"rows": 4000})).ok();
    assert_eq!(rows_of(&server, "SELECT * FROM t WHERE kind = 'k1'"), 1000);
    let kinds = json!({"name": "kind", "most_common": [{"value": "k1", "rows": 3000}]});
    server.patch("/v1/tables/t", &json!({"columns": [kinds, {"name": "extra", "type": "int"}]})).ok();
    assert_eq!(rows_of(&server, "SELECT extra FROM t WHERE kind = 'k1'"), 3000);
    assert_eq!(server.send("POST", "/v1/tables/t/data", &[], csv(400..500)).ok()["rows"], 4100);
}

#[test]
fn files_added_side_by_side_are_all_counted() {
    let server = Server::start();
    thread::scope(|scope| {
        for file in 0..8 {
            let server = &server;
            scope.spawn(move || server.send("POST", "/v1/tables/t/data", &[], csv(file * 50..file * 50 + 50)).ok());
        }
    });
    let table = server.get("/v1/tables/t").ok();
    assert_eq!([&table["rows"], &table["files"], &table["columns"][0]["max"]], [400, 8, 399]);
}

#[test]
fn small_files_count_through_patches_restarts_and_the_merging_of_their_parts() {
    let mut server = Server::start();
    let add =
        |server: &Server, file: u32| server.send("POST", "/v1/tables/t/data", &[], csv(file * 4..file * 4 + 4)).ok();
    (0..3).for_each(|file| drop(add(&server, file)));
    server.patch("/v1/tables/t", &json!({"files": 30})).ok();
    (3..6).for_each(|file| drop(add(&server, file)));
    server.restart();
    assert_eq!(rows_of(&server, "SELECT * FROM t WHERE id >= 8 AND kind = 'k1'"), 4);
    // More files than a summary has parts.
    (6..139).for_each(|file| drop(add(&server, file)));
    let table = add(&server, 139);
    assert_eq!([&table["rows"], &table["files"], &table["columns"][0]["distinct"]], [560, 167, 560]);
    assert_eq!(rows_of(&server, "SELECT * FROM t WHERE id % 4 = 1 AND kind = 'k1'"), 140);

    let private = server.send("POST", "/v1/tables/t/data?withhold=kind", &[], csv(560..564));
    assert!(
        private.ok()["rows"] == 564 && !private.text.contains("k1") && !add(&server, 141).to_string().contains("k1")
    );
    server.upload("t", csv(0..2));
    assert_eq!(add(&server, 1)["rows"], 6);
}

#[test]
fn a_retried_file_is_counted_once() {
    let mut server = Server::start();
    let add = |server: &Server, query: &str, file: String| {
        server.send("POST", &format!("/v1/tables/t/data{query}"), &[("idempotency-key", "monday")], file)
    };
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| add(&server, "", csv(0..10)).ok()))));
    server.restart();
    assert_eq!(add(&server, "", csv(0..10)).ok()["rows"], 10);
    add(&server, "", csv(0..11)).problem(422, "idempotency_key_reused");
    add(&server, "?total_rows=99", csv(0..10)).problem(422, "idempotency_key_reused");
    server.upload("t", csv(0..5));
    assert_eq!(add(&server, "", csv(0..10)).ok()["rows"], 15, "a table that starts afresh has seen no key");
}

#[test]
fn a_file_is_not_merged_into_declared_statistics() {
    let server = Server::start();
    server.put("/v1/tables/t", &orders()).ok();
    server.send("POST", "/v1/tables/t/data", &[], csv(0..10)).problem(422, "table_is_declared");
}

#[test]
fn parameters_describe_the_file() {
    let server = Server::start();
    let query =
        "partition=day=2025-01-15/zone=Europe/Paris&partition=hour%3D7&total_rows=1e6&size_bytes=2g&keep_sample=false";
    let table = server.send("PUT", &format!("/v1/tables/t/data?{query}"), &[], csv(0..100)).ok();
    assert_eq!([&table["rows"], &table["size_bytes"]], [1_000_000_u64, 2 << 30]);
    assert_eq!(table["partitioned_by"], json!(["day", "zone", "hour"]));
    assert_eq!(table["columns"][3]["min"], "Europe/Paris");
    for wrong in ["partition=day", "total_rows=-1", "keep_sample=never"] {
        server.send("PUT", &format!("/v1/tables/t/data?{wrong}"), &[], csv(0..9)).problem(400, "invalid_parameter");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_crash_during_an_upload_leaves_no_file_behind() {
    let spools = tempfile::TempDir::new().unwrap();
    let mut server = Server::start_with(&[("TMPDIR", spools.path().to_str().unwrap())]);
    let _in_progress = server.begin("PUT", "/v1/tables/t/data", 10_000);
    server.kill();
    assert_eq!(spools.path().read_dir().unwrap().count(), 0);
}

#[test]
fn an_upload_that_fails_leaves_the_old_statistics() {
    let server = Server::start();
    server.upload("t", csv(0..10));
    let before = server.get("/v1/tables/t").ok();
    for method in ["PUT", "POST"] {
        // What arrives is a sound CSV file; only the announced length shows that it was cut off.
        let mut connection = server.begin(method, "/v1/tables/t/data", 10_000);
        connection.write_all(csv(0..50).as_bytes()).unwrap();
        connection.shutdown(Shutdown::Write).unwrap();
        assert!(answer_on(connection).contains("unreadable_body"));
        assert_eq!(server.send(method, "/v1/tables/t/data", &[], b"PAR1\x15\x04\x15").status, 400);
        let form = [("content-type", "multipart/form-data; boundary=x")];
        server.send(method, "/v1/tables/t/data", &form, "--x\r\n").problem(400, "unreadable_body");
    }
    assert_eq!(server.get("/v1/tables/t").ok(), before);
}
