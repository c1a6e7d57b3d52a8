//! Loads the stored tables that a request names, through the cache.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::tables::Sources;
use super::{Access, Failure, Service};
use crate::cancel::Cancel;
use crate::stats::{Catalog, Table, TableName};

impl Service {
    /// Those of the named tables that exist.
    pub(super) async fn catalog(&self, names: &BTreeSet<TableName>, cancel: &Cancel) -> Result<Catalog, Failure> {
        let names: Vec<&str> = names.iter().map(TableName::as_str).collect();
        let mut catalog = Catalog::default();
        for (name, version) in self.store.table_versions(&names).await? {
            cancel.check()?;
            let name = TableName::parse(&name)?;
            if let Some(table) = self.loaded_table(&name, version).await? {
                catalog.insert(name, table);
            }
        }
        Ok(catalog)
    }

    /// Adds the names of all stored tables, so that a refusal can suggest one.
    pub(super) async fn mention_tables(&self, catalog: &mut Catalog) -> Result<(), Failure> {
        for name in self.store.table_names().await? {
            catalog.mention(TableName::parse(&name)?);
        }
        Ok(())
    }

    /// The table as this service's callers may know it; `None` if it was deleted meanwhile. This is work for the pool.
    pub(super) async fn loaded_table(&self, name: &TableName, version: String) -> Result<Option<Arc<Table>>, Failure> {
        let load = async || {
            let Some(documents) = self.store.table_documents(name.as_str()).await? else { return Ok((None, 0)) };
            let table = Sources::decode(&documents)?.table().map_err(Failure::internal)?;
            let table = match self.access {
                Access::Full => table.packed(),
                Access::Redacted => table.redacted().packed(),
            };
            let bytes = table.memory_bytes();
            Ok((Some(Arc::new(table)), bytes))
        };
        self.tables.get_or_load(name, version, load).await
    }
}
