//! Everything that can be refused without estimating: SQL and its columns, settings, and resources.

use std::collections::BTreeSet;

use super::flow::{Flow, cluster_for};
use super::{Context, Problem};
use crate::cancel::Cancel;
use crate::frontend::Query;
use crate::refusal::Refusal;
use crate::schedule::TaskId;
use crate::stats::Table;
use crate::workflow::{Links, Task, Work};

pub fn check(problem: &Problem, context: &Context) -> Result<(), Refusal> {
    bind_all(problem, context, |id, refusal| Err(problem.workflow.about(id)(refusal)))
}

/// As [`check`], but a task whose SQL does not bind is listed, and passes on no columns.
pub fn unbound(problem: &Problem, context: &Context) -> Result<Vec<(TaskId, Refusal)>, Refusal> {
    let mut unbound = Vec::new();
    bind_all(problem, context, |id, refusal| {
        unbound.push((id, refusal));
        Ok(())
    })?;
    Ok(unbound)
}

fn bind_all(
    problem: &Problem,
    context: &Context,
    mut on_fault: impl FnMut(TaskId, Refusal) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    check_settings(problem, context)?;
    let (workflow, mut flow) = (&problem.workflow, Flow::new(problem));
    for &id in workflow.order() {
        context.cancel.check()?;
        let query = flow.bind(id).or_else(|refusal| on_fault(id, refusal).map(|()| None))?;
        pass_on_columns(&mut flow, id, workflow.task(id), query, context.cancel).map_err(workflow.about(id))?;
    }
    Ok(())
}

/// All but the SQL, which planning binds anyway.
pub fn check_settings(problem: &Problem, context: &Context) -> Result<(), Refusal> {
    let is_served = problem.scheduling.served();
    let resources = problem.scheduling.resources().iter().map(|resource| resource.id.as_str()).collect();
    problem.workflow.tasks().iter().enumerate().try_for_each(|(id, task)| {
        cluster_for(task, context.cluster)
            .and_then(|_| check_size(task, problem.workflow.links(id)))
            .and_then(|()| check_resources(task, &resources, &is_served))
            .map_err(problem.workflow.about(id))
    })
}

fn pass_on_columns(
    flow: &mut Flow,
    id: TaskId,
    task: &Task,
    query: Option<Query>,
    cancel: &Cancel,
) -> Result<(), Refusal> {
    let declared = task.output.as_deref().filter(|table| !table.columns.is_empty());
    let columns = declared.map(|table| table.columns.clone()).or_else(|| Some(query.as_ref()?.schema().columns));
    flow.finish(id, Table { columns: columns.unwrap_or_default(), ..Table::default() }, query, cancel)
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
