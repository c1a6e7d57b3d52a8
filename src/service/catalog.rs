//! Loads the stored tables that a request names, through the cache.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::spill::SpillFile;
use super::tables::Sources;
use super::{Access, Failure, Service};
use crate::stats::{Catalog, Table, TableName};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// What a request's tables may still take after spilling: their histograms and common values.
const MAX_HELD_BYTES: usize = 1 << 30;

/// A table and its bytes in memory.
pub(super) type LoadedTable = (Arc<Table>, usize);

impl Service {
    /// Those of the named tables that exist. Once they take half of the cache's budget, the rest are spilled to disk.
    pub(super) async fn catalog(&self, names: &BTreeSet<TableName>, cancel: &Cancel) -> Result<Catalog, Failure> {
        let names: Vec<&str> = names.iter().map(TableName::as_str).collect();
        let (mut catalog, mut held_bytes, mut spill_file) = (Catalog::default(), 0, None);
        for (name, version) in self.store.table_versions(&names).await? {
            cancel.check()?;
            let name = TableName::parse(&name)?;
            let Some((mut table, mut bytes)) = self.loaded_table(&name, version).await? else { continue };
            if held_bytes > self.limits.table_cache_bytes / 2 {
                let file = spill_file.take().map_or_else(SpillFile::new, Ok).map_err(Failure::storage)?;
                table = Arc::new(table.spilled(|bytes| file.append(bytes)).map_err(Failure::storage)?);
                (bytes, spill_file) = (table.memory_bytes(), Some(file));
            }
            held_bytes += bytes;
            if held_bytes > MAX_HELD_BYTES.max(self.limits.table_cache_bytes) {
                let message =
                    "the request reads more tables than fit in memory; split it, or raise --table-cache-bytes";
                return Err(Refusal::too_large("too_many_tables", message).into());
            }
            catalog.insert(name, table);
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
    pub(super) async fn loaded_table(&self, name: &TableName, version: String) -> Result<Option<LoadedTable>, Failure> {
        let load = async || {
            let Some(documents) = self.store.table_documents(name.as_str()).await? else { return Ok((None, 0)) };
            let table = Sources::decode(&documents)?.table().map_err(Failure::internal)?;
            let table = match self.access {
                Access::Full => table.packed(),
                Access::Redacted => table.redacted().packed(),
            };
            let bytes = table.memory_bytes();
            Ok((Some((Arc::new(table), bytes)), bytes))
        };
        self.tables.get_or_load(name, version, load).await
    }
}
