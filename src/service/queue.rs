//! The workers that plan stored workflows.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Failure, Service, WorkContext};
use crate::api::json;
use crate::api::problem::ProblemKind;
use crate::api::workflow::WorkflowRequest;
use crate::store::{Lease, Outcome};

/// After this many crashes while planning a workflow, it is assumed to be their cause, and fails.
const MAX_ATTEMPTS: i64 = 5;
/// A crash interrupts every workflow being planned. After this many attempts, a workflow is planned alone.
const SHARED_ATTEMPTS: i64 = 2;
/// How often to poll for an expired lease, another replica's submission, or a database that has recovered.
const POLL: Duration = Duration::from_secs(1);
/// Without a timeout, a claim on a dead connection would block the queue even after the database recovers.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(60);

impl Service {
    /// Plans queued workflows until `stop`, and then hands back those that are unfinished.
    pub async fn work(self: Arc<Self>, stop: CancellationToken) {
        // The other half of the pool stays free for requests, whose clients are waiting.
        let most = self.limits.workers.div_ceil(2);
        let (mut attempts, mut room) = (JoinSet::new(), most);
        while !stop.is_cancelled() {
            let max_attempts = if attempts.is_empty() { i64::MAX } else { SHARED_ATTEMPTS - 1 };
            if attempts.len() < room
                && let Some(lease) = self.claim(max_attempts).await
            {
                room = if lease.attempts > SHARED_ATTEMPTS { 1 } else { most };
                let span = tracing::info_span!("workflow", id = lease.id, attempt = lease.attempts);
                attempts.spawn(Arc::clone(&self).attempt(lease, stop.clone()).instrument(span));
                continue;
            }
            tokio::select! {
                Some(_) = attempts.join_next() => {}
                () = self.enqueued.notified() => {}
                () = tokio::time::sleep(POLL.min(self.limits.lease)) => {}
                () = stop.cancelled() => {}
            }
        }
        while attempts.join_next().await.is_some() {}
    }

    async fn claim(&self, max_attempts: i64) -> Option<Lease> {
        let claimed = tokio::time::timeout(CLAIM_TIMEOUT, self.store.claim(self.limits.lease, max_attempts)).await;
        claimed.ok()?.inspect_err(|cause| tracing::error!(%cause, "cannot read the queue")).ok()?
    }

    /// If no outcome is saved, the lease runs out and the workflow is tried again.
    async fn attempt(self: Arc<Self>, lease: Lease, stop: CancellationToken) {
        tracing::info!("planning");
        let mut lost = pin!(self.keep_renewing(&lease));
        let planned = tokio::select! {
            planned = self.retry_transient(&stop, || self.plan_leased(&lease)) => planned,
            () = &mut lost => return tracing::info!("the lease was lost"),
            () = stop.cancelled() => return self.release(&lease).await,
        };
        let outcome = match planned {
            Ok(outcome) => outcome,
            Err(failure) if failure.is_transient() => return,
            Err(failure) => Outcome::Failed { problem: json::write(&failure.0) },
        };
        // The lease is renewed while the outcome is saved. Saving ends the lease, so its loss is ignored here.
        tokio::select! {
            _ = self.retry_transient(&stop, || self.finish(&lease, &outcome)) => {}
            () = lost.then(|()| pending()) => {}
        }
    }

    /// Retries while the database is down or full, so that an outage does not use up the workflow's attempts.
    async fn retry_transient<T, Step: Future<Output = Result<T, Failure>>>(
        &self,
        stop: &CancellationToken,
        step: impl Fn() -> Step,
    ) -> Result<T, Failure> {
        let began = Instant::now();
        loop {
            match step().await {
                Err(failure)
                    if failure.is_transient() && began.elapsed() < self.limits.deadline && !stop.is_cancelled() =>
                {
                    tokio::time::sleep(POLL).await;
                }
                result => return result,
            }
        }
    }

    async fn plan_leased(self: &Arc<Self>, lease: &Lease) -> Result<Outcome, Failure> {
        if lease.attempts > MAX_ATTEMPTS {
            let detail =
                format!("planning this workflow was interrupted {MAX_ATTEMPTS} times, so it is not tried again");
            return Err(Failure::new(ProblemKind::Internal, "too_many_attempts", detail));
        }
        let (service, lease) = (Arc::clone(self), lease.clone());
        let work = async move |worker: &WorkContext| {
            let request = service.stored_request(&lease.id).await?;
            let request = WorkflowRequest::read(request.as_bytes(), service.limits.request)?.without_unknown_waivers();
            service.add_scales(&lease, &request, worker).await?;
            // It is planned as of its submission, so that `current_date()` does not depend on the queue.
            let answer = service.plan(&request, lease.created_at.into(), worker).await?;
            Ok(Outcome::Planned { verdict: json::word(&answer.verdict), answer: json::write(&answer) })
        };
        self.pool.run(None, work).await
    }

    /// Renews the lease, and returns if it is lost.
    async fn keep_renewing(&self, lease: &Lease) {
        loop {
            tokio::time::sleep(self.limits.lease / 3).await;
            match self.store.renew(lease, self.limits.lease).await {
                Ok(true) => {}
                Ok(false) => return,
                Err(cause) => tracing::warn!(%cause, "cannot renew the lease"),
            }
        }
    }

    async fn release(&self, lease: &Lease) {
        if let Err(cause) = self.store.release(lease).await {
            tracing::error!(%cause, "cannot return the workflow to the queue");
        }
    }

    async fn finish(&self, lease: &Lease, outcome: &Outcome) -> Result<(), Failure> {
        if self.store.finish(lease, outcome).await? {
            tracing::info!(planned = matches!(outcome, Outcome::Planned { .. }), "finished");
            // An error only means that nobody is waiting.
            self.finished.send(lease.id.clone()).ok();
        } else {
            tracing::info!("the lease was lost");
        }
        Ok(())
    }
}
