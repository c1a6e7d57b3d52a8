//! What an estimate of SQL tells its reader.

use serde::Serialize;

use super::Metrics;
use crate::cardinality::Basis;
use crate::engine::risk::Risk;
use crate::engine::spark::physical::JoinStrategy;
use crate::types::units::{Bytes, Rows, Seconds, TimeRange};

/// What a query costs on one cluster.
#[derive(Clone, Debug)]
pub struct SqlCost {
    pub time: TimeRange,
    pub evidence: Evidence,
    pub metrics: Metrics,
    /// The most that the executors hold at once, summed over them.
    pub memory: Bytes,
    /// The share of the cluster's cores that it keeps busy, averaged over its time.
    pub core_share: f64,
    /// Whether it does more than scan, filter and look up.
    pub has_exchanges: bool,
    /// The files of a partitioned write, which readers cannot infer from the table's size.
    pub partitioned_files: Option<u64>,
    pub risks: Vec<Risk>,
    pub explanation: Option<Explanation>,
}

#[derive(Clone, Debug)]
pub struct Explanation {
    /// As Spark would first plan them, inputs before their readers.
    pub join_strategies: Vec<JoinStrategy>,
    pub plan: Operator,
}

/// What a predicted time rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Evidence {
    pub source: EvidenceSource,
    /// The observed runs behind it.
    pub runs: usize,
}

/// `defaults`: no observed run. `other_clusters`: only runs elsewhere. `cluster`: runs of other work on this cluster.
/// `own_runs`: runs of this very work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceSource {
    #[default]
    Defaults,
    OtherClusters,
    Cluster,
    OwnRuns,
}

/// One operator of a query's plan, above its inputs.
#[derive(Clone, Debug, Serialize)]
pub struct Operator {
    /// `query` at the top; below it `scan`, `filter`, `shuffle`, `sort_merge_join` and so on.
    pub operator: &'static str,
    /// Its table or keys, and what Spark changes about it while it runs.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    pub rows: Rows,
    /// The rows times the plain sum of their columns' widths.
    pub bytes: Bytes,
    /// Its own part of the query's time, without its inputs'. All operators' seconds add up to the query's.
    pub seconds: Seconds,
    pub basis: Basis,
    /// What Spark takes the size to be when it picks a join.
    pub spark_bytes: Bytes,
    /// On the last operator of each stage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<StageCost>,
    /// The plan is too deep for JSON parsers, so `inputs` lists all operators below this one, each before its own.
    #[serde(rename = "flattened", skip_serializing_if = "std::ops::Not::not")]
    pub is_flattened: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Operator>,
}

/// The operators between two exchanges, which run as one set of tasks. Its seconds are parts of the query's time.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StageCost {
    pub tasks: u64,
    /// The rounds in which the cluster's cores get through the tasks.
    pub waves: u64,
    /// The busiest task's share of the stage's work.
    pub largest_task_share: f64,
    /// Adaptive execution spreads a hot key over several tasks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub splits_skew: bool,
    /// Written to disk for want of memory.
    pub spill_bytes: Bytes,
    /// Starting the stage and its tasks.
    pub overhead_seconds: Seconds,
    pub cpu_seconds: Seconds,
    /// Waiting for the disk, beyond what computing hides.
    pub disk_seconds: Seconds,
    /// Likewise for the network.
    pub network_seconds: Seconds,
}
