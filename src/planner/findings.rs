//! A plan's findings: gathered from its tasks, waived, summed up, and turned into a verdict.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::costing::{Offer, TaskCost};
use super::modelling::Detail;
use super::platforms::Platforms;
use crate::cost::sql::EvidenceSource;
use crate::finding::{Finding, Severity, Verdict};
use crate::schedule::TaskId;
use crate::workflow::{Delivery, Platform, Task, Work, Workflow};

/// Up to so many findings of one kind are all given.
const MOST_OF_A_KIND: usize = 20;
/// Of more, so many are given, and one further finding stands for the rest.
const EXAMPLES: usize = 5;

/// A verdict and the findings that lead to it, the gravest first.
pub struct Report {
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
}

impl FromIterator<(Verdict, Finding)> for Report {
    fn from_iter<I: IntoIterator<Item = (Verdict, Finding)>>(judged: I) -> Self {
        let (verdicts, mut findings): (Vec<Verdict>, Vec<Finding>) = judged.into_iter().unzip();
        findings.sort_by_key(|finding| Reverse(finding.severity));
        Self { verdict: verdicts.into_iter().max().unwrap_or(Verdict::Fits), findings }
    }
}

/// A finding with the verdict that its severity alone implies.
pub fn judged(finding: Finding) -> (Verdict, Finding) {
    (if finding.severity == Severity::Error { Verdict::Fails } else { Verdict::Fits }, finding)
}

pub fn memory_not_modelled() -> (Verdict, Finding) {
    let message = "the memory of Spark's executors and driver is not modelled, so whether the work fits is unknown";
    (Verdict::Unknown, Finding::new(Severity::Warning, "memory_not_modelled", message))
}

pub struct Findings<'a> {
    workflow: &'a Workflow,
    kinds: BTreeMap<(String, Severity), Kind>,
}

/// The findings that share a code and a severity.
struct Kind {
    verdict: Verdict,
    count: usize,
    first: Vec<Finding>,
}

impl<'a> Findings<'a> {
    pub fn new(workflow: &'a Workflow) -> Self {
        Self { workflow, kinds: BTreeMap::new() }
    }

    /// A waived finding stays as information, and no longer counts for the verdict.
    pub fn add(&mut self, task: Option<TaskId>, (mut verdict, mut finding): (Verdict, Finding)) {
        if let Some(task) = task.map(|id| self.workflow.task(id)) {
            finding = finding.for_task(&task.id);
            if let Some(reason) = task.waivers.get(&finding.code) {
                finding.message += &format!(" (waived: {reason})");
                (finding.severity, verdict) = (Severity::Info, Verdict::Fits);
            }
        }
        let key = (finding.code.clone(), finding.severity);
        let kind = self.kinds.entry(key).or_insert(Kind { verdict, count: 0, first: Vec::new() });
        kind.verdict = kind.verdict.max(verdict);
        kind.count += 1;
        if kind.count <= MOST_OF_A_KIND {
            kind.first.push(finding);
        }
    }

    /// What the costs have to say, on the platforms that were chosen.
    pub fn add_costs(&mut self, costs: &[TaskCost], platforms: &Platforms) {
        let mut is_read = vec![false; costs.len()];
        (0..costs.len()).flat_map(|id| &self.workflow.links(id).held).for_each(|&held| is_read[held] = true);
        for (id, cost) in costs.iter().enumerate() {
            let (task, offer) = (self.workflow.task(id), platforms.offer(id, cost));
            let of_ml = cost.detail.ml(offer.platform).filter(|_| task.cost.memory.is_none());
            let gaps = [
                missing_cost(task, offer),
                missing_output_size(task, cost).filter(|_| is_read[id] && offer.time.is_some()),
                borrowed_model(task, cost, offer),
                cost.guessed_input
                    .filter(|_| !task.delivery.is_view())
                    .map(|input| guessed_input(task, self.workflow.task(input))),
            ];
            let of_models =
                cost.findings.iter().cloned().map(judged).chain(of_ml.into_iter().flat_map(|ml| ml.findings.clone()));
            of_models.chain(gaps.into_iter().flatten()).for_each(|finding| self.add(Some(id), finding));
        }
    }

    pub fn close(self) -> Report {
        let summed_up = self.kinds.into_values().flat_map(|Kind { verdict, count, mut first }| {
            if count > MOST_OF_A_KIND {
                first.truncate(EXAMPLES);
                let like = &first[0];
                let message = format!("there are {count} findings `{}`; the first {EXAMPLES} are listed", like.code);
                first.push(Finding::new(like.severity, &like.code, message));
            }
            first.into_iter().map(move |finding| (verdict, finding))
        });
        summed_up.chain([memory_not_modelled()]).collect()
    }
}

fn missing_cost(task: &Task, offer: &Offer) -> Option<(Verdict, Finding)> {
    let (cause, fix) = match task.work {
        _ if offer.time.is_some() => return None,
        // A view that only SQL reads has no estimate of its own.
        Work::Sql(_) => return None,
        Work::Ml(_) => ("the size of its input is unknown", "state `rows` and `features`, or its input's `output`"),
        Work::Opaque => ("it has neither a cost nor an observed run", "state its `cost`, or post an observation of it"),
    };
    let message = format!("the totals leave out `{}`: {cause}", task.id);
    Some((Verdict::Unknown, Finding::new(Severity::Warning, "missing_cost", message).with_fix(fix)))
}

fn missing_output_size(task: &Task, cost: &TaskCost) -> Option<(Verdict, Finding)> {
    (cost.output.is_none() && task.delivery == Delivery::Held).then(|| {
        let message = format!("the peak leaves out the output of `{}`, whose size is unknown", task.id);
        let fix = "state its `cost.output_bytes` or its `output`, or post an observation of it";
        (Verdict::Unknown, Finding::new(Severity::Warning, "missing_output_size", message).with_fix(fix))
    })
}

fn guessed_input(task: &Task, input: &Task) -> (Verdict, Finding) {
    let message = format!("the estimate of `{}` rests on the rows of `{}`, which are a guess", task.id, input.id);
    let fix = format!("supply the statistics that are missing upstream, or state the `output` of `{}`", input.id);
    (Verdict::Unknown, Finding::new(Severity::Warning, "guessed_input", message).with_fix(fix))
}

fn borrowed_model(task: &Task, cost: &TaskCost, offer: &Offer) -> Option<(Verdict, Finding)> {
    let platform = offer.platform?;
    let (_, evidence) = offer.estimate.filter(|_| task.cost.seconds_on(offer.platform).is_none())?;
    let engine = match cost.detail {
        _ if platform == Platform::SPARK || evidence.source == EvidenceSource::OwnRuns => return None,
        Detail::Sql { .. } => "Spark",
        Detail::Ml { .. } if platform != Platform::PYTHON => "scikit-learn",
        _ => return None,
    };
    let message = format!("there is no model of `{platform}`, so `{}` is timed as on {engine}", task.id);
    Some((Verdict::Fits, Finding::new(Severity::Info, "platform_not_modelled", message)))
}
