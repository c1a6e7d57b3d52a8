//! What the cost models say of one task, before its own runs and its declared figures have their word.

use super::Context;
use super::flow::{Flow, cluster_for};
use crate::cardinality::Basis;
use crate::cluster::Cluster;
use crate::cost::ml::{self, MlEstimate, Phase};
use crate::cost::risk::Risk;
use crate::cost::sql::{Evidence, Job, JoinStrategy, Operator, SqlEstimate};
use crate::cost::{self, Model};
use crate::refusal::Refusal;
use crate::schedule::TaskId;
use crate::stats::{Column, DataType, Table};
use crate::units::{Bytes, Rows, TimeRange};
use crate::workflow::{MlWork, Platform, Task, Work, Workflow};

#[derive(Default)]
pub struct Modelled {
    pub detail: Detail,
    /// The statistics of the result; nothing is known of an opaque task's.
    pub table: Table,
    pub output: Option<Bytes>,
    /// The factors on its size for the ends of their interval, where a model gives one.
    pub doubt: Option<[f64; 2]>,
    pub risks: Vec<Risk>,
}

#[derive(Default)]
pub enum Detail {
    /// No model covers the task, or the model lacks the size of its input.
    #[default]
    None,
    Sql {
        time: TimeRange,
        evidence: Evidence,
        memory: Bytes,
        has_exchanges: bool,
        join_strategies: Vec<JoinStrategy>,
        plan: Box<Operator>,
    },
    Ml {
        rows: Rows,
        features: u32,
        estimate: Box<MlEstimate>,
    },
}

impl Modelled {
    /// `cached` is what Spark holds for the task meanwhile.
    pub fn sql(job: Job, task: &Task, cached: Bytes, model: Model, context: &Context) -> Result<Self, Refusal> {
        let cluster = Cluster { cached, ..cluster_for(task, context.cluster)?.into_owned() };
        let estimate = cost::sql::estimate(job, &cluster, model, &context.history.sql, context.cancel);
        let estimate = estimate.map_err(|refusal| refusal.within(task.query_field()))?;
        let SqlEstimate { time, evidence, memory, has_exchanges, join_strategies, plan, risks, .. } = estimate;
        let detail = Detail::Sql { time, evidence, memory, has_exchanges, join_strategies, plan: Box::new(plan) };
        Ok(Self {
            detail,
            table: estimate.output,
            output: Some(estimate.output_bytes),
            doubt: Some(estimate.doubt),
            risks,
        })
    }

    pub fn ml(work: &MlWork, id: TaskId, workflow: &Workflow, flow: &Flow, context: &Context) -> Result<Self, Refusal> {
        let data = largest_data(id, workflow, flow);
        let rows = work.rows.or_else(|| data?.rows);
        let features = work.features.or_else(|| count_features(data?));
        let (Some(rows), Some(features)) = (rows, features) else { return Ok(Self::default()) };

        let job = ml::Job { method: work.method.clone(), rows, features };
        let estimate = ml::estimate(&job, &*cluster_for(workflow.task(id), context.cluster)?, &context.history.ml);
        let made = if work.method.phase() == Phase::Predict { rows } else { Rows(1.0) };
        let table = Table { rows: Some(made), size: Some(estimate.output), ..Table::default() };
        let output = Some(estimate.output);
        Ok(Self {
            detail: Detail::Ml { rows, features, estimate: Box::new(estimate) },
            table,
            output,
            ..Self::default()
        })
    }
}

impl Detail {
    /// On a platform that has no model of its own, SQL is taken to run as on Spark, and ML as on scikit-learn.
    pub(super) fn time(&self, platform: Option<&str>) -> Option<(TimeRange, Evidence)> {
        match self {
            Self::None => None,
            Self::Sql { time, evidence, .. } => Some((*time, *evidence)),
            Self::Ml { .. } => self.ml(platform).map(|estimate| (estimate.time, estimate.evidence)),
        }
    }

    pub(super) fn memory(&self, platform: Option<&str>) -> Option<Bytes> {
        match self {
            Self::Sql { memory, .. } => Some(*memory),
            _ => self.ml(platform).map(|estimate| estimate.memory),
        }
    }

    pub(super) fn guesses_rows(&self) -> bool {
        matches!(self, Self::Sql { plan, .. } if plan.basis == Basis::Guess)
    }

    pub(super) fn ml(&self, platform: Option<&str>) -> Option<&ml::PlatformEstimate> {
        let Self::Ml { estimate, .. } = self else { return None };
        Some(if platform == Some(Platform::SPARK) { &estimate.spark } else { &estimate.python })
    }
}

/// The input with the most rows, fitted models aside.
fn largest_data<'a>(id: TaskId, workflow: &Workflow, flow: &'a Flow) -> Option<&'a Table> {
    let is_model = |input| matches!(&workflow.task(input).work, Work::Ml(work) if work.method.phase() == Phase::Fit);
    let data = flow.inputs(id).filter(|(input, _)| !input.is_some_and(is_model)).map(|(_, table)| table);
    data.max_by_key(|table| table.rows.map(Rows::whole))
}

/// One for each column, and for each item of an array.
fn count_features(table: &Table) -> Option<u32> {
    let in_column = |column: &Column| match &column.data_type {
        DataType::Array(item) => column.average_items.unwrap_or(column.width() / item.default_width()).max(1.0),
        _ => 1.0,
    };
    // `SELECT *` hands on a table without a schema as one column, which is no count of features.
    if table.columns.iter().any(|column| column.name == crate::logical::UNKNOWN_COLUMNS) {
        return None;
    }
    let features: f64 = table.columns.iter().map(|column| in_column(column)).sum();
    (features >= 1.0).then_some(features.round() as u32)
}
