//! The stored tables as one request sees them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::stats::{Catalog, Table, TableName};
use crate::types::refusal::Refusal;

/// A catalog with the request's own tables laid over it, and the database in which names are looked up first.
#[derive(Clone, Debug)]
pub struct Scope {
    catalog: Catalog,
    database: Option<String>,
}

/// A table of the catalog, under its full name.
#[derive(Clone, Debug)]
pub struct StoredTable {
    pub name: TableName,
    pub table: Arc<Table>,
}

impl Scope {
    pub fn new(stored: &Catalog, database: Option<&str>, declared: BTreeMap<TableName, Arc<Table>>) -> Self {
        let mut catalog = stored.clone();
        // A declared `orders` is used even if `sales.orders` is stored and would be found first.
        for (name, table) in &declared {
            let in_database = name.meanings(database).next().filter(|full| stored.find(full, None).is_some());
            if let Some(hidden) = in_database {
                catalog.insert(hidden, Arc::clone(table));
            }
        }
        for (name, table) in declared {
            catalog.insert(name, table);
        }
        Self { catalog, database: database.map(str::to_lowercase) }
    }

    /// The database's name, in lower case.
    pub fn database(&self) -> Option<&str> {
        self.database.as_deref()
    }

    pub fn find(&self, name: &TableName) -> Option<StoredTable> {
        self.catalog.find(name, self.database()).map(|(name, table)| StoredTable { name, table })
    }

    /// Refuses an unknown table. It suggests the nearest table, or one of the `other_names`.
    pub fn unknown<'a>(&'a self, name: &TableName, other_names: impl IntoIterator<Item = &'a str>) -> Refusal {
        self.catalog.unknown(name, self.database(), other_names)
    }
}
