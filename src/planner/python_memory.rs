//! The memory that a task needs in the Python process, and in the driver on its inputs' way there.

use std::borrow::Cow;
use std::fmt;

use super::costs::TaskCost;
use super::problem::cluster_for;
use crate::cluster::Cluster;
use crate::engine::risk::{self, Need, Risk, Transfer, python_shortage};
use crate::schedule::TaskId;
use crate::types::finding::{FindingCode, Verdict};
use crate::types::refusal::Refusal;
use crate::types::units::Bytes;
use crate::workflow::{Delivery, Platform, Workflow};

/// A task in the Python process, with what it takes in.
pub struct PythonTask<'a> {
    pub workflow: &'a Workflow,
    /// By task. Only those of the task's inputs are read.
    pub costs: &'a [TaskCost<'a>],
    /// Whether an input is made on Spark.
    pub is_on_spark: &'a dyn Fn(TaskId) -> bool,
    pub id: TaskId,
    pub cost: &'a TaskCost<'a>,
    /// The other outputs that the process holds meanwhile.
    pub other_outputs: Bytes,
}

impl PythonTask<'_> {
    /// The cluster with the settings of the tasks whose rows it fetches, and then its own.
    pub fn cluster<'c>(&self, base: &'c Cluster) -> Result<Cow<'c, Cluster>, Refusal> {
        let mut cluster = Cow::Borrowed(base);
        for id in self.held_inputs().filter(|input| self.is_fetched(*input)).chain([self.id]) {
            if let Cow::Owned(changed) = cluster_for(self.workflow.task(id), &cluster)? {
                cluster = Cow::Owned(changed);
            }
        }
        Ok(cluster)
    }

    pub fn risks(&self, cluster: &Cluster) -> Vec<Risk> {
        let transfer = Transfer::between_tasks(cluster);
        let on_driver = |input: TaskId| {
            let what = format_args!("the output of `{}`", self.workflow.task(input).id);
            self.payload(input).on_driver(transfer, what, cluster)
        };
        let mut risks: Vec<Risk> =
            self.held_inputs().filter(|input| self.is_fetched(*input)).filter_map(on_driver).collect();
        let what = fmt::from_fn(|f| {
            f.write_str("the task, with its inputs as pandas frames")?;
            if self.other_outputs > Bytes::ZERO {
                write!(f, " and {} of outputs that later tasks read", self.other_outputs)?;
            }
            Ok(())
        });
        // The model of an ML job has its own finding, which counts the data.
        let ml =
            self.cost.model.ml(Some(Platform::PYTHON)).filter(|_| self.workflow.task(self.id).cost.memory.is_none());
        if !ml.is_some_and(|ml| ml.findings.iter().any(|finding| finding.code == FindingCode::PythonMemory)) {
            risks.extend(python_shortage(self.need(cluster), what, cluster));
        }
        risks
    }

    /// Why it is expected to fail, if it is.
    pub fn obstacle(&self, cluster: &Cluster) -> Option<String> {
        let (needed, limit) = (self.need(cluster).expected, cluster.python_memory);
        if needed > limit {
            return Some(format!("it needs {needed}, and one Python process may use {limit}"));
        }
        self.risks(cluster)
            .into_iter()
            .map(|risk| risk.finding)
            .find(|it| it.verdict == Verdict::Fails)
            .map(|it| it.message)
    }

    /// The greater of two peaks: while the largest input comes in, and while the task runs.
    pub fn need(&self, cluster: &Cluster) -> Need {
        let transfer = Transfer::between_tasks(cluster);
        let larger = |a: Need, b: Need| if b.expected > a.expected { b } else { a };
        let inputs =
            self.held_inputs().fold(self.cost.size.tables_read, |sum, input| sum + self.payload(input).in_pandas());
        let copies = self.held_inputs().filter(|input| self.is_fetched(*input)).map(|input| {
            let (peak, frame) = (self.payload(input).in_python(transfer), self.payload(input).in_pandas());
            Need { low: peak.low - frame.low, expected: peak.expected - frame.expected, high: peak.high - frame.high }
        });
        let running = match (self.workflow.task(self.id).cost.memory, self.cost.model.ml(Some(Platform::PYTHON))) {
            (None, Some(ml)) => Need::exactly(ml.memory),
            (own, _) => inputs + Need::exactly(own.or(self.cost.size.output).unwrap_or_default()),
        };
        larger(running, inputs + copies.fold(Need::default(), larger)) + Need::exactly(self.other_outputs)
    }

    /// The inputs that come from memory, and not from a table.
    pub fn held_inputs(&self) -> impl Iterator<Item = TaskId> {
        let inputs = self.workflow.links(self.id).inputs.iter().copied();
        inputs.filter(|input| !matches!(self.workflow.task(*input).delivery, Delivery::Written { .. }))
    }

    /// Whether an input must come through the driver. A task that collects its own result has been checked for that.
    fn is_fetched(&self, input: TaskId) -> bool {
        (self.is_on_spark)(input) && self.workflow.task(input).collect.is_none()
    }

    fn payload(&self, input: TaskId) -> risk::Payload {
        let payload = self.costs[input].size.payload;
        let part = self.workflow.links(self.id).input_bytes.get(&input);
        part.map_or(payload, |bytes| payload.part(*bytes))
    }
}
