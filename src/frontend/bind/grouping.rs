//! `GROUP BY`, and the rewriting of later clauses in terms of its keys.

use rustc_hash::{FxHashMap, FxHashSet};
use sqlparser::ast::{self, GroupByExpr, GroupByWithModifier};

use super::assemble::{Clauses, Needs};
use super::scope::Scope;
use super::subquery::Lookup;
use super::{Binder, Bound, Env, invalid};
use crate::frontend::parse;
use crate::logical::expr::Expr;
use crate::logical::plan::{Aggregate, ColumnId, Node, Op, unique};
use crate::refusal::Refusal;
use crate::stats::DataType;

/// Spark's limit.
const MOST_SETS: usize = 4096;

#[derive(Default)]
pub struct Grouping {
    pub keys: Vec<Expr>,
    /// Indexes into `keys`; empty for a plain `GROUP BY`.
    pub sets: Vec<Vec<usize>>,
}

impl<'q> Binder<'q> {
    pub(super) fn grouping(
        &mut self,
        syntax: &'q GroupByExpr,
        items: &[(String, Expr)],
        env: &Env,
    ) -> Bound<Option<Grouping>> {
        let reduced: FxHashSet<ColumnId> = (self.needs.aggregates.iter())
            .chain(self.needs.windows.iter().map(|window| &window.call))
            .map(|call| call.output)
            .collect();
        let is_reduced = |expr: &Expr| expr.columns().any(|column| reduced.contains(&column));
        let (terms, modifiers) = match syntax {
            GroupByExpr::All(_) => {
                let keys = items.iter().map(|(_, expr)| expr).filter(|expr| !is_reduced(expr));
                return Ok(Some(Grouping { keys: keys.cloned().collect(), sets: Vec::new() }));
            }
            GroupByExpr::Expressions(terms, modifiers) if terms.is_empty() && modifiers.is_empty() => return Ok(None),
            GroupByExpr::Expressions(terms, modifiers) => (terms, modifiers),
        };
        let singly: Vec<&[ast::Expr]> = terms.iter().map(std::slice::from_ref).collect();
        let factors = match modifiers.first() {
            Some(GroupByWithModifier::Rollup) => vec![Factor::Rollup(singly)],
            Some(GroupByWithModifier::Cube) => vec![Factor::Cube(singly)],
            Some(GroupByWithModifier::GroupingSets(sets)) => vec![Factor::of(sets)],
            _ => terms.iter().map(Factor::of).collect(),
        };
        let aggregates_before = self.needs.aggregates.len();
        let mut grouping = Grouping { keys: Vec::new(), sets: vec![Vec::new()] };
        for factor in factors {
            let (Factor::Sets(lists) | Factor::Rollup(lists) | Factor::Cube(lists)) = &factor;
            let mut parts: Vec<Vec<usize>> = Vec::new();
            for list in lists {
                let first = grouping.keys.len();
                for key in *list {
                    grouping.keys.push(self.key(key, items, env)?);
                }
                parts.push((first..grouping.keys.len()).collect());
            }
            let count = factor.count().saturating_mul(grouping.sets.len());
            if count > MOST_SETS {
                return Err(invalid(format!("Spark allows at most {MOST_SETS} grouping sets")).at(parse::start(syntax)));
            }
            // A plain key joins every set where it is, so that a long list of them copies nothing.
            if let (Factor::Sets(_), [keys]) = (&factor, &parts[..]) {
                self.charge((count * keys.len()).div_ceil(64))?;
                grouping.sets.iter_mut().for_each(|set| set.extend(keys));
                continue;
            }
            self.charge(count * grouping.keys.len() / 64)?;
            let choices = factor.sets(&parts);
            grouping.sets =
                grouping.sets.iter().flat_map(|set| choices.iter().map(|choice| [&set[..], choice].concat())).collect();
        }
        if self.needs.aggregates.len() > aggregates_before || grouping.keys.iter().any(is_reduced) {
            return Err(invalid("GROUP BY cannot hold an aggregate or window function").at(parse::start(syntax)));
        }
        if grouping.sets.len() == 1 {
            grouping.sets.clear();
        }
        Ok(Some(grouping))
    }

    /// Groups `node`, and leaves `clauses` and `needs` speaking of keys and aggregates alone.
    pub(super) fn aggregate(
        &mut self,
        mut node: Node,
        input: &Scope,
        grouping: Grouping,
        clauses: &mut Clauses,
        needs: &mut Needs,
    ) -> Bound<Node> {
        let calls = std::mem::take(&mut needs.aggregates);
        let read_first: FxHashSet<ColumnId> =
            grouping.keys.iter().chain(calls.iter().flat_map(|call| &call.args)).flat_map(Expr::columns).collect();
        node = needs
            .lookups
            .extract_if(.., |lookup| read_first.contains(&lookup.value))
            .fold(node, |node, lookup| lookup.joined_to(node));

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
        for expr in later_expressions(clauses, needs) {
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

fn later_expressions<'a>(clauses: &'a mut Clauses, needs: &'a mut Needs) -> impl Iterator<Item = &'a mut Expr> {
    let of_windows = needs.windows.iter_mut().flat_map(|window| {
        window.call.args.iter_mut().chain(&mut window.partition).chain(window.order.iter_mut().map(|(key, _)| key))
    });
    (clauses.items.iter_mut().map(|(_, expr)| expr))
        .chain(&mut clauses.having)
        .chain(&mut clauses.qualify)
        .chain(&mut clauses.distribution)
        .chain(clauses.order.iter_mut().map(|(key, _)| key))
        .chain(of_windows)
        .chain(needs.generators.iter_mut().flat_map(|generate| &mut generate.args))
        .chain(needs.lookups.iter_mut().flat_map(|Lookup { condition, .. }| condition))
}

/// One term of `GROUP BY`, as lists of keys. The grouping sets are the product of all terms' own.
enum Factor<'q> {
    Sets(Vec<&'q [ast::Expr]>),
    Rollup(Vec<&'q [ast::Expr]>),
    Cube(Vec<&'q [ast::Expr]>),
}

impl<'q> Factor<'q> {
    fn of(term: &'q ast::Expr) -> Self {
        let slices = |lists: &'q [Vec<ast::Expr>]| lists.iter().map(Vec::as_slice).collect();
        match term {
            ast::Expr::GroupingSets(lists) => Self::Sets(slices(lists)),
            ast::Expr::Rollup(lists) => Self::Rollup(slices(lists)),
            ast::Expr::Cube(lists) => Self::Cube(slices(lists)),
            ast::Expr::Tuple(keys) => Self::Sets(vec![keys]),
            key => Self::Sets(vec![std::slice::from_ref(key)]),
        }
    }

    fn count(&self) -> usize {
        match self {
            Self::Sets(lists) => lists.len(),
            Self::Rollup(lists) => lists.len() + 1,
            Self::Cube(lists) => 1 << lists.len().min(20),
        }
    }

    fn sets(&self, parts: &[Vec<usize>]) -> Vec<Vec<usize>> {
        let set = |index: usize| match self {
            Self::Sets(_) => parts[index].clone(),
            Self::Rollup(_) => parts[..index].concat(),
            Self::Cube(_) => parts
                .iter()
                .enumerate()
                .filter(|(bit, _)| index >> bit & 1 == 1)
                .flat_map(|(_, part)| part)
                .copied()
                .collect(),
        };
        (0..self.count()).map(set).collect()
    }
}
