//! The machines that a workflow runs on: Table 1 of Xu et al. 2021, with memory and Spark's settings.

mod conf;
mod memory;
mod settings;
mod throughput;
mod values;

pub use conf::SparkConf;
pub use memory::WorkerMemory;
pub use settings::{SparkSettings, SparkVersion};
pub use throughput::Throughput;

use crate::units::{Bytes, BytesPerSecond, Seconds};

/// A validated cluster. A node is one Spark executor.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// N, at least 1.
    pub nodes: u32,
    /// NC, at least 1.
    pub cores_per_node: u32,
    pub executor_memory: Bytes,
    pub driver_memory: Bytes,
    /// What one Python process may use.
    pub python_memory: Bytes,
    pub spark_version: SparkVersion,
    /// δr.
    pub disk_read: Throughput,
    /// δw.
    pub disk_write: Throughput,
    /// ρi.
    pub network: Throughput,
    /// The fixed cost of a change of platform.
    pub switch_time: Seconds,
    pub spark: SparkSettings,
    /// What the executors hold in their cache while a query runs.
    pub cached: Bytes,
}

impl Cluster {
    /// N · NC.
    pub fn cores(&self) -> f64 {
        f64::from(self.nodes) * f64::from(self.cores_per_node)
    }

    /// How many tasks a node runs at once.
    pub fn slots_per_node(&self) -> f64 {
        f64::from((self.cores_per_node / self.spark.task_cpus).max(1))
    }

    /// How many tasks the cluster runs at once.
    pub fn slots(&self) -> f64 {
        f64::from(self.nodes) * self.slots_per_node()
    }

    /// The fewest tasks into which Spark tries to split work.
    pub fn parallelism(&self) -> f64 {
        self.spark.default_parallelism.map_or(self.cores(), f64::from)
    }
}

/// One modest machine with a solid-state disk.
impl Default for Cluster {
    fn default() -> Self {
        let mib_per_s = |mib: f64| Throughput::flat(BytesPerSecond(mib * Bytes::MIB.0));
        Self {
            nodes: 1,
            cores_per_node: 4,
            executor_memory: Bytes::GIB * 8.0,
            driver_memory: Bytes::GIB * 4.0,
            python_memory: Bytes::GIB * 8.0,
            spark_version: (4, 0),
            disk_read: mib_per_s(200.0),
            disk_write: mib_per_s(100.0),
            network: mib_per_s(100.0),
            switch_time: Seconds(0.5),
            spark: SparkSettings::default(),
            cached: Bytes::ZERO,
        }
    }
}
