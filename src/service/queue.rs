//! The workers that plan stored workflows.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Failure, Service};
use crate::api::json;
use crate::cancel::Cancel;
use crate::store::{self, Lease, Outcome};

/// A workflow that has outlived this many workers is taken to be what kills them.
const MOST_ATTEMPTS: i64 = 5;
/// How often to look for what nobody announced: an expired lease, or another process's submission.
const POLL: Duration = Duration::from_secs(1);

impl Service {
    /// Plans queued workflows until `stop`, and then hands back those that are unfinished.
    pub async fn work(self: Arc<Self>, stop: CancellationToken) {
        // The other half of the pool stays free for requests, whose clients are waiting.
        let most = self.limits.workers.div_ceil(2);
        let mut jobs = JoinSet::new();
        while !stop.is_cancelled() {
            if jobs.len() < most {
                match self.store.claim(self.limits.lease).await {
                    Ok(Some(lease)) => {
                        let span = tracing::info_span!("workflow", id = lease.id, attempt = lease.attempts);
                        jobs.spawn(Arc::clone(&self).attempt(lease, stop.clone()).instrument(span));
                        continue;
                    }
                    Ok(None) => {}
                    Err(cause) => tracing::error!(%cause, "cannot read the queue"),
                }
            }
            tokio::select! {
                Some(_) = jobs.join_next() => {}
                () = self.enqueued.notified() => {}
                () = tokio::time::sleep(POLL.min(self.limits.lease)) => {}
                () = stop.cancelled() => {}
            }
        }
        while jobs.join_next().await.is_some() {}
    }

    /// Whatever goes wrong with the store here, the lease runs out and the workflow is tried again.
    async fn attempt(self: Arc<Self>, lease: Lease, stop: CancellationToken) {
        tracing::info!("planning");
        let planned = tokio::select! {
            planned = self.plan_leased(&lease) => Some(planned),
            () = self.keep(&lease) => return tracing::info!("no longer ours to plan"),
            () = stop.cancelled() => None,
        };
        let saved = match planned {
            Some(Ok(outcome)) => self.finish(&lease, outcome).await,
            Some(Err(failure)) if failure.is_passing() => Ok(()),
            Some(Err(failure)) => self.finish(&lease, Outcome::Failed { problem: json::write(&failure.0) }).await,
            None => self.store.release(&lease).await,
        };
        if let Err(cause) = saved {
            tracing::error!(%cause, "cannot save the outcome");
        }
    }

    async fn plan_leased(self: &Arc<Self>, lease: &Lease) -> Result<Outcome, Failure> {
        if lease.attempts > MOST_ATTEMPTS {
            let detail = format!("planning this workflow was cut off {MOST_ATTEMPTS} times, so it is not tried again");
            return Err(Failure::new(StatusCode::INTERNAL_SERVER_ERROR, "too_many_attempts", detail));
        }
        let (service, lease) = (Arc::clone(self), lease.clone());
        let work = async move |cancel: &Cancel| {
            let request = service.workflow_request(&lease.id).await?;
            // At the time of its submission, so that `current_date()` does not depend on the queue.
            let answer = service.plan(request.as_bytes(), lease.created_at.into(), cancel).await?;
            Ok(Outcome::Planned { verdict: json::word(&answer.verdict), answer: json::write(&answer) })
        };
        self.pool.run(work).await
    }

    /// Renews the lease, and returns if it is lost.
    async fn keep(&self, lease: &Lease) {
        loop {
            tokio::time::sleep(self.limits.lease / 3).await;
            match self.store.renew(lease, self.limits.lease).await {
                Ok(true) => {}
                Ok(false) => return,
                Err(cause) => tracing::warn!(%cause, "cannot renew the lease"),
            }
        }
    }

    async fn finish(&self, lease: &Lease, outcome: Outcome) -> Result<(), store::Error> {
        self.store.finish(lease, &outcome).await?;
        tracing::info!(planned = matches!(outcome, Outcome::Planned { .. }), "finished");
        // An error only means that nobody is waiting.
        self.finished.send(lease.id.clone()).ok();
        Ok(())
    }
}
