//! Workflows, and the queue of those that are still to be planned.
//!
//! A worker holds a workflow by a lease that it must keep renewing. If it dies, the lease runs out and the workflow is
//! due again; if it was only slow, its writes fail, because they name a lease that is gone.

use std::time::Duration;

use super::{Idempotency, Millis, Result, Scope, Store, Window, new_id};

#[derive(sqlx::FromRow)]
pub struct WorkflowRow {
    pub id: String,
    pub name: Option<String>,
    pub status: String,
    pub verdict: Option<String>,
    pub created_at: Millis,
    pub finished_at: Option<Millis>,
    /// Only when one workflow is read.
    #[sqlx(default)]
    pub outcome: Option<String>,
}

pub struct WorkflowFilter<'a> {
    pub name: Option<&'a str>,
    pub status: Option<&'a str>,
}

/// The right to plan a workflow.
#[derive(Clone, sqlx::FromRow)]
pub struct Lease {
    /// The workflow's.
    pub id: String,
    pub created_at: Millis,
    /// This one included.
    pub attempts: i64,
    lease: String,
}

pub enum Outcome {
    Planned { verdict: String, answer: String },
    Failed { problem: String },
}

impl Store {
    /// Its id; `None`, and no change, if the key is taken.
    pub async fn enqueue(
        &self,
        name: Option<&str>,
        request: &str,
        key: Option<&Idempotency>,
    ) -> Result<Option<String>> {
        let (mut tx, id) = (self.writer.begin().await?, new_id());
        if !Scope::Workflows.take(key, &id, &mut tx).await? {
            return Ok(None);
        }
        let sql = "INSERT INTO workflows (id, name, status, created_at, attempts, due_at)
                   VALUES ($1, $2, 'queued', $3, 0, 0)";
        sqlx::query(sql).bind(&id).bind(name).bind(Millis::now()).execute(&mut *tx).await?;
        let sql = "INSERT INTO workflow_documents (id, request) VALUES ($1, $2)";
        sqlx::query(sql).bind(&id).bind(request).execute(&mut *tx).await?;
        tx.commit().await?;
        Ok(Some(id))
    }

    pub async fn unfinished_workflows(&self) -> Result<i64> {
        sqlx::query_scalar("SELECT count(*) FROM workflows WHERE due_at IS NOT NULL").fetch_one(&self.reader).await
    }

    /// Takes the oldest workflow that is due.
    pub async fn claim(&self, term: Duration) -> Result<Option<Lease>> {
        // The outer test of `due_at` makes the second of two racing claims miss.
        let sql = "UPDATE workflows SET status = 'running', attempts = attempts + 1, due_at = $2, lease = $3
                   WHERE due_at <= $1
                     AND id = (SELECT id FROM workflows WHERE due_at IS NOT NULL AND due_at <= $1 ORDER BY id LIMIT 1)
                   RETURNING id, created_at, attempts, lease";
        let now = Millis::now();
        let claimed =
            sqlx::query_as(sql).bind(now).bind(now.after(term)).bind(new_id()).fetch_all(&self.writer).await?;
        Ok(claimed.into_iter().next())
    }

    /// False if the lease is lost, or the workflow deleted.
    pub async fn renew(&self, lease: &Lease, term: Duration) -> Result<bool> {
        let query = sqlx::query("UPDATE workflows SET due_at = $3 WHERE id = $1 AND lease = $2");
        let query = query.bind(&lease.id).bind(&lease.lease).bind(Millis::now().after(term));
        Ok(query.execute(&self.writer).await?.rows_affected() == 1)
    }

    /// Puts the workflow back in the queue, and does not count the attempt.
    pub async fn release(&self, lease: &Lease) -> Result<()> {
        let sql = "UPDATE workflows SET status = 'queued', attempts = attempts - 1, due_at = 0, lease = NULL
                   WHERE id = $1 AND lease = $2";
        sqlx::query(sql).bind(&lease.id).bind(&lease.lease).execute(&self.writer).await.map(drop)
    }

    /// Changes nothing if the lease is lost.
    pub async fn finish(&self, lease: &Lease, outcome: &Outcome) -> Result<()> {
        let (status, verdict, document) = match outcome {
            Outcome::Planned { verdict, answer } => ("planned", Some(verdict), answer),
            Outcome::Failed { problem } => ("failed", None, problem),
        };
        let mut tx = self.writer.begin().await?;
        let sql = "UPDATE workflows SET status = $3, verdict = $4, finished_at = $5, due_at = NULL, lease = NULL
                   WHERE id = $1 AND lease = $2";
        let query = sqlx::query(sql).bind(&lease.id).bind(&lease.lease).bind(status).bind(verdict).bind(Millis::now());
        if query.execute(&mut *tx).await?.rows_affected() == 1 {
            let sql = "UPDATE workflow_documents SET outcome = $2 WHERE id = $1";
            sqlx::query(sql).bind(&lease.id).bind(document).execute(&mut *tx).await?;
        }
        tx.commit().await
    }

    pub async fn workflow(&self, id: &str) -> Result<Option<WorkflowRow>> {
        let sql = "SELECT id, name, status, verdict, created_at, finished_at, outcome
                   FROM workflows JOIN workflow_documents USING (id) WHERE id = $1";
        sqlx::query_as(sql).bind(id).fetch_optional(&self.reader).await
    }

    pub async fn workflow_request(&self, id: &str) -> Result<Option<String>> {
        let sql = "SELECT request FROM workflow_documents WHERE id = $1";
        sqlx::query_scalar(sql).bind(id).fetch_optional(&self.reader).await
    }

    pub async fn newest_workflow_request(&self, name: &str) -> Result<Option<String>> {
        let sql = "SELECT request FROM workflow_documents
                   WHERE id = (SELECT max(id) FROM workflows WHERE name = $1 AND status <> 'failed')";
        sqlx::query_scalar(sql).bind(name).fetch_optional(&self.reader).await
    }

    /// Newest first.
    pub async fn workflows(&self, filter: &WorkflowFilter<'_>, window: &Window) -> Result<Vec<WorkflowRow>> {
        let sql = "SELECT id, name, status, verdict, created_at, finished_at FROM workflows
                   WHERE id < $1 AND ($2 IS NULL OR name = $2) AND ($3 IS NULL OR status = $3)
                   ORDER BY id DESC LIMIT $4";
        let query = sqlx::query_as(sql).bind(window.falling_from()).bind(filter.name).bind(filter.status);
        query.bind(window.rows()).fetch_all(&self.reader).await
    }

    /// With its runs. False if there is none.
    pub async fn delete_workflow(&self, id: &str) -> Result<bool> {
        let mut tx = self.writer.begin().await?;
        let deleted = sqlx::query("DELETE FROM workflows WHERE id = $1").bind(id).execute(&mut *tx).await?;
        Scope::Workflows.forget(id, &mut tx).await?;
        Scope::Runs(id).forget_all(&mut tx).await?;
        tx.commit().await?;
        Ok(deleted.rows_affected() == 1)
    }
}
