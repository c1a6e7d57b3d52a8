//! Tables by name, and the rules by which a query's name finds one.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::Table;
use crate::refusal::Refusal;

const LONGEST_NAME: usize = 512;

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

    /// What this name may mean, best first: a table in `database`, itself, or itself without its catalog.
    pub fn meanings(&self, database: Option<&str>) -> impl Iterator<Item = Self> + use<> {
        let in_database = database.map(|database| Self(format!("{}.{self}", database.to_lowercase()).into()));
        let without_catalog = self.0.split_once('.').filter(|(_, rest)| rest.matches('.').count() == 1);
        [in_database, Some(self.clone()), without_catalog.map(|(_, rest)| Self(rest.into()))].into_iter().flatten()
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
