//! A statement whose names are resolved.

use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::Target;
use super::plan::Plan;
use crate::finding::Finding;
use crate::stats::{Column, Table, TableName};

/// What a table's name stands for.
#[derive(Clone, Debug)]
pub enum Source {
    Stored {
        name: TableName,
        table: Arc<Table>,
    },
    /// A task's output, in memory.
    Held {
        name: TableName,
        table: Arc<Table>,
    },
    View(Arc<Query>),
}

#[derive(Clone, Debug)]
pub struct Query {
    pub plan: Plan,
    /// What was assumed in reading the SQL: unknown functions, hints that name nothing.
    pub findings: Vec<Finding>,
    pub now: DateTime<Utc>,
}

impl Query {
    /// The result's names and types.
    pub fn schema(&self) -> Table {
        let column = |(name, id): &(String, _)| Arc::new(Column::new(name, self.plan.columns.data_type(*id).clone()));
        Table { columns: self.plan.result.iter().map(column).collect(), ..Table::default() }
    }

    pub fn written_to(self, _target: Target) -> Self {
        self
    }
}
