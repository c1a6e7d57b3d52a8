//! Platforms for the tasks that leave the choice open, chosen together for the shortest workflow.
//!
//! A task's best platform depends on its neighbours' (data must move) and on the order (switches take time). Where the
//! combinations are few, all are tried. Otherwise two steps take turns: the best platforms for a fixed order, which
//! [`labels`] finds, and the fewest switches for fixed platforms.

mod labels;

use self::labels::Labels;
use super::budget::{Budget, Effort};
use super::dag::TaskId;
use super::graph::{Graph, PlatformId};
use super::sequential::{Overheads, fewest_switches, totals};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;
use crate::types::units::Seconds;

/// The budget steps, for each task and edge, that ordering and scoring one combination takes.
const TRIAL_STEPS: usize = 100;

/// The search also starts from each of so many platforms, with every task on it that can run there.
const MAX_START_PLATFORMS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    pub platform: PlatformId,
    pub seconds: Seconds,
}

#[derive(Clone, Debug)]
pub struct AutoTask {
    pub task: TaskId,
    /// There is at least one candidate, and no two have the same platform.
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    /// An index into the task's candidates.
    pub chosen: usize,
    /// The next best candidate, and how much longer the whole workflow takes if this task alone moves there.
    pub runner_up: Option<(usize, Seconds)>,
}

/// Minimises run time + data movement + switches, and leaves the chosen platforms and seconds in the graph.
/// Refuses only when cancelled.
pub fn choose_platforms(
    graph: &mut Graph,
    open: &[AutoTask],
    overheads: &Overheads,
    effort: Effort,
    cancel: &Cancel,
) -> Result<Vec<Choice>, Refusal> {
    if open.is_empty() {
        return Ok(Vec::new());
    }
    let budget = &mut Budget::new(effort, graph.size(), cancel);
    let mut chooser = Chooser { graph, open, overheads };
    let mut best = budget.share(0.5, |budget| chooser.alternate(budget));
    let combinations: f64 = open.iter().map(|open| open.candidates.len() as f64).product();
    if combinations * chooser.graph.size() as f64 <= budget.left() {
        budget.share(0.8, |budget| chooser.try_all(&mut best, budget));
    }
    let choices = chooser.compare_runners_up(&mut best, budget);
    chooser.apply(&best.picks);
    cancel.check().map(|()| choices)
}

/// A candidate for each open task, judged in the order with the fewest switches.
struct Trial {
    picks: Vec<usize>,
    order: Vec<TaskId>,
    seconds: Seconds,
}

impl Trial {
    /// Keeps the faster of the two, and returns whether that is `other`.
    fn keep_faster(&mut self, other: Self) -> bool {
        let is_faster = other.seconds < self.seconds;
        if is_faster {
            *self = other;
        }
        is_faster
    }
}

struct Chooser<'a> {
    graph: &'a mut Graph,
    open: &'a [AutoTask],
    overheads: &'a Overheads,
}

impl Chooser<'_> {
    fn apply(&mut self, picks: &[usize]) {
        for (open, &pick) in self.open.iter().zip(picks) {
            let (task, candidate) = (&mut self.graph.tasks[open.task], open.candidates[pick]);
            (task.platform, task.seconds) = (Some(candidate.platform), candidate.seconds);
        }
    }

    fn trial(&mut self, picks: Vec<usize>, budget: &mut Budget) -> Trial {
        self.apply(&picks);
        let order = budget.share(0.01, |budget| fewest_switches(self.graph, budget).order);
        budget.spend(TRIAL_STEPS * self.graph.size());
        Trial { picks, seconds: totals(self.graph, &order, self.overheads).seconds, order }
    }

    /// Starts from the picks that are best if switches are free, and from all tasks on each common platform.
    fn alternate(&mut self, budget: &mut Budget) -> Trial {
        let without_switches = Labels::new(self.graph, self.open, self.overheads, &[]);
        let fastest = self.picks_at_home(None);
        let picks = budget.share(0.25, |budget| without_switches.improve(fastest, budget));
        let mut best = budget.share(0.3, |budget| self.descend(picks, budget));
        for home in without_switches.platforms().iter().take(MAX_START_PLATFORMS) {
            let picks = self.picks_at_home(Some(*home));
            best.keep_faster(budget.share(0.5, |budget| self.descend(picks, budget)));
        }
        best
    }

    /// Each task's candidate on `home`, or else its fastest.
    fn picks_at_home(&self, home: Option<PlatformId>) -> Vec<usize> {
        let cost = |candidate: &Candidate| if Some(candidate.platform) == home { -1.0 } else { candidate.seconds.0 };
        let pick = |open: &AutoTask| cheapest(open.candidates.iter().map(cost).enumerate()).map_or(0, |(pick, _)| pick);
        self.open.iter().map(pick).collect()
    }

    fn descend(&mut self, picks: Vec<usize>, budget: &mut Budget) -> Trial {
        let mut best = self.trial(picks, budget);
        while !budget.is_spent() {
            let picks =
                Labels::new(self.graph, self.open, self.overheads, &best.order).improve(best.picks.clone(), budget);
            if picks == best.picks || !best.keep_faster(self.trial(picks, budget)) {
                break;
            }
        }
        best
    }

    /// Orders only the combinations that could win if switches were free.
    fn try_all(&mut self, best: &mut Trial, budget: &mut Budget) {
        let without_switches = Labels::new(self.graph, self.open, self.overheads, &[]);
        let mut picks = vec![0; self.open.len()];
        while !budget.is_spent() {
            budget.spend(self.graph.size());
            if without_switches.seconds(&picks) < best.seconds.0 {
                best.keep_faster(self.trial(picks.clone(), budget));
            }
            let has_next = |&index: &usize| picks[index] + 1 < self.open[index].candidates.len();
            let Some(index) = (0..picks.len()).find(has_next) else { break };
            picks[..index].fill(0);
            picks[index] += 1;
        }
    }

    /// Moves each task alone, and keeps any move that helps. The workflow is ordered anew for each move while the
    /// budget lasts; after that the order is held.
    fn compare_runners_up(&mut self, best: &mut Trial, budget: &mut Budget) -> Vec<Choice> {
        let moves: usize = self.open.iter().map(|open| open.candidates.len() - 1).sum();
        while (moves * 2 * TRIAL_STEPS * self.graph.size()) as f64 <= budget.left() {
            let mut choices = Vec::new();
            let seconds = best.seconds;
            for index in 0..self.open.len() {
                let chosen = best.picks[index];
                let mut losses = Vec::new();
                for other in (0..self.open[index].candidates.len()).filter(|&other| other != chosen) {
                    let mut picks = best.picks.clone();
                    picks[index] = other;
                    let trial = self.trial(picks, budget);
                    losses.push((other, (trial.seconds - seconds).0));
                    best.keep_faster(trial);
                }
                choices.push(Choice::new(chosen, losses.into_iter()));
            }
            if best.seconds == seconds {
                return choices;
            }
        }
        let labels = Labels::new(self.graph, self.open, self.overheads, &best.order);
        labels.settle(&mut best.picks);
        (0..self.open.len()).map(|index| Choice::new(best.picks[index], labels.losses(&best.picks, index))).collect()
    }
}

impl Choice {
    fn new(chosen: usize, losses: impl Iterator<Item = (usize, f64)>) -> Self {
        Self { chosen, runner_up: cheapest(losses).map(|(other, loss)| (other, Seconds(loss.max(0.0)))) }
    }
}

/// The first of several equal ones wins.
fn cheapest(overheads: impl Iterator<Item = (usize, f64)>) -> Option<(usize, f64)> {
    overheads.min_by(|a, b| a.1.total_cmp(&b.1))
}
