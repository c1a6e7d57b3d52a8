//! Keeps the statistics of tasks' outputs for their readers, in bounded memory.
//!
//! An output's samples take megabytes. So it is dropped after its last reader, and the tasks are visited depth first,
//! which keeps few outputs waiting. If they still exceed the budget, the oldest are dropped early, and are worked out
//! again when a reader needs them. A reader thus gets the same statistics whatever else is in the workflow.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::frontend::Query;
use crate::schedule::TaskId;
use crate::stats::Table;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;
use crate::workflow::{Origin, Workflow};

/// The budget for outputs that wait for their readers.
const MAX_WAITING_BYTES: usize = 256 << 20;
/// The limit on the outputs that are needed at the same moment, as the inputs of one task are.
const MAX_NEEDED_BYTES: usize = 2 << 30;

/// What a task passes to its readers.
#[derive(Default)]
pub struct Output {
    /// After a write, the whole table.
    pub table: Arc<Table>,
    /// Set for a view that SQL inlines into its own query.
    pub view: Option<Arc<Query>>,
    pub provenance: Provenance,
    /// It came from the cache without its distributions, or is a view of such an output.
    pub is_outline: bool,
    /// Roughly, what it takes in this process.
    pub bytes: usize,
    /// What it keeps alive but may share with others: its samples' dictionaries, and the inputs of a view.
    pub retained_bytes: usize,
}

/// How much of a task's output its readers need.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    Nothing,
    /// Its distributions too if they are at hand, but it may turn out that every reader is in the cache.
    Outline,
    Distributions,
}

/// The analysis of a task, and its output if that is demanded. `None` if it needs more of an input than its outline.
pub type Attempt<T> = Result<Option<(T, Option<Output>)>, Refusal>;

/// What a task's rows rest on. The estimators cannot tell: they take every input's figures for statistics.
#[derive(Clone, Copy, Default)]
pub struct Provenance {
    pub is_guess: bool,
    /// The rows are a guess that a statistic would avoid, here or upstream.
    pub lacks_statistics: bool,
    /// How many tables of unknown size lie upstream, counted once for each path.
    pub unknown_inputs: u32,
}

/// The outputs that one task reads or changes, by rising task.
#[derive(Default)]
pub struct Inputs(Vec<(TaskId, Arc<Output>)>);

#[derive(Clone)]
pub struct Outputs<'a> {
    workflow: &'a Workflow,
    /// By task.
    waiting: Vec<Option<Arc<Output>>>,
    unvisited_readers: Vec<usize>,
    /// The tasks whose outputs take memory, oldest first. Some may have been dropped since.
    by_age: VecDeque<TaskId>,
    waiting_bytes: usize,
}

/// A task whose inputs are being gathered.
struct Pending {
    id: TaskId,
    parents: Vec<TaskId>,
    inputs: Inputs,
    /// What is needed of its own output, and what it needs of its inputs.
    demand: Demand,
    needs: Demand,
}

impl Inputs {
    pub fn of(&self, id: TaskId) -> &Output {
        let index = self.0.binary_search_by_key(&id, |(parent, _)| *parent);
        &self.0[index.expect("a task reads only its parents")].1
    }

    pub fn table<'a>(&'a self, origin: &'a Origin) -> &'a Arc<Table> {
        match origin {
            Origin::Stored(stored) => &stored.table,
            Origin::Task(id) => &self.of(*id).table,
        }
    }

    pub fn has_outline(&self) -> bool {
        self.0.iter().any(|(_, output)| output.is_outline)
    }

    /// What they take in this process, with all that they keep alive.
    pub fn total_bytes(&self) -> usize {
        self.0.iter().map(|(_, output)| output.total_bytes()).fold(0, usize::saturating_add)
    }
}

impl Output {
    fn total_bytes(&self) -> usize {
        self.bytes.saturating_add(self.retained_bytes).min(MAX_NEEDED_BYTES)
    }
}

impl<'a> Outputs<'a> {
    /// The tasks must then be visited in `order`, which has each task's parents before it.
    pub fn new(workflow: &'a Workflow, order: &[TaskId]) -> Self {
        let tasks = workflow.tasks().len();
        let mut unvisited_readers = vec![0; tasks];
        order.iter().flat_map(|&id| data_parents(workflow, id)).for_each(|parent| unvisited_readers[parent] += 1);
        Self { workflow, waiting: vec![None; tasks], unvisited_readers, by_age: VecDeque::new(), waiting_bytes: 0 }
    }

    /// Calls `analyze` for a task, and before that for any ancestor whose output is needed and was dropped.
    ///
    /// `analyze` must give the same result at every call, but for whether its output is an outline.
    pub fn visit<T>(
        &mut self,
        id: TaskId,
        cancel: &Cancel,
        mut analyze: impl FnMut(TaskId, &Inputs, Demand) -> Attempt<T>,
    ) -> Result<T, Refusal> {
        let workflow = self.workflow;
        let pending = |id, demand| Pending {
            id,
            parents: data_parents(workflow, id),
            inputs: Inputs::default(),
            demand,
            needs: Demand::Outline,
        };
        let is_read = self.unvisited_readers[id] > 0;
        let first = pending(id, if is_read { Demand::Outline } else { Demand::Nothing });
        let (mut task, mut readers, mut rebuilt, mut needed_bytes) = (first, Vec::new(), Vec::new(), 0);
        loop {
            if let Some(&parent) = task.parents.get(task.inputs.0.len()) {
                let needs = task.needs;
                match self.waiting[parent].as_ref().filter(|output| !output.is_outline || needs == Demand::Outline) {
                    Some(output) => {
                        needed_bytes += output.bytes;
                        task.inputs.0.push((parent, Arc::clone(output)));
                    }
                    None => readers.push(std::mem::replace(&mut task, pending(parent, needs))),
                }
                if needed_bytes > MAX_NEEDED_BYTES {
                    let message = "the statistics of this task's inputs exceed 2 GiB; combine them in several steps";
                    return Err(workflow.about(id)(Refusal::too_large("workflow_too_wide", message)));
                }
                continue;
            }
            cancel.check()?;
            let attempt = analyze(task.id, &task.inputs, task.demand).map_err(workflow.about(task.id))?;
            needed_bytes -= task.inputs.0.iter().map(|(_, input)| input.bytes).sum::<usize>();
            let Some((result, output)) = attempt else {
                (task.inputs, task.needs) = (Inputs::default(), Demand::Distributions);
                continue;
            };
            let Some(reader) = readers.pop() else {
                task.parents.iter().for_each(|&parent| self.unvisited_readers[parent] -= 1);
                for &earlier in task.parents.iter().chain(&rebuilt) {
                    if self.unvisited_readers[earlier] == 0 {
                        self.drop_output(earlier);
                    }
                }
                if is_read {
                    self.keep(id, output.unwrap_or_default());
                }
                return Ok(result);
            };
            self.keep(task.id, output.unwrap_or_default());
            rebuilt.push(task.id);
            task = reader;
        }
    }

    fn keep(&mut self, id: TaskId, output: Output) {
        self.drop_output(id);
        let bytes = output.total_bytes();
        while self.waiting_bytes + bytes > MAX_WAITING_BYTES
            && let Some(oldest) = self.by_age.pop_front()
        {
            self.drop_output(oldest);
        }
        self.by_age.extend((bytes > 0).then_some(id));
        self.waiting_bytes += bytes;
        self.waiting[id] = Some(Arc::new(output));
    }

    fn drop_output(&mut self, id: TaskId) {
        self.waiting_bytes -= self.waiting[id].take().map_or(0, |output| output.total_bytes());
    }
}

/// The `wanted` tasks and all whose outputs they depend on: parents first, and each task soon after its parents.
pub fn depth_first(workflow: &Workflow, wanted: &[TaskId]) -> Vec<TaskId> {
    let tasks = workflow.tasks().len();
    let mut has_reader = vec![false; tasks];
    wanted.iter().flat_map(|&id| workflow.links(id).data_parents()).for_each(|parent| has_reader[parent] = true);
    let (mut order, mut is_seen) = (Vec::with_capacity(wanted.len()), vec![false; tasks]);
    // Each entry is a task, and whether its parents have been listed.
    let mut stack: Vec<_> = wanted.iter().rev().filter(|id| !has_reader[**id]).map(|&id| (id, false)).collect();
    while let Some((id, is_ready)) = stack.pop() {
        if is_ready {
            order.push(id);
        } else if !std::mem::replace(&mut is_seen[id], true) {
            stack.push((id, true));
            stack.extend(workflow.links(id).data_parents().rev().map(|parent| (parent, false)));
        }
    }
    order
}

/// Rising, and without repeats.
fn data_parents(workflow: &Workflow, id: TaskId) -> Vec<TaskId> {
    let mut parents: Vec<TaskId> = workflow.links(id).data_parents().collect();
    parents.sort_unstable();
    parents.dedup();
    parents
}
