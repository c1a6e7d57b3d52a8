//! What is wrong with a workflow is named, placed, and never stored.

use super::*;
use crate::harness::Server;

/// Each case is the request's tasks or further fields, a code, a pointer and, if there is one, the nearest name.
#[track_caller]
fn assert_refused(server: &Server, cases: &Value, request: impl Fn(&Value) -> Value) {
    for case in items(cases) {
        let problem = server.post("/v1/workflows", &request(&case[0])).problem(422, case[1].as_str().expect("a code"));
        assert_eq!((&problem["pointer"], &problem["suggestion"]), (&case[2], &case[3]), "{problem}");
    }
    assert!(!server.get("/v1/workflows").text.contains("\"id\""));
}

#[test]
fn wrong_tasks() {
    let ml = json!({"algorithm": "kmeans", "rows": 10, "features": 2});
    let cases = json!([
        [[], "invalid_value", "/tasks"],
        [[{"id": ""}], "invalid_name", "/tasks/0/id"],
        [[{"id": "a"}, {"id": "a"}], "repeated_task", "/tasks/1/id"],
        [[{"id": "load"}, {"id": "b", "depends_on": ["load", "laod"]}], "unknown_task", "/tasks/1/depends_on/1", "load"],
        [[{"id": "load"}, {"id": "b", "after": ["Load"]}], "unknown_task", "/tasks/1/after/0", "load"],
        [[{"id": "a", "reads": ["event"]}], "unknown_table", "/tasks/0/reads/0", "events"],
        [[{"id": "a"}, {"id": "A"}, {"id": "b", "reads": ["a"]}], "ambiguous_name", "/tasks/2/reads/0"],
        [[{"id": "a", "reads": ["new"]}, {"id": "b", "after": ["a"], "writes": "new"}], "unknown_table", "/tasks/0/reads/0"],
        [[{"id": "a"}, {"id": "b", "cost": {"input_bytes": {"a": 1}}}], "unknown_task", "/tasks/1/cost/input_bytes/a"],
        [[{"id": "a", "cost": {"seconds": -1}}], "invalid_value", "/tasks/0/cost/seconds"],
        [[{"id": "a", "dependson": []}], "unknown_field", "/tasks/0/dependson", "depends_on"],
        [[{"id": "a", "view": true, "writes": "t"}], "conflicting_fields", "/tasks/0/writes"],
        [[{"id": "a", "write_mode": "append"}], "conflicting_fields", "/tasks/0/write_mode"],
        [[{"id": "a", "platform": "auto"}], "conflicting_fields", "/tasks/0/platform"],
        [[{"id": "a", "sql": "SELECT 1", "ml": ml}], "conflicting_fields", "/tasks/0/ml"],
        [[{"id": "a", "ml": {"algorithm": "kmeans", "rows": 10}}], "missing_field", "/tasks/0/ml/features"],
        [[{"id": "a", "waive": [{"code": "x", "reason": " "}]}], "invalid_value", "/tasks/0/waive/0/reason"],
        [[{"id": "a", "waive": [{"code": "missing_costs", "reason": "a mail"}]}], "invalid_value", "/tasks/0/waive/0/code", "missing_cost"],
        [[{"id": "a", "spark_conf": {"spark.executor.cores": 0}}], "invalid_setting", "/tasks/0/spark_conf/spark.executor.cores"]
    ]);
    assert_refused(&Server::start(), &cases, |tasks| json!({"tables": {"events": table(10)}, "tasks": tasks}));
}

#[test]
fn wrong_sql() {
    let ids = json!({"id": "ids", "sql": "SELECT id AS number FROM events"});
    let cases = json!([
        [[{"id": "a", "sql": "SELECT * FROM evnts"}], "unknown_table", "/tasks/0/sql", "events"],
        [[{"id": "a", "sql": "SELECT * FROM idz"}, ids], "unknown_table", "/tasks/0/sql", "ids"],
        [[{"id": "a", "sql": "SELECT numbr FROM ids"}, ids], "unknown_column", "/tasks/0/sql", "number"],
        [[{"id": "a", "sql": "CREATE TABLE t AS SELECT 1 AS x", "writes": "u"}], "conflicting_fields", "/tasks/0/writes"],
        [[{"id": "a", "sql": "CREATE TABLE t AS SELECT 1 AS x", "view": true}], "conflicting_fields", "/tasks/0/view"],
        [[{"id": "a", "sql": "INSERT INTO events SELECT 1, 2", "write_mode": "merge"}], "conflicting_fields", "/tasks/0/write_mode"]
    ]);
    assert_refused(&Server::start(), &cases, |tasks| json!({"tables": {"events": table(10)}, "tasks": tasks}));
}

#[test]
fn wrong_scheduling() {
    let one = json!([{"id": "gpu"}]);
    let cases = json!([
        [{"scheduler": "heft"}, "conflicting_fields", "/scheduling/scheduler"],
        [{"scheduler": "kahn", "resources": one}, "conflicting_fields", "/scheduling/scheduler"],
        [{"objective": "memory", "resources": one}, "conflicting_fields", "/scheduling/objective"],
        [{"max_switches": 1, "resources": one}, "conflicting_fields", "/scheduling/max_switches"],
        [{"memory_limit_bytes": 1, "resources": one}, "conflicting_fields", "/scheduling/memory_limit_bytes"],
        [{"resources": []}, "invalid_value", "/scheduling/resources"],
        [{"resources": [{"id": "gpu"}, {"id": "gpu"}]}, "repeated_resource", "/scheduling/resources/1/id"],
        [{"resources": [{"id": "gpu", "speed": 0}]}, "invalid_value", "/scheduling/resources/0/speed"],
        [{"resources": one, "bandwidth_bytes_per_s": 0}, "invalid_value", "/scheduling/bandwidth_bytes_per_s"],
        [{"resources": [{"id": "gpu", "platforms": ["spark"]}]}, "unserved_platform", "/tasks/0/platform"],
        [{"resources": [{"id": "gpu1"}]}, "unknown_resource", "/tasks/0/cost/seconds_by_resource/gpu", "gpu1"]
    ]);
    let tasks = json!([{"id": "a", "cost": {"seconds_by_resource": {"gpu": 1}}}]);
    assert_refused(&Server::start(), &cases, |scheduling| json!({"tasks": tasks, "scheduling": scheduling}));
}

#[test]
fn a_cycle_names_its_tasks_in_order_and_no_others() {
    let server = Server::start();
    let tasks = json!([
        {"id": "below", "depends_on": ["c"]},
        {"id": "a", "after": ["c"], "writes": "t"},
        {"id": "c", "depends_on": ["b", "above"]},
        {"id": "b", "reads": ["t"], "writes": "u"},
        {"id": "above"}
    ]);
    // `b` is ordered before the writer of `t`, so it reads the stored table, and that is no cycle.
    let answer = server.plan(&json!({"tables": {"t": table(10)}, "tasks": tasks}));
    assert_eq!(answer["tables"], json!(["t"]));

    let tasks = json!([
        {"id": "below", "depends_on": ["c"]},
        {"id": "a", "reads": ["u"], "writes": "t"},
        {"id": "c", "depends_on": ["b"], "writes": "u"},
        {"id": "b", "reads": ["t"]}
    ]);
    let problem = server.post("/v1/workflows", &json!({"tasks": tasks})).problem(422, "cycle");
    assert_eq!(problem["tasks"], json!(["a", "b", "c"]));
    assert!(problem["detail"].as_str().unwrap().contains("add `b` to the `after` of `a`"));
}

#[test]
fn limits_that_cannot_be_met() {
    let server = Server::start();
    let tasks = [task("a", "spark", &[], 1), task("b", "python", &["a"], 1), task("c", "spark", &["b"], 1)];
    let request = json!({"tasks": tasks, "scheduling": {"max_switches": 1}});
    let problem = server.post("/v1/workflows?dry_run=true", &request).problem(422, "limit_not_met");
    assert!(problem["detail"].as_str().unwrap().contains("at least 2"));

    let view = |n: usize| json!({"id": n.to_string(), "view": true, "depends_on": [(n - 1).to_string()]});
    let tasks: Vec<Value> = [json!({"id": "0"})].into_iter().chain((1..200).map(view)).collect();
    server.post("/v1/workflows", &json!({"tasks": tasks})).problem(422, "views_too_deep");
}
