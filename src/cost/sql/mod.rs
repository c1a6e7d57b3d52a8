//! The rows and time of a query, by either model, and what is kept of an observed run.

mod answer;
mod explain;
mod history;
mod record;
mod staged;

pub use answer::{Evidence, EvidenceSource, Operator, SqlEstimate};
pub use history::SqlHistory;
pub use record::{Outcome, SqlRecord};

use self::explain::Explainer;
use self::staged::{Elapsed, Resource};
use super::{Model, classic};
use crate::cancel::Cancel;
use crate::cluster::Cluster;
use crate::learn;
use crate::refusal::Refusal;
use crate::sql::Query;
pub use crate::sql::physical::JoinStrategy;
use crate::sql::physical::{self, Execution, Joins};
use crate::sql::plan::{Node, Op, Origin, Scan};
use crate::sql::rows::{self, Basis, Estimates, Method};

/// The paper's formulas leave out the processor, and learn nothing.
const CLASSIC_SPREAD: f64 = 0.8;
/// An interval of a factor of 50 either way says all that a wider one would.
const WIDEST_ROWS_SPREAD: f64 = 3.0;

pub fn estimate(
    query: &Query,
    cluster: &Cluster,
    model: Model,
    history: &SqlHistory,
    cancel: &Cancel,
) -> Result<SqlEstimate, Refusal> {
    let plan = &query.plan;
    let method = if model == Model::Classic { Method::Classic } else { Method::Sampled };
    let mut estimates = rows::estimate(query, method, cancel)?;
    let joins = Joins::choose(plan, &estimates, cluster);
    let explainer = Explainer { plan, estimates: &estimates, joins: &joins };
    let result = estimates.of(&plan.root);
    let (mut rows, mut width) = (result.rows, result.width);

    let (time, evidence, operators) = match model {
        Model::Classic => {
            let seconds = classic::seconds(plan, &estimates, cluster, &|node| joins.of(node)?.broadcast_side());
            let time = learn::interval(seconds.iter().copied().sum(), CLASSIC_SPREAD);
            (time, Evidence::default(), explainer.classic(&seconds))
        }
        Model::Staged => {
            let execution = physical::plan_execution(plan, &estimates, &joins, cluster, cancel)?;
            let elapsed = staged::elapsed(plan, &estimates, &execution, cluster, cancel)?;
            let fingerprint = physical::fingerprint(plan);
            let prediction =
                history.predict(&elapsed.total, fingerprint, rows_spread(&execution, &elapsed, &estimates));
            let (more_rows, wider) = history.size_factors(fingerprint, rows.0, result.basis <= Basis::Sample);
            (rows, width) = (rows * more_rows, width * wider);
            (prediction.time, prediction.evidence, explainer.staged(&execution, &elapsed, &prediction.factors, cluster))
        }
    };
    if rows != result.rows {
        estimates.output.rows = Some(rows);
    }
    let stored_table = |node: &Node| match &node.op {
        Op::Scan(Scan { origin: Origin::Stored(name), .. }) => Some(name.clone()),
        _ => None,
    };
    Ok(SqlEstimate {
        rows,
        output_bytes: rows * width,
        time,
        evidence,
        join_strategies: joins.strategies(),
        plan: Operator { rows, bytes: rows * width, ..operators },
        tables: plan.nodes().filter_map(stored_table).collect(),
        findings: query.findings.iter().cloned().chain(estimates.findings).collect(),
        output: estimates.output,
    })
}

/// Records a run with the work that today's statistics and cluster imply, so that no later change falsifies it.
pub fn observe(query: &Query, cluster: &Cluster, outcome: Outcome, cancel: &Cancel) -> Result<SqlRecord, Refusal> {
    let plan = &query.plan;
    let estimates = rows::estimate(query, Method::Sampled, cancel)?;
    let joins = Joins::choose(plan, &estimates, cluster);
    let execution = physical::plan_execution(plan, &estimates, &joins, cluster, cancel)?;
    let elapsed = staged::elapsed(plan, &estimates, &execution, cluster, cancel)?;
    let result = estimates.of(&plan.root);
    Ok(SqlRecord::new(physical::fingerprint(plan), &elapsed.total, result.rows, result.width, outcome))
}

/// The spread of the rows that each step works on, weighted by its share of the time. Their errors go together.
fn rows_spread(execution: &Execution<'_>, elapsed: &Elapsed, estimates: &Estimates) -> f64 {
    let weighted = execution.steps.iter().zip(&elapsed.steps).map(|(step, work)| {
        let source = step.inputs.first().map_or(step, |input| &execution.steps[*input]);
        work.seconds(|term| f64::from(term.resource() != Resource::Driver)) * estimates.of(source.rows_of).spread
    });
    (weighted.sum::<f64>() / elapsed.total.seconds(|_| 1.0)).min(WIDEST_ROWS_SPREAD)
}
