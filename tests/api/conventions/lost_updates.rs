//! No request undoes another's work unasked: conditional writes, all-or-nothing uploads, and deletions.

use std::thread;

use serde_json::{Value, json};

use crate::harness::{Client, Reply, Server};

const CREATE: (&str, &str) = ("If-None-Match", "*");
const FORM: (&str, &str) = ("Content-Type", "multipart/form-data; boundary=cut");

fn etag(reply: &Reply) -> String {
    reply.ok();
    assert!(reply.header("etag").starts_with('"'), "{reply:?}");
    reply.header("etag").to_owned()
}

fn form(files: &[(&str, &str)]) -> String {
    let part = |(name, text): &(&str, &str)| {
        format!("--cut\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\r\n{text}\r\n")
    };
    files.iter().map(part).collect::<String>() + "--cut--\r\n"
}

#[test]
fn every_write_refuses_a_stale_etag_and_takes_the_current_one() {
    let server = Server::start();
    let writes = [
        ("/v1/clusters/c", "PUT", "", r#"{"nodes": 3}"#),
        ("/v1/clusters/c", "DELETE", "", ""),
        ("/v1/clusters/default", "DELETE", "", ""),
        ("/v1/tables/t", "PUT", "", r#"{"rows": 3}"#),
        ("/v1/tables/t", "PATCH", "", r#"{"rows": 3}"#),
        ("/v1/tables/t", "PUT", "/data", "id\n7\n"),
        ("/v1/tables/t", "POST", "/data", "id\n7\n"),
        ("/v1/tables/t", "DELETE", "", ""),
    ];
    for (path, method, below, body) in writes {
        let store = |number: u32| match path {
            "/v1/tables/t" => etag(&server.send("PUT", "/v1/tables/t/data", &[], format!("id\n{number}\n"))),
            _ => etag(&server.put(path, &json!({"nodes": number}))),
        };
        let (stale, current, before) = (store(1), store(2), server.get(path));
        assert_eq!(etag(&before), current);
        let write = |header| server.send(method, &format!("{path}{below}"), &[header], body);

        write(("If-Match", stale.as_str())).problem(412, "precondition_failed");
        write(CREATE).problem(412, "precondition_failed");
        write(("If-Match", current.trim_matches('"'))).problem(400, "invalid_header");
        let after = server.get(path);
        assert_eq!((etag(&after), &after.text), (current.clone(), &before.text), "{method} {path}{below}");

        let either = format!("{stale}, W/{current}");
        let written = write(("If-Match", either.as_str()));
        written.ok();
        let after = server.get(path);
        assert_ne!(after.text, before.text);
        assert!(method == "DELETE" || etag(&written) == etag(&after));
    }
}

#[test]
fn what_was_deleted_does_not_come_back_by_a_stale_save() {
    let server = Server::start();
    for path in ["/v1/clusters/c", "/v1/tables/t"] {
        let read = etag(&server.send("PUT", path, &[CREATE], "{}"));
        server.delete(path).ok();
        for tag in [read.as_str(), "*"] {
            server.send("PUT", path, &[("If-Match", tag)], "{}").problem(412, "precondition_failed");
        }
        assert_eq!(server.get(path).status, 404);
    }
}

#[test]
fn of_writers_who_read_the_same_version_exactly_one_wins() {
    let server = Server::start();
    let client: &Client = &server;
    for (path, field) in [("/v1/clusters/c", "nodes"), ("/v1/tables/t", "rows")] {
        let mut condition = (CREATE.0, CREATE.1.to_owned());
        for round in 1..=4 {
            let put = |writer: u32| {
                let body = json!({field: round * 10 + writer}).to_string();
                client.send("PUT", path, &[(condition.0, condition.1.as_str())], body)
            };
            let replies: Vec<Reply> = thread::scope(|scope| {
                let writers: Vec<_> = (0..6).map(|writer| scope.spawn(move || put(writer))).collect();
                writers.into_iter().map(|writer| writer.join().unwrap()).collect()
            });
            let winners: Vec<&Reply> = replies.iter().filter(|reply| reply.status != 412).collect();
            assert_eq!(winners.len(), 1, "{replies:?}");
            assert_eq!(server.get(path).ok()[field], winners[0].ok()[field]);
            condition = ("If-Match", etag(winners[0]));
        }
    }
}

#[test]
fn a_form_gives_what_its_files_give_one_by_one() {
    let server = Server::start();
    let files = [("a.csv", "id,zip\n1,\n2,\n"), ("b.csv", "id,zip\n3,A1\n"), ("c.csv", "id,zip\n3,10115\n4,\n")];
    let figures = |table: Value| json!(["rows", "files", "size_bytes", "columns"].map(|field| &table[field]));
    server.upload("together", "other\n1\n");
    for method in ["PUT", "POST"] {
        for (_, text) in files {
            server.send("POST", "/v1/tables/apart/data", &[], text).ok();
        }
        let together = server.send(method, "/v1/tables/together/data", &[FORM], form(&files)).ok();
        assert_eq!(figures(together), figures(server.get("/v1/tables/apart").ok()));
    }

    server.patch("/v1/tables/together", &json!({"rows": 100, "files": 10})).ok();
    let add = |files| server.send("POST", "/v1/tables/together/data", &[FORM, ("Idempotency-Key", "k")], form(files));
    for table in [add(&files).ok(), add(&files).ok()] {
        assert_eq!([&table["rows"], &table["files"]], [105, 13]);
    }
    add(&files[1..]).problem(422, "idempotency_key_reused");
}

#[test]
fn a_form_with_one_bad_file_changes_nothing() {
    let server = Server::start();
    server.upload("t", "id\n1\n2\n3\n");
    let before = server.get("/v1/tables/t").ok();
    let (good, bad) = (("good.csv", "id\n4\n"), ("bad.parquet", "PAR1\x15\x04\x15"));
    for method in ["PUT", "POST"] {
        let send = |path: &str, body: &str| server.send(method, &format!("/v1/tables/{path}"), &[FORM], body);
        for table in ["t/data", "new/data"] {
            assert_eq!(send(table, &form(&[good, bad, good])).problem(400, "unreadable_file")["file"], bad.0);
        }
        let whole = form(&[good, good]);
        send("t/data", &whole[..whole.len() - 12]).problem(400, "unreadable_body");
        send("t/data", &form(&[])).problem(400, "unreadable_body");
        send("t/data", &whole.replacen("; filename=\"good.csv\"", "", 1)).problem(400, "unreadable_body");
        send("t/data?total_rows=1000", &whole).problem(400, "invalid_parameter");
    }
    assert_eq!(server.get("/v1/tables/t").ok(), before);
    server.get("/v1/tables/new").problem(404, "unknown_table");
}

/// The paths of a new workflow on the cluster `c`, and of its run.
fn running(server: &Server, options: &Value) -> (String, String) {
    server.put("/v1/clusters/c", &json!({})).ok();
    let workflow = server.submit(&json!({"name": "w", "cluster": "c", "tasks": [{"id": "a"}]}));
    server.reaches(&workflow, "planned");
    let run = server.post(&format!("{workflow}/runs"), options).header("location").to_owned();
    (workflow, run)
}

#[test]
fn a_workflow_cannot_be_deleted_until_its_runs_have_ended() {
    let server = Server::start();
    for (status, options) in [("running", json!({})), ("paused", json!({})), ("lost", json!({"lost_after_seconds": 1}))]
    {
        let (workflow, run) = running(&server, &options);
        if status == "paused" {
            server.patch(&run, &json!({"status": status})).ok();
        }
        let id = server.reaches(&run, status)["id"].clone();
        let problem = server.delete(&workflow).problem(409, "run_in_progress");
        assert!(problem["detail"].as_str().unwrap().contains(id.as_str().unwrap()));
        assert_eq!(server.get(&run).ok()["status"], status);

        server.patch(&run, &json!({"status": "cancelled"})).ok();
        server.delete(&workflow).ok();
        server.get(&run).problem(404, "unknown_run");
    }
}

#[test]
fn a_run_outlives_its_cluster() {
    let server = Server::start();
    let (workflow, run) = running(&server, &json!({}));
    server.delete("/v1/clusters/c").ok();
    let events = json!({"events": [{"type": "finished", "task": "a", "seconds": 2}]});
    assert_eq!(server.post(&format!("{run}/events"), &events).ok()["status"], "succeeded");
    server.delete(&workflow).ok();
}
