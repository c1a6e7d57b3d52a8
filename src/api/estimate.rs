//! Estimates of one query or one ML job.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

use super::check::{conflict, each, inside, invalid, missing};
use super::cluster::ClusterChoice;
use super::json::{Count, Map};
use super::scope::{self, Moment, checked_database};
use super::table::DeclaredTable;
use crate::advice::Report;
use crate::cluster::Cluster;
use crate::engine::Model;
use crate::engine::ml::{self, MlEstimate, Param, Phase, PlatformEstimate};
use crate::engine::risk::Collect;
use crate::engine::spark::{Evidence, Explanation, JoinStrategy, Metrics, Operator};
use crate::frontend::{Reference, Statement};
use crate::planner::{Context, SingleQuery, SqlEstimate};
use crate::stats::{Table, TableName};
use crate::types::finding::{Finding, Verdict};
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;
use crate::types::units::{Bytes, Rows, Seconds, TimeRange};
use crate::workflow::{Delivery, MlWork};

const MAX_VIEWS: usize = 64;

/// One statement of Spark SQL or one DataFrame, and where it would run.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "sql": "SELECT status, count(*) FROM orders WHERE total > :least GROUP BY status",
    "parameters": {"least": 100},
    "tables": {"orders": {"rows": 15000000, "size_bytes": "600m", "columns": [
        {"name": "status", "type": "string", "distinct": 3},
        {"name": "total", "type": "double", "min": 0, "max": 500}
    ]}}
})))]
pub struct SqlEstimateRequest {
    pub sql: Option<String>,
    /// In place of `sql`: what a DataFrame's `explain` prints, in any mode.
    pub spark_plan: Option<String>,
    /// The table that the result replaces, if the query does not write one itself.
    pub writes: Option<String>,
    /// With `writes`: the columns by which the written files are partitioned.
    pub partitioned_by: Option<Vec<String>>,
    /// The DataFrames that `sql` reads by name, as a `MERGE` reads a temporary view.
    pub views: Option<Vec<ViewBody>>,
    /// Where a table's name is looked up first.
    pub database: Option<String>,
    pub cluster: Option<ClusterChoice>,
    /// Tables for this request only. They hide stored ones.
    #[serde(default)]
    #[schema(value_type = Option<BTreeMap<String, DeclaredTable>>)]
    pub tables: Map<DeclaredTable>,
    /// Values for `:name` and `${name}`.
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    pub parameters: Map<Json>,
    /// Fixes `current_date()` and `current_timestamp()`.
    pub as_of: Option<Moment>,
    pub model: Option<Model>,
    /// Set if the result goes to the driver.
    pub collect: Option<Collect>,
}

/// A DataFrame under a name.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = View)]
pub struct ViewBody {
    pub name: String,
    /// What its `explain` prints. It reads only tables, as a plan spells out its views.
    pub spark_plan: String,
}

/// The rows and time of a query.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = SqlEstimate)]
pub struct SqlEstimateAnswer {
    pub rows: Rows,
    /// The rows times the plain sum of their columns' widths.
    pub output_bytes: Bytes,
    #[serde(flatten)]
    pub time: Time,
    pub evidence: Evidence,
    /// The most that the executors hold at once, summed over them.
    pub memory_bytes: Bytes,
    pub metrics: Metrics,
    /// One for each join, as Spark would first plan it.
    pub join_strategies: Vec<JoinStrategy>,
    /// The tables whose statistics were used.
    pub tables: Vec<String>,
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    pub plan: Operator,
}

/// A predicted time. Four runs in five are expected to end between `seconds_low` and `seconds_high`.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Time {
    pub seconds: Seconds,
    pub seconds_low: Seconds,
    pub seconds_high: Seconds,
}

/// Training or applying a model.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Ml)]
pub struct MlBody {
    /// `logistic_regression`, `linear_regression`, `decision_tree`, `random_forest`, `gradient_boosting`,
    /// `naive_bayes` or `kmeans`. Any other name is accepted, and learned from its runs.
    pub algorithm: String,
    /// A workflow's task may leave this to its input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Rows>,
    /// A workflow's task may leave this to its input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub features: Option<Count>,
    /// Default `fit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// `max_iter`, `trees`, `max_depth` and `k`. Any other name is accepted, and its effect is learned from runs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Option<Object>)]
    pub params: Map<Json>,
}

/// One ML job, and where it would run.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "ml": {"algorithm": "random_forest", "rows": 2000000, "features": 40, "params": {"trees": 50, "max_depth": 8}}
})))]
pub struct MlEstimateRequest {
    pub ml: MlBody,
    pub cluster: Option<ClusterChoice>,
}

/// The time and memory of an ML job on both platforms.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = MlEstimate)]
pub struct MlEstimateAnswer {
    /// The faster one that fits.
    pub platform: ml::Platform,
    pub platforms: MlPlatforms,
    /// On `platform`.
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    /// Where the time goes on each platform: the seconds of each term of the formula, before anything is learned.
    /// The terms' names may change.
    pub terms: MlTerms,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct MlTerms {
    pub python: BTreeMap<&'static str, f64>,
    pub spark: BTreeMap<&'static str, f64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct MlPlatforms {
    pub python: MlOnPlatform,
    pub spark: MlOnPlatform,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct MlOnPlatform {
    #[serde(flatten)]
    pub time: Time,
    /// With the data: in the one Python process, or summed over Spark's executors.
    pub memory_bytes: Bytes,
    /// On this platform.
    pub verdict: Verdict,
    pub evidence: Evidence,
}

/// A request whose query is parsed, and whose table names are not yet resolved.
pub struct ParsedQuery<'a> {
    pub request: &'a SqlEstimateRequest,
    database: Option<&'a str>,
    statement: Statement,
    views: Vec<(TableName, Statement)>,
}

impl SqlEstimateRequest {
    pub fn parse(&self, limits: Limits) -> Result<ParsedQuery<'_>, Refusal> {
        scope::check_widths(&self.tables, limits)?;
        let statement = match (&self.sql, &self.spark_plan) {
            (Some(sql), None) => Statement::parse(sql, &scope::parameters(&self.parameters)?, limits),
            (None, Some(plan)) => Statement::parse_plan(plan, limits),
            (Some(_), Some(_)) => return Err(conflict("spark_plan", "give `sql` or `spark_plan`, not both")),
            (None, None) => {
                Err(Refusal::wrong("missing_field", "the field `sql` is missing, or `spark_plan` in its place"))
            }
        };
        let statement = statement.map_err(|refusal| refusal.within(self.query_field()))?;
        let views = self.views.as_deref().unwrap_or_default();
        if views.len() > MAX_VIEWS {
            return Err(invalid("views", format!("a query has at most {MAX_VIEWS} views")));
        }
        limits
            .check_plan_bytes(views.iter().map(|view| view.spark_plan.len()).sum())
            .map_err(|no| no.within("views"))?;
        let view = |view: &ViewBody| {
            let name = TableName::parse(&view.name).map_err(|no| no.within("name"))?;
            Ok((name, Statement::parse_plan(&view.spark_plan, limits).map_err(|no| no.within("spark_plan"))?))
        };
        let views = inside("views", each(views, view))?;
        Ok(ParsedQuery { request: self, database: checked_database(&self.database)?, statement, views })
    }

    /// The field that holds the query.
    pub fn query_field(&self) -> &'static str {
        if self.spark_plan.is_some() { "spark_plan" } else { "sql" }
    }
}

impl ParsedQuery<'_> {
    /// Every stored table that the request may mean.
    pub fn table_names(&self) -> BTreeSet<TableName> {
        let Self { statement, database, views, .. } = self;
        let target = statement.target().cloned().map(Delivery::from);
        let reads = views.iter().map(|(_, view)| view).chain([statement]).flat_map(Statement::reads);
        let names = reads.flat_map(Reference::names).chain(target.iter().flat_map(Delivery::name));
        names.flat_map(|name| name.meanings(*database)).collect()
    }

    pub fn to_query(&self, context: &Context) -> Result<SingleQuery, Refusal> {
        let Self { request, statement, .. } = self;
        let scope = scope::scope(context.catalog, &request.database, &request.tables)?;
        let as_of = Moment::or(request.as_of, context.now);
        let view = |(name, plan): &(TableName, Statement)| {
            let view =
                SingleQuery::bind(plan, &BTreeMap::new(), &scope, as_of).map_err(|no| no.within("spark_plan"))?;
            Ok((name.clone(), view.into_view()))
        };
        let views = inside("views", each(&self.views, view))?.into_iter().collect();
        let query =
            SingleQuery::bind(statement, &views, &scope, as_of).map_err(|no| no.within(request.query_field()))?;
        let partitioned_by = request.partitioned_by.clone().unwrap_or_default();
        match (&request.writes, statement.target()) {
            (Some(_), Some(_)) => Err(conflict("writes", "the query names its own target, so leave `writes` out")),
            (Some(name), None) => {
                let written = Table { partitioned_by, ..query.schema() };
                written.check_partitions()?;
                Ok(query.replacing(TableName::parse(name).map_err(|no| no.within("writes"))?, written.partitioned_by))
            }
            (None, _) if !partitioned_by.is_empty() => {
                Err(conflict("partitioned_by", "`partitioned_by` goes with `writes`"))
            }
            (None, _) => Ok(query),
        }
    }
}

impl From<SqlEstimate> for SqlEstimateAnswer {
    fn from(estimate: SqlEstimate) -> Self {
        let SqlEstimate { result, cost, explanation: Explanation { join_strategies, plan }, tables } = estimate;
        let Report { verdict, findings } = cost.risks.into_iter().map(|risk| risk.finding).collect();
        Self {
            rows: result.rows,
            output_bytes: result.bytes,
            time: cost.time.into(),
            evidence: cost.evidence,
            memory_bytes: cost.memory,
            metrics: cost.metrics,
            join_strategies,
            tables: tables.iter().map(TableName::to_string).collect(),
            verdict,
            findings,
            plan,
        }
    }
}

impl MlEstimateAnswer {
    pub fn new(estimate: &MlEstimate, job: &ml::Workload, cluster: &Cluster) -> Self {
        let Report { verdict, findings } = estimate.findings().collect();
        let [python, spark] = ml::Platform::BOTH.map(|platform| ml::terms(job, platform, cluster).collect());
        let terms = MlTerms { python, spark };
        Self { platform: estimate.better(), platforms: estimate.into(), verdict, findings, terms }
    }
}

impl MlBody {
    pub(super) fn to_work(&self) -> Result<MlWork, Refusal> {
        let features = self.features.map(|Count(features)| features);
        for (field, size) in [("rows", self.rows.map(|rows| rows.0)), ("features", features.map(f64::from))] {
            if size.is_some_and(|size| size < 1.0) {
                return Err(invalid(field, format!("`{field}` must be at least 1")));
            }
        }
        let param = |(name, value): (&String, &Json)| {
            let value = match value {
                Json::Null => return None,
                Json::Number(number) => Param::Number(number.as_f64()?),
                Json::String(text) => Param::Text(text.clone()),
                other => Param::Text(other.to_string()),
            };
            Some((name.clone(), value))
        };
        let params = self.params.iter().filter_map(param).collect();
        let method = ml::Method::new(&self.algorithm, self.phase.unwrap_or_default(), params)?;
        Ok(MlWork { method, rows: self.rows, features })
    }

    /// Outside a workflow there is no input to take a size from.
    pub fn to_job(&self) -> Result<ml::Workload, Refusal> {
        let MlWork { method, rows, features } = self.to_work()?;
        let absent = |field| missing(field, format!("the field `{field}` is missing"));
        let rows = rows.ok_or_else(|| absent("rows"))?;
        Ok(ml::Workload { method, rows, features: features.ok_or_else(|| absent("features"))? })
    }
}

impl From<TimeRange> for Time {
    fn from(TimeRange { low, expected, high }: TimeRange) -> Self {
        Self { seconds: expected, seconds_low: low, seconds_high: high }
    }
}

impl From<&MlEstimate> for MlPlatforms {
    fn from(estimate: &MlEstimate) -> Self {
        let on = |it: &PlatformEstimate| MlOnPlatform {
            time: it.time.into(),
            memory_bytes: it.memory,
            verdict: it.findings.iter().cloned().collect::<Report>().verdict,
            evidence: it.evidence,
        };
        Self { python: on(&estimate.python), spark: on(&estimate.spark) }
    }
}
