//! Targets that end in the estimate of a query, whose figures must be numbers, not negative, and in order.

use std::sync::{Arc, LazyLock};

use chrono::DateTime;
use serde_json::{Value as Json, json};

use super::{files, seeds};
use crate::api::cluster::ClusterChoice;
use crate::api::estimate::SqlEstimateRequest;
use crate::api::json;
use crate::cluster::Cluster;
use crate::feedback::Feedback;
use crate::formats::Upload;
use crate::planner::Context;
use crate::service::planning;
use crate::stats::{Catalog, Table, TableName};
use crate::types::cancel::Cancel;
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;
use crate::types::units::Rows;

/// `orders` and `customers` as they are, as samples of far more rows, and with no rows kept. Each has its estimators.
pub static SHOPS: LazyLock<[Catalog; 3]> = LazyLock::new(|| {
    let mut shops = <[Catalog; 3]>::default();
    for (name, file) in [("orders", "tests/spark/orders.csv"), ("customers", "tests/spark/customers.jsonl")] {
        let whole = files::summarised(&seeds::project_file(file), &Upload::default(), None).unwrap().table();
        let sampled = whole.resized(Rows(1e9));
        let counted = Table { samples: None, ..sampled.clone() };
        for (shop, table) in shops.iter_mut().zip([whole, sampled, counted]) {
            shop.insert(TableName::parse(name).unwrap(), Arc::new(table));
        }
    }
    shops
});

pub fn in_context<T>(catalog: &Catalog, cluster: &Cluster, call: impl FnOnce(&Context) -> T) -> T {
    let now = DateTime::from_timestamp(1_740_000_000, 0).unwrap();
    call(&Context {
        catalog,
        cluster,
        feedback: &Feedback::default(),
        now,
        limits: Limits::default(),
        cache: None,
        cancel: &Cancel::default(),
    })
}

pub fn sql(input: &[u8]) -> Result<(), Refusal> {
    let parameters = json!({"least": 100, "status": "it's", "ids": [1, "2", null], "table": "orders"});
    in_a_shop(input, json!({"sql": String::from_utf8_lossy(input), "parameters": parameters}))
}

pub fn spark_plan(input: &[u8]) -> Result<(), Refusal> {
    in_a_shop(input, json!({"spark_plan": String::from_utf8_lossy(input)}))
}

/// A pattern, and on the next line a text. It is tried as one of dates, `LIKE`, Java's regular expressions and JSON.
pub fn pattern(input: &[u8]) -> Result<(), Refusal> {
    let input = String::from_utf8_lossy(input);
    let (pattern, text) = input.split_once('\n').unwrap_or((&input, ""));
    let sql = "SELECT DISTINCT * FROM (SELECT date_format(TIMESTAMP '2025-01-15 06:30:00', :p), to_timestamp(:t, :p), \
               :t LIKE :p, :t RLIKE :p, regexp_replace(:t, :p, :t), get_json_object(:t, :p))";
    estimated(&json::from_value(json!({"sql": sql, "parameters": {"p": pattern, "t": text}}))?, &SHOPS[0])
}

/// Spark's settings, as lines of `key=value`.
pub fn settings(input: &[u8]) -> Result<(), Refusal> {
    let text = String::from_utf8_lossy(input);
    let conf: Json = text.lines().filter_map(|line| line.split_once('=')).collect();
    let sql = "SELECT country, sum(amount) FROM orders o JOIN customers c ON customer_id = c.id GROUP BY 1 ORDER BY 2";
    estimated(&json::from_value(json!({"sql": sql, "cluster": {"spark_conf": conf}}))?, &SHOPS[2])
}

/// A whole request, with its declared tables and its cluster.
pub fn estimate(input: &[u8]) -> Result<(), Refusal> {
    estimated(&json::read(input)?, &Catalog::default())
}

fn in_a_shop(input: &[u8], request: Json) -> Result<(), Refusal> {
    estimated(&json::from_value(request)?, &SHOPS[input.len() % SHOPS.len()])
}

fn estimated(request: &SqlEstimateRequest, catalog: &Catalog) -> Result<(), Refusal> {
    let cluster = ClusterChoice::resolve(request.cluster.as_ref(), Cluster::default())?;
    let answer =
        in_context(catalog, &cluster, |context| planning::estimate_sql(&request.parse(context.limits)?, context))?;
    let times = [answer.time.seconds_low.0, answer.time.seconds.0, answer.time.seconds_high.0];
    let sizes = [answer.rows.0, answer.output_bytes.0, answer.memory_bytes.0];
    // An infinite figure is answered as the largest that there is.
    assert!(times.iter().chain(&sizes).all(|figure| *figure >= 0.0) && times.is_sorted(), "{times:?}, {sizes:?}");
    json::write(&answer);
    Ok(())
}
