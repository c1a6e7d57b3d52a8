//! An application's queries, as observations and as a workflow.

use std::collections::BTreeMap;

use super::application::{Application, Execution};
use super::cluster::LoggedCluster;
use super::scans::{self, Scan, Source};
use crate::api::cluster::{ClusterBody, ClusterChoice, DEFAULT_CLUSTER, SparkConfBody};
use crate::api::json::Map;
use crate::api::observation::{Observation, ObservationsRequest};
use crate::api::table::DeclaredTable;
use crate::api::task::TaskBody;
use crate::api::workflow::WorkflowRequest;
use crate::frontend::{Reference, Statement};
use crate::import::assemble::MAX_EXPLAINED;
use crate::import::assemble::unbound_tasks;
use crate::import::{key, listed, plain_name};
use crate::planner::Context;
use crate::types::finding::{Finding, FindingCode, Severity};
use crate::types::refusal::Refusal;
use crate::types::units::Seconds;
use crate::workflow::Platform;

/// A query that overlapped others for a larger share of its time did not have the cluster to itself.
const MAX_OVERLAP: f64 = 0.2;

pub struct Queries<'a> {
    application: &'a Application,
    cluster: Option<LoggedCluster>,
    /// In the order of their start.
    queries: Vec<Query<'a>>,
}

struct Query<'a> {
    id: String,
    execution: &'a Execution,
    /// The scanned tables that are not stored, or why the plan cannot be read.
    tables: Result<BTreeMap<String, DeclaredTable>, Refusal>,
    /// Whether the rows of every scan are known.
    is_measured: bool,
}

impl<'a> Query<'a> {
    fn new(id: i64, execution: &'a Execution, application: &Application, context: &Context) -> Self {
        let mut is_measured = false;
        let tables = Statement::parse_plan(&execution.plan, context.limits).map(|plan| {
            let is_rdd = |read: &Reference| read.name.as_str().starts_with("rdd(");
            let rdds = plan.reads().iter().filter(|read| is_rdd(read)).count();
            let scanned = plan.reads().iter().filter(|read| !read.name.as_str().starts_with("local("));
            let measured = scanned.filter_map(|read| {
                let is_only_rdd = rdds == 1 && is_rdd(read);
                let source = scans::source(read, is_only_rdd, &execution.scans, &application.metrics, context.catalog);
                let Source::Measured(mut table) = source else { return None };
                // The scans of a query that did not succeed may have stopped half way.
                table.rows = table.rows.filter(|_| execution.end.is_some() && !execution.has_failed);
                Some((read.names().next()?.to_string(), *table))
            });
            let measured: BTreeMap<String, DeclaredTable> = measured.collect();
            is_measured = measured.values().all(|table| table.rows.is_some())
                && (rdds == 1 || !execution.scans.iter().any(Scan::is_nameless));
            measured
        });
        Self { id: format!("query_{id}"), execution, tables, is_measured }
    }
}

impl<'a> Queries<'a> {
    pub fn of(application: &'a Application, context: &Context) -> Result<Self, Refusal> {
        let mut queries = Vec::new();
        for (&id, execution) in application.executions.iter().filter(|(_, execution)| execution.is_query()) {
            context.cancel.check()?;
            queries.push(Query::new(id, execution, application, context));
        }
        queries.sort_by_key(|query| query.execution.start);
        Ok(Self { application, cluster: LoggedCluster::of(application), queries })
    }

    pub fn cluster(&self) -> Option<ClusterBody> {
        self.cluster.as_ref().map(LoggedCluster::body)
    }

    fn name(&self) -> String {
        plain_name(self.application.name.as_deref().filter(|name| !name.trim().is_empty()).unwrap_or("spark"))
    }

    /// A query that ran alone on measured input calibrates the cluster. Any other is only a run of its own task.
    pub fn observations(&self, context: &Context, findings: &mut Vec<Finding>) -> Result<Vec<Observation>, Refusal> {
        let (mut observations, mut latest_end) = (Vec::new(), 0);
        let mut remarks = BTreeMap::<(FindingCode, &str), Vec<&str>>::new();
        for (index, query @ Query { id, execution, .. }) in self.queries.iter().enumerate() {
            let mut remark = |code, text| remarks.entry((code, text)).or_default().push(id);
            let (start, end) = (execution.start, execution.end.unwrap_or_default());
            let next_start = self.queries.get(index + 1).map_or(u64::MAX, |next| next.execution.start);
            let overlap = latest_end.min(end).saturating_sub(start).saturating_add(end.saturating_sub(next_start));
            latest_end = latest_end.max(end);
            if execution.has_failed || end <= start {
                remark(FindingCode::SkippedRuns, if execution.has_failed { "failed" } else { "have not ended" });
                continue;
            }
            let run = Observation {
                key: Some(key("spark", &[self.application.id.as_deref().unwrap_or_default(), id, &start.to_string()])),
                seconds: Seconds((end - start) as f64 / 1000.0),
                ..Observation::default()
            };
            let cause = if overlap as f64 > MAX_OVERLAP * (end - start) as f64 {
                "shared the cluster with others, so their times count only for their own tasks"
            } else if let Some(observation) = self.with_plan(&run, query, context)? {
                observations.push(observation);
                continue;
            } else {
                "read input of unknown size, so their times count only for their own tasks"
            };
            remark(FindingCode::OwnRuns, cause);
            let spark_conf = self.cluster.as_ref().and_then(|it| SparkConfBody::of(&it.executors_of(execution)));
            observations.push(Observation {
                workflow_name: Some(self.name()),
                task: Some(id.clone()),
                spark_conf,
                ..run
            });
        }
        findings.extend(remarks.into_iter().map(|((code, text), ids)| {
            Finding::new(Severity::Info, code, format!("these queries of `{}` {text}: {}", self.name(), listed(&ids)))
        }));
        Ok(observations)
    }

    /// `run` as an observation of the query's plan, if its input is measured and the observations route accepts it.
    fn with_plan(&self, run: &Observation, query: &Query, context: &Context) -> Result<Option<Observation>, Refusal> {
        let (Ok(tables), Some(cluster), true) = (&query.tables, &self.cluster, query.is_measured) else {
            return Ok(None);
        };
        let mut request = ObservationsRequest {
            observations: vec![Observation {
                spark_plan: Some(query.execution.plan.clone()),
                tables: Map(tables.clone()),
                spark_conf: SparkConfBody::of(&cluster.conf_of(query.execution)),
                ..run.clone()
            }],
        };
        let is_accepted = request.each(|observation| observation.to_run(context)?.record(context)).is_ok();
        context.cancel.check().map(|()| request.observations.pop().filter(|_| is_accepted))
    }

    /// The queries one after another, on the log's cluster and with the stored cluster's calibration.
    pub fn workflow(&self, context: &Context, findings: &mut Vec<Finding>) -> Result<Option<WorkflowRequest>, Refusal> {
        if self.queries.is_empty() {
            return Ok(None);
        }
        let task = |(index, query): (usize, &Query)| TaskBody {
            id: query.id.clone(),
            platform: Some(Platform::SPARK.to_owned()),
            after: self.queries[..index].last().map(|before| vec![before.id.clone()]),
            spark_plan: Some(query.execution.plan.clone()),
            spark_conf: SparkConfBody::of(&query.execution.conf),
            ..TaskBody::default()
        };
        let cluster = self.cluster().map(|body| ClusterBody { base: Some(DEFAULT_CLUSTER.to_owned()), ..body });
        let mut workflow = WorkflowRequest {
            name: Some(self.name()),
            cluster: cluster.map(|body| ClusterChoice::Described(Box::new(body))),
            tables: Map(self.largest_tables()),
            tasks: self.queries.iter().enumerate().map(task).collect(),
            ..WorkflowRequest::default()
        };
        let unparsed =
            self.queries.iter().enumerate().filter_map(|(at, it)| Some((at, it.tables.as_ref().err()?.clone())));
        let (mut unread, mut errors): (Vec<_>, _) = (unparsed.collect(), BTreeMap::new());
        loop {
            for (index, error) in unread {
                workflow.tasks[index].spark_plan = None;
                errors.insert(index, error);
            }
            unread = unbound_tasks(&workflow, context)?;
            if unread.is_empty() {
                break;
            }
        }
        findings.extend(errors.into_iter().take(MAX_EXPLAINED).map(|(index, error)| {
            let message = format!("its plan cannot be read, so the task has no estimate: {}", error.message);
            Finding::new(Severity::Warning, FindingCode::UnresolvedSql, message).for_task(&self.queries[index].id)
        }));
        Ok(Some(workflow))
    }

    /// Each table as the query that read the most of it measured it.
    fn largest_tables(&self) -> BTreeMap<String, DeclaredTable> {
        let mut scanned: Vec<_> = self.queries.iter().flat_map(|query| query.tables.iter().flatten()).collect();
        scanned.sort_by_key(|(_, table)| (table.rows.map(|it| it.whole()), table.size_bytes.map(|it| it.whole())));
        // Of two entries with one name, a map keeps the later.
        scanned.into_iter().map(|(name, table)| (name.clone(), table.clone())).collect()
    }
}
