//! An application's queries, as observations and as a workflow.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::application::{Application, Execution};
use super::machines::Machines;
use super::scans::{self, Scan, Source};
use crate::api::cluster::DEFAULT_CLUSTER;
use crate::api::json;
use crate::api::observation::ObservationsRequest;
use crate::api::table::DeclaredTable;
use crate::api::workflow::WorkflowRequest;
use crate::finding::{Finding, FindingCode, Severity};
use crate::frontend::{Reference, Statement};
use crate::import::assemble::MOST_EXPLAINED;
use crate::import::document::without_gaps;
use crate::import::{key, listed, plain_name};
use crate::planner::Context;
use crate::refusal::Refusal;

/// A query that shared more of its time with another did not have the cluster to itself.
const MOST_SHARED: f64 = 0.2;

pub struct Queries<'a> {
    application: &'a Application,
    machines: Option<Machines>,
    /// By their start.
    queries: Vec<Query<'a>>,
}

struct Query<'a> {
    id: String,
    execution: &'a Execution,
    /// Those that it scanned and that are not stored, unless its plan cannot be read.
    tables: Result<BTreeMap<String, DeclaredTable>, Refusal>,
    /// Whether the rows of all that it scanned are known.
    is_measured: bool,
}

impl<'a> Queries<'a> {
    pub fn of(application: &'a Application, context: &Context) -> Result<Self, Refusal> {
        let mut queries = Vec::new();
        for (id, execution) in application.executions.iter().filter(|(_, execution)| execution.is_query()) {
            context.cancel.check()?;
            let mut is_measured = false;
            let tables = Statement::parse_plan(&execution.plan, context.limits).map(|plan| {
                let is_rdd = |read: &Reference| read.name.as_str().starts_with("rdd(");
                let rdds = plan.reads().iter().filter(|read| is_rdd(read)).count();
                let scanned = plan.reads().iter().filter(|read| !read.name.as_str().starts_with("local("));
                let measured = scanned.filter_map(|read| {
                    let is_only_rdd = rdds == 1 && is_rdd(read);
                    match scans::source(read, is_only_rdd, &execution.scans, &application.metrics, context.catalog) {
                        Source::Stored => None,
                        Source::Measured(mut table) => {
                            // Its scans may have stopped half way.
                            table.rows = table.rows.filter(|_| execution.end.is_some() && !execution.has_failed);
                            Some((read.names().next()?.to_string(), *table))
                        }
                    }
                });
                let measured: BTreeMap<String, DeclaredTable> = measured.collect();
                is_measured = measured.values().all(|table| table.rows.is_some())
                    && (rdds == 1 || !execution.scans.iter().any(Scan::is_nameless));
                measured
            });
            queries.push(Query { id: format!("query_{id}"), execution, tables, is_measured });
        }
        queries.sort_by_key(|query| query.execution.start);
        Ok(Self { application, machines: Machines::of(application), queries })
    }

    pub fn cluster(&self) -> Option<Json> {
        self.machines.as_ref().map(Machines::cluster)
    }

    fn name(&self) -> String {
        plain_name(self.application.name.as_deref().filter(|name| !name.trim().is_empty()).unwrap_or("spark"))
    }

    /// A query teaches the cluster's costs if its work is known. Else it tells only of its own next run.
    pub fn observations(&self, context: &Context, findings: &mut Vec<Finding>) -> Result<Vec<Json>, Refusal> {
        let (mut observations, mut latest_end) = (Vec::new(), 0);
        let mut remarks = BTreeMap::<(FindingCode, &str), Vec<&str>>::new();
        for (index, Query { id, execution, tables, is_measured }) in self.queries.iter().enumerate() {
            let mut remark = |code, text| remarks.entry((code, text)).or_default().push(id);
            let (start, end) = (execution.start, execution.end.unwrap_or_default());
            let next_start = self.queries.get(index + 1).map_or(u64::MAX, |next| next.execution.start);
            let shared = latest_end.min(end).saturating_sub(start).saturating_add(end.saturating_sub(next_start));
            latest_end = latest_end.max(end);
            if execution.has_failed || end <= start {
                remark(
                    FindingCode::SkippedRuns,
                    if execution.has_failed { "failed" } else { "have no end in the log" },
                );
                continue;
            }
            let key = key("spark", &[self.application.id.as_deref().unwrap_or_default(), id, &start.to_string()]);
            let seconds = (end - start) as f64 / 1000.0;
            let tables = tables.as_ref().ok().filter(|_| *is_measured);
            let of_plan = tables.zip(self.machines.as_ref()).map(|(tables, machines)| {
                let (plan, conf) = (&execution.plan, machines.conf_of(execution));
                json!({"key": key, "seconds": seconds, "spark_plan": plan, "tables": tables, "spark_conf": conf})
            });
            let cause = match of_plan {
                _ if shared as f64 > MOST_SHARED * (end - start) as f64 => {
                    "shared the cluster with others, so their times count only for their own tasks"
                }
                Some(observation) if is_accepted(&observation, context)? => {
                    observations.push(without_gaps(observation).into());
                    continue;
                }
                _ => "read input of unknown size, so their times count only for their own tasks",
            };
            remark(FindingCode::OwnRuns, cause);
            let conf = self.machines.as_ref().map(|machines| machines.executors_of(execution));
            let observation =
                json!({"key": key, "seconds": seconds, "workflow_name": self.name(), "task": id, "spark_conf": conf});
            observations.push(without_gaps(observation).into());
        }
        findings.extend(remarks.into_iter().map(|((code, text), ids)| {
            Finding::new(Severity::Info, code, format!("these queries of `{}` {text}: {}", self.name(), listed(&ids)))
        }));
        Ok(observations)
    }

    /// The queries one after another, over the most that any of them read of each table.
    pub fn workflow(&self, context: &Context, findings: &mut Vec<Finding>) -> Result<Option<Json>, Refusal> {
        let mut tables = BTreeMap::<&String, &DeclaredTable>::new();
        for (name, table) in self.queries.iter().flat_map(|query| query.tables.iter().flatten()) {
            let extent =
                |table: &DeclaredTable| (table.rows.map(|it| it.whole()), table.size_bytes.map(|it| it.whole()));
            tables
                .entry(name)
                .and_modify(|most| *most = std::cmp::max_by_key(*most, table, |it| extent(it)))
                .or_insert(table);
        }
        // On the log's machines, with what the stored cluster has learned.
        let cluster = self.cluster().map(|mut cluster| {
            cluster["base"] = DEFAULT_CLUSTER.into();
            cluster
        });
        let mut faults: Vec<Option<Refusal>> =
            self.queries.iter().map(|it| it.tables.as_ref().err().cloned()).collect();
        while !self.queries.is_empty() {
            let task = |(index, Query { id, execution, .. }): (usize, &Query)| {
                let after: Vec<&String> = self.queries[..index].last().map(|before| &before.id).into_iter().collect();
                let plan = faults[index].is_none().then_some(&execution.plan);
                let task = json!({"id": id, "platform": "spark", "after": after, "spark_plan": plan, "spark_conf": execution.conf});
                Json::from(without_gaps(task))
            };
            let tasks: Vec<Json> = self.queries.iter().enumerate().map(task).collect();
            let workflow = json!({"name": self.name(), "cluster": cluster, "tables": tables, "tasks": tasks});
            let workflow = Json::from(without_gaps(workflow));
            let unbound = json::from_value::<WorkflowRequest>(workflow.clone())?.unbound(context)?;
            if unbound.is_empty() {
                let unread =
                    self.queries.iter().zip(&faults).filter_map(|(query, fault)| Some((query, fault.as_ref()?)));
                findings.extend(unread.take(MOST_EXPLAINED).map(|(query, fault)| {
                    let message = format!("its plan cannot be read, so the task has no estimate: {}", fault.message);
                    Finding::new(Severity::Warning, FindingCode::UnresolvedSql, message).for_task(&query.id)
                }));
                return Ok(Some(workflow));
            }
            unbound.into_iter().for_each(|(index, refusal)| faults[index] = Some(refusal));
        }
        Ok(None)
    }
}

fn is_accepted(observation: &Json, context: &Context) -> Result<bool, Refusal> {
    let request: ObservationsRequest = json::from_value(json!({"observations": [observation]}))?;
    let is_accepted = request.records(&[], context).is_ok();
    context.cancel.check().map(|()| is_accepted)
}
