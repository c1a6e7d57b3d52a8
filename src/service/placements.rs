//! Placements, sizing and simulation. They keep no state.

use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;

use super::{Failure, Service};
use crate::api::json;
use crate::api::placement::PlacementRequest;
use crate::cancel::Cancel;
use crate::limits::Limits;
use crate::refusal::Refusal;

impl Service {
    pub async fn placement<Answer: Serialize + 'static>(
        self: &Arc<Self>,
        body: Bytes,
        answer: fn(&PlacementRequest, Limits, &Cancel) -> Result<Answer, Refusal>,
    ) -> Result<String, Failure> {
        let limits = self.limits.request;
        self.compute(async move |_, job| Ok(json::write(&answer(&json::read(&body)?, limits, &job.cancel)?))).await
    }
}
