//! Whether any order of a small graph keeps within given limits.
//!
//! What is live depends on which tasks have finished, not on their order, so the search visits each finished set once.

use rustc_hash::FxHashMap;

use super::fewest_switches::RunsAhead;
use super::pareto::Figures;
use crate::schedule::budget::Budget;
use crate::schedule::dag::TaskId;
use crate::schedule::graph::{Graph, PlatformId};

type Set = u128;

pub enum Feasibility {
    Possible(Vec<TaskId>),
    Impossible,
    /// The graph was too large, or the budget too small.
    Unknown,
}

#[derive(Clone, Copy, Default)]
struct State {
    done: Set,
    /// How many tasks are done.
    length: usize,
    live: f64,
    platform: Option<PlatformId>,
    switches: usize,
}

pub fn order_within(graph: &Graph, limits: Figures, budget: &mut Budget) -> Feasibility {
    if graph.tasks.len() > Set::BITS as usize {
        return Feasibility::Unknown;
    }
    let rules = Rules::new(graph, limits);
    let mut fewest_switches = FxHashMap::default();
    let mut order = Vec::new();
    // Each entry is a state, and the set that was done before its last move.
    let mut stack: Vec<(State, Set)> = vec![(State::default(), 0)];
    let mut ready = Vec::new();
    while let Some((state, before)) = stack.pop() {
        budget.spend(60 + 4 * (graph.tasks.len() - state.length));
        order.truncate(before.count_ones() as usize);
        order.extend(
            members(state.done & !before & rules.on_demand).chain(members(state.done & !before & !rules.on_demand)),
        );
        if state.length == graph.tasks.len() {
            return Feasibility::Possible(order);
        } else if budget.is_spent() {
            return Feasibility::Unknown;
        }
        let known = fewest_switches.entry((state.done, state.platform)).or_insert(usize::MAX);
        if state.switches >= *known {
            continue;
        }
        *known = state.switches;

        ready.clear();
        ready.extend(rules.ready(state.done));
        if rules.must_exceed_switches(state, &ready) {
            continue;
        }
        let first = stack.len();
        for next in ready.iter().filter_map(|&task| rules.after(state, task)) {
            // A move that adds neither bytes nor a switch harms no later one, so nothing else need be tried.
            if next.live <= state.live && next.platform == state.platform {
                stack.truncate(first);
                stack.push((next, state.done));
                break;
            }
            stack.push((next, state.done));
        }
        budget.spend(15 * ready.len());
        stack[first..].sort_by(|(a, _), (b, _)| b.switches.cmp(&a.switches).then(b.live.total_cmp(&a.live)));
    }
    Feasibility::Impossible
}

struct Rules<'a> {
    graph: &'a Graph,
    limits: Figures,
    ahead: RunsAhead,
    all: Set,
    parents: Vec<Set>,
    readers: Vec<Set>,
    /// Sources that lose nothing by running just before their first reader, and so are part of its move.
    on_demand: Set,
}

impl<'a> Rules<'a> {
    fn new(graph: &'a Graph, limits: Figures) -> Self {
        let mut rules = Self {
            graph,
            limits,
            ahead: RunsAhead::new(graph),
            all: set(graph.ids()),
            parents: graph.ids().map(|task| set(graph.dag.parents(task).iter().copied())).collect(),
            readers: graph.ids().map(|task| set(graph.readers[task].iter().copied())).collect(),
            on_demand: 0,
        };
        let is_only_read = |task| !graph.readers[task].is_empty() && graph.readers[task] == *graph.dag.children(task);
        rules.on_demand = set(graph.dag.sources().filter(|&task| rules.platform(task).is_none() && is_only_read(task)));
        rules
    }

    /// Platforms do not matter where switches are free.
    fn platform(&self, task: TaskId) -> Option<PlatformId> {
        self.graph.platform(task).filter(|_| self.limits.switches != Figures::UNLIMITED.switches)
    }

    fn ready(&self, done: Set) -> impl Iterator<Item = TaskId> {
        let missing = self.all & !done & !self.on_demand;
        members(missing).filter(move |&task| self.parents[task] & missing == 0)
    }

    /// The current run may serve as the first of those that are still needed.
    fn must_exceed_switches(&self, state: State, ready: &[TaskId]) -> bool {
        state.switches + self.ahead.at_least(ready).saturating_sub(1) > self.limits.switches
    }

    fn after(&self, state: State, task: TaskId) -> Option<State> {
        let started = self.parents[task] & !state.done | 1 << task;
        let during = state.live + members(started).map(|task| self.graph.output(task)).sum::<f64>();
        let platform = self.platform(task).or(state.platform);
        let switches = state.switches + usize::from(state.platform.is_some() && platform != state.platform);
        (Figures { switches, peak: during }).within(self.limits).then(|| {
            let done = state.done | started;
            let released =
                self.graph.inputs[task].iter().chain([&task]).filter(|&&used| self.readers[used] & !done == 0);
            let live = during - released.map(|&output| self.graph.output(output)).sum::<f64>();
            State { done, length: done.count_ones() as usize, live, platform, switches }
        })
    }
}

fn set(tasks: impl Iterator<Item = TaskId>) -> Set {
    tasks.fold(0, |set, task| set | 1 << task)
}

fn members(mut set: Set) -> impl Iterator<Item = TaskId> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as TaskId);
        set &= set.wrapping_sub(1);
        lowest
    })
}
