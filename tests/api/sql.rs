//! The SQL that is accepted, and its row counts.

mod against_spark;
mod against_sqlite;
mod classic;
mod declared;
mod partitions;
mod refusals;

use serde_json::{Value, json};

use crate::harness::Server;

#[track_caller]
fn rows(server: &Server, sql: &str) -> f64 {
    rows_of(&server.estimate(&json!({ "sql": sql })))
}

fn rows_of(answer: &Value) -> f64 {
    answer["rows"].as_f64().expect("a number of rows")
}

/// The factor by which an estimate misses, either way.
fn q_error(estimate: f64, truth: f64) -> f64 {
    let (estimate, truth) = (estimate.max(1.0), truth.max(1.0));
    (estimate / truth).max(truth / estimate)
}

fn finding<'a>(answer: &'a Value, code: &str) -> Option<&'a Value> {
    answer["findings"].as_array().expect("findings").iter().find(|finding| finding["code"] == code)
}
