//! Filters that the source runs, in plans that `tests/spark/record_source_plans.py` recorded.

use serde_json::json;

use super::{printed, shop};

#[test]
fn filters_that_a_source_runs_give_sparks_own_count_or_an_unknown_verdict() {
    let server = shop();
    let mut misses = Vec::new();
    for plan in ["iceberg/", "jdbc/", "delta/", "folders/one", "folders/based"].into_iter().flat_map(printed) {
        let answer = plan.estimate(&server, json!({}));
        // A plain tree cuts a long list of filters.
        let is_cut = plan.label == "jdbc/range on 4.1, simple";
        let (found, expected) =
            if is_cut { (&answer["verdict"], &json!("unknown")) } else { (&answer["rows"], &plan.case["rows"]) };
        if found != expected {
            misses.push(format!("{}: {found} for {expected}", plan.label));
        }
    }
    assert_eq!(misses.join("\n"), "");
}

#[test]
fn a_pushed_filter_that_spark_repeats_counts_once() {
    let server = crate::harness::Server::start();
    let tables = json!({"tables": {"orders": super::large_orders(1e8)}});
    for plan in printed("iceberg/text").into_iter().chain(printed("jdbc/text")).chain(printed("delta/")) {
        assert_eq!(plan.estimate(&server, tables.clone())["rows"], 25_000_000, "{}", plan.label);
    }
}

#[test]
fn folders_that_the_plan_does_not_list_make_the_verdict_unknown() {
    let server = crate::harness::Server::start();
    for plan in printed("folders/several") {
        let answer = plan.estimate(&server, json!({"tables": {"orders": super::large_orders(1e6)}}));
        assert_eq!(answer["verdict"], "unknown", "{}", plan.label);
    }
}
