//! Clusters, and the observations that they learn from.

use super::{Connection, Idempotency, Millis, Result, Scope, Store, Window, new_id};

/// The kind of observation that every cluster learns from, whichever made it.
const SHARED_KIND: &str = "ml";

#[derive(sqlx::FromRow)]
pub struct ClusterRow {
    pub name: String,
    pub history_version: String,
    pub updated_at: Millis,
    pub description: String,
}

pub struct NewObservation<'a> {
    pub kind: &'a str,
    /// For a run that tells only of its own job.
    pub job: Option<String>,
    pub key: Option<&'a str>,
    pub record: String,
    pub submitted: &'a str,
}

#[derive(sqlx::FromRow)]
pub struct ObservationRow {
    pub id: String,
    pub kind: String,
    pub created_at: Millis,
    pub submitted: String,
}

impl Store {
    /// A cluster that exists keeps its observations, and its description too unless `replace` is set.
    pub async fn write_cluster(&self, name: &str, description: &str, now: Millis, replace: bool) -> Result<()> {
        let sql = "INSERT INTO clusters (name, history_version, updated_at, description) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (name) DO UPDATE SET updated_at = $3, description = $4 WHERE $5";
        let query = sqlx::query(sql).bind(name).bind(new_id()).bind(now).bind(description).bind(replace);
        query.execute(&self.writer).await.map(drop)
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
        let mut tx = self.writer.begin().await?;
        sqlx::query("DELETE FROM clusters WHERE name = $1").bind(name).execute(&mut *tx).await?;
        Scope::Observations(name).forget(name, &mut tx).await?;
        outdate_history(name, true, &mut tx).await?;
        tx.commit().await
    }

    /// How many were new; `None`, and no change, if the cluster is gone or the request's key is taken.
    pub async fn add_observations(
        &self,
        cluster: &str,
        observations: &[NewObservation<'_>],
        key: Option<&Idempotency>,
    ) -> Result<Option<u64>> {
        let mut tx = self.writer.begin().await?;
        if !Scope::Observations(cluster).take(key, cluster, &mut tx).await? {
            return Ok(None);
        }
        let added = add_observations(cluster, observations, &mut tx).await?;
        if added.is_some() {
            tx.commit().await?;
        }
        Ok(added)
    }

    /// A cluster's newest records of each job, or of each kind where they have no job; oldest first.
    pub async fn own_records(&self, cluster: &str, most_of_a_kind: u32, most_of_a_job: u32) -> Result<Vec<String>> {
        let sql = "SELECT record FROM observations JOIN (
                       SELECT id, row_number() OVER (PARTITION BY kind, job ORDER BY id DESC) AS age
                       FROM observations WHERE cluster = $1
                   ) AS ages USING (id)
                   WHERE age <= CASE WHEN job IS NULL THEN $2 ELSE $3 END ORDER BY id";
        let query = sqlx::query_scalar(sql).bind(cluster).bind(i64::from(most_of_a_kind));
        query.bind(i64::from(most_of_a_job)).fetch_all(&self.reader).await
    }

    /// The newest records that other clusters share with this one, oldest first.
    pub async fn shared_records(&self, cluster: Option<&str>, most: u32) -> Result<Vec<String>> {
        let sql = "SELECT record FROM (
                       SELECT id, record FROM observations WHERE kind = $1 AND cluster <> $2 ORDER BY id DESC LIMIT $3
                   ) AS newest ORDER BY id";
        let query = sqlx::query_scalar(sql).bind(SHARED_KIND).bind(cluster.unwrap_or_default()).bind(i64::from(most));
        query.fetch_all(&self.reader).await
    }

    /// Newest first.
    pub async fn observations(&self, cluster: &str, window: &Window) -> Result<Vec<ObservationRow>> {
        let sql = "SELECT id, kind, created_at, submitted FROM observations
                   WHERE cluster = $1 AND id < $2 ORDER BY id DESC LIMIT $3";
        sqlx::query_as(sql).bind(cluster).bind(window.falling_from()).bind(window.rows()).fetch_all(&self.reader).await
    }

    pub async fn observation(&self, cluster: &str, id: &str) -> Result<Option<ObservationRow>> {
        let sql = "SELECT id, kind, created_at, submitted FROM observations WHERE cluster = $1 AND id = $2";
        sqlx::query_as(sql).bind(cluster).bind(id).fetch_optional(&self.reader).await
    }

    /// One observation of a cluster, or all.
    pub async fn delete_observations(&self, cluster: &str, id: Option<&str>) -> Result<()> {
        let mut tx = self.writer.begin().await?;
        let sql = "DELETE FROM observations WHERE cluster = $1 AND ($2 IS NULL OR id = $2)";
        sqlx::query(sql).bind(cluster).bind(id).execute(&mut *tx).await?;
        if id.is_none() {
            Scope::Observations(cluster).forget(cluster, &mut tx).await?;
        }
        outdate_history(cluster, true, &mut tx).await?;
        tx.commit().await
    }
}

/// How many were new; `None` if the cluster does not exist.
pub(super) async fn add_observations(
    cluster: &str,
    observations: &[NewObservation<'_>],
    tx: &mut Connection,
) -> Result<Option<u64>> {
    let shared = observations.iter().any(|observation| observation.kind == SHARED_KIND);
    if !outdate_history(cluster, shared, tx).await? {
        return Ok(None);
    }
    let (now, mut added) = (Millis::now(), 0);
    for NewObservation { kind, job, key, record, submitted } in observations {
        let sql = "INSERT INTO observations (id, cluster, kind, job, key, created_at, record, submitted)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING";
        let query = sqlx::query(sql).bind(new_id()).bind(cluster).bind(kind).bind(job).bind(key);
        added += query.bind(now).bind(record).bind(submitted).execute(&mut *tx).await?.rows_affected();
    }
    Ok(Some(added))
}

/// Gives a cluster's history a new version, and every cluster's if what changed may be `shared`. False if the cluster
/// does not exist.
async fn outdate_history(cluster: &str, shared: bool, tx: &mut Connection) -> Result<bool> {
    let sql = "UPDATE clusters SET history_version = $1 WHERE name = $2 OR $3 RETURNING name";
    let outdated: Vec<String> = sqlx::query_scalar(sql).bind(new_id()).bind(cluster).bind(shared).fetch_all(tx).await?;
    Ok(outdated.iter().any(|name| name == cluster))
}
