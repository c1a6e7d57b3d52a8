//! Deleting what is old. Every replica may do it, and none gets in another's way.

use std::sync::Arc;
use std::time::Duration;

use super::Service;
use super::feedback::REMEMBERED;
use crate::store::{self, Millis};

const LONGEST_PAUSE: Duration = Duration::from_secs(600);

impl Service {
    /// From now on, keeps what is over for only so long.
    pub async fn expire(self: Arc<Self>, keep: Duration) {
        loop {
            if let Err(cause) = self.expire_before(Millis::ago(keep)).await {
                tracing::error!(%cause, "cannot delete what has expired");
            }
            tokio::time::sleep(LONGEST_PAUSE.min(keep / 4)).await;
        }
    }

    /// Runs go first, since each keeps its workflow.
    async fn expire_before(&self, before: Millis) -> Result<(), store::Error> {
        while self.store.expire_runs(before).await? {}
        while self.store.expire_workflows(before).await? {}
        for cluster in self.store.cluster_names().await? {
            self.store.expire_observations(&cluster, REMEMBERED, before).await?;
        }
        Ok(())
    }
}
