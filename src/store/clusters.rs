//! Clusters.

use super::observations::outdate_history;
use super::{Millis, Result, Scope, Store, Window, new_id};

#[derive(sqlx::FromRow)]
pub struct ClusterRow {
    pub name: String,
    pub history_version: String,
    pub updated_at: Millis,
    pub description: String,
}

impl Store {
    /// A cluster that exists keeps its observations, and its description too unless `replace` is set.
    pub async fn write_cluster(&self, name: &str, description: &str, now: Millis, replace: bool) -> Result<()> {
        let sql = "INSERT INTO clusters (name, history_version, updated_at, description) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (name) DO UPDATE SET updated_at = $3, description = $4 WHERE $5";
        // Or a batch that all clusters share could miss this one, and leave its history's version as it is.
        let mut tx = self.begin_teaching().await?;
        sqlx::query(sql).bind(name).bind(new_id()).bind(now).bind(description).bind(replace).execute(&mut *tx).await?;
        tx.commit().await
    }

    pub async fn cluster(&self, name: &str) -> Result<Option<ClusterRow>> {
        let sql = "SELECT name, history_version, updated_at, description FROM clusters WHERE name = $1";
        sqlx::query_as(sql).bind(name).fetch_optional(&self.reader).await
    }

    pub async fn cluster_names(&self) -> Result<Vec<String>> {
        sqlx::query_scalar("SELECT name FROM clusters").fetch_all(&self.reader).await
    }

    /// By name.
    pub async fn clusters(&self, window: &Window) -> Result<Vec<ClusterRow>> {
        let sql = "SELECT name, history_version, updated_at, description FROM clusters
                   WHERE name > $1 ORDER BY name LIMIT $2";
        sqlx::query_as(sql).bind(window.rising_from()).bind(window.rows()).fetch_all(&self.reader).await
    }

    /// With its observations.
    pub async fn delete_cluster(&self, name: &str) -> Result<()> {
        let mut tx = self.begin_teaching().await?;
        sqlx::query("DELETE FROM clusters WHERE name = $1").bind(name).execute(&mut *tx).await?;
        Scope::Observations(name).forget(name, &mut tx).await?;
        outdate_history(name, true, &mut tx).await?;
        tx.commit().await
    }
}
