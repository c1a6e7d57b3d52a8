//! How the service is doing. Nothing here waits for a worker, or long for the store.

use std::time::Duration;

use prometheus_client::metrics::histogram::Histogram;

use super::{Failure, Service};
use crate::api::observation::Accuracy;
use crate::{learn, store};

/// Shorter than a probe or a scrape waits.
const PATIENCE: Duration = Duration::from_secs(2);
/// So many checks in a row must fail before work is given up, since a busy store may miss one.
const MISSED_CHECKS: usize = 3;

pub struct Vitals {
    pub workers: usize,
    pub working: usize,
    pub waiting: usize,
    /// The stored workflows without a plan, if the store answers.
    pub backlog: Option<i64>,
    pub planning: Histogram,
    /// Each model's mean error, over the histories that this process has fitted.
    pub errors: [(&'static str, Option<f64>); 3],
}

/// For seconds, from a small plan's to the default deadline.
pub fn time_histogram() -> Histogram {
    Histogram::new([0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 900.0])
}

impl Service {
    pub async fn check_storage(&self) -> Result<(), Failure> {
        promptly(self.store.ping()).await
    }

    /// A database that has gone without a word would leave a statement waiting for ever.
    pub async fn until_storage_is_gone(&self) -> Failure {
        let mut missed = 0;
        loop {
            tokio::time::sleep(PATIENCE).await;
            // Boxed, since few requests get here, and each would carry its size.
            match Box::pin(self.check_storage()).await {
                Ok(()) => missed = 0,
                Err(failure) if missed + 1 == MISSED_CHECKS => return failure,
                Err(_) => missed += 1,
            }
        }
    }

    pub async fn vitals(&self) -> Vitals {
        // The feedback of no cluster only repeats what the others share.
        let loaded: Vec<_> = self.feedback.entries().filter(|(cluster, _)| cluster.is_some()).collect();
        // Accuracy is measured when it is first asked for, and metrics must not wait for the pool.
        let measure = move || loaded.iter().map(|(_, it)| Accuracy::of(&it.feedback)).collect::<Vec<_>>();
        let accuracies = tokio::task::spawn_blocking(measure).await.unwrap_or_default();
        let error = |model: fn(&Accuracy) -> &learn::Accuracy| mean_error(accuracies.iter().map(model));
        Vitals {
            workers: self.limits.workers,
            working: self.pool.working(),
            waiting: self.pool.waiting(),
            backlog: promptly(self.store.unfinished_workflows()).await.ok(),
            planning: self.planning.clone(),
            errors: [("sql", error(|it| &it.sql)), ("ml", error(|it| &it.ml)), ("tasks", error(|it| &it.tasks))],
        }
    }
}

async fn promptly<T>(query: impl Future<Output = Result<T, store::Error>>) -> Result<T, Failure> {
    let answered = tokio::time::timeout(PATIENCE, query).await;
    Ok(answered.map_err(|_| Failure::storage(format!("the database has not answered in {PATIENCE:?}")))??)
}

fn mean_error<'a>(accuracies: impl Iterator<Item = &'a learn::Accuracy>) -> Option<f64> {
    let weighted = accuracies.filter_map(|it| Some((it.mean_error? * it.observations as f64, it.observations as f64)));
    weighted.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).map(|(errors, runs)| errors / runs)
}
