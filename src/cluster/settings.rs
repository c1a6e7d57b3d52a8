//! The Spark settings that change an estimate. As in Spark, keys are case-sensitive and unknown ones are ignored.

use std::collections::BTreeMap;

use super::Cluster;
use super::memory::{Containers, Manager};
use super::values::{
    A_SIZE, BYTE, Expected, count, factor, fraction, limit, most, share, size, switch, threshold, timeout,
};
use crate::refusal::Refusal;
use crate::units::{Bytes, Seconds};

/// Settings as users write them.
pub type SparkConf = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub struct SparkSettings {
    /// Set if `spark.master` puts everything into the driver's process.
    pub(super) local: Option<Local>,
    pub task_cpus: u32,
    pub default_parallelism: Option<u32>,
    /// The share of the heap for tasks and cache.
    pub memory_fraction: f64,
    /// The part of that from which tasks cannot evict the cache.
    pub(super) storage_fraction: f64,
    pub(super) uses_off_heap: bool,
    pub(super) off_heap_size: Option<Bytes>,
    /// Whether Spark sizes joins by row counts.
    pub cost_based: bool,
    pub max_partition_bytes: Bytes,
    pub open_cost: Bytes,
    pub min_file_partitions: Option<u32>,
    pub file_compression_factor: f64,
    pub parquet_filter_pushdown: bool,
    pub dynamic_partition_pruning: bool,
    /// Whether `INSERT OVERWRITE` keeps the partitions for which it has no rows.
    pub dynamic_overwrite: bool,
    pub shuffle_partitions: u32,
    pub reuse_exchanges: bool,
    /// `None` when automatic broadcasts are off.
    pub broadcast_threshold: Option<Bytes>,
    pub prefer_sort_merge: bool,
    /// Of what the tasks of one action send to the driver. `None` when there is no limit.
    pub max_result_size: Option<Bytes>,
    pub(super) max_broadcast_size: Option<Bytes>,
    /// `None` when there is no limit.
    pub broadcast_timeout: Option<Seconds>,
    /// Whether `toPandas()` goes through Arrow, if that is set.
    pub arrow: Option<bool>,
    /// The most rows that a Python function gets at once. `None` when there is no limit.
    pub arrow_batch: Option<u32>,
    pub spread_null_keys: bool,
    pub(super) containers: Containers,
    adaptive_enabled: Option<bool>,
    adaptive: Adaptive,
}

/// `spark.sql.adaptive.*`.
#[derive(Clone, Debug, PartialEq)]
pub struct Adaptive {
    pub coalesce: bool,
    pub parallelism_first: bool,
    pub initial_partitions: Option<u32>,
    pub advisory_partition_size: Bytes,
    pub min_partition_size: Bytes,
    /// The outer `None` stands for the threshold of the first plan.
    pub broadcast_threshold: Option<Option<Bytes>>,
    pub skew_join: bool,
    /// A hot key is split even where that takes one more shuffle.
    pub force_skew_join: bool,
    pub skew_factor: f64,
    pub skew_threshold: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Local {
    Threads(u32),
    AllCores,
}

/// Spark's own defaults.
impl Default for SparkSettings {
    fn default() -> Self {
        Self {
            local: None,
            task_cpus: 1,
            default_parallelism: None,
            memory_fraction: 0.6,
            storage_fraction: 0.5,
            uses_off_heap: false,
            off_heap_size: None,
            cost_based: false,
            max_partition_bytes: Bytes::MIB * 128.0,
            open_cost: Bytes::MIB * 4.0,
            min_file_partitions: None,
            file_compression_factor: 1.0,
            parquet_filter_pushdown: true,
            dynamic_partition_pruning: true,
            dynamic_overwrite: false,
            shuffle_partitions: 200,
            reuse_exchanges: true,
            broadcast_threshold: Some(Bytes::MIB * 10.0),
            prefer_sort_merge: true,
            max_result_size: Some(Bytes::GIB),
            max_broadcast_size: None,
            broadcast_timeout: Some(Seconds(300.0)),
            arrow: None,
            arrow_batch: Some(10_000),
            spread_null_keys: false,
            containers: Containers::default(),
            adaptive_enabled: None,
            adaptive: Adaptive {
                coalesce: true,
                parallelism_first: true,
                initial_partitions: None,
                advisory_partition_size: Bytes::MIB * 64.0,
                min_partition_size: Bytes::MIB,
                broadcast_threshold: None,
                skew_join: true,
                force_skew_join: false,
                skew_factor: 5.0,
                skew_threshold: Bytes::MIB * 256.0,
            },
        }
    }
}

impl Cluster {
    /// This cluster with `conf` laid over it. A refusal points at the setting's key.
    pub fn with_conf(&self, conf: &SparkConf) -> Result<Self, Refusal> {
        let mut cluster = self.clone();
        for (key, value) in conf {
            cluster.set(key, value.trim()).map_err(|expected| {
                Refusal::wrong("invalid_setting", format!("`{key}` must be {expected}, not `{value}`")).within(key)
            })?;
        }
        // A local Spark has no executors, whatever their settings say: its tasks run in the driver.
        if let Some(local) = cluster.spark.local {
            cluster.nodes = 1;
            cluster.cores_per_node = if let Local::Threads(threads) = local { threads } else { self.cores_per_node };
            let sets_driver = conf.contains_key("spark.driver.memory");
            cluster.executor_memory = if sets_driver { cluster.driver_memory } else { self.executor_memory };
        }
        let sizes_driver = |key: &String| key.starts_with("spark.driver.memory") || key == "spark.submit.deployMode";
        if conf.keys().any(sizes_driver) {
            cluster.python_memory = cluster.driver_overhead().unwrap_or(cluster.python_memory);
        }
        Ok(cluster)
    }

    /// With executors of the same size, if it is a local Spark.
    pub fn distributed(&self) -> Self {
        Self { spark: SparkSettings { local: None, ..self.spark.clone() }, ..self.clone() }
    }

    /// The settings of adaptive execution, if it is on. It is by default from Spark 3.2.
    pub fn adaptive(&self) -> Option<&Adaptive> {
        self.spark.adaptive_enabled.unwrap_or(self.spark_version >= (3, 2)).then_some(&self.spark.adaptive)
    }

    /// Of a shuffle, before adaptive execution merges them.
    pub fn shuffle_partitions(&self) -> u32 {
        let initial = self.adaptive().filter(|adaptive| adaptive.coalesce).and_then(|it| it.initial_partitions);
        initial.unwrap_or(self.spark.shuffle_partitions)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), Expected> {
        let spark = &mut self.spark;
        match key {
            "spark.master" => (spark.local, spark.containers.manager) = (master(value)?, Manager::of(value)),
            "spark.submit.deployMode" => spark.containers.holds_driver = Some(value.eq_ignore_ascii_case("cluster")),
            "spark.driver.memoryOverhead" => spark.containers.driver.size = Some(size(value, Bytes::MIB)?),
            "spark.driver.memoryOverheadFactor" => spark.containers.driver.factor = Some(factor(value)?),
            "spark.executor.memoryOverhead" => spark.containers.executor.size = Some(size(value, Bytes::MIB)?),
            "spark.executor.memoryOverheadFactor" => spark.containers.executor.factor = Some(factor(value)?),
            "spark.executor.pyspark.memory" => spark.containers.workers = limit(value, Bytes::MIB)?,
            "spark.driver.maxResultSize" => spark.max_result_size = limit(value, BYTE)?,
            "spark.sql.maxBroadcastTableSize" => spark.max_broadcast_size = Some(size(value, BYTE)?),
            "spark.sql.broadcastTimeout" => spark.broadcast_timeout = timeout(value)?,
            "spark.sql.execution.arrow.pyspark.enabled" | "spark.sql.execution.arrow.enabled" => {
                spark.arrow = Some(switch(value)?);
            }
            "spark.sql.execution.arrow.maxRecordsPerBatch" => spark.arrow_batch = most(value)?,
            "spark.sql.shuffle.spreadNullJoinKeys.enabled" => spark.spread_null_keys = switch(value)?,
            "spark.executor.instances" => self.nodes = count(value)?,
            "spark.executor.cores" => self.cores_per_node = count(value)?,
            "spark.executor.memory" => self.executor_memory = size(value, Bytes::MIB)?,
            "spark.driver.memory" => self.driver_memory = size(value, Bytes::MIB)?,
            "spark.task.cpus" => spark.task_cpus = count(value)?,
            "spark.default.parallelism" => spark.default_parallelism = Some(count(value)?),
            "spark.memory.fraction" => spark.memory_fraction = fraction(value)?,
            "spark.memory.storageFraction" => spark.storage_fraction = share(value)?,
            "spark.memory.offHeap.enabled" => spark.uses_off_heap = switch(value)?,
            "spark.memory.offHeap.size" => spark.off_heap_size = limit(value, BYTE)?,
            "spark.sql.cbo.enabled" => spark.cost_based = switch(value)?,
            "spark.sql.files.maxPartitionBytes" => spark.max_partition_bytes = size(value, BYTE)?,
            "spark.sql.files.openCostInBytes" => spark.open_cost = Bytes::parse(value, BYTE).ok_or(A_SIZE)?,
            "spark.sql.files.minPartitionNum" => spark.min_file_partitions = Some(count(value)?),
            "spark.sql.sources.fileCompressionFactor" => spark.file_compression_factor = factor(value)?,
            "spark.sql.parquet.filterPushdown" => spark.parquet_filter_pushdown = switch(value)?,
            "spark.sql.optimizer.dynamicPartitionPruning.enabled" => spark.dynamic_partition_pruning = switch(value)?,
            "spark.sql.sources.partitionOverwriteMode" => spark.dynamic_overwrite = is_dynamic(value)?,
            // Databricks' way to leave it to adaptive execution.
            "spark.sql.shuffle.partitions" if value == "auto" => {}
            "spark.sql.shuffle.partitions" => spark.shuffle_partitions = count(value)?,
            "spark.sql.exchange.reuse" => spark.reuse_exchanges = switch(value)?,
            "spark.sql.autoBroadcastJoinThreshold" => spark.broadcast_threshold = threshold(value)?,
            "spark.sql.join.preferSortMergeJoin" => spark.prefer_sort_merge = switch(value)?,
            "spark.sql.adaptive.enabled" => spark.adaptive_enabled = Some(switch(value)?),
            _ => key.strip_prefix("spark.sql.adaptive.").map_or(Ok(()), |key| spark.adaptive.set(key, value))?,
        }
        Ok(())
    }
}

impl Adaptive {
    fn set(&mut self, key: &str, value: &str) -> Result<(), Expected> {
        match key {
            "coalescePartitions.enabled" => self.coalesce = switch(value)?,
            "coalescePartitions.parallelismFirst" => self.parallelism_first = switch(value)?,
            "coalescePartitions.initialPartitionNum" => self.initial_partitions = Some(count(value)?),
            "coalescePartitions.minPartitionSize" => self.min_partition_size = size(value, BYTE)?,
            "advisoryPartitionSizeInBytes" => self.advisory_partition_size = size(value, BYTE)?,
            "autoBroadcastJoinThreshold" => self.broadcast_threshold = Some(threshold(value)?),
            "forceOptimizeSkewedJoin" => self.force_skew_join = switch(value)?,
            "skewJoin.enabled" => self.skew_join = switch(value)?,
            "skewJoin.skewedPartitionFactor" => self.skew_factor = factor(value)?,
            "skewJoin.skewedPartitionThresholdInBytes" => self.skew_threshold = size(value, BYTE)?,
            _ => {}
        }
        Ok(())
    }
}

fn is_dynamic(mode: &str) -> Result<bool, Expected> {
    match mode.to_ascii_lowercase().as_str() {
        "dynamic" => Ok(true),
        "static" => Ok(false),
        _ => Err("static or dynamic"),
    }
}

fn master(value: &str) -> Result<Option<Local>, Expected> {
    let Some(bracketed) = value.strip_prefix("local[") else {
        return Ok((value == "local").then_some(Local::Threads(1)));
    };
    // After a comma comes the number of tries of a task.
    let local = match bracketed.strip_suffix(']').and_then(|inside| inside.split(',').next()).map(str::trim) {
        Some("*") => Some(Local::AllCores),
        threads => threads.and_then(|threads| count(threads).ok()).map(Local::Threads),
    };
    local.map(Some).ok_or("local, local[4], local[*] or a cluster manager")
}
