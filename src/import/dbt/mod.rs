//! dbt's manifest as steps, its catalog as tables, and its run results as observations.

mod artifacts;
mod steps;

use std::collections::BTreeMap;

use serde_json::json;

use self::artifacts::{Artifact, Catalog, Manifest, RunResults};
use self::steps::{Steps, short_id};
use super::document::without_gaps;
use super::{Import, listed, plain_name};
use crate::api::json;
use crate::cancel::Cancel;
use crate::finding::{Finding, FindingCode, Severity};
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::stats::TableName;
use crate::units::Rows;

/// `compile` and `docs generate` report success too, with times that are not run times.
const COMMANDS_THAT_RUN: [&str; 6] = ["build", "run", "seed", "snapshot", "test", "retry"];

#[derive(Default)]
pub struct Project {
    manifest: Option<Manifest>,
    catalogs: Vec<Catalog>,
    runs: Vec<RunResults>,
}

impl Project {
    /// Takes a JSON text if dbt wrote it.
    pub fn takes(&mut self, text: &str) -> Result<bool, Refusal> {
        if !text.contains("\"dbt_schema_version\"") {
            return Ok(false);
        }
        let Some(schema) = json::read::<Artifact>(text.as_bytes())?.metadata.dbt_schema_version else {
            return Ok(false);
        };
        match schema.rsplit('/').nth(1).unwrap_or_default() {
            "manifest" if self.manifest.is_some() => {
                return Err(Refusal::wrong("conflicting_files", "this is a second dbt manifest; import one at a time"));
            }
            "manifest" => self.manifest = Some(json::read(text.as_bytes())?),
            "catalog" => self.catalogs.push(json::read(text.as_bytes())?),
            "run-results" => self.runs.push(json::read(text.as_bytes())?),
            other => {
                let message = format!("this is dbt's `{other}`; send manifest.json, catalog.json or run_results.json");
                return Err(Refusal::unreadable("unknown_format", message));
            }
        }
        Ok(true)
    }

    pub fn add_to(
        mut self,
        import: &mut Import,
        with_tests: bool,
        limits: Limits,
        cancel: &Cancel,
    ) -> Result<(), Refusal> {
        let mut ids = None;
        if let Some(manifest) = &self.manifest {
            let steps = Steps::of(manifest, with_tests, limits, cancel)?;
            import.findings.extend(steps.findings);
            (import.pipeline.steps, ids) = (steps.steps, Some(steps.ids));
        }
        import.pipeline.name = self.name().map(plain_name);
        for (id, relation) in self.catalogs.iter().flat_map(|catalog| catalog.sources.iter().chain(&catalog.nodes)) {
            let name = self.relation(id).or_else(|| relation.name());
            import.pipeline.described.extend(name.map(|name| (name, relation.table())));
        }
        self.runs.sort_by(|a, b| a.metadata.generated_at.cmp(&b.metadata.generated_at));
        for run in &self.runs {
            self.observe(run, ids.as_ref(), with_tests, import);
        }
        import.tables.extend(import.pipeline.described.iter().map(|(name, table)| (name.to_string(), table.clone())));
        Ok(())
    }

    /// Older manifests do not state it, but packages are installed beneath the project's folder.
    fn name(&self) -> Option<&str> {
        let Some(manifest) = &self.manifest else {
            let mut packages = BTreeMap::<&str, usize>::new();
            let results = self.runs.iter().flat_map(|run| &run.results);
            results
                .filter_map(|it| it.unique_id.split('.').nth(1))
                .for_each(|it| *packages.entry(it).or_default() += 1);
            return packages.into_iter().max_by_key(|(_, results)| *results).map(|(package, _)| package);
        };
        let outermost =
            || manifest.nodes.values().min_by_key(|node| node.root_path.as_ref().map_or(usize::MAX, String::len));
        manifest.metadata.project_name.as_deref().or_else(|| outermost()?.package_name.as_deref())
    }

    fn relation(&self, id: &str) -> Option<TableName> {
        let manifest = self.manifest.as_ref()?;
        manifest.nodes.get(id).or(manifest.sources.get(id))?.relation()
    }

    /// `ids` are those of the manifest's tasks, if there is one.
    fn observe(&self, run: &RunResults, ids: Option<&BTreeMap<String, String>>, with_tests: bool, import: &mut Import) {
        let observations = import.observations.get_or_insert_default();
        let command = run.args.which.as_deref().unwrap_or("an unknown command");
        let is_partial = run.args.empty == Some(true) || run.args.sample.is_some();
        if is_partial || !COMMANDS_THAT_RUN.contains(&command) {
            let cause = if is_partial { "a run on few or no rows".to_owned() } else { format!("`{command}`") };
            let message = format!("the run results come from {cause}, so their times are not run times");
            let finding = Finding::new(Severity::Info, FindingCode::SkippedRuns, message);
            import.findings.push(finding.with_fix("send the run_results.json of `dbt build` or `dbt run`"));
            return;
        }
        let mut unfinished = Vec::new();
        for result in &run.results {
            let (id, kind) = (&result.unique_id, result.unique_id.split('.').next().unwrap_or_default());
            let task = match ids {
                Some(ids) => ids.get(id).cloned(),
                None => steps::is_task(kind, with_tests).then(|| short_id(id)),
            };
            let Some(task) = task else { continue };
            // A test that fails has still run its query.
            let has_run = ["success", "pass", "warn", "fail"].contains(&result.status.as_str());
            let Some(seconds) = result.execution_time.filter(|seconds| has_run && (0.0..1e9).contains(seconds)) else {
                unfinished.push(task);
                continue;
            };
            // For a model, adapters count what a merge changed, or the one row of a status message.
            let rows = result.adapter_response["rows_affected"].as_u64().filter(|_| kind == "seed");
            let rows = rows.map(|rows| Rows(rows as f64));
            if let Some((rows, table)) = rows.zip(self.relation(id)) {
                import.pipeline.described.entry(table).or_default().rows = Some(rows);
            }
            let invocation = run.metadata.invocation_id.as_ref().or(run.metadata.generated_at.as_ref());
            let key = invocation.map(|invocation| super::key("dbt", &[invocation, id]));
            let workflow = &import.pipeline.name;
            let observation =
                json!({"key": key, "workflow_name": workflow, "task": task, "seconds": seconds, "rows": rows});
            observations.push(without_gaps(observation).into());
        }
        if !unfinished.is_empty() {
            let message = format!("what failed or was skipped gives no run time: {}", listed(&unfinished));
            import.findings.push(Finding::new(Severity::Info, FindingCode::SkippedRuns, message));
        }
    }
}
