//! What each task of a workflow produces: statistics flow down the graph, from the stored tables to the last readers.
//!
//! Nothing here sees a cluster.

mod binding;
mod cache;
mod check;
mod footprint;
mod outputs;
mod results;
mod tables_read;
mod task;

use std::borrow::Cow;
use std::sync::LazyLock;

pub use cache::{CachedEstimator, CardinalityCache};
pub use check::{check, check_settings, unbound};
pub use tables_read::tables_read_by;
pub use task::{AnalyzedSql, AnalyzedTask, AnalyzedWork, TaskSize};

use self::outputs::{Outputs, depth_first};
use self::task::TaskAnalyzer;
use super::problem::Problem;
use crate::engine::Model;
use crate::engine::spark::AnalyzedQuery;
use crate::feedback::{Feedback, TaskScale};
use crate::schedule::TaskId;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// The budget for analyzed tasks. Those beyond it are analyzed when they are costed, and again for each cluster.
const MAX_KEPT_BYTES: usize = 128 << 20;

pub static NO_FEEDBACK: LazyLock<Feedback> = LazyLock::new(Feedback::default);

/// A workflow's logical plans and row counts.
pub struct Analyzed<'a> {
    pub(super) problem: &'a Problem,
    pub(super) cancel: &'a Cancel,
    /// The tasks whose runs have a scale, analyzed without feedback as they were for those scales.
    pub(super) baseline: Option<Box<Analyzed<'a>>>,
    kept: Vec<AnalyzedTask>,
    /// `None` if all tasks are kept.
    rest: Option<Walk<'a>>,
}

/// Analyzes one task after another, parents first.
#[derive(Clone)]
struct Walk<'a> {
    order: std::vec::IntoIter<TaskId>,
    outputs: Outputs<'a>,
    analyzer: TaskAnalyzer<'a>,
    cancel: &'a Cancel,
}

/// `feedback` corrects the rows of the queries and tasks that have run before. The `cache` changes no result.
pub fn analyze<'a>(
    problem: &'a Problem,
    feedback: &'a Feedback,
    cache: Option<&'a CardinalityCache>,
    cancel: &'a Cancel,
) -> Result<Analyzed<'a>, Refusal> {
    let all: Vec<TaskId> = (0..problem.workflow.tasks().len()).collect();
    let has_runs = problem.name.as_ref().is_some_and(|name| feedback.tasks.has_workflow(name));
    let has_scales = |id: &TaskId| has_runs && problem.runs(*id, feedback, &[]).has_scales();
    let observed: Vec<TaskId> = all.iter().copied().filter(has_scales).collect();
    let (mut baseline, mut scales) = (None, Vec::new());
    if !observed.is_empty() {
        let analyzed = baseline.insert(Box::new(Analyzed::without_feedback(problem, &observed, cache, cancel)?));
        scales.resize(all.len(), None);
        for task in analyzed.tasks() {
            let task = task?;
            scales[task.id] = Some(task.scale());
        }
    }
    Ok(Analyzed { baseline, ..Analyzed::new(problem, &all, problem.model, feedback, scales, cache, cancel)? })
}

impl<'a> Analyzed<'a> {
    /// Only the `wanted` tasks and their ancestors, under the default model and with nothing that was learned.
    pub(super) fn without_feedback(
        problem: &'a Problem,
        wanted: &[TaskId],
        cache: Option<&'a CardinalityCache>,
        cancel: &'a Cancel,
    ) -> Result<Self, Refusal> {
        Self::new(problem, wanted, Model::default(), &NO_FEEDBACK, Vec::new(), cache, cancel)
    }

    fn new(
        problem: &'a Problem,
        wanted: &[TaskId],
        model: Model,
        feedback: &'a Feedback,
        scales: Vec<Option<TaskScale>>,
        cache: Option<&'a CardinalityCache>,
        cancel: &'a Cancel,
    ) -> Result<Self, Refusal> {
        let order = depth_first(&problem.workflow, wanted);
        let outputs = Outputs::new(&problem.workflow, &order);
        let estimator = CachedEstimator::new(cache, problem.as_of.date_naive(), cancel);
        let analyzer = TaskAnalyzer::new(problem, model, feedback, scales, estimator);
        let mut walk = Walk { order: order.into_iter(), outputs, analyzer, cancel };
        let (mut kept, mut kept_bytes) = (Vec::new(), 0);
        while kept_bytes <= MAX_KEPT_BYTES
            && let Some(task) = walk.next().transpose()?
        {
            kept_bytes += task.memory_bytes();
            kept.push(task);
        }
        let rest = (walk.order.len() > 0).then_some(walk);
        Ok(Self { problem, cancel, baseline: None, kept, rest })
    }

    /// This analysis, for a `problem` that differs from its own only in settings and scheduling.
    pub fn of<'b>(&self, problem: &'b Problem) -> Analyzed<'b>
    where
        'a: 'b,
    {
        let baseline = self.baseline.as_ref().map(|baseline| Box::new(baseline.of(problem)));
        Analyzed { problem, cancel: self.cancel, baseline, kept: self.kept.clone(), rest: self.rest.clone() }
    }

    /// The queries that are kept, each with its task and with whether it reads rows that are a guess.
    pub fn queries(&self) -> impl Iterator<Item = (TaskId, &AnalyzedQuery, bool)> {
        self.kept.iter().filter_map(|task| Some((task.id, &task.work.sql()?.query, task.size.guessed_input.is_some())))
    }

    /// Its tasks and operators, to which the work of costing it is about proportional.
    pub fn size(&self) -> usize {
        self.problem.workflow.tasks().len() + self.queries().map(|(_, query, _)| query.operator_count()).sum::<usize>()
    }

    /// Parents before their readers.
    pub(super) fn tasks(&self) -> impl Iterator<Item = Result<Cow<'_, AnalyzedTask>, Refusal>> {
        let rest = self.rest.clone().into_iter().flatten().map(|task| task.map(Cow::Owned));
        self.kept.iter().map(|task| Ok(Cow::Borrowed(task))).chain(rest)
    }
}

impl Iterator for Walk<'_> {
    type Item = Result<AnalyzedTask, Refusal>;

    fn next(&mut self) -> Option<Self::Item> {
        let Self { order, outputs, analyzer, cancel } = self;
        Some(outputs.visit(order.next()?, cancel, |id, inputs, demand| analyzer.analyze(id, inputs, demand)))
    }
}
