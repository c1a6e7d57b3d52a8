//! The best platforms for a fixed order.
//!
//! Each open task pays for its own platform, and each pair of neighbours pays if theirs differ: a move where they
//! share an edge, a switch where one follows the other. That is a Potts model. Offering one platform to all tasks at
//! once is a minimum cut, which is exact for two platforms and is repeated for more (Boykov, Veksler and Zabih's
//! alpha-expansion).

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{AutoTask, cheapest};
use crate::schedule::budget::Budget;
use crate::schedule::dag::TaskId;
use crate::schedule::graph::{Graph, PlatformId};
use crate::schedule::lists::Lists;
use crate::schedule::min_cut::Network;
use crate::schedule::sequential::Overheads;

/// The most passes that move single tasks. Few moves are left after the first pass.
const SWEEPS: usize = 8;

/// Costs are capped here, so that every cut is finite.
const MAX_SECONDS: f64 = 1e18;

/// Tasks are numbered as in `open`, and `picks` holds a candidate's index for each.
pub struct Labels<'a> {
    open: &'a [AutoTask],
    /// The seconds that no choice changes.
    fixed: f64,
    /// Each candidate's own seconds, and what it pays to neighbours whose platform is fixed.
    alone: Vec<Vec<f64>>,
    /// Open neighbours, and the seconds if they are on another platform.
    neighbours: Lists<(usize, f64)>,
}

impl<'a> Labels<'a> {
    /// An empty `order` leaves switches out. What is moved to or from a task that runs anywhere is always left out.
    pub fn new(graph: &Graph, open: &'a [AutoTask], overheads: &Overheads, order: &[TaskId]) -> Self {
        let mut index_of = vec![None; graph.tasks.len()];
        open.iter().enumerate().for_each(|(index, open)| index_of[open.task] = Some(index));
        let has_platform = |task: TaskId| index_of[task].is_some() || graph.platform(task).is_some();
        let placed: Vec<TaskId> = order.iter().copied().filter(|&task| has_platform(task)).collect();
        let switches = placed.windows(2).map(|pair| (pair[0], pair[1], overheads.switch.0));
        let moves = graph.ids().flat_map(|task| {
            graph.incoming(task).map(move |(parent, bytes)| (parent, task, (bytes / overheads.between_platforms).0))
        });

        let mut fixed =
            graph.ids().filter(|&task| index_of[task].is_none()).map(|task| graph.tasks[task].seconds.0).sum();
        let mut pulls = vec![BTreeMap::new(); open.len()];
        let mut pairs = Vec::new();
        for (a, b, seconds) in switches.chain(moves).filter(|&(a, b, _)| has_platform(a) && has_platform(b)) {
            let seconds = seconds.min(MAX_SECONDS);
            match (index_of[a], index_of[b]) {
                (Some(a), Some(b)) => pairs.extend([(a, (b, seconds)), (b, (a, seconds))]),
                (Some(open), None) => *pulls[open].entry(graph.platform(b)).or_insert(0.0) += seconds,
                (None, Some(open)) => *pulls[open].entry(graph.platform(a)).or_insert(0.0) += seconds,
                (None, None) if graph.platform(a) != graph.platform(b) => fixed += seconds,
                (None, None) => {}
            }
        }
        let alone = open.iter().zip(pulls).map(|(open, pulls)| {
            let all: f64 = pulls.values().sum();
            let saved = |platform| pulls.get(&Some(platform)).unwrap_or(&0.0);
            open.candidates.iter().map(|own| own.seconds.0 + (all - saved(own.platform))).collect()
        });
        Self { open, fixed, alone: alone.collect(), neighbours: Lists::group(open.len(), pairs.iter().copied()) }
    }

    /// The candidates' platforms, the one that most tasks can use first.
    pub fn platforms(&self) -> Vec<PlatformId> {
        let mut tasks = BTreeMap::new();
        for candidate in self.open.iter().flat_map(|open| &open.candidates) {
            *tasks.entry(candidate.platform).or_insert(0_usize) += 1;
        }
        let mut platforms: Vec<PlatformId> = tasks.keys().copied().collect();
        platforms.sort_by_key(|platform| Reverse(tasks[platform]));
        platforms
    }

    fn platform(&self, picks: &[usize], task: usize) -> PlatformId {
        self.open[task].candidates[picks[task]].platform
    }

    pub fn seconds(&self, picks: &[usize]) -> f64 {
        let own = |task: usize| {
            let apart = |&&(other, _): &&(usize, f64)| {
                other < task && self.platform(picks, other) != self.platform(picks, task)
            };
            self.alone[task][picks[task]] + self.neighbours[task].iter().filter(apart).map(|pair| pair.1).sum::<f64>()
        };
        self.fixed + (0..picks.len()).map(own).sum::<f64>()
    }

    /// A task's other candidates, each with the seconds lost if the task alone moves there.
    pub fn losses(&self, picks: &[usize], task: usize) -> impl Iterator<Item = (usize, f64)> + use<'_, 'a> {
        let mut pulls = BTreeMap::new();
        for &(other, seconds) in &self.neighbours[task] {
            *pulls.entry(self.platform(picks, other)).or_insert(0.0) += seconds;
        }
        let (candidates, picked) = (&self.open[task].candidates, picks[task]);
        let cost = move |pick: usize| self.alone[task][pick] - pulls.get(&candidates[pick].platform).unwrap_or(&0.0);
        (0..candidates.len())
            .filter(move |&other| other != picked)
            .map(move |other| (other, cost(other) - cost(picked)))
    }

    /// Moves single tasks while that helps.
    pub fn settle(&self, picks: &mut [usize]) {
        for _ in 0..SWEEPS {
            let mut has_moved = false;
            for task in 0..picks.len() {
                if let Some((other, _)) = cheapest(self.losses(picks, task)).filter(|&(_, loss)| loss < 0.0) {
                    (picks[task], has_moved) = (other, true);
                }
            }
            if !has_moved {
                return;
            }
        }
    }

    /// Runs an alpha-expansion for each platform in turn, until none of them helps.
    pub fn improve(&self, mut picks: Vec<usize>, budget: &mut Budget) -> Vec<usize> {
        let platforms = self.platforms();
        let (mut seconds, mut in_vain) = (self.seconds(&picks), 0);
        for &platform in platforms.iter().cycle() {
            let expanded = self.expand(&picks, platform, budget);
            let expanded_seconds = self.seconds(&expanded);
            if expanded_seconds < seconds {
                (picks, seconds, in_vain) = (expanded, expanded_seconds, 0);
            }
            in_vain += 1;
            if in_vain == platforms.len() || budget.is_spent() {
                break;
            }
        }
        picks
    }

    /// The best picks if each task either stays or moves to `platform`. Those on the source's side of the cut move.
    fn expand(&self, picks: &[usize], platform: PlatformId, budget: &mut Budget) -> Vec<usize> {
        let on_platform = |open: &AutoTask| open.candidates.iter().position(|candidate| candidate.platform == platform);
        let offered: Vec<usize> =
            self.open.iter().zip(picks).map(|(open, &pick)| on_platform(open).unwrap_or(pick)).collect();
        let (source, sink) = (picks.len(), picks.len() + 1);
        let mut network = Network::new(picks.len() + 2);
        for task in 0..picks.len() {
            let (stays, moves) = (self.platform(picks, task), self.platform(&offered, task));
            let mut loss = self.alone[task][offered[task]] - self.alone[task][picks[task]];
            for &(other, seconds) in &self.neighbours[task] {
                let apart = |own, others| f64::from(own != self.platform(others, other)) * seconds;
                // A pair's four outcomes are split into a term for each task and a shared term for different platforms.
                let parting =
                    apart(stays, &offered) + apart(moves, picks) - apart(stays, picks) - apart(moves, &offered);
                loss += apart(moves, picks) - apart(stays, picks) - parting / 2.0;
                network.connect(task, other, parting / 2.0);
            }
            network.connect(task, sink, loss);
            network.connect(source, task, -loss);
            budget.spend(20 + self.alone[task].len() + 10 * self.neighbours[task].len());
        }
        let moves = network.cut(source, sink, budget).with_source;
        (0..picks.len()).map(|task| if moves[task] { offered[task] } else { picks[task] }).collect()
    }
}
