//! Plans of Databricks, Photon, Comet, Gluten and RAPIDS. They are written in the forms that those projects publish, and
//! not recorded.

use serde_json::json;

use super::{codes, large_orders};
use crate::harness::Server;

const SQL: &str = "SELECT status, count(*) FROM orders WHERE items = 2 GROUP BY status";
const SCAN: &str = "parquet spark_catalog.default.orders[status#3,items#4L]";
const TEST: &str = "(isnotnull(items#4L) AND (items#4L = 2))";

/// A tree in which each operator reads the next.
fn chain(operators: &[&str]) -> String {
    let line = |(depth, operator): (usize, &&str)| match depth {
        0 => format!("{operator}\n"),
        _ => format!("{}+- {operator}\n", "   ".repeat(depth - 1)),
    };
    format!("== Physical Plan ==\n{}", operators.iter().enumerate().map(line).collect::<String>())
}

#[test]
fn an_accelerated_plan_gets_the_estimate_of_its_sql() {
    let photon = chain(&[
        "ColumnarToRow",
        "PhotonResultStage",
        "PhotonGroupingAgg(keys=[status#3], functions=[finalmerge_count(merge count#9L) AS count(1)#7L])",
        "PhotonShuffleExchangeSource",
        "PhotonShuffleMapStage ENSURE_REQUIREMENTS, [id=#75]",
        "PhotonShuffleExchangeSink hashpartitioning(status#3, 200)",
        "PhotonGroupingAgg(keys=[status#3], functions=[partial_count(1) AS count#9L])",
        "PhotonProject [status#3]",
        &format!("PhotonScan {SCAN} PartitionFilters: [], RequiredDataFilters: [isnotnull(items#4L), (items#4L = 2)]"),
    ]) + "\n== Photon Explanation ==\nThe query is fully supported by Photon.\n";
    let comet = chain(&[
        "*(1) CometColumnarToRow",
        "CometHashAggregate [status#3, count#9L], Final, [status#3], [count(1)]",
        "CometExchange hashpartitioning(status#3, 200), ENSURE_REQUIREMENTS, CometNativeShuffle, [plan_id=21]",
        "CometHashAggregate [status#3], Partial, [status#3], [partial_count(1)]",
        "CometProject [status#3], [status#3]",
        &format!("CometFilter [status#3, items#4L], {TEST}"),
        &format!("CometScan [native_iceberg_compat] {SCAN} Batched: true"),
    ]);
    let gluten = chain(&[
        "VeloxColumnarToRow",
        "^(2) HashAggregateTransformer(keys=[status#3], functions=[count(1)], isStreamingAgg=false)",
        "^(2) InputIteratorTransformer[status#3, count#9L]",
        "ColumnarExchange hashpartitioning(status#3, 200), ENSURE_REQUIREMENTS, [status#3, count#9L], [plan_id=21]",
        "VeloxResizeBatches 1024, 2147483647",
        "^(1) ProjectExecTransformer [hash(status#3, 42) AS hash_partition_key#12, status#3, count#9L]",
        "^(1) FlushableHashAggregateTransformer(keys=[status#3], functions=[partial_count(1)], isStreamingAgg=false)",
        &format!("^(1) FilterExecTransformer {TEST}"),
        &format!("^(1) FileScanTransformer {SCAN} Batched: true"),
    ]);
    let rapids = chain(&[
        "GpuColumnarToRow false",
        "GpuHashAggregate(keys=[status#3], functions=[gpucount(1, false)], output=[status#3, n#7L])",
        "GpuShuffleCoalesce 1073741824",
        "GpuColumnarExchange gpuhashpartitioning(status#3, 200), ENSURE_REQUIREMENTS, [plan_id=21]",
        "GpuHashAggregate(keys=[status#3], functions=[partial_gpucount(1, false)], output=[status#3, count#9L])",
        "GpuProject [status#3], true",
        "GpuFilter (gpuisnotnull(items#4L) AND (items#4L = 2))",
        &format!("GpuFileGpuScan {SCAN} Batched: true"),
    ]);
    let (server, tables) = (Server::start(), json!({"orders": large_orders(1e9)}));
    let twin = server.estimate(&json!({"sql": SQL, "tables": tables}));
    for plan in [photon, comet, gluten, rapids] {
        let answer = server.estimate(&json!({"spark_plan": plan, "tables": tables}));
        assert_eq!((codes(&answer), &answer["rows"]), (codes(&twin), &twin["rows"]), "{plan}");
        assert!(super::factor(&answer, &twin, "seconds") < 1.05, "{plan}");
    }
}

#[test]
fn databricks_deletion_vector_filter_drops_no_live_row() {
    let mark = "_databricks_internal_edge_computed_column_skip_row#3";
    let error = "raise_error(DELTA_SKIP_ROW_COLUMN_NOT_FILLED, map(keys: [], values: []), NullType)";
    let plan = chain(&[
        "*(1) Project [id#1L]",
        &format!("*(1) Filter if (isnotnull({mark})) ({mark} = false) else isnotnull({error})"),
        &format!("FileScan parquet spark_catalog.default.orders[id#1L,{mark}] Batched: true"),
    ]);
    let answer = Server::start().estimate(&json!({"spark_plan": plan, "tables": {"orders": large_orders(1e6)}}));
    assert_eq!((&answer["rows"], codes(&answer)), (&json!(1_000_000), vec![]));
}
