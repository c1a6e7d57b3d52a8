//! What fails for want of memory, or at one of Spark's limits.

use super::*;

const JOIN: &str = "* FROM orders o JOIN customers c ON o.customer = c.id";

fn shop(customers: f64, size: f64) -> Value {
    json!({
        "orders": table(4e8, 8.0 * GIB, [number("customer", customers), text("note", 8)]),
        "customers": table(customers, size, [number("id", customers), text("profile", 96)]),
    })
}

#[test]
fn no_memory_helps_a_hinted_broadcast_beyond_the_limits_of_spark() {
    let (server, sql) = (Server::start(), format!("SELECT /*+ BROADCAST(c) */ {JOIN}"));
    let roomy = |sql: &str, tables: &Value| {
        let job = Request::query(&server, sql, tables).set("spark.driver.maxResultSize", "0");
        job.on("driver_memory_bytes", "200g").on("executor_memory_bytes", "100g")
    };
    let job = roomy(&sql, &shop(9e7, 3.0 * GIB));
    let finding = job.raises("fails", "broadcast_too_large");
    says(&finding, &["`customers`", "90,000,000 rows", "8.0 GiB", "drop the broadcast hint"]);
    assert_eq!(finding["fix"].get("spark_conf"), None);
    let lifted = job.set("spark.sql.maxBroadcastTableSize", "32g");
    lifted.raises("fails", "broadcast_too_large");
    lifted.clone().on("spark_version", "4.1").fits();
    Request::query(&server, &format!("{sql} WHERE c.id <= 40000"), &shop(9e7, 3.0 * GIB)).fits();

    let keys = roomy("SELECT /*+ BROADCAST(c) */ note FROM orders JOIN customers c ON customer = id", &shop(6e8, GIB));
    let keys = keys.set("spark.sql.maxBroadcastTableSize", "64g").on("spark_version", "4.1");
    says(&keys.raises("fails", "broadcast_too_large"), &["512,000,000 rows"]);
}

#[test]
fn a_table_that_is_small_only_on_disk_is_kept_from_being_broadcast() {
    let (server, sql) = (Server::start(), format!("SELECT {JOIN}"));
    let finding = Request::query(&server, &sql, &shop(5e7, 8.0 * MIB)).raises("fails", "broadcast_too_large");
    assert_eq!(setting(&finding, "spark.sql.autoBroadcastJoinThreshold"), Some("-1"));
    Request::query(&server, &sql, &shop(1e5, 8.0 * MIB)).fits();
    Request::query(&server, &sql, &shop(5e7, 8.0 * MIB)).set("spark.sql.cbo.enabled", "true").fits();
    Request::query(&server, &format!("SELECT /*+ MERGE(c) */ {JOIN}"), &shop(5e7, 8.0 * MIB)).fits();
}

#[test]
fn the_verdict_on_a_broadcast_only_worsens_as_it_grows() {
    let (server, sql) = (Server::start(), format!("SELECT /*+ BROADCAST(c) */ {JOIN}"));
    let verdict =
        |step| Request::query(&server, &sql, &shop((1e6 * 1.3f64.powi(step)).round(), GIB)).answer()["verdict"].clone();
    let mut verdicts = Vec::from_iter((0..18).map(verdict));
    verdicts.dedup();
    assert_eq!(verdicts, ["fits", "at_risk", "fails"]);
    let finding = Request::query(&server, &sql, &shop(2.5e7, GIB)).raises("fails", "broadcast_too_large");
    assert!(setting(&finding, "spark.driver.memory").and(setting(&finding, "spark.driver.maxResultSize")).is_some());
}

#[test]
fn not_in_broadcasts_whatever_the_size() {
    let (server, mut tables) = (Server::start(), shop(4e8, 9.0 * GIB));
    tables["customers"]["columns"][0]["nulls"] = Value::Null;
    let job = Request::query(&server, "SELECT * FROM orders WHERE customer NOT IN (SELECT id FROM customers)", &tables);
    says(&job.raises("fails", "broadcast_too_large"), &["NOT EXISTS"]);
}

#[test]
fn a_broadcast_has_a_deadline_only_without_adaptive_execution() {
    let server = Server::start();
    let tables = json!({"log": table(2e11, 2000.0 * GIB, [number("day", 300.0)]), "days": table(1e6, GIB, [number("day", 300.0)])});
    let sql = "SELECT /*+ BROADCAST(n) */ * FROM days JOIN (SELECT day, count(*) FROM log GROUP BY day) n USING (day)";
    let job = Request::query(&server, sql, &tables).set("spark.sql.broadcastTimeout", "1min");
    job.fits();
    job.on("spark_version", "3.1").raises("fails", "broadcast_timeout");
}

#[test]
fn a_collected_result_meets_the_result_limit_then_the_heap_then_python() {
    let (server, tables) = (Server::start(), json!({"t": doubles(4e7, 8)}));
    let job = Request::query(&server, "SELECT * FROM t", &tables).on("python_memory_bytes", "64g");
    job.fits();
    let job = job.collected("rows");
    says(&job.raises("fails", "result_too_large"), &["40,000,000 rows", "`spark.driver.maxResultSize` is 1.0 GiB"]);
    let job = job.set("spark.driver.maxResultSize", "0");
    says(&job.raises("fails", "result_too_large"), &["heap"]);
    let job = job.on("driver_memory_bytes", "16g");
    job.fits();
    job.on("python_memory_bytes", "8g").raises("fails", "python_memory");
    Request::query(&server, "SELECT * FROM t LIMIT 1000", &tables).collected("rows").fits();
}

#[test]
fn pandas_needs_far_less_through_arrow_and_a_container_bounds_it() {
    let (server, tables) = (Server::start(), json!({"t": doubles(8e6, 8)}));
    let job = Request::query(&server, "SELECT * FROM t", &tables).collected("pandas").on("python_memory_bytes", "2g");
    let finding = job.raises("fails", "python_memory");
    assert_eq!(setting(&finding, "spark.sql.execution.arrow.pyspark.enabled"), Some("true"));
    let job = job.on("spark_version", "4.2").set("spark.master", "yarn");
    job.fits();
    let finding = job.set("spark.submit.deployMode", "cluster").raises("fails", "python_memory");
    says(&finding, &["may use 409.6 MiB"]);
    assert!(setting(&finding, "spark.driver.memoryOverhead").is_some());
}

#[test]
fn a_hash_join_cannot_spill() {
    let (server, sql) = (Server::start(), format!("SELECT /*+ SHUFFLE_HASH(c) */ {JOIN}"));
    let finding = Request::query(&server, &sql, &shop(4e9, 150.0 * GIB)).raises("fails", "executor_memory");
    assert!(setting(&finding, "spark.sql.shuffle.partitions").is_some());
    Request::query(&server, &sql, &shop(4e7, 1.5 * GIB)).fits();
}

#[test]
fn a_group_that_is_collected_must_fit_one_value() {
    let (server, mut user) = (Server::start(), number("user", 1e7));
    user["most_common"] = json!([{"value": 7, "rows": 1e8}]);
    let tables = json!({"events": table(5e8, 9.0 * GIB, [user, number("kind", 20.0), text("page", 40)])});
    let job = |call: &str| Request::query(&server, &format!("SELECT user, {call} FROM events GROUP BY user"), &tables);
    says(&job("collect_list(page)").raises("fails", "group_too_large"), &["100,000,000 values", "2.0 GiB"]);
    job("collect_set(kind)").fits();
    job("sum(kind)").fits();
}

#[test]
fn a_missing_statistic_makes_the_verdict_unknown_only_where_it_decides() {
    let (server, sql) = (Server::start(), format!("SELECT {JOIN}"));
    let mut uncounted = shop(5e7, 8.0 * MIB);
    uncounted["customers"]["rows"] = Value::Null;
    says(
        &Request::query(&server, &sql, &uncounted).raises("unknown", "missing_statistics"),
        &["its rows", "ANALYZE TABLE"],
    );

    let keyless = |rows: f64| {
        let side = table(rows, rows * 8.0, [json!({"name": "k", "type": "bigint"})]);
        json!({"a": side, "b": side})
    };
    let sql = "SELECT * FROM a JOIN b USING (k)";
    says(
        &Request::query(&server, sql, &keyless(3e7)).raises("unknown", "missing_statistics"),
        &["distinct values of `k`"],
    );
    assert_eq!(Request::query(&server, sql, &keyless(500.0)).fits()["findings"][0]["code"], "missing_statistics");
}

#[test]
fn a_python_worker_holds_a_whole_group_or_a_batch() {
    let server = Server::start();
    let job = |operator: &str, hottest: f64, page_bytes| {
        let mut user = number("user", 1e5);
        user["most_common"] = json!([{"value": 7, "rows": hottest}]);
        let tables = json!({"events": table(2e8, 9.0 * GIB, [user, text("page", page_bytes)])});
        let plan = format!("== Optimized Logical Plan ==\n{operator}\n+- Relation events[user#1L,page#2] parquet\n");
        Request(&server, json!({"spark_plan": plan, "tables": tables, "cluster": {"nodes": 10}}))
    };
    let grouped = "FlatMapGroupsInPandas [user#1L], score(user#1L, page#2)#3, [score#4]";
    job(grouped, 1e4, 100).fits();
    says(&job(grouped, 1e8, 100).raises("fails", "python_memory"), &["largest group by `user`", "100,000,000 rows"]);
    let contained = job(grouped, 1e7, 100).set("spark.master", "yarn").raises("fails", "python_memory");
    assert!(setting(&contained, "spark.executor.memoryOverhead").is_some());

    let batched = "MapInPandas score(user#1L, page#2)#3, [score#4], false";
    job(batched, 1e8, 100).set("spark.master", "yarn").fits();
    let images = job(batched, 1e4, 200_000).set("spark.master", "yarn").raises("fails", "python_memory");
    assert!(setting(&images, "spark.sql.execution.arrow.maxRecordsPerBatch").is_some());
}
