//! Spark's `MergeScalarSubqueries`: from 3.3, scalar subqueries that aggregate the same rows share one scan.

use std::collections::{BTreeMap, BTreeSet};

use super::identity::in_order;
use crate::cluster::Cluster;
use crate::logical::expr::{Expr, Kind, hash_of};
use crate::logical::plan::{AggregateFunction, LogicalPlan, Node, NodeId, Op, Origin, Scan};

pub struct Subqueries<'a> {
    /// Those that run. Each stands for the later ones that were merged into it.
    pub roots: Vec<&'a Node>,
    /// For the scans of those, the table's columns that the merged subqueries read, by index.
    pub merged_columns: BTreeMap<NodeId, BTreeSet<usize>>,
}

impl<'a> Subqueries<'a> {
    pub fn merge(plan: &'a LogicalPlan, cluster: &Cluster) -> Self {
        let (mut roots, mut merged_columns) = (Vec::new(), BTreeMap::<NodeId, BTreeSet<usize>>::new());
        let mut first_scans = BTreeMap::new();
        for root in &plan.subqueries {
            let Some((rows, node, scan)) = aggregated_rows(root).filter(|_| cluster.spark_version >= (3, 3)) else {
                roots.push(root);
                continue;
            };
            let first = *first_scans.entry(rows).or_insert(node.id);
            if first == node.id {
                roots.push(root);
            } else {
                merged_columns.entry(first).or_default().extend(scan.columns.iter().map(|(_, index)| *index));
            }
        }
        Self { roots, merged_columns }
    }
}

/// For plain aggregates without keys over a filtered table: a hash of the table and its filters, and the scan.
fn aggregated_rows(root: &Node) -> Option<(u64, &Node, &Scan)> {
    let (mut node, mut predicates, mut aggregates) = (root, Vec::new(), 0);
    let scan = loop {
        let is_unknown = |expr: &Expr| expr.parts().any(|part| matches!(part.kind, Kind::Opaque(_) | Kind::Python(_)));
        match &node.op {
            op if op.expressions().into_iter().any(is_unknown) => return None,
            Op::Scan(scan) if scan.origin != Origin::Inline && aggregates == 1 => break scan,
            Op::Filter(own) if aggregates == 1 => predicates.extend(own),
            Op::Compute(_) => {}
            Op::Aggregate(aggregate) if aggregate.keys.is_empty() && aggregate.sets.is_empty() => {
                let keeps_objects =
                    |function| matches!(function, AggregateFunction::Collect | AggregateFunction::Python);
                if aggregate.calls.iter().any(|call| call.distinct || keeps_objects(call.function)) {
                    return None;
                }
                aggregates += 1;
            }
            _ => return None,
        }
        node = &node.inputs[0];
    };
    let filters =
        predicates.into_iter().chain(&scan.partition_filter).map(|predicate| by_table_columns(predicate, scan));
    Some((hash_of((&scan.origin, filters.fold(0, u64::wrapping_add))), node, scan))
}

/// Equal for the same expression over two scans of a table, whose column ids differ.
fn by_table_columns(expr: &Expr, scan: &Scan) -> u64 {
    let index = scan.columns.iter().find(|(id, _)| expr.as_column() == Some(*id)).map(|(_, index)| index);
    let own = index.map_or_else(|| hash_of((&expr.kind, &expr.data_type)), hash_of);
    hash_of((own, in_order(expr.args.iter().map(|argument| by_table_columns(argument, scan)))))
}
