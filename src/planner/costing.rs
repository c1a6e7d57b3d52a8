//! Each task's time and output. A declared `cost` comes first, then the task's own runs, then the models.

use super::flow::Flow;
use super::memory::InPython;
use super::modelling::{Detail, Modelled};
use super::recomputation::{self, Evaluation};
use super::results::{result, size_in_memory};
use super::task_runs::Scale;
use super::{Context, Problem};
use crate::cardinality;
use crate::cost::Model;
use crate::cost::risk::{Need, Payload, Risk};
use crate::cost::sql::{Evidence, Job, Sink};
use crate::finding::FindingCode;
use crate::frontend::Query;
use crate::refusal::Refusal;
use crate::schedule::TaskId;
use crate::stats::Table;
use crate::units::{Bytes, Rows, Seconds, TimeRange};
use crate::workflow::{Delivery, Platform, Task, Work};

/// Views multiply operators without bound. Past so many in one workflow, only the top of each query's tree is kept.
const MOST_OPERATORS: usize = 1_000_000;

#[derive(Default)]
pub struct TaskCost<'a> {
    /// One, unless the platform is `auto`.
    pub offers: Vec<Offer<'a>>,
    /// The time of the views that the task computes, as far as its own time leaves them out.
    pub views: TimeRange,
    pub rows: Option<Rows>,
    /// The size of its result, wherever that goes.
    pub output: Option<Bytes>,
    pub detail: Detail,
    pub(super) input_rows: Rows,
    /// An input whose rows are a guess, if the task's estimate rests on one.
    pub(super) guessed_input: Option<TaskId>,
    is_guessed: bool,
    /// Its rows are a guess that a statistic would spare, here or upstream.
    pub(super) lacks_statistics: bool,
    /// Its result, should Python read it.
    pub(super) payload: Payload,
    /// The tables that it reads, should it load them into Python.
    pub(super) tables_read: Need,
    /// Of a view that is dear to compute, and has several readers.
    pub(super) evaluation: Option<Evaluation>,
    pub(super) risks: Vec<Risk>,
}

/// What a task costs on one platform.
pub struct Offer<'a> {
    /// `None` for `any`.
    pub platform: Option<&'a str>,
    /// `None` if nothing tells it.
    pub time: Option<TimeRange>,
    /// Whether `time` is only the longest of the task's `seconds_by_resource`.
    pub(super) is_by_resource: bool,
    /// What the time would be without a declared cost.
    pub estimate: Option<(TimeRange, Evidence)>,
    pub memory: Option<Bytes>,
    /// Why an `auto` task should not run here.
    pub(super) obstacle: Option<String>,
}

impl TaskCost<'_> {
    pub(super) fn scale(&self) -> Scale {
        let modelled = |offer: &Offer| {
            let (time, _) = self.detail.time(offer.platform)?;
            Some((offer.platform.unwrap_or(Platform::ANY).to_owned(), time.expected))
        };
        let seconds = self.offers.iter().filter_map(modelled).collect();
        Scale { seconds, input_rows: self.input_rows, rows: self.rows, output_bytes: self.output }
    }

    /// How long the task's step takes. A view's takes no time, and an unknown time counts as none.
    pub fn duration(&self, task: &Task, offer: &Offer) -> TimeRange {
        if task.delivery.is_view() { TimeRange::default() } else { sum(offer.time.unwrap_or_default(), self.views) }
    }
}

pub struct Costing<'a, 'b> {
    problem: &'a Problem,
    context: &'b Context<'b>,
    model: Model,
    /// Empty if no earlier run needs them.
    scales: &'b [Scale],
    flow: Flow<'a>,
    costs: Vec<TaskCost<'a>>,
    /// For each view, whether a reader pays its estimate. SQL pays for a plain view by taking it into its own query.
    is_charged: Vec<bool>,
    /// For each task, whether it is a view with several readers.
    is_shared: Vec<bool>,
    /// For each task, whether its output stays in memory for a reader.
    is_held: Vec<bool>,
}

impl<'a, 'b> Costing<'a, 'b> {
    pub fn new(problem: &'a Problem, context: &'b Context, model: Model, scales: &'b [Scale]) -> Self {
        let workflow = &problem.workflow;
        let mut is_charged = vec![false; workflow.tasks().len()];
        for id in 0..is_charged.len() {
            workflow.views(id).for_each(|(view, is_inlined)| is_charged[view] |= !is_inlined);
        }
        let costs = workflow.tasks().iter().map(|_| TaskCost::default()).collect();
        let is_shared = recomputation::readers(workflow).iter().map(|readers| readers.len() > 1).collect();
        Self {
            problem,
            context,
            model,
            scales,
            flow: Flow::new(problem),
            costs,
            is_charged,
            is_shared,
            is_held: workflow.held_outputs(),
        }
    }

    pub fn run(mut self) -> Result<Vec<TaskCost<'a>>, Refusal> {
        let workflow = &self.problem.workflow;
        let mut operators = 0;
        for &id in workflow.order() {
            self.context.cancel.check()?;
            let query = self.flow.bind(id).map_err(workflow.about(id))?;
            let modelled = self.model(id, query.as_ref()).map_err(workflow.about(id))?;
            let (mut cost, table) = self.cost(id, modelled);
            self.rule_out_python(id, &mut cost).map_err(workflow.about(id))?;
            cost.evaluation = self.evaluation(id, &cost, query.as_ref()).map_err(workflow.about(id))?;
            operators += query.as_ref().map_or(0, |query| query.plan.node_count);
            if let Detail::Sql { plan, .. } = &mut cost.detail
                && operators > MOST_OPERATORS
            {
                plan.inputs = Vec::new();
            }
            self.costs[id] = cost;
            self.flow.finish(id, table, query, self.context.cancel).map_err(workflow.about(id))?;
        }
        Ok(self.costs)
    }

    fn model(&self, id: TaskId, query: Option<&Query>) -> Result<Modelled, Refusal> {
        let task = self.problem.workflow.task(id);
        match (&task.work, query) {
            (Work::Ml(work), _) => Modelled::ml(work, id, &self.problem.workflow, &self.flow, self.context),
            (_, Some(query)) if task.delivery.is_view() && !self.is_charged[id] => {
                Ok(Modelled { table: query.schema(), ..Modelled::default() })
            }
            (_, Some(query)) => self.model_sql(id, query),
            (_, None) => Ok(Modelled::default()),
        }
    }

    fn model_sql(&self, id: TaskId, query: &Query) -> Result<Modelled, Refusal> {
        let (workflow, task) = (&self.problem.workflow, self.problem.workflow.task(id));
        let sink = if self.is_held[id] && task.collect.is_none() { Sink::Cache } else { task.collect.into() };
        let in_spark = workflow.links(id).held.iter().filter(|held| workflow.task(**held).is_cached_by_spark());
        let cached = in_spark.filter_map(|held| self.costs[*held].output).sum();
        Modelled::sql(Job { query, sink }, task, cached, self.model, self.context)
    }

    fn cost(&self, id: TaskId, modelled: Modelled) -> (TaskCost<'a>, Table) {
        let task = self.problem.workflow.task(id);
        let runs = self.context.history.tasks.runs(self.problem, task, self.scales.get(id));
        let Modelled { detail, table, output, doubt, mut risks } = modelled;
        let (table, output) = result(task, table, output, &runs);

        let platforms = task.platforms();
        let modelled: Vec<_> = platforms.iter().map(|&platform| (platform, detail.time(platform))).collect();
        let offer = |&(platform, from_model): &(Option<&'a str>, _)| {
            let estimate = runs.time(platform, &modelled).or(from_model);
            let exactly = |seconds| TimeRange::around(seconds, 1.0);
            let known = task.cost.seconds_on(platform).map(exactly).or(estimate.map(|(time, _)| time));
            let slowest = task.cost.seconds_by_resource.values().copied().reduce(Seconds::max).map(exactly);
            let memory = task.cost.memory.or(detail.memory(platform));
            Offer {
                platform,
                time: known.or(slowest),
                is_by_resource: known.is_none() && slowest.is_some(),
                estimate,
                memory,
                obstacle: None,
            }
        };
        let offers = modelled.iter().map(offer).collect();
        // A timed run has already paid for its views.
        let views = if runs.is_empty() || task.cost.has_seconds() { self.views(id) } else { TimeRange::default() };
        let input_rows = self.flow.inputs(id).map(|(_, table)| cardinality::table_extent(table).0).sum();
        let guessed_input = self.guessed_input(id);
        let has_rows = runs.rows().is_some() || task.output.as_ref().is_some_and(|declared| declared.rows.is_some());
        let is_guessed = !has_rows && (guessed_input.is_some() || detail.guesses_rows());
        let inherits_gap = guessed_input.is_some_and(|input| self.costs[input].lacks_statistics);
        if inherits_gap {
            risks.iter_mut().for_each(Risk::rest_on_a_guess);
        }
        let has_gap = inherits_gap || risks.iter().any(|risk| risk.finding.code == FindingCode::MissingStatistics);
        let is_stated = has_rows || task.cost.output.is_some() || runs.output().is_some();
        let cost = TaskCost {
            offers,
            views,
            rows: table.rows,
            output,
            detail,
            input_rows,
            guessed_input,
            is_guessed,
            lacks_statistics: is_guessed && has_gap,
            payload: Payload::of(&table, output.unwrap_or_default(), doubt.filter(|_| !is_stated).unwrap_or([1.0; 2])),
            tables_read: self.tables_read(id),
            evaluation: None,
            risks,
        };
        (cost, table)
    }

    /// The estimators see only an input's figures, and take them for statistics.
    fn guessed_input(&self, id: TaskId) -> Option<TaskId> {
        let workflow = &self.problem.workflow;
        let rests_on_inputs = match &workflow.task(id).work {
            Work::Sql(_) => true,
            Work::Ml(work) => work.rows.is_none(),
            Work::Opaque => false,
        };
        workflow.links(id).inputs.iter().copied().find(|&input| rests_on_inputs && self.costs[input].is_guessed)
    }

    fn views(&self, id: TaskId) -> TimeRange {
        let charge = |(view, is_inlined): (TaskId, bool)| {
            let cost = &self.costs[view];
            let own = cost.offers.iter().filter_map(|offer| offer.time).filter(|_| !is_inlined);
            let fastest = own.min_by(|a, b| a.expected.0.total_cmp(&b.expected.0));
            sum(cost.views, fastest.unwrap_or_default())
        };
        self.problem.workflow.views(id).map(charge).fold(TimeRange::default(), sum)
    }

    /// Stored tables, and those that other tasks have written.
    fn tables_read(&self, id: TaskId) -> Need {
        let workflow = &self.problem.workflow;
        if matches!(workflow.task(id).work, Work::Sql(_)) {
            return Need::default();
        }
        let is_table = |input: TaskId| matches!(workflow.task(input).delivery, Delivery::Written { .. });
        let size = |(input, table): (Option<TaskId>, &Table)| {
            let declared = input.and_then(|input| workflow.links(id).input_bytes.get(&input).copied());
            Some(Payload::of(table, declared.or_else(|| size_in_memory(table))?, [1.0; 2]).in_pandas())
        };
        let tables = self.flow.inputs(id).filter(|(input, _)| input.is_none_or(is_table));
        tables.filter_map(size).fold(Need::default(), |sum, table| sum + table)
    }

    /// Where an `auto` task is not expected to end in Python. Inputs that are `auto` too are taken to be there already.
    fn rule_out_python(&self, id: TaskId, cost: &mut TaskCost) -> Result<(), Refusal> {
        let (workflow, costs) = (&self.problem.workflow, &self.costs);
        let in_python = cost.offers.iter().position(|offer| offer.platform == Some(Platform::PYTHON));
        let Some(offer) = in_python.filter(|_| workflow.task(id).platform == Platform::Auto) else { return Ok(()) };
        let is_on_spark = &|input| workflow.task(input).platforms() == [Some(Platform::SPARK)];
        let task = InPython { workflow, costs, is_on_spark, id, cost, bystanders: Bytes::ZERO };
        cost.offers[offer].obstacle = task.obstacle(&*task.cluster(self.context.cluster)?);
        Ok(())
    }

    fn evaluation(&self, id: TaskId, cost: &TaskCost, query: Option<&Query>) -> Result<Option<Evaluation>, Refusal> {
        let task = self.problem.workflow.task(id);
        let of_model = |detail: &Detail, output: Option<Bytes>| match detail {
            Detail::Sql { time, has_exchanges: true, .. } => Some(Evaluation { time: time.expected, output: output? }),
            _ => None,
        };
        Ok(match query {
            _ if !self.is_shared[id] => None,
            Some(query) if task.is_plain_view() && !self.is_charged[id] => {
                let Modelled { detail, output, .. } = self.model_sql(id, query)?;
                of_model(&detail, output)
            }
            Some(_) if !task.cost.has_seconds() => of_model(&cost.detail, cost.output),
            _ => cost.offers[0]
                .time
                .map(|time| Evaluation { time: time.expected, output: cost.output.unwrap_or_default() }),
        })
    }
}

fn sum(a: TimeRange, b: TimeRange) -> TimeRange {
    TimeRange { low: a.low + b.low, expected: a.expected + b.expected, high: a.high + b.high }
}

/// The interval of a total, given each part's. Estimates share a model and a cluster, so they err together in part.
pub fn total(expected: Seconds, parts: impl Iterator<Item = TimeRange> + Clone) -> TimeRange {
    const CORRELATION: f64 = 0.5;
    let margin = |of: fn(TimeRange) -> Seconds| {
        let margins = parts.clone().map(|part| of(part).0);
        let (together, apart): (f64, f64) = (margins.clone().sum(), margins.map(|margin| margin * margin).sum());
        Seconds((CORRELATION * together * together + (1.0 - CORRELATION) * apart).sqrt())
    };
    let low = (expected - margin(|part| part.expected - part.low)).max(Seconds::ZERO);
    TimeRange { low, expected, high: expected + margin(|part| part.high - part.expected) }
}
