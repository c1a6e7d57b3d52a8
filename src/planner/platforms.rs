//! The schedulers' graph of plain numbers, with a platform chosen for each `auto` task.

use std::collections::BTreeMap;

use super::costs::{Costs, PlatformCost, TaskCost};
use crate::schedule::{self, AutoTask, Candidate, Edge, Graph, PlatformId, TaskId};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;
use crate::types::units::{Bytes, Seconds, TimeRange};
use crate::workflow::{Delivery, Platform, Task, Work, Workflow};

/// The platforms' numbers, and the choices made.
#[derive(Default)]
pub struct Platforms<'a> {
    names: Vec<&'a str>,
    numbers: BTreeMap<&'a str, PlatformId>,
    choices: BTreeMap<TaskId, PlatformDecision<'a>>,
}

/// Why an `auto` task runs where it does.
pub struct PlatformDecision<'a> {
    /// The index among the task's costs by platform.
    chosen: usize,
    /// The next best platform, and how much longer the whole workflow would take.
    pub runner_up: Option<(&'a str, Seconds)>,
    /// Each with the reason.
    pub ruled_out: Vec<(&'a str, String)>,
}

impl<'a> Platforms<'a> {
    pub(super) fn choose(costs: &Costs<'a>, cancel: &Cancel) -> Result<(Self, Graph), Refusal> {
        let (problem, workflow) = (costs.problem, &costs.problem.workflow);
        let is_served = problem.scheduling.served();
        let mut platforms = Self::default();
        let (mut tasks, mut open, mut shortlists) = (Vec::new(), Vec::new(), Vec::new());
        for (id, (task, cost)) in workflow.tasks().iter().zip(&costs.tasks).enumerate() {
            let seconds = |on| cost.duration(task, on).expected;
            let output = cost.size.output.filter(|_| task.delivery == Delivery::Held).unwrap_or_default();
            let first = &cost.platforms[0];
            let platform = first.platform.map(|name| platforms.intern(name));
            tasks.push(schedule::GraphTask { platform, seconds: seconds(first), output });

            if follows_reader(task) {
                tasks[id].platform = None;
            } else if task.has_choice() {
                let (kept, ruled_out) = shortlist(task, cost, &is_served).map_err(workflow.about(id))?;
                let candidate = |&(index, name): &(usize, &'a str)| Candidate {
                    platform: platforms.intern(name),
                    seconds: seconds(&cost.platforms[index]),
                };
                open.push(AutoTask { task: id, candidates: kept.iter().map(candidate).collect() });
                shortlists.push((kept, ruled_out));
            }
        }

        let mut graph = Graph::new(tasks, &edges(workflow, &costs.tasks)).expect("a workflow has no cycle");
        let (overheads, effort) = (overheads(costs), problem.scheduling.effort());
        let choices = schedule::choose_platforms(&mut graph, &open, &overheads, effort, cancel)?;
        for ((open, choice), (kept, ruled_out)) in open.iter().zip(choices).zip(shortlists) {
            let runner_up = choice.runner_up.map(|(candidate, longer)| (kept[candidate].1, longer));
            platforms
                .choices
                .insert(open.task, PlatformDecision { chosen: kept[choice.chosen].0, runner_up, ruled_out });
        }
        platforms.place_views(costs, &mut graph);
        Ok((platforms, graph))
    }

    /// A view is on DuckDB if all its readers are.
    fn place_views(&mut self, costs: &Costs<'a>, graph: &mut Graph) {
        let workflow = &costs.problem.workflow;
        let readers = workflow.view_readers();
        for &id in workflow.order().iter().rev().filter(|id| follows_reader(workflow.task(**id))) {
            let stays = readers[id].iter().find(|it| self.cost(**it, costs).platform != Some(Platform::DUCKDB));
            let platform = if stays.is_none() && !readers[id].is_empty() { Platform::DUCKDB } else { Platform::SPARK };
            let chosen = costs.tasks[id].platforms.iter().position(|on| on.platform == Some(platform)).unwrap_or(0);
            let reason = |reader: &TaskId| {
                let own = costs.tasks[id].platforms.iter().find_map(|on| on.bar.clone());
                let name = &workflow.task(*reader).id;
                own.unwrap_or_else(|| format!("it is a view, and its reader `{name}` does not run on DuckDB"))
            };
            let ruled_out = Vec::from_iter(stays.map(|reader| (Platform::DUCKDB, reason(reader))));
            self.choices.insert(id, PlatformDecision { chosen, runner_up: None, ruled_out });
            graph.place(id, self.intern(platform));
        }
    }

    /// A task's cost on the platform where it runs.
    pub fn cost<'b>(&self, id: TaskId, costs: &'b Costs<'a>) -> &'b PlatformCost<'a> {
        &costs.tasks[id].platforms[self.decision(id).map_or(0, |decision| decision.chosen)]
    }

    /// How long a task's step takes there, if it runs alone.
    pub fn duration(&self, id: TaskId, costs: &Costs<'a>) -> TimeRange {
        costs.tasks[id].duration(costs.problem.workflow.task(id), self.cost(id, costs))
    }

    /// `None` unless the task has a choice.
    pub fn decision(&self, id: TaskId) -> Option<&PlatformDecision<'a>> {
        self.choices.get(&id)
    }

    pub fn name(&self, platform: PlatformId) -> &'a str {
        self.names[platform]
    }

    pub(super) fn number(&self, name: &str) -> Option<PlatformId> {
        self.numbers.get(name).copied()
    }

    fn intern(&mut self, name: &'a str) -> PlatformId {
        *self.numbers.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len() - 1
        })
    }
}

/// What switching, moving and spilling cost.
pub fn overheads(costs: &Costs) -> schedule::Overheads {
    let Costs { problem, cluster, .. } = costs;
    schedule::Overheads {
        switch: cluster.switch_time,
        between_platforms: problem.scheduling.bandwidth().unwrap_or_else(|| cluster.network.at(1.0)),
        disk_write: problem.scheduling.spill_rate().unwrap_or_else(|| cluster.disk_write.at(1.0)),
        disk_read: problem.scheduling.spill_rate().unwrap_or_else(|| cluster.disk_read.at(1.0)),
    }
}

type Kept<'a> = Vec<(usize, &'a str)>;
type RuledOut<'a> = Vec<(&'a str, String)>;

/// Whether it is a view that either engine may compute, as a part of its reader's query.
fn follows_reader(task: &Task) -> bool {
    task.is_plain_view() && task.may_use_duckdb()
}

/// The platforms that may be chosen, and why the others may not. The only possible one is kept even if too small.
fn shortlist<'a>(
    task: &Task,
    cost: &TaskCost<'a>,
    is_served: impl Fn(&str) -> bool,
) -> Result<(Kept<'a>, RuledOut<'a>), Refusal> {
    let possible = cost.platforms.iter().filter(|on| on.bar.is_none() && on.platform.is_some_and(&is_served)).count();
    let (mut kept, mut ruled_out) = (Vec::new(), Vec::new());
    for (index, on) in cost.platforms.iter().enumerate() {
        let Some(name) = on.platform else { continue };
        if !is_served(name) {
            ruled_out.push((name, "no resource serves it".to_owned()));
        } else if let Some(reason) = on.bar.as_ref().or(on.obstacle.as_ref().filter(|_| possible > 1)) {
            ruled_out.push((name, reason.clone()));
        } else {
            kept.push((index, name));
        }
    }
    if kept.is_empty() {
        let reasons: Vec<String> = ruled_out.iter().map(|(name, reason)| format!("`{name}`: {reason}")).collect();
        let message = format!("`{}` can run on no platform; {}", task.id, reasons.join("; "));
        return Err(Refusal::wrong("unserved_platform", message).within("platform"));
    }
    // A task that names its platform has the others only to fall back on.
    if task.platform != Platform::Auto {
        kept.truncate(1);
    }
    Ok((kept, ruled_out))
}

/// An edge carries what would cross from one platform or resource to another. A written table is in shared storage.
fn edges(workflow: &Workflow, costs: &[TaskCost]) -> Vec<Edge> {
    let mut edges = Vec::new();
    for (to, task) in workflow.tasks().iter().enumerate() {
        let links = workflow.links(to);
        let edge = |from, read| Edge { from, to, read };
        let size = |from: TaskId| costs[from].size.output.unwrap_or_default();
        for &from in &links.inputs {
            let is_written = matches!(workflow.task(from).delivery, Delivery::Written { .. });
            // A task that collects its result has paid for the way to Python.
            let is_there = workflow.task(from).collect.is_some() && task.platforms() == [Some(Platform::PYTHON)];
            let whole = if is_there || follows_reader(task) { Bytes::ZERO } else { size(from) };
            edges.push(edge(from, links.input_bytes.get(&from).copied().or((!is_written).then_some(whole))));
        }
        // SQL reads what lies beneath a view. Other code gets the view's result, while the rest only stays in memory.
        for &from in links.held.iter().filter(|held| links.inputs.binary_search(held).is_err()) {
            edges.push(edge(from, Some(if matches!(task.work, Work::Sql(_)) { size(from) } else { Bytes::ZERO })));
        }
        edges.extend(links.after.iter().map(|&from| edge(from, None)));
    }
    edges
}
