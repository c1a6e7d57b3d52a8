//! One workflow on clusters of several sizes.

use serde_json::{Value, json};

use crate::harness::Server;

fn workflow() -> Value {
    let columns = json!([{"name": "customer", "type": "bigint", "distinct": 1e6}, {"name": "total", "type": "double"}]);
    json!({
        "tables": {"orders": {"rows": 2e9, "size_bytes": "20g", "columns": columns}},
        "tasks": [
            {"id": "spend", "sql": "SELECT customer, sum(total) AS spent FROM orders GROUP BY customer", "writes": "spend"},
            {"id": "report", "after": ["spend"], "cost": {"seconds": 60, "memory_bytes": "1m"}}
        ]
    })
}

fn column(answer: &Value, field: &str) -> Vec<f64> {
    answer["points"].as_array().unwrap().iter().map(|point| point[field].as_f64().unwrap()).collect()
}

#[test]
fn each_point_is_the_plan_on_that_cluster_and_the_cheapest_meets_the_deadline() {
    let (server, nodes) = (Server::start(), [16, 1, 4, 2]);
    let sweep = |deadline: Option<f64>| {
        server.post("/v1/sweeps", &json!({"workflow": workflow(), "nodes": nodes, "deadline_seconds": deadline})).ok()
    };
    let answer = sweep(None);
    let (seconds, hours) = (column(&answer, "seconds"), column(&answer, "core_hours"));
    for (at, nodes) in nodes.into_iter().enumerate() {
        let mut alone = workflow();
        alone["cluster"] = json!({"base": "default", "nodes": nodes});
        let plan = server.plan(&alone);
        assert_eq!(plan["plan"]["seconds"], seconds[at]);
        assert_eq!(plan["verdict"], answer["points"][at]["verdict"]);
        assert!((hours[at] - f64::from(nodes) * 4.0 * seconds[at] / 3600.0).abs() < 1e-9);
    }
    assert_eq!(answer["cheapest"], 1);
    assert_eq!(sweep(Some(seconds[2]))["cheapest"], 2);
    assert_eq!(sweep(Some(1.0))["cheapest"], Value::Null);
}

#[test]
fn with_no_sizes_it_goes_round_the_workflows_own_even_on_a_local_spark() {
    let mut workflow = workflow();
    workflow["cluster"] = json!({"spark_conf": {"spark.master": "local[2]"}});
    let answer = Server::start().post("/v1/sweeps", &json!({"workflow": workflow})).ok();
    assert_eq!(column(&answer, "nodes"), [1.0, 2.0, 4.0, 8.0]);
    assert!(column(&answer, "seconds").is_sorted_by(|a, b| a > b));
}

#[test]
fn a_fault_is_placed_in_the_sweep_or_in_its_workflow() {
    let server = Server::start();
    let broken = |field: &str, value: Value| {
        let mut workflow = workflow();
        workflow[field] = value;
        json!({"workflow": workflow})
    };
    for (request, code, pointer) in [
        (json!({"workflow": workflow(), "nodes": [1, 0]}), "invalid_value", "/nodes/1"),
        (json!({"workflow": workflow(), "nodes": []}), "invalid_value", "/nodes"),
        (
            json!({"workflow": workflow(), "clusters": [{"cores_per_node": 0}]}),
            "invalid_value",
            "/clusters/0/cores_per_node",
        ),
        (json!({"workflow": workflow(), "nodes": [1], "clusters": [{}]}), "conflicting_fields", "/clusters"),
        (broken("cluster", json!("none")), "unknown_cluster", "/workflow/cluster"),
        (broken("tables", json!({})), "unknown_table", "/workflow/tasks/0/sql"),
    ] {
        assert_eq!(server.post("/v1/sweeps", &request).problem(422, code)["pointer"], pointer);
    }
}
