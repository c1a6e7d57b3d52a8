//! Tables by name, and the two rules for names that are spelled differently.
//!
//! [`TableName::meanings`] finds the statistics of a name, and so must be right: `main.shop.orders` finds `shop.orders`.
//! [`TableName::may_be`] orders tasks, and so must be safe: `orders` may be `shop.orders` if no database is known.
//! `tests/table-names.json` has its cases, which the Python client passes too.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::Table;
use crate::types::refusal::Refusal;

const LONGEST_NAME: usize = 512;
/// Spark's name for the session's catalog, whatever else it is called.
const SESSION_CATALOG: &str = "spark_catalog";
const DEFAULT_DATABASE: &str = "default";

/// A table's name: lower case, perhaps dotted, and safe to store and to print.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName(Arc<str>);

impl TableName {
    pub fn parse(name: &str) -> Result<Self, Refusal> {
        // Some letters are longer in lower case.
        let lower = name.to_lowercase();
        let fault = if lower.len() > LONGEST_NAME {
            format!("a table's name has at most {LONGEST_NAME} bytes, and this one has {}", lower.len())
        } else if name.split('.').any(|part| part.trim().is_empty()) {
            format!("the table name {name:?} has an empty part")
        } else if name.contains(char::is_control) {
            format!("the table name {name:?} has a control character")
        } else {
            return Ok(Self(lower.into()));
        };
        Err(Refusal::wrong("invalid_name", fault))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The last part: `orders` of `shop.orders`.
    pub fn table(&self) -> &str {
        self.0.rsplit('.').next().unwrap_or_default()
    }

    pub fn is_bare(&self) -> bool {
        !self.0.contains('.')
    }

    /// This name in full. A bare name is in `database`, and `shop.orders` is in its catalog, if it names one.
    pub fn qualified(&self, database: Option<&str>) -> Self {
        match (database, self.0.matches('.').count()) {
            (Some(database), 0) => self.within(database),
            (Some(database), 1) => database.split_once('.').map_or(self.clone(), |(catalog, _)| self.within(catalog)),
            _ => self.clone(),
        }
    }

    /// The names under which this table is looked up, best first: in full, without its catalog, and without its
    /// database if that is the current one.
    pub fn meanings(&self, database: Option<&str>) -> impl Iterator<Item = Self> + use<> {
        let current = database.unwrap_or(DEFAULT_DATABASE).to_lowercase();
        let current = current.rsplit('.').next().unwrap_or_default();
        let full = self.qualified(database);
        let parts: Vec<&str> = full.0.split('.').collect();
        let mut meanings = match parts[..] {
            [_] => vec![full.clone(), self.within(DEFAULT_DATABASE)],
            // A `database` of one part may be a catalog.
            [_, _] if database.is_some() && !self.is_bare() => vec![self.within(current), full.clone()],
            [_, database, table] => vec![full.clone(), Self(format!("{database}.{table}").into())],
            _ => vec![full.clone()],
        };
        if parts.iter().rev().nth(1) == Some(&current) {
            meanings.push(Self(self.table().into()));
        }
        meanings.into_iter()
    }

    /// Whether two [qualified](Self::qualified) names may be one table: the shorter is the longer with some of its
    /// qualifiers left out. This is not transitive.
    pub fn may_be(&self, other: &Self) -> bool {
        let is_within = |short: &Self, long: &Self| {
            let mut rest = long.qualifiers();
            short.qualifiers().all(|part| rest.any(|it| it == part))
        };
        self.table() == other.table() && (is_within(self, other) || is_within(other, self))
    }

    fn qualifiers(&self) -> impl Iterator<Item = &str> {
        let qualifiers = self.0.rsplit_once('.').into_iter().flat_map(|(qualifiers, _)| qualifiers.split('.'));
        qualifiers.skip_while(|part| *part == SESSION_CATALOG)
    }

    fn within(&self, namespace: &str) -> Self {
        Self(format!("{}.{self}", namespace.to_lowercase()).into())
    }
}

/// A set of qualified names, in which to find those that [may be](TableName::may_be) a given table.
#[derive(Default)]
pub struct Spellings {
    /// By last part, and then by form. Two names of one form are one table only if they are equal, so a table that is
    /// repeated in a thousand databases costs no comparisons.
    names: BTreeMap<String, BTreeMap<(usize, usize), BTreeSet<TableName>>>,
    comparisons: usize,
}

impl Spellings {
    const MAX_COMPARISONS: usize = 10_000_000;

    pub fn new(names: impl IntoIterator<Item = TableName>) -> Self {
        let mut spellings = Self::default();
        for name in names {
            let forms = spellings.names.entry(name.table().to_owned()).or_default();
            forms.entry(Self::form(&name)).or_default().insert(name);
        }
        spellings
    }

    /// The names that may be `name`, itself among them if it is in the set.
    pub fn of(&mut self, name: &TableName) -> Result<Vec<TableName>, Refusal> {
        let mut found = Vec::new();
        for (form, names) in self.names.get(name.table()).into_iter().flatten() {
            if *form == Self::form(name) {
                found.extend(names.get(name).cloned());
            } else {
                self.comparisons += names.len();
                found.extend(names.iter().filter(|other| name.may_be(other)).cloned());
            }
        }
        if self.comparisons > Self::MAX_COMPARISONS {
            let message = format!("too many tables may be the same as `{name}`; write all their names in full");
            return Err(Refusal::too_large("too_many_edges", message));
        }
        Ok(found)
    }

    fn form(name: &TableName) -> (usize, usize) {
        (name.0.matches('.').count(), name.qualifiers().count())
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The tables that one request can see.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// `None` for a table that exists but was not loaded: its name still serves as a suggestion.
    tables: BTreeMap<TableName, Option<Arc<Table>>>,
}

impl Catalog {
    pub fn insert(&mut self, name: TableName, table: Arc<Table>) {
        self.tables.insert(name, Some(table));
    }

    pub fn mention(&mut self, name: TableName) {
        self.tables.entry(name).or_default();
    }

    /// The table that `name` means in a query, with its full name.
    pub fn find(&self, name: &TableName, database: Option<&str>) -> Option<(TableName, Arc<Table>)> {
        name.meanings(database).find_map(|meaning| self.tables.get(&meaning)?.clone().map(|table| (meaning, table)))
    }

    /// The refusal of a name that means nothing. It suggests the nearest table, or one of the `other_names`.
    pub fn unknown<'a>(
        &'a self,
        name: &TableName,
        database: Option<&str>,
        other_names: impl IntoIterator<Item = &'a str>,
    ) -> Refusal {
        let prefix = database.map(|database| format!("{}.", database.to_lowercase())).unwrap_or_default();
        let names = self.tables.keys().map(TableName::as_str);
        let known = names.map(|full| full.strip_prefix(&prefix).unwrap_or(full)).chain(other_names);
        Refusal::wrong("unknown_table", format!("there is no table `{name}`")).suggesting(name.as_str(), known)
    }
}
