//! Stacks the operators of bound clauses, in the order in which SQL evaluates them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::aggregate::Grouping;
use super::relation::Relation;
use super::scope::Scope;
use super::subquery::{SubqueryJoin, filtered};
use super::{Bound, PlanBuilder};
use crate::logical::expr::Expr;
use crate::logical::plan::{
    Aggregate, Call, ColumnId, Generate, Node, Op, Repartition, RepartitionKind, SortKey, Window, unique,
};
use crate::types::refusal::Position;

/// The operators that must run before a clause's expressions can. The expressions refer to their results as columns.
#[derive(Default)]
pub struct PendingOperators {
    pub subquery_joins: Vec<SubqueryJoin>,
    /// Copies each row before the grouping, once for each window that holds it.
    pub sliding_window: Option<Generate>,
    pub aggregates: Vec<Call>,
    /// The index of each call in `aggregates`, by the call's hash.
    pub places: FxHashMap<u64, usize>,
    pub windows: Vec<WindowCall>,
    pub generators: Vec<Generate>,
    /// The position of the first aggregate or window function, for error messages.
    pub position: Option<Position>,
}

#[derive(Clone)]
pub struct WindowCall {
    pub call: Call,
    pub partition: Vec<Expr>,
    pub order: Vec<Ordering>,
}

/// An expression, and whether its order is descending.
pub type Ordering = (Expr, bool);

/// The clauses that are evaluated after grouping.
#[derive(Default)]
pub struct Clauses {
    pub items: Vec<(String, Expr)>,
    pub having: Option<Expr>,
    pub qualify: Option<Expr>,
    pub distribution: Vec<Expr>,
    pub order: Vec<Ordering>,
    pub is_distinct: bool,
    pub is_order_global: bool,
}

impl PlanBuilder {
    pub fn assemble(
        &mut self,
        input: Relation,
        mut clauses: Clauses,
        grouping: Option<Grouping>,
        mut pending: PendingOperators,
    ) -> Bound<Relation> {
        let Relation { mut node, scope, hint } = input;
        node = pending.sliding_window.take().into_iter().fold(node, |node, copies| node.under(Op::Generate(copies)));
        if grouping.is_some() || !pending.aggregates.is_empty() {
            node = self.aggregate(node, &scope, grouping.unwrap_or_default(), &mut clauses, &mut pending)?;
        }
        node = filtered(node, clauses.having, pending.subquery_joins);
        node = self.windows(node, pending.windows)?;
        node = filtered(node, clauses.qualify, Vec::new());
        node = pending.generators.into_iter().fold(node, |node, generate| node.under(Op::Generate(generate)));

        let (names, exprs): (Vec<String>, Vec<Expr>) = clauses.items.into_iter().unzip();
        let (keys, descending): (Vec<Expr>, Vec<bool>) = clauses.order.into_iter().unzip();
        let (item_count, key_count) = (names.len(), keys.len());
        let all = exprs.into_iter().chain(keys).chain(clauses.distribution).collect();
        let (mut node, columns) = self.compute_once(node, all, &names);
        let (result, rest) = columns.split_at(item_count);
        let (keys, distribution) = rest.split_at(key_count);
        if clauses.is_distinct {
            node = node.under(Op::Aggregate(Aggregate::distinct(columns.clone())));
        }
        if !distribution.is_empty() {
            let keys = distribution.to_vec();
            node = node.under(Op::Repartition(Repartition { kind: RepartitionKind::Shuffle, keys, partitions: None }));
        }
        if !keys.is_empty() {
            node = node.under(Op::Sort { keys: sort_keys(keys, descending), global: clauses.is_order_global });
        }
        Ok(Relation { node, scope: Scope::of(names.iter().zip(result.iter().copied())), hint })
    }

    /// As `compute`, with one column for equal expressions. Expressions past the end of `names` are named `key`.
    pub fn compute_once(&mut self, node: Node, exprs: Vec<Expr>, names: &[String]) -> (Node, Vec<ColumnId>) {
        let mut first_places = FxHashMap::default();
        let mut distinct = Vec::new();
        let places: Vec<usize> = (exprs.iter().enumerate())
            .map(|(index, expr)| {
                *first_places.entry(expr).or_insert_with(|| {
                    distinct.push((names.get(index).map_or("key", String::as_str), expr.clone()));
                    distinct.len() - 1
                })
            })
            .collect();
        let (node, columns) = self.compute(node, distinct);
        (node, places.into_iter().map(|place| columns[place]).collect())
    }

    /// One operator for the calls that share a window, unless one of them reads another's result.
    fn windows(&mut self, mut node: Node, mut pending: Vec<WindowCall>) -> Bound<Node> {
        while let Some(WindowCall { partition, order, .. }) = pending.first().cloned() {
            self.charge(pending.len())?;
            let outputs: FxHashSet<ColumnId> = pending.iter().map(|window| window.call.output).collect();
            let is_ready =
                |call: &Call| !call.args.iter().flat_map(Expr::columns).any(|column| outputs.contains(&column));
            let mut calls = vec![pending.remove(0).call];
            let alike = pending
                .extract_if(.., |other| other.partition == partition && other.order == order && is_ready(&other.call));
            calls.extend(alike.map(|window| window.call));
            let (keys, descending): (Vec<Expr>, Vec<bool>) = order.into_iter().unzip();
            let (input, mut columns) = self.compute_once(node, [partition, keys].concat(), &[]);
            let order = sort_keys(&columns.split_off(columns.len() - descending.len()), descending);
            node = input.under(Op::Window(Window { partition: unique(columns), order, calls }));
        }
        Ok(node)
    }
}

pub fn sort_keys(columns: &[ColumnId], descending: Vec<bool>) -> Vec<SortKey> {
    columns.iter().zip(descending).map(|(&column, descending)| SortKey { column, descending }).collect()
}
