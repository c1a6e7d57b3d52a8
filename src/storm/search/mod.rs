//! The placement search: simulated annealing on how many executors of each group run in each slot.
//!
//! For example, `lines -> split -> count` has two executors of each component, and a node holds four. The executors of
//! a component are interchangeable, so there are three [groups]. A greedy start fills one node from the heaviest stream
//! outwards, with `split` and `count`, and puts `lines` on another. The annealer then tries moves such as "one `lines`
//! goes to the first node and evicts a `count`", and keeps the placement with the least traffic between nodes.
//!
//! No move breaks a capacity or a rule. Everything else is a [metric](metrics), and a request becomes a list of metrics
//! in order of importance: budgets, limits, the objective, and tie-breakers.
//!
//! Each module uses only those below it:
//!
//! | Module | Job |
//! | --- | --- |
//! | [`admission`], [`objectives`] | Decide which topologies run; turn a request into a list of metrics |
//! | [`multistart`] | Anneal from several starting points and keep the best |
//! | [`anneal`] | Minimise one metric after another |
//! | [`moves`], [`eviction`], [`sampler`] | Make one random change |
//! | [`metrics`] | Score a placement |
//! | [`construct`], [`spread`] | Place waiting executors greedily, or round robin |
//! | [`draft`] | A placement under change, and what may move in it |
//! | [`constraints`], [`traffic`] | Ask what fits where, and what stays local |
//! | [`state`] | Hold a placement with its running totals, and undo changes |
//! | [`groups`], [`endpoints`] | Describe the executors and their streams |

mod admission;
mod anneal;
mod constraints;
mod construct;
mod draft;
mod endpoints;
mod eviction;
mod groups;
mod metrics;
mod moves;
mod multistart;
mod objectives;
mod sampler;
mod spread;
mod state;
mod traffic;

use self::draft::Draft;
use self::groups::Groups;
use self::objectives::Optimizer;
use super::judge::Judge;
use super::policy::{Current, Policy, Proposal};
use crate::types::refusal::Refusal;

/// Places the executors that have no worker. If a rebalance is allowed, it also repairs the limits that `current`
/// breaks with as few moves as it can, and offers the best placement within the budgets as the proposal's alternative.
pub fn propose(judge: &Judge, current: &Current, policy: &Policy) -> Result<Proposal, Refusal> {
    let groups = Groups::new(judge, &current.assignment)?;
    let mut draft = Draft::new(judge, &groups, current, policy);
    let may_move = policy.may_move() && !current.assignment.is_empty();
    let budget = objectives::budget(&draft, policy.effort, 4.0);
    let mut proposal = admission::admit(&mut draft, current, may_move, policy.evict, budget);
    judge.cancel.check()?;

    draft.allow_moves(draft.state.moves > 0);
    let is_empty = current.assignment.is_empty();
    let starts = if is_empty { multistart::baseline_starts(&mut draft, policy.effort)? } else { Vec::new() };
    let mut optimizer = Optimizer { draft, objective: policy.objective, effort: policy.effort, starts };
    optimizer.improve_new();
    if may_move {
        optimizer.draft.allow_moves(true);
        optimizer.repair_limits();
    }
    proposal.assignment = optimizer.draft.state.assignment();
    if may_move {
        optimizer.rebalance();
        proposal.alternative = Some(optimizer.draft.state.assignment());
    }
    judge.cancel.check()?;
    Ok(proposal)
}
