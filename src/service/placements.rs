//! Placing, sizing and simulating Storm topologies. None of these keeps any state.

use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;

use super::{Failure, Service};
use crate::api::json;
use crate::api::placement::answer::PlacementAnswer;
use crate::api::placement::scale::ScaleAnswer;
use crate::api::placement::simulate::SimulationAnswer;
use crate::api::placement::{PlacementRequest, Route};
use crate::storm::{self, Current, Deployment, Judge, Report, ScaleReport};
use crate::types::cancel::Cancel;
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;

impl Service {
    pub async fn place_topologies(self: &Arc<Self>, body: Bytes) -> Result<String, Failure> {
        self.placement(body, place).await
    }

    pub async fn scale_topologies(self: &Arc<Self>, body: Bytes) -> Result<String, Failure> {
        self.placement(body, scale).await
    }

    pub async fn simulate_topologies(self: &Arc<Self>, body: Bytes) -> Result<String, Failure> {
        self.placement(body, simulate).await
    }

    /// Parsing and writing run on the pool too, because requests and answers can be large.
    async fn placement<Answer: Serialize + 'static>(
        self: &Arc<Self>,
        body: Bytes,
        answer: fn(&PlacementRequest, Limits, &Cancel) -> Result<Answer, Refusal>,
    ) -> Result<String, Failure> {
        let limits = self.limits.request;
        self.compute(async move |_, job| Ok(json::write(&answer(&json::read(&body)?, limits, &job.cancel)?))).await
    }
}

fn place(request: &PlacementRequest, limits: Limits, cancel: &Cancel) -> Result<PlacementAnswer, Refusal> {
    request.check_route(Route::Place)?;
    let (deployment, current) = measured_deployment(request, limits, cancel)?;
    let judge = Judge::new(&deployment, cancel)?;
    let outcome = storm::place(&judge, &current, &request.to_policy()?)?;
    Ok(PlacementAnswer::new(&deployment, &current, Report::new(&judge, &current, outcome)?))
}

fn scale(request: &PlacementRequest, limits: Limits, cancel: &Cancel) -> Result<ScaleAnswer, Refusal> {
    request.check_route(Route::Scale)?;
    let (deployment, current) = measured_deployment(request, limits, cancel)?;
    let scaling = request.to_scaling(&deployment, limits)?;
    let scaled = storm::scale(&deployment, &current, &request.to_policy()?, &scaling, cancel)?;
    Ok(ScaleAnswer::new(&scaling, ScaleReport::new(&Judge::new(&deployment, cancel)?, &current, scaled)?))
}

fn simulate(request: &PlacementRequest, limits: Limits, cancel: &Cancel) -> Result<SimulationAnswer, Refusal> {
    request.check_route(Route::Simulate)?;
    let (deployment, current) = measured_deployment(request, limits, cancel)?;
    let scenario = request.to_scenario(&deployment, &current)?;
    Ok(SimulationAnswer::new(&deployment, storm::simulate(&deployment, &current.assignment, &scenario, cancel)?))
}

/// The deployment with measured loads in place of declared ones, and the running assignment.
fn measured_deployment(
    request: &PlacementRequest,
    limits: Limits,
    cancel: &Cancel,
) -> Result<(Deployment, Current), Refusal> {
    let (mut deployment, current) = request.to_deployment(limits, cancel)?;
    if let Some(measured) = &request.measured {
        let flows =
            measured.record(&mut deployment, &current.assignment).map_err(|refusal| refusal.within("measured"))?;
        for (t, (topology, flows)) in deployment.topologies.iter_mut().zip(flows).enumerate() {
            cancel.check()?;
            storm::apply_measurements(topology, &flows).map_err(|refusal| refusal.within(t).within("topologies"))?;
        }
    }
    deployment.choose_packing(request.to_objective());
    Ok((deployment, current))
}
