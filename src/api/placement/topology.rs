//! A topology as a request declares it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::component::{ComponentBody, ComponentKind};
use super::names::Names;
use super::numbers::{amount, at_most, optional_count, optional_positive};
use crate::api::check::{conflict, each, inside, invalid};
use crate::api::json::Count;
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::stream::{
    ACKER, Component, Demand, Grouping, Level, Packing, Rates, Rule, Shuffle, Stream, StreamOrder, Topology,
};
use crate::units::Bytes;

const MOST_COMPONENTS: usize = 20_000;
const MOST_TASKS: usize = 4_000_000;
const MOST_EXECUTORS_EACH: usize = 50_000;
const MOST_STREAMS_EACH: usize = 5_000;
const MOST_RULES_EACH: usize = 100;
/// A topology's streams times its executors bounds the memory of routing it and of searching.
const MOST_STREAMS_BY_EXECUTORS: usize = 10_000_000;

const TUPLE_BYTES: f64 = 100.0;
/// Two longs, and the header of a tuple.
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
    /// Lower wins. Default 29.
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
    /// Of the sender's output. Default 1.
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

/// Before anything is allocated for them.
pub fn check_extent(bodies: &[TopologyBody], limits: Limits) -> Result<(), Refusal> {
    let (mut components, mut executors, mut tasks, mut work) = (0, 0, 0, 0);
    each(bodies, |body| {
        let ackers = body.ackers.map_or(0, |Count(ackers)| ackers as usize);
        let own = ackers + body.components.iter().map(ComponentBody::executors).sum::<usize>();
        components += body.components.len();
        executors += own;
        tasks += body.components.iter().map(ComponentBody::task_count).sum::<usize>();
        at_most(components, MOST_COMPONENTS, "components")?;
        limits.check_executors(executors)?;
        at_most(own, MOST_EXECUTORS_EACH, "executors in a topology")?;
        at_most(tasks, MOST_TASKS, "tasks")?;
        inside("streams", at_most(body.streams.len(), MOST_STREAMS_EACH, "streams in a topology"))?;
        inside("rules", at_most(body.rules.len(), MOST_RULES_EACH, "rules in a topology"))?;
        work += own * (body.streams.len() + body.components.len());
        at_most(work, MOST_STREAMS_BY_EXECUTORS, "pairs of an executor and a stream or component of its topology")
    })
    .map(drop)
}

/// How far each topology may grow so that all still pass [`check_extent`]: by an equal share of the room that is left.
pub fn most_executors(topologies: &[Topology], limits: Limits) -> impl Iterator<Item = usize> {
    let breadth = |topology: &Topology| topology.streams.len() + topology.components.len();
    let spare_executors = limits.executors.saturating_sub(topologies.iter().map(Topology::executor_count).sum());
    let spare_work =
        MOST_STREAMS_BY_EXECUTORS.saturating_sub(topologies.iter().map(|it| it.executor_count() * breadth(it)).sum());
    topologies.iter().map(move |topology| {
        let growth = spare_executors.min(spare_work / breadth(topology)) / topologies.len();
        (topology.executor_count() + growth).min(MOST_EXECUTORS_EACH)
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
            shuffle: self.shuffle.unwrap_or_default(),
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

    /// Where no load is declared, the defaults must not make a cycle's rates diverge: less and less goes back round.
    fn damp_cycles(&self, topology: &mut Topology) {
        if self.components.iter().any(|body| body.selectivity.is_some()) {
            return;
        }
        let order = StreamOrder::of(topology);
        let is_guessed = |&s: &usize| self.streams[s].share.is_none() && order.closes_cycle(&topology.streams[s]);
        let guessed: Vec<usize> = (0..self.streams.len()).filter(is_guessed).collect();
        for share in [1e-1, 1e-3, 1e-6, 0.0] {
            guessed.iter().for_each(|&s| topology.streams[s].share = share);
            if guessed.is_empty() || Rates::of(topology).is_ok() {
                return;
            }
        }
    }
}

fn acks(from: usize, to: usize) -> Stream {
    Stream { from, to, grouping: Grouping::Fields, tuple_bytes: ACK_BYTES, share: 1.0, acks: true, pairs: Vec::new() }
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
            grouping: self.grouping.unwrap_or_default(),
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
        let demand = match (self.kind, optional_count(self.max, "max")?, components.len()) {
            (_, _, 0) => return Err(invalid("components", "a rule needs a component")),
            (RuleKind::Spread, most, _) => Demand::Spread(most.unwrap_or(1)),
            (_, Some(_), _) => return Err(conflict("max", "`max` is for a rule of the kind `spread`")),
            (RuleKind::Together, ..) => Demand::Together,
            (RuleKind::Apart, _, 1) => Demand::Spread(1),
            (RuleKind::Apart, ..) => Demand::Apart,
        };
        Ok(Rule { demand, components, level: self.level.unwrap_or(Level::Node) })
    }
}
