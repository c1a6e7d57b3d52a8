//! `dagcast plan`: plans a workflow from files, without a server.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use chrono::Utc;
use clap::Args;

use super::baseline::Baseline;
use super::files::{self, document};
use super::limits::RequestLimitFlags;
use super::{Error, about, assignment, on_deep_stack, print, report, tables};
use crate::api::cluster::{ClusterBody, ClusterChoice, DEFAULT_CLUSTER};
use crate::api::import::{ImportFormat, ImportParameters};
use crate::api::json;
use crate::api::observation::{Observation, ObservationsRequest};
use crate::api::stored::DryRun;
use crate::api::workflow::WorkflowRequest;
use crate::cluster::Cluster;
use crate::feedback::{Feedback, Record};
use crate::import::Import;
use crate::planner::Context;
use crate::service::planning;
use crate::types::cancel::Cancel;
use crate::types::finding::Verdict;

/// Plan a workflow without a server.
///
/// Exits 0 with a plan, 1 if a finding that --baseline lacks has a verdict among --fail-on, and 2 if there is no plan.
#[derive(Args)]
pub struct Plan {
    /// A workflow in JSON or YAML, a SQL script, dbt's files, a Spark event log, a Delta log or Parquet; a folder of
    /// these; or - for standard input. Several files make one workflow together
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A table: a Parquet, CSV or JSON Lines file, a partitioned folder, a Delta table, or declared statistics in JSON
    /// or YAML. Repeat a name to add files. An upload's parameters may follow, as in t=t.csv?date_order=dmy
    #[arg(long = "table", value_name = "NAME=PATH", value_parser = assignment)]
    tables: Vec<(String, String)>,
    /// A cluster in JSON or YAML, in place of the workflow's own or of the stored one that it starts from
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    /// A value for :NAME and ${NAME} in SQL. What reads as a number or a boolean is one, unless it is in "quotes"
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    parameters: Vec<(String, String)>,
    /// Make tasks of dbt's tests too
    #[arg(long)]
    tests: bool,
    /// Print what POST /v1/workflows?dry_run=true would answer
    #[arg(long)]
    json: bool,
    /// An earlier plan, as --json printed it. Its findings do not count for --fail-on
    #[arg(long, value_name = "PLAN")]
    baseline: Option<PathBuf>,
    /// The verdicts to exit 1 on: slow, at_risk, fails or unknown
    #[arg(long, value_name = "VERDICT,...", value_delimiter = ',', default_value = "fails", value_parser = verdict)]
    fail_on: Vec<Verdict>,
    #[command(flatten)]
    limits: RequestLimitFlags,
}

fn verdict(text: &str) -> Result<Verdict, String> {
    match json::from_value(text.trim().into()).map_err(|refusal| refusal.message)? {
        Verdict::Fits => Err("`fits` is not a verdict to fail on".to_owned()),
        verdict => Ok(verdict),
    }
}

impl Plan {
    pub fn run(self) -> Result<ExitCode, Error> {
        on_deep_stack(move || self.plan())
    }

    fn plan(self) -> Result<ExitCode, Error> {
        let (limits, cancel) = (self.limits.to_limits(), Cancel::default());
        let baseline: Baseline =
            self.baseline.as_deref().map(|file| document(file, limits)).transpose()?.unwrap_or_default();
        let param = self.parameters.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let parameters = ImportParameters { param, tests: self.tests, ..ImportParameters::default() };
        let import = Import::read(&files::named(&self.files, limits)?.inputs, &parameters, limits, &cancel)?;

        let mut catalog = tables::catalog(&self.tables, limits, &cancel)?;
        tables::add_seeds(&mut catalog, &import.seeds, &self.files, limits, &cancel);
        let (cluster, feedback) = (Cluster::default(), Feedback::default());
        let context = Context {
            catalog: &catalog,
            cluster: &cluster,
            feedback: &feedback,
            now: Utc::now(),
            limits,
            cache: None,
            cancel: &cancel,
        };
        let imported = import.answer(&context).map_err(about(self.title()))?;
        imported.findings.iter().for_each(|finding| eprintln!("{}", report::finding(finding)));
        let no_tasks = "there are no tasks here; add a workflow, a SQL script or a dbt manifest";
        let mut request = imported.workflow.ok_or(no_tasks).map_err(about(self.title()))?;
        if imported.format == ImportFormat::EventLog {
            // The workflow repeats the log's cluster, which must not win over --cluster.
            request.cluster = None;
        }

        let logged = imported.cluster.as_ref().map(ClusterBody::to_cluster).transpose()?;
        let context = Context { cluster: &self.cluster(request.cluster.as_ref(), logged.as_ref())?, ..context };
        let ran = (imported.format == ImportFormat::EventLog).then_some(&request);
        let feedback = learned(imported.observations.unwrap_or_default(), ran, logged.as_ref(), &context);
        let context = Context { feedback: &feedback.map_err(about(self.title()))?, ..context };
        let answer = request.parse(limits, &cancel).and_then(|workflow| planning::plan(&workflow, &context));
        let answer = answer.map_err(about(self.title()))?;
        print(&if self.json { serde_json::to_string_pretty(&DryRun::of(&answer))? } else { report::of(&answer) })?;

        let blocking = baseline.lacks(&answer.findings, &self.fail_on);
        if self.baseline.is_some() {
            blocking.iter().for_each(|finding| eprintln!("new: {}", report::finding(finding)));
        }
        Ok(if blocking.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn title(&self) -> String {
        self.files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>().join(" + ")
    }

    /// `logged` is the cluster of an event log, which takes the stored cluster's place unless --cluster is given.
    fn cluster(&self, choice: Option<&ClusterChoice>, logged: Option<&Cluster>) -> Result<Cluster, Error> {
        let given = self.cluster.as_deref().map(|file| files::cluster(file, self.limits.to_limits())).transpose()?;
        let base = match (given, ClusterChoice::base(choice), logged) {
            (Some(cluster), None, _) => return Ok(cluster),
            (Some(cluster), Some(_), _) => cluster,
            (None, Some(_), Some(logged)) => logged.clone(),
            (None, None | Some(DEFAULT_CLUSTER), _) => Cluster::default(),
            (None, Some(name), None) => {
                return Err(format!("only a server knows the cluster `{name}`; describe it with --cluster FILE").into());
            }
        };
        ClusterChoice::resolve(choice, base).map_err(about(self.title()))
    }
}

/// What a server's cluster would have learned from the runs in the files.
///
/// An event log also tells which workflow `ran`, and on what `cluster`. Other files do not, and the run may have had
/// other data, SQL and machines than the plan has.
fn learned(
    mut observations: Vec<Observation>,
    ran: Option<&WorkflowRequest>,
    cluster: Option<&Cluster>,
    context: &Context,
) -> Result<Feedback, Error> {
    let mut keys = BTreeSet::new();
    observations.retain(|observation| observation.key.clone().is_none_or(|key| keys.insert(key)));
    let observations = ObservationsRequest { observations };
    let context = Context { cluster: cluster.unwrap_or(context.cluster), ..*context };
    let mut records = planning::records(&observations, ran.map(std::slice::from_ref).unwrap_or_default(), &context)?;
    for record in &mut records {
        if let Record::Task(run) = record {
            run.executors = run.executors.filter(|_| cluster.is_some());
        }
    }
    Ok(Feedback::fit(records, &[], context.cancel)?)
}
