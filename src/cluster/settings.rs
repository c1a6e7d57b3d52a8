//! The Spark settings that change an estimate. Others are accepted and ignored, as Spark ignores what it doesn't know.

use std::collections::BTreeMap;

use super::Cluster;
use crate::refusal::Refusal;
use crate::units::Bytes;

/// Settings as users write them.
pub type SparkConf = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub struct SparkSettings {
    pub max_partition_bytes: Bytes,
    pub shuffle_partitions: u32,
    /// `None` when automatic broadcasts are off.
    pub broadcast_threshold: Option<Bytes>,
}

/// Spark's own defaults.
impl Default for SparkSettings {
    fn default() -> Self {
        Self {
            max_partition_bytes: Bytes::MIB * 128.0,
            shuffle_partitions: 200,
            broadcast_threshold: Some(Bytes::MIB * 10.0),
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
        Ok(cluster)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), Expected> {
        match key {
            "spark.executor.instances" => self.nodes = count(value)?,
            "spark.executor.cores" => self.cores_per_node = count(value)?,
            "spark.executor.memory" => self.executor_memory = size(value, Bytes::MIB)?,
            "spark.driver.memory" => self.driver_memory = size(value, Bytes::MIB)?,
            "spark.sql.files.maxPartitionBytes" => self.spark.max_partition_bytes = size(value, Bytes(1.0))?,
            "spark.sql.shuffle.partitions" => self.spark.shuffle_partitions = count(value)?,
            "spark.sql.autoBroadcastJoinThreshold" => self.spark.broadcast_threshold = threshold(value)?,
            _ => {}
        }
        Ok(())
    }
}

/// What a setting's value should have been.
type Expected = &'static str;

fn count(value: &str) -> Result<u32, Expected> {
    value.parse().ok().filter(|count| *count > 0).ok_or("a whole number of at least 1")
}

fn size(value: &str, bare_unit: Bytes) -> Result<Bytes, Expected> {
    Bytes::parse(value, bare_unit).filter(|size| size.0 >= 1.0).ok_or("a size such as 512m or 8g")
}

fn threshold(value: &str) -> Result<Option<Bytes>, Expected> {
    let size = Bytes::parse(value.trim_start_matches('-'), Bytes(1.0)).ok_or("a size such as 10m, or -1")?;
    Ok((!value.starts_with('-')).then_some(size))
}
