//! The read-only token learns no value of a row.

use serde_json::{Value, json};

use crate::harness::{Reply, Server};
use crate::queue::LONG_WAIT;

const FULL: &str = "Bearer full";
const READER: &str = "Bearer reader";
/// Zoe has the highest salary, and the last name in order.
const VALUES: [&str; 3] = ["zoe", "987654", "@example.com"];

fn start(settings: &[(&str, &str)], zoes_salary: u32) -> Server {
    let server = Server::start_with(
        &[&[("DAGCAST_TOKEN", "full"), ("DAGCAST_READ_TOKEN", "reader"), LONG_WAIT], settings].concat(),
    );
    let row = |id: u32| format!("p{id}@example.com,{},{}\n", ["sales", "legal"][id as usize % 2], 30_011 + id * 61);
    let rows: String = (0..1000).map(row).collect();
    let file = format!("email,team,salary\n{rows}zoe@example.com,legal,{zoes_salary}\n");
    server.send("PUT", "/v1/tables/staff/data", &[("authorization", FULL)], file).ok();
    server
}

fn get(server: &Server, token: &str, path: &str) -> Reply {
    server.send("GET", path, &[("authorization", token)], "")
}

fn post(server: &Server, token: &str, path: &str, body: &Value) -> Reply {
    server.send("POST", path, &[("authorization", token)], body.to_string())
}

#[track_caller]
fn assert_tells_no_value(reply: &Reply) {
    reply.ok();
    for value in VALUES {
        assert!(!reply.text.contains(value), "`{value}` is in {}", reply.text);
    }
}

/// What each route that calculates answers to questions about Zoe's salary.
fn answers(server: &Server, token: &str) -> Vec<String> {
    let questions = [
        "SELECT explode(sequence(1, salary % 1000)) FROM staff WHERE email = 'zoe@example.com'",
        "SELECT * FROM staff WHERE email = 'zoe@example.com' AND salary > 900000",
        "SELECT * FROM staff WHERE salary = 987654",
        "SELECT * FROM staff a JOIN staff b ON a.salary > 8 * b.salary AND a.salary > 900000",
    ];
    let ask = |sql: &str| {
        let workflow = json!({"tasks": [{"id": "a", "sql": sql}]});
        let script = format!("CREATE TABLE answer AS {sql};");
        [
            post(server, token, "/v1/estimates/sql", &json!({"sql": sql})),
            post(server, token, "/v1/workflows?dry_run=true", &workflow),
            post(server, token, "/v1/sweeps", &json!({"workflow": workflow, "nodes": [1, 2]})),
            server.send("POST", "/v1/imports?name=a.sql", &[("authorization", token)], script),
        ]
    };
    questions.into_iter().flat_map(ask).map(|reply| reply.ok().to_string()).collect()
}

#[test]
fn no_calculation_depends_on_one_row_whichever_token_asked_first() {
    let (one, other) = (start(&[], 987_654), start(&[], 123_123));
    let full = answers(&one, FULL);
    assert_eq!(answers(&one, READER), answers(&other, READER));
    assert_ne!(answers(&other, FULL), full);
    assert_eq!(answers(&one, FULL), full);

    let common = post(&one, READER, "/v1/estimates/sql", &json!({"sql": "SELECT * FROM staff WHERE team = 'sales'"}));
    assert_eq!(common.ok()["rows"], 500);
}

#[test]
fn a_table_shows_only_its_common_values() {
    let server = start(&[], 987_654);
    assert!(get(&server, FULL, "/v1/tables/staff").text.contains("zoe@example.com"));
    let table = get(&server, READER, "/v1/tables/staff");
    assert_tells_no_value(&table);
    assert!(table.text.contains("sales") && table.ok()["rows"] == 1001 && table.ok()["name"] == "staff");

    // The size of a table of one row is the length of its value.
    server.send("PUT", "/v1/tables/a/data", &[("authorization", FULL)], "name\nzoe\n").ok();
    assert_eq!(get(&server, READER, "/v1/tables").ok()["items"][0]["size_bytes"], 4096);
}

#[test]
fn stored_workflows_observations_and_runs_show_no_literals() {
    let server = start(&[], 987_654);
    let sql = "SELECT email = 'zoe@example.com', count(*) FROM staff -- zoe\n\
               WHERE salary <= 987654 AND email <> :who GROUP BY 1";
    let plan = "Filter (email#1 = zoe@example.com)\n+- Relation staff[email#1] parquet";
    let column = json!({"name": "pay", "type": "int", "max": 987_654, "most_common": [{"value": 987_654, "rows": 1}]});
    let declared = json!({"rows": 5, "columns": [column]});
    let shared = json!({"parameters": {"who": "zoe"}, "tables": {"bonus": declared}});
    let with = |fields: Value| -> Value {
        shared.as_object().unwrap().clone().into_iter().chain(fields.as_object().unwrap().clone()).collect()
    };
    let salary = "SELECT explode(sequence(1, salary % 1000)) FROM staff WHERE email = 'zoe@example.com'";
    let tasks = json!([
        {"id": "salary", "sql": salary},
        {"id": "a", "sql": sql},
        {"id": "b", "spark_plan": plan},
        {"id": "c", "output": declared},
    ]);
    let stored = post(&server, FULL, "/v1/workflows", &with(json!({"tasks": tasks})));
    let workflow = stored.header("location");
    let observations = [with(json!({"sql": sql, "seconds": 1})), json!({"spark_plan": plan, "seconds": 1})];
    post(&server, FULL, "/v1/clusters/default/observations", &json!({"observations": observations})).ok();
    let run = post(&server, FULL, &format!("{workflow}/runs"), &json!({}));
    let failed = json!({"type": "failed", "task": "a", "error": "cannot cast 'zoe'", "details": {"head": ["zoe"]}});
    post(&server, FULL, &format!("{}/events", run.header("location")), &json!({"events": [failed]})).ok();

    let observed = get(&server, FULL, "/v1/clusters/default/observations").ok();
    let observation = format!("/v1/clusters/default/observations/{}", observed["items"][1]["id"].as_str().unwrap());
    let request = format!("{workflow}/request");
    for path in [workflow, &request, "/v1/clusters/default/observations", &observation, run.header("location")] {
        assert!(get(&server, FULL, path).text.contains("zoe"), "{path}");
        assert_tells_no_value(&get(&server, READER, path));
    }
    assert_eq!(
        get(&server, READER, &request).ok()["tasks"][1]["sql"],
        "SELECT email = ?, count(*) FROM staff  \nWHERE salary <= ? AND email <> :who GROUP BY ?"
    );
    let digested = json!({"workflow_name": "w", "task": "a", "seconds": 1, "sql_digest": "00000000987654ff"});
    post(&server, FULL, "/v1/clusters/default/observations", &json!({"observations": [digested]})).ok();
    assert_tells_no_value(&get(&server, READER, "/v1/clusters/default/observations"));

    let rows = |token| {
        let steps = get(&server, token, workflow).ok()["plan"]["steps"].as_array().unwrap().clone();
        steps.iter().find(|step| step["task"] == "salary").unwrap()["estimate"]["rows"].clone()
    };
    assert_eq!(rows(FULL), 654);
    assert_ne!(rows(READER), 654);

    // Without its table, the workflow cannot be planned anew.
    server.send("DELETE", "/v1/tables/staff", &[("authorization", FULL)], "").ok();
    let entry = get(&server, READER, workflow).ok();
    assert_eq!((&entry["status"], entry.get("plan")), (&json!("planned"), None));
}

#[test]
fn the_operator_can_let_it_read_data() {
    let server = start(&[("DAGCAST_READ_TOKEN_READS_DATA", "true")], 987_654);
    assert_eq!(answers(&server, READER), answers(&server, FULL));
    assert_eq!(get(&server, READER, "/v1/tables/staff").text, get(&server, FULL, "/v1/tables/staff").text);
    post(&server, READER, "/v1/workflows", &json!({"tasks": [{"id": "a"}]})).problem(403, "read_only_token");
}
