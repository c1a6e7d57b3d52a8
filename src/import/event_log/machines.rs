//! The cluster that an application ran on.

use serde_json::{Value as Json, json};

use super::application::{Application, Execution};
use super::events::Properties;
use crate::api::cluster::ClusterBody;
use crate::api::json;
use crate::cluster::SparkSettings;
use crate::cluster::{Cluster, SparkConf};
use crate::import::document::without_gaps;
use crate::units::Bytes;

/// The settings that can change an estimate, and that have a value which we can read.
pub fn kept(properties: &Properties) -> SparkConf {
    let settings = properties.iter().filter(|(key, _)| SparkSettings::KEYS.contains(&key.as_str()));
    let is_valid = |setting: &(String, String)| Cluster::default().with_conf(&[setting.clone()].into()).is_ok();
    settings.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).filter(is_valid).collect()
}

pub struct Machines {
    nodes: usize,
    cores: u32,
    executor_memory: Bytes,
    driver_memory: Bytes,
    version: Option<String>,
    conf: SparkConf,
}

impl Machines {
    /// `None` if the log lacks its start.
    pub fn of(application: &Application) -> Option<Self> {
        let property = |key: &str| application.properties.get(key)?.as_str().map(str::trim);
        // Spark's default for both.
        let memory = |key| {
            property(key)
                .and_then(|it| Bytes::parse(it, Bytes::MIB))
                .filter(|it| *it >= Bytes::MIB)
                .unwrap_or(Bytes::GIB)
        };
        let cores =
            application.cores.or_else(|| property("spark.executor.cores")?.parse().ok()).filter(|it| *it > 0)?;
        let master = property("spark.master")?;
        let is_local = master == "local" || master.starts_with("local[");
        let mut conf = kept(&application.properties);
        // The kind of manager, without its address.
        let manager = master.split_inclusive("://").next().unwrap_or_default().to_owned();
        conf.insert("spark.master".to_owned(), if is_local { format!("local[{cores}]") } else { manager });
        let is_valid = |version: &String| {
            json::from_value::<ClusterBody>(json!({"spark_version": version})).is_ok_and(|it| it.to_cluster().is_ok())
        };
        Some(Self {
            nodes: application.most_executors.max(1),
            cores,
            executor_memory: memory(if is_local { "spark.driver.memory" } else { "spark.executor.memory" }),
            driver_memory: memory("spark.driver.memory"),
            version: application.version.clone().filter(is_valid),
            conf,
        })
    }

    pub fn cluster(&self) -> Json {
        let cluster = json!({
            "nodes": self.nodes,
            "cores_per_node": self.cores,
            "executor_memory_bytes": self.executor_memory,
            "driver_memory_bytes": self.driver_memory,
            "spark_version": self.version,
            "spark_conf": self.conf,
        });
        without_gaps(cluster).into()
    }

    /// All that an execution ran with, so that its observation is true under any stored cluster.
    pub fn conf_of(&self, execution: &Execution) -> SparkConf {
        let mebibytes = |memory: Bytes| format!("{}m", (memory / Bytes::MIB).round());
        let was_adaptive =
            self.version.as_ref().map(|it| !["1.", "2.", "3.0", "3.1."].iter().any(|old| it.starts_with(old)));
        let shape = [
            ("spark.executor.instances", execution.most_executors.max(1).to_string()),
            ("spark.executor.cores", self.cores.to_string()),
            ("spark.executor.memory", mebibytes(self.executor_memory)),
            ("spark.driver.memory", mebibytes(self.driver_memory)),
        ];
        let defaults = was_adaptive.map(|it| ("spark.sql.adaptive.enabled", it.to_string()));
        let implied = shape.into_iter().chain(defaults).map(|(key, value)| (key.to_owned(), value));
        implied.chain(self.conf.clone()).chain(execution.conf.clone()).collect()
    }
}
