//! `GROUP BY`, with its grouping sets.

use rustc_hash::FxHashSet;
use sqlparser::ast::{self, GroupByExpr, GroupByWithModifier};

use super::Binder;
use super::call::{argument_list, function_name, plain};
use super::expression::tuple;
use super::names::Env;
use crate::frontend::builder::aggregate::Grouping;
use crate::frontend::builder::{Bound, invalid};
use crate::frontend::parse;
use crate::logical::expr::Expr;
use crate::logical::plan::ColumnId;

/// Spark's limit on the grouping sets of one query.
const MAX_SETS: usize = 4096;

impl<'q> Binder<'q> {
    pub(super) fn grouping(
        &mut self,
        select: &'q ast::Select,
        items: &[(String, Expr)],
        env: &Env,
    ) -> Bound<Option<Grouping>> {
        let syntax = &select.group_by;
        let reduced: FxHashSet<ColumnId> = (self.builder.pending.aggregates.iter())
            .chain(self.builder.pending.windows.iter().map(|window| &window.call))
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
            Some(GroupByWithModifier::Rollup) => vec![vec![Factor::Rollup(singly)]],
            Some(GroupByWithModifier::Cube) => vec![vec![Factor::Cube(singly)]],
            Some(GroupByWithModifier::GroupingSets(sets)) => vec![Factor::alternatives(sets)],
            _ => terms.iter().map(Factor::alternatives).collect(),
        };
        let aggregates_before = self.builder.pending.aggregates.len();
        let mut grouping = Grouping { keys: Vec::new(), sets: vec![Vec::new()] };
        // Before `GROUPING SETS`, the list only names the keys and their order.
        for term in terms.iter().filter(|_| matches!(modifiers.first(), Some(GroupByWithModifier::GroupingSets(_)))) {
            grouping.keys.push(self.grouping_key(term, select, items, env)?);
        }
        for alternatives in factors {
            let mut bound: Vec<Vec<Vec<usize>>> = Vec::new();
            for Factor::Sets(lists) | Factor::Rollup(lists) | Factor::Cube(lists) in &alternatives {
                let mut parts = Vec::new();
                for list in lists {
                    let first = grouping.keys.len();
                    for key in *list {
                        grouping.keys.push(self.grouping_key(key, select, items, env)?);
                    }
                    parts.push((first..grouping.keys.len()).collect());
                }
                bound.push(parts);
            }
            let count = alternatives.iter().map(Factor::count).sum::<usize>().saturating_mul(grouping.sets.len());
            if count > MAX_SETS {
                return Err(invalid(format!("Spark allows at most {MAX_SETS} grouping sets")).at(parse::start(syntax)));
            }
            // A plain key is added to every set in place, so that a long list of keys copies no sets.
            if let ([Factor::Sets(_)], [parts]) = (&alternatives[..], &bound[..])
                && let [keys] = &parts[..]
            {
                self.builder.charge((count * keys.len()).div_ceil(64))?;
                grouping.sets.iter_mut().for_each(|set| set.extend(keys));
                continue;
            }
            self.builder.charge(count * grouping.keys.len() / 64)?;
            let choices: Vec<_> =
                alternatives.iter().zip(&bound).flat_map(|(factor, parts)| factor.sets(parts)).collect();
            grouping.sets =
                grouping.sets.iter().flat_map(|set| choices.iter().map(|choice| [&set[..], choice].concat())).collect();
        }
        if self.builder.pending.aggregates.len() > aggregates_before || grouping.keys.iter().any(is_reduced) {
            return Err(invalid("GROUP BY cannot hold an aggregate or window function").at(parse::start(syntax)));
        }
        if matches!(&grouping.sets[..], [set] if set.len() == grouping.keys.len()) {
            grouping.sets.clear();
        }
        Ok(Some(grouping))
    }

    /// A key that repeats an item of the select list shares that item's subqueries.
    fn grouping_key(
        &mut self,
        key: &'q ast::Expr,
        select: &ast::Select,
        items: &[(String, Expr)],
        env: &Env,
    ) -> Bound<Expr> {
        if !self.builder.pending.subquery_joins.is_empty() && select.projection.len() == items.len() {
            self.builder.charge(items.len() / 16)?;
            let repeats = |item: &ast::SelectItem| matches!(item, ast::SelectItem::UnnamedExpr(expr) | ast::SelectItem::ExprWithAlias { expr, .. } if expr == key);
            if let Some(place) =
                select.projection.iter().position(repeats).filter(|_| !matches!(key, ast::Expr::Value(_)))
            {
                return self.builder.copy(&items[place].1);
            }
        }
        self.key(key, items, env)
    }
}

/// One term of `GROUP BY`, as lists of keys. The grouping sets are the product of all terms' own.
enum Factor<'q> {
    Sets(Vec<&'q [ast::Expr]>),
    Rollup(Vec<&'q [ast::Expr]>),
    Cube(Vec<&'q [ast::Expr]>),
}

impl<'q> Factor<'q> {
    /// The factors whose sets add up to those of `term`. `GROUPING SETS` may hold a `ROLLUP` or `CUBE`.
    fn alternatives(term: &'q ast::Expr) -> Vec<Self> {
        let ast::Expr::GroupingSets(lists) = term else { return vec![Self::of(term)] };
        let alternative = |list: &'q Vec<ast::Expr>| match &list[..] {
            [nested @ (ast::Expr::Rollup(_) | ast::Expr::Cube(_) | ast::Expr::Tuple(_))] => Self::of(nested),
            [ast::Expr::Function(call)] if let name @ ("rollup" | "cube") = function_name(&call.name).as_str() => {
                let lists = argument_list(call).iter().filter_map(plain).map(tuple).collect();
                if name == "cube" { Self::Cube(lists) } else { Self::Rollup(lists) }
            }
            keys => Self::Sets(vec![keys]),
        };
        lists.iter().map(alternative).collect()
    }

    fn of(term: &'q ast::Expr) -> Self {
        let slices = |lists: &'q [Vec<ast::Expr>]| lists.iter().map(Vec::as_slice).collect();
        match term {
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
