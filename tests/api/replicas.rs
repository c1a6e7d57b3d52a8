//! Several servers on one database are interchangeable.

use std::collections::BTreeSet;
use std::thread;

use serde_json::{Value, json};

use crate::harness::{Database, Postgres, Server, eventually};
use crate::queue::{LONG_WAIT, NO_WAIT, lengthy, quick};

fn pair(settings: &[(&str, &str)]) -> [Server; 2] {
    let database = Database::new();
    [(); 2].map(|()| Server::on(&database, settings))
}

/// The results of `count` threads, which take the replicas in turn.
fn at_once<T: Send>(replicas: &[Server], count: usize, act: impl Fn(&Server, usize) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let (act, servers) = (&act, replicas.iter().cycle().take(count).enumerate());
        let threads: Vec<_> = servers.map(|(index, server)| scope.spawn(move || act(server, index))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn told(server: &Server, message: &str) -> Vec<String> {
    let lines = server.log().into_iter().filter(|line| line["message"] == message);
    lines.map(|line| line["span"]["id"].as_str().unwrap().to_owned()).collect()
}

/// A workflow that takes a while, and the replicas with the one that is planning it first.
fn in_the_middle_of_a_plan(workflow: &Value) -> (String, [Server; 2]) {
    let mut replicas = pair(&[NO_WAIT, ("DAGCAST_LEASE_SECONDS", "2")]);
    let path = replicas[0].submit(workflow);
    let planner = eventually("one plans it", || replicas.iter().position(|it| !told(it, "planning").is_empty()));
    replicas.swap(0, planner);
    (path, replicas)
}

#[test]
fn what_one_replica_is_told_the_other_answers_with_at_once() {
    let [one, other] = pair(&[]);
    let request = json!({"tasks": [{"id": "t", "sql": "SELECT * FROM orders"}, {"id": "fit"}], "name": "nightly"});
    let mut plans = BTreeSet::from([one.post("/v1/workflows?dry_run=true", &request).text]);
    let observed = json!({"observations": [{"workflow_name": "nightly", "task": "fit", "seconds": 70}]});
    let changes: [&dyn Fn(&Server) -> Value; 5] = [
        &|server| server.upload("orders", "id\n1\n2\n"),
        &|server| server.patch("/v1/tables/orders", &json!({"rows": 1e9, "size_bytes": "8g"})).ok(),
        &|server| server.put("/v1/clusters/default", &json!({"nodes": 50})).ok(),
        &|server| server.post("/v1/clusters/default/observations", &observed).ok(),
        &|server| server.put("/v1/tables/orders", &json!({"rows": 7, "size_bytes": 70})).ok(),
    ];
    for (step, change) in changes.iter().enumerate() {
        let (writer, reader) = if step % 2 == 0 { (&one, &other) } else { (&other, &one) };
        change(writer);
        let plan = reader.plan(&request);
        assert_eq!(plan, writer.plan(&request), "step {step}");
        assert!(plans.insert(plan.to_string()), "step {step} changed nothing");
    }
}

#[test]
fn changes_that_race_through_both_replicas_all_count_once() {
    let replicas = pair(&[LONG_WAIT]);
    let tasks: Vec<Value> = (0..8).map(|index| json!({"id": format!("t{index}")})).collect();
    let workflow = replicas[0].submit(&json!({"name": "wide", "tasks": tasks}));
    let run = replicas[1].post(&format!("{workflow}/runs"), &json!({})).header("location").to_owned();
    replicas[0].put("/v1/clusters/other", &json!({})).ok();
    at_once(&replicas, 16, |server, index| {
        // Each is sent twice, once to either replica.
        let (number, key) = (index / 2, (index / 2).to_string());
        let keyed = |path: &str, body: String| server.send("POST", path, &[("idempotency-key", &key)], body).ok();
        keyed("/v1/tables/t/data", format!("n\n{number}\n"));
        keyed("/v1/workflows", quick().to_string());
        let ml = json!({"algorithm": "kmeans", "rows": 1000 + number, "features": 3});
        let observed = json!({"observations": [{"ml": ml, "platform": "python", "seconds": 2}]});
        keyed(&format!("/v1/clusters/{}/observations", ["default", "other"][number % 2]), observed.to_string());
        let finished = json!({"type": "finished", "task": format!("t{number}"), "seconds": 1});
        server.post(&format!("{run}/events"), &json!({"events": [finished]})).ok();
    });
    assert_eq!(replicas[0].get("/v1/tables/t").ok()["rows"], 8);
    assert_eq!(replicas[1].list("/v1/workflows").len(), 1 + 8);
    assert_eq!(replicas[0].list("/v1/clusters/other/observations").len(), 4);
    assert_eq!(replicas[1].list("/v1/clusters/default/observations").len(), 4 + 8);
}

#[test]
fn a_workflow_that_is_refused_in_planning_is_acknowledged_to_none_of_its_repeats() {
    let replicas = pair(&[LONG_WAIT]);
    let tasks = json!([{"id": "a", "platform": "spark"}, {"id": "b", "platform": "python"}]);
    let workflow = json!({"tasks": tasks, "scheduling": {"max_switches": 0}}).to_string();
    at_once(&replicas, 8, |server, _| {
        server.send("POST", "/v1/workflows", &[("idempotency-key", "k")], &workflow).problem(422, "limit_not_met")
    });
    assert!(replicas[0].list("/v1/workflows").is_empty());
}

#[test]
#[ignore = "needs PostgreSQL; .ci/postgres runs it"]
fn a_replica_that_is_stuck_while_it_teaches_holds_up_only_clusters_and_their_observations() {
    let server = Server::start_with(&[("DAGCAST_WORKERS", "32")]);
    let run = json!({"observations": [{"workflow_name": "w", "task": "t", "seconds": 1}]});
    let stuck = server.database.hold("SELECT pg_advisory_xact_lock(hashtextextended('histories', 0))");
    thread::scope(|scope| {
        let mut waiting = vec![scope.spawn(|| server.put("/v1/clusters/new", &json!({})).ok())];
        waiting.extend((0..12).map(|_| scope.spawn(|| server.post("/v1/clusters/default/observations", &run).ok())));
        eventually("all wait", || server.get("/metrics").text.contains("\ndagcast_workers_busy 13").then_some(()));
        server.put("/v1/tables/t", &json!({})).ok();
        server.reaches(&server.submit(&quick()), "planned");
        assert!(waiting.iter().all(|request| !request.is_finished()));
        drop(stuck);
    });
}

#[test]
fn the_replicas_share_one_queue_and_plan_each_workflow_once() {
    let replicas = pair(&[LONG_WAIT]);
    let paths = at_once(&replicas, 24, |server, _| {
        let reply = server.post("/v1/workflows", &quick());
        assert_eq!(reply.status, 201, "whichever replica plans it");
        reply.ok()["id"].as_str().unwrap().to_owned()
    });
    let mut planned: Vec<String> = replicas.iter().flat_map(|replica| told(replica, "planning")).collect();
    planned.sort();
    assert_eq!(planned, Vec::from_iter(BTreeSet::from_iter(paths)));
}

#[test]
fn when_a_replica_is_killed_while_it_plans_another_finishes_the_job_once() {
    let request = lengthy();
    let (workflow, [mut planner, other]) = in_the_middle_of_a_plan(&request);
    planner.kill();
    assert_eq!(other.reaches(&workflow, "planned")["plan"], other.plan(&request)["plan"]);
    assert_eq!((told(&planner, "finished").len(), told(&other, "finished").len()), (0, 1));
}

#[test]
#[ignore = "needs PostgreSQL; .ci/postgres runs it"]
fn a_replica_that_wakes_after_its_lease_has_run_out_changes_nothing() {
    let (workflow, [planner, other]) = in_the_middle_of_a_plan(&lengthy());
    planner.signal("STOP");
    let planned = other.reaches(&workflow, "planned");
    planner.signal("CONT");
    planner.logs(|line| line["message"] == "the lease was lost");
    assert_eq!(planner.get(&workflow).ok(), planned);
    assert!(told(&planner, "finished").is_empty());
}

#[test]
#[ignore = "needs PostgreSQL; .ci/postgres runs it"]
fn replicas_can_start_together_on_an_empty_database() {
    let postgres = Postgres::start();
    let database = Database::postgres(&postgres.url);
    let replicas =
        thread::scope(|scope| [(); 4].map(|()| scope.spawn(|| Server::on(&database, &[]))).map(|it| it.join()));
    for replica in replicas {
        assert_eq!(replica.unwrap().list("/v1/clusters").len(), 1);
    }
}
