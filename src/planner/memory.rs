//! The memory that a workflow takes outside its queries: in the Python process, on the way there, and in Spark's cache.

use std::borrow::Cow;
use std::fmt;

use super::costing::{Offer, TaskCost};
use super::findings::Findings;
use super::flow::cluster_for;
use super::platforms::Platforms;
use crate::cluster::Cluster;
use crate::cost::risk::{self, Need, Risk, Transfer, Trial, python_shortage};
use crate::finding::{FindingCode, Verdict};
use crate::refusal::Refusal;
use crate::schedule::{Step, TaskId};
use crate::units::Bytes;
use crate::workflow::{Delivery, Platform, Workflow};

/// A task in the Python process, with what it takes in.
pub struct InPython<'a> {
    pub workflow: &'a Workflow,
    /// Of the task's inputs at least.
    pub costs: &'a [TaskCost<'a>],
    /// Whether an input is made on Spark.
    pub is_on_spark: &'a dyn Fn(TaskId) -> bool,
    pub id: TaskId,
    pub cost: &'a TaskCost<'a>,
    /// The other outputs that the process holds meanwhile.
    pub bystanders: Bytes,
}

impl InPython<'_> {
    /// With the settings of the tasks whose rows it fetches, and then its own.
    pub fn cluster<'c>(&self, base: &'c Cluster) -> Result<Cow<'c, Cluster>, Refusal> {
        let mut cluster = Cow::Borrowed(base);
        for id in self.handed_over().filter(|input| self.is_fetched(*input)).chain([self.id]) {
            if let Cow::Owned(changed) = cluster_for(self.workflow.task(id), &cluster)? {
                cluster = Cow::Owned(changed);
            }
        }
        Ok(cluster)
    }

    fn risks(&self, cluster: &Cluster) -> Vec<Risk> {
        let transfer = Transfer::between_tasks(cluster);
        let on_driver = |input: TaskId| {
            let what = format_args!("the output of `{}`", self.workflow.task(input).id);
            self.payload(input).on_driver(transfer, what, cluster)
        };
        let mut risks: Vec<Risk> =
            self.handed_over().filter(|input| self.is_fetched(*input)).filter_map(on_driver).collect();
        let what = fmt::from_fn(|f| {
            f.write_str("the task, with its inputs as pandas frames")?;
            if self.bystanders > Bytes::ZERO {
                write!(f, " and {} of outputs that later tasks read", self.bystanders)?;
            }
            Ok(())
        });
        // The model of an ML job has its own finding, which counts the data.
        let ml =
            self.cost.detail.ml(Some(Platform::PYTHON)).filter(|_| self.workflow.task(self.id).cost.memory.is_none());
        if !ml.is_some_and(|ml| ml.findings.iter().any(|finding| finding.code == FindingCode::PythonMemory)) {
            risks.extend(python_shortage(self.need(transfer), what, cluster));
        }
        risks
    }

    /// Why it is not expected to end, if it is not.
    pub fn obstacle(&self, cluster: &Cluster) -> Option<String> {
        let (needed, limit) = (self.need(Transfer::between_tasks(cluster)).expected, cluster.python_memory);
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
    fn need(&self, transfer: Transfer) -> Need {
        let larger = |a: Need, b: Need| if b.expected > a.expected { b } else { a };
        let inputs = self.handed_over().fold(self.cost.tables_read, |sum, input| sum + self.payload(input).in_pandas());
        let copies = self.handed_over().filter(|input| self.is_fetched(*input)).map(|input| {
            let (peak, frame) = (self.payload(input).in_python(transfer), self.payload(input).in_pandas());
            Need { low: peak.low - frame.low, expected: peak.expected - frame.expected, high: peak.high - frame.high }
        });
        let running = match (self.workflow.task(self.id).cost.memory, self.cost.detail.ml(Some(Platform::PYTHON))) {
            (None, Some(ml)) => Need::exactly(ml.memory),
            (own, _) => inputs + Need::exactly(own.or(self.cost.output).unwrap_or_default()),
        };
        larger(running, inputs + copies.fold(Need::default(), larger)) + Need::exactly(self.bystanders)
    }

    /// The inputs that come from memory, and not from a table.
    fn handed_over(&self) -> impl Iterator<Item = TaskId> {
        let inputs = self.workflow.links(self.id).inputs.iter().copied();
        inputs.filter(|input| !matches!(self.workflow.task(*input).delivery, Delivery::Written { .. }))
    }

    /// A task that collects its own result has answered for that.
    fn is_fetched(&self, input: TaskId) -> bool {
        (self.is_on_spark)(input) && self.workflow.task(input).collect.is_none()
    }

    fn payload(&self, input: TaskId) -> risk::Payload {
        let cost = &self.costs[input];
        let part = self.workflow.links(self.id).input_bytes.get(&input);
        part.map_or(cost.payload, |bytes| cost.payload.part(*bytes))
    }
}

/// Walks the steps of a plan, and keeps count of the outputs that each platform holds.
pub struct Ledger<'a, 'b> {
    pub workflow: &'b Workflow,
    pub costs: &'b mut [TaskCost<'a>],
    pub platforms: &'b Platforms<'a>,
    pub cluster: &'b Cluster,
    /// Tasks that run one after another share one Python process.
    pub is_sequential: bool,
}

impl Ledger<'_, '_> {
    pub fn check(mut self, steps: &[Step], findings: &mut Findings) -> Result<(), Refusal> {
        let is_read = self.workflow.held_outputs();
        // By task, what is still in memory of its output.
        let mut held = vec![Bytes::ZERO; self.costs.len()];
        let (mut in_python, mut in_spark, mut cached) = (Bytes::ZERO, Bytes::ZERO, Bytes::ZERO);
        let mut peak = (Bytes::ZERO, 0);
        for &Step { task: id, ref release, ref spill, .. } in steps {
            if self.runs_on(id, Platform::PYTHON) && !self.workflow.task(id).delivery.is_view() {
                let own_inputs = self.workflow.links(id).inputs.iter().filter(|input| self.stays_in_python(**input));
                let bystanders = in_python - own_inputs.map(|input| held[*input]).sum();
                self.check_python(
                    id,
                    if self.is_sequential { bystanders.max(Bytes::ZERO) } else { Bytes::ZERO },
                    findings,
                )?;
            }
            held[id] = self.costs[id].output.filter(|_| is_read[id]).unwrap_or_default();
            if self.stays_in_python(id) {
                in_python += held[id];
            } else if self.runs_on(id, Platform::SPARK) {
                (in_spark, cached) = (in_spark + held[id], cached + held[id]);
                peak = if in_spark > peak.0 { (in_spark, id) } else { peak };
            }
            for &gone in release.iter().chain(spill) {
                let bytes = std::mem::take(&mut held[gone]);
                if self.stays_in_python(gone) {
                    in_python = in_python - bytes;
                } else if self.runs_on(gone, Platform::SPARK) {
                    in_spark = in_spark - bytes;
                }
            }
        }
        let check =
            |cluster: &Cluster| Ok(Trial { risks: Vec::from_iter(cache_spill(peak.0, cluster)), seconds: None });
        findings.add_risks(peak.1, risk::resolve(check(self.cluster)?, self.cluster, check)?);
        findings.add_risks(peak.1, release_in_time(peak.0, cached, self.cluster));
        Ok(())
    }

    fn check_python(&mut self, id: TaskId, bystanders: Bytes, findings: &mut Findings) -> Result<(), Refusal> {
        let is_on_spark = &|input| self.runs_on(input, Platform::SPARK);
        let task =
            InPython { workflow: self.workflow, costs: self.costs, is_on_spark, id, cost: &self.costs[id], bystanders };
        let cluster = task.cluster(self.cluster).map_err(self.workflow.about(id))?;
        let check = |cluster: &Cluster| Ok(Trial { risks: task.risks(cluster), seconds: None });
        let mut risks = risk::resolve(check(&cluster)?, &cluster, check)?;
        if task.handed_over().any(|input| self.costs[input].lacks_statistics) {
            risks.iter_mut().for_each(Risk::rest_on_a_guess);
        }
        let need = InPython { bystanders: Bytes::ZERO, ..task }.need(Transfer::between_tasks(&cluster)).expected;
        findings.add_risks(id, risks);
        let offer = self.platforms.offer_index(id);
        let Offer { memory, .. } = &mut self.costs[id].offers[offer];
        *memory = memory.or((need > Bytes::ZERO).then_some(need));
        Ok(())
    }

    fn runs_on(&self, id: TaskId, platform: &str) -> bool {
        self.platforms.offer(id, &self.costs[id]).platform == Some(platform)
    }

    fn stays_in_python(&self, id: TaskId) -> bool {
        self.runs_on(id, Platform::PYTHON) || self.workflow.task(id).collect.is_some()
    }
}

fn pool(cluster: &Cluster) -> Bytes {
    cluster.unified_memory() * f64::from(cluster.nodes)
}

fn cache_spill(peak: Bytes, cluster: &Cluster) -> Option<Risk> {
    let pool = Some(pool(cluster)).filter(|pool| peak > *pool)?;
    let message = format!(
        "with this task's output Spark holds {peak}, and the executors can cache {pool}; the rest goes to disk"
    );
    let advice = "make an output that one task reads a `view`, have a large one written to a table, \
                  or plan with the objective `memory`";
    let heap = Need::exactly(cluster.heap_with(peak / f64::from(cluster.nodes)));
    let more = heap.setting().map(|size| (cluster.executor_memory_key(), size));
    Some(Risk::new(Verdict::Slow, FindingCode::CacheSpill, message, advice).or_set(more))
}

fn release_in_time(peak: Bytes, cached: Bytes, cluster: &Cluster) -> Option<Risk> {
    let pool = Some(pool(cluster)).filter(|pool| peak <= *pool && cached > *pool)?;
    let message = format!("the tasks cache {cached} in all, and the executors can hold {pool}");
    let advice = format!("unpersist each output after the step whose `release` names it; the peak is then {peak}");
    Some(Risk::new(Verdict::Fits, FindingCode::ReleaseOutputs, message, advice))
}
