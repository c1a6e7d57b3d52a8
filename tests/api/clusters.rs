//! Stored clusters, a request's choice of cluster, and the keeping of observations.

use serde_json::{Value, json};

use crate::harness::Server;

fn scan_seconds(server: &Server, cluster: Value) -> f64 {
    let tables = json!({"t": {"rows": 1e9, "size_bytes": "100g", "columns": [{"name": "a", "type": "bigint"}]}});
    let request = json!({"sql": "SELECT a FROM t", "model": "classic", "tables": tables, "cluster": cluster});
    server.estimate(&request)["seconds"].as_f64().unwrap()
}

fn kmeans() -> Value {
    json!({"algorithm": "kmeans", "rows": 100_000, "features": 20})
}

fn kmeans_seconds(server: &Server, cluster: Value) -> f64 {
    let answer = server.post("/v1/estimates/ml", &json!({"ml": kmeans(), "cluster": cluster})).ok();
    answer["platforms"]["python"]["seconds"].as_f64().unwrap()
}

fn kmeans_runs(count: usize, seconds: f64) -> Value {
    json!({"observations": vec![json!({"ml": kmeans(), "platform": "python", "seconds": seconds}); count]})
}

#[test]
fn a_cluster_reads_back_complete_and_survives_a_crash() {
    let mut server = Server::start();
    let conf = json!({"spark.executor.instances": 5, "spark.sql.shuffle.partitions": 4e2, "spark.ui.enabled": false});
    let curve = json!([{"parallelism": 4, "bytes_per_s": 50.0}, {"parallelism": 1, "bytes_per_s": "1k"}]);
    let given = json!({"nodes": 2, "spark_version": 3.5, "disk_read_bytes_per_s": curve, "spark_conf": conf});
    let answered = server.put("/v1/clusters/big", &given).ok();
    server.restart();
    let cluster = server.get("/v1/clusters/big").ok();
    assert_eq!(cluster, answered);
    assert_eq!([&cluster["nodes"], &cluster["cores_per_node"]], [5, 4]);
    assert_eq!(cluster["disk_read_bytes_per_s"][0], json!({"parallelism": 1, "bytes_per_s": 1024.0}));
    assert_eq!(cluster["spark_conf"]["spark.sql.shuffle.partitions"], "400");
    assert_eq!(server.put("/v1/clusters/copy", &cluster).ok()["nodes"], 5);
    assert_eq!(server.delete("/v1/clusters/big").status, 204);
    server.get("/v1/clusters/big").problem(404, "unknown_cluster");
}

#[test]
fn the_default_cluster_always_exists() {
    let mut server = Server::start();
    server.put("/v1/clusters/default", &json!({"nodes": 9})).ok();
    server.restart();
    assert_eq!(scan_seconds(&server, Value::Null), scan_seconds(&server, json!({"nodes": 9})));
    server.delete("/v1/clusters/default").ok();
    assert_eq!(server.get("/v1/clusters/default").ok()["nodes"], 1);
}

#[test]
fn a_wrong_cluster_is_refused_at_its_field() {
    let server = Server::start();
    for (cluster, code, pointer) in [
        (json!({"nodes": 0}), "invalid_value", "/nodes"),
        (json!({"node": 1}), "unknown_field", "/node"),
        (json!({"executor_memory_bytes": "lots"}), "invalid_value", "/executor_memory_bytes"),
        (json!({"network_bytes_per_s": 0}), "invalid_value", "/network_bytes_per_s"),
        (json!({"network_bytes_per_s": [{"parallelism": 1}]}), "missing_field", "/network_bytes_per_s/0/bytes_per_s"),
        (json!({"spark_version": "latest"}), "invalid_value", "/spark_version"),
        (json!({"spark_conf": {"a/b": []}}), "invalid_value", "/spark_conf/a~1b"),
        (json!({"spark_conf": {"spark.executor.cores": "x"}}), "invalid_setting", "/spark_conf/spark.executor.cores"),
    ] {
        assert_eq!(server.put("/v1/clusters/c", &cluster).problem(422, code)["pointer"], pointer);
        let inline = server.post("/v1/estimates/ml", &json!({"ml": kmeans(), "cluster": cluster}));
        assert_eq!(inline.problem(422, code)["pointer"], format!("/cluster{pointer}"));
    }
    assert_eq!(
        server.put("/v1/clusters/c", &json!({"base": "default"})).problem(422, "invalid_value")["pointer"],
        "/base"
    );
    let twice = server.send("PUT", "/v1/clusters/c", &[], r#"{"spark_conf": {"a": 1, "a": 2}}"#);
    assert_eq!(twice.problem(422, "duplicate_field")["pointer"], "/spark_conf/a");
    for (cluster, pointer) in [(json!("defualt"), "/cluster"), (json!({"base": "defualt"}), "/cluster/base")] {
        let reply = server.post("/v1/estimates/ml", &json!({"ml": kmeans(), "cluster": cluster}));
        let problem = reply.problem(422, "unknown_cluster");
        assert_eq!([&problem["pointer"], &problem["suggestion"]], [pointer, "default"]);
    }
}

#[test]
fn a_request_changes_its_base_for_itself_alone() {
    let server = Server::start();
    let stored = json!({"disk_read_bytes_per_s": "10m", "spark_conf": {"spark.executor.instances": "2"}});
    server.put("/v1/clusters/slow", &stored).ok();
    let changed = scan_seconds(&server, json!({"base": "slow", "nodes": 8}));
    assert_eq!(changed, scan_seconds(&server, json!({"disk_read_bytes_per_s": "10m", "nodes": 8})));
    assert_eq!(scan_seconds(&server, json!("slow")), 4.0 * changed);
}

#[test]
fn what_was_learned_outlives_a_crash_and_a_new_description_until_it_is_deleted() {
    let mut server = Server::start();
    server.put("/v1/clusters/c", &json!({})).ok();
    let cold = kmeans_seconds(&server, json!("c"));
    assert_eq!(server.post("/v1/clusters/c/observations", &kmeans_runs(10, 5.0 * cold)).ok()["added"], 10);
    let learned = kmeans_seconds(&server, json!("c"));
    assert!(learned > 3.0 * cold, "{learned} after {cold}");
    let accuracy = server.get("/v1/clusters/c/accuracy").ok();
    assert_eq!(accuracy["ml"]["observations"], 10);

    server.put("/v1/clusters/c", &json!({})).ok();
    server.restart();
    assert_eq!(kmeans_seconds(&server, json!({"base": "c"})), learned);
    assert_eq!(server.get("/v1/clusters/c/accuracy").ok(), accuracy);
    server.delete("/v1/clusters/c/observations").ok();
    assert_eq!(kmeans_seconds(&server, json!("c")), cold);
}

#[test]
fn ml_runs_teach_every_cluster_for_as_long_as_their_own_exists() {
    let server = Server::start();
    server.put("/v1/clusters/teacher", &json!({})).ok();
    let others = || [json!("default"), json!({})].map(|cluster| kmeans_seconds(&server, cluster));
    let cold = others();
    server.post("/v1/clusters/teacher/observations", &kmeans_runs(10, 5.0 * cold[0])).ok();
    assert!(others().iter().all(|&seconds| seconds > 1.5 * cold[0]), "{:?} after {cold:?}", others());
    server.delete("/v1/clusters/teacher").ok();
    assert_eq!(others(), cold);
}

#[test]
fn observations_are_stored_whole_batches_at_a_time_and_once() {
    let server = Server::start();
    let path = "/v1/clusters/default/observations";
    server.post("/v1/clusters/none/observations", &kmeans_runs(1, 1.0)).problem(404, "unknown_cluster");
    let mut half_wrong = kmeans_runs(2, 1.0);
    half_wrong["observations"][1] = json!({"sql": "SELECT * FROM missing", "seconds": 1});
    server.post(path, &half_wrong).problem(422, "unknown_table");
    let keyed = |runs: Value| server.send("POST", path, &[("idempotency-key", "k")], runs.to_string());
    keyed(kmeans_runs(1, 2.0)).ok();
    keyed(kmeans_runs(1, 2.0)).ok();
    keyed(kmeans_runs(1, 3.0)).problem(422, "idempotency_key_reused");
    server.post(path, &kmeans_runs(1, 4.0)).ok();

    let first = server.get(&format!("{path}?limit=1")).ok();
    let second = server.get(&format!("{path}?cursor={}", first["next_cursor"].as_str().unwrap())).ok();
    assert_eq!(first["items"][0]["observation"], kmeans_runs(1, 4.0)["observations"][0]);
    assert_eq!(second["items"].as_array().unwrap().len(), 1);
    let newest = format!("{path}/{}", first["items"][0]["id"].as_str().unwrap());
    assert_eq!(server.get(&newest).ok(), first["items"][0]);
    server.delete(&newest).ok();
    server.delete(&newest).problem(404, "unknown_observation");
    assert_eq!(server.get(path).ok(), second);
}
