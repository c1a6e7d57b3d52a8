//! How far the rows of each operator may be from their estimate, and whether a missing statistic decides the verdict.

use rustc_hash::FxHashSet;

use super::CostedPlan;
use super::exploding_join::{MIN_GROWTH, MIN_ROWS};
use crate::cardinality::{Basis, Estimates};
use crate::engine::spark::physical::{PhysicalNode, PhysicalOp, Stage};
use crate::learn;
use crate::logical::plan::{ColumnId, Join, LogicalPlan, Node, Op, Origin};
use crate::types::units::Bytes;

/// Distinct counts are estimates, so a key with slightly more than one row a value counts as unique.
const MAX_ROWS_PER_UNIQUE_KEY: f64 = 1.1;

/// The bounds on the rows of each logical operator, by node id.
pub struct Bounds(Vec<Bound>);

#[derive(Clone, Copy)]
struct Bound {
    /// The rows if no filter dropped any, and no group had two.
    ceiling: f64,
    /// Set if the rows depend on a table without a row count.
    is_uncounted: bool,
    /// The factors on the rows for the ends of their interval.
    interval: [f64; 2],
}

impl Bounds {
    pub fn new(plan: &LogicalPlan, estimates: &Estimates) -> Self {
        let mut bounds = Self(Vec::with_capacity(plan.node_count));
        for node in plan.nodes() {
            let estimate = estimates.of(node);
            let (rows, margin) = (estimate.rows.0.max(1.0), learn::margin(estimate.sigma));
            let ceiling = bounds.max_rows(node, estimates, rows * margin).max(rows);
            let is_uncounted = match &node.op {
                Op::Scan(scan) => scan.table.rows.is_none(),
                _ => ceiling.is_infinite() && node.inputs.iter().any(|input| bounds.is_uncounted(input)),
            };
            let interval = [if is_uncounted { 0.0 } else { 1.0 / margin }, margin.min(ceiling / rows)];
            bounds.0.push(Bound { ceiling, is_uncounted, interval });
        }
        bounds
    }

    /// The factors on a node's rows for the ends of their interval.
    pub fn interval(&self, node: &Node) -> [f64; 2] {
        self.0[node.id.0].interval
    }

    pub fn ceiling(&self, node: &Node) -> f64 {
        self.0[node.id.0].ceiling
    }

    pub fn is_uncounted(&self, node: &Node) -> bool {
        self.0[node.id.0].is_uncounted
    }

    fn max_rows(&self, node: &Node, estimates: &Estimates, high: f64) -> f64 {
        let input = |index: usize| self.ceiling(&node.inputs[index]);
        match &node.op {
            Op::Scan(scan) => match (scan.table.rows, &scan.origin) {
                (None, _) => f64::INFINITY,
                (Some(_), Origin::Held(_)) => high,
                (Some(rows), _) => rows.0,
            },
            Op::Join(join) if join.kind.only_probes() => input(0),
            Op::Join(join) => {
                let pairs = |side: usize| {
                    if has_unique_keys(node, join, 1 - side, estimates) { input(side) } else { input(0) * input(1) }
                };
                let unmatched = (0..2).filter(|side| join.kind.keeps_unmatched()[*side]).map(input);
                unmatched.fold(pairs(0).min(pairs(1)), f64::max)
            }
            Op::Aggregate(aggregate) if aggregate.keys.is_empty() => 1.0,
            Op::Aggregate(aggregate) => {
                let known = |key: &ColumnId| {
                    let column = estimates.of(&node.inputs[0]).column(*key);
                    // A guessed filter also changes the distinct count, unless each value has many rows.
                    let is_firm = !column.is_guessed && column.distinct * 100.0 < estimates.of(&node.inputs[0]).rows.0;
                    if is_firm { column.distinct + 1.0 } else { f64::INFINITY }
                };
                input(0).min(aggregate.keys.iter().map(known).product()) * aggregate.sets.len().max(1) as f64
            }
            Op::Generate(generate) => {
                generate.copies.map_or(high.max(input(0)), |copies| input(0) * copies.max(1) as f64)
            }
            Op::Union(_) => (0..node.inputs.len()).map(input).sum(),
            Op::Limit { count: Some(count), .. } => input(0).min(*count as f64),
            _ => input(0),
        }
    }
}

fn has_unique_keys(node: &Node, join: &Join, side: usize, estimates: &Estimates) -> bool {
    let (input, keys) = (estimates.of(&node.inputs[side]), join.keys_of(side));
    let counted: Vec<ColumnId> = keys.iter().copied().filter(|key| !input.column(*key).is_guessed).collect();
    let joined: FxHashSet<&ColumnId> = keys.iter().collect();
    let is_grouped = match &node.inputs[side].op {
        Op::Aggregate(aggregate) => aggregate.sets.is_empty() && aggregate.keys.iter().all(|key| joined.contains(key)),
        _ => false,
    };
    is_grouped || (!counted.is_empty() && input.groups(&counted).0 * MAX_ROWS_PER_UNIQUE_KEY >= input.rows.0)
}

/// Whether the verdict would be worse, if every guessed row count reached its ceiling.
pub fn verdict_depends_on_a_guess(plan: &CostedPlan) -> bool {
    let in_stage = |stage: &Stage| plan.nodes_of(stage).any(|node| may_be_worse(plan, node, stage));
    plan.physical.stages.iter().any(in_stage)
}

fn may_be_worse(plan: &CostedPlan, node: &PhysicalNode, stage: &Stage) -> bool {
    let (operator, cluster) = (node.rows_of, plan.cluster);
    if plan.bounds.is_uncounted(operator) {
        return true;
    }
    if plan.estimates.of(operator).basis != Basis::Guess {
        return false;
    }
    let ceiling = plan.bounds.ceiling(operator);
    match &node.op {
        PhysicalOp::Join(_) => {
            let largest_input = operator.inputs.iter().map(|input| plan.bounds.ceiling(input)).fold(0.0, f64::max);
            ceiling >= MIN_ROWS.max(largest_input * MIN_GROWTH)
        }
        PhysicalOp::Broadcast => {
            let limit = cluster.spark.max_result_size.unwrap_or(cluster.driver_memory).min(cluster.driver_memory / 4.0);
            node.shape.in_memory() * ceiling > limit
        }
        _ if node.memory > Bytes::ZERO => {
            // More rows would undo AQE's coalescing.
            let tasks = if stage.tasks.may_grow() { f64::from(cluster.spark.shuffle_partitions) } else { 1.0 };
            node.memory * (ceiling / node.rows.0.max(1.0)) / tasks.max(stage.tasks.pieces) > stage.tasks.memory(cluster)
        }
        _ => false,
    }
}
