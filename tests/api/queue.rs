//! Stored workflows, and what becomes of work under load, at a crash and at shutdown.

use std::io::Write;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Server, answer_on, eventually};

pub const NO_WAIT: (&str, &str) = ("DAGCAST_WAIT_SECONDS", "0");
pub const LONG_WAIT: (&str, &str) = ("DAGCAST_WAIT_SECONDS", "100");
pub const SHORT_LEASE: (&str, &str) = ("DAGCAST_LEASE_SECONDS", "0.3");
/// One worker for stored workflows, and one for requests.
const ONE_AT_A_TIME: (&str, &str) = ("DAGCAST_WORKERS", "2");

/// Each task reads two earlier ones, scattered so that no order is plainly the best.
pub fn tangle(tasks: usize, effort: &str) -> Value {
    let task = |index: usize| {
        let parents = [index * 7919 % 31, index * 104_729 % 97].map(|back| index.checked_sub(back + 1));
        let mut parents: Vec<String> = parents.iter().flatten().map(|parent| format!("t{parent}")).collect();
        parents.dedup();
        let cost = json!({"seconds": 1, "output_bytes": index * 613 % 1009 + 1});
        let platform = ["spark", "python"][index * 31 % 7 % 2];
        json!({"id": format!("t{index}"), "platform": platform, "depends_on": parents, "cost": cost})
    };
    json!({"tasks": (0..tasks).map(task).collect::<Vec<_>>(), "scheduling": {"effort": effort}})
}

pub fn quick() -> Value {
    tangle(5, "low")
}

/// Takes some seconds to plan: long enough to be caught at it, and short enough to be waited for.
pub fn lengthy() -> Value {
    tangle(1000, "normal")
}

/// Quick to check, and far longer to plan than any test watches it.
pub fn slow() -> Value {
    tangle(2000, "high")
}

#[test]
fn a_quick_workflow_is_answered_with_its_plan_and_outlives_a_crash() {
    let mut server = Server::start_with(&[LONG_WAIT]);
    let reply = server.post("/v1/workflows", &quick());
    let (location, workflow) = (reply.header("location"), reply.ok());
    assert_eq!(reply.status, 201);
    for (field, value) in server.plan(&quick()).as_object().unwrap() {
        assert_eq!(&workflow[field], value, "{field}");
    }
    server.restart();
    assert_eq!(server.get(location).ok(), workflow);
    assert_eq!(server.get(&format!("{location}/request")).ok(), quick());
    assert_eq!(server.get("/v1/workflows?status=planned").ok()["items"][0]["verdict"], workflow["verdict"]);
    assert_eq!(server.get("/v1/workflows?name=other").ok()["items"], json!([]));
    assert_eq!(server.delete(location).status, 204);
    server.get(location).problem(404, "unknown_workflow");
}

#[test]
fn a_refused_workflow_is_not_stored_even_if_only_planning_finds_the_fault() {
    let server = Server::start_with(&[LONG_WAIT]);
    let cycle = json!({"tasks": [{"id": "a", "depends_on": ["a"]}]});
    let tasks = json!([{"id": "a", "platform": "spark"}, {"id": "b", "platform": "python"}]);
    for workflow in [cycle, json!({"tasks": tasks, "scheduling": {"max_switches": 0}})] {
        assert_eq!(server.post("/v1/workflows", &workflow).status, 422);
    }
    assert_eq!(server.get("/v1/workflows").ok()["items"], json!([]));
}

#[test]
fn a_retried_workflow_is_stored_once() {
    let server = Server::start();
    let keyed =
        |workflow: Value| server.send("POST", "/v1/workflows", &[("idempotency-key", "k")], workflow.to_string());
    let ids: Vec<Value> = thread::scope(|scope| {
        let senders: Vec<_> = (0..4).map(|_| scope.spawn(|| keyed(quick()).ok()["id"].clone())).collect();
        senders.into_iter().map(|sender| sender.join().unwrap()).collect()
    });
    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    assert_eq!(server.get("/v1/workflows").ok()["items"].as_array().unwrap().len(), 1);
    keyed(tangle(6, "low")).problem(422, "idempotency_key_reused");
    server.delete(&format!("/v1/workflows/{}", ids[0].as_str().unwrap())).ok();
    assert_ne!(keyed(tangle(6, "low")).ok()["id"], ids[0]);
}

#[test]
fn work_cut_off_by_a_crash_is_taken_up_again() {
    let mut server = Server::start_with(&[NO_WAIT, SHORT_LEASE]);
    let location = server.submit(&lengthy());
    server.starts_attempt(&location, 1);
    server.restart();
    assert_eq!(server.reaches(&location, "planned")["plan"], server.plan(&lengthy())["plan"]);
}

#[test]
fn a_workflow_that_takes_its_server_down_again_and_again_fails_and_harms_no_other() {
    let mut server = Server::start_with(&[NO_WAIT, SHORT_LEASE]);
    let (doomed, neighbour) = (server.submit(&slow()), server.submit(&slow()));
    for attempt in 1..=5 {
        server.starts_attempt(&doomed, attempt);
        if attempt <= 2 {
            server.starts_attempt(&neighbour, attempt);
        }
        server.kill();
        // Until both leases have run out, so that the older workflow is taken first.
        thread::sleep(Duration::from_millis(400));
        server.restart();
    }
    assert_eq!(server.reaches(&doomed, "failed")["error"]["code"], "too_many_attempts");
    // It was spared the last three crashes.
    server.starts_attempt(&neighbour, 3);
    server.delete(&neighbour).ok();
    server.reaches(&server.submit(&quick()), "planned");
}

#[test]
fn a_full_backlog_answers_429_and_deleting_a_workflow_stops_its_planning() {
    let server = Server::start_with(&[NO_WAIT, SHORT_LEASE, ONE_AT_A_TIME, ("DAGCAST_BACKLOG", "1")]);
    let reply = server.post("/v1/workflows", &slow());
    assert_eq!(reply.status, 202);
    server.reaches(reply.header("location"), "running");
    server.post("/v1/workflows", &quick()).problem(429, "busy");
    server.delete(reply.header("location")).ok();
    server.reaches(&server.submit(&quick()), "planned");
}

#[test]
fn a_full_pool_answers_429_while_health_checks_and_reads_go_on() {
    let server = Server::start_with(&[("DAGCAST_WORKERS", "1"), ("DAGCAST_QUEUE", "0")]);
    let upload = server.begin("PUT", "/v1/tables/t/data", 100);
    let try_another = || server.post("/v1/workflows?dry_run=true", &quick());
    let refused = try_another();
    refused.problem(429, "busy");
    assert_eq!(refused.header("retry-after"), "1");
    for path in ["/healthz", "/readyz", "/v1/workflows"] {
        server.get(path).ok();
    }
    drop(upload);
    eventually("the place is free again", || (try_another().status == 200).then_some(()));
}

#[test]
fn a_dry_run_stops_when_its_client_has_gone() {
    let server = Server::start_with(&[("DAGCAST_LOG", "info,dagcast=debug")]);
    let body = slow().to_string();
    let mut connection = server.begin("POST", "/v1/workflows?dry_run=true", body.len());
    connection.write_all(body.as_bytes()).unwrap();
    server.logs(|line| line["message"] == "a worker started");
    drop(connection);
    server.logs(|line| line["message"] == "the work was cancelled");
}

#[test]
fn the_deadline_gives_an_error_and_never_another_plan() {
    let server = Server::start_with(&[("DAGCAST_DEADLINE_SECONDS", "0.05")]);
    server.post("/v1/workflows?dry_run=true", &slow()).problem(503, "deadline_exceeded");
}

#[test]
fn shutdown_finishes_requests_and_hands_back_queued_work() {
    let mut server = Server::start_with(&[NO_WAIT, ("DAGCAST_DRAIN_SECONDS", "1"), ("DAGCAST_LEASE_SECONDS", "1000")]);
    let location = server.submit(&slow());
    server.starts_attempt(&location, 1);
    let mut in_progress = server.begin("PUT", "/v1/tables/t", 2);
    server.terminate();
    let not_ready = eventually("it drains", || Some(server.get("/readyz")).filter(|reply| reply.status != 200));
    not_ready.problem(503, "draining");
    eventually("it stops listening", || std::net::TcpStream::connect(&server.address).err());
    in_progress.write_all(b"{}").unwrap();
    assert!(answer_on(in_progress).starts_with("HTTP/1.1 200"));
    assert!(server.exit_status().success());

    server.restart();
    server.get("/v1/tables/t").ok();
    // At once, and as if for the first time.
    server.starts_attempt(&location, 1);
}
