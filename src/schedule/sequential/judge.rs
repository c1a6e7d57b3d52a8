//! The switches, memory and time of an order, whoever proposed it.

use super::spill::{Spilling, Spills};
use crate::schedule::dag::TaskId;
use crate::schedule::graph::{Graph, PlatformId};
use crate::schedule::memory::Memory;
use crate::schedule::step::Step;
use crate::units::{Bytes, BytesPerSecond, Seconds};

/// What happens between tasks.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub switch: Seconds,
    pub between_platforms: BytesPerSecond,
    pub disk_write: BytesPerSecond,
    pub disk_read: BytesPerSecond,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sequence {
    pub steps: Vec<Step>,
    pub switches: usize,
    /// The most that is ever live, spilled or not.
    pub peak: Bytes,
    /// Tasks, switches, moves and spills.
    pub seconds: Seconds,
    pub switch_seconds: Seconds,
    /// Each reader pays for what it reads from another platform.
    pub move_seconds: Seconds,
    /// Present if the peak exceeds the limit.
    pub spilling: Option<Spilling>,
}

/// `order` holds each task once, after its parents.
pub fn judge(graph: &Graph, order: &[TaskId], costs: &Costs, memory_limit: Option<Bytes>) -> Sequence {
    let mut steps: Vec<Step> = Vec::with_capacity(order.len());
    let mut memory = Memory::new(graph);
    for (&task, platform) in order.iter().zip(platforms_along(graph, order)) {
        memory.start(task);
        let (live, mut release) = (memory.live(), Vec::new());
        memory.finish(task, |output| release.push(output));
        let (start, finish) = (Seconds::ZERO, Seconds::ZERO);
        steps.push(Step { task, platform, resource: None, start, finish, live, release, spill: Vec::new() });
    }
    let peak = memory.peak();
    let spills = memory_limit
        .filter(|limit| peak.0 > limit.whole() as f64)
        .map(|limit| Spills::plan(graph, order, limit, costs));

    let mut ran_on = vec![None; order.len()];
    let mut current = steps.first().and_then(|step| step.platform);
    let (mut clock, mut move_seconds) = (Seconds::ZERO, Seconds::ZERO);
    for (position, step) in steps.iter_mut().enumerate() {
        ran_on[step.task] = step.platform;
        if std::mem::replace(&mut current, step.platform) != step.platform {
            clock += costs.switch;
        }
        for (_, bytes) in graph.incoming(step.task).filter(|&(parent, _)| ran_on[parent] != step.platform) {
            move_seconds += bytes / costs.between_platforms;
            clock += bytes / costs.between_platforms;
        }
        if let Some(spills) = &spills {
            clock += spills.seconds_before[position];
            step.spill.clone_from(&spills.after[position]);
        }
        step.start = clock;
        clock += graph.tasks[step.task].seconds;
        step.finish = clock;
    }
    let switches = switches(graph, order);
    let (switch_seconds, spilling) = (costs.switch * switches as f64, spills.map(|spills| spills.summary));
    Sequence { steps, switches, peak, seconds: clock, switch_seconds, move_seconds, spilling }
}

/// Changes of platform along `tasks`, skipping those that run anywhere.
pub fn switches(graph: &Graph, tasks: &[TaskId]) -> usize {
    let mut platforms = tasks.iter().filter_map(|&task| graph.platform(task));
    let Some(mut current) = platforms.next() else { return 0 };
    platforms.filter(|&platform| std::mem::replace(&mut current, platform) != platform).count()
}

pub fn peak(graph: &Graph, order: &[TaskId]) -> Bytes {
    let mut memory = Memory::new(graph);
    for &task in order {
        memory.start(task);
        memory.finish(task, |_| ());
    }
    memory.peak()
}

/// Where each of `tasks` runs: one that runs anywhere takes the current platform, or else the first to come.
pub fn platforms_along(graph: &Graph, tasks: &[TaskId]) -> impl Iterator<Item = Option<PlatformId>> {
    let mut current = tasks.iter().find_map(|&task| graph.platform(task));
    tasks.iter().map(move |&task| {
        current = graph.platform(task).or(current);
        current
    })
}
