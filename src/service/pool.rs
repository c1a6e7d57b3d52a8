//! The bounded pool on which all computing is done, away from the threads that answer connections.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::Failure;
use super::priority::Thread;
use crate::api::problem::ProblemKind;
use crate::types::cancel::Cancel;

/// The SQL front end recurses, within limits that need this much. Only the pages that are touched take memory.
pub const STACK_BYTES: usize = 256 << 20;
/// Work that runs longer than this gets a lower priority. Shorter work frees its core soon enough.
const LONG_WORK: Duration = Duration::from_millis(20);

pub struct WorkerPool {
    /// Only its blocking threads are used. They take work in order, and end when idle, which gives their stacks back.
    threads: Option<Runtime>,
    /// One permit for each request that is running or queued.
    slots: Arc<Semaphore>,
    state: Arc<State>,
    deadline: Duration,
}

struct State {
    waiting: AtomicUsize,
    working: AtomicUsize,
    batch_start: Mutex<Instant>,
}

/// A request's slot in the queue for workers.
pub type QueueSlot = OwnedSemaphorePermit;

/// What the pool passes to the work that it runs.
pub struct WorkContext {
    pub cancel: Cancel,
    /// An instant after this work was submitted, shared by all work that was queued then. What one of them reads from
    /// the database is fresh enough for the others, so a long queue needs few reads.
    pub batch_start: Instant,
}

impl WorkerPool {
    pub fn new(workers: usize, queue: usize, deadline: Duration) -> io::Result<Self> {
        let mut threads = Builder::new_current_thread();
        threads.max_blocking_threads(workers).thread_stack_size(STACK_BYTES).thread_name("dagcast-worker");
        Ok(Self {
            threads: Some(threads.build()?),
            slots: Arc::new(Semaphore::new(workers + queue)),
            state: Arc::new(State { waiting: 0.into(), working: 0.into(), batch_start: Instant::now().into() }),
            deadline,
        })
    }

    pub fn admit(&self) -> Result<QueueSlot, Failure> {
        Arc::clone(&self.slots).try_acquire_owned().map_err(|_| Failure::busy("the queue for workers"))
    }

    pub fn waiting(&self) -> usize {
        self.state.waiting.load(Ordering::Relaxed)
    }

    pub fn working(&self) -> usize {
        self.state.working.load(Ordering::Relaxed)
    }

    /// Runs `work` on a thread where it may both compute and wait for the store.
    ///
    /// The work is cancelled at the deadline, or when this future is dropped, as it is when a client hangs up. Its
    /// slot stays taken until it has really stopped.
    pub async fn run<T: Send + 'static>(
        &self,
        slot: Option<QueueSlot>,
        work: impl AsyncFnOnce(&WorkContext) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let (mut answer, mut answered) = oneshot::channel();
        let (awaited, began) = (CancelOnDrop(Cancel::default()), Arc::new(OnceLock::new()));
        let (cancel, beginning, state) = (awaited.0.clone(), Arc::clone(&began), Arc::clone(&self.state));
        let (runtime, span, asked) = (Handle::current(), tracing::Span::current(), Instant::now());
        let on_worker = move || {
            let (_span, working) = (span.enter(), Working::begin(&state, slot));
            beginning.get_or_init(|| (Instant::now(), Thread::current()));
            tracing::debug!("a worker started");
            let worker = WorkContext { cancel, batch_start: state.batch_start_after(asked) };
            let result = runtime.block_on(async {
                tokio::select! {
                    biased;
                    () = answer.closed() => None,
                    result = work(&worker) => Some(result),
                }
            });
            drop(working);
            if result.is_none_or(|result| answer.send(result).is_err()) {
                tracing::info!("the work was cancelled");
            }
        };
        self.state.waiting.fetch_add(1, Ordering::Relaxed);
        self.threads.as_ref().map(|threads| threads.spawn_blocking(on_worker));

        // The wait for a worker does not count towards the deadline.
        let mut pause = LONG_WORK;
        loop {
            if let Ok(result) = tokio::time::timeout(pause.min(self.deadline), &mut answered).await {
                return result.unwrap_or_else(|_| Err(Failure::internal("the work panicked")));
            }
            let Some((began, thread)) = began.get() else { continue };
            let Some(left) = self.deadline.checked_sub(began.elapsed()) else { break };
            if began.elapsed() >= LONG_WORK {
                thread.lower_priority();
                pause = left;
            }
        }
        let detail = format!("the work was stopped at the server's deadline of {:?}", self.deadline);
        Err(Failure::new(ProblemKind::Unavailable, "deadline_exceeded", detail))
    }
}

impl Drop for WorkerPool {
    /// Cancelled work may not have noticed yet, and has nothing left to save.
    fn drop(&mut self) {
        if let Some(threads) = self.threads.take() {
            threads.shutdown_background();
        }
    }
}

impl State {
    fn batch_start_after(&self, asked: Instant) -> Instant {
        let mut batch_start = self.batch_start.lock().unwrap_or_else(PoisonError::into_inner);
        if *batch_start <= asked {
            *batch_start = Instant::now();
        }
        *batch_start
    }
}

/// Keeps the counts right even if the work panics.
struct Working<'a> {
    state: &'a State,
    _slot: Option<QueueSlot>,
}

impl<'a> Working<'a> {
    fn begin(state: &'a State, slot: Option<QueueSlot>) -> Self {
        state.waiting.fetch_sub(1, Ordering::Relaxed);
        state.working.fetch_add(1, Ordering::Relaxed);
        Self { state, _slot: slot }
    }
}

impl Drop for Working<'_> {
    fn drop(&mut self) {
        self.state.working.fetch_sub(1, Ordering::Relaxed);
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
    use std::future::pending;
    use std::thread::sleep;

    use super::*;

    const LONG: Duration = Duration::from_secs(600);
    const SHORT: Duration = Duration::from_millis(20);

    async fn computing_until_cancelled(worker: &WorkContext) -> Result<(), Failure> {
        loop {
            worker.cancel.check()?;
            sleep(Duration::from_millis(1));
        }
    }

    fn code<T>(result: Result<T, Failure>) -> Option<String> {
        result.err().map(|failure| failure.0.code)
    }

    #[tokio::test]
    async fn a_panic_fails_its_own_work_and_frees_the_worker() {
        let pool = WorkerPool::new(1, 0, LONG).unwrap();
        assert_eq!(code::<()>(pool.run(pool.admit().ok(), async |_| panic!("a bug")).await).unwrap(), "internal_error");
        assert_eq!(pool.run(Some(pool.admit().unwrap()), async |_| Ok(7)).await.unwrap(), 7);
        assert_eq!((pool.waiting(), pool.working()), (0, 0));
    }

    #[tokio::test]
    async fn work_stops_when_nobody_waits_for_it_whether_it_computes_or_waits() {
        let pool = WorkerPool::new(1, 0, LONG).unwrap();
        assert!(tokio::time::timeout(SHORT, pool.run(None, computing_until_cancelled)).await.is_err());
        assert!(tokio::time::timeout(SHORT, pool.run::<()>(None, async |_| pending().await)).await.is_err());
        assert_eq!(pool.run(None, async |_| Ok(7)).await.unwrap(), 7);
    }

    #[tokio::test]
    async fn work_stops_at_the_deadline() {
        let pool = WorkerPool::new(1, 0, SHORT).unwrap();
        // The second gets the only worker just if the first has stopped.
        let both = tokio::join!(pool.run(None, computing_until_cancelled), pool.run(None, computing_until_cancelled));
        assert_eq!([code(both.0).unwrap(), code(both.1).unwrap()], ["deadline_exceeded"; 2]);
    }

    #[tokio::test]
    async fn a_batch_never_began_before_its_work_was_asked_for() {
        let pool = WorkerPool::new(1, 0, LONG).unwrap();
        for _ in 0..3 {
            let asked = Instant::now();
            assert!(pool.run(None, async |worker| Ok(worker.batch_start)).await.unwrap() >= asked);
        }
    }
}
