//! Finds the order with the fewest switches.
//!
//! A *run* is a stretch of an order on one platform. Running everything that is ready on the current platform never
//! costs a switch, so an order is fixed by its sequence of runs, and the search is over those sequences: a beam of
//! finished sets, widened until nothing had to be cut from it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::schedule::budget::Budget;
use crate::schedule::dag::{Countdown, TaskId};
use crate::schedule::graph::{Graph, PlatformId};
use crate::schedule::sequential::judge::switches;
use crate::schedule::sequential::platform_first;

/// So many platforms have their runs counted one by one; the table has a column for each.
const COUNTED_PLATFORMS: usize = 8;

/// The most tasks that all states of the beam may describe together, which bounds its memory.
const BEAM_TASKS: usize = 1 << 23;

pub struct Fewest {
    pub order: Vec<TaskId>,
    /// No order has fewer switches.
    pub bound: usize,
}

pub fn fewest_switches(graph: &Graph, budget: &mut Budget) -> Fewest {
    let ahead = RunsAhead::new(graph);
    let sources: Vec<TaskId> = graph.dag.sources().collect();
    let mut used: Vec<PlatformId> = graph.tasks.iter().filter_map(|task| task.platform).collect();
    used.sort_unstable();
    used.dedup();
    let bound = ahead.at_least(&sources).max(used.len()).saturating_sub(1);
    let (mut order, paper) = (most_urgent_first(graph, &ahead, &[]), platform_first(graph));
    if switches(graph, &paper) <= switches(graph, &order) {
        order = paper;
    }
    budget.spend(30 * graph.size());

    let mut width = 1;
    while switches(graph, &order) > bound && width * graph.tasks.len() <= BEAM_TASKS / used.len() {
        let mut beam = Beam { graph, ahead: &ahead, width, was_cut: false };
        if let Some(runs) = beam.find(switches(graph, &order), budget) {
            order = most_urgent_first(graph, &ahead, &runs);
        }
        if !beam.was_cut {
            return Fewest { bound: switches(graph, &order), order };
        } else if budget.is_spent() {
            break;
        }
        width *= 4;
    }
    Fewest { order, bound }
}

/// For each task, the most runs on any path that starts with it.
pub struct RunsAhead {
    all: Vec<u32>,
    /// The same, counting only the runs of each platform.
    each: Vec<[u32; COUNTED_PLATFORMS]>,
}

impl RunsAhead {
    pub fn new(graph: &Graph) -> Self {
        let tasks = graph.tasks.len();
        let mut ahead = Self { all: vec![0; tasks], each: vec![[0; COUNTED_PLATFORMS]; tasks] };
        // The platform with which all of a task's longest paths begin, if there is one; and for each platform, whether
        // all the paths with most of its runs begin with one.
        let mut first: Vec<Option<PlatformId>> = vec![None; tasks];
        let mut leads = vec![[false; COUNTED_PLATFORMS]; tasks];
        for &task in graph.dag.order().iter().rev() {
            let (children, own) = (graph.dag.children(task), graph.platform(task));
            let all = children.iter().map(|&child| ahead.all[child]).max().unwrap_or(0);
            let mut firsts = children.iter().filter(|&&child| ahead.all[child] == all).map(|&child| first[child]);
            let common = firsts.next().flatten().filter(|&platform| firsts.all(|other| other == Some(platform)));
            ahead.all[task] = all + u32::from(own.is_some() && own != common);
            first[task] = own.or(common);

            leads[task] = std::array::from_fn(|platform| {
                let ways = children.iter().map(|&child| (ahead.each[child][platform], !leads[child][platform]));
                let (runs, is_new) = ways.max().unwrap_or((0, true));
                ahead.each[task][platform] = runs + u32::from(own == Some(platform) && is_new);
                own.map_or(!is_new, |own| own == platform)
            });
        }
        ahead
    }

    /// How many runs these tasks and all behind them need.
    pub fn at_least(&self, tasks: &[TaskId]) -> usize {
        let (mut all, mut each) = (0, [0; COUNTED_PLATFORMS]);
        for &task in tasks {
            all = all.max(self.all[task]);
            each = std::array::from_fn(|platform| each[platform].max(self.each[task][platform]));
        }
        all.max(each.iter().sum()) as usize
    }
}

/// Follows `runs`, and after them turns to the platform of the ready task that has most runs ahead.
fn most_urgent_first(graph: &Graph, ahead: &RunsAhead, runs: &[PlatformId]) -> Vec<TaskId> {
    let mut waiting = Countdown::of(&graph.dag.parents);
    let mut parked = vec![Vec::new(); graph.platforms()];
    let mut urgent = BinaryHeap::new();
    let mut done = vec![false; graph.tasks.len()];
    let mut ready: Vec<TaskId> = graph.dag.sources().collect();
    let (mut order, mut runs, mut current) = (Vec::with_capacity(done.len()), runs.iter().copied(), None);
    loop {
        while let Some(task) = ready.pop() {
            if let Some(other) = graph.platform(task).filter(|&own| Some(own) != current) {
                parked[other].push(task);
                urgent.push((ahead.all[task], Reverse(task)));
            } else {
                done[task] = true;
                order.push(task);
                ready.extend(waiting.tick(graph.dag.children(task)));
            }
        }
        if order.len() == done.len() {
            return order;
        }
        current = runs.next().or_else(|| {
            let mut tasks = std::iter::from_fn(|| urgent.pop()).map(|(_, Reverse(task))| task);
            graph.platform(tasks.find(|&task| !done[task])?)
        });
        ready.extend(current.into_iter().flat_map(|platform| std::mem::take(&mut parked[platform])));
    }
}

/// What a sequence of runs has finished.
#[derive(Clone)]
struct State {
    runs: Vec<PlatformId>,
    done: Vec<u64>,
    waiting: Countdown,
    ready: Vec<TaskId>,
    /// Finished tasks, each weighted by the runs ahead of it.
    progress: u64,
}

impl State {
    fn covers(&self, other: &Self) -> bool {
        self.done.iter().zip(&other.done).all(|(own, other)| other & !own == 0)
    }
}

struct Beam<'a> {
    graph: &'a Graph,
    ahead: &'a RunsAhead,
    width: usize,
    was_cut: bool,
}

impl Beam<'_> {
    /// A sequence of at most `most_runs` that finishes every task. If the beam was not cut, none is shorter.
    fn find(&mut self, most_runs: usize, budget: &mut Budget) -> Option<Vec<PlatformId>> {
        let (dag, done) = (&self.graph.dag, vec![0; self.graph.tasks.len().div_ceil(64)]);
        let (waiting, ready) = (Countdown::of(&dag.parents), dag.sources().collect());
        let mut states = vec![self.after(&State { runs: Vec::new(), done, waiting, ready, progress: 0 }, None, budget)];
        while !states.is_empty() {
            let mut next = Vec::new();
            for state in &states {
                let mut platforms: Vec<_> = state.ready.iter().map(|&task| self.graph.platform(task)).collect();
                platforms.sort_unstable();
                platforms.dedup();
                for platform in platforms {
                    if budget.is_spent() {
                        self.was_cut = true;
                        return None;
                    }
                    let state = self.after(state, platform, budget);
                    let runs = state.runs.len() + self.ahead.at_least(&state.ready);
                    if state.ready.is_empty() {
                        return Some(state.runs);
                    } else if runs <= most_runs {
                        next.push((runs, state));
                    }
                }
            }
            next.sort_by_key(|(runs, state)| (*runs, Reverse(state.progress)));
            states = self.narrow(next.into_iter().map(|(_, state)| state), budget);
        }
        None
    }

    /// The state once everything that can run on `platform` has.
    fn after(&self, state: &State, platform: Option<PlatformId>, budget: &mut Budget) -> State {
        let mut state = state.clone();
        state.runs.extend(platform);
        let mut unseen = std::mem::take(&mut state.ready);
        budget.spend(100 + self.graph.tasks.len() / 16 + state.runs.len() / 4);
        while let Some(task) = unseen.pop() {
            budget.spend(6);
            if self.graph.platform(task).is_some_and(|own| Some(own) != platform) {
                state.ready.push(task);
            } else {
                state.done[task / 64] |= 1 << (task % 64);
                state.progress += u64::from(self.ahead.all[task]).pow(2).min(1 << 32) + 1;
                unseen.extend(state.waiting.tick(self.graph.dag.children(task)));
                budget.spend(self.graph.dag.children(task).len());
            }
        }
        state
    }

    /// The first states that have finished something which no earlier one has.
    fn narrow(&mut self, ranked: impl Iterator<Item = State>, budget: &mut Budget) -> Vec<State> {
        let mut kept: Vec<State> = Vec::new();
        for state in ranked {
            budget.spend(2 * kept.len());
            if !kept.iter().any(|better| better.covers(&state)) {
                if kept.len() == self.width || budget.is_spent() {
                    self.was_cut = true;
                    break;
                }
                kept.push(state);
            }
        }
        kept
    }
}
