//! When two spellings are one table.

use serde_json::{Value, json};

use super::{edges, rows, send, set};
use crate::harness::Server;

/// Each case of the shared file, both ways round: its database, two names, and whether they may be one table.
fn cases() -> Vec<(Value, String, String, bool)> {
    let cases: Vec<Value> = serde_json::from_str(include_str!("../../table-names.json")).unwrap();
    let both_ways = cases.iter().flat_map(|case| [(case, "a", "b"), (case, "b", "a")]);
    let name = |name: &Value| name.as_str().unwrap().to_owned();
    both_ways
        .map(|(it, a, b)| (it["database"].clone(), name(&it[a]), name(&it[b]), it["may_be_same"] == true))
        .collect()
}

#[test]
fn a_script_orders_statements_whose_tables_may_be_the_same() {
    let server = Server::start();
    for (database, a, b, may_be_same) in cases() {
        let start = database.as_str().map(|name| format!("USE {name};")).unwrap_or_default();
        for statements in [
            format!("CREATE TABLE backup AS SELECT * FROM {a}; DELETE FROM {b} WHERE id < 5"),
            format!("INSERT INTO {a} SELECT 1 AS id; SELECT * FROM {b}"),
            format!("INSERT INTO {a} SELECT 1 AS id; DROP TABLE {b}"),
        ] {
            let import = send(&server, "", format!("{start} {statements}")).ok();
            assert_eq!(edges(&import).len(), usize::from(may_be_same), "{start} {statements}");
            server.plan(&import["workflow"]);
        }
    }
}

#[test]
fn a_workflow_orders_tasks_whose_tables_may_be_the_same() {
    let server = Server::start();
    for (database, a, b, may_be_same) in cases() {
        let task = |id: &str, field: &str, value: Value| json!({"id": id, field: value, "cost": {"seconds": 10}});
        for second in [task("second", "reads", json!([b])), task("second", "writes", json!(b))] {
            let workflow = json!({
                "database": database,
                "tables": {a.to_lowercase(): {"rows": 5}, b.to_lowercase(): {"rows": 5}},
                "tasks": [task("first", "writes", json!(a)), second],
                "scheduling": {"resources": [{"id": "one"}, {"id": "two"}]},
            });
            let seconds = server.plan(&workflow)["plan"]["seconds"].as_f64().unwrap();
            assert_eq!(seconds >= 20.0, may_be_same, "{workflow}");
        }
    }
}

#[test]
fn a_delete_follows_its_backup_whatever_names_the_catalog() {
    let server = Server::start();
    server.put("/v1/tables/main.shop.orders", &json!({"rows": 700})).ok();
    for start in ["USE CATALOG main", "SET CATALOG 'main'", "USE main.other", "USE CATALOG main; USE other"] {
        let script =
            "CREATE TABLE shop.zbackup AS SELECT * FROM shop.orders; DELETE FROM main.shop.orders WHERE id < 5";
        let import = send(&server, "", format!("{start}; {script}")).ok();
        assert_eq!(edges(&import), set("create_zbackup>delete_orders"));
        assert_eq!(rows(&server.plan(&import["workflow"]), "create_zbackup"), 700.0);
    }
}

#[test]
fn rows_and_views_carry_over_from_one_spelling_to_another() {
    let server = Server::start();
    let script = "CREATE TABLE main.shop.t AS SELECT id FROM range(40);
                  INSERT INTO shop.t SELECT id FROM range(2);
                  CREATE VIEW main.shop.v AS SELECT * FROM main.shop.t;
                  SELECT * FROM shop.v;
                  DROP TABLE shop.t";
    let import = send(&server, "", script).ok();
    assert_eq!(import["findings"], json!([]));
    assert!(edges(&import).contains("select_v>drop_t"));
    assert_eq!(rows(&server.plan(&import["workflow"]), "select_v"), 42.0);
}
