//! How slowly a client may send a body.

use std::time::{Duration, Instant};

use axum::http::StatusCode;

use crate::service::Failure;

/// Or a client could hold its place for ever, with a byte now and then.
const LEAST_BYTES_PER_S: f64 = 8192.0;

/// Waiting for the client uses up patience, and each byte that comes earns some back.
pub struct Pace {
    patience: Duration,
    left: Duration,
}

impl Pace {
    pub fn new(patience: Duration) -> Self {
        Self { patience, left: patience }
    }

    pub async fn wait<T>(&mut self, next: impl Future<Output = T>) -> Result<T, Failure> {
        let began = Instant::now();
        let next = tokio::time::timeout(self.left, next).await;
        self.left = self.left.saturating_sub(began.elapsed());
        next.map_err(|_| {
            let detail =
                format!("the body stopped, or fell {:?} behind {LEAST_BYTES_PER_S} bytes a second", self.patience);
            Failure::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", detail)
        })
    }

    pub fn received(&mut self, bytes: usize) {
        self.left = self.patience.min(self.left + Duration::from_secs_f64(bytes as f64 / LEAST_BYTES_PER_S));
    }
}
