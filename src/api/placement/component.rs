//! A spout or a bolt as a request declares it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::amounts;
use super::names::Names;
use super::numbers::{amount, at_most, optional_count};
use crate::api::check::{conflict, each, inside, invalid};
use crate::api::json::{Count, Map};
use crate::storm::{Component, Role, Variant};
use crate::types::refusal::Refusal;
use crate::types::units::Bytes;

const MAX_VARIANTS: usize = 8;

/// A spout or a bolt. Needs are for each executor, and their defaults are Storm's.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = TopologyComponent)]
pub struct ComponentBody {
    pub id: String,
    pub kind: ComponentKind,
    /// Executors. Default 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallelism: Option<Count>,
    /// 100 is one core. Default 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<f64>,
    /// Default 128.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_mb: Option<f64>,
    /// The tuples that a spout emits, over all its executors. Default 1000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_per_s: Option<f64>,
    /// The tuples that a bolt emits for each one that it receives. Default 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selectivity: Option<f64>,
    /// The time for one tuple on a node of speed 1. Without it, an executor is taken to need no time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_ms: Option<f64>,
    /// Further resources, such as `gpu`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Option<BTreeMap<String, f64>>)]
    pub resources: Map<f64>,
    /// Ways to run, of which one is chosen for each executor.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<VariantBody>,
    /// The most executors that it can ever have. Default: `parallelism`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks: Option<Count>,
    /// For each task, its weight among the keys, or among a spout's tuples. By default, all are equal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_shares: Option<Vec<f64>>,
    /// For each task, the size of its keyed state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_state_bytes: Option<Vec<Bytes>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ComponentKind {
    Spout,
    #[default]
    Bolt,
}

/// One way to run an executor, such as on a GPU. Fields that are left out come from the component.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = ExecutorVariant)]
pub struct VariantBody {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_mb: Option<f64>,
    #[schema(value_type = Option<BTreeMap<String, f64>>)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Map<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_ms: Option<f64>,
}

impl ComponentBody {
    pub fn executors(&self) -> usize {
        self.parallelism.map_or(1, |Count(executors)| executors as usize)
    }

    pub fn task_count(&self) -> usize {
        self.tasks.map_or(self.executors(), |Count(tasks)| tasks as usize)
    }

    pub fn resources(&self) -> impl Iterator<Item = &String> {
        let of_variants = self.variants.iter().filter_map(|variant| variant.resources.as_ref());
        of_variants.chain([&self.resources]).flat_map(|resources| resources.keys())
    }

    pub fn to_component(&self, resources: &[String]) -> Result<Component, Refusal> {
        let (parallelism, tasks) = (optional_count(self.parallelism, "parallelism")?.unwrap_or(1), self.task_count());
        if tasks < parallelism {
            return Err(conflict("tasks", format!("{parallelism} executors need at least as many tasks, not {tasks}")));
        }
        let mut task_shares = for_each_task(self.task_shares.clone(), tasks, "task_shares")?;
        let all: f64 = task_shares.iter().sum();
        if self.task_shares.is_some() && all == 0.0 {
            return Err(invalid("task_shares", "some task must have a share above 0"));
        }
        task_shares.iter_mut().for_each(|share| *share /= all);
        let state = self.task_state_bytes.as_ref().map(|sizes| sizes.iter().map(|size| size.0).collect());
        Ok(Component {
            id: self.id.clone(),
            role: self.role()?,
            parallelism,
            tasks,
            variants: self.to_variants(resources)?,
            task_shares,
            task_state_bytes: for_each_task(state, tasks, "task_state_bytes")?,
            measured: Vec::new(),
        })
    }

    fn role(&self) -> Result<Role, Refusal> {
        match (self.kind, self.rate_per_s, self.selectivity) {
            (ComponentKind::Spout, rate, None) => {
                Ok(Role::Spout { rate_per_s: amount(rate.unwrap_or(1000.0), "rate_per_s")? })
            }
            (ComponentKind::Bolt, None, ratio) => {
                Ok(Role::Bolt { selectivity: amount(ratio.unwrap_or(1.0), "selectivity")? })
            }
            (ComponentKind::Spout, ..) => {
                Err(conflict("selectivity", "a spout has a `rate_per_s`, not a `selectivity`"))
            }
            (ComponentKind::Bolt, ..) => Err(conflict("rate_per_s", "a bolt has a `selectivity`, not a `rate_per_s`")),
        }
    }

    fn to_variants(&self, resources: &[String]) -> Result<Vec<Variant>, Refusal> {
        let variant = |name, body: &VariantBody| {
            let (cpu, memory_mb) = (body.cpu.or(self.cpu), body.memory_mb.or(self.memory_mb));
            let is_declared = [cpu.is_some(), memory_mb.is_some()];
            let (cpu, memory_mb) = (cpu.unwrap_or(10.0), memory_mb.unwrap_or(128.0));
            Ok(Variant {
                name,
                is_declared,
                needs: amounts(cpu, memory_mb, body.resources.as_ref().unwrap_or(&self.resources), resources)?,
                service_ms: amount(body.service_ms.or(self.service_ms).unwrap_or(0.0), "service_ms")?,
            })
        };
        let plain = variant(None, &VariantBody::default())?;
        if self.variants.is_empty() {
            return Ok(vec![plain]);
        }
        inside("variants", at_most(self.variants.len(), MAX_VARIANTS, "variants of a component"))?;
        let mut names = Names::new("variant");
        inside("variants", each(&self.variants, |body| variant(Some(names.add(&body.name, "name")?), body)))
    }
}

fn for_each_task(values: Option<Vec<f64>>, tasks: usize, field: &str) -> Result<Vec<f64>, Refusal> {
    let Some(values) = values else { return Ok(Vec::new()) };
    if values.len() != tasks {
        return Err(conflict(field, format!("there are {tasks} tasks, but `{field}` has {} entries", values.len())));
    }
    values.into_iter().map(|value| amount(value, field)).collect()
}
