//! Runs a strategy, decides whether a rebalance is worth its moves, and explains the decision.
//!
//! A running executor moves only to repair a limit, to make room, to fill missing workers, or for a gain of `min_gain`.
//! For example, a rebalance that cuts traffic from 100 to 95 MB/s is turned down at the default of 10%. No figure can
//! gain in both directions, so placements do not flap.

use super::assignment::Assignment;
use super::fill_workers::fill_workers;
use super::format::{counted, percent, rounded};
use super::judge::{Judge, Prediction, Violation};
use super::policy::{Current, Objective, Outcome, Policy, Proposal, Rebalance, Strategy};
use super::{baselines, defaults};
use crate::types::refusal::Refusal;

pub fn place(judge: &Judge, current: &Current, policy: &Policy) -> Result<Outcome, Refusal> {
    let Proposal { mut assignment, mut unplaced, mut evicted, alternative } = match policy.strategy {
        Strategy::Search => defaults::propose(judge, current, policy)?,
        _ => baselines::propose(judge, current, policy)?,
    };
    let mut verdict = None;
    if let Some((alternative, rebalance)) = alternative.zip(policy.rebalance) {
        let (is_better, why) =
            judge_rebalance(judge, current, &assignment, &alternative, policy.objective, &rebalance)?;
        verdict = Some(why);
        if is_better {
            assignment = alternative;
        }
    }
    let filled = match policy.strategy {
        Strategy::Search => fill_workers(judge, current, policy, &mut assignment)?,
        _ => Vec::new(),
    };
    unplaced.retain(|&(topology, _)| !assignment.is_complete(topology));
    unplaced.sort_by_key(|&(topology, _)| topology);
    evicted.retain(|&topology| !assignment.is_complete(topology));
    evicted.sort_unstable();

    let mut reasons = required_changes(judge, current, &assignment)?;
    reasons.extend((!evicted.is_empty()).then(|| format!("{} must be evicted", counted(evicted.len(), "topology"))));
    reasons.extend((!unplaced.is_empty()).then(|| format!("{} cannot be placed", counted(unplaced.len(), "topology"))));
    reasons.extend(filled.iter().map(|&t| {
        let workers = counted(assignment.workers(t).len(), "worker");
        format!("spread `{}` evenly over {workers}", judge.deployment.topologies[t].name)
    }));
    reasons.extend(match policy.rebalance {
        _ if current.assignment.is_empty() || !filled.is_empty() => None,
        None => Some("no running executor moves, because `rebalance` is not given".to_owned()),
        Some(Rebalance { cooldown_left_seconds: left, .. }) if left > 0.0 => {
            Some(format!("no running executor moves in the {} s that are left of the cooldown", rounded(left)))
        }
        Some(_) => verdict,
    });
    let reason = if reasons.is_empty() { "there is nothing to place".to_owned() } else { reasons.join("; ") };
    Ok(Outcome { assignment, unplaced, evicted, reason })
}

/// Describes the changes that were necessary whatever the gain.
fn required_changes(judge: &Judge, current: &Current, next: &Assignment) -> Result<Vec<String>, Refusal> {
    let newly_assigned = || next.locations().filter(|&(executor, _)| current.assignment.location(executor).is_none());
    let lost = newly_assigned().filter(|(executor, _)| current.lost.contains_key(executor)).count();
    let new = newly_assigned().count() - lost;
    let mut reasons = Vec::new();
    reasons.extend((new > 0).then(|| format!("placed {}", counted(new, "new executor"))));
    reasons.extend((lost > 0).then(|| format!("reassigned {}", counted(lost, "lost executor"))));
    if current.assignment.moves(next).next().is_some() {
        let broken = judge.violations(&current.assignment, &judge.predict(&current.assignment)?);
        reasons.extend(broken.first().map(|first| format!("`current` breaks `{}`: {}", first.limit, first.message)));
    }
    Ok(reasons)
}

/// Returns whether a rebalance is worth its moves, and a sentence that says why.
fn judge_rebalance(
    judge: &Judge,
    current: &Current,
    kept: &Assignment,
    rebalanced: &Assignment,
    objective: Objective,
    rebalance: &Rebalance,
) -> Result<(bool, String), Refusal> {
    let cost = |next: &Assignment| {
        [current.assignment.moves(next).count() + current.lost.len(), current.assignment.restarts(next)]
    };
    let budgets = [("max_moves", rebalance.max_moves), ("max_restarts", rebalance.max_restarts)];
    for ((field, max), (needed, anyway)) in budgets.into_iter().zip(cost(rebalanced).into_iter().zip(cost(kept))) {
        if let Some(max) = max.filter(|&max| needed > max.max(anyway)) {
            return Ok((false, format!("a rebalance would need a `{field}` of {needed}, not {max}")));
        }
    }
    let (before, after) = (judge.predict(kept)?, judge.predict(rebalanced)?);
    let runs = |prediction: &Prediction, t: usize| prediction.topologies[t].is_some();
    let topologies = 0..before.topologies.len();
    if topologies.clone().any(|t| runs(&before, t) && !runs(&after, t)) {
        return Ok((false, "a rebalance would leave a topology without room".to_owned()));
    }
    if topologies.clone().any(|t| runs(&after, t) && !runs(&before, t)) {
        return Ok((true, "a rebalance makes room for more topologies".to_owned()));
    }
    let (broken, still_broken) = (judge.violations(kept, &before), judge.violations(rebalanced, &after));
    if broken.is_empty() != still_broken.is_empty() {
        let verdict = if broken.is_empty() { "would break a limit" } else { "keeps every limit" };
        return Ok((still_broken.is_empty(), format!("a rebalance {verdict}")));
    }
    let is_enough = |gain: f64| gain > 1e-9 && gain >= rebalance.min_gain - 1e-9;
    if is_enough(gain(severity(&broken), severity(&still_broken))) {
        return Ok((true, "a rebalance exceeds the limits by less".to_owned()));
    }
    let throughput = |p: &Prediction| p.topologies.iter().flatten().map(|t| t.throughput_per_s).sum::<f64>();
    let faster = -gain(throughput(&before), throughput(&after));
    if is_enough(faster.abs()) {
        let verdict = if faster > 0.0 { "raises" } else { "would lower" };
        return Ok((faster > 0.0, format!("a rebalance {verdict} the throughput by {}", percent(faster.abs()))));
    }
    let (name, from, to) = compared(objective, &before, &after, is_enough);
    let (gain, change) = (gain(from, to), format!("{name} from {} to {}", rounded(from), rounded(to)));
    // A gain in the objective must cost no throughput and worsen no limit, or the next request would undo it.
    let is_no_loss = faster > -1e-9 && severity(&still_broken) <= severity(&broken) + 1e-9;
    Ok(if gain <= 1e-9 || !is_no_loss {
        (false, format!("no rebalance was found that lowers {name} within the limits and budgets"))
    } else if is_enough(gain) {
        (true, format!("a rebalance lowers {change}, by {}", percent(gain)))
    } else {
        (false, format!("a rebalance would lower {change}, by {}, which is less than `min_gain`", percent(gain)))
    })
}

/// The objective's field name in an answer, and its values before and after.
fn compared(
    objective: Objective,
    before: &Prediction,
    after: &Prediction,
    is_enough: impl Fn(f64) -> bool + Copy,
) -> (&'static str, f64, f64) {
    let is_tied = gain(before.inter_node_bytes_per_s, after.inter_node_bytes_per_s).abs() <= 1e-9;
    let (name, of): (_, fn(&Prediction) -> f64) = match objective {
        Objective::Throughput => {
            // A later figure may justify the moves, but only if no earlier one gets worse.
            let saturation = ("the load of the bottleneck", before.saturation, after.saturation);
            let [latency, traffic] =
                [Objective::Latency, Objective::Traffic].map(|it| compared(it, before, after, is_enough));
            let gains = [saturation, latency, traffic].map(|figure| (gain(figure.1, figure.2), figure));
            let deciding = gains.iter().find(|(gain, _)| *gain < -1e-9 || is_enough(*gain));
            return deciding.or(gains.iter().find(|(gain, _)| *gain > 1e-9)).map_or(saturation, |(_, figure)| *figure);
        }
        Objective::Traffic if is_tied => ("`inter_worker_bytes_per_s`", |p| p.inter_worker_bytes_per_s),
        Objective::Traffic => ("`inter_node_bytes_per_s`", |p| p.inter_node_bytes_per_s),
        Objective::Latency => ("`latency_ms`", |p| p.latency_ms),
        Objective::Nodes => ("`nodes_used`", |p| p.nodes_used as f64),
        Objective::Energy => ("`watts`", |p| p.watts),
        Objective::Balance => ("`imbalance`", |p| p.imbalance),
        Objective::Recovery => ("`recovery_seconds`", |p| p.recovery_seconds),
    };
    (name, of(before), of(after))
}

/// The decrease as a share of `before`. A rounding error counts as 0.
fn gain(before: f64, after: f64) -> f64 {
    if (before - after).abs() < 1e-6 { 0.0 } else { (before - after) / before.max(1e-6) }
}

fn severity(violations: &[Violation]) -> f64 {
    violations.iter().map(|violation| 1.0 - violation.allowed / violation.value).sum()
}
