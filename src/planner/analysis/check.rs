//! Everything that can be refused without estimating: SQL and its columns, settings, and resources.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::binding::bind;
use super::footprint;
use super::outputs::{Demand, Inputs, Output, Outputs};
use super::results::whole_table;
use crate::cluster::Cluster;
use crate::frontend::Query;
use crate::planner::problem::{Problem, cluster_for};
use crate::schedule::TaskId;
use crate::stats::Table;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;
use crate::workflow::{Links, Task, Work, Workflow};

pub fn check(problem: &Problem, cluster: &Cluster, cancel: &Cancel) -> Result<(), Refusal> {
    bind_all(problem, cluster, cancel, |id, refusal| Err(problem.workflow.about(id)(refusal)))
}

/// As [`check`], but a task whose SQL does not bind is listed, and passes on no columns.
pub fn unbound(problem: &Problem, cluster: &Cluster, cancel: &Cancel) -> Result<Vec<(TaskId, Refusal)>, Refusal> {
    let mut unbound = Vec::new();
    bind_all(problem, cluster, cancel, |id, refusal| {
        unbound.push((id, refusal));
        Ok(())
    })?;
    Ok(unbound)
}

fn bind_all(
    problem: &Problem,
    cluster: &Cluster,
    cancel: &Cancel,
    mut on_fault: impl FnMut(TaskId, Refusal) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    check_settings(problem, cluster)?;
    let workflow = &problem.workflow;
    let mut outputs = Outputs::new(workflow, workflow.order());
    for &id in workflow.order() {
        let fault = outputs.visit(id, cancel, |id, inputs, demand| {
            let (query, fault) = bind(problem, id, inputs).map_or_else(|fault| (None, Some(fault)), |it| (it, None));
            Ok(Some((fault, (demand > Demand::Nothing).then(|| schema_of(workflow, id, query, inputs)))))
        })?;
        fault.map_or(Ok(()), |fault| on_fault(id, fault))?;
    }
    Ok(())
}

/// Checks all but the SQL, which the analysis binds anyway.
pub fn check_settings(problem: &Problem, cluster: &Cluster) -> Result<(), Refusal> {
    let is_served = problem.scheduling.served();
    let resources = problem.scheduling.resources().iter().map(|resource| resource.id.as_str()).collect();
    problem.workflow.tasks().iter().enumerate().try_for_each(|(id, task)| {
        cluster_for(task, cluster)
            .and_then(|_| check_size(task, problem.workflow.links(id)))
            .and_then(|()| check_resources(task, &resources, &is_served))
            .map_err(problem.workflow.about(id))
    })
}

/// A task's output with only its columns, which is all that binding its readers needs.
fn schema_of(workflow: &Workflow, id: TaskId, query: Option<Query>, inputs: &Inputs) -> Output {
    let task = workflow.task(id);
    let declared = task.output.as_deref().filter(|table| !table.columns.is_empty());
    let columns = declared.map(|table| table.columns.clone()).or_else(|| Some(query.as_ref()?.schema().columns));
    let made = Table { columns: columns.unwrap_or_default(), ..Table::default() };
    let before = workflow.links(id).changes.as_ref().map(|origin| &**inputs.table(origin));
    let (table, _) = whole_table(task, made, before, None);
    let view = query.filter(|_| task.is_plain_view()).map(Arc::new);
    let bytes = footprint::of_table(&table) + footprint::of_view(view.as_deref());
    Output { table: Arc::new(table), view, bytes, ..Output::default() }
}

fn check_size(task: &Task, links: &Links) -> Result<(), Refusal> {
    let Work::Ml(work) = &task.work else { return Ok(()) };
    let missing = if work.rows.is_none() { "rows" } else { "features" };
    let has_size = work.rows.is_some() && work.features.is_some();
    if has_size || task.cost.has_seconds() || !links.inputs.is_empty() || !links.sources.is_empty() {
        return Ok(());
    }
    let message = format!("`{}` reads nothing that could give its `{missing}`; state them, or name its input", task.id);
    Err(Refusal::wrong("missing_field", message).within(missing).within("ml"))
}

fn check_resources(task: &Task, resources: &BTreeSet<&str>, is_served: impl Fn(&str) -> bool) -> Result<(), Refusal> {
    if resources.is_empty() {
        return Ok(());
    }
    if let Some(unknown) = task.cost.seconds_by_resource.keys().find(|id| !resources.contains(id.as_str())) {
        let refusal = Refusal::wrong("unknown_resource", format!("there is no resource `{unknown}`"));
        return Err(refusal
            .suggesting(unknown, resources)
            .within(unknown)
            .within("seconds_by_resource")
            .within("cost"));
    }
    let platforms = task.platforms();
    if platforms.iter().any(|platform| platform.is_none_or(&is_served)) {
        return Ok(());
    }
    let names: Vec<&str> = platforms.into_iter().flatten().collect();
    let message = format!("no resource serves `{}`, on which `{}` runs", names.join("` or `"), task.id);
    Err(Refusal::wrong("unserved_platform", message).within("platform"))
}
