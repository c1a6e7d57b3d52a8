//! Estimates one query or one ML job.

use crate::api::estimate::{MlEstimateAnswer, MlEstimateRequest, ParsedQuery, SqlEstimateAnswer};
use crate::engine::ml;
use crate::planner::Context;
use crate::types::refusal::Refusal;

pub fn estimate_sql(query: &ParsedQuery, context: &Context) -> Result<SqlEstimateAnswer, Refusal> {
    let request = query.request;
    let estimate = query.to_query(context)?.estimate(request.model.unwrap_or_default(), request.collect, context);
    Ok(estimate.map_err(|refusal| refusal.within(request.query_field()))?.into())
}

pub fn estimate_ml(request: &MlEstimateRequest, context: &Context) -> Result<MlEstimateAnswer, Refusal> {
    let job = request.ml.to_job().map_err(|refusal| refusal.within("ml"))?;
    Ok(MlEstimateAnswer::new(&ml::estimate(&job, context.cluster, &*context.feedback.ml), &job, context.cluster))
}
