//! The one search: simulated annealing on how many executors of each row sit in each slot.
//!
//! Capacities and rules are kept by every move. All else is a figure, and a request is a list of figures in the order
//! in which they matter: budgets, limits, the objective, then what settles its ties.
//!
//! | To | |
//! | --- | --- |
//! | describe the executors | [`rows`], with their [`ports`] |
//! | hold a placement | [`state`], with its [`journal`], its [`traffic`], the [`room`] that is left and its [`layout`] |
//! | find a first one | [`admit`] and [`seat`], and the baselines as [`starts`] |
//! | say what is better | [`figures`], in the order of the [`aims`] |
//! | improve it | [`anneal`], with [`moves`] made of [`picks`], [`cargo`] and [`reshuffle`] |

mod admit;
mod aims;
mod anneal;
mod cargo;
mod figures;
mod journal;
mod layout;
mod moves;
mod picks;
mod ports;
mod reshuffle;
mod room;
mod rows;
mod seat;
mod spread;
mod starts;
mod state;
mod traffic;

use self::journal::Snapshot;
use self::rows::Rows;
use self::state::State;
use super::judge::Judge;
use super::policy::{Current, Objective, Policy, Proposal};
use crate::refusal::Refusal;
use crate::schedule::{Dice, Effort};

struct Search<'a> {
    judge: &'a Judge<'a>,
    state: State<'a>,
    dice: Dice,
    effort: Effort,
    objective: Objective,
    max_moves: Option<usize>,
    max_restarts: Option<usize>,
    /// Those that can take an executor, and the same by rack.
    nodes: Vec<usize>,
    racks: Vec<Vec<usize>>,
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
    let may_move = policy.may_move() && !current.seats.is_empty();
    let mut proposal = search.admit(current, may_move, policy.evict);
    judge.cancel.check()?;
    search.allow_moves(search.state.moves > 0);
    if current.seats.is_empty() {
        search.collect_starts()?;
    }
    search.improve();
    if may_move {
        search.allow_moves(true);
        search.mend();
    }
    proposal.assignment = search.state.assignment();
    if may_move {
        search.rebalance();
        proposal.alternative = Some(search.state.assignment());
    }
    judge.cancel.check()?;
    Ok(proposal)
}

impl<'a> Search<'a> {
    fn new(judge: &'a Judge<'a>, rows: &'a Rows, current: &Current, policy: &Policy) -> Self {
        let (deployment, rebalance) = (judge.deployment, policy.rebalance.unwrap_or_default());
        let nodes = deployment.nodes.iter().enumerate().filter(|(_, node)| node.schedulable && node.slots > 0);
        let mut racks = vec![Vec::new(); deployment.racks.len()];
        nodes.clone().for_each(|(n, node)| racks[node.rack].push(n));
        Self {
            judge,
            state: State::new(deployment, rows, judge.cancel),
            dice: Dice::new(),
            effort: policy.effort,
            objective: policy.objective,
            max_moves: rebalance.max_moves.map(|most| most.saturating_sub(current.lost.len())),
            max_restarts: rebalance.max_restarts,
            nodes: nodes.map(|(node, _)| node).collect(),
            racks,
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

    /// The executors that are due and have no seat.
    fn waiting(&self) -> usize {
        self.movable.iter().map(|&row| self.state.waiting[row]).sum()
    }

    fn is_cancelled(&self) -> bool {
        self.judge.cancel.check().is_err()
    }
}
