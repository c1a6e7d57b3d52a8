//! One statement, outside any workflow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::analysis::{CachedEstimator, NO_FEEDBACK};
use super::context::Context;
use super::observed::Predicted;
use crate::engine::Model;
use crate::engine::duckdb::{DuckDbQuery, Load};
use crate::engine::risk::Collect;
use crate::engine::spark::{AnalyzedQuery, Cardinalities, Detail, Explanation, ResultSize, SqlCost};
use crate::feedback::{DuckDbRecord, Feedback, Measurement, Record, SqlRecord};
use crate::frontend::{Query, Source, Statement, Target};
use crate::logical::WriteMode;
use crate::logical::plan::{Op, Origin, Scan};
use crate::stats::{Table, TableName};
use crate::types::finding::FindingCode;
use crate::types::refusal::Refusal;
use crate::workflow::{Scope, StoredTable};

pub struct SingleQuery(Query);

type Views = BTreeMap<TableName, Arc<Query>>;

pub struct SqlEstimate {
    pub result: ResultSize,
    pub cost: SqlCost,
    pub explanation: Explanation,
    /// The stored tables that the query reads.
    pub tables: BTreeSet<TableName>,
}

impl SingleQuery {
    /// `views` hide the tables of their names.
    pub fn bind(statement: &Statement, views: &Views, scope: &Scope, as_of: DateTime<Utc>) -> Result<Self, Refusal> {
        let resolve = |name: &TableName| match (views.get(name), scope.find(name)) {
            (Some(view), _) => Ok(Source::View(Arc::clone(view))),
            (None, Some(StoredTable { name, table })) => Ok(Source::Stored { name, table }),
            (None, None) => Err(scope.unknown(name, views.keys().map(TableName::as_str))),
        };
        statement.bind(&resolve, as_of).map(Self)
    }

    pub fn into_view(self) -> Arc<Query> {
        Arc::new(self.0)
    }

    /// With its result written in place of the table `name`.
    pub fn replacing(self, name: TableName, partitioned_by: Vec<String>) -> Self {
        Self(self.0.written_to(Target::Table { name, mode: WriteMode::Replace, partitioned_by }))
    }

    /// The result's names and types.
    pub fn schema(&self) -> Table {
        self.0.schema()
    }

    pub fn estimate(self, model: Model, collect: Option<Collect>, context: &Context) -> Result<SqlEstimate, Refusal> {
        let Context { cluster, feedback, cancel, .. } = *context;
        let query = self.analyze(model, collect, context)?;
        let mut cost = query.cost(cluster, &*feedback.sql, &BTreeMap::new(), Detail::Operators, cancel)?;
        let explanation = cost.explanation.take().expect("the operators were asked for");
        Ok(SqlEstimate { result: query.result, cost, explanation, tables: query.tables() })
    }

    /// The record of a run, and what the cluster would have predicted of it.
    pub fn observe(
        self,
        measurement: &Measurement,
        collect: Option<Collect>,
        context: &Context,
    ) -> Result<(Record, Predicted), Refusal> {
        let Context { cluster, feedback, cancel, .. } = *context;
        // A printed plan may read tables that the request never mentions, so its sender must be told of a missing one.
        let guessed = self.0.plans().flat_map(|plan| plan.nodes()).find_map(|node| match &node.op {
            Op::Scan(Scan { origin: Origin::Stored(name), table, .. }) if table.rows.is_none() => Some(name),
            _ => None,
        });
        if let Some(name) = guessed.filter(|_| self.0.is_printed()) {
            let message = format!(
                "the rows of `{name}` are not known, so the cluster's speed cannot be learned from this run; give them in `tables`"
            );
            return Err(Refusal::wrong("missing_statistics", message));
        }
        let (query, cardinalities) = self.with_rows(Model::Staged, context)?;
        let analyzed = |feedback: &Feedback| {
            AnalyzedQuery::new(query.clone(), &cardinalities, Model::Staged, collect.into(), &*feedback.sql)
        };
        let taught = analyzed(feedback);
        let cost = taught.cost(cluster, &*feedback.sql, &BTreeMap::new(), Detail::TimeAndMemory, cancel)?;
        let predicted = Predicted {
            time: Some(cost.time),
            query: Some(taught.key.digest()),
            rows: Some(taught.result.rows),
            metrics: Some(cost.metrics),
            operator_rows: taught.estimated_rows(&measurement.operators),
            obstacle: None,
        };
        // A record holds nothing that was learned.
        let work = analyzed(&NO_FEEDBACK).observed_work(&measurement.operators, cluster, cancel)?;
        Ok((Record::Sql(SqlRecord::new(work, measurement)), predicted))
    }

    pub fn observe_on_duckdb(
        self,
        measurement: &Measurement,
        context: &Context,
    ) -> Result<(Record, Predicted), Refusal> {
        let query = self.analyze(Model::Staged, None, &Context { feedback: &NO_FEEDBACK, ..*context })?;
        let on_duckdb = DuckDbQuery::new(&query, None);
        let time = on_duckdb.cost(context.cluster, &*context.feedback.duckdb).time;
        let predicted = Predicted { time: Some(time), query: Some(query.key.digest()), ..Predicted::default() };
        let Load { fingerprint, amounts: work } = on_duckdb.load(context.cluster);
        let is_guess = query.has_note(FindingCode::MissingStatistics);
        Ok((Record::DuckDb(DuckDbRecord { fingerprint, work, seconds: measurement.seconds, is_guess }), predicted))
    }

    fn analyze(self, model: Model, collect: Option<Collect>, context: &Context) -> Result<AnalyzedQuery, Refusal> {
        let (query, cardinalities) = self.with_rows(model, context)?;
        Ok(AnalyzedQuery::new(query, &cardinalities, model, collect.into(), &*context.feedback.sql))
    }

    fn with_rows(self, model: Model, context: &Context) -> Result<(Query, Cardinalities), Refusal> {
        let query = Cardinalities::of_caches(self.0, context.cancel)?;
        let estimator = CachedEstimator::new(context.cache, context.now.date_naive(), context.cancel);
        let cardinalities = estimator.estimate_alone(&query, model)?;
        Ok((query, cardinalities))
    }
}
