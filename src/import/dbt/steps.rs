//! The nodes of a manifest that run, as steps in an order in which dbt could run them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::artifacts::{Manifest, Node};
use crate::cancel::Cancel;
use crate::finding::{Finding, FindingCode, Severity};
use crate::frontend::{Parameters, Statement};
use crate::import::pipeline::{Product, Step};
use crate::import::script::{backticked, quoted, tables_read};
use crate::import::{listed, plain_name};
use crate::limits::Limits;
use crate::logical::WriteMode;
use crate::refusal::Refusal;
use crate::schedule::{Cycle, Dag};
use crate::stats::TableName;

/// In the SQL of every other adapter, double quotes enclose a name.
const BACKTICK_ADAPTERS: [&str; 6] = ["spark", "databricks", "glue", "hive", "fabricspark", "bigquery"];

pub struct Steps {
    pub steps: Vec<Step>,
    /// Of the steps, by dbt's unique id.
    pub ids: BTreeMap<String, String>,
    pub findings: Vec<Finding>,
}

pub fn is_task(resource_type: &str, with_tests: bool) -> bool {
    ["model", "seed", "snapshot"].contains(&resource_type) || with_tests && resource_type == "test"
}

/// A unique id without its kind and package.
pub fn short_id(unique_id: &str) -> String {
    plain_name(unique_id.splitn(3, '.').last().unwrap_or(unique_id))
}

impl Steps {
    pub fn of(manifest: &Manifest, with_tests: bool, limits: Limits, cancel: &Cancel) -> Result<Self, Refusal> {
        let runs = |node: &Node| is_task(&node.resource_type, with_tests) && node.config.enabled != Some(false);
        let mut nodes: Vec<(&String, &Node)> = manifest.nodes.iter().filter(|(_, node)| runs(node)).collect();
        // A seed may write the very table that a source names, with no edge to say so.
        nodes.sort_by_key(|(_, node)| node.resource_type != "seed");
        let seeds = nodes.partition_point(|(_, node)| node.resource_type == "seed");
        let numbers: BTreeMap<&String, usize> = nodes.iter().map(|(id, _)| *id).zip(0..).collect();
        let edges = nodes.iter().enumerate().flat_map(|(child, (_, node))| {
            let numbers = &numbers;
            node.depends_on.nodes.iter().filter_map(move |parent| Some((*numbers.get(parent)?, child)))
        });
        let dag = Dag::new(nodes.len(), edges).map_err(|Cycle(cycle)| {
            let ids: Vec<&String> = cycle.iter().map(|&number| nodes[number].0).collect();
            Refusal::wrong("cycle", format!("dbt's nodes depend on one another in a cycle: {}", listed(&ids)))
        })?;
        let order = (0..seeds).chain(dag.order().iter().copied().filter(|&number| number >= seeds));
        let ordered = order.map(|number| nodes[number]).filter(|(_, node)| !node.is_materialized_as("ephemeral"));

        let (mut steps, mut indexes, mut uncompiled) = (Vec::new(), BTreeMap::new(), 0);
        for (id, node) in ordered {
            cancel.check()?;
            let parents = parents(manifest, node);
            let mut step = step(manifest, node, &parents, limits);
            step.origin = node.original_file_path.clone().unwrap_or_else(|| id.clone());
            step.depends_on = parents.iter().filter_map(|(parent, _)| indexes.get(parent).copied()).collect();
            uncompiled += usize::from(node.resource_type != "seed" && code(node).is_none());
            indexes.insert(id, steps.len());
            steps.push(step);
        }
        let ids = name(&mut steps, &indexes);
        Ok(Self { findings: findings(manifest, with_tests, uncompiled), steps, ids })
    }
}

/// What a node selects from. An ephemeral model is pasted into its readers, so its parents are theirs.
fn parents<'a>(manifest: &'a Manifest, node: &'a Node) -> Vec<(&'a String, &'a Node)> {
    let (mut parents, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), vec![node]);
    while let Some(node) = pending.pop() {
        for id in node.depends_on.nodes.iter().filter(|id| seen.insert(*id)) {
            match manifest.nodes.get(id).or(manifest.sources.get(id)) {
                Some(parent) if parent.is_materialized_as("ephemeral") => pending.push(parent),
                parent => parents.extend(parent.map(|parent| (id, parent))),
            }
        }
    }
    parents
}

fn code(node: &Node) -> Option<&str> {
    node.compiled_code.as_deref().or(node.compiled_sql.as_deref()).filter(|code| !code.trim().is_empty())
}

fn step(manifest: &Manifest, node: &Node, parents: &[(&String, &Node)], limits: Limits) -> Step {
    let mut step = Step::default();
    let adapter = manifest.metadata.adapter_type.as_deref().unwrap_or("spark");
    let query = code(node)
        .filter(|_| node.language.as_deref() != Some("python"))
        .map(|code| if BACKTICK_ADAPTERS.contains(&adapter) { code.to_owned() } else { backticked(code) });
    let mut reads: BTreeSet<TableName> = parents.iter().filter_map(|(_, parent)| parent.relation()).collect();
    let relation = node.relation().filter(|_| node.resource_type != "test");
    if let Some(query) = query {
        match Statement::parse(&query, &Parameters::new(), limits) {
            Ok(statement) if statement.target().is_none() => {
                reads.extend(statement.reads().iter().map(|read| read.name.clone()));
                step.sql = Some(query);
            }
            outcome => {
                // Bare names in a dialect that we cannot parse are more often CTEs than tables.
                reads.extend(tables_read(&query).into_iter().filter(|name| name.as_str().contains('.')));
                step.fault =
                    Some(outcome.err().unwrap_or(Refusal::wrong("unsupported_sql", "a model must be a query")));
            }
        }
    }
    if let Some(name) = relation {
        let mode = (!node.is_materialized_as("view")).then(|| write_mode(node, adapter, reads.contains(&name)));
        step.sql = step.sql.map(|query| match (mode, partition_columns(node)) {
            (None, _) => format!("CREATE OR REPLACE VIEW {} AS {query}", quoted(&name)),
            (Some(WriteMode::Replace), Some(columns)) => {
                format!("CREATE OR REPLACE TABLE {} PARTITIONED BY ({columns}) AS {query}", quoted(&name))
            }
            _ => query,
        });
        step.product = Some(Product { name, mode });
    }
    Step { reads: reads.into_iter().collect(), ..step }
}

/// An incremental model was compiled either for its first run, or to read its own table for what is new.
fn write_mode(node: &Node, adapter: &str, reads_itself: bool) -> WriteMode {
    let default = if adapter == "spark" || node.config.unique_key.is_null() { "append" } else { "merge" };
    match node.config.incremental_strategy.as_deref().unwrap_or(default) {
        _ if node.resource_type == "snapshot" => WriteMode::Merge,
        _ if !node.is_materialized_as("incremental") || !reads_itself => WriteMode::Replace,
        "append" => WriteMode::Append,
        "insert_overwrite" | "microbatch" | "replace_where" => WriteMode::ReplacePartitions,
        _ => WriteMode::Merge,
    }
}

fn partition_columns(node: &Node) -> Option<String> {
    let columns = match &node.config.partition_by {
        Json::Array(columns) => columns.iter().map(Json::as_str).collect::<Option<_>>()?,
        other => vec![other.as_str()?],
    };
    let is_plain = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    (!columns.is_empty() && columns.iter().all(is_plain)).then(|| columns.join(", "))
}

/// Gives each step its short id, unless another step or a table has that name.
fn name(steps: &mut [Step], indexes: &BTreeMap<&String, usize>) -> BTreeMap<String, String> {
    let tables: BTreeSet<String> = steps.iter().flat_map(|step| &step.reads).map(TableName::to_string).collect();
    let mut uses = BTreeMap::<String, usize>::new();
    for name in indexes.keys().map(|id| short_id(id).to_lowercase()).chain(tables) {
        *uses.entry(name).or_default() += 1;
    }
    let named = indexes.iter().map(|(&unique_id, &index)| {
        let short = short_id(unique_id);
        steps[index].id = if uses.get(&short.to_lowercase()) == Some(&1) { short } else { plain_name(unique_id) };
        (unique_id.clone(), steps[index].id.clone())
    });
    named.collect()
}

fn findings(manifest: &Manifest, with_tests: bool, uncompiled: usize) -> Vec<Finding> {
    let count = |is_counted: &dyn Fn(&Node) -> bool| manifest.nodes.values().filter(|node| is_counted(node)).count();
    let tests = count(&|node| node.resource_type == "test" && !with_tests);
    let ephemeral = count(&|node| node.is_materialized_as("ephemeral"));
    let hooks = count(&|node| node.resource_type == "operation");
    let info = |code, message: String| Finding::new(Severity::Info, code, message);
    let all = [
        (
            uncompiled,
            Finding::new(
                Severity::Warning,
                FindingCode::NotCompiled,
                format!("nodes that hold only Jinja have no cost: {uncompiled}"),
            )
            .with_fix("run `dbt compile`, and import its manifest.json"),
        ),
        (
            tests,
            info(FindingCode::SkippedTests, format!("dbt's tests are queries too, but are left out: {tests}"))
                .with_fix("ask for them with `tests=true`, or --tests"),
        ),
        (
            ephemeral,
            info(FindingCode::SkippedNodes, format!("ephemeral models are costed within their readers: {ephemeral}")),
        ),
        (
            hooks,
            info(FindingCode::SkippedNodes, format!("the hooks at the start and end of a run are left out: {hooks}")),
        ),
    ];
    all.into_iter().filter(|(count, _)| *count > 0).map(|(_, finding)| finding).collect()
}
