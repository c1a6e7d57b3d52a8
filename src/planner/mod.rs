//! A workflow, a catalog, a cluster and its history in; a plan and findings out.
//!
//! Statistics flow down the graph and give each task a cost (`costing`). The costs become a graph of plain numbers, on
//! which `auto` tasks get their platform (`platforms`) and a scheduler gives the order (`arrangement`).

mod arrangement;
mod check;
mod costing;
mod findings;
mod flow;
mod history;
mod memory;
mod modelling;
mod platforms;
mod query;
mod recomputation;
mod results;
mod run;
mod scheduling;
mod task_runs;

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

pub use arrangement::{Arrangement, Layout};
pub use check::{check, unbound};
pub use costing::TaskCost;
pub use findings::Report;
pub use history::{History, Record};
pub use modelling::Detail;
pub use platforms::{Placement, Platforms};
pub use query::SingleQuery;
pub use run::{Measured, Run, RunStatus, RunTask, RunWorkflow};
pub use scheduling::{Orderer, Resource, Scheduling};
pub use task_runs::{Scale, TaskRecord};

use self::arrangement::Arranger;
use self::costing::Costing;
use self::findings::Findings;
use self::memory::Ledger;
use crate::cancel::Cancel;
use crate::cluster::Cluster;
use crate::cost::Model;
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::stats::{Catalog, TableName};
use crate::workflow::{Origin, Workflow};

/// Everything outside the request that an answer depends on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub catalog: &'a Catalog,
    pub cluster: &'a Cluster,
    pub history: &'a History,
    pub now: DateTime<Utc>,
    pub limits: Limits,
    pub cancel: &'a Cancel,
}

/// A workflow, and how it is to be planned.
pub struct Problem {
    /// The name and the database under which the tasks' earlier runs are kept.
    pub name: Option<String>,
    pub database: Option<String>,
    pub workflow: Workflow,
    pub as_of: DateTime<Utc>,
    pub model: Model,
    pub scheduling: Scheduling,
}

pub struct Plan<'a> {
    pub report: Report,
    /// The stored tables whose statistics were used.
    pub tables: BTreeSet<TableName>,
    /// By task.
    pub costs: Vec<TaskCost<'a>>,
    pub platforms: Platforms<'a>,
    pub arrangement: Arrangement,
}

pub fn plan<'a>(problem: &'a Problem, context: &Context) -> Result<Plan<'a>, Refusal> {
    check::check_settings(problem, context)?;
    let has_run = problem.name.as_ref().is_some_and(|name| context.history.tasks.needs_scales(name));
    let scales = if has_run { scales(problem, context)? } else { Vec::new() };
    let mut costs = Costing::new(problem, context, problem.model, &scales).run()?;

    let (platforms, graph) = Platforms::choose(problem, &costs, context)?;
    let mut findings = Findings::new(&problem.workflow);
    let arranger = Arranger { problem, costs: &costs, platforms: &platforms, graph: &graph, context };
    let arrangement = arranger.arrange(&mut findings)?;
    let (workflow, cluster, steps) = (&problem.workflow, context.cluster, arrangement.layout.steps());
    let is_sequential = matches!(arrangement.layout, Layout::Sequential(..));
    Ledger { workflow, costs: &mut costs, platforms: &platforms, cluster, is_sequential }
        .check(steps, &mut findings)?;
    recomputation::check(workflow, &costs, &platforms, steps, cluster, &mut findings);
    findings.add_costs(&mut costs, &platforms);
    Ok(Plan { report: findings.close(), tables: stored_tables(&problem.workflow), costs, platforms, arrangement })
}

/// How large each task is today. Nothing learned goes into this, so that the scales of two days compare.
pub fn scales(problem: &Problem, context: &Context) -> Result<Vec<Scale>, Refusal> {
    let untaught = Context { history: &History::default(), ..*context };
    Ok(Costing::new(problem, &untaught, Model::default(), &[]).run()?.iter().map(TaskCost::scale).collect())
}

fn stored_tables(workflow: &Workflow) -> BTreeSet<TableName> {
    let links = (0..workflow.tasks().len()).map(|id| workflow.links(id));
    let origins = links.flat_map(|links| links.sources.values().chain(&links.changes));
    let stored = |origin: &Origin| match origin {
        Origin::Stored(stored) => Some(stored.name.clone()),
        Origin::Task(_) => None,
    };
    origins.filter_map(stored).collect()
}
