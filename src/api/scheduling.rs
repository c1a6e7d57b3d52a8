//! How a request wants its tasks scheduled.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::check::{checked_name, conflict, each, invalid};
use super::json::Count;
use crate::planner::{Orderer, Resource, Scheduling};
use crate::schedule::{self, Goal, Parallel};
use crate::types::refusal::Refusal;
use crate::types::units::{Bytes, BytesPerSecond};

const MAX_RESOURCES: usize = 10_000;
const SPEEDS: std::ops::RangeInclusive<f64> = 1e-9..=1e9;

/// Without `resources`, tasks run one after another; with them, side by side for the earliest finish.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Scheduling)]
pub struct SchedulingBody {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduler: Option<Scheduler>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<Objective>,
    /// Comes before the objective. A request that no order found can meet is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_switches: Option<Count>,
    /// The plan has the fewest switches that fit, unless the objective is `memory`. If no order found fits, it spills.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_limit_bytes: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourcesBody>,
    /// The rate at which an output changes resource or platform. By default, the cluster's network.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bandwidth_bytes_per_s: Option<BytesPerSecond>,
    /// The rate at which an output is spilled, and read back. By default, those of the cluster's disks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spill_bytes_per_s: Option<BytesPerSecond>,
}

/// `search` is the default. `kahn` and `platform_first` (Algorithm 1 of Xu et al. 2021) order tasks one after another;
/// `heft`, `cpop` and `pets` need `resources`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scheduler {
    #[default]
    Search,
    Kahn,
    PlatformFirst,
    Heft,
    Cpop,
    Pets,
}

/// `switches` and `memory` minimise that figure first and the other second. `balanced`, the default, is the lowest
/// peak with no more switches than `platform_first` has.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    Balanced,
    Switches,
    Memory,
}

/// How many steps a search may take. Default `normal`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    Low,
    Normal,
    High,
}

impl From<Effort> for schedule::Effort {
    fn from(effort: Effort) -> Self {
        match effort {
            Effort::Low => Self::Low,
            Effort::Normal => Self::Normal,
            Effort::High => Self::High,
        }
    }
}

/// A list of resources, or a number of equal ones that serve all platforms and have the ids `r1`, `r2` and so on.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(untagged)]
#[schema(as = Resources)]
pub enum ResourcesBody {
    Equal(Count),
    Listed(Vec<ResourceBody>),
}

/// Something that runs one task at a time. Spark tasks on different resources still share the workflow's cluster.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Resource)]
pub struct ResourceBody {
    pub id: String,
    /// A task takes its seconds divided by this. Default 1.
    #[schema(minimum = 1e-9, maximum = 1e9)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speed: Option<f64>,
    /// The platforms that it serves. By default, all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platforms: Option<Vec<String>>,
    /// The pool that it is a slot of. It runs that pool's tasks, and those that name no pool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
}

impl SchedulingBody {
    pub(super) fn to_scheduling(&self) -> Result<Scheduling, Refusal> {
        let (bandwidth, spill_rate) = (self.bandwidth_bytes_per_s, self.spill_bytes_per_s);
        for (field, rate) in [("bandwidth_bytes_per_s", bandwidth), ("spill_bytes_per_s", spill_rate)] {
            if rate.is_some_and(|rate| rate.0 < 1e-9) {
                return Err(invalid(field, "a bandwidth must be above 0"));
            }
        }
        let effort = self.effort.map(Into::into).unwrap_or_default();
        Ok(match &self.resources {
            None => {
                Scheduling::Sequential { orderer: self.orderer()?, goal: self.goal(), effort, bandwidth, spill_rate }
            }
            Some(resources) => {
                let scheduler = self.parallel(effort)?;
                let resources = to_resources(resources).map_err(|refusal| refusal.within("resources"))?;
                Scheduling::Parallel { scheduler, resources, effort, bandwidth }
            }
        })
    }

    fn orderer(&self) -> Result<Orderer, Refusal> {
        match self.scheduler.unwrap_or_default() {
            Scheduler::Search => Ok(Orderer::Search),
            Scheduler::Kahn => Ok(Orderer::Kahn),
            Scheduler::PlatformFirst => Ok(Orderer::PlatformFirst),
            Scheduler::Heft | Scheduler::Cpop | Scheduler::Pets => {
                Err(conflict("scheduler", "`heft`, `cpop` and `pets` need `resources`"))
            }
        }
    }

    fn goal(&self) -> Goal {
        let objective = match self.objective {
            Some(Objective::Balanced) | None => schedule::Objective::Balanced,
            Some(Objective::Switches) => schedule::Objective::Switches,
            Some(Objective::Memory) => schedule::Objective::Memory,
        };
        let max_switches = self.max_switches.map(|Count(most)| most as usize);
        Goal { objective, max_switches, memory_limit: self.memory_limit_bytes }
    }

    fn parallel(&self, effort: schedule::Effort) -> Result<Parallel, Refusal> {
        let sequential_fields = [
            ("objective", self.objective.is_some()),
            ("max_switches", self.max_switches.is_some()),
            ("memory_limit_bytes", self.memory_limit_bytes.is_some()),
        ];
        if let Some((field, _)) = sequential_fields.iter().find(|(_, is_given)| *is_given) {
            return Err(conflict(field, format!("`{field}` is for tasks that run in turn, not on `resources`")));
        }
        match self.scheduler.unwrap_or_default() {
            Scheduler::Search => Ok(Parallel::Search(effort)),
            Scheduler::Heft => Ok(Parallel::Heft),
            Scheduler::Cpop => Ok(Parallel::Cpop),
            Scheduler::Pets => Ok(Parallel::Pets),
            Scheduler::Kahn | Scheduler::PlatformFirst => {
                Err(conflict("scheduler", "`kahn` and `platform_first` run tasks in turn, not on `resources`"))
            }
        }
    }
}

fn to_resources(given: &ResourcesBody) -> Result<Vec<Resource>, Refusal> {
    let count = match given {
        ResourcesBody::Equal(Count(count)) => *count as usize,
        ResourcesBody::Listed(listed) => listed.len(),
    };
    if count == 0 {
        return Err(Refusal::wrong("invalid_value", "give at least one resource, or leave `resources` out"));
    }
    if count > MAX_RESOURCES {
        let message = format!("there may be {MAX_RESOURCES} resources at most");
        return Err(Refusal::too_large("too_many_resources", message));
    }
    let ResourcesBody::Listed(listed) = given else {
        return Ok((1..=count)
            .map(|number| Resource { id: format!("r{number}"), speed: 1.0, platforms: None, pool: None })
            .collect());
    };
    let mut ids = BTreeSet::new();
    each(listed, |ResourceBody { id, speed, platforms, pool }| {
        let (id, speed) = (checked_name(id, "id")?.to_owned(), speed.unwrap_or(1.0));
        if !ids.insert(id.clone()) {
            return Err(Refusal::wrong("repeated_resource", format!("two resources have the id `{id}`")).within("id"));
        }
        if !SPEEDS.contains(&speed) {
            let message = format!("a speed lies between {:e} and {:e}, not at {speed}", SPEEDS.start(), SPEEDS.end());
            return Err(invalid("speed", message));
        }
        Ok(Resource { id, speed, platforms: platforms.clone(), pool: pool.clone() })
    })
}

// The derived code for an untagged enum would hide what is wrong inside a resource, and where.
impl<'de> Deserialize<'de> for ResourcesBody {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct CountOrList;

        impl<'de> Visitor<'de> for CountOrList {
            type Value = ResourcesBody;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number of resources, or a list of them")
            }

            fn visit_f64<E: de::Error>(self, count: f64) -> Result<Self::Value, E> {
                Count::deserialize(count.into_deserializer()).map(ResourcesBody::Equal)
            }

            fn visit_i64<E: de::Error>(self, count: i64) -> Result<Self::Value, E> {
                self.visit_f64(count as f64)
            }

            fn visit_u64<E: de::Error>(self, count: u64) -> Result<Self::Value, E> {
                self.visit_f64(count as f64)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                Deserialize::deserialize(SeqAccessDeserializer::new(items)).map(ResourcesBody::Listed)
            }
        }

        deserializer.deserialize_any(CountOrList)
    }
}
