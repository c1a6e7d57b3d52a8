//! A schedule that grows one task at a time, as every list scheduler builds it.

use super::cost_matrix::{CostMatrix, Link};
use super::judge::Proposal;
use super::timeline::Timeline;
use crate::schedule::dag::TaskId;
use crate::schedule::scheduled_task::ResourceId;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub resource: ResourceId,
    pub start: f64,
    pub finish: f64,
}

impl Link {
    /// When the output of this parent is at hand on `resource`.
    pub fn arrival(&self, slots: &[Slot], resource: ResourceId) -> f64 {
        let parent = slots[self.task];
        parent.finish + if parent.resource == resource { 0.0 } else { self.transfer }
    }
}

pub struct PartialSchedule<'a> {
    matrix: &'a CostMatrix<'a>,
    cancel: &'a Cancel,
    timelines: Vec<Timeline>,
    slots: Vec<Slot>,
    placed: Vec<TaskId>,
}

impl<'a> PartialSchedule<'a> {
    pub fn new(matrix: &'a CostMatrix, cancel: &'a Cancel) -> Self {
        let (tasks, timelines) = (matrix.graph.tasks.len(), vec![Timeline::idle(); matrix.resources().len()]);
        Self { matrix, cancel, timelines, slots: vec![Slot::default(); tasks], placed: Vec::with_capacity(tasks) }
    }

    /// The task's earliest time on a resource, idle gaps between other tasks included. Its parents are placed.
    pub fn slot_on(&self, task: TaskId, resource: ResourceId) -> Slot {
        let arrivals = self.matrix.parents[task].iter().map(|link| link.arrival(&self.slots, resource));
        let seconds = self.matrix.seconds(task, resource);
        let start = self.timelines[resource].earliest_start(arrivals.fold(0.0, f64::max), seconds);
        Slot { resource, start, finish: start + seconds }
    }

    /// The slot of least `cost`; of equals, the one on the first resource.
    pub fn best_slot(&self, task: TaskId, cost: impl Fn(Slot) -> f64) -> Slot {
        let slots = self.matrix.options(task).map(|(resource, _)| self.slot_on(task, resource));
        let cheapest = slots.map(|slot| (cost(slot), slot)).min_by(|a, b| a.0.total_cmp(&b.0));
        cheapest.map(|(_, slot)| slot).expect("a cost matrix has a resource for each task")
    }

    pub fn place(&mut self, task: TaskId, slot: Slot) -> Result<(), Refusal> {
        self.timelines[slot.resource].book(slot.start, slot.finish);
        self.slots[task] = slot;
        self.placed.push(task);
        self.cancel.check()
    }

    pub fn place_for_earliest_finish(&mut self, task: TaskId) -> Result<(), Refusal> {
        self.place(task, self.best_slot(task, |slot| slot.finish))
    }

    pub fn into_proposal(self) -> Proposal {
        let Self { slots, placed: mut order, .. } = self;
        // Stable, so a task that takes no time stays behind its parents.
        order.sort_by(|&a, &b| {
            slots[a].start.total_cmp(&slots[b].start).then(slots[a].finish.total_cmp(&slots[b].finish))
        });
        Proposal { order, resource: slots.iter().map(|slot| slot.resource).collect() }
    }
}
