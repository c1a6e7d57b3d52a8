//! Spark tasks on several resources still run on one cluster.

use super::*;
use crate::harness::Server;

/// Six copies of a task on `resources` at once. Returns the time of one alone, and the plan.
fn six(server: &Server, task: &Value, rows: u64, cluster: &Value, resources: u32) -> (f64, Value) {
    let copy = |index: u32| {
        let mut task = task.clone();
        task["id"] = format!("t{index}").into();
        task
    };
    let mut workflow = json!({"tables": {"events": table(rows)}, "cluster": cluster, "tasks": [copy(0)]});
    let alone = number(&server.plan(&workflow)["plan"]["seconds"]);
    (workflow["tasks"], workflow["scheduling"]) = ((0..6).map(copy).collect(), json!({"resources": resources}));
    (alone, server.plan(&workflow)["plan"].clone())
}

#[test]
fn tasks_that_each_fill_the_cluster_gain_nothing_from_running_side_by_side() {
    let server = Server::start();
    let sql = json!({"sql": "SELECT id, count(*) FROM events GROUP BY id"});
    let ml = json!({"platform": "spark", "ml": {"algorithm": "kmeans", "rows": 2e8, "features": 10}});
    for (task, resources) in [(&sql, 2), (&sql, 6), (&ml, 6)] {
        let (alone, plan) = six(&server, task, 4_000_000_000, &json!({"nodes": 2}), resources);
        assert_near(&plan["seconds"], 6.0 * alone, 0.1);
        assert_near(&plan["lower_bound"]["seconds"], 6.0 * alone, 0.1);
        assert_near(&plan["steps"][0]["slowdown"], f64::from(resources), 0.1);
        assert!(number(&plan["seconds_high"]) > 1.3 * number(&plan["seconds"]), "{plan}");
    }
}

#[test]
fn tasks_overlap_in_what_they_leave_idle() {
    let task = json!({"sql": "SELECT kind, count(*) FROM events GROUP BY kind"});
    let (alone, plan) = six(&Server::start(), &task, 1_000_000, &json!({"nodes": 50}), 6);
    assert_near(&plan["seconds"], alone, 1e-9);
    assert_eq!(plan["steps"][0].get("slowdown"), None);
}

#[test]
fn tasks_share_the_executors_memory_too() {
    let server = Server::start();
    // One task sorts all rows, so 63 cores stay idle.
    let task = json!({"sql": "SELECT id, row_number() OVER (ORDER BY id) FROM events"});
    let slowdown = |memory| {
        let cluster = json!({"cores_per_node": 64, "executor_memory_bytes": memory});
        let (alone, plan) = six(&server, &task, 200_000_000, &cluster, 6);
        number(&plan["seconds"]) / alone
    };
    let (ample, tight) = (slowdown("1000g"), slowdown("24g"));
    assert!(ample < 1.5 && tight > 3.0, "{ample} and {tight}");
}

#[test]
fn a_declared_time_holds_whatever_else_runs() {
    let task = json!({"sql": "SELECT id, count(*) FROM events GROUP BY id", "cost": {"seconds": 100}});
    let (_, plan) = six(&Server::start(), &task, 4_000_000_000, &json!({"nodes": 2}), 6);
    assert_eq!(plan["seconds"], 100.0);
}

#[test]
fn a_number_stands_for_equal_resources() {
    let server = Server::start();
    let workflow = |resources: Value| {
        let tasks: Vec<Value> = ["a", "b", "c"].map(|id| task(id, "python", &[], 0)).into();
        json!({"tasks": tasks, "scheduling": {"resources": resources}})
    };
    assert_eq!(server.plan(&workflow(json!(2))), server.plan(&workflow(json!([{"id": "r1"}, {"id": "r2"}]))));
    for (resources, status, code) in
        [(json!(0), 422, "invalid_value"), (json!(1.5), 422, "invalid_value"), (json!(1e9), 413, "too_many_resources")]
    {
        let problem = server.post("/v1/workflows", &workflow(resources)).problem(status, code);
        assert_eq!(problem["pointer"], "/scheduling/resources");
    }
}

#[test]
fn a_run_that_was_slowed_by_others_is_not_slowed_twice() {
    let server = Server::start();
    let query = |id| json!({"id": id, "sql": "SELECT id, count(*) FROM events GROUP BY id"});
    let (tables, tasks) = (json!({"events": table(4_000_000_000)}), [query("a"), query("b")]);
    let workflow = json!({"name": "nightly", "tables": tables, "tasks": tasks, "scheduling": {"resources": 2}});
    let stored = server.submit(&workflow);
    let planned = server.reaches(&stored, "planned");
    let run = server.post(&format!("{stored}/runs"), &json!({})).ok();
    let finished = |task| json!({"type": "finished", "task": task, "seconds": step(&planned, task)["seconds"]});
    let events = format!("/v1/runs/{}/events", run["id"].as_str().unwrap());
    server.post(&events, &json!({"events": [finished("a"), finished("b")]})).ok();

    let again = server.plan(&workflow);
    assert_eq!(step(&again, "a")["estimate"]["evidence"]["source"], "own_runs");
    assert_near(&again["plan"]["seconds"], number(&planned["plan"]["seconds"]), 1e-6);
}

#[test]
fn python_tasks_that_fit_only_one_at_a_time_are_unknown_side_by_side() {
    let server = Server::start();
    let tasks = ["a", "b"].map(|id| json!({"id": id, "cost": {"seconds": 10, "memory_bytes": "5g"}}));
    let plan = |resources: u32| server.plan(&json!({"tasks": tasks, "scheduling": {"resources": resources}}));
    assert_eq!(plan(1)["verdict"], "fits");
    assert_eq!(findings(&plan(2), "python_memory")[0]["verdict"], "unknown");
}
