//! One statement, outside any workflow.

use chrono::{DateTime, Utc};

use super::findings::Report;
use super::{Context, Record};
use crate::cost::risk::Collect;
use crate::cost::sql::{Job, Outcome, SqlEstimate};
use crate::cost::{self, Model};
use crate::refusal::Refusal;
use crate::sql::{Query, Source, Statement};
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
        let job = Job { query: &self.0, sink: collect.into() };
        cost::sql::observe(job, context.cluster, outcome, context.cancel).map(Record::Sql)
    }
}
