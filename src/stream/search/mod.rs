//! The one search: simulated annealing on how many executors of each row sit in each slot.
//!
//! Capacities and rules are kept by every move (`room`). All else is a [`Figure`], and a request is a list of them in
//! the order in which they matter: budgets, limits, the objective, then what settles its ties.

mod admit;
mod anneal;
mod figures;
mod layout;
mod moves;
mod picks;
mod room;
mod rows;
mod seat;
mod starts;
mod state;
mod traffic;

use self::anneal::Stage;
use self::figures::Figure;
use self::rows::Rows;
use self::state::{Snapshot, State};
use super::assignment::Assignment;
use super::judge::Judge;
use super::policy::{Current, Objective, Policy, Proposal};
use crate::refusal::Refusal;
use crate::schedule::{Budget, Dice, Effort};

struct Search<'a> {
    judge: &'a Judge<'a>,
    state: State<'a>,
    dice: Dice,
    effort: Effort,
    objective: Objective,
    max_moves: Option<usize>,
    max_restarts: Option<usize>,
    /// Those that can take an executor.
    nodes: Vec<usize>,
    /// The rows that may move: as a flag for each, as a list, and with one entry for each executor.
    is_movable: Vec<bool>,
    movable: Vec<usize>,
    tickets: Vec<usize>,
    /// The CPU utilisation at which the filling of a node stops.
    ceiling: f64,
    /// The baselines' placements.
    starts: Vec<Snapshot>,
    /// Topologies whose turn to be seated has not come.
    deferred: Vec<usize>,
    /// The rows that the move under way has lifted.
    lifted: Vec<usize>,
    /// Whether a move may leave executors without a seat.
    may_wait: bool,
}

/// Places what has no seat. With leave to rebalance, it also mends what `current` breaks with as few moves as it can,
/// and offers the best that the budgets allow as the alternative.
pub fn propose(judge: &Judge, current: &Current, policy: &Policy) -> Result<Proposal, Refusal> {
    let rows = Rows::new(judge, &current.seats)?;
    let mut search = Search::new(judge, &rows, current, policy);
    let may_move = policy.may_move() && current.seats.seats().next().is_some();
    let mut proposal = search.admit(current, may_move, policy.evict);
    judge.cancel.check()?;
    search.allow_moves(search.state.moves > 0);
    if current.seats.seats().next().is_none() {
        search.collect_starts()?;
    }
    search.pursue(&[(Figure::Moves, 1.0)], &[]);
    if may_move {
        search.allow_moves(true);
        if search.values(&[(Figure::Excess, 1.0), (Figure::Breach, 1.0)]).iter().any(|&broken| broken > 0.0) {
            search.mend();
        }
    }
    proposal.assignment = search.state.assignment();
    proposal.alternative = may_move.then(|| search.rebalance());
    judge.cancel.check()?;
    Ok(proposal)
}

impl<'a> Search<'a> {
    fn new(judge: &'a Judge<'a>, rows: &'a Rows, current: &Current, policy: &Policy) -> Self {
        let (deployment, rebalance) = (judge.deployment, policy.rebalance.unwrap_or_default());
        let nodes = deployment.nodes.iter().enumerate().filter(|(_, node)| node.schedulable && node.slots > 0);
        Self {
            judge,
            state: State::new(deployment, rows, judge.cancel),
            dice: Dice::new(),
            effort: policy.effort,
            objective: policy.objective,
            max_moves: rebalance.max_moves.map(|most| most.saturating_sub(current.lost.len())),
            max_restarts: rebalance.max_restarts,
            nodes: nodes.map(|(node, _)| node).collect(),
            is_movable: Vec::new(),
            movable: Vec::new(),
            tickets: Vec::new(),
            ceiling: f64::INFINITY,
            starts: Vec::new(),
            deferred: Vec::new(),
            lifted: Vec::new(),
            may_wait: false,
        }
    }

    /// Executors without a home can always move; this decides for those that run.
    fn allow_moves(&mut self, of_running: bool) {
        let rows = &self.state.rows.rows;
        let mut is_due: Vec<bool> = self.state.tenancies.iter().map(|tenancy| tenancy.is_wanted).collect();
        self.deferred.iter().for_each(|&topology| is_due[topology] = false);
        self.is_movable = rows.iter().map(|row| is_due[row.topology] && (of_running || row.home.is_none())).collect();
        self.movable = (0..rows.len()).filter(|&row| self.is_movable[row]).collect();
        self.tickets = self.movable.iter().flat_map(|&row| rows[row].executors.iter().map(move |_| row)).collect();
        self.state.spend(rows.len() + self.tickets.len());
    }

    /// Optimises with `first` ahead of the objective and `then` right behind it.
    fn pursue(&mut self, first: &[Stage], then: &[Stage]) {
        let (objective, ties) = self.aims();
        let (kept, skew) = (self.hard_limits(), (Figure::Skew, if then.is_empty() { 0.3 } else { 0.0 }));
        let soft = [(Figure::Breach, 1.0), (Figure::Overload, 1.0)];
        let aims = [&[skew], &objective[..], then, &ties].concat();
        // Whatever asks the judge is slow. So the traffic is cut first, and the limits join in only if they are broken.
        let before = (self.values(&soft), self.state.snapshot());
        if matches!(self.objective, Objective::Latency | Objective::Recovery)
            && self.state.moves == 0
            && then.is_empty()
        {
            self.run(&[&kept, first, &[skew, (Figure::NodeTraffic, 1.0)]].concat(), 0.3);
        }
        self.run(&[&kept, first, &aims].concat(), 1.0);
        let after = self.values(&soft);
        if after.iter().any(|&broken| broken > 0.0) {
            if before.0 < after {
                self.state.restore(&before.1);
            }
            self.run(&[&kept, first, &soft, &aims].concat(), 2.0);
        }
    }

    fn mend(&mut self) {
        let stages = [(Figure::Overdraft, 0.2), (Figure::Excess, 1.0), (Figure::Breach, 1.0), (Figure::Moves, 1.0)];
        self.run(&[&stages[..], &self.aims().0].concat(), 1.0);
    }

    fn rebalance(&mut self) -> Assignment {
        self.pursue(&[], &[(Figure::Moves, 0.4)]);
        self.state.assignment()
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

    fn run(&mut self, stages: &[Stage], times: f64) {
        let asks_judge = matches!(self.objective, Objective::Latency | Objective::Recovery);
        self.optimise(stages, &mut self.budget(if asks_judge { 3.0 * times } else { times }));
    }

    /// In steps, never in time, so that answers repeat. A step is about one look at a stream's end or a resource.
    fn budget(&self, times: f64) -> Budget<'a> {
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

    /// The executors that are due and have no seat.
    fn waiting(&self) -> usize {
        self.movable.iter().map(|&row| self.state.waiting[row]).sum()
    }

    fn is_cancelled(&self) -> bool {
        self.judge.cancel.check().is_err()
    }
}
