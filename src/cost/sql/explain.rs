//! Turns a costed plan into the answer's tree of operators.

use super::Operator;
use crate::sql::physical::{JoinStrategy, Joins};
use crate::sql::plan::{ColumnId, JoinKind, Node, Op, Origin, Plan, WriteMode};
use crate::sql::rows::Estimates;
use crate::units::Seconds;

/// A detail names so many columns at most.
const MOST_NAMES: usize = 8;

pub struct Explainer<'a> {
    pub plan: &'a Plan,
    pub estimates: &'a Estimates,
    pub joins: &'a Joins,
}

impl Explainer<'_> {
    /// The plan as it was written and optimised, with each node's seconds by its id.
    pub fn classic(&self, seconds: &[Seconds]) -> Operator {
        let roots = [&self.plan.root].into_iter().chain(&self.plan.subqueries);
        self.query(Seconds::ZERO, roots.map(|root| self.subtree(root, seconds)).collect())
    }

    fn subtree(&self, node: &Node, seconds: &[Seconds]) -> Operator {
        let inputs = node.inputs.iter().map(|input| self.subtree(input, seconds)).collect();
        Operator { seconds: seconds[node.id.0], inputs, ..self.operator(node) }
    }

    /// The top of the tree: the query's result first among its inputs, then its subqueries.
    fn query(&self, seconds: Seconds, inputs: Vec<Operator>) -> Operator {
        Operator { operator: "query", detail: String::new(), seconds, inputs, ..self.operator(&self.plan.root) }
    }

    fn operator(&self, node: &Node) -> Operator {
        let estimate = self.estimates.of(node);
        Operator {
            operator: self.name(node),
            detail: self.detail(node),
            rows: estimate.rows,
            bytes: estimate.bytes(),
            seconds: Seconds::ZERO,
            basis: estimate.basis.into(),
            spark_bytes: self.joins.spark_size(node),
            stage: None,
            inputs: Vec::new(),
        }
    }

    fn name(&self, node: &Node) -> &'static str {
        match node.op {
            Op::Scan(_) => "scan",
            Op::Filter(_) => "filter",
            Op::Compute(_) => "compute",
            Op::Join(_) => self.joins.of(node).map_or("join", |choice| join_name(choice.strategy)),
            Op::Aggregate(_) => "aggregate",
            Op::Window(_) => "window",
            Op::Generate(_) => "generate",
            Op::Union(_) => "union",
            Op::Sort { .. } => "sort",
            Op::Limit { .. } => "limit",
            Op::Repartition(_) => "repartition",
            Op::Write { .. } => "write",
        }
    }

    /// Names, never values: a literal may be private.
    fn detail(&self, node: &Node) -> String {
        match &node.op {
            Op::Scan(scan) => match &scan.origin {
                Origin::Stored(name) => name.to_string(),
                Origin::Held(name) => format!("{name}, in memory"),
                Origin::Inline => "values".to_owned(),
            },
            Op::Filter(predicates) => self.names("on ", predicates.iter().flat_map(|predicate| predicate.columns())),
            Op::Compute(_) | Op::Generate(_) => self.names("", node.op.made_columns()),
            Op::Join(join) => format!("{}{}", join_kind(join.kind), self.names(" on ", node.op.keys())),
            Op::Write { mode, .. } => format!("{}{}", write_mode(*mode), self.names(" by ", node.op.keys())),
            op => self.names("by ", op.keys()),
        }
    }

    /// The columns' names after `prefix`, each once; nothing if there are none.
    fn names(&self, prefix: &str, columns: impl IntoIterator<Item = ColumnId>) -> String {
        let mut names = Vec::new();
        for name in columns.into_iter().map(|column| self.plan.columns.name(column)) {
            if names.contains(&name) {
                continue;
            }
            if names.len() == MOST_NAMES {
                names.push("...");
                break;
            }
            names.push(name);
        }
        if names.is_empty() { String::new() } else { format!("{prefix}{}", names.join(", ")) }
    }
}

fn join_name(strategy: JoinStrategy) -> &'static str {
    match strategy {
        JoinStrategy::BroadcastHash => "broadcast_hash_join",
        JoinStrategy::SortMerge => "sort_merge_join",
        JoinStrategy::ShuffleHash => "shuffle_hash_join",
        JoinStrategy::BroadcastNestedLoop => "broadcast_nested_loop_join",
        JoinStrategy::Cartesian => "cartesian_join",
    }
}

fn join_kind(kind: JoinKind) -> &'static str {
    match kind {
        JoinKind::Inner => "inner",
        JoinKind::Left => "left outer",
        JoinKind::Right => "right outer",
        JoinKind::Full => "full outer",
        JoinKind::Semi => "semi",
        JoinKind::Anti => "anti",
        JoinKind::NullAwareAnti => "null-aware anti",
        JoinKind::Mark(_) => "existence",
    }
}

fn write_mode(mode: WriteMode) -> &'static str {
    match mode {
        WriteMode::Replace => "replace",
        WriteMode::Append => "append",
        WriteMode::ReplacePartitions => "replace partitions",
        WriteMode::Merge => "merge",
    }
}
