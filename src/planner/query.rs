//! One statement, outside any workflow.

use chrono::{DateTime, Utc};

use super::findings::Report;
use super::{Context, Record};
use crate::cost::risk::Collect;
use crate::cost::sql::{Job, Outcome, SqlEstimate};
use crate::cost::{self, Model};
use crate::frontend::{Query, Source, Statement, Target};
use crate::logical::WriteMode;
use crate::logical::plan::{Op, Origin, Scan};
use crate::refusal::Refusal;
use crate::stats::TableName;
use crate::workflow::{Scope, StoredTable};

pub struct SingleQuery(Query);

impl SingleQuery {
    pub fn bind(statement: &Statement, scope: &Scope, as_of: DateTime<Utc>) -> Result<Self, Refusal> {
        let resolve = |name: &TableName| match scope.find(name) {
            Some(StoredTable { name, table }) => Ok(Source::Stored { name, table }),
            None => Err(scope.unknown(name, [])),
        };
        statement.bind(&resolve, as_of).map(Self)
    }

    /// With its result written in place of the table `name`.
    pub fn replacing(self, name: TableName) -> Self {
        Self(self.0.written_to(Target::Table { name, mode: WriteMode::Replace, partitioned_by: Vec::new() }))
    }

    pub fn estimate(
        &self,
        model: Model,
        collect: Option<Collect>,
        context: &Context,
    ) -> Result<(SqlEstimate, Report), Refusal> {
        let job = Job { query: &self.0, sink: collect.into() };
        let mut estimate = cost::sql::estimate(job, context.cluster, model, &context.history.sql, context.cancel)?;
        let report = estimate.risks.drain(..).map(|risk| risk.finding).collect();
        Ok((estimate, report))
    }

    pub fn observe(&self, outcome: Outcome, collect: Option<Collect>, context: &Context) -> Result<Record, Refusal> {
        // A plan may read what the request knows nothing of, and the time of guessed work would teach wrong costs.
        let guessed = self.0.plan.nodes().find_map(|node| match &node.op {
            Op::Scan(Scan { origin: Origin::Stored(name), table, .. }) if table.rows.is_none() => Some(name),
            _ => None,
        });
        if let Some(name) = guessed.filter(|_| self.0.is_printed()) {
            let message =
                format!("the rows of `{name}` are not known, so this run cannot teach; give them in `tables`");
            return Err(Refusal::wrong("missing_statistics", message));
        }
        let job = Job { query: &self.0, sink: collect.into() };
        cost::sql::observe(job, context.cluster, outcome, context.cancel).map(Record::Sql)
    }
}
