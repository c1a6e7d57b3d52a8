//! Whether to leave the current assignment, and why.
//!
//! Nothing flaps: an executor that runs moves only to mend a limit, to make room, or for a gain of `min_gain`, and the
//! same figure cannot gain in both directions.

use super::assignment::Assignment;
use super::fill_workers::fill_workers;
use super::judge::{Judge, Prediction, Violation};
use super::policy::{Current, Objective, Outcome, Policy, Proposal, Rebalance, Strategy};
use super::words::{counted, percent, rounded};
use super::{baselines, defaults};
use crate::refusal::Refusal;

pub fn place(judge: &Judge, current: &Current, policy: &Policy) -> Result<Outcome, Refusal> {
    let Proposal { mut assignment, mut unplaced, mut evicted, alternative } = match policy.strategy {
        Strategy::Search => defaults::propose(judge, current, policy)?,
        _ => baselines::propose(judge, current, policy)?,
    };
    let mut verdict = None;
    if let Some((alternative, rebalance)) = alternative.zip(policy.rebalance) {
        let (is_better, why) = weigh(judge, current, &assignment, &alternative, policy.objective, &rebalance)?;
        verdict = Some(why);
        if is_better {
            assignment = alternative;
        }
    }
    let filled = match policy.strategy {
        Strategy::Search => fill_workers(judge, current, policy, &mut assignment)?,
        _ => Vec::new(),
    };
    unplaced.retain(|&(topology, _)| !assignment.is_whole(topology));
    unplaced.sort_by_key(|&(topology, _)| topology);
    evicted.retain(|&topology| !assignment.is_whole(topology));
    evicted.sort_unstable();

    let mut reasons = necessities(judge, current, &assignment)?;
    reasons.extend((!evicted.is_empty()).then(|| format!("{} must make way", counted(evicted.len(), "topology"))));
    reasons.extend((!unplaced.is_empty()).then(|| format!("{} cannot be placed", counted(unplaced.len(), "topology"))));
    reasons.extend(filled.iter().map(|&t| {
        let workers = counted(assignment.workers(t).len(), "worker");
        format!("spread `{}` evenly over {workers}", judge.deployment.topologies[t].name)
    }));
    reasons.extend(match policy.rebalance {
        _ if current.seats.is_empty() || !filled.is_empty() => None,
        None => Some("what runs stays put, since `rebalance` is not given".to_owned()),
        Some(Rebalance { cooldown_left_seconds: left, .. }) if left > 0.0 => {
            Some(format!("what runs stays put for the {} s that are left of the cooldown", rounded(left)))
        }
        Some(_) => verdict,
    });
    let reason = if reasons.is_empty() { "there is nothing to place".to_owned() } else { reasons.join("; ") };
    Ok(Outcome { assignment, unplaced, evicted, reason })
}

/// What had to be done, whatever the gain.
fn necessities(judge: &Judge, current: &Current, next: &Assignment) -> Result<Vec<String>, Refusal> {
    let seated = || next.seats().filter(|&(executor, _)| current.seats.seat(executor).is_none());
    let lost = seated().filter(|(executor, _)| current.lost.contains_key(executor)).count();
    let new = seated().count() - lost;
    let mut reasons = Vec::new();
    reasons.extend((new > 0).then(|| format!("placed {}", counted(new, "new executor"))));
    reasons.extend((lost > 0).then(|| format!("placed {} anew", counted(lost, "lost executor"))));
    if current.seats.moves(next).next().is_some() {
        let broken = judge.violations(&current.seats, &judge.predict(&current.seats)?);
        reasons.extend(broken.first().map(|first| format!("`current` breaks `{}`: {}", first.limit, first.message)));
    }
    Ok(reasons)
}

/// Whether a rebalance is worth its moves, and the reason in words.
fn weigh(
    judge: &Judge,
    current: &Current,
    kept: &Assignment,
    rebalanced: &Assignment,
    objective: Objective,
    rebalance: &Rebalance,
) -> Result<(bool, String), Refusal> {
    let cost =
        |next: &Assignment| [current.seats.moves(next).count() + current.lost.len(), current.seats.restarts(next)];
    let budgets = [("max_moves", rebalance.max_moves), ("max_restarts", rebalance.max_restarts)];
    for ((field, most), (needed, anyway)) in budgets.into_iter().zip(cost(rebalanced).into_iter().zip(cost(kept))) {
        if let Some(most) = most.filter(|&most| needed > most.max(anyway)) {
            return Ok((false, format!("a rebalance would need a `{field}` of {needed}, not {most}")));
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
        return Ok((true, "a rebalance comes nearer to the limits".to_owned()));
    }
    let throughput = |p: &Prediction| p.topologies.iter().flatten().map(|t| t.throughput_per_s).sum::<f64>();
    let faster = -gain(throughput(&before), throughput(&after));
    if is_enough(faster.abs()) {
        let verdict = if faster > 0.0 { "raises" } else { "would lower" };
        return Ok((faster > 0.0, format!("a rebalance {verdict} the throughput by {}", percent(faster.abs()))));
    }
    let (name, from, to) = compared(objective, &before, &after);
    let (gain, change) = (gain(from, to), format!("{name} from {} to {}", rounded(from), rounded(to)));
    // A plan that wins here must not lose above, or the next request would go back.
    let is_no_loss = faster > -1e-9 && severity(&still_broken) <= severity(&broken) + 1e-9;
    Ok(if gain <= 1e-9 || !is_no_loss {
        (false, format!("no rebalance was found that lowers {name} within the limits and budgets"))
    } else if is_enough(gain) {
        (true, format!("a rebalance lowers {change}, by {}", percent(gain)))
    } else {
        (false, format!("a rebalance would lower {change}, by {}, which is less than `min_gain`", percent(gain)))
    })
}

/// The objective's name in an answer, and its two values.
fn compared(objective: Objective, before: &Prediction, after: &Prediction) -> (&'static str, f64, f64) {
    let is_tied = gain(before.inter_node_bytes_per_s, after.inter_node_bytes_per_s).abs() <= 1e-9;
    let (name, of): (_, fn(&Prediction) -> f64) = match objective {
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

/// As a share of what it was. Errors of rounding are no gain.
fn gain(before: f64, after: f64) -> f64 {
    if (before - after).abs() < 1e-6 { 0.0 } else { (before - after) / before.max(1e-6) }
}

fn severity(violations: &[Violation]) -> f64 {
    violations.iter().map(|violation| 1.0 - violation.allowed / violation.value).sum()
}
