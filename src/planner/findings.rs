//! A plan's findings: gathered from its tasks, waived, summed up, and turned into a verdict.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::costing::{Offer, TaskCost};
use super::modelling::Detail;
use super::platforms::Platforms;
use crate::cost::risk::Risk;
use crate::cost::sql::EvidenceSource;
use crate::finding::{Finding, FindingCode, Verdict};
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

impl FromIterator<Finding> for Report {
    fn from_iter<I: IntoIterator<Item = Finding>>(findings: I) -> Self {
        let mut findings = Vec::from_iter(findings);
        findings.sort_by_key(|finding| Reverse(finding.verdict));
        Self { verdict: findings.first().map_or(Verdict::Fits, |gravest| gravest.verdict), findings }
    }
}

pub struct Findings<'a> {
    workflow: &'a Workflow,
    /// By code and verdict.
    kinds: BTreeMap<(FindingCode, Verdict), Kind>,
}

#[derive(Default)]
struct Kind {
    tasks: Vec<TaskId>,
    /// The largest first, since its fix also serves the others.
    largest: Vec<Risk>,
}

impl<'a> Findings<'a> {
    pub fn new(workflow: &'a Workflow) -> Self {
        Self { workflow, kinds: BTreeMap::new() }
    }

    pub fn add(&mut self, task: TaskId, finding: Finding) {
        self.add_risks(task, [finding.into()]);
    }

    /// A waived finding stays as information, and no longer counts for the verdict.
    pub fn add_risks(&mut self, id: TaskId, risks: impl IntoIterator<Item = Risk>) {
        let task = self.workflow.task(id);
        for mut risk in risks {
            risk.finding = risk.finding.for_task(&task.id);
            if let Some(reason) = task.waivers.get(&risk.finding.code) {
                risk.finding.message += &format!(" (waived: {reason})");
                risk.finding = risk.finding.leading_to(Verdict::Fits);
            }
            let kind = self.kinds.entry((risk.finding.code, risk.finding.verdict)).or_default();
            kind.tasks.push(id);
            kind.largest.insert(kind.largest.partition_point(|other| other.size >= risk.size), risk);
            kind.largest.truncate(MOST_OF_A_KIND);
        }
    }

    /// What the costs have to say, on the platforms that were chosen.
    pub fn add_costs(&mut self, costs: &mut [TaskCost], platforms: &Platforms) {
        let is_read = self.workflow.held_outputs();
        for id in 0..costs.len() {
            self.add_risks(id, std::mem::take(&mut costs[id].risks));
            let (task, cost) = (self.workflow.task(id), &costs[id]);
            let offer = platforms.offer(id, cost);
            let of_ml = cost.detail.ml(offer.platform).filter(|_| task.cost.memory.is_none());
            let guessed = cost.guessed_input.filter(|_| !task.delivery.is_view());
            let gaps = [
                missing_cost(task, offer),
                missing_output_size(task, cost).filter(|_| is_read[id] && offer.time.is_some()),
                borrowed_model(task, cost, offer),
                guessed.map(|input| guessed_input(task, self.workflow.task(input), costs[input].lacks_statistics)),
            ];
            let of_ml = of_ml.into_iter().flat_map(|ml| ml.findings.clone());
            of_ml.chain(gaps.into_iter().flatten()).for_each(|finding| self.add(id, finding));
        }
    }

    pub fn close(self) -> Report {
        let summed_up = self.kinds.into_iter().flat_map(|((code, verdict), Kind { mut tasks, largest })| {
            let mut listed: Vec<Finding> = largest.into_iter().map(|risk| risk.finding).collect();
            if tasks.len() > MOST_OF_A_KIND {
                listed.truncate(EXAMPLES);
                let message = format!("there are {} findings `{code}`; {EXAMPLES} are listed", tasks.len());
                tasks.dedup();
                let tasks = tasks.into_iter().map(|id| self.workflow.task(id).id.to_string()).collect();
                listed.push(Finding { tasks, ..Finding::of(verdict, code, message) });
            }
            listed
        });
        summed_up.collect()
    }
}

fn missing_cost(task: &Task, offer: &Offer) -> Option<Finding> {
    let (cause, fix) = match task.work {
        _ if offer.time.is_some() => return None,
        // A view that only SQL reads has no estimate of its own.
        Work::Sql(_) => return None,
        Work::Ml(_) => ("the size of its input is unknown", "state `rows` and `features`, or its input's `output`"),
        Work::Opaque => ("it has neither a cost nor an observed run", "state its `cost`, or post an observation of it"),
    };
    let message = format!("the totals leave out `{}`: {cause}", task.id);
    Some(Finding::of(Verdict::Unknown, FindingCode::MissingCost, message).with_fix(fix))
}

fn missing_output_size(task: &Task, cost: &TaskCost) -> Option<Finding> {
    (cost.output.is_none() && task.delivery == Delivery::Held).then(|| {
        let message = format!("the peak leaves out the output of `{}`, whose size is unknown", task.id);
        let fix = "state its `cost.output_bytes` or its `output`, or post an observation of it";
        Finding::of(Verdict::Unknown, FindingCode::MissingOutputSize, message).with_fix(fix)
    })
}

/// A guess that no statistic would spare, such as of a UDF, is only noted.
fn guessed_input(task: &Task, input: &Task, lacks_statistics: bool) -> Finding {
    let message = format!("the estimate of `{}` rests on the rows of `{}`, which are a guess", task.id, input.id);
    let fix = format!("supply the statistics that are missing upstream, or state the `output` of `{}`", input.id);
    Finding::of(if lacks_statistics { Verdict::Unknown } else { Verdict::Fits }, FindingCode::GuessedInput, message)
        .with_fix(fix)
}

fn borrowed_model(task: &Task, cost: &TaskCost, offer: &Offer) -> Option<Finding> {
    let platform = offer.platform?;
    let (_, evidence) = offer.estimate.filter(|_| task.cost.seconds_on(offer.platform).is_none())?;
    let engine = match cost.detail {
        _ if platform == Platform::SPARK || evidence.source == EvidenceSource::OwnRuns => return None,
        Detail::Sql { .. } => "Spark",
        Detail::Ml { .. } if platform != Platform::PYTHON => "scikit-learn",
        _ => return None,
    };
    let message = format!("there is no model of `{platform}`, so `{}` is estimated as on {engine}", task.id);
    Some(Finding::of(Verdict::Fits, FindingCode::PlatformNotModelled, message))
}
