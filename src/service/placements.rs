//! Placements. They keep no state.

use std::sync::Arc;

use bytes::Bytes;

use super::{Failure, Service};
use crate::api::json;
use crate::api::placement::PlacementRequest;

impl Service {
    pub async fn place(self: &Arc<Self>, body: Bytes) -> Result<String, Failure> {
        self.compute(async move |_, cancel| {
            let request: PlacementRequest = json::read(&body)?;
            Ok(json::write(&request.place(cancel)?))
        })
        .await
    }
}
