//! A parsed statement: what it reads and writes, before any name is resolved.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use super::{Query, Source, WriteMode};
use crate::refusal::{Position, Refusal};
use crate::stats::{TableName, Value};

/// Values for `:name` and `${name}`.
pub type Parameters = BTreeMap<String, Value>;

#[derive(Clone, Debug)]
pub struct Statement {
    reads: Vec<Reference>,
    target: Option<Target>,
}

/// A table that a statement reads, where it is first named.
#[derive(Clone, Debug)]
pub struct Reference {
    pub name: TableName,
    pub position: Option<Position>,
}

/// What a statement defines or writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    View(TableName),
    Table { name: TableName, mode: WriteMode, partitioned_by: Vec<String> },
}

impl Statement {
    pub fn parse(_text: &str, _parameters: &Parameters) -> Result<Self, Refusal> {
        Err(Refusal::wrong("unsupported_sql", "SQL is not supported yet"))
    }

    pub fn reads(&self) -> &[Reference] {
        &self.reads
    }

    pub fn target(&self) -> Option<&Target> {
        self.target.as_ref()
    }

    pub fn bind(&self, _: &dyn Fn(&TableName) -> Result<Source, Refusal>, _: DateTime<Utc>) -> Result<Query, Refusal> {
        Err(Refusal::wrong("unsupported_sql", "SQL is not supported yet"))
    }
}
