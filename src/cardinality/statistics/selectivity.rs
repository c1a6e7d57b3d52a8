//! The share of rows that pass predicates, if columns are independent.

use std::collections::BTreeMap;
use std::ops::Bound;

use super::{Constraint, Distribution};
use crate::cardinality::guesses::{Guesses, Missing};
use crate::cardinality::{Method, NodeEstimate, ratio};
use crate::logical::eval::{Fuel, Program};
use crate::logical::expr::{Comparison, Expr, Kind};
use crate::logical::plan::{ColumnId, NodeId};
use crate::stats::{Value, ValueCount};
use crate::units::Rows;

/// For a predicate of which nothing is known, as in System R.
const UNKNOWN_SHARE: f64 = 1.0 / 3.0;
/// For a search for some text anywhere in a column.
const UNKNOWN_MATCH_SHARE: f64 = 0.05;

/// Reasons about expressions over the rows of `input`.
pub struct Reasoner<'a> {
    pub input: &'a NodeEstimate,
    /// The operator that evaluates them.
    pub node: NodeId,
    pub method: Method,
    pub guesses: &'a mut Guesses,
    pub fuel: &'a Fuel,
}

/// Predicates that are estimated together: all those on one column, or a single other one.
pub struct Factor {
    pub predicates: Vec<Expr>,
    pub share: f64,
    /// The column, and its values in the rows that pass.
    pub narrowed: Option<(ColumnId, Distribution)>,
    /// Whether `share` comes from the count of every value.
    pub is_counted: bool,
    /// What the share had to guess.
    pub guesses: Guesses,
}

impl Reasoner<'_> {
    pub fn factors(&mut self, predicates: impl IntoIterator<Item = Expr>) -> Vec<Factor> {
        let mut by_column: BTreeMap<ColumnId, Vec<Expr>> = BTreeMap::new();
        let mut others = Vec::new();
        for predicate in predicates {
            match predicate.only_column().filter(|_| predicate.is_deterministic()) {
                Some(column) => by_column.entry(column).or_default().push(predicate),
                None => others.push((None, vec![predicate])),
            }
        }
        let groups = by_column.into_iter().map(|(column, predicates)| (Some(column), predicates)).chain(others);
        groups.map(|(column, predicates)| self.factor(column, predicates)).collect()
    }

    /// A factor's guesses are kept apart: they do not count if a sample can measure it.
    fn factor(&mut self, column: Option<ColumnId>, predicates: Vec<Expr>) -> Factor {
        let around = std::mem::take(self.guesses);
        let (share, narrowed, is_counted) = match column.and_then(|column| Some((column, self.input.get(column)?))) {
            Some((column, values)) => {
                let (share, values, is_counted) = self.on_column(column, values, &predicates);
                (share, Some((column, values)), is_counted)
            }
            None => (predicates.iter().map(|predicate| self.general(predicate)).product(), None, false),
        };
        Factor { predicates, share, narrowed, is_counted, guesses: std::mem::replace(self.guesses, around) }
    }

    pub fn share(&mut self, predicate: &Expr) -> f64 {
        let factors = self.factors(predicate.clone().into_conjuncts());
        factors.into_iter().fold(1.0, |share, factor| {
            self.guesses.extend(factor.guesses);
            share * factor.share
        })
    }

    fn on_column(&mut self, column: ColumnId, values: &Distribution, predicates: &[Expr]) -> (f64, Distribution, bool) {
        let (mut constraints, mut others) = (Vec::<Constraint>::new(), Vec::new());
        for predicate in predicates {
            match (Constraint::of(predicate), constraints.last_mut()) {
                (Some(next), Some(last)) if let Some(both) = last.clone().and(next.clone()) => *last = both,
                (Some(next), _) => constraints.push(next),
                (None, _) => others.push(predicate),
            }
        }
        let (mut share, mut values, mut is_counted) = (1.0, values.clone(), true);
        for constraint in &constraints {
            let needs_no_values =
                matches!(constraint, Constraint::Null | Constraint::Range(Bound::Unbounded, Bound::Unbounded));
            is_counted &= values.counts().is_some() || (needs_no_values && values.shape.nulls.is_some());
            let passing = self.constrained(&values, constraint);
            share *= passing;
            if self.fuel.burn(values.common().len()).is_some() {
                values = values.narrowed(constraint, passing);
            }
        }
        for predicate in others {
            if let Some((passing, narrowed)) = self.counted(column, &values, predicate) {
                (share, values) = (share * passing, narrowed);
            } else {
                let passing = self.general(predicate);
                (share, is_counted) = (share * passing, false);
                (values.domain, values.distinct) = ((values.domain * passing).max(1.0), values.distinct * passing);
            }
        }
        (share, values, is_counted)
    }

    fn constrained(&mut self, values: &Distribution, constraint: &Constraint) -> f64 {
        if values.is_domain_guessed && matches!(constraint, Constraint::OneOf(_) | Constraint::NoneOf(_)) {
            self.guesses.of_column(values, Missing::Distinct);
        }
        self.fuel.burn(values.common().len()).and_then(|()| values.share(constraint)).unwrap_or_else(|| {
            self.guesses.of_column(values, Missing::Range);
            let is_closed =
                matches!(constraint, Constraint::Range(low, high) if ![low, high].contains(&&Bound::Unbounded));
            (1.0 - values.null_share) * if is_closed { UNKNOWN_SHARE * UNKNOWN_SHARE } else { UNKNOWN_SHARE }
        })
    }

    /// Any predicate is exact on a column whose every value is counted.
    fn counted(&self, column: ColumnId, values: &Distribution, predicate: &Expr) -> Option<(f64, Distribution)> {
        let program = Program::compile(predicate, &[column], self.fuel).filter(|_| values.counts().is_some())?;
        let mut passing = Vec::new();
        for count in all_shares(values)? {
            passing.extend(program.holds(&[&count.value], self.fuel)?.then_some(count));
        }
        Some((passing.iter().map(|count| count.rows.0).sum(), values.with_counts(passing)))
    }

    fn general(&mut self, predicate: &Expr) -> f64 {
        let share = match (&predicate.kind, &predicate.args[..]) {
            (Kind::Literal(value), _) => f64::from(*value == Value::Bool(true)),
            (Kind::And, _) => self.share(predicate),
            (Kind::Or, terms) => 1.0 - terms.iter().map(|term| 1.0 - self.share(term)).product::<f64>(),
            (Kind::Not, [inner]) => 1.0 - self.share(inner),
            (Kind::Compare(Comparison::NullSafeEqual), [test, truth]) if *truth == Expr::truth(true) => {
                self.share(test)
            }
            (Kind::Compare(comparison), [left, right]) if right.as_literal().is_none() => {
                let (left, right) = (self.values_of(left), self.values_of(right));
                self.compared(*comparison, &left, &right) * (1.0 - left.null_share) * (1.0 - right.null_share)
            }
            // The same test on the operand's values, as if they were a column.
            (Kind::Compare(_) | Kind::In(_) | Kind::IsNull, [operand, constant @ ..]) => {
                let stand_in = Expr::column(ColumnId(0), operand.data_type.clone());
                let test =
                    Expr::new(predicate.kind.clone(), [&[stand_in], constant].concat(), predicate.data_type.clone());
                let values = self.values_of(operand);
                match Constraint::of(&test).filter(|_| !matches!(operand.kind, Kind::Opaque(_) | Kind::Python(_))) {
                    Some(constraint) => self.constrained(&values, &constraint),
                    None => self.unknown(UNKNOWN_SHARE),
                }
            }
            (Kind::Like(_) | Kind::Function("rlike" | "contains" | "startswith" | "endswith"), _) => {
                self.unknown(UNKNOWN_MATCH_SHARE)
            }
            _ => self.unknown(UNKNOWN_SHARE),
        };
        share.clamp(0.0, 1.0)
    }

    /// Of two independent values that are not null.
    fn compared(&mut self, comparison: Comparison, left: &Distribution, right: &Distribution) -> f64 {
        const PROBES: usize = 16;
        let equal = 1.0 / left.domain.max(right.domain).max(1.0);
        let below = |index| {
            let probe = right.quantile((index as f64 + 0.5) / PROBES as f64)?;
            let under = Constraint::Range(Bound::Unbounded, Bound::Excluded(probe));
            self.fuel.burn(left.common().len() + right.common().len())?;
            Some(ratio(left.share(&under)?, 1.0 - left.null_share) / PROBES as f64)
        };
        match comparison {
            Comparison::Equal | Comparison::NullSafeEqual => equal,
            Comparison::NotEqual => 1.0 - equal,
            _ => match ((0..PROBES).map(below).sum::<Option<f64>>(), comparison) {
                (None, _) => self.unknown(UNKNOWN_SHARE),
                (Some(below), Comparison::Less) => below,
                (Some(below), Comparison::LessOrEqual) => below + equal,
                (Some(below), Comparison::Greater) => 1.0 - below - equal,
                (Some(below), _) => 1.0 - below,
            }
            .clamp(0.5 / PROBES as f64, 1.0),
        }
    }

    fn unknown(&mut self, share: f64) -> f64 {
        self.guesses.of_rows();
        share
    }
}

/// Null and every other value, each with its share of the rows, if all are counted.
pub fn all_shares(values: &Distribution) -> Option<impl Iterator<Item = ValueCount>> {
    let share = |count: &ValueCount| Rows(values.share_of_count(count) * (1.0 - values.null_share));
    let others =
        values.counts()?.iter().map(move |count| ValueCount { value: count.value.clone(), rows: share(count) });
    Some([ValueCount { value: Value::Null, rows: Rows(values.null_share) }].into_iter().chain(others))
}
