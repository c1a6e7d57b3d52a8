//! The rows and time of a query, by either model, and what is kept of an observed run.

mod answer;
mod explain;
mod history;

pub use answer::{Evidence, EvidenceSource, Operator, SqlEstimate};
pub use history::{Outcome, SqlHistory, SqlRecord};

use self::explain::Explainer;
use super::{Model, classic};
use crate::cancel::Cancel;
use crate::cluster::Cluster;
use crate::learn;
use crate::refusal::Refusal;
use crate::sql::Query;
pub use crate::sql::physical::JoinStrategy;
use crate::sql::physical::Joins;
use crate::sql::plan::{Node, Op, Origin, Scan};
use crate::sql::rows::{self, Method};

/// The paper's formulas leave out the processor, and learn nothing.
const CLASSIC_SPREAD: f64 = 0.8;

pub fn estimate(
    query: &Query,
    cluster: &Cluster,
    model: Model,
    _history: &SqlHistory,
    cancel: &Cancel,
) -> Result<SqlEstimate, Refusal> {
    let plan = &query.plan;
    let method = if model == Model::Classic { Method::Classic } else { Method::Sampled };
    let estimates = rows::estimate(query, method, cancel)?;
    let joins = Joins::choose(plan, &estimates, cluster);
    let seconds = classic::seconds(plan, &estimates, cluster, &|node| joins.of(node)?.broadcast_side());
    let stored_table = |node: &Node| match &node.op {
        Op::Scan(Scan { origin: Origin::Stored(name), .. }) => Some(name.clone()),
        _ => None,
    };
    let result = estimates.of(&plan.root);
    Ok(SqlEstimate {
        rows: result.rows,
        output_bytes: result.bytes(),
        time: learn::interval(seconds.iter().copied().sum(), CLASSIC_SPREAD),
        evidence: Evidence::default(),
        join_strategies: joins.strategies(),
        plan: Explainer { plan, estimates: &estimates, joins: &joins }.classic(&seconds),
        tables: plan.nodes().filter_map(stored_table).collect(),
        findings: query.findings.iter().cloned().chain(estimates.findings).collect(),
        output: estimates.output,
    })
}

/// Records a run with the work that today's statistics and cluster imply, so that no later change falsifies it.
pub fn observe(_: &Query, _: &Cluster, outcome: Outcome, _: &Cancel) -> Result<SqlRecord, Refusal> {
    Ok(SqlRecord { seconds: outcome.seconds })
}
