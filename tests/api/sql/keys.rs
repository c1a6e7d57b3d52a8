//! Declared keys, foreign keys and sort order.

use serde_json::{Value, json};

use super::{finding, rows_of};
use crate::harness::Server;

fn columns(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"name": name, "type": "bigint"})).collect()
}

#[test]
fn a_foreign_key_gives_each_row_one_match_even_in_a_larger_table() {
    let server = Server::start();
    let sales = json!({"rows": 1e7, "size_bytes": "1g", "columns": columns(&["ticket", "item"])});
    server.put("/v1/tables/shop.sales", &sales).ok();
    let returns = json!({"rows": 1e5, "size_bytes": "9m", "columns": columns(&["receipt", "item"])});
    server.put("/v1/tables/shop.returns", &returns).ok();
    let join = json!({"sql": "SELECT 1 FROM shop.sales s JOIN shop.returns r ON ticket = receipt AND s.item = r.item"});
    assert!(finding(&server.estimate(&join), "missing_statistics").is_some());

    let unique = json!([["ticket", "item"]]);
    server.patch("/v1/tables/shop.sales", &json!({"unique_keys": unique})).ok();
    assert_eq!(server.get("/v1/tables/shop.sales").ok()["unique_keys"], unique);
    assert_eq!(rows_of(&server.estimate(&join)), 1e5);
    assert_eq!(rows_of(&server.estimate(&json!({"sql": "SELECT DISTINCT ticket, item FROM shop.sales"}))), 1e7);

    server.put("/v1/tables/shop.sales", &sales).ok();
    let foreign = json!([{"columns": ["receipt", "item"], "table": "sales", "table_columns": ["ticket", "item"]}]);
    server.patch("/v1/tables/shop.returns", &json!({"foreign_keys": foreign})).ok();
    assert_eq!(server.get("/v1/tables/shop.returns").ok()["foreign_keys"], foreign);
    let answer = server.estimate(&join);
    assert_eq!(rows_of(&answer), 1e5);
    assert!(finding(&answer, "missing_statistics").is_none());
}

#[test]
fn a_range_of_the_sort_column_reads_a_part_of_the_table() {
    let server = Server::start();
    let id = json!({"name": "id", "type": "bigint", "min": 1, "max": 1e9, "distinct": 1e9});
    let rows_read = |sorted_by: &[&str]| {
        let table = json!({"rows": 1e9, "size_bytes": "100g", "columns": [id], "sorted_by": sorted_by});
        let answer = server.estimate(&json!({"sql": "SELECT * FROM t WHERE id <= 10000000", "tables": {"t": table}}));
        answer["metrics"]["input_rows"].as_f64().unwrap()
    };
    assert_eq!(rows_read(&[]), 1e9);
    assert!((1e7..1.3e7).contains(&rows_read(&["id"])));
}

#[test]
fn a_key_must_name_columns_of_its_table() {
    let table = json!({"columns": columns(&["id"]), "unique_keys": [["idd"]]});
    Server::start().put("/v1/tables/t", &table).problem(422, "unknown_column");
}
