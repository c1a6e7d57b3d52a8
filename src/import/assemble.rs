//! Makes one workflow that the planner accepts, whatever SQL and tables the files have.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::document::{Object, fill_in, merge, without_gaps};
use super::listed;
use super::pipeline::Pipeline;
use crate::api::json;
use crate::api::table::DeclaredTable;
use crate::api::workflow::WorkflowRequest;
use crate::finding::{Finding, FindingCode, Severity};
use crate::logical::WriteMode;
use crate::planner::Context;
use crate::refusal::Refusal;
use crate::stats::TableName;
use crate::units::Rows;

/// Further unresolved tasks are only named.
pub const MOST_EXPLAINED: usize = 100;

/// The pipeline's tasks, then the `given` workflow's tasks. A task whose SQL does not resolve keeps only its edges.
pub fn workflow(
    mut pipeline: Pipeline,
    mut given: Object,
    context: &Context,
    findings: &mut Vec<Finding>,
) -> Result<Json, Refusal> {
    if pipeline.tasks.is_empty() {
        json::from_value::<WorkflowRequest>(given.clone().into())?.check_extent(context.limits)?;
        return Ok(given.into());
    }
    if let Some(database) = given.get("database").and_then(Json::as_str) {
        pipeline.database.get_or_insert_with(|| database.to_owned());
    }
    pipeline.link(context.cancel)?;
    findings.extend(declare_inputs(&pipeline, &mut given, context));
    loop {
        describe_outputs(&mut pipeline, context);
        let tasks: Vec<Json> = pipeline.tasks.iter().map(|task| pipeline.task(task)).collect();
        let mut whole = without_gaps(json!({"database": pipeline.database, "tasks": tasks}));
        merge(&mut whole, given.clone())?;
        if let Some(name) = &pipeline.name {
            whole.entry("name").or_insert_with(|| name.as_str().into());
        }
        let mut unbound = json::from_value::<WorkflowRequest>(whole.clone().into())?.unbound(context)?;
        unbound.retain(|(index, _)| *index < pipeline.tasks.len());
        if unbound.is_empty() {
            findings.extend(unresolved(&pipeline));
            return Ok(whole.into());
        }
        // What they pass on changes with this, so their readers are checked again.
        for (index, refusal) in unbound {
            let task = &mut pipeline.tasks[index];
            task.sql = task.fallback_sql.take();
            task.error = task.sql.is_none().then_some(refusal);
        }
    }
}

/// Declares the tables that the tasks need and nothing else supplies.
fn declare_inputs(pipeline: &Pipeline, given: &mut Object, context: &Context) -> Option<Finding> {
    let database = pipeline.database.as_deref();
    let declared = given.get("tables").and_then(Json::as_object).into_iter().flat_map(Object::keys);
    let declared: BTreeSet<TableName> = declared.flat_map(|name| TableName::parse(name)).collect();
    let is_supplied = |name: &TableName| {
        context.catalog.find(name, database).is_some() || name.meanings(database).any(|it| declared.contains(&it))
    };
    let written = pipeline.tasks.iter().filter(|task| task.sql.is_some()).filter_map(|task| task.destination.as_ref());
    // An INSERT OVERWRITE needs no table, but takes the names of its columns from one.
    let overwritten = written.filter(|it| it.mode.is_some() && described(pipeline, &it.name).is_some());
    let needed = pipeline.inputs().into_iter().chain(overwritten.map(|destination| &destination.name));
    let tables: BTreeMap<String, DeclaredTable> = needed
        .filter(|name| !is_supplied(name))
        .map(|name| (name.qualified(database).to_string(), described(pipeline, name).cloned().unwrap_or_default()))
        .collect();
    fill_in(given, "tables", tables.iter().map(|(name, table)| (name.clone(), json!(table))));

    let inputs: BTreeSet<TableName> = pipeline.inputs().into_iter().map(|name| name.qualified(database)).collect();
    let is_blank = |name: &&str| tables.get(*name).is_some_and(|it| it.rows.is_none() && it.size_bytes.is_none());
    let blank: Vec<&str> = inputs.iter().map(TableName::as_str).filter(is_blank).collect();
    (!blank.is_empty()).then(|| {
        let message = format!("nothing tells the size of {}; the workflow declares that as unknown", listed(&blank));
        let fix = "store the statistics and import again, or give them to `dagcast plan` with --table";
        Finding::new(Severity::Warning, FindingCode::UnknownTables, message).with_fix(fix)
    })
}

/// A table that a task without SQL makes is taken to come out as it is today.
fn describe_outputs(pipeline: &mut Pipeline, context: &Context) {
    for index in 0..pipeline.tasks.len() {
        let task = &pipeline.tasks[index];
        let Some(destination) = task.destination.as_ref().filter(|_| task.sql.is_none()) else { continue };
        let stored = context.catalog.find(&destination.name, pipeline.database.as_deref());
        let today =
            stored.map(|(_, table)| (&*table).into()).or_else(|| described(pipeline, &destination.name).cloned());
        let has_size = today.as_ref().is_some_and(|it| it.rows.is_some() || it.size_bytes.is_some());
        let today = match task.assumed_rows.filter(|_| !has_size) {
            Some(rows) => Some(lookup_table(today.unwrap_or_default(), rows)),
            None => today,
        };
        pipeline.tasks[index].output = match (task.output.clone(), today) {
            // An emptied table keeps its columns, but none of their values.
            (Some(emptied), Some(today)) if emptied.columns.is_none() => {
                let columns = today.columns.map(|columns| columns.iter().map(super::tally::bare).collect());
                Some(DeclaredTable { columns, partitioned_by: today.partitioned_by, ..emptied })
            }
            (None, today) if destination.mode.is_none_or(|mode| mode == WriteMode::Replace) => today,
            (stated, _) => stated,
        };
    }
}

/// A table of which any column may be the key, so that a join with it multiplies no rows.
fn lookup_table(mut table: DeclaredTable, rows: Rows) -> DeclaredTable {
    table.columns.iter_mut().flatten().for_each(|column| column.distinct = column.distinct.or(Some(rows)));
    DeclaredTable { rows: Some(rows), ..table }
}

fn described<'a>(pipeline: &'a Pipeline, name: &TableName) -> Option<&'a DeclaredTable> {
    name.meanings(pipeline.database.as_deref()).find_map(|meaning| pipeline.described.get(&meaning))
}

fn unresolved(pipeline: &Pipeline) -> Vec<Finding> {
    let finding = |message| Finding::new(Severity::Warning, FindingCode::UnresolvedSql, message);
    let mut faults = pipeline.tasks.iter().filter_map(|task| Some((task, task.error.as_ref()?)));
    let explained = faults.by_ref().take(MOST_EXPLAINED).map(|(task, fault)| {
        let within = fault.place.position.map(|at| format!(" (at {at} of its SQL)")).unwrap_or_default();
        let message = format!("{}: {}{within}; the task keeps its edges, but has no cost", task.origin, fault.message);
        finding(message).for_task(&task.id)
    });
    let mut findings: Vec<Finding> = explained.collect();
    let rest: Vec<&str> = faults.map(|(task, _)| task.id.as_str()).collect();
    findings.extend((!rest.is_empty()).then(|| finding(format!("the same goes for {}", listed(&rest)))));
    findings
}
