//! What one statement reads and changes.

use std::collections::BTreeMap;

use super::names::{Name, Names};
use super::words::Word;
use super::{INSTANT, QUERIES, Scripts, WRITES, quoted, schema};
use crate::api::table::DeclaredTable;
use crate::frontend::{Reference, Statement, Target};
use crate::import::pipeline::{Product, Step};
use crate::logical::WriteMode;
use crate::refusal::Refusal;
use crate::stats::TableName;
use crate::units::{Bytes, Rows};

impl Scripts<'_> {
    /// A statement that the parser takes. `names` are those among its `words`.
    pub(super) fn query(&self, sql: &str, words: &[Word], names: &Names) -> Result<Step, Refusal> {
        let (mut statement, mut sql) = (Statement::parse(sql, &self.parameters, self.limits)?, sql.to_owned());
        let target = names.changes.first().filter(|_| statement.target().is_some());
        if let Some((prefix, name)) = target.and_then(|name| self.prefix(&name.table)).zip(target) {
            sql.insert_str(words[name.first].start, &prefix);
            statement = Statement::parse(&sql, &self.parameters, self.limits)?;
        }
        // The parser tells a table from a CTE, but gives only the first place of each.
        loop {
            self.cancel.check()?;
            let place = |read: &Reference| read.position.map(|at| (at.line, at.column)).zip(self.prefix(&read.name));
            let prefixes: BTreeMap<_, _> = statement.reads().iter().filter_map(place).collect();
            if prefixes.is_empty() {
                break;
            }
            sql = with_prefixes(&sql, &prefixes);
            statement = Statement::parse(&sql, &self.parameters, self.limits)?;
        }
        let product = statement.target().map(|target| match target.clone() {
            Target::View(name) => Product { name, mode: None },
            Target::Table { name, mode, .. } => Product { name, mode: Some(mode) },
        });
        let reads = statement.reads().iter().map(|read| read.name.clone()).collect();
        Ok(Step { sql: Some(sql), reads, product, ..Step::default() })
    }

    /// A statement that computes no rows, or one that the parser refuses.
    pub(super) fn other(&mut self, sql: &str, words: &[Word], names: Names, fault: Refusal) -> Step {
        let has = |keywords: &[&str]| words.iter().any(|word| word.is_any(keywords));
        let reads: Vec<TableName> = names.reads.iter().map(|name| self.qualified(name)).collect();
        let mut alters: Vec<TableName> = names.changes.iter().map(|name| self.qualified(&name.table)).collect();
        let first = words[0];
        let Some((Name { next, .. }, table)) = names.changes.first().zip(alters.first().cloned()) else {
            return Step { is_barrier: !first.is_any(QUERIES), reads, fault: Some(fault), ..Step::default() };
        };
        if !first.is_any(INSTANT) || has(&["select", "clone"]) {
            let is_write = first.is_any(WRITES) && (!first.is("cache") || has(&["select"])) || first.is_any(QUERIES);
            let is_whole = first.is_any(&["cache", "create", "replace"]) || has(&["overwrite"]) && !has(&["partition"]);
            let mode = Some(if is_whole { WriteMode::Replace } else { WriteMode::Merge });
            let product = is_write.then(|| Product { name: alters.remove(0), mode });
            return Step { reads, product, alters, fault: is_write.then_some(fault), ..Step::default() };
        }

        let mut step = Step { is_instant: true, ..Step::default() };
        let product = |name: &TableName| Some(Product { name: name.clone(), mode: Some(WriteMode::Replace) });
        let empty = |table| Some(DeclaredTable { rows: Some(Rows::ZERO), size_bytes: Some(Bytes::ZERO), ..table });
        let copy = |source: &TableName, rest: &str| Some(format!("SELECT * FROM {}{rest}", quoted(source)));
        if first.is("drop") {
            self.dropped.insert(table.clone());
            self.session.temporary.remove(&table);
        } else if first.is("truncate") && !has(&["partition"]) {
            (step.product, step.output) = (product(&table), empty(DeclaredTable::default()));
        } else if let [_, renamed] = &alters[..] {
            (step.product, step.sql, step.reads) = (product(renamed), copy(&table, ""), vec![table]);
        } else if let ([source], true) = (&reads[..], first.is("create")) {
            (step.product, step.sql, step.reads) = (product(&table), copy(source, " LIMIT 0"), reads.clone());
        } else if first.is("create") {
            let declared = schema::declared(sql, &words[*next..]);
            let may_exist = words[..*next].iter().any(|word| word.is("exists")) && !self.dropped.contains(&table);
            if !may_exist && !has(&["location", "options", "external"]) {
                (step.product, step.output) = (product(&table), empty(declared.clone()));
            }
            self.pipeline.described.insert(table, declared);
        }
        Step { alters, ..step }
    }

    /// What must stand before a name, if `USE` has led away from the workflow's database.
    fn prefix(&self, name: &TableName) -> Option<String> {
        let full = self.qualified(name);
        let namespace = full.as_str().strip_suffix(name.as_str())?.strip_suffix('.')?;
        Some(format!("{}.", quoted(&TableName::parse(namespace).ok()?)))
    }

    fn qualified(&self, name: &TableName) -> TableName {
        let (here, start) = (self.session.database.as_deref(), self.pipeline.database.as_deref());
        let full = name.qualified(here);
        if full == name.qualified(start) || self.session.temporary.contains(name) { name.clone() } else { full }
    }
}

/// `prefixes` are by line and column, from 1.
fn with_prefixes(sql: &str, prefixes: &BTreeMap<(u64, u64), String>) -> String {
    let mut result = String::new();
    for (text, line) in sql.split_inclusive('\n').zip(1..) {
        for (character, column) in text.chars().zip(1..) {
            result.push_str(prefixes.get(&(line, column)).map_or("", String::as_str));
            result.push(character);
        }
    }
    result
}
