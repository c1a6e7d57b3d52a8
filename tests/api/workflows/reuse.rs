//! A task's estimate depends on its own inputs alone: not on other tasks, and not on what was planned before.

use super::*;
use crate::harness::Server;

/// `c0` to `c<columns - 1>`. The first is skewed, and the next two are equal, which only a sample can tell.
fn csv(rows: u64, columns: u64) -> String {
    let cell = |row: u64, column: u64| match column {
        0 if row.is_multiple_of(3) => 0,
        0..=2 => row % 1000,
        _ => row % column,
    };
    let line = |row| (0..columns).map(|column| cell(row, column).to_string()).collect::<Vec<_>>().join(",") + "\n";
    let header = (0..columns).map(|column| format!("c{column}")).collect::<Vec<_>>().join(",") + "\n";
    [header].into_iter().chain((0..rows).map(line)).collect()
}

#[test]
fn unrelated_tasks_whose_outputs_exceed_the_memory_budget_change_no_estimate() {
    let server = Server::start();
    server.upload("t", csv(30_000, 20));
    let copy = |id: &str| json!({"id": id, "sql": "SELECT * FROM t"});
    let second = json!({"id": "second", "sql": "SELECT * FROM first WHERE c3 < 2"});
    let joined = "SELECT a.c0 FROM second a JOIN last b ON a.c0 = b.c0 WHERE a.c1 < 99 AND a.c2 < 99 AND b.c1 < 99";
    let joined = json!({"id": "joined", "sql": joined});
    let plan = |tasks: Vec<Value>| server.plan(&json!({"tasks": tasks, "scheduling": {"scheduler": "kahn"}}));
    let alone = plan(vec![copy("first"), second.clone(), copy("last"), joined.clone()]);

    // Each output's sample takes 2.4 MB, and all of them wait for `all`.
    let others: Vec<String> = (0..120).map(|index| format!("other{index}")).collect();
    let mut tasks = vec![copy("first"), second, json!({"id": "early", "depends_on": ["second"]})];
    tasks.extend(others.iter().map(|id| copy(id)));
    tasks.extend([json!({"id": "all", "sql": "SELECT 1", "depends_on": others}), copy("last"), joined]);
    assert_eq!(step(&plan(tasks), "joined")["estimate"], step(&alone, "joined")["estimate"]);
}

#[test]
fn a_plan_is_the_same_after_any_earlier_plans_as_on_a_new_server() {
    let mut server = Server::start();
    server.upload("t", csv(3000, 5));
    let tasks = json!([
        {"id": "view", "view": true, "sql": "SELECT * FROM t WHERE c1 < :limit"},
        {"id": "held", "sql": "SELECT c0, c2 FROM view WHERE c2 < 500"},
        {"id": "write", "sql": "SELECT * FROM held", "writes": "u"},
        {"id": "read", "sql": "SELECT t.c3, count(*) FROM u JOIN t ON u.c0 = t.c0 WHERE u.c2 < day(current_date()) GROUP BY 1"}
    ]);
    let base = json!({"name": "nightly", "parameters": {"limit": 300}, "as_of": "2025-01-15", "tasks": tasks});
    let edited = |pointer: &str, field: &str, value: Value| {
        let mut workflow = base.clone();
        workflow.pointer_mut(pointer).unwrap()[field] = value;
        workflow
    };
    let edits = [
        edited("/parameters", "limit", json!(30)),
        edited("", "as_of", json!("2025-01-25")),
        edited("", "model", json!("classic")),
        edited("/tasks/1", "sql", json!("SELECT c0, c2 FROM view WHERE c2 < 5")),
        edited("/tasks/1", "output", json!({"rows": 1e6})),
        edited("/tasks/2", "output", json!({"rows": 1e6})),
    ];
    let check = |server: &mut Server, change: &dyn Fn(&Server), workflow: &Value| {
        let before = server.plan(&base);
        change(server);
        let warm = server.plan(workflow);
        assert_ne!(step(&warm, "read")["estimate"], step(&before, "read")["estimate"], "{workflow}");
        server.restart();
        assert_eq!(warm, server.plan(workflow));
    };
    edits.iter().for_each(|workflow| check(&mut server, &|_| {}, workflow));
    check(&mut server, &|server| drop(server.upload("t", csv(2000, 5))), &base);
    let observe = |server: &Server| {
        server.reaches(&server.submit(&base), "planned");
        let run = json!({"workflow_name": "nightly", "task": "held", "seconds": 1, "rows": 90_000});
        server.post("/v1/clusters/default/observations", &json!({"observations": [run]})).ok();
    };
    check(&mut server, &observe, &base);
}

#[test]
fn an_edit_gets_the_samples_of_its_inputs_even_where_the_cache_has_kept_only_their_outlines() {
    let mut server = Server::start();
    server.upload("t", csv(30_000, 20));
    // The samples of the 36 `held` outputs take 2.4 MB each, of which the cache keeps 64 MiB.
    let workflow = |limit: u32| {
        let pipeline = |n: u32| {
            [
                json!({"id": format!("held{n}"), "sql": format!("SELECT *, {n} AS n FROM t")}),
                json!({"id": format!("view{n}"), "view": true, "sql": format!("SELECT c1, c2 FROM held{n}")}),
                json!({"id": format!("read{n}"), "sql": format!("SELECT 1 FROM view{n} WHERE c1<{limit} AND c2<99")}),
            ]
        };
        json!({"tasks": (0..36).flat_map(pipeline).collect::<Vec<_>>(), "scheduling": {"scheduler": "kahn"}})
    };
    let first = server.plan(&workflow(500));
    assert_eq!(server.plan(&workflow(500)), first);
    let edited = server.plan(&workflow(99));
    assert!((0..36).all(|n| step(&edited, &format!("read{n}"))["estimate"]["rows"] == 2970), "{edited}");
    server.restart();
    assert_eq!(server.plan(&workflow(99)), edited);
}

#[test]
fn each_point_of_a_sweep_is_the_plan_on_that_cluster() {
    let server = Server::start();
    let tasks = json!([
        {"id": "write", "sql": "CREATE TABLE by_kind PARTITIONED BY (kind) AS SELECT id, kind FROM events"},
        {"id": "read", "sql": "SELECT id, count(*) AS n FROM by_kind GROUP BY id"},
        {"id": "fit", "platform": "auto", "depends_on": ["read"], "ml": {"algorithm": "kmeans"}}
    ]);
    let mut workflow = json!({"tables": {"events": table(50_000_000)}, "tasks": tasks});
    let sweep = server.post("/v1/sweeps", &json!({"workflow": workflow, "nodes": [1, 2, 40]})).ok();
    for point in items(&sweep["points"]) {
        workflow["cluster"] = json!({"nodes": point["nodes"]});
        let answer = server.plan(&workflow);
        assert_eq!([&point["seconds"], &point["verdict"]], [&answer["plan"]["seconds"], &answer["verdict"]]);
    }
}
