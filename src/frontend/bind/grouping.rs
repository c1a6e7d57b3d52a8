//! `GROUP BY`, with its grouping sets.

use rustc_hash::FxHashSet;
use sqlparser::ast::{self, GroupByExpr, GroupByWithModifier};

use super::Binder;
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
        syntax: &'q GroupByExpr,
        items: &[(String, Expr)],
        env: &Env,
    ) -> Bound<Option<Grouping>> {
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
            Some(GroupByWithModifier::Rollup) => vec![Factor::Rollup(singly)],
            Some(GroupByWithModifier::Cube) => vec![Factor::Cube(singly)],
            Some(GroupByWithModifier::GroupingSets(sets)) => vec![Factor::of(sets)],
            _ => terms.iter().map(Factor::of).collect(),
        };
        let aggregates_before = self.builder.pending.aggregates.len();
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
            if count > MAX_SETS {
                return Err(invalid(format!("Spark allows at most {MAX_SETS} grouping sets")).at(parse::start(syntax)));
            }
            // A plain key is added to every set in place, so that a long list of keys copies no sets.
            if let (Factor::Sets(_), [keys]) = (&factor, &parts[..]) {
                self.builder.charge((count * keys.len()).div_ceil(64))?;
                grouping.sets.iter_mut().for_each(|set| set.extend(keys));
                continue;
            }
            self.builder.charge(count * grouping.keys.len() / 64)?;
            let choices = factor.sets(&parts);
            grouping.sets =
                grouping.sets.iter().flat_map(|set| choices.iter().map(|choice| [&set[..], choice].concat())).collect();
        }
        if self.builder.pending.aggregates.len() > aggregates_before || grouping.keys.iter().any(is_reduced) {
            return Err(invalid("GROUP BY cannot hold an aggregate or window function").at(parse::start(syntax)));
        }
        if grouping.sets.len() == 1 {
            grouping.sets.clear();
        }
        Ok(Some(grouping))
    }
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
