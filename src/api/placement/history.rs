//! The past runs of topologies, and the configurations to choose among.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::PlacementRequest;
use super::names::Directory;
use super::numbers::{at_most, between, optional_amount, optional_count, optional_positive};
use crate::api::check::{checked_name, conflict, each, inside, missing};
use crate::api::json::{Count, Map};
use crate::storm::{Configuration, Deployment, History, RunMetrics};
use crate::types::refusal::Refusal;

const MAX_FEATURES: usize = 32;
/// This bounds the memory of both lists, which grows with their entries times their topologies' components.
const MAX_SIZES: usize = 4_000_000;

/// A way to run a topology and, in a history, how it did.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = TopologyConfiguration)]
pub struct ConfigurationBody {
    pub topology: String,
    /// The rate offered to all spouts together. A past run needs it; a candidate's default is the rate to size for.
    pub rate_per_s: Option<f64>,
    /// Default: the topology's.
    pub workers: Option<Count>,
    /// The executors of each component. Default: the topology's.
    #[serde(default)]
    #[schema(value_type = Option<BTreeMap<String, Count>>)]
    pub parallelism: Map<Count>,
    /// Anything else that may matter, such as a batch size. One that is left out is 0.
    #[serde(default)]
    #[schema(value_type = Option<BTreeMap<String, f64>>)]
    pub features: Map<f64>,
    /// How the run performed. Only for `history`.
    pub observed: Option<RunMetricsBody>,
}

/// The performance of a run. Any figure may be missing.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = TopologyFigures)]
pub struct RunMetricsBody {
    pub throughput_per_s: Option<f64>,
    pub latency_ms: Option<f64>,
    pub cpu: Option<f64>,
    pub memory_mb: Option<f64>,
}

impl PlacementRequest {
    /// The history and the candidates of each topology.
    pub(super) fn to_histories(&self, deployment: &Deployment, names: &Directory) -> Result<Vec<History>, Refusal> {
        let mut histories: Vec<History> = deployment.topologies.iter().map(|_| History::default()).collect();
        let (history, candidates) = (self.history.as_deref(), self.candidates.as_deref());
        let mut sizes = 0;
        let mut read = |body: &ConfigurationBody, histories: &mut [History]| {
            let t = names.topologies.find(&body.topology, "topology")?;
            sizes += deployment.topologies[t].components.len() + MAX_FEATURES;
            at_most(sizes, MAX_SIZES, "sizes and features in `history` and `candidates`")?;
            Ok::<_, Refusal>((t, body.to_configuration(deployment, names, t, &mut histories[t].features)?))
        };
        let absent = |field| missing(field, format!("a past run needs `{field}`"));
        let trials = each(history.unwrap_or_default(), |body| {
            body.rate_per_s.ok_or_else(|| absent("rate_per_s"))?;
            let seen = inside("observed", body.observed.ok_or_else(|| absent("observed"))?.to_metrics())?;
            read(body, &mut histories).map(|(t, run)| histories[t].trials.push((run, seen)))
        });
        inside("history", trials)?;
        let choices = each(candidates.unwrap_or_default(), |body| {
            let (t, run) = read(body, &mut histories)?;
            let mut components = deployment.topologies[t].components.iter().zip(&run.sizes);
            if let Some((component, size)) = components.find(|(component, size)| **size > component.tasks) {
                let message =
                    format!("`{}` has {} `tasks`, too few for {size} executors", component.id, component.tasks);
                return Err(conflict(&component.id, message).within("parallelism"));
            }
            histories[t].candidates.push(run);
            body.observed.map_or(Ok(()), |_| Err(conflict("observed", "`observed` belongs in `history`")))
        });
        inside("candidates", choices)?;
        for History { features, trials, candidates } in &mut histories {
            let runs = trials.iter_mut().map(|(run, _)| run).chain(candidates);
            runs.for_each(|run| run.features.resize(features.len(), 0.0));
        }
        Ok(histories)
    }
}

impl ConfigurationBody {
    /// Converts the configuration, and adds the names of its features to `known`.
    fn to_configuration(
        &self,
        deployment: &Deployment,
        names: &Directory,
        t: usize,
        known: &mut Vec<String>,
    ) -> Result<Configuration, Refusal> {
        let topology = &deployment.topologies[t];
        let mut sizes: Vec<usize> = topology.components.iter().map(|component| component.parallelism).collect();
        for (id, size) in self.parallelism.iter() {
            let c = inside("parallelism", names.components[t].find(id, id))?;
            sizes[c] = inside("parallelism", optional_count(Some(*size), id))?.unwrap_or(1);
        }
        for (name, value) in self.features.iter() {
            inside("features", checked_name(name, name).and(between(*value, -1e15..=1e15, name)))?;
            if !known.contains(name) {
                known.push(name.clone());
                inside("features", at_most(known.len(), MAX_FEATURES, "features of a topology"))?;
            }
        }
        Ok(Configuration {
            rate_per_s: optional_positive(self.rate_per_s, "rate_per_s")?.unwrap_or(0.0),
            workers: optional_count(self.workers, "workers")?.unwrap_or(topology.workers),
            sizes,
            features: known.iter().map(|name| self.features.get(name).copied().unwrap_or(0.0)).collect(),
        })
    }
}

impl RunMetricsBody {
    fn to_metrics(self) -> Result<RunMetrics, Refusal> {
        Ok(RunMetrics {
            throughput_per_s: optional_amount(self.throughput_per_s, "throughput_per_s")?,
            latency_ms: optional_amount(self.latency_ms, "latency_ms")?,
            cpu: optional_amount(self.cpu, "cpu")?,
            memory_mb: optional_amount(self.memory_mb, "memory_mb")?,
        })
    }
}

impl From<RunMetrics> for RunMetricsBody {
    fn from(RunMetrics { throughput_per_s, latency_ms, cpu, memory_mb }: RunMetrics) -> Self {
        Self { throughput_per_s, latency_ms, cpu, memory_mb }
    }
}
