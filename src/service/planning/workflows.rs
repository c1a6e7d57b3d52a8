//! Checks and plans a workflow.

use crate::advice;
use crate::api::plan::PlanAnswer;
use crate::api::workflow::ParsedWorkflow;
use crate::engine::spark::Detail;
use crate::planner::{self, Context, Scheduler};
use crate::types::refusal::Refusal;

/// Refuses all that can be refused without estimating.
pub fn check(workflow: &ParsedWorkflow, context: &Context) -> Result<(), Refusal> {
    planner::check(&workflow.to_problem(context)?, context.cluster, context.cancel)
}

pub fn plan(workflow: &ParsedWorkflow, context: &Context) -> Result<PlanAnswer, Refusal> {
    let problem = workflow.to_problem(context)?;
    let analyzed = planner::analyze(&problem, context.feedback, context.cache, context.cancel)?;
    let costs = analyzed.cost(context.cluster, context.feedback, Detail::Operators)?;
    drop(analyzed);
    let schedule = Scheduler::default().schedule(&costs, context.cancel)?;
    let report = advice::review(&costs, &schedule)?;
    Ok(PlanAnswer::new(costs, &schedule, report, workflow.request))
}
