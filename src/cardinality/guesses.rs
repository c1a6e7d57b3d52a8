//! Records which statistics were missing, so that the answer can name them.

use std::collections::{BTreeMap, BTreeSet};

use super::statistics::Distribution;
use crate::frontend::shortened;
use crate::stats::TableName;
use crate::types::finding::{Finding, FindingCode, Severity};

/// A statistic that was missing, ordered from the least harmful to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Missing {
    Width,
    Size,
    Items,
    Range,
    Distinct,
    Rows,
}

#[derive(Default)]
pub struct Guesses {
    /// The missing statistics of each table, with the columns that lack them.
    missing: BTreeMap<TableName, BTreeMap<Missing, BTreeSet<String>>>,
    notes: Vec<Finding>,
    /// Whether the rows of the current operator rest on a guess.
    affects_rows: bool,
}

impl Guesses {
    pub fn of_table(&mut self, table: &TableName, missing: Missing, column: Option<&str>) {
        self.missing.entry(table.clone()).or_default().entry(missing).or_default().extend(column.map(str::to_owned));
    }

    pub fn of_column(&mut self, values: &Distribution, missing: Missing) {
        self.affects_rows = true;
        if let Some(table) = &values.table {
            self.of_table(table, missing, Some(&values.stats.name));
        }
    }

    /// Records a guess that no further statistic would avoid.
    pub fn of_rows(&mut self) {
        self.affects_rows = true;
    }

    pub fn of_generated_array(&mut self) {
        let message = "the size of an exploded array is not known, so its rows are a guess";
        let fix = "declare `min` and `max` of the columns that decide its size; for a constant array, send the SQL";
        self.note(Finding::new(Severity::Warning, FindingCode::UnknownArraySize, message).with_fix(fix));
    }

    pub fn note(&mut self, finding: Finding) {
        if !self.notes.contains(&finding) {
            self.notes.push(finding);
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.affects_rows |= other.affects_rows;
        for (table, missing) in other.missing {
            let own = self.missing.entry(table).or_default();
            missing.into_iter().for_each(|(missing, columns)| own.entry(missing).or_default().extend(columns));
        }
    }

    pub fn affects_rows(&self) -> bool {
        self.affects_rows
    }

    /// Returns whether the current operator's rows rested on a guess, and resets that for the next.
    pub fn end_operator(&mut self) -> bool {
        std::mem::take(&mut self.affects_rows)
    }

    pub fn into_findings(self) -> Vec<Finding> {
        self.missing.into_iter().map(|(table, missing)| finding(&table, &missing)).chain(self.notes).collect()
    }
}

fn finding(table: &TableName, missing: &BTreeMap<Missing, BTreeSet<String>>) -> Finding {
    let describe = |(missing, columns): (&Missing, &BTreeSet<String>)| {
        let columns = shortened(&columns.iter().map(|column| format!("`{column}`")).collect::<Vec<_>>().join(", "));
        match missing {
            Missing::Rows => "its rows".to_owned(),
            Missing::Size => "its size on disk".to_owned(),
            Missing::Distinct => format!("the distinct values of {columns}"),
            Missing::Range => format!("the range of {columns}"),
            Missing::Items => format!("the number of items in {columns}"),
            Missing::Width => format!("the width of {columns}"),
        }
    };
    // A table without a row count gets the same message in every query, so that a plan reports it once.
    let listed = if missing.contains_key(&Missing::Rows) { 1 } else { missing.len() };
    let guessed: Vec<String> = missing.iter().rev().take(listed).map(describe).collect();
    let severity =
        if missing.keys().any(|missing| *missing >= Missing::Distinct) { Severity::Warning } else { Severity::Info };
    Finding::new(
        severity,
        FindingCode::MissingStatistics,
        format!("for `{table}`, these are guessed: {}", guessed.join("; ")),
    )
    .with_fix(format!(
        "upload the table's data, or declare what `ANALYZE TABLE {table} COMPUTE STATISTICS FOR ALL COLUMNS` finds; \
             for a task's output, declare it in its `output`"
    ))
}
