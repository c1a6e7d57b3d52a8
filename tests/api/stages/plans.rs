//! The joins, exchanges and tasks that Spark would run.

use super::*;
use crate::sql::tpch_queries;

/// TPC-H at scale 1: the rows, Parquet sizes and types of the files that Spark's own plans were taken on.
fn tpch() -> Value {
    let table = |rows: u64, size: u64, columns: &str| {
        let column = |column: &str| {
            let (name, data_type) = column.split_once(':').unwrap_or((column, "string"));
            json!({"name": name, "type": data_type})
        };
        json!({"rows": rows, "size_bytes": size, "columns": columns.split_whitespace().map(column).collect::<Vec<_>>()})
    };
    json!({
        "region": table(5, 1797, "r_regionkey:bigint r_name r_comment"),
        "nation": table(25, 3394, "n_nationkey:bigint n_name n_regionkey:bigint n_comment"),
        "supplier": table(10_000, 902_351,
            "s_suppkey:bigint s_name s_address s_nationkey:bigint s_phone s_acctbal:decimal(15,2) s_comment"),
        "customer": table(150_000, 13_924_285,
            "c_custkey:bigint c_name c_address c_nationkey:bigint c_phone c_acctbal:decimal(15,2) c_mktsegment
             c_comment"),
        "part": table(200_000, 6_900_503,
            "p_partkey:bigint p_name p_mfgr p_brand p_type p_size:int p_container p_retailprice:decimal(15,2)
             p_comment"),
        "partsupp": table(800_000, 44_827_360,
            "ps_partkey:bigint ps_suppkey:bigint ps_availqty:int ps_supplycost:decimal(15,2) ps_comment"),
        "orders": table(1_500_000, 63_489_711,
            "o_orderkey:bigint o_custkey:bigint o_orderstatus o_totalprice:decimal(15,2) o_orderdate:date
             o_orderpriority o_clerk o_shippriority:int o_comment"),
        "lineitem": table(6_001_215, 231_672_087,
            "l_orderkey:bigint l_partkey:bigint l_suppkey:bigint l_linenumber:int l_quantity:decimal(15,2)
             l_extendedprice:decimal(15,2) l_discount:decimal(15,2) l_tax:decimal(15,2) l_returnflag l_linestatus
             l_shipdate:date l_commitdate:date l_receiptdate:date l_shipinstruct l_shipmode l_comment"),
    })
}

#[test]
fn the_tpch_queries_get_the_joins_that_spark_plans() {
    // For each query, the broadcast hash and the sort-merge joins in the EXPLAIN of Spark 4.3.
    let broadcast = [0, 7, 1, 0, 4, 0, 4, 6, 3, 1, 4, 0, 0, 1, 1, 2, 1, 1, 1, 3, 3, 1];
    let merged = [0, 1, 1, 1, 1, 0, 1, 1, 2, 2, 0, 1, 1, 0, 0, 0, 1, 3, 0, 2, 2, 0];
    let spark = Spark::on(tpch());
    let planned: Vec<String> = tpch_queries().map(|sql| spark.run(sql).strategies()).collect();
    let count = |strategy| Vec::from_iter(planned.iter().map(|all| all.matches(strategy).count()));
    assert_eq!([count("bh"), count("sm")], [broadcast, merged]);
}

#[test]
fn joins_are_chosen_from_sparks_sizes_hints_and_join_types() {
    let spark = Spark::on(tpch());
    let lines = "lineitem JOIN orders ON l_orderkey = o_orderkey";
    for (sql, expected) in [
        // 10,581,618 bytes just miss the threshold, whatever the filter leaves.
        (format!("SELECT o_orderdate FROM {lines} WHERE o_orderdate = DATE '1995-01-01'"), "sm"),
        (format!("SELECT l_tax FROM {lines}"), "bh"),
        (format!("SELECT /*+ BROADCAST(orders) */ * FROM {lines}"), "bh"),
        (format!("SELECT /*+ MERGE(orders) */ l_tax FROM {lines}"), "sm"),
        (format!("SELECT /*+ SHUFFLE_HASH(orders), MERGE(lineitem) */ * FROM {lines}"), "sm"),
        (format!("SELECT /*+ SHUFFLE_HASH(orders) */ * FROM {lines}"), "sh"),
        (format!("SELECT /*+ SHUFFLE_REPLICATE_NL(orders) */ * FROM {lines}"), "c"),
        ("SELECT * FROM customer LEFT JOIN nation ON c_nationkey = n_nationkey".into(), "bh"),
        ("SELECT * FROM customer RIGHT JOIN nation ON c_nationkey = n_nationkey".into(), "sm"),
        ("SELECT * FROM region FULL JOIN nation ON r_regionkey = n_regionkey".into(), "sm"),
        ("SELECT * FROM nation WHERE n_nationkey IN (SELECT l_partkey FROM lineitem)".into(), "sm"),
        ("SELECT * FROM nation WHERE n_nationkey NOT IN (SELECT l_partkey FROM lineitem)".into(), "bh"),
        ("SELECT * FROM orders JOIN nation ON o_custkey < n_nationkey".into(), "bnl"),
        ("SELECT * FROM orders JOIN lineitem ON o_custkey < l_partkey".into(), "c"),
        ("SELECT * FROM orders LEFT JOIN lineitem ON o_custkey < l_partkey".into(), "bnl"),
    ] {
        assert_eq!(spark.run(&sql).strategies(), expected, "{sql}");
    }
    let all = format!("SELECT * FROM {lines}");
    for (setting, expected) in [
        (json!({"spark.sql.autoBroadcastJoinThreshold": "64m"}), "bh"),
        (json!({"spark.sql.autobroadcastjointhreshold": "64m"}), "sm"),
        (json!({"spark.sql.sources.fileCompressionFactor": 0.1}), "bh"),
        (json!({"spark.sql.join.preferSortMergeJoin": false}), "sh"),
    ] {
        assert_eq!(spark.run_with(&all, setting.clone()).strategies(), expected, "{setting}");
    }
}

#[test]
fn rows_are_exchanged_and_sorted_only_where_spark_does_it() {
    let spark = Spark::on(warehouse(10));
    let grouped = "partial_aggregate shuffle_write aggregate";
    let merged = "scan shuffle_write sort scan shuffle_write sort sort_merge_join";
    let joined = "FROM events JOIN users ON user_id = id";
    for (sql, expected) in [
        ("SELECT kind, count(*) FROM events GROUP BY kind".to_owned(), format!("scan {grouped}")),
        ("SELECT kind, count(DISTINCT page) FROM events GROUP BY kind".into(), format!("scan {grouped} {grouped}")),
        (
            "SELECT count(DISTINCT page), count(DISTINCT kind) FROM events".into(),
            format!("scan expand {grouped} {grouped}"),
        ),
        ("SELECT kind, day, count(*) FROM events GROUP BY CUBE (kind, day)".into(), format!("scan expand {grouped}")),
        (
            "SELECT kind, max(page) FROM events GROUP BY kind".into(),
            "scan sort partial_aggregate shuffle_write sort aggregate".into(),
        ),
        (format!("SELECT id, kind, count(*) {joined} GROUP BY id, kind"), format!("{merged} aggregate")),
        (format!("SELECT age, count(*) {joined} GROUP BY age"), format!("{merged} {grouped}")),
        (format!("SELECT max(kind) OVER (PARTITION BY id) {joined}"), format!("{merged} window")),
        (
            format!("SELECT kind, other.age {joined} JOIN users other ON user_id = other.id")
                .replace("= id", "= users.id"),
            format!("{merged} scan shuffle_write sort sort_merge_join"),
        ),
        (
            "SELECT a.age, b.age FROM users a JOIN users b ON a.id = b.id".into(),
            "scan shuffle_write sort sort sort_merge_join".into(),
        ),
        ("SELECT * FROM users ORDER BY age".into(), "scan shuffle_write sort".into()),
        ("SELECT * FROM users ORDER BY age LIMIT 10".into(), "scan top shuffle_write limit".into()),
        (
            "SELECT * FROM (SELECT id, rank() OVER (PARTITION BY age ORDER BY id) r FROM users) WHERE r = 1".into(),
            "scan sort limit shuffle_write sort window".into(),
        ),
    ] {
        assert_eq!(spark.run(&sql).outline(), expected, "{sql}");
    }
}

#[test]
fn files_are_split_and_packed_as_spark_does_it() {
    let tasks = |table: Value, changes: Value| {
        Spark::on(json!({"t": table})).run_with("SELECT * FROM t", changes).of_stages("tasks")[0]
    };
    let table = |size: &str, files: u32| json!({"rows": 1e8, "size_bytes": size, "files": files});
    assert_eq!(tasks(table("10g", 1), json!({})), 80.0);
    assert_eq!(tasks(table("10g", 1), json!({"spark.sql.files.maxPartitionBytes": "64m"})), 160.0);
    assert_eq!(tasks(table("1g", 1), json!({})), 40.0, "one for each core");
    assert_eq!(tasks(table("1g", 1), json!({"spark.master": "local[2]"})), 8.0);
    assert_eq!(tasks(table("2600m", 2600), json!({})), 100.0, "26 files of 1 MiB, and 4 MiB to open each");
    let gzip = json!({"rows": 1e8, "size_bytes": "10g", "files": 3, "format": "csv", "compression": "gzip"});
    assert_eq!(tasks(gzip, json!({})), 3.0);
}

#[test]
fn adaptive_execution_coalesces_and_broadcasts_what_proves_small() {
    let spark = Spark::on(warehouse(10));
    let off = json!({"spark.sql.adaptive.enabled": false});
    let few = "SELECT kind, count(*) FROM events GROUP BY kind";
    assert_eq!(spark.run(few).of_stages("tasks")[1], 1.0);
    assert_eq!(spark.run_with(few, off.clone()).of_stages("tasks")[1], 200.0);
    assert_eq!(spark.run_with(few, json!({"spark_version": "3.1"})).of_stages("tasks")[1], 200.0);

    let sql = "SELECT page, age FROM events JOIN users ON user_id = id WHERE name = 'Ada'";
    let (adapted, fixed) = (spark.run(sql), spark.run_with(sql, off));
    assert_eq!((adapted.strategies().as_str(), adapted.named("broadcast_hash_join").len()), ("sm", 1));
    assert_eq!(fixed.named("sort_merge_join").len(), 1);
    assert!(adapted.seconds() < fixed.seconds());
}

#[test]
fn a_setting_of_the_wrong_type_is_refused() {
    let server = Server::start();
    for (key, value) in
        [("spark.sql.adaptive.enabled", "yes"), ("spark.master", "local[0]"), ("spark.memory.fraction", "2")]
    {
        let reply = server.put("/v1/clusters/c", &json!({"spark_conf": {key: value}}));
        assert_eq!(reply.problem(422, "invalid_setting")["pointer"], format!("/spark_conf/{key}"));
    }
}
