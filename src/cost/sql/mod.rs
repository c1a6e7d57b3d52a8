//! The rows and time of a query, by either model, and what is kept of an observed run.

mod answer;
mod checks;
mod explain;
mod history;
mod memory;
mod record;
mod staged;
mod study;

pub use answer::{Evidence, EvidenceSource, Operator, SqlEstimate, StageCost};
pub use checks::NOTABLE_TIME;
pub use history::SqlHistory;
pub use record::{Outcome, SqlRecord};

use self::checks::Bounds;
use self::explain::Explainer;
use self::history::Prediction;
use self::study::Study;
use super::risk::{Collect, Payload};
use super::{Model, classic};
use crate::cancel::Cancel;
use crate::cardinality::{self, Basis, Method};
use crate::cluster::Cluster;
pub use crate::engine::spark::physical::JoinStrategy;
use crate::engine::spark::physical::{self, Action, Execution, Joins};
use crate::frontend::Query;
use crate::learn;
use crate::logical::plan::{Node, Op, Origin, Scan};
use crate::refusal::Refusal;
use crate::stats::Table;

/// The paper's formulas leave out the processor, and learn nothing.
const CLASSIC_SPREAD: f64 = 0.8;

/// A query, and what is to become of its result.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub query: &'a Query,
    pub sink: Sink,
}

/// Where the rows of a query go that writes no table.
#[derive(Clone, Copy)]
pub enum Sink {
    Nowhere,
    Cache,
    Driver(Collect),
}

impl From<Option<Collect>> for Sink {
    fn from(collect: Option<Collect>) -> Self {
        collect.map_or(Self::Nowhere, Self::Driver)
    }
}

pub fn estimate(
    Job { query, sink }: Job,
    cluster: &Cluster,
    model: Model,
    history: &SqlHistory,
    cancel: &Cancel,
) -> Result<SqlEstimate, Refusal> {
    let plan = &query.plan;
    let method = if model == Model::Classic { Method::Classic } else { Method::Sampled };
    let estimates = cardinality::estimate(query, method, cancel)?;
    let (fingerprint, result) = (crate::logical::fingerprint(plan), estimates.of(&plan.root));
    let (more_rows, wider) = match model {
        Model::Classic => (1.0, 1.0),
        Model::Staged => history.size_factors(fingerprint, result.rows.0, result.basis <= Basis::Sample),
    };
    let (rows, bounds) = (result.rows * more_rows, Bounds::new(plan, &estimates));
    let (bytes, doubt) = (rows * (result.width * wider), bounds.doubt(&plan.root));
    let collected = match sink {
        Sink::Driver(collect) => Some((collect, Payload::of(&estimates.output, bytes, doubt))),
        Sink::Nowhere | Sink::Cache => None,
    };
    let study = Study { plan, estimates: &estimates, bounds: &bounds, sink, collected, fingerprint, history, cancel };

    let joins = Joins::choose(plan, &estimates, cluster);
    let run = study.run(&joins, cluster)?;
    let explainer = Explainer { plan, estimates: &estimates, joins: &joins };
    let (time, evidence, operators) = match model {
        Model::Classic => {
            let seconds = classic::seconds(plan, &estimates, cluster, &|node| joins.of(node)?.broadcast_side());
            let time = learn::interval(seconds.iter().copied().sum(), CLASSIC_SPREAD);
            (time, Evidence::default(), explainer.classic(&seconds))
        }
        Model::Staged => {
            let Prediction { time, evidence, factors } = &run.prediction;
            (*time, *evidence, explainer.staged(&run.execution, &run.elapsed, factors, cluster))
        }
    };
    let notes = query.findings.iter().chain(&estimates.findings).cloned();
    let risks = study.risks(&study.inspector(&run, &joins, cluster), notes.collect())?;
    let stored_table = |node: &Node| match &node.op {
        Op::Scan(Scan { origin: Origin::Stored(name), .. }) => Some(name.clone()),
        _ => None,
    };
    let output = Table { rows: Some(rows), files: partitioned_files(&run.execution), ..estimates.output.clone() };
    Ok(SqlEstimate {
        rows,
        output_bytes: bytes,
        doubt,
        time,
        evidence,
        memory: memory::peak(&run.execution, cluster),
        has_exchanges: run.execution.stages.iter().filter(|stage| stage.launches > 0.0).count() > 1,
        join_strategies: joins.strategies(),
        plan: Operator { rows, bytes, ..operators },
        tables: plan.nodes().filter_map(stored_table).collect(),
        risks,
        output,
    })
}

/// Readers cannot infer these from a table's size.
fn partitioned_files(execution: &Execution<'_>) -> Option<u64> {
    match execution.steps[execution.result_stage().last_step()].action {
        Action::Write { files, partitions } if partitions > 1.0 => Some(files as u64),
        _ => None,
    }
}

/// Records a run with the work that today's statistics and cluster imply, so that no later change falsifies it.
pub fn observe(job: Job, cluster: &Cluster, outcome: Outcome, cancel: &Cancel) -> Result<SqlRecord, Refusal> {
    let Job { query, sink } = job;
    let plan = &query.plan;
    let estimates = cardinality::estimate(query, Method::Sampled, cancel)?;
    let joins = Joins::choose(plan, &estimates, cluster);
    let execution = physical::plan_execution(plan, &estimates, &joins, cluster, cancel)?;
    let elapsed = staged::elapsed(plan, &estimates, &execution, sink, cluster, cancel)?;
    let result = estimates.of(&plan.root);
    Ok(SqlRecord::new(crate::logical::fingerprint(plan), &elapsed.total, result.rows, result.width, outcome))
}
