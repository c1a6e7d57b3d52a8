//! A `MERGE` that searches every partition of its target, although its source has rows for only a few.

use super::{CostedPlan, describe};
use crate::engine::risk::Risk;
use crate::logical::plan::{JoinKind, Node, Op, Scan, WriteMode};
use crate::types::finding::{FindingCode, Verdict};
use crate::types::units::Rows;

/// A predicate is worth adding if it keeps at most this share of the partitions that are read.
const MAX_KEPT_SHARE: f64 = 0.25;

pub fn check(plan: &CostedPlan) -> Vec<Risk> {
    unpruned(plan).into_iter().collect()
}

fn unpruned(plan: &CostedPlan) -> Option<Risk> {
    let root = &plan.logical.root;
    if !matches!(root.op, Op::Write { mode: WriteMode::Merge, .. }) {
        return None;
    }
    let (join, target) = (first_inputs(root).find(|node| node.inputs.len() == 2)?, first_inputs(root).last()?);
    let (Op::Join(on), Op::Scan(scan)) = (&join.op, &target.op) else { return None };
    if !matches!(on.kind, JoinKind::Left | JoinKind::Full) {
        return None;
    }
    let read_share = plan.estimates.of(target).rows / scan.table.rows?.max(Rows(1.0));
    let candidates = scan.table.columns.iter().filter(|column| scan.is_partitioned_by(column)).filter_map(|column| {
        Some((&column.name, source_values(&join.inputs[1], &column.name)?, column.distinct? * read_share))
    });
    let (name, needed, read) = candidates.min_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)))?;
    let waste = plan.total_time * (1.0 - needed / read);
    if !scan.partition_filter.is_empty() || needed > read * MAX_KEPT_SHARE || !plan.is_dominant(waste) {
        return None;
    }
    let message = format!(
        "the merge searches {} for all {read} values of its partition column `{name}`, and its source has only {needed}",
        describe::tables(target),
    );
    let advice = format!(
        "add the source's values of `{name}` to `ON`, as constants that the target's `{name}` must have \
         (which changes the result only if a row moves between partitions)"
    );
    Some(Risk::new(Verdict::Slow, FindingCode::MergeWithoutPruning, message, advice).sized(waste.0))
}

/// A node, its first input, and so on down to a scan.
fn first_inputs(node: &Node) -> impl Iterator<Item = &Node> {
    std::iter::successors(Some(node), |node| node.inputs.first())
}

/// The distinct values of the source's column of that name, if statistics give them.
fn source_values(source: &Node, name: &str) -> Option<Rows> {
    let of_scan = |node: &Node| {
        let Op::Scan(Scan { table, .. }) = &node.op else { return None };
        table.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))?.distinct
    };
    source.descendants().filter_map(of_scan).reduce(Rows::max)
}
