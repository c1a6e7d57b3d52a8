//! The bounded pool on which all computing is done, away from the threads that answer connections.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Failure;
use crate::cancel::Cancel;

/// The SQL front end recurses, within limits that need this much. Only the pages that are touched take memory.
pub const STACK_BYTES: usize = 256 << 20;

/// The runtime that a [`Pool`] must run in. Its idle threads end, and so give back the stack that they touched.
pub fn runtime() -> io::Result<Runtime> {
    Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()
}

pub struct Pool {
    /// For requests that are at work or wait for a worker.
    places: Semaphore,
    workers: Arc<Semaphore>,
    deadline: Duration,
}

/// A request's right to wait for a worker.
pub type Place<'a> = SemaphorePermit<'a>;

impl Pool {
    pub fn new(workers: usize, queue: usize, deadline: Duration) -> Self {
        Self { places: Semaphore::new(workers + queue), workers: Arc::new(Semaphore::new(workers)), deadline }
    }

    pub fn admit(&self) -> Result<Place<'_>, Failure> {
        self.places.try_acquire().map_err(|_| Failure::busy("the queue of requests"))
    }

    /// Runs `work` on a thread of its own, where it may both compute and wait for the store.
    ///
    /// The work is cancelled at the deadline, or when this future is dropped, as it is when a client hangs up.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Cancel) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let worker = Arc::clone(&self.workers).acquire_owned().await.map_err(Failure::internal)?;
        let awaited = CancelOnDrop(Cancel::default());
        let (cancel, span) = (awaited.0.clone(), tracing::Span::current());
        let thread = tokio::task::spawn_blocking(move || {
            // The worker is taken until the work has really stopped, however long ago it was given up.
            let _worker = worker;
            let _span = span.enter();
            tracing::debug!("at work");
            let result = Handle::current().block_on(work(&cancel));
            if cancel.check().is_err() {
                tracing::info!("given up");
            }
            result
        });
        match tokio::time::timeout(self.deadline, thread).await {
            Ok(Ok(result)) => result,
            Ok(Err(panic)) => Err(Failure::internal(panic)),
            Err(_) => {
                let detail = format!("the work was stopped at the server's deadline of {:?}", self.deadline);
                Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "deadline_exceeded", detail))
            }
        }
    }
}

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(600);

    async fn until_cancelled(cancel: &Cancel) -> Result<(), Failure> {
        loop {
            cancel.check()?;
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    fn code<T>(result: Result<T, Failure>) -> Option<String> {
        result.err().map(|failure| failure.0.code)
    }

    #[tokio::test]
    async fn a_panic_fails_its_own_work_and_frees_the_worker() {
        let pool = Pool::new(1, 0, LONG);
        assert_eq!(code::<()>(pool.run(async |_| panic!("a bug")).await).unwrap(), "internal_error");
        assert_eq!(pool.run(async |_| Ok(7)).await.unwrap(), 7);
    }

    #[tokio::test]
    async fn work_stops_when_nobody_waits_for_it() {
        let pool = Pool::new(1, 0, LONG);
        assert!(tokio::time::timeout(Duration::from_millis(20), pool.run(until_cancelled)).await.is_err());
        assert_eq!(pool.run(async |_| Ok(7)).await.unwrap(), 7);
    }

    #[tokio::test]
    async fn work_stops_at_the_deadline() {
        let pool = Pool::new(1, 0, Duration::from_millis(20));
        assert_eq!(code(pool.run(until_cancelled).await).unwrap(), "deadline_exceeded");
        // The second gets the only worker just if the first has stopped.
        assert_eq!(code(pool.run(until_cancelled).await).unwrap(), "deadline_exceeded");
    }
}
