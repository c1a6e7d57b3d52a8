//! The plan that Spark would run, and how its time follows the data, the cluster and the settings.

use serde_json::{Value, json};

use crate::harness::Server;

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

/// 100 GiB of events by day, and a tenth as many users, on 40 cores. `hot_rows` events are one user's.
fn warehouse(hot_rows: u64) -> Value {
    let day = json!({"name": "day", "type": "date", "distinct": 100, "min": "2025-01-01", "max": "2025-04-10"});
    json!({
        "events": {"rows": 2e9, "size_bytes": "100g", "files": 800, "partitioned_by": ["day"], "columns": [
            day,
            {"name": "user_id", "type": "bigint", "distinct": 2e8, "nulls": 0,
             "most_common": [{"value": 7, "rows": hot_rows}]},
            {"name": "kind", "type": "int", "distinct": 10, "nulls": 0, "min": 1, "max": 10},
            {"name": "page", "type": "string", "distinct": 1e6, "average_bytes": 70},
        ]},
        "users": {"rows": 2e8, "size_bytes": "8g", "columns": [
            {"name": "id", "type": "bigint", "distinct": 2e8, "nulls": 0, "min": 1, "max": 2e8},
            {"name": "age", "type": "int", "distinct": 100, "min": 0, "max": 99},
            {"name": "name", "type": "string", "distinct": 1e8, "average_bytes": 40},
        ]},
        "days": {"rows": 100, "size_bytes": 2000, "columns": [
            day, {"name": "week", "type": "int", "distinct": 10, "min": 1, "max": 10},
        ]},
    })
}

struct Spark {
    server: Server,
    tables: Value,
}

impl Spark {
    fn on(tables: Value) -> Self {
        Self { server: Server::start(), tables }
    }

    fn run(&self, sql: &str) -> Answer {
        self.run_with(sql, json!({}))
    }

    /// Keys that start with `spark.` are settings, the others fields of the cluster.
    fn run_with(&self, sql: &str, changes: Value) -> Answer {
        let mut cluster = json!({"nodes": 10, "cores_per_node": 4, "spark_conf": {}});
        for (key, value) in changes.as_object().unwrap() {
            let place = if key.starts_with("spark.") { &mut cluster["spark_conf"] } else { &mut cluster };
            place[key] = value.clone();
        }
        Answer(self.server.estimate(&json!({"sql": sql, "tables": self.tables, "cluster": cluster})))
    }
}

struct Answer(Value);

impl Answer {
    fn seconds(&self) -> f64 {
        self.0["seconds"].as_f64().unwrap()
    }

    /// Inputs before their readers.
    fn operators(&self) -> Vec<&Value> {
        let (mut found, mut pending) = (Vec::new(), vec![&self.0["plan"]]);
        while let Some(operator) = pending.pop() {
            found.insert(0, operator);
            pending.extend(operator["inputs"].as_array().into_iter().flatten());
        }
        found
    }

    fn named(&self, name: &str) -> Vec<&Value> {
        self.operators().into_iter().filter(|operator| operator["operator"] == name).collect()
    }

    /// The operators' names, without those that only filter, compute or pass rows on.
    fn outline(&self) -> String {
        let names = self.operators().into_iter().map(|operator| operator["operator"].as_str().unwrap());
        let minor = ["filter", "compute", "shuffle_read", "output", "query"];
        names.filter(|name| !minor.contains(name)).collect::<Vec<_>>().join(" ")
    }

    fn of_stages(&self, field: &str) -> Vec<f64> {
        self.operators().iter().filter_map(|operator| operator["stage"][field].as_f64()).collect()
    }

    fn total(&self, field: &str) -> f64 {
        self.of_stages(field).iter().sum()
    }

    /// The first letters of the join strategies, sorted.
    fn strategies(&self) -> String {
        let initials = |strategy: &Value| strategy.as_str().unwrap().split('_').map(|word| &word[..1]).collect();
        let mut all: Vec<String> = self.0["join_strategies"].as_array().unwrap().iter().map(initials).collect();
        all.sort();
        all.join(" ")
    }
}

#[test]
fn the_tpch_queries_get_the_joins_that_spark_plans() {
    // Broadcast hash and sort-merge joins in the EXPLAIN of Spark 4.3.
    let expected = [
        (0, 0),
        (7, 1),
        (1, 1),
        (0, 1),
        (4, 1),
        (0, 0),
        (4, 1),
        (6, 1),
        (3, 2),
        (1, 2),
        (4, 0),
        (0, 1),
        (0, 1),
        (1, 0),
        (1, 0),
        (2, 0),
        (1, 1),
        (1, 3),
        (1, 0),
        (3, 2),
        (3, 2),
        (1, 0),
    ];
    let spark = Spark::on(tpch());
    let queries = include_str!("../../bench/estimates_tpch.sql").split("-- name: ").skip(1);
    let planned = queries.map(|query| spark.run(query.split_once('\n').unwrap().1).strategies());
    let counted: Vec<_> = planned.map(|all| (all.matches("bh").count(), all.matches("sm").count())).collect();
    assert_eq!(counted, expected);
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
fn the_operators_and_the_stages_each_add_up_to_the_time() {
    let spark = Spark::on(warehouse(10));
    let sql = "SELECT age, count(*) FROM events JOIN users ON user_id = id JOIN days USING (day)
               WHERE kind > (SELECT avg(week) FROM days) GROUP BY age UNION ALL SELECT 1, 2 ORDER BY 2";
    let answer = spark.run(sql);
    let of_operators: f64 = answer.operators().iter().map(|operator| operator["seconds"].as_f64().unwrap()).sum();
    let of_stages: f64 =
        ["overhead", "cpu", "disk", "network"].map(|part| answer.total(&format!("{part}_seconds"))).iter().sum();
    assert!((of_operators / answer.seconds() - 1.0).abs() < 1e-9);
    assert!(((of_stages + answer.0["plan"]["seconds"].as_f64().unwrap()) / answer.seconds() - 1.0).abs() < 1e-9);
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
fn time_follows_what_is_read() {
    let spark = Spark::on(warehouse(10));
    let whole = spark.run("SELECT * FROM events").seconds();
    assert!(spark.run("SELECT kind FROM events").seconds() < whole / 5.0);
    assert!(spark.run("SELECT * FROM events WHERE day = DATE '2025-02-01'").seconds() < whole / 20.0);
    assert!(spark.run("SELECT * FROM events WHERE kind = 1").seconds() > whole / 2.0);
    assert!(spark.run("SELECT * FROM events LIMIT 10").seconds() < whole / 20.0);
    assert!(spark.run("CREATE TABLE copy AS SELECT * FROM events").seconds() > whole * 1.5);

    let week = "SELECT page FROM events JOIN days USING (day) WHERE week = 3";
    let unpruned = spark.run_with(week, json!({"spark.sql.optimizer.dynamicPartitionPruning.enabled": false}));
    assert!(spark.run(week).seconds() < unpruned.seconds() / 4.0);

    let mut text = warehouse(10);
    text["events"]["format"] = "json".into();
    let narrow = "SELECT kind FROM events";
    assert!(Spark::on(text).run(narrow).seconds() > spark.run(narrow).seconds() * 10.0);
}

#[test]
fn nodes_shorten_a_large_query_and_bring_in_the_network() {
    let spark = Spark::on(warehouse(10));
    let sql = "SELECT page, name FROM events JOIN users ON user_id = id";
    let on = |nodes: u32, network: &str| spark.run_with(sql, json!({"nodes": nodes, "network_bytes_per_s": network}));
    let (one, five, fifty) = (on(1, "100m"), on(5, "100m"), on(50, "100m"));
    assert_eq!(one.total("network_seconds"), 0.0);
    assert!((3.0..5.0).contains(&(one.seconds() / five.seconds())));
    assert!((7.0..13.0).contains(&(five.seconds() / fifty.seconds())));
    assert!(five.total("network_seconds") > 0.0);
    assert!((9.0..10.0).contains(&(on(5, "100k").seconds() / on(5, "1m").seconds() / 1.024)), "bound by the network");

    let tiny = |nodes: u32| spark.run_with("SELECT max(week) FROM days", json!({"nodes": nodes})).seconds();
    assert!((tiny(50) / tiny(1) - 1.0).abs() < 0.05);
}

#[test]
fn a_task_beyond_the_last_full_wave_costs_a_whole_wave() {
    let spark = Spark::on(warehouse(10));
    let with = |partitions: u32| {
        let changes = json!({"spark.sql.shuffle.partitions": partitions, "spark.sql.adaptive.enabled": false});
        let answer = spark.run_with("SELECT * FROM users ORDER BY id", changes);
        (answer.of_stages("waves")[1], answer.of_stages("cpu_seconds")[1])
    };
    let (full, beyond) = (with(40), with(41));
    assert_eq!((full.0, beyond.0), (1.0, 2.0));
    assert!((1.8..2.0).contains(&(beyond.1 / full.1)));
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
fn a_hot_key_holds_up_a_join_unless_spark_may_split_it() {
    let (even, skewed) = (Spark::on(warehouse(10)), Spark::on(warehouse(600_000_000)));
    let slowdown = |sql: &str, changes: Value| {
        skewed.run_with(sql, changes.clone()).seconds() / even.run_with(sql, changes).seconds()
    };
    let join = |kind: &str| format!("SELECT page, name FROM events {kind} JOIN users ON user_id = id");
    assert!(slowdown(&join("INNER"), json!({})) < 1.3);
    assert!(slowdown(&join("LEFT"), json!({})) < 1.3);
    assert!(slowdown(&join("FULL"), json!({})) > 4.0);
    assert!(slowdown(&join("INNER"), json!({"spark.sql.adaptive.skewJoin.enabled": false})) > 4.0);
    assert!(slowdown("SELECT id, max(age) FROM events JOIN users ON user_id = id GROUP BY id", json!({})) > 4.0);
    assert!(slowdown("SELECT user_id, count(*) FROM events GROUP BY user_id", json!({})) < 1.1);
    assert!(slowdown("SELECT count(*) OVER (PARTITION BY user_id) FROM events", json!({})) > 4.0);
}

#[test]
fn a_sort_spills_until_its_partitions_fit() {
    let spark = Spark::on(warehouse(10));
    let with = |changes: Value| spark.run_with("SELECT * FROM events ORDER BY user_id", changes);
    let (tight, roomy) = (with(json!({"executor_memory_bytes": "2g"})), with(json!({"executor_memory_bytes": "64g"})));
    assert!(tight.total("spill_bytes") > 1e11 && roomy.total("spill_bytes") == 0.0);
    assert!(tight.total("disk_seconds") > roomy.total("disk_seconds") * 1.2);
    let finer = with(json!({"executor_memory_bytes": "2g", "spark.sql.shuffle.partitions": 4000}));
    assert_eq!(finer.total("spill_bytes"), 0.0);
}

#[test]
fn guessed_rows_widen_the_interval() {
    let width = |tables: Value| {
        let answer = Spark::on(tables).run("SELECT * FROM events JOIN users ON user_id = id WHERE kind = 3").0;
        answer["seconds_high"].as_f64().unwrap() / answer["seconds_low"].as_f64().unwrap()
    };
    let mut vague = warehouse(10);
    vague["events"] = json!({"columns": [{"name": "user_id", "type": "bigint"}, {"name": "kind", "type": "int"}]});
    vague["users"] = json!({"columns": [{"name": "id", "type": "bigint"}]});
    assert!(width(vague) > width(warehouse(10)) * 1.3);
}

#[test]
fn a_long_chain_of_exploding_joins_gets_a_finite_time_and_a_shallow_tree() {
    let joins: String = (1..120).map(|n| format!(" JOIN events e{n} ON e{}.kind = e{n}.user_id % 10", n - 1)).collect();
    let answer = Spark::on(warehouse(10)).run(&format!("SELECT count(*) FROM events e0 {joins}"));
    assert!(answer.seconds() > 1e6 && answer.0["seconds_high"].is_number());
    assert_eq!(answer.named("sort_merge_join").len(), 119);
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
