//! The formulas of Xu et al. 2021, each against a value worked out by hand.
//!
//! The cluster has N = 4 nodes of NC = 5 cores, B = 100 buckets, and partitions of 100 MiB. In MiB a second:
//! δr(5) = 50, δr(20) = 25, δw(5) = 10, ρ(5) = 40, ρ(1) = 80.
//!
//! `big` is 8,000 MiB: 80 partitions (7), so 4 waves, in which a partition takes 2 s to read (1). Its rows are
//! 8 + 8 + 64 bytes wide. `mid` is 2,000 MiB, one wave, and `small` 2 MiB; their rows are 8 + 8 bytes wide.

use serde_json::{Value, json};

use super::rows_of;
use crate::harness::Server;

const MIB: u64 = 1 << 20;

fn estimate(server: &Server, sql: &str, settings: &Value) -> Value {
    let curve = |points: &[(u32, u64)]| -> Value {
        points
            .iter()
            .map(|(parallelism, rate)| json!({ "parallelism": parallelism, "bytes_per_s": rate * MIB }))
            .collect()
    };
    let mut spark_conf = json!({ "spark.sql.shuffle.partitions": "100", "spark.sql.files.maxPartitionBytes": "100m" });
    spark_conf.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    let cluster = json!({
        "nodes": 4, "cores_per_node": 5, "spark_conf": spark_conf,
        "disk_read_bytes_per_s": curve(&[(5, 50), (20, 25)]),
        "disk_write_bytes_per_s": curve(&[(1, 30), (5, 10)]),
        "network_bytes_per_s": curve(&[(1, 80), (5, 40)]),
    });
    let keyed = |mebibytes: u64| {
        let (rows, key) =
            (mebibytes * MIB / 16, json!({ "name": "k", "type": "bigint", "distinct": mebibytes * MIB / 16 }));
        json!({ "rows": rows, "size_bytes": mebibytes * MIB, "columns": [key, { "name": "v", "type": "bigint" }] })
    };
    let big = json!({ "rows": 100 * MIB, "size_bytes": 8000 * MIB, "columns": [
        { "name": "x", "type": "double", "distinct": 1e6, "histogram": [0, 10, 20, 60, 100] },
        { "name": "ref", "type": "bigint", "distinct": 1000, "most_common": [{ "value": 7, "rows": 10 * MIB }] },
        { "name": "text", "type": "string", "average_bytes": 64 },
    ]});
    let tables = json!({ "big": big, "mid": keyed(2000), "small": keyed(2) });
    server.estimate(&json!({ "sql": sql, "model": "classic", "cluster": cluster, "tables": tables }))
}

#[track_caller]
fn check(sql: &str, settings: Value, seconds: f64, joins: Value) {
    let answer = estimate(&Server::start(), sql, &settings);
    let got = answer["seconds"].as_f64().unwrap();
    assert!((got / seconds - 1.0).abs() < 1e-4, "{sql}: {got} s, by hand {seconds} s");
    assert_eq!(answer["join_strategies"], joins);
}

#[test]
fn a_range_reads_the_histogram_and_columns_are_independent() {
    let server = Server::start();
    // 40 is half way through the third of four buckets, and a tenth of the rows have ref = 7.
    for (condition, share) in
        [("x < 40", 0.625), ("x BETWEEN 5 AND 20", 0.375), ("ref = 7", 0.1), ("x < 40 AND ref = 7", 0.0625)]
    {
        let rows = rows_of(&estimate(&server, &format!("SELECT * FROM big WHERE {condition}"), &json!({})));
        assert!((rows / (100 * MIB) as f64 - share).abs() < 1e-5, "{condition}: {rows}");
    }
}

#[test]
fn equality_reads_the_sketch_but_sees_no_correlation() {
    let server = Server::start();
    let line = |id: u32| if id.is_multiple_of(4) { "0,0\n".to_owned() } else { format!("{id},{id}\n") };
    server.upload("t", "a,b\n".to_owned() + &(0..8000).map(line).collect::<String>());
    let rows = |condition: &str| {
        rows_of(&server.estimate(&json!({ "sql": format!("SELECT * FROM t WHERE {condition}"), "model": "classic" })))
    };
    for (condition, expected) in [("a = 0", 2000.0), ("a = 0 AND b = 0", 500.0), ("a = 17", 1.0)] {
        assert!(super::q_error(rows(condition), expected) < 1.01, "{condition}: {}", rows(condition));
    }
}

/// Project (3) is 8/80 and Filter 1/4, so WSize (4) is 2.5 MiB, and Write (2) 0.25 s.
#[test]
fn formula_5_is_bound_by_reading() {
    check("SELECT ref FROM big WHERE x < 10", json!({}), 4.0 * 2.0, json!([]));
}

/// Project is 72/80 and Filter 1/2, so WSize is 45 MiB, and Write 4.5 s.
#[test]
fn formula_5_is_bound_by_writing() {
    check("SELECT ref, text FROM big WHERE x < 20", json!({}), 4.0 * 4.5, json!([]));
}

/// WSize is 100 MiB · 16/80 · 1/2 = 10 MiB, whatever the groups.
#[test]
fn formula_6_adds_reading_and_writing() {
    check("SELECT ref, sum(x) FROM big WHERE x < 20 GROUP BY ref", json!({}), 4.0 * (2.0 + 1.0), json!([]));
}

/// With partitions of 400 MiB there are 20: one wave, which reads for 8 s and writes for 40 s.
#[test]
fn formula_7_counts_partitions() {
    check("SELECT * FROM big", json!({ "spark.sql.files.maxPartitionBytes": "400m" }), 40.0, json!([]));
}

const SCAN_BIG: f64 = 4.0 * 2.0;
/// 0.02 partitions on 20 cores, at 2 s each.
const SCAN_SMALL: f64 = 0.002;
/// (8) for 2 MiB.
const BROADCAST_SMALL: f64 = 2.0 / 40.0 + 2.0 * 20.0 / 80.0;

/// Every row of `big` finds one partner. At 96 bytes a row, WSize is 96 MiB for each of 100 partitions: (9) is 5 · 9.6 s.
#[test]
fn formulas_8_and_9_cost_a_broadcast_join() {
    let seconds = SCAN_BIG + SCAN_SMALL + BROADCAST_SMALL + 5.0 * 9.6;
    check("SELECT * FROM big JOIN small ON ref = k", json!({}), seconds, json!(["broadcast_hash"]));
}

/// Both scans write all that they read: 10 s a wave. A bucket is 100 MiB and ExecSize 25 MiB, so (10) is the disk's
/// 25/25 s, not the network's 25/40 s.
#[test]
fn formulas_10_and_11_cost_a_shuffle_join() {
    check("SELECT * FROM big JOIN mid ON ref = k", json!({}), 40.0 + 10.0 + 5.0 * (1.0 + 9.6), json!(["sort_merge"]));
}

#[test]
fn the_threshold_and_hints_choose_the_join() {
    let shuffled = 40.0 + 0.01 + 5.0 * (80.02 / 4.0 / 25.0 + 9.6);
    let off = json!({ "spark.sql.autoBroadcastJoinThreshold": "-1" });
    check("SELECT * FROM big JOIN small ON ref = k", off, shuffled, json!(["sort_merge"]));
    check(
        "SELECT /*+ SHUFFLE_HASH(s) */ * FROM big JOIN small s ON ref = k",
        json!({}),
        shuffled,
        json!(["shuffle_hash"]),
    );
    let broadcast = SCAN_BIG + 2.0 + (2000.0 / 40.0 + 2000.0 * 20.0 / 80.0) + 5.0 * 9.6;
    check(
        "SELECT /*+ BROADCAST(mid) */ * FROM big JOIN mid ON ref = k",
        json!({}),
        broadcast,
        json!(["broadcast_hash"]),
    );
}

/// The first join hands 9,600 MiB to the second, whose buckets are (9,600 + 2,000) / 100 MiB and rows 112 bytes.
#[test]
fn joins_compose() {
    let first = SCAN_BIG + SCAN_SMALL + BROADCAST_SMALL + 5.0 * 9.6;
    let second = 10.0 + 5.0 * (116.0 / 4.0 / 25.0 + 11.2);
    let sql = "SELECT * FROM big JOIN small ON ref = small.k JOIN mid ON ref = mid.k";
    check(sql, json!({}), first + second, json!(["broadcast_hash", "sort_merge"]));
}
