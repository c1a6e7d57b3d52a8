//! `dagcast plan`: what a dry run would answer, from files alone.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;

use chrono::Utc;
use clap::Args;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Error, about, print, report};
use crate::api::cluster::{ClusterBody, ClusterChoice, DEFAULT_CLUSTER};
use crate::api::json;
use crate::api::stored::DryRun;
use crate::api::table::DeclaredTable;
use crate::api::workflow::WorkflowRequest;
use crate::cancel::Cancel;
use crate::cluster::Cluster;
use crate::finding::Verdict;
use crate::planner::{Context, History};
use crate::service::STACK_BYTES;
use crate::stats::{Catalog, Summary, Table, TableName, Upload};

/// A larger `.json` file is data, not a declaration.
const LARGEST_DECLARATION_BYTES: u64 = 64 << 20;

/// Plan a workflow without a server.
///
/// Exits 0 with a plan, 1 if its verdict is among --fail-on, and 2 if there is no plan.
#[derive(Args)]
pub struct Plan {
    /// A workflow in JSON or YAML, or - for JSON on standard input. Several files make one workflow together
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A table: a Parquet, CSV or JSON Lines file, or declared statistics in JSON or YAML. Repeat a name to add files
    #[arg(long = "table", value_name = "NAME=PATH", value_parser = assignment)]
    tables: Vec<(String, String)>,
    /// A cluster in JSON or YAML, in place of the workflow's own or of the stored one that it starts from
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    /// A value for :NAME and ${NAME} in SQL. What reads as a number or a boolean is one, unless it is in "quotes"
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    parameters: Vec<(String, String)>,
    /// Print what POST /v1/workflows?dry_run=true would answer
    #[arg(long)]
    json: bool,
    /// The verdicts to exit 1 on: fits, slow, at_risk, fails or unknown
    #[arg(long, value_name = "VERDICT,...", value_delimiter = ',', default_value = "fails", value_parser = verdict)]
    fail_on: Vec<Verdict>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected a name and =")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn verdict(text: &str) -> Result<Verdict, String> {
    json::from_value(text.trim().into()).map_err(|refusal| refusal.message)
}

impl Plan {
    pub fn run(self) -> Result<ExitCode, Error> {
        let planner = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || self.plan())?;
        planner.join().map_err(|_| "dagcast failed, through no fault of the workflow")?
    }

    fn plan(self) -> Result<ExitCode, Error> {
        let request = self.request()?;
        let (cancel, history) = (Cancel::default(), History::default());
        let (cluster, catalog) = (self.cluster(request.cluster.as_ref())?, self.catalog(&cancel)?);
        let context =
            Context { catalog: &catalog, cluster: &cluster, history: &history, now: Utc::now(), cancel: &cancel };
        let answer = request.plan(&context).map_err(about(self.title()))?;
        print(&if self.json { serde_json::to_string_pretty(&DryRun::of(&answer))? } else { report::of(&answer) })?;
        Ok(if self.fail_on.contains(&answer.verdict) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    fn title(&self) -> String {
        self.files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>().join(" + ")
    }

    fn request(&self) -> Result<WorkflowRequest, Error> {
        let mut request: WorkflowRequest = match self.files.as_slice() {
            [file] => document(file)?,
            files => {
                let mut whole = Map::new();
                for file in files {
                    merge(&mut whole, document(file)?).map_err(about(file.display()))?;
                }
                json::from_value(whole.into()).map_err(about(self.title()))?
            }
        };
        for (name, text) in &self.parameters {
            let scalar =
                serde_json::from_str(text).ok().filter(|value: &Value| !value.is_array() && !value.is_object());
            request.parameters.insert(name.clone(), scalar.unwrap_or_else(|| text.as_str().into()));
        }
        Ok(request)
    }

    fn cluster(&self, choice: Option<&ClusterChoice>) -> Result<Cluster, Error> {
        let from_file = |file: &PathBuf| document::<ClusterBody>(file)?.to_cluster().map_err(about(file.display()));
        let base = match (self.cluster.as_ref().map(from_file).transpose()?, ClusterChoice::base(choice)) {
            (Some(cluster), None) => return Ok(cluster),
            (Some(cluster), Some(_)) => cluster,
            (None, None | Some(DEFAULT_CLUSTER)) => Cluster::default(),
            (None, Some(name)) => {
                return Err(format!("only a server knows the cluster `{name}`; describe it with --cluster FILE").into());
            }
        };
        ClusterChoice::resolve(choice, base).map_err(about(self.title()))
    }

    fn catalog(&self, cancel: &Cancel) -> Result<Catalog, Error> {
        let mut files = BTreeMap::<TableName, Vec<&Path>>::new();
        for (name, path) in &self.tables {
            files.entry(TableName::parse(name)?).or_default().push(Path::new(path));
        }
        let mut catalog = Catalog::default();
        for (name, paths) in files {
            catalog.insert(name, Arc::new(table(&paths, cancel)?));
        }
        Ok(catalog)
    }
}

fn table(paths: &[&Path], cancel: &Cancel) -> Result<Table, Error> {
    let mut whole: Option<Summary> = None;
    for path in paths {
        if is_declaration(path).map_err(about(path.display()))? {
            if paths.len() > 1 {
                return Err(format!("{}: declared statistics cannot be merged with files", path.display()).into());
            }
            return document::<DeclaredTable>(path)?.to_table().map_err(about(path.display()));
        }
        let summarised = Summary::of_file(path, &Upload::default(), whole.as_ref(), cancel);
        let merged = summarised.and_then(|(part, _)| match &whole {
            Some(earlier) => earlier.merge(&part, cancel),
            None => Ok(part),
        });
        whole = Some(merged.map_err(about(path.display()))?);
    }
    Ok(whole.map(|summary| summary.table()).unwrap_or_default())
}

/// JSON Lines of a single row is one object too, so a declaration must also have one of its usual fields.
fn is_declaration(path: &Path) -> io::Result<bool> {
    let metadata = File::open(path)?.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::other("this is a folder; give --table once for each of its files"));
    }
    if !has_extension(path, &["json"]) || metadata.len() > LARGEST_DECLARATION_BYTES {
        return Ok(is_yaml(path));
    }
    let object = json::read::<Map<String, Value>>(&fs::read(path)?).unwrap_or_default();
    Ok(["rows", "size_bytes", "columns"].iter().any(|field| object.contains_key(*field)))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
}

fn is_yaml(path: &Path) -> bool {
    has_extension(path, &["yaml", "yml"])
}

fn document<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let read = || -> Result<T, Error> {
        let mut bytes = Vec::new();
        if path == "-" { io::stdin().read_to_end(&mut bytes) } else { File::open(path)?.read_to_end(&mut bytes) }?;
        if !is_yaml(path) {
            return Ok(json::read(&bytes)?);
        }
        let mut yaml: yaml_serde::Value = yaml_serde::from_str(&json::decode(&bytes)?)?;
        yaml.apply_merge()?;
        Ok(json::from_value(as_json(yaml)?)?)
    };
    read().map_err(about(path.display()))
}

/// Serde's own conversion would turn `.nan` and `.inf` into null, and so into a field that was left out.
fn as_json(yaml: yaml_serde::Value) -> Result<Value, Error> {
    use yaml_serde::Value as Yaml;
    fn is_finite(yaml: &Yaml) -> bool {
        match yaml {
            Yaml::Number(number) => number.is_finite(),
            Yaml::Sequence(items) => items.iter().all(is_finite),
            Yaml::Mapping(entries) => entries.values().all(is_finite),
            _ => true,
        }
    }
    if is_finite(&yaml) { Ok(serde_json::to_value(yaml)?) } else { Err("a number is not finite".into()) }
}

/// Tasks add up, and so do the entries of `tables` and `parameters`. Any other field that files share must agree.
fn merge(whole: &mut Map<String, Value>, part: Map<String, Value>) -> Result<(), String> {
    for (field, value) in part {
        match (field.as_str(), whole.get_mut(&field), value) {
            ("tasks", Some(Value::Array(tasks)), Value::Array(more)) => tasks.extend(more),
            ("tables" | "parameters", Some(Value::Object(entries)), Value::Object(more)) => merge(entries, more)?,
            ("name", Some(_), _) => {}
            (_, Some(earlier), value) if *earlier != value => {
                return Err(format!("`{field}` differs from that of an earlier file"));
            }
            (_, _, value) => drop(whole.insert(field, value)),
        }
    }
    Ok(())
}
