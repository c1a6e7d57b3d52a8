//! How much memory each of Spark's processes has, and its hard limits.

use super::Cluster;
use crate::units::Bytes;

/// Of each heap, for Spark's own objects.
const RESERVED: Bytes = Bytes(300.0 * Bytes::MIB.0);
const LEAST_OVERHEAD: Bytes = Bytes(384.0 * Bytes::MIB.0);
const BROADCAST_LIMIT: Bytes = Bytes(8.0 * Bytes::GIB.0);

/// What a container allows beyond the heap. That is all that its Python processes get.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Containers {
    /// `None` where nothing is known to enforce a container's size.
    pub manager: Option<Manager>,
    /// Whether the driver runs in one, if the deploy mode is set.
    pub holds_driver: Option<bool>,
    pub driver: Overhead,
    pub executor: Overhead,
    /// `spark.executor.pyspark.memory`.
    pub workers: Option<Bytes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Yarn,
    Kubernetes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Overhead {
    pub size: Option<Bytes>,
    pub factor: Option<f64>,
}

impl Manager {
    pub fn of(master: &str) -> Option<Self> {
        let managers = [("yarn", Self::Yarn), ("k8s:", Self::Kubernetes)];
        managers.into_iter().find(|(prefix, _)| master.starts_with(prefix)).map(|(_, manager)| manager)
    }
}

impl Overhead {
    /// `None` if neither a setting nor a manager says that there is a container.
    fn beyond(self, heap: Bytes, manager: Option<Manager>) -> Option<Bytes> {
        let usual = manager.map(|manager| if manager == Manager::Kubernetes { 0.4 } else { 0.1 });
        self.size.or_else(|| Some((heap * self.factor.or(usual)?).max(LEAST_OVERHEAD)))
    }
}

impl Cluster {
    /// Whether the tasks run in the driver's process.
    pub fn is_local(&self) -> bool {
        self.spark.local.is_some()
    }

    /// What an executor's tasks and cache share.
    pub fn unified_memory(&self) -> Bytes {
        ((self.executor_memory - RESERVED) * self.spark.memory_fraction).max(Bytes::MIB)
    }

    /// What an executor's tasks share.
    pub fn execution_memory(&self) -> Bytes {
        let on_heap =
            || self.unified_memory() - self.cached_on_a_node().min(self.unified_memory() * self.spark.storage_fraction);
        self.spark.off_heap_size.filter(|_| self.spark.uses_off_heap).unwrap_or_else(on_heap)
    }

    /// What a task may have of that while all cores are busy.
    pub fn task_memory(&self) -> Bytes {
        self.execution_memory() / self.slots_per_node()
    }

    /// The executor's heap under which `task_memory` is `each`.
    pub fn heap_for_tasks(&self, each: Bytes) -> Bytes {
        let execution = each * self.slots_per_node();
        self.heap_with((execution + self.cached_on_a_node()).min(execution / (1.0 - self.spark.storage_fraction)))
    }

    fn cached_on_a_node(&self) -> Bytes {
        self.cached / f64::from(self.nodes)
    }

    /// The executor's heap that yields so much unified memory.
    pub fn heap_with(&self, unified: Bytes) -> Bytes {
        unified / self.spark.memory_fraction + RESERVED
    }

    /// The setting that sizes the heap in which tasks run.
    pub fn executor_memory_key(&self) -> &'static str {
        if self.is_local() { "spark.driver.memory" } else { "spark.executor.memory" }
    }

    /// Spark refuses to broadcast so much. The limit can be set from 4.1.
    pub fn broadcast_limit(&self) -> Bytes {
        self.spark.max_broadcast_size.filter(|_| self.spark_version >= (4, 1)).unwrap_or(BROADCAST_LIMIT)
    }

    /// What all Python workers of one executor may use, with the setting that raises it. `None` outside containers.
    pub fn worker_memory(&self) -> Option<(Bytes, &'static str)> {
        let Containers { manager, executor, workers, .. } = self.spark.containers;
        let overhead = executor.beyond(self.executor_memory, manager).filter(|_| !self.is_local());
        let own = workers.map(|workers| (workers, "spark.executor.pyspark.memory"));
        own.or(overhead.map(|overhead| (overhead, "spark.executor.memoryOverhead")))
    }

    /// What the driver's container leaves for its Python process, if it runs in one.
    pub fn driver_overhead(&self) -> Option<Bytes> {
        let Containers { manager, holds_driver, driver, .. } = self.spark.containers;
        let overhead = driver.beyond(self.driver_memory, manager.filter(|_| holds_driver == Some(true)));
        overhead.filter(|_| !self.is_local() && holds_driver != Some(false))
    }
}
