//! Which figures a request cares for, in which order, and with how many steps.

use super::Search;
use super::anneal::Stage;
use super::figures::Figure;
use super::spread::Unevenness;
use crate::schedule::{Budget, Effort};
use crate::stream::policy::Objective;

/// The part of a run's budget that goes to the racks, where there are several.
const FOR_RACKS: f64 = 0.2;

impl<'a> Search<'a> {
    /// The best places for what is new. What has had to move for it, moves back if it can.
    pub fn improve(&mut self) {
        self.pursue(&[(Figure::Moves, 1.0)], &[]);
    }

    /// The best places for all, and then the fewest moves.
    pub fn rebalance(&mut self) {
        self.pursue(&[], &[(Figure::Moves, 0.4)]);
    }

    /// Keeps the limits that are broken now, with the fewest moves.
    pub fn mend(&mut self) {
        if self.values(&[(Figure::Excess, 1.0), (Figure::Breach, 1.0)]).iter().any(|&broken| broken > 0.0) {
            let stages = [(Figure::Overdraft, 0.2), (Figure::Excess, 1.0), (Figure::Breach, 1.0), (Figure::Moves, 1.0)];
            self.run(&[&stages[..], &self.evenness(false), &self.aims().0].concat(), 1.0);
        }
    }

    /// Optimises with `first` ahead of the objective and `then` right behind it.
    fn pursue(&mut self, first: &[Stage], then: &[Stage]) {
        let (objective, ties) = self.aims();
        let (kept, skew) = (self.hard_limits(), (Figure::Skew, if then.is_empty() { 0.3 } else { 0.0 }));
        let soft = [(Figure::Breach, 1.0), (Figure::Overload, 1.0)];
        let even = self.evenness(then.is_empty());
        let mut aims = [&[skew], &objective[..], then, &ties].concat();
        // Nothing that runs moves for the racks alone. Latency has weighed them already, by their delays.
        if self.racks.len() > 1 && self.objective != Objective::Latency {
            let behind = aims.iter().rposition(|stage| matches!(stage.0, Figure::NodeTraffic | Figure::Moves));
            aims.insert(behind.map_or(0, |at| at + 1), (Figure::RackTraffic, 1.0));
        }
        // Whatever asks the judge is slow. So the traffic is cut first, and the limits join in only if they are broken.
        let before = (self.values(&soft), self.state.snapshot());
        if self.asks_judge() && self.state.moves == 0 && then.is_empty() {
            self.run(&[&kept, first, &even, &[skew, (Figure::NodeTraffic, 1.0)]].concat(), 0.3);
        }
        self.run(&[&kept, first, &even, &aims].concat(), 1.0);
        let after = self.values(&soft);
        if after.iter().any(|&broken| broken > 0.0) {
            if before.0 < after {
                self.state.restore(&before.1);
            }
            self.run(&[&kept, first, &soft[..1], &even, &soft[1..], &aims].concat(), 2.0);
        }
    }

    /// Keeps spread topologies as even as they were constructed. A rebalance has its own budget for restarts.
    fn evenness(&self, counts_restarts: bool) -> Vec<Stage> {
        let is_any_spread = self.state.wanted().any(|topology| self.state.is_spread(topology));
        let applies = |measure: &Unevenness| is_any_spread && (counts_restarts || *measure != Unevenness::Restarts);
        Unevenness::ALL.into_iter().filter(applies).map(|measure| (Figure::Uneven(measure), 0.0)).collect()
    }

    /// The budgets, and what runs now breaks and must break no further.
    fn hard_limits(&mut self) -> Vec<Stage> {
        let has_budget = self.max_moves.or(self.max_restarts).is_some();
        let is_broken =
            self.read(Figure::Excess).value > 0.0 && self.movable.iter().any(|&row| self.state.home(row).is_some());
        let limits = [(has_budget, (Figure::Overdraft, 0.2)), (is_broken, (Figure::Excess, 0.2))];
        limits.into_iter().filter(|limit| limit.0).map(|limit| limit.1).collect()
    }

    /// The objective's figures, and those that settle its ties.
    fn aims(&self) -> (Vec<Stage>, Vec<Stage>) {
        let (rows, nodes) = (self.state.rows, &self.state.deployment.nodes);
        let objective = match self.objective {
            Objective::Traffic => vec![(Figure::NodeTraffic, 1.0), (Figure::WorkerTraffic, 0.3)],
            Objective::Latency if rows.groups.len() > 1 => {
                vec![(Figure::WorstLatency, 2.0), (Figure::TotalLatency, 2.0)]
            }
            Objective::Latency => vec![(Figure::WorstLatency, 4.0)],
            Objective::Nodes => vec![(Figure::Nodes, 1.0)],
            Objective::Energy => vec![(Figure::Watts, 1.0)],
            Objective::Balance => vec![(Figure::Imbalance, 2.0)],
            Objective::Recovery => vec![(Figure::Recovery, 2.0)],
        };
        let mut ties = Vec::new();
        if self.objective != Objective::Traffic {
            ties.extend([(Figure::NodeTraffic, 1.0), (Figure::WorkerTraffic, 0.2)]);
        }
        let has_choice = rows.kinds.len() > rows.rows.len() || nodes.iter().any(|node| node.speed != nodes[0].speed);
        ties.extend((has_choice && rows.kinds.iter().any(|kind| kind.busy > 0.0)).then_some((Figure::Service, 0.2)));
        (objective, ties)
    }

    /// Whether each move needs the judge's figures, which is slow.
    fn asks_judge(&self) -> bool {
        matches!(self.objective, Objective::Latency | Objective::Recovery)
    }

    fn run(&mut self, stages: &[Stage], times: f64) {
        let rows = &self.state.rows.rows;
        let is_all_spread = self.movable.iter().all(|&row| self.state.is_spread(rows[row].topology));
        // Even shares leave the search little to choose, so a tenth of the steps is enough.
        let times = if is_all_spread { 0.1 * times } else { times };
        let budget = &mut self.budget(if self.asks_judge() { 3.0 * times } else { times });
        let Some(at) = stages.iter().position(|stage| stage.0 == Figure::RackTraffic) else {
            return self.optimise(stages, budget);
        };
        // Every round would scatter the nodes over the racks again, so these wait until the rest is settled.
        let (earlier, later) = stages.split_at(at);
        budget.share(1.0 - FOR_RACKS, |budget| self.optimise(&[earlier, &later[1..]].concat(), budget));
        let held = earlier.iter().map(|&(figure, _)| (figure, 0.0));
        self.polish(&Vec::from_iter(held.chain(later.iter().copied())), budget);
    }

    /// In steps, never in time, so that answers repeat. A step is about one look at a stream's end or a resource.
    pub fn budget(&self, times: f64) -> Budget<'a> {
        let executors = self.state.rows.rows.iter().map(|row| row.executors.len()).sum::<usize>() as f64;
        // Small, tight cases need the most restarts. In large ones a greedy start is near the best already.
        let most = (20e6 * (800.0 / executors.max(800.0))).max(3e3 * executors);
        let normal = (4e4 * executors * self.nodes.len().min(16) as f64).clamp(1e5, most);
        let effort = match self.effort {
            Effort::Low => 0.1,
            Effort::Normal => 1.0,
            Effort::High => 10.0,
        };
        Budget::of_steps(normal * effort * times, self.judge.cancel)
    }
}
