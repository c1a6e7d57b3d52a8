//! What an operator sees: metrics, and a log without secrets.

use std::fs::File;
use std::io::Write;
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::harness::{Server, answer_on, eventually};
use crate::queue::{NO_WAIT, quick, slow};

#[track_caller]
fn metric(server: &Server, name: &str) -> f64 {
    let page = server.get("/metrics").text;
    let value = page.lines().find_map(|line| line.strip_prefix(&format!("dagcast_{name} ")));
    value.unwrap_or_else(|| panic!("no {name} in {page}")).parse().unwrap()
}

#[test]
fn requests_are_counted_by_route_and_never_by_what_users_wrote() {
    let server = Server::start();
    for path in ["/v1/tables/mine", "/v1/tables/mine2", "/mine"] {
        server.get(path);
    }
    let mut strange = TcpStream::connect(&server.address).unwrap();
    strange.write_all(b"MINE /v1/tables HTTP/1.0\r\n\r\n").unwrap();
    assert!(answer_on(strange).contains(" 405 "));
    server.plan(&quick());
    assert_eq!(metric(&server, r#"http_requests_total{method="GET",route="/v1/tables/{name}",status="404"}"#), 2.0);
    assert_eq!(metric(&server, r#"http_request_duration_seconds_count{method="POST",route="/v1/workflows"}"#), 1.0);
    assert_eq!(metric(&server, "planning_seconds_count"), 1.0);
    assert!(metric(&server, "planning_seconds_sum") > 0.0);
    let page = server.get("/metrics");
    assert!(page.header("content-type").starts_with("application/openmetrics-text") && page.text.ends_with("# EOF\n"));
    assert!(!page.text.to_lowercase().contains("mine"));
}

#[test]
fn both_queues_show_their_depth_while_every_worker_is_busy() {
    let server = Server::start_with(&[NO_WAIT, ("DAGCAST_WORKERS", "1")]);
    server.starts_attempt(&server.submit(&slow()), 1);
    eventually("it is at work", || (metric(&server, "workers_busy") == 1.0).then_some(()));
    let mut waiting = server.begin("POST", "/v1/estimates/sql", 2);
    waiting.write_all(b"{}").unwrap();
    eventually("it waits", || (metric(&server, r#"queue_depth{queue="requests"}"#) == 1.0).then_some(()));
    assert_eq!(metric(&server, r#"queue_depth{queue="workflows"}"#), 1.0);
    drop(waiting);
    server.logs(|line| line["status"] == 499);
}

#[test]
fn the_error_of_predictions_is_the_mean_over_all_clusters_runs() {
    let server = Server::start();
    assert!(metric(&server, r#"prediction_error_ratio{model="tasks"}"#).is_nan());
    server.put("/v1/clusters/other", &json!({})).ok();
    // The first run of each foretells its second: 10 s for 20 s is off by a half, and 10 s for 5 s by the whole.
    for (cluster, second) in [("default", 20), ("other", 5)] {
        let runs = [10, second].map(|seconds| json!({"workflow_name": "w", "task": "t", "seconds": seconds}));
        server.post(&format!("/v1/clusters/{cluster}/observations"), &json!({"observations": runs})).ok();
    }
    assert!((metric(&server, r#"prediction_error_ratio{model="tasks"}"#) - 0.75).abs() < 1e-9);
}

#[test]
fn not_even_the_fullest_log_holds_a_token_or_a_value() {
    let tokens = [("DAGCAST_TOKEN", "secret-one"), ("DAGCAST_READ_TOKEN", "secret-two"), ("DAGCAST_LOG", "trace")];
    let server = Server::start_with(&tokens);
    let query = json!({"sql": "SELECT * FROM t WHERE name = 'secret' AND name = :p", "parameters": {"p": "secret"}});
    let requests = [
        ("PUT", "/v1/tables/t/data?partition=day%3Dsecret", "name,n\nsecret,1\n".to_owned()),
        ("PUT", "/v1/tables/u/data", "{\"a\": \"secret\"\n{".to_owned()),
        ("PUT", "/v1/tables/u", json!({"rows": "secret"}).to_string()),
        ("POST", "/v1/estimates/sql", query.to_string()),
        ("POST", "/v1/estimates/sql", json!({"sql": "SELECT 'secret' 'secret' FROM FROM"}).to_string()),
        ("POST", "/v1/workflows", json!({"tasks": [{"id": "a", "sql": "SELECT 'secret'"}]}).to_string()),
    ];
    for token in ["secret-one", "secret-two", "secret-wrong"] {
        for (method, path, body) in &requests {
            server.send(method, path, &[("authorization", &format!("Bearer {token}"))], body);
        }
    }
    let log = server.log();
    assert_eq!(log.iter().filter(|line| line["message"] == "answered").count(), 3 * requests.len());
    let log = json!(log).to_string();
    assert!(!log.contains("secret") && !log.contains("hunter2"), "{log}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_log_that_cannot_be_written_stops_nothing() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut command = crate::harness::dagcast();
    command.args(["serve", "--listen", &address, "--database", "sqlite::memory:"]);
    let mut server = command.stderr(File::create("/dev/full").unwrap()).spawn().unwrap();
    let client = crate::harness::Client::of(address);
    let reply = eventually("it answers or ends", || {
        let reply = client.try_send("GET", "/v1/tables", &[], "").ok();
        (reply.is_some() || server.try_wait().unwrap().is_some()).then_some(reply)
    });
    server.kill().ok();
    server.wait().unwrap();
    reply.unwrap().ok();
}
