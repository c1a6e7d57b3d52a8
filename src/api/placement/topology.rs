//! A topology as a request declares it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::component::{ComponentBody, ComponentKind};
use super::enums::{Grouping, Level, Shuffle};
use super::names::Names;
use super::numbers::{amount, at_most, optional_count, optional_positive};
use crate::api::check::{conflict, each, inside, invalid};
use crate::api::json::Count;
use crate::storm::{self, ACKER, Component, Constraint, Packing, Rule, Stream, Topology};
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;
use crate::types::units::Bytes;

const MAX_COMPONENTS: usize = 20_000;
const MAX_TASKS: usize = 4_000_000;
const MAX_EXECUTORS_EACH: usize = 50_000;
const MAX_STREAMS_EACH: usize = 5_000;
const MAX_RULES_EACH: usize = 100;
/// This bounds the memory of routing and searching, which grows with a topology's streams times its executors.
const MAX_STREAMS_BY_EXECUTORS: usize = 10_000_000;

const TUPLE_BYTES: f64 = 100.0;
/// An ack is two longs and a tuple header.
const ACK_BYTES: f64 = 24.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Topology)]
pub struct TopologyBody {
    pub name: String,
    /// Default 1, as in Storm. The search uses fewer only if the `cpu` of every component and node is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workers: Option<Count>,
    pub components: Vec<ComponentBody>,
    #[serde(default)]
    pub streams: Vec<StreamBody>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// A lower number is more important. Default 29.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Count>,
    /// The topology runs on this many nodes, and nothing else runs there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolated_nodes: Option<Count>,
    /// The most memory that a worker's executors may take. By default, unlimited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_heap_mb: Option<f64>,
    /// Adds a component `__acker` with this many executors, to which all others report. Default 0. Declare a bolt of
    /// that id to give them other needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ackers: Option<Count>,
    /// The length of each executor's queue. Default 32768.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_tuples: Option<Count>,
    /// The tuples that each task of a spout may have under way, if there are ackers. With too few to fill a queue, a
    /// load-aware shuffle never leaves its nearest receivers. By default, unlimited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_spout_pending: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shuffle: Option<Shuffle>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleBody>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = TopologyStream)]
pub struct StreamBody {
    pub from: String,
    pub to: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grouping: Option<Grouping>,
    /// Default 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tuple_bytes: Option<Bytes>,
    /// The stream's share of the sender's output. Default 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = PlacementRule)]
pub struct RuleBody {
    pub kind: RuleKind,
    pub components: Vec<String>,
    /// Default `node`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<Level>,
    /// For `spread`. Default 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Count>,
}

/// `together`: one worker, node or rack holds all their executors. `apart`: none holds executors of two of them (or two
/// executors, if one component is named). `spread`: none holds more than `max` executors of any one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RuleKind {
    Together,
    Apart,
    Spread,
}

/// Checks the topologies' sizes against the limits, before any memory is allocated for them.
pub fn check_extent(bodies: &[TopologyBody], limits: Limits) -> Result<(), Refusal> {
    let (mut components, mut executors, mut tasks, mut work) = (0, 0, 0, 0);
    each(bodies, |body| {
        let ackers = body.ackers.map_or(0, |Count(ackers)| ackers as usize);
        let own = ackers + body.components.iter().map(ComponentBody::executors).sum::<usize>();
        components += body.components.len();
        executors += own;
        tasks += body.components.iter().map(ComponentBody::task_count).sum::<usize>();
        at_most(components, MAX_COMPONENTS, "components")?;
        limits.check_executors(executors)?;
        at_most(own, MAX_EXECUTORS_EACH, "executors in a topology")?;
        at_most(tasks, MAX_TASKS, "tasks")?;
        inside("streams", at_most(body.streams.len(), MAX_STREAMS_EACH, "streams in a topology"))?;
        inside("rules", at_most(body.rules.len(), MAX_RULES_EACH, "rules in a topology"))?;
        work += own * (body.streams.len() + body.components.len());
        at_most(work, MAX_STREAMS_BY_EXECUTORS, "pairs of an executor and a stream or component of its topology")
    })
    .map(drop)
}

/// The most executors that each topology may grow to, so that all still pass [`check_extent`]. They share the spare
/// room equally.
pub fn max_executors(topologies: &[Topology], limits: Limits) -> impl Iterator<Item = usize> {
    let breadth = |topology: &Topology| topology.streams.len() + topology.components.len();
    let spare_executors = limits.executors.saturating_sub(topologies.iter().map(Topology::executor_count).sum());
    let spare_work =
        MAX_STREAMS_BY_EXECUTORS.saturating_sub(topologies.iter().map(|it| it.executor_count() * breadth(it)).sum());
    topologies.iter().map(move |topology| {
        let growth = spare_executors.min(spare_work / breadth(topology)) / topologies.len();
        (topology.executor_count() + growth).min(MAX_EXECUTORS_EACH)
    })
}

impl TopologyBody {
    /// The names of the further resources that its executors need.
    pub fn resources(&self) -> impl Iterator<Item = &String> {
        self.components.iter().flat_map(ComponentBody::resources)
    }

    pub fn to_topology(&self, owner: Option<usize>, resources: &[String]) -> Result<Topology, Refusal> {
        if self.components.is_empty() {
            return Err(invalid("components", "a topology needs a component"));
        }
        let mut ids = Names::new("component");
        let components =
            each(&self.components, |body| ids.add(&body.id, "id").and_then(|_| body.to_component(resources)));
        let mut components = inside("components", components)?;
        let mut streams = inside("streams", each(&self.streams, |body| body.to_stream(&ids, &components)))?;
        if let Some(acker) = self.acker(&mut ids, &mut components, resources)? {
            streams.extend((0..components.len()).filter(|&from| from != acker).map(|from| acks(from, acker)));
        }
        let mut topology = Topology {
            name: self.name.clone(),
            workers: optional_count(self.workers, "workers")?.unwrap_or(1),
            packing: Packing::Packed,
            components,
            streams,
            owner,
            priority: self.priority.map_or(29, |Count(priority)| priority),
            isolated_nodes: optional_count(self.isolated_nodes, "isolated_nodes")?,
            worker_heap_mb: optional_positive(self.worker_heap_mb, "worker_heap_mb")?,
            queue_tuples: optional_count(self.queue_tuples, "queue_tuples")?.unwrap_or(32_768),
            max_spout_pending: optional_count(self.max_spout_pending, "max_spout_pending")?,
            shuffle: self.shuffle.map(Into::into).unwrap_or_default(),
            rules: inside("rules", each(&self.rules, |body| body.to_rule(&ids)))?,
        };
        self.damp_cycles(&mut topology);
        Ok(topology)
    }

    /// The index of the ackers' component, which is added unless it was declared.
    fn acker(&self, ids: &mut Names, all: &mut Vec<Component>, resources: &[String]) -> Result<Option<usize>, Refusal> {
        match (ids.get(ACKER), self.ackers) {
            (_, None | Some(Count(0))) => Ok(None),
            (None, Some(ackers)) => {
                let id = ids.add(ACKER, "ackers")?;
                let body =
                    ComponentBody { id, kind: ComponentKind::Bolt, parallelism: Some(ackers), ..Default::default() };
                all.push(body.to_component(resources)?);
                Ok(Some(all.len() - 1))
            }
            (Some(c), Some(Count(ackers))) if all[c].is_spout() || ackers as usize != all[c].parallelism => {
                Err(conflict("ackers", format!("a declared `{ACKER}` is a bolt, with `ackers` as its parallelism")))
            }
            (declared, _) => Ok(declared),
        }
    }

    /// If no selectivity is declared, the defaults must not make the rates in a cycle diverge.
    fn damp_cycles(&self, topology: &mut Topology) {
        if self.components.iter().any(|body| body.selectivity.is_some()) {
            return;
        }
        storm::damp_cycles(topology, |s| self.streams.get(s).is_some_and(|body| body.share.is_none()));
    }
}

fn acks(from: usize, to: usize) -> Stream {
    Stream {
        from,
        to,
        grouping: storm::Grouping::Fields,
        tuple_bytes: ACK_BYTES,
        share: 1.0,
        acks: true,
        pairs: Vec::new(),
    }
}

impl StreamBody {
    fn to_stream(&self, ids: &Names, components: &[Component]) -> Result<Stream, Refusal> {
        let (from, to) = (ids.find(&self.from, "from")?, ids.find(&self.to, "to")?);
        if components[to].is_spout() {
            return Err(conflict("to", format!("`{}` is a spout, and a spout reads no stream", self.to)));
        }
        Ok(Stream {
            from,
            to,
            grouping: self.grouping.map(Into::into).unwrap_or_default(),
            tuple_bytes: amount(self.tuple_bytes.map_or(TUPLE_BYTES, |Bytes(bytes)| bytes), "tuple_bytes")?,
            share: amount(self.share.unwrap_or(1.0), "share")?,
            acks: false,
            pairs: Vec::new(),
        })
    }
}

impl RuleBody {
    fn to_rule(&self, ids: &Names) -> Result<Rule, Refusal> {
        let mut components =
            inside("components", each(&self.components, |id| ids.get(id).ok_or_else(|| ids.unknown(id))))?;
        components.sort_unstable();
        components.dedup();
        let constraint = match (self.kind, optional_count(self.max, "max")?, components.len()) {
            (_, _, 0) => return Err(invalid("components", "a rule needs a component")),
            (RuleKind::Spread, max, _) => Constraint::Spread(max.unwrap_or(1)),
            (_, Some(_), _) => return Err(conflict("max", "`max` is for a rule of the kind `spread`")),
            (RuleKind::Together, ..) => Constraint::Together,
            (RuleKind::Apart, _, 1) => Constraint::Spread(1),
            (RuleKind::Apart, ..) => Constraint::Apart,
        };
        Ok(Rule { constraint, components, level: self.level.unwrap_or(Level::Node).into() })
    }
}
