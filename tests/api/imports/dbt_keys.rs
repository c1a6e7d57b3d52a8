//! The keys that dbt's tests assert.

use serde_json::{Value, json};

use super::send_form;
use crate::harness::{Server, project_file};

#[test]
fn unique_and_relationships_tests_become_keys() {
    let read = |name: &str| std::fs::read_to_string(project_file("tests/imports/shop/built").join(name)).unwrap();
    let mut manifest: Value = serde_json::from_str(&read("manifest.json")).unwrap();
    let mut nodes = manifest["nodes"].as_object().unwrap().values();
    let mut test = nodes.find(|node| node["test_metadata"]["name"] == "unique").unwrap().clone();
    test["test_metadata"] =
        json!({"name": "relationships", "kwargs": {"column_name": "customer_id", "field": "customer_id"}});
    manifest["nodes"]["test.shop.everywhere"] = test.clone();
    test["config"]["where"] = "customer_id > 5".into();
    manifest["nodes"]["test.shop.in_part"] = test;

    let files = [("manifest.json", manifest.to_string()), ("catalog.json", read("catalog.json"))];
    let import = send_form(&Server::start(), "", &files).ok();
    let mut tables = import["tables"].as_object().unwrap().iter();
    let (name, table) = tables.find(|(name, _)| name.ends_with("dim_customers")).unwrap();
    assert_eq!(table["unique_keys"], json!([["customer_id"]]));
    let key = json!({"columns": ["customer_id"], "table": name, "table_columns": ["customer_id"]});
    assert_eq!(table["foreign_keys"], json!([key]));
}
