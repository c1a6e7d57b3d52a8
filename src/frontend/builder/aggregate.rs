//! The aggregate operator, and the rewriting of later clauses in terms of its keys.

use rustc_hash::{FxHashMap, FxHashSet};

use super::assemble::{Clauses, PendingOperators};
use super::scope::Scope;
use super::subquery::SubqueryJoin;
use super::{Bound, PlanBuilder};
use crate::logical::expr::{Expr, Kind};
use crate::logical::plan::{Aggregate, Call, ColumnId, Node, Op, unique};
use crate::types::DataType;
use crate::types::refusal::Refusal;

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
        let mut calls = std::mem::take(&mut pending.aggregates);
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
            self.extract_udafs(expr, &|column| ungrouped.contains_key(&column), &mut calls);
            if let Some(name) = expr.columns().find_map(|column| ungrouped.get(&column)) {
                let message = format!("`{name}` is neither in GROUP BY nor inside an aggregate function");
                return Err(Refusal::wrong("ungrouped_column", message));
            }
        }
        let sets = grouping.sets.iter().map(|set| unique(set.iter().map(|index| columns[*index]).collect())).collect();
        let mut aggregate = Aggregate { keys: unique(columns), sets, calls };
        self.filter_sets(&mut aggregate, &mut clauses.having)?;
        Ok(node.under(Op::Aggregate(aggregate)))
    }

    /// An unknown function of ungrouped columns can only be a user-defined aggregate, so it is moved to `calls`.
    fn extract_udafs(&mut self, expr: &mut Expr, is_ungrouped: &dyn Fn(ColumnId) -> bool, calls: &mut Vec<Call>) {
        expr.args.iter_mut().for_each(|arg| self.extract_udafs(arg, is_ungrouped, calls));
        let Kind::Opaque(name) = &expr.kind else { return };
        if name.starts_with(char::is_alphabetic) && &**name != "lambda" && expr.columns().any(is_ungrouped) {
            let call = self.new_call(name, std::mem::take(&mut expr.args), false);
            *expr = self.columns.reference(call.output);
            calls.push(call);
        }
    }

    /// Applies the predicates on `grouping()` and `grouping_id()` by dropping whole sets, as Spark's optimizer does.
    fn filter_sets(&mut self, aggregate: &mut Aggregate, having: &mut Option<Expr>) -> Bound<()> {
        let Aggregate { keys, sets, calls } = aggregate;
        let Some(condition) = having.take_if(|_| !sets.is_empty()) else { return Ok(()) };
        self.charge(condition.parts().count() * sets.len() * (1 + (keys.len() + calls.len()) / 16) / 16)?;
        let is_grouping = |call: &&Call| matches!(self.columns.name(call.output), "grouping" | "grouping_id");
        let value_in = |set: &[ColumnId], part: &Expr| {
            let asked = match calls.iter().filter(is_grouping).find(|call| part.as_column() == Some(call.output)) {
                Some(call) if !call.args.is_empty() => call.args.iter().map(Expr::as_column).collect::<Option<_>>()?,
                None if *part != grouping_id() => return None,
                _ => keys.clone(),
            };
            Some(Expr::integer(asked.iter().fold(0, |id, key| (id << 1) | i64::from(!set.contains(key)))))
        };
        let mut others = Vec::new();
        for predicate in condition.into_conjuncts() {
            let result = |set: &Vec<ColumnId>| predicate.replacing(&|part| value_in(set, part));
            let results: Vec<Expr> = sets.iter().map(result).collect();
            if results.iter().all(|it| it.as_literal().is_some()) && results.contains(&Expr::truth(true)) {
                let mut results = results.into_iter();
                sets.retain(|_| results.next() == Some(Expr::truth(true)));
            } else {
                others.push(predicate);
            }
        }
        *having = Some(Expr::all(others));
        Ok(())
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
