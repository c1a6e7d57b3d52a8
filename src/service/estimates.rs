//! Estimates of one query or one ML job.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use chrono::Utc;

use super::{Failure, Service, planning};
use crate::api::estimate::{MlEstimateRequest, SqlEstimateRequest};
use crate::api::json;
use crate::planner::Context;

impl Service {
    pub async fn estimate_sql(self: &Arc<Self>, body: Bytes) -> Result<String, Failure> {
        self.compute(async move |service, worker| {
            let request: SqlEstimateRequest = json::read(&body)?;
            let setting = service.setting(request.cluster.as_ref(), worker).await?;
            let query = request.parse(service.limits.request)?;
            let estimate = |context: &Context| planning::estimate_sql(&query, context);
            let answer =
                service.in_context(&setting, &query.table_names(), Utc::now(), &worker.cancel, estimate).await?;
            Ok(json::write(&answer))
        })
        .await
    }

    pub async fn estimate_ml(self: &Arc<Self>, body: Bytes) -> Result<String, Failure> {
        self.compute(async move |service, worker| {
            let request: MlEstimateRequest = json::read(&body)?;
            let setting = service.setting(request.cluster.as_ref(), worker).await?;
            let estimate = |context: &Context| planning::estimate_ml(&request, context);
            Ok(json::write(
                &service.in_context(&setting, &BTreeSet::new(), Utc::now(), &worker.cancel, estimate).await?,
            ))
        })
        .await
    }
}
