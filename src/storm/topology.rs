//! A topology: components, the streams between them, and the rules for their executors.

use std::ops::Range;

use super::deployment::{CPU, Level};

/// The id of the component that tracks tuple trees.
pub const ACKER: &str = "__acker";

#[derive(Clone, Debug)]
pub struct Topology {
    pub name: String,
    /// The workers that it asks for. It never gets more.
    pub workers: usize,
    pub packing: Packing,
    /// The spouts and bolts, and the ackers if there are any.
    pub components: Vec<Component>,
    pub streams: Vec<Stream>,
    pub owner: Option<usize>,
    /// A lower number is more important.
    pub priority: u32,
    pub isolated_nodes: Option<usize>,
    pub worker_heap_mb: Option<f64>,
    /// The length of each executor's queue.
    pub queue_tuples: usize,
    /// The tuples that each task of a spout may have under way.
    pub max_spout_pending: Option<usize>,
    pub shuffle: Shuffle,
    pub rules: Vec<Rule>,
}

/// How the search treats a topology's `workers`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// The loads are known, so it may use fewer workers to keep traffic local.
    Packed,
    /// The loads are not known, so it uses all the workers and spreads them evenly over the nodes.
    Spread,
}

#[derive(Clone, Debug)]
pub struct Component {
    pub id: String,
    pub role: Role,
    /// The number of executors, from 1 to `tasks`.
    pub parallelism: usize,
    pub tasks: usize,
    /// The ways in which an executor can run. There is at least one.
    pub variants: Vec<Variant>,
    /// Each task's share of the keys, or of a spout's tuples. They add up to 1; empty if all are equal.
    pub task_shares: Vec<f64>,
    /// The size of each task's state. Empty for a stateless component.
    pub task_state_bytes: Vec<f64>,
    /// Each executor's measurements. Empty if none was measured.
    pub measured: Vec<Measured>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Spout { rate_per_s: f64 },
    Bolt { selectivity: f64 },
}

#[derive(Clone, Debug)]
pub struct Variant {
    /// None if the component declares no variants.
    pub name: Option<String>,
    /// The amount of each resource that one executor needs.
    pub needs: Vec<f64>,
    /// For CPU and memory: false if the need is only Storm's default, and neither declared nor measured.
    pub is_declared: [bool; 2],
    /// The time for one tuple on a node of speed 1. Zero if it is not known.
    pub service_ms: f64,
}

/// The measurements of one executor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measured {
    /// The variant that it ran as.
    pub variant: usize,
    pub in_per_s: Option<f64>,
    pub out_per_s: Option<f64>,
    /// The service time, converted to a node of speed 1 if the executor's node is known.
    pub service_ms: Option<f64>,
    pub cpu: Option<f64>,
    pub queue_fill: Option<f64>,
    pub backlog_tuples: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Stream {
    pub from: usize,
    pub to: usize,
    pub grouping: Grouping,
    pub tuple_bytes: f64,
    /// The stream's share of the tuples that the sender emits or, for `acks`, that it handles.
    pub share: f64,
    pub acks: bool,
    /// The measured traffic between pairs of executors. If there is any, it replaces the grouping.
    pub pairs: Vec<Pair>,
}

#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub sender: usize,
    pub receiver: usize,
    /// The pair's share of the stream's tuples.
    pub share: f64,
}

/// How a stream divides its tuples among the receivers. [`Topology::receiver_shares`] has the rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    #[default]
    Shuffle,
    LocalOrShuffle,
    Fields,
    PartialKey,
    Direct,
    All,
    Global,
}

/// Whether a shuffle is spread over all receivers, or prefers the nearest that can carry its load.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shuffle {
    #[default]
    Even,
    LoadAware,
}

/// How far a stream's routing depends on where its executors are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locality {
    None,
    /// Tuples stay in the sender's worker if a receiver is there, however busy.
    Worker,
    LoadAware,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub constraint: Constraint,
    pub components: Vec<usize>,
    pub level: Level,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// One scope holds all their executors.
    Together,
    /// No scope holds executors of two different components of the rule.
    Apart,
    /// No scope holds more than this many executors of any one component.
    Spread(usize),
}

impl Topology {
    /// Lists each executor as its component and its index.
    pub fn executors(&self) -> impl Iterator<Item = (usize, usize)> {
        self.components.iter().enumerate().flat_map(|(c, component)| (0..component.parallelism).map(move |e| (c, e)))
    }

    pub fn executor_count(&self) -> usize {
        self.components.iter().map(|component| component.parallelism).sum()
    }

    /// The workers that it asks for, but no more than it has executors.
    pub fn useful_workers(&self) -> usize {
        self.workers.min(self.executor_count())
    }

    /// The least amount of a resource that all its executors need together.
    pub fn min_need(&self, resource: usize) -> f64 {
        self.executors().map(|(c, executor)| self.components[c].min_need(executor, resource)).sum()
    }

    /// How many executors receive each tuple that is put on a stream.
    pub fn copies(&self, stream: &Stream) -> f64 {
        if stream.grouping == Grouping::All { self.components[stream.to].parallelism as f64 } else { 1.0 }
    }

    /// A tuple's time in an M/M/1 queue, as a multiple of the service time. A full queue is the upper bound.
    pub fn sojourn_factor(&self, utilization: f64) -> f64 {
        (1.0 / (1.0 - utilization).max(0.0)).min(self.queue_tuples as f64 + 1.0)
    }

    pub fn locality(&self, stream: &Stream) -> Locality {
        match (stream.grouping, self.shuffle) {
            _ if !stream.pairs.is_empty() => Locality::None,
            (Grouping::LocalOrShuffle, _) => Locality::Worker,
            (Grouping::Shuffle, Shuffle::LoadAware) => Locality::LoadAware,
            _ => Locality::None,
        }
    }

    /// Each receiver's share of what a stream delivers, if locality is ignored.
    pub fn receiver_shares(&self, stream: &Stream) -> Vec<f64> {
        let receiver = &self.components[stream.to];
        let even = 1.0 / receiver.parallelism as f64;
        if !stream.pairs.is_empty() {
            let mut shares = vec![0.0; receiver.parallelism];
            stream.pairs.iter().for_each(|pair| shares[pair.receiver] += pair.share);
            return shares;
        }
        let share = |executor| match stream.grouping {
            Grouping::Shuffle | Grouping::LocalOrShuffle | Grouping::All => even,
            Grouping::Fields | Grouping::Direct => receiver.key_share(executor),
            Grouping::PartialKey => (receiver.key_share(executor) + even) / 2.0,
            Grouping::Global => f64::from(executor == 0),
        };
        (0..receiver.parallelism).map(share).collect()
    }
}

impl Component {
    pub fn is_spout(&self) -> bool {
        matches!(self.role, Role::Spout { .. })
    }

    /// A spout's rate. None for a bolt.
    pub fn spout_rate(&self) -> Option<f64> {
        if let Role::Spout { rate_per_s } = self.role { Some(rate_per_s) } else { None }
    }

    /// Storm cuts the tasks into near-equal ranges, the longer ones first.
    pub fn task_range(&self, executor: usize) -> Range<usize> {
        let (each, longer) = (self.tasks / self.parallelism, self.tasks % self.parallelism);
        let start = |executor: usize| executor * each + executor.min(longer);
        start(executor)..start(executor + 1)
    }

    pub fn key_share(&self, executor: usize) -> f64 {
        let tasks = self.task_range(executor);
        if self.task_shares.is_empty() {
            return tasks.len() as f64 / self.tasks as f64;
        }
        self.task_shares[tasks].iter().sum()
    }

    pub fn need(&self, executor: usize, variant: usize, resource: usize) -> f64 {
        let measured = self.measured_as(executor, variant).filter(|_| resource == CPU).and_then(|seen| seen.cpu);
        measured.unwrap_or(self.variants[variant].needs[resource])
    }

    pub fn min_need(&self, executor: usize, resource: usize) -> f64 {
        (0..self.variants.len()).map(|variant| self.need(executor, variant, resource)).fold(f64::INFINITY, f64::min)
    }

    /// An executor's time for one tuple on a node of speed 1.
    pub fn service_ms(&self, executor: usize, variant: usize) -> f64 {
        let measured = self.measured_as(executor, variant).and_then(|seen| seen.service_ms);
        measured.unwrap_or(self.variants[variant].service_ms)
    }

    fn measured_as(&self, executor: usize, variant: usize) -> Option<&Measured> {
        self.measured.get(executor).filter(|seen| seen.variant == variant)
    }
}
