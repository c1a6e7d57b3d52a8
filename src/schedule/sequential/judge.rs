//! The switches, memory and time of an order, whoever proposed it.

use super::spill::{SpillSummary, Spills};
use crate::schedule::dag::TaskId;
use crate::schedule::graph::{Graph, PlatformId};
use crate::schedule::memory::Memory;
use crate::schedule::scheduled_task::ScheduledTask;
use crate::types::units::{Bytes, BytesPerSecond, Seconds};

/// What switching platforms, moving outputs and spilling them cost.
#[derive(Clone, Copy, Debug)]
pub struct Overheads {
    pub switch: Seconds,
    pub between_platforms: BytesPerSecond,
    pub disk_write: BytesPerSecond,
    pub disk_read: BytesPerSecond,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sequence {
    pub steps: Vec<ScheduledTask>,
    pub switches: usize,
    /// The most that is ever live, spilled or not.
    pub peak: Bytes,
    /// The time of all tasks, switches, moves and spills.
    pub seconds: Seconds,
    pub switch_seconds: Seconds,
    /// Each reader pays for what it reads from another platform.
    pub move_seconds: Seconds,
    /// Present if the peak exceeds the limit.
    pub spilling: Option<SpillSummary>,
}

/// The figures of a [`Sequence`] that has no limit on memory, without its steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Totals {
    pub switches: usize,
    pub peak: Bytes,
    pub seconds: Seconds,
}

/// `order` holds each task once, after its parents.
pub fn judge(graph: &Graph, order: &[TaskId], overheads: &Overheads, memory_limit: Option<Bytes>) -> Sequence {
    let exceeded = memory_limit.filter(|limit| peak(graph, order).0 > limit.whole() as f64);
    let mut spills = exceeded.map(|limit| Spills::plan(graph, order, limit, overheads));
    let (mut memory, mut clock) = (Memory::new(graph), Clock::new(graph, overheads));
    let mut steps = Vec::with_capacity(order.len());
    for (position, (&task, platform)) in order.iter().zip(platforms_along(graph, order)).enumerate() {
        memory.start(task);
        let (live, mut release) = (memory.live(), Vec::new());
        memory.finish(task, |output| release.push(output));
        let (on_disk, spill) = spills.as_mut().map(|spills| spills.take(position)).unwrap_or_default();
        let start = clock.run(task, platform, on_disk);
        steps.push(ScheduledTask {
            task,
            platform,
            resource: None,
            start,
            finish: clock.now,
            slowdown: 1.0,
            live,
            release,
            spill,
        });
    }
    Sequence {
        steps,
        switches: clock.switches,
        peak: memory.peak(),
        seconds: clock.now,
        switch_seconds: overheads.switch * clock.switches as f64,
        move_seconds: clock.move_seconds,
        spilling: spills.map(|spills| spills.summary),
    }
}

pub fn totals(graph: &Graph, order: &[TaskId], overheads: &Overheads) -> Totals {
    let mut clock = Clock::new(graph, overheads);
    for (&task, platform) in order.iter().zip(platforms_along(graph, order)) {
        clock.run(task, platform, Seconds::ZERO);
    }
    Totals { switches: clock.switches, peak: peak(graph, order), seconds: clock.now }
}

/// The time while tasks run one after another.
struct Clock<'a> {
    graph: &'a Graph,
    overheads: &'a Overheads,
    now: Seconds,
    switches: usize,
    move_seconds: Seconds,
    current: Option<PlatformId>,
    ran_on: Vec<Option<PlatformId>>,
}

impl<'a> Clock<'a> {
    fn new(graph: &'a Graph, overheads: &'a Overheads) -> Self {
        let ran_on = vec![None; graph.tasks.len()];
        Self { graph, overheads, now: Seconds::ZERO, switches: 0, move_seconds: Seconds::ZERO, current: None, ran_on }
    }

    /// Switches, moves the task's inputs, waits for the disk, and runs the task. Returns its start.
    fn run(&mut self, task: TaskId, platform: Option<PlatformId>, on_disk: Seconds) -> Seconds {
        self.ran_on[task] = platform;
        if std::mem::replace(&mut self.current, platform).is_some_and(|last| Some(last) != platform) {
            self.switches += 1;
            self.now += self.overheads.switch;
        }
        for (_, bytes) in self.graph.incoming(task).filter(|&(parent, _)| self.ran_on[parent] != platform) {
            let seconds = bytes / self.overheads.between_platforms;
            self.move_seconds += seconds;
            self.now += seconds;
        }
        let start = self.now + on_disk;
        self.now = start + self.graph.tasks[task].seconds;
        start
    }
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
