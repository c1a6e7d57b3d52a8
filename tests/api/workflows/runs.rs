//! What the observed runs of a task do to its next plan.

use super::*;
use crate::harness::Server;

const OBSERVATIONS: &str = "/v1/clusters/default/observations";

fn observe(server: &Server, task: &str, runs: &[Value]) {
    let of_task = |run: &Value| {
        let mut run = run.clone();
        (run["workflow_name"], run["task"]) = ("nightly".into(), task.into());
        run
    };
    server.post(OBSERVATIONS, &json!({"observations": runs.iter().map(of_task).collect::<Vec<_>>()})).ok();
}

#[test]
fn runs_give_opaque_code_a_time_and_an_output_that_one_absurd_run_does_not_move() {
    let mut server = Server::start();
    let run = |seconds, bytes| json!({"seconds": seconds, "rows": 500, "output_bytes": bytes});
    observe(&server, "code", &[run(40, 1000), run(42, 1000), run(41, 1000), run(90_000, 1_000_000)]);
    server.restart();

    let tasks = json!([{"id": "code"}]);
    let answer = server.plan(&json!({"name": "nightly", "tasks": tasks}));
    let code = step(&answer, "code");
    assert_near(&code["seconds"], 41.0, 0.03);
    assert_eq!([&code["output_bytes"], &code["estimate"]["rows"]], [1000, 500]);
    assert_eq!(code["estimate"]["evidence"], json!({"source": "own_runs", "runs": 4}));
    assert!(number(&answer["plan"]["seconds_low"]) < 40.0 && number(&answer["plan"]["seconds_high"]) > 42.0);
    assert!(findings(&answer, "missing_cost").is_empty());

    assert_eq!(step(&server.plan(&json!({"name": "other", "tasks": tasks})), "code")["seconds"], Value::Null);
    let declared = server.plan(&json!({"name": "nightly", "tasks": [{"id": "code", "cost": {"seconds": 5}}]}));
    assert_eq!(step(&declared, "code")["seconds"], 5.0);
}

#[test]
fn runs_are_kept_apart_by_database_and_platform() {
    let server = Server::start();
    let runs = [json!({"seconds": 10, "database": "dev"}), json!({"seconds": 500, "database": "Prod"})];
    observe(&server, "code", &runs);
    let fit = json!({"id": "fit", "platform": "auto", "ml": {"algorithm": "naive_bayes", "rows": 100, "features": 2}});
    server.submit(&json!({"name": "nightly", "tasks": [fit]}));
    observe(&server, "fit", &[json!({"seconds": 900, "platform": "python"})]);
    for (database, seconds) in [("dev", 10.0), ("prod", 500.0)] {
        let answer = server.plan(&json!({"name": "nightly", "database": database, "tasks": [{"id": "code"}, fit]}));
        assert_near(&step(&answer, "code")["seconds"], seconds, 1e-6);
        assert_eq!(step(&answer, "fit")["platform"], "spark");
    }
}

#[test]
fn a_run_of_a_stored_workflow_grows_with_its_input() {
    let server = Server::start();
    server.put("/v1/tables/events", &table(1_000_000)).ok();
    let tasks = json!([{"id": "first", "reads": ["events"]}, {"id": "fit", "reads": ["events"], "ml": {"algorithm": "naive_bayes"}}]);
    let workflow = json!({"name": "nightly", "tasks": tasks});
    server.post("/v1/workflows", &workflow).ok();
    let modelled = number(&step(&server.plan(&workflow), "fit")["seconds"]);
    observe(&server, "first", &[json!({"seconds": 20, "output_bytes": 1000})]);
    observe(&server, "fit", &[json!({"seconds": 100.0 * modelled})]);
    assert_near(&step(&server.plan(&workflow), "first")["seconds"], 20.0, 1e-6);

    server.put("/v1/tables/events", &table(3_000_000)).ok();
    let answer = server.plan(&workflow);
    assert_near(&step(&answer, "first")["seconds"], 60.0, 1e-6);
    assert_eq!(step(&answer, "first")["output_bytes"], 3000);
    let fit = step(&answer, "fit");
    assert_near(&fit["seconds"], 100.0 * number(&fit["estimate"]["platforms"]["python"]["seconds"]), 1e-6);
}

#[test]
fn the_interval_of_a_total_is_narrower_than_its_parts_together_and_wider_than_if_they_were_independent() {
    let fit = |id| json!({"id": id, "ml": {"algorithm": "naive_bayes", "rows": 1e6, "features": 20}});
    let answer = Server::start().plan(&json!({"tasks": [fit("a"), fit("b"), fit("c"), fit("d")]}));
    let margin = |time: &Value| number(&time["seconds_high"]) - number(&time["seconds"]);
    let (part, whole) = (margin(&step(&answer, "a")["estimate"]), margin(&answer["plan"]));
    assert!(2.0 * part < whole && whole < 4.0 * part, "{whole} against {part}");
}

#[test]
fn an_observation_whose_key_is_known_is_skipped() {
    let server = Server::start();
    let run = |key| json!({"workflow_name": "nightly", "task": "code", "seconds": 1, "key": key});
    let added = |runs: &[Value]| server.post(OBSERVATIONS, &json!({"observations": runs})).ok()["added"].clone();
    assert_eq!([added(&[run("a"), run("a")]), added(&[run("a"), run("b")]), added(&[run("b")])], [1, 1, 0]);
    assert_eq!(server.get(OBSERVATIONS).ok()["items"].as_array().unwrap().len(), 2);
}

#[test]
fn an_observation_is_of_exactly_one_thing() {
    let (server, ml) = (Server::start(), json!({"algorithm": "kmeans", "rows": 10, "features": 2}));
    for (observation, code, field) in [
        (json!({"seconds": 1}), "missing_field", "sql"),
        (json!({"seconds": 1, "task": "a"}), "missing_field", "workflow_name"),
        (json!({"seconds": 1, "ml": ml}), "missing_field", "platform"),
        (json!({"seconds": 1, "ml": ml, "platform": "ray"}), "invalid_value", "platform"),
        (json!({"seconds": 0, "ml": ml, "platform": "spark"}), "invalid_value", "seconds"),
        (json!({"seconds": 1, "ml": ml, "sql": "SELECT 1"}), "conflicting_fields", "sql"),
    ] {
        let problem = server.post(OBSERVATIONS, &json!({"observations": [observation]})).problem(422, code);
        assert_eq!(problem["pointer"], format!("/observations/0/{field}"));
    }
}
