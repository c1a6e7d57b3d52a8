//! What Spark finds, while it runs, that it need not read: partitions that no join key names, and Parquet row groups.

use super::Joins;
use crate::cardinality::Estimates;
use crate::logical::expr::{Comparison, Expr, Kind};
use crate::logical::plan::{ColumnId, Join, JoinKind, LogicalPlan, Node, Op, Origin, Scan};
use crate::stats::{Column, Value};

/// For each node, the share of its rows that dynamic partition pruning leaves.
///
/// Where a filtered side is broadcast to join a partition column, Spark reads only the partitions of its keys.
pub fn dynamic_shares(plan: &LogicalPlan, estimates: &Estimates, joins: &Joins) -> Vec<f64> {
    let mut shares = vec![1.0f64; plan.node_count];
    let mut is_filtered = Vec::new();
    let mut is_partition = vec![false; plan.columns.len()];
    for node in plan.nodes() {
        let filters = match &node.op {
            Op::Scan(scan) => {
                for (id, _) in scan.columns_read().filter(|(_, column)| is_partition_column(scan, column)) {
                    is_partition[id.0 as usize] = true;
                }
                !scan.partition_filter.is_empty()
            }
            op => matches!(op, Op::Filter(_)),
        };
        is_filtered.push(filters || node.inputs.iter().any(|input| is_filtered[input.id.0]));

        let Op::Join(Join { kind: JoinKind::Inner | JoinKind::Semi, keys, .. }) = &node.op else { continue };
        let broadcast = joins.of(node).and_then(|choice| choice.broadcast_side());
        let Some(build) = broadcast.filter(|build| is_filtered[node.inputs[*build].id.0]) else { continue };
        for key in keys.iter().map(|key| key.columns()).filter(|key| is_partition[key[1 - build].0 as usize]) {
            let Some(path) = path_to_scan(&node.inputs[1 - build], key[1 - build]) else { continue };
            let wanted = estimates.of(&node.inputs[build]).column(key[build]).distinct.max(1.0);
            let present = estimates.of(path[path.len() - 1]).column(key[1 - build]).distinct.max(wanted);
            // A pruned row is one that the join would drop.
            let joined = estimates.of(node).rows.0 / estimates.of(path[0]).rows.0.max(1.0);
            let share = (wanted / present).max(joined.min(1.0));
            path.iter().for_each(|node| shares[node.id.0] = shares[node.id.0].min(share));
        }
    }
    shares
}

/// The nodes from `top` down to the scan of `column`, if a filter on it can be pushed through them all.
fn path_to_scan(top: &Node, column: ColumnId) -> Option<Vec<&Node>> {
    let mut path = vec![top];
    loop {
        let node = path[path.len() - 1];
        match node.op {
            Op::Scan(_) => return Some(path),
            Op::Filter(_) | Op::Compute(_) | Op::Join(_) | Op::Aggregate(_) => {
                path.push(node.input_with(column)?);
            }
            _ => return None,
        }
    }
}

/// The share of a scan's row groups whose minimums and maximums do not rule out the predicates.
pub fn block_share(scan: &Scan, predicates: &[Expr]) -> f64 {
    let share = |(id, column): (ColumnId, &Column)| {
        let span = column.block_span?;
        let (min, max) = (column.min.as_ref()?.as_number()?, column.max.as_ref()?.as_number()?);
        let ranges = predicates.iter().filter_map(|predicate| accepted_range(predicate, id));
        let (from, to) = ranges.fold((min, max), |(from, to), range| (from.max(range.0), to.min(range.1)));
        (max > min).then(|| (to - from).max(0.0) / (max - min) + span)
    };
    scan.columns_read().filter_map(share).fold(1.0, f64::min)
}

fn accepted_range(predicate: &Expr, column: ColumnId) -> Option<(f64, f64)> {
    predicate.args.first().filter(|subject| subject.as_column() == Some(column))?;
    let constant = || predicate.args.get(1)?.as_literal().and_then(Value::as_number);
    match &predicate.kind {
        Kind::Compare(Comparison::Equal | Comparison::NullSafeEqual) => Some((constant()?, constant()?)),
        Kind::Compare(Comparison::Less | Comparison::LessOrEqual) => Some((f64::NEG_INFINITY, constant()?)),
        Kind::Compare(Comparison::Greater | Comparison::GreaterOrEqual) => Some((constant()?, f64::INFINITY)),
        Kind::In(values) => Some((values.first()?.as_number()?, values.last()?.as_number()?)),
        _ => None,
    }
}

/// Rows in memory have no folders to skip.
pub fn is_partition_column(scan: &Scan, column: &Column) -> bool {
    matches!(scan.origin, Origin::Stored(_)) && scan.is_partitioned_by(column)
}
