//! A parsed statement: what it reads and writes, before any name is resolved.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::parse::{self, Body, Syntax};
use super::query::Definition;
use super::{Query, Source};
use crate::logical::WriteMode;
use crate::stats::TableName;
use crate::types::Value;
use crate::types::limits::Limits;
use crate::types::refusal::{Position, Refusal};

/// Values for `:name` and `${name}`.
pub type Parameters = BTreeMap<String, Value>;

#[derive(Clone, Debug)]
pub struct Statement {
    syntax: Arc<Syntax>,
    reads: Vec<Reference>,
}

/// A table that a statement reads, where it is first named.
#[derive(Clone, Debug)]
pub struct Reference {
    pub name: TableName,
    /// A plan knows a table by its path or catalog too. The first of these that means a table wins over `name`.
    pub fuller_names: Vec<TableName>,
    pub position: Option<Position>,
}

/// What a statement defines or writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    View(TableName),
    Table { name: TableName, mode: WriteMode, partitioned_by: Vec<String> },
}

impl Reference {
    /// The table's names, in the order in which they are looked up.
    pub fn names(&self) -> impl Iterator<Item = &TableName> {
        self.fuller_names.iter().chain([&self.name])
    }
}

impl Statement {
    pub fn parse(text: &str, parameters: &Parameters, limits: Limits) -> Result<Self, Refusal> {
        let syntax = parse::parse(text, parameters, limits)?;
        Ok(Self { reads: parse::reads(&syntax)?, syntax: Arc::new(syntax) })
    }

    /// Reads what `explain` prints, in any of its modes.
    pub fn parse_plan(text: &str, limits: Limits) -> Result<Self, Refusal> {
        limits.check_plan_bytes(text.len())?;
        let (syntax, reads) = parse::printed::parse(text)?;
        Ok(Self { syntax: Arc::new(syntax), reads })
    }

    /// The tables that it reads, without its CTEs. `MERGE`, `UPDATE` and `DELETE` read their target; `INSERT` does not.
    pub fn reads(&self) -> &[Reference] {
        &self.reads
    }

    pub fn target(&self) -> Option<&Target> {
        self.syntax.target.as_ref()
    }

    /// Whether it inserts into a table that exists, and leaves what an overwrite replaces to `partitionOverwriteMode`.
    pub fn follows_overwrite_mode(&self) -> bool {
        match &self.syntax.body {
            Body::Insert(_) => true,
            Body::Printed(printed) => parse::printed::follows_overwrite_mode(&printed.operators),
            Body::Query { .. } | Body::Change(_) => false,
        }
    }

    /// Checks every name and builds the plan. `now` is what `current_timestamp()` returns.
    pub fn bind(
        &self,
        resolve: &dyn Fn(&TableName) -> Result<Source, Refusal>,
        now: DateTime<Utc>,
    ) -> Result<Query, Refusal> {
        let mut sources = BTreeMap::new();
        for reference @ Reference { name, position, .. } in &self.reads {
            if self.syntax.is_printed() {
                // Spark has found the table, so a name that we lack is no mistake: its statistics are guessed.
                sources.extend(reference.names().find_map(|name| Some((name.clone(), resolve(name).ok()?))));
            } else {
                sources.insert(name.clone(), resolve(name).map_err(|refusal| refusal.at(*position))?);
            }
        }
        // The target names the inserted columns, but it need not exist yet.
        if let (Body::Insert(_), Some(Target::Table { name, .. })) = (&self.syntax.body, self.target()) {
            sources.extend(resolve(name).map(|source| (name.clone(), source)));
        }
        Query::new(Definition { syntax: Arc::clone(&self.syntax), sources, now })
    }
}
