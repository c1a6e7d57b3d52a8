//! dbt's manifest, catalog and run results.

use serde_json::{Value, json};

use super::{edges, entry, message, send, send_form, set};
use crate::harness::Server;

fn metadata(kind: &str, version: u32) -> Value {
    let schema = format!("https://schemas.getdbt.com/dbt/{kind}/v{version}.json");
    json!({"dbt_schema_version": schema, "adapter_type": "duckdb", "project_name": "shop", "invocation_id": "1"})
}

/// A seed that a source names, a view, an ephemeral model, a table, an incremental model and a test.
fn manifest(version: u32) -> Value {
    let node = |id: &str, materialized: &str, parents: &[&str], sql: &str| {
        let (kind, name) = id.split_once(".shop.").unwrap();
        let mut node = json!({
            "resource_type": kind, "name": name, "database": "lake", "schema": "main", "a_later_field": 1,
            "config": {"materialized": materialized, "unique_key": "id"}, "depends_on": {"nodes": parents},
        });
        node[if version < 7 { "compiled_sql" } else { "compiled_code" }] = sql.replace('$', r#""lake"."main"."#).into();
        (id.to_owned(), node)
    };
    let nodes = [
        node("seed.shop.raw", "seed", &[], ""),
        node(
            "model.shop.staged",
            "view",
            &["source.shop.raw"],
            r#"-- it's "raw"
            select "id", amount from $"raw""#,
        ),
        node("model.shop.paid", "ephemeral", &["model.shop.staged"], r#"select * from $"staged""#),
        node(
            "model.shop.orders",
            "table",
            &["model.shop.paid"],
            r#"with p as (select * from $"staged") select * from p"#,
        ),
        node(
            "model.shop.history",
            "incremental",
            &["model.shop.orders"],
            r#"select * from $"orders" where id > (select max(id) from $"history")"#,
        ),
        node("model.shop.foreign", "table", &["model.shop.orders"], r#"select * exclude [id] from $"orders""#),
        node("test.shop.unique_id", "test", &["model.shop.orders"], r#"select id from $"orders" where id is null"#),
    ];
    json!({
        "metadata": metadata("manifest", version),
        "nodes": nodes.into_iter().collect::<Value>(),
        "sources": Value::from_iter([node("source.shop.raw", "", &[], "")]),
    })
}

fn run_results(command: &str) -> String {
    let result = |id: &str, status: &str, seconds: f64| json!({"unique_id": id, "status": status, "execution_time": seconds, "adapter_response": {"rows_affected": 250}});
    let results = [
        result("seed.shop.raw", "success", 3.0),
        result("model.shop.foreign", "success", 41.0),
        result("model.shop.history", "error", 0.5),
        result("test.shop.unique_id", "pass", 1.0),
    ];
    json!({"metadata": metadata("run-results", 6), "results": results, "args": {"which": command}}).to_string()
}

#[test]
fn a_manifest_gives_the_nodes_that_run() {
    let server = Server::start();
    for version in [4, 12] {
        let import = send(&server, "", manifest(version).to_string()).ok();
        assert_eq!((&import["format"], &import["workflow"]["name"]), (&json!("dbt"), &json!("shop")));
        assert_eq!(edges(&import), set("raw>staged staged>orders orders>history orders>foreign"));
        let tasks = &import["workflow"]["tasks"];
        assert_eq!(
            (&entry(tasks, "id", "staged")["view"], &entry(tasks, "id", "history")["write_mode"]),
            (&json!(true), &json!("merge"))
        );
        let unresolved = import["findings"].as_array().unwrap().iter().filter(|it| it["code"] == "unresolved_sql");
        assert_eq!(unresolved.map(|finding| &finding["task"]).collect::<Vec<_>>(), ["foreign"]);
        assert!(message(&import, "skipped_tests").ends_with('1'));
        assert_eq!(server.plan(&import["workflow"])["plan"]["order"].as_array().unwrap().len(), 5);
    }
    let import = send(&server, "?tests=true", manifest(12).to_string()).ok();
    assert!(edges(&import).contains("orders>unique_id"));
    server.plan(&import["workflow"]);
}

#[test]
fn a_manifest_that_was_only_parsed_asks_to_be_compiled() {
    let (server, mut manifest) = (Server::start(), manifest(12));
    manifest["nodes"].as_object_mut().unwrap().values_mut().for_each(|node| node["compiled_code"] = Value::Null);
    let import = send(&server, "", manifest.to_string()).ok();
    assert!(
        entry(&import["findings"], "code", "not_compiled")["fix"]["text"].as_str().unwrap().contains("dbt compile")
    );
    assert_eq!(edges(&import), set("raw>staged staged>orders orders>history orders>foreign"));
    assert_eq!(server.plan(&import["workflow"])["verdict"], "unknown");
}

#[test]
fn the_catalog_gives_statistics_and_a_real_run_teaches_once() {
    let server = Server::start();
    let catalog = json!({"metadata": metadata("catalog", 1), "nodes": {"seed.shop.raw": {
        "metadata": {"database": "lake", "schema": "main", "name": "raw"},
        "columns": {"id": {"type": "HUGEINT", "index": 1}, "amount": {"type": "NUMBER(12,2)", "index": 2}},
        "stats": {"bytes": {"value": 4096}, "has_stats": {"value": true}},
    }}});
    let files = |command| [("m", manifest(12).to_string()), ("c", catalog.to_string()), ("r", run_results(command))];
    let import = send_form(&server, "", &files("build")).ok();
    let columns = json!([{"name": "id", "type": "bigint"}, {"name": "amount", "type": "decimal(12,2)"}]);
    assert_eq!(import["tables"], json!({"lake.main.raw": {"rows": 250, "size_bytes": 4096, "columns": columns}}));
    assert!(message(&import, "skipped_runs").contains("`history`"));

    let observations = json!({"observations": import["observations"]});
    let added = [(); 2].map(|()| server.post("/v1/clusters/default/observations", &observations).ok()["added"].clone());
    assert_eq!(added, [2, 0]);
    let steps = &server.plan(&import["workflow"])["plan"]["steps"];
    assert_eq!(entry(steps, "task", "orders")["estimate"]["rows"], 250);
    assert!((entry(steps, "task", "foreign")["seconds"].as_f64().unwrap() - 41.0).abs() < 0.01);

    assert_eq!(send(&server, "", run_results("build")).ok()["observations"], import["observations"]);
    assert_eq!(send_form(&server, "", &files("generate")).ok()["observations"], json!([]));
}
