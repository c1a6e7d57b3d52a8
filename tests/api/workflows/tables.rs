//! What names mean, and how statistics flow through outputs, views and writes.

use super::*;
use crate::harness::Server;

/// Plans the tasks over `shop.events`, which has a million rows.
fn plan(tasks: Value) -> Value {
    Server::start().plan(&json!({"database": "Shop", "tables": {"shop.events": table(1_000_000)}, "tasks": tasks}))
}

#[track_caller]
fn assert_rows(answer: &Value, expected: &[(&str, u32)]) {
    for &(task, rows) in expected {
        let estimated = number(&step(answer, task)["estimate"]["rows"]);
        assert!((estimated / f64::from(rows) - 1.0).abs() < 0.02, "`{task}` has {estimated} rows, not {rows}");
    }
}

#[test]
fn a_name_is_a_cte_then_a_written_table_then_a_task_then_a_stored_table() {
    let answer = plan(json!([
        {"id": "of_cte", "sql": "WITH events AS (SELECT * FROM shop.events LIMIT 7) SELECT * FROM events"},
        {"id": "of_write", "sql": "SELECT * FROM SHOP.Sample"},
        {"id": "of_bare_write", "sql": "SELECT * FROM sample"},
        {"id": "of_task", "sql": "SELECT * FROM EVENTS"},
        {"id": "of_table", "sql": "SELECT * FROM main.shop.events"},
        {"id": "sample", "sql": "SELECT * FROM shop.events LIMIT 11"},
        {"id": "writer", "sql": "SELECT * FROM shop.events LIMIT 13", "writes": "sample"},
        {"id": "Events", "sql": "SELECT * FROM events WHERE kind = 3"}
    ]));
    let expected =
        [("of_cte", 7), ("of_write", 13), ("of_bare_write", 13), ("of_task", 100_000), ("of_table", 1_000_000)];
    assert_rows(&answer, &expected);
    let place = |task| order(&answer).iter().position(|id| *id == task);
    assert!(place("writer") < place("of_write") && place("Events") < place("of_task"));
    assert_eq!(answer["tables"], json!(["shop.events"]));
}

#[test]
fn a_table_of_the_request_hides_the_stored_one() {
    let server = Server::start();
    server.put("/v1/tables/shop.events", &table(1000)).ok();
    let tasks = json!([{"id": "all", "sql": "SELECT * FROM events"}]);
    assert_rows(&server.plan(&json!({"database": "shop", "tasks": tasks})), &[("all", 1000)]);
    assert_rows(
        &server.plan(&json!({"database": "shop", "tables": {"events": table(50)}, "tasks": tasks})),
        &[("all", 50)],
    );
}

#[test]
fn readers_see_the_table_after_the_writes_that_they_do_not_precede() {
    let answer = plan(json!([
        {"id": "last", "sql": "SELECT * FROM events"},
        {"id": "double", "sql": "INSERT INTO events SELECT * FROM events", "after": ["relay"]},
        {"id": "halve", "sql": "SELECT * FROM events LIMIT 500000", "writes": "events", "after": ["between"]},
        {"id": "top_up", "writes": "events", "write_mode": "append", "output": table(100_000), "cost": {"seconds": 1}},
        {"id": "between", "sql": "SELECT * FROM events"},
        {"id": "relay", "depends_on": ["first"], "cost": {"seconds": 1}},
        {"id": "first", "sql": "SELECT * FROM events"}
    ]));
    assert_eq!(order(&answer), ["first", "relay", "double", "between", "halve", "top_up", "last"]);
    assert_rows(&answer, &[("first", 1_000_000), ("double", 1_000_000), ("between", 2_000_000), ("last", 600_000)]);
    assert_eq!((&step(&answer, "double")["live_bytes"], &step(&answer, "double")["release"]), (&json!(0), &json!([])));
}

#[test]
fn each_write_mode_leaves_its_own_number_of_rows() {
    let mut events = table(1_000_000);
    events["partitioned_by"] = json!(["kind"]);
    let server = Server::start();
    let one_partition = "SELECT * FROM events WHERE kind = 3 LIMIT 40000";
    for (writer, rows) in [
        (json!({"id": "writer", "sql": one_partition, "writes": "events"}), 40_000),
        (json!({"id": "writer", "sql": one_partition, "writes": "events", "write_mode": "append"}), 1_040_000),
        (
            json!({"id": "writer", "sql": one_partition, "writes": "events", "write_mode": "replace_partitions"}),
            940_000,
        ),
        (json!({"id": "writer", "sql": "DELETE FROM events WHERE kind = 3"}), 900_000),
        (json!({"id": "writer", "sql": "DELETE FROM events WHERE kind < 4 AND id <= 500000"}), 800_000),
        (json!({"id": "writer", "sql": "DELETE FROM events WHERE kind = 3 OR id <= 500000"}), 450_000),
    ] {
        let tasks = json!([{"id": "reader", "sql": "SELECT * FROM events"}, writer]);
        assert_rows(&server.plan(&json!({"tables": {"events": events}, "tasks": tasks})), &[("reader", rows)]);
    }
}

#[test]
fn the_graph_can_order_writers_against_the_request() {
    let answer = plan(json!([
        {"id": "second", "sql": "SELECT * FROM staged LIMIT 5", "writes": "t"},
        {"id": "stage", "sql": "SELECT * FROM t", "writes": "staged", "depends_on": ["first"]},
        {"id": "first", "sql": "SELECT * FROM events LIMIT 50", "writes": "t"},
        {"id": "reader", "sql": "SELECT * FROM t"}
    ]));
    assert_eq!(order(&answer), ["first", "stage", "second", "reader"]);
    assert_rows(&answer, &[("stage", 50), ("reader", 5)]);
    assert!(findings(&answer, "missing_statistics").is_empty());
}

#[test]
fn a_view_is_free_and_each_reader_pays_for_it_and_holds_its_inputs() {
    let grouped = "SELECT id, count(*) AS n FROM source GROUP BY id";
    let answer = plan(json!([
        {"id": "source", "sql": "SELECT * FROM events"},
        {"id": "define", "sql": format!("CREATE TEMPORARY VIEW counts AS {grouped}")},
        {"id": "through_view", "sql": "SELECT max(n) FROM counts"},
        {"id": "written_out", "sql": format!("SELECT max(n) FROM ({grouped})")},
        {"id": "held", "sql": grouped},
        {"id": "code", "reads": ["counts"], "after": ["through_view", "written_out", "held"], "cost": {"seconds": 2}}
    ]));
    let seconds = |task| number(&step(&answer, task)["seconds"]);
    assert_eq!((seconds("define"), &step(&answer, "define")["output_bytes"]), (0.0, &json!(0)));
    assert_near(&json!(seconds("through_view")), seconds("written_out"), 1e-6);
    assert_near(&json!(seconds("code")), 2.0 + seconds("held"), 1e-6);
    assert_eq!(step(&answer, "code")["release"], json!(["source", "code"]));
}

#[test]
fn code_passes_on_its_declared_output_or_a_table_of_any_columns() {
    let answer = plan(json!([
        {"id": "declared", "output": table(5000), "cost": {"seconds": 1}},
        {"id": "unknown", "cost": {"seconds": 1}},
        {"id": "of_declared", "sql": "SELECT * FROM declared WHERE kind = 1"},
        {"id": "of_unknown", "sql": "SELECT whatever FROM unknown"},
        {"id": "corrected", "sql": "SELECT * FROM events", "output": {"rows": 300}, "cost": {"seconds": 9}},
        {"id": "of_corrected", "sql": "SELECT id FROM corrected"},
        {"id": "fit", "depends_on": ["of_declared"], "ml": {"algorithm": "naive_bayes"}},
        {"id": "apply", "depends_on": ["fit", "corrected"], "ml": {"algorithm": "naive_bayes", "phase": "predict"}},
        {"id": "blind", "depends_on": ["unknown"], "ml": {"algorithm": "naive_bayes"}}
    ]));
    assert_rows(&answer, &[("of_declared", 500), ("of_corrected", 300), ("fit", 500), ("apply", 300)]);
    assert_eq!(
        [&step(&answer, "declared")["output_bytes"], &step(&answer, "corrected")["output_bytes"]],
        [80_000, 4800]
    );
    assert_near(&step(&answer, "corrected")["seconds"], 9.0, 1e-9);
    assert_eq!(step(&answer, "fit")["estimate"]["features"], 2);
    assert_eq!(findings(&answer, "missing_output_size")[0]["task"], "unknown");
    assert_eq!(findings(&answer, "missing_cost")[0]["task"], "blind");
}

#[test]
fn a_guess_is_reported_down_the_graph_until_rows_are_declared() {
    let answer = plan(json!([
        {"id": "code", "cost": {"seconds": 1, "output_bytes": "1g"}},
        {"id": "copy", "sql": "SELECT * FROM code"},
        {"id": "further", "sql": "SELECT * FROM copy", "output": {"rows": 10}},
        {"id": "last", "sql": "SELECT * FROM further"},
        {"id": "fit", "depends_on": ["further"], "ml": {"algorithm": "naive_bayes"}}
    ]));
    assert_near(&step(&answer, "copy")["output_bytes"], f64::from(1 << 30), 0.01);
    let tasks = |code| findings(&answer, code).iter().map(|finding| &finding["task"]).collect::<Vec<_>>();
    assert!(tasks("missing_statistics").contains(&&json!("copy")));
    assert_eq!(tasks("guessed_input"), ["further"]);
    assert_eq!(tasks("missing_cost"), ["fit"]);
}

#[test]
fn a_tasks_settings_change_its_joins_and_no_others() {
    let sql = "SELECT * FROM events JOIN small USING (id)";
    let answer = plan(json!([
        {"id": "small", "writes": "small", "output": table(100)},
        {"id": "tuned", "sql": sql, "spark_conf": {"spark.sql.autoBroadcastJoinThreshold": -1}},
        {"id": "plain", "sql": sql}
    ]));
    assert_eq!(step(&answer, "tuned")["estimate"]["join_strategies"], json!(["sort_merge"]));
    assert_eq!(step(&answer, "plain")["estimate"]["join_strategies"], json!(["broadcast_hash"]));
}

#[test]
fn the_first_example_needs_nothing_stored() {
    let answer = Server::start().plan(&example("first"));
    assert_eq!(answer["plan"]["switches"], 1);
    assert_rows(&answer, &[("recent", 50_000_000 / 731 * 92)]);
    assert!(items(&answer["plan"]["steps"]).iter().all(|step| number(&step["seconds"]) > 0.0));
}
