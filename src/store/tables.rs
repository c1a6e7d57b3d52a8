//! Tables' statistics.

use sqlx::AssertSqlSafe;

use super::{BATCH, Idempotency, Millis, Result, Scope, Store, Window, new_id, placeholders, sought};

/// What a table's statistics are rebuilt from.
#[derive(sqlx::FromRow)]
pub struct TableDocuments {
    pub version: String,
    pub declared: String,
    pub summary: Option<Vec<u8>>,
}

#[derive(sqlx::FromRow)]
pub struct TableEntryRow {
    pub name: String,
    pub row_count: Option<i64>,
    pub size_bytes: Option<i64>,
    pub updated_at: Millis,
}

pub struct TableWrite<'a> {
    pub entry: TableEntryRow,
    pub declared: &'a str,
    pub described: &'a str,
    pub summary: Option<&'a [u8]>,
}

/// What a write expects to find.
#[derive(Clone, Copy)]
pub enum Replacing<'a> {
    /// The table starts afresh, and forgets its idempotency keys.
    Anything,
    Nothing,
    Version(&'a str),
}

impl Store {
    /// False, and no change, if the table is not as expected or the key is taken.
    pub async fn write_table(
        &self,
        table: TableWrite<'_>,
        replacing: Replacing<'_>,
        key: Option<&Idempotency>,
    ) -> Result<bool> {
        let name = &table.entry.name;
        let mut tx = self.begin_on(&Scope::Table(name).name()).await?;
        let as_expected = match replacing {
            Replacing::Anything => Scope::Table(name).forget(name, &mut tx).await.map(|()| true)?,
            Replacing::Nothing => true,
            Replacing::Version(expected) => {
                let sql = "DELETE FROM table_statistics WHERE name = $1 AND version = $2";
                sqlx::query(sql).bind(name).bind(expected).execute(&mut *tx).await?.rows_affected() == 1
            }
        };
        if !as_expected || !Scope::Table(name).take(key, name, &mut tx).await? {
            return Ok(false);
        }
        let sql = "INSERT INTO table_statistics
                       (name, version, updated_at, row_count, size_bytes, declared, described, summary)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
                   ON CONFLICT (name) DO UPDATE
                   SET version = $2, updated_at = $3, row_count = $4, size_bytes = $5, declared = $6, described = $7,
                       summary = $8
                   WHERE $9";
        let written = sqlx::query(sql)
            .bind(name)
            .bind(new_id())
            .bind(table.entry.updated_at)
            .bind(table.entry.row_count)
            .bind(table.entry.size_bytes)
            .bind(table.declared)
            .bind(table.described)
            .bind(table.summary)
            .bind(matches!(replacing, Replacing::Anything))
            .execute(&mut *tx)
            .await?;
        if written.rows_affected() == 0 {
            return Ok(false);
        }
        tx.commit().await?;
        Ok(true)
    }

    pub async fn table_documents(&self, name: &str) -> Result<Option<TableDocuments>> {
        let sql = "SELECT version, declared, summary FROM table_statistics WHERE name = $1";
        sqlx::query_as(sql).bind(name).fetch_optional(&self.reader).await
    }

    pub async fn table_description(&self, name: &str) -> Result<Option<String>> {
        let sql = "SELECT described FROM table_statistics WHERE name = $1";
        sqlx::query_scalar(sql).bind(name).fetch_optional(&self.reader).await
    }

    /// The name and version of each of these tables that exists.
    pub async fn table_versions(&self, names: &[&str]) -> Result<Vec<(String, String)>> {
        let mut versions = Vec::new();
        for names in names.chunks(BATCH) {
            let sql =
                format!("SELECT name, version FROM table_statistics WHERE name IN {}", placeholders(1, names.len()));
            let query = names.iter().fold(sqlx::query_as(AssertSqlSafe(sql)), |query, name| query.bind(sought(name)));
            versions.extend(query.fetch_all(&self.reader).await?);
        }
        Ok(versions)
    }

    pub async fn table_names(&self) -> Result<Vec<String>> {
        sqlx::query_scalar("SELECT name FROM table_statistics").fetch_all(&self.reader).await
    }

    /// By name.
    pub async fn tables(&self, window: &Window) -> Result<Vec<TableEntryRow>> {
        let sql = "SELECT name, row_count, size_bytes, updated_at FROM table_statistics
                   WHERE name > $1 ORDER BY name LIMIT $2";
        sqlx::query_as(sql).bind(window.rising_from()).bind(window.rows()).fetch_all(&self.reader).await
    }

    /// False if there is none.
    pub async fn delete_table(&self, name: &str) -> Result<bool> {
        let mut tx = self.begin_on(&Scope::Table(name).name()).await?;
        let deleted = sqlx::query("DELETE FROM table_statistics WHERE name = $1").bind(name).execute(&mut *tx).await?;
        Scope::Table(name).forget(name, &mut tx).await?;
        tx.commit().await?;
        Ok(deleted.rows_affected() == 1)
    }
}
