//! The aggregate operator, and the rewriting of later clauses in terms of its keys.

use rustc_hash::{FxHashMap, FxHashSet};

use super::assemble::{Clauses, PendingOperators};
use super::scope::Scope;
use super::subquery::SubqueryJoin;
use super::{Bound, PlanBuilder};
use crate::logical::expr::Expr;
use crate::logical::plan::{Aggregate, ColumnId, Node, Op, unique};
use crate::refusal::Refusal;
use crate::stats::DataType;

#[derive(Default)]
pub struct Grouping {
    pub keys: Vec<Expr>,
    /// Indexes into `keys`; empty for a plain `GROUP BY`.
    pub sets: Vec<Vec<usize>>,
}

impl PlanBuilder {
    /// Groups `node`, and rewrites `clauses` and `pending` to refer to the keys and aggregates alone.
    pub fn aggregate(
        &mut self,
        mut node: Node,
        input: &Scope,
        grouping: Grouping,
        clauses: &mut Clauses,
        pending: &mut PendingOperators,
    ) -> Bound<Node> {
        let calls = std::mem::take(&mut pending.aggregates);
        let read_first: FxHashSet<ColumnId> =
            grouping.keys.iter().chain(calls.iter().flat_map(|call| &call.args)).flat_map(Expr::columns).collect();
        node = pending
            .subquery_joins
            .extract_if(.., |subquery_join| read_first.contains(&subquery_join.value))
            .fold(node, |node, subquery_join| subquery_join.joined_to(node));

        let item_names: FxHashMap<&Expr, &String> = clauses.items.iter().map(|(name, expr)| (expr, name)).collect();
        let names: Vec<String> =
            grouping.keys.iter().map(|key| item_names.get(key).map_or("key", |name| name).to_owned()).collect();
        let (node, columns) = self.compute_once(node, grouping.keys.clone(), &names);
        let computed: FxHashMap<&Expr, ColumnId> = (grouping.keys.iter().zip(columns.iter().copied()))
            .filter(|(key, _)| key.as_column().is_none() && key.as_literal().is_none())
            .collect();
        let keys: FxHashSet<ColumnId> = columns.iter().copied().collect();
        let ungrouped: FxHashMap<ColumnId, &str> = input
            .names()
            .iter()
            .filter(|name| !keys.contains(&name.column))
            .map(|name| (name.column, &*name.name))
            .collect();
        for expr in later_expressions(clauses, pending) {
            if !computed.is_empty() {
                *expr = expr.replacing(&|part| computed.get(part).map(|key| self.columns.reference(*key)));
            }
            if let Some(name) = expr.columns().find_map(|column| ungrouped.get(&column)) {
                let message = format!("`{name}` is neither in GROUP BY nor inside an aggregate function");
                return Err(Refusal::wrong("ungrouped_column", message));
            }
        }
        let sets = grouping.sets.iter().map(|set| unique(set.iter().map(|index| columns[*index]).collect())).collect();
        Ok(node.under(Op::Aggregate(Aggregate { keys: unique(columns), sets, calls })))
    }
}

/// The number of a row's grouping set.
pub fn grouping_id() -> Expr {
    Expr { data_type: DataType::Long, ..Expr::opaque("grouping_id", Vec::new()) }
}

fn later_expressions<'a>(
    clauses: &'a mut Clauses,
    pending: &'a mut PendingOperators,
) -> impl Iterator<Item = &'a mut Expr> {
    let of_windows = pending.windows.iter_mut().flat_map(|window| {
        window.call.args.iter_mut().chain(&mut window.partition).chain(window.order.iter_mut().map(|(key, _)| key))
    });
    (clauses.items.iter_mut().map(|(_, expr)| expr))
        .chain(&mut clauses.having)
        .chain(&mut clauses.qualify)
        .chain(&mut clauses.distribution)
        .chain(clauses.order.iter_mut().map(|(key, _)| key))
        .chain(of_windows)
        .chain(pending.generators.iter_mut().flat_map(|generate| &mut generate.args))
        .chain(pending.subquery_joins.iter_mut().flat_map(|SubqueryJoin { condition, .. }| condition))
}
